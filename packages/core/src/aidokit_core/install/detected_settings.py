"""Detect the watchdog's settings for a project that has no setup, without writing anything."""

import json
from pathlib import Path

from aidokit_core import stacks
from aidokit_core.contract import DetectContext
from aidokit_core.install import core_files, init
from aidokit_core.install.desired_state import CURRENT_OS
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.registry import Registry
from aidokit_watchdog.service import Settings


def detect_settings(root: Path, registry: Registry) -> Settings:
    """Return the settings that `init` would derive from the stacks of the project at `root`."""
    pack_names = init.detect_stacks(OverlayTree(root), registry, None, [])
    packs = stacks.merge_contributions(
        map(registry.get_stack_pack, pack_names), DetectContext(root, CURRENT_OS)
    )
    return Settings(
        json.dumps(core_files.serialize_stack_config(packs)),
        json.dumps(core_files.serialize_stack_policy(packs.validation_commands, packs)),
    )
