"""Check, read-only, that OpenCode will start and load aidokit's plugin."""

import os
from collections.abc import Iterator
from pathlib import Path

from aidokit_adapter_opencode.adapter import adapter
from aidokit_core import frontmatter
from aidokit_core.adapter import (
    Finding,
    check_hook_requirement,
    check_plugin,
    read_config,
)
from aidokit_core.contract import DoctorCheck, ProjectContext
from aidokit_core.errors import AidokitError

_HOOK_DISABLING_VARIABLES = ("OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG")


def health(ctx: ProjectContext) -> Iterator[DoctorCheck]:
    """Yield the OpenCode checks for `aidokit doctor`."""
    root = ctx.project_root
    yield check_plugin("opencode", root, adapter.build_plugin_file())
    yield check_hook_requirement(
        "opencode.enabled", "OpenCode has plugins enabled", _check_hooks_enabled
    )
    yield check_hook_requirement(
        "opencode.settings", "OpenCode accepts its settings", lambda: _check_settings(root)
    )


def _check_hooks_enabled() -> Finding | None:
    names = " and ".join(
        name
        for name in _HOOK_DISABLING_VARIABLES
        if os.environ.get(name, "").lower() in ("1", "true")
    )
    return (
        Finding("fail", f"with {names} set, it skips aidokit's hooks", f"Unset {names}.")
        if names
        else None
    )


def _check_settings(root: Path) -> Finding | None:
    for file in adapter.manifest.mcp_files:
        read_config(root / file.path)  # raises if the file is invalid
    for path in filter(Path.is_file, sorted(root.glob(".opencode/agent*/**/*.md"))):
        try:
            fields, _ = frontmatter.split(path.read_text("utf-8", "replace"))
        except AidokitError:
            continue  # OpenCode's parser is more lenient than YAML
        if not isinstance(fields.get("tools", {}), dict):
            message = f"`tools` in {path.relative_to(root).as_posix()} stops it from starting"
            return Finding("fail", message, "Remove `tools`, or map each name to true or false.")
    return None
