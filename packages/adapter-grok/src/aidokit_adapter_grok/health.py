"""Check, read-only, for conditions under which Grok silently skips aidokit's hooks."""

import os
from pathlib import Path

from aidokit_adapter_grok.adapter import HOOK_SETTINGS, TRUST_HINT
from aidokit_core.adapter import (
    Finding,
    check_hook_requirement,
    home_folder,
    in_main_checkout,
    read_config,
    repository_of,
)
from aidokit_core.contract import DoctorCheck, ProjectContext


def health(ctx: ProjectContext) -> list[DoctorCheck]:
    """Return the Grok checks for `aidokit doctor`."""
    root, home = ctx.project_root.resolve(), home_folder("GROK_HOME", ".grok")
    return [
        check_hook_requirement(
            "grok.hook-file", "grok loads the hook file", lambda: _check_registration(root)
        ),
        check_hook_requirement(
            "grok.enabled",
            "grok has hooks enabled",
            lambda: _check_hooks_enabled(home / "disabled-hooks"),
        ),
        check_hook_requirement(
            "grok.trust", "grok trusts the directory", lambda: _check_trust(root, home)
        ),
    ]


def _check_registration(root: Path) -> Finding | None:
    settings = read_config(root / HOOK_SETTINGS.path)
    if missing_events := [
        event
        for event in HOOK_SETTINGS.table.events
        if not HOOK_SETTINGS.is_registered(settings, event, "write")
    ]:
        message = f"{HOOK_SETTINGS.path} lacks aidokit's hook for {', '.join(missing_events)}"
        return Finding("fail", message, "Run `aidokit sync --apply`.")
    repository_root = repository_of(root) or root
    if repository_root != root:
        message = f"the CLI looks for hooks only in the repository's root, {repository_root}"
        return Finding("fail", message, "Run `aidokit init` there instead.")
    return None


def _check_hooks_enabled(file: Path) -> Finding | None:
    """Check that the disabled-hooks list in `file` names no aidokit hook.

    The CLI names a hook after its file, and the list applies to every project.
    """
    disabled_names = file.read_text("utf-8").split() if file.is_file() else []
    if managed_names := [name for name in disabled_names if name.startswith("project/aidokit:")]:
        return Finding(
            "fail", f"{file} lists {managed_names[0]}", "Enable aidokit's hooks in Grok's /hooks."
        )
    return None


def _check_trust(root: Path, home: Path) -> Finding | None:
    is_trust_required = (
        read_config(home / "config.toml").get("folder_trust", {}).get("enabled", True)
    )
    if not is_trust_required or os.environ.get("GROK_FOLDER_TRUST") == "0":
        return None
    file = home / "trusted_folders.toml"
    trust_records = read_config(file).get("folders", {})
    checkout = in_main_checkout(root)
    directories = map(str, (checkout, *checkout.parents))
    decisions = (
        trust_records[directory].get("trusted")
        for directory in directories
        if directory in trust_records
    )
    if next(decisions, False):
        return None
    return Finding("warn", f"{file} does not list it, so the CLI skips the hooks", TRUST_HINT)
