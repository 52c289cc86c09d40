"""Load each part of a project on demand, so that one invalid file does not hide other errors."""

import contextlib
from functools import cached_property
from pathlib import Path

from aidokit_core import __version__
from aidokit_core.contract import ProjectContext
from aidokit_core.errors import AidokitError
from aidokit_core.install.desired_state import CURRENT_OS, DesiredState
from aidokit_core.install.lock import InstallLock
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.registry import Registry
from aidokit_watchdog import service


class LazyProject:
    """The project that `doctor` checks, with lazily loaded configuration."""

    def __init__(self, root: Path, registry: Registry) -> None:
        self.root, self.registry = root, registry
        self.tree = OverlayTree(root)
        self.snapshot = service.read_snapshot(root)

    @cached_property
    def config(self) -> ProjectConfig:
        return ProjectConfig.load(self.tree)

    @cached_property
    def desired_state(self) -> DesiredState:
        return DesiredState.build(self.tree, self.config, self.registry)

    @cached_property
    def adapter_names(self) -> tuple[str, ...]:
        """The adapter names in `config` or, if that is invalid, in the watchdog's config."""
        with contextlib.suppress(AidokitError, OSError):
            return self.config.adapters
        with contextlib.suppress(AidokitError, OSError):
            return tuple(self.snapshot.settings.install_config.dialects)
        return ()

    @cached_property
    def has_kit(self) -> bool:
        """Whether the project has the workflow kit. True if `config` is invalid."""
        with contextlib.suppress(AidokitError, OSError):
            return not self.config.guard_only
        return True

    @cached_property
    def has_version_mismatch(self) -> bool:
        """Whether the lock file records another aidokit version."""
        with contextlib.suppress(AidokitError, OSError):
            return InstallLock.load(self.tree).aidokit_version != __version__
        return False

    @cached_property
    def ctx(self) -> ProjectContext:
        """The project context, or a minimal one on error, so that adapter checks still run."""
        try:
            return self.desired_state.ctx
        except Exception:  # the checks that need `desired_state` report the error
            return ProjectContext(
                project_root=self.root,
                project_name=self.root.name,
                os=CURRENT_OS,
                adapters=self.adapter_names,
            )
