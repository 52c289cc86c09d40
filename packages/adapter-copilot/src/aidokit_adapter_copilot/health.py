"""Check, read-only, for conditions under which Copilot silently skips aidokit's hooks."""

import os
from pathlib import Path

from aidokit_adapter_copilot import hooks
from aidokit_adapter_copilot.adapter import TRUST_HINT
from aidokit_adapter_copilot.probe import read_registered_hooks
from aidokit_core.adapter import (
    Finding,
    doctor_check,
    home_folder,
    in_main_checkout,
    read_config,
    repository_of,
)
from aidokit_core.contract import DoctorCheck, ProjectContext

# The project's files in which the CLI honours `disableAllHooks`.
_SETTINGS_PATHS = [
    f"{directory}/settings{suffix}.json"
    for directory in (".github/copilot", ".claude")
    for suffix in ("", ".local")
]


def health(ctx: ProjectContext) -> list[DoctorCheck]:
    """Return the Copilot checks for `aidokit doctor`."""
    root = ctx.project_root.resolve()
    home = home_folder("COPILOT_HOME", ".copilot")
    return [
        doctor_check(
            "copilot.hook-file", "copilot loads the hook file", lambda: _check_registration(root)
        ),
        doctor_check(
            "copilot.enabled", "copilot has hooks enabled", lambda: _check_hooks_enabled(root, home)
        ),
        doctor_check(
            "copilot.trust", "copilot trusts the directory", lambda: _check_trust(root, home)
        ),
    ]


def _check_registration(root: Path) -> Finding | None:
    missing_events = [
        event
        for event in hooks.HOOK_EVENTS
        if hooks.build_hook_entry(event) not in read_registered_hooks(root, event)
    ]
    if missing_events:
        events = (
            "any event"
            if len(missing_events) == len(hooks.HOOK_EVENTS)
            else ", ".join(missing_events)
        )
        message = f"{hooks.HOOKS_PATH} is missing, invalid or modified: no hook runs for {events}"
        hint = "Run `aidokit sync --apply`. Put your own hooks in another file."
        return Finding("fail", message, hint)
    repository_root = repository_of(root)
    if repository_root is None:
        return Finding(
            "warn", "without git, a session in a subdirectory has no hooks", "Run `git init`."
        )
    if repository_root != root:
        message = f"the CLI looks for hooks only in the repository's root, {repository_root}"
        return Finding("fail", message, "Run `aidokit init` there instead.")
    return None


def _check_hooks_enabled(root: Path, home: Path) -> Finding | None:
    files = [home / "config.json", home / "settings.json", *(root / p for p in _SETTINGS_PATHS)]
    settings = {file: read_config(file) for file in files}
    for file, fields in settings.items():
        if fields.get("disableAllHooks") is True:
            return Finding("fail", f"{file} sets disableAllHooks", "Remove that key.")
    for file, fields in settings.items():
        if fields.get("disabledHooks"):  # its keys are opaque, so aidokit's cannot be identified
            message = f"{file} disables some hooks, possibly aidokit's"
            return Finding("warn", message, "Remove `disabledHooks` from that file.")
    return None


def _check_trust(root: Path, home: Path) -> Finding | None:
    if os.environ.get("COPILOT_ALLOW_ALL") == "true":
        return None
    config_path = home / "config.json"
    trusted_directories = [
        Path(directory).resolve()
        for directory in read_config(config_path).get("trustedFolders", ())
    ]
    checkouts = root, in_main_checkout(root)
    if any(
        checkout.is_relative_to(directory)
        for checkout in checkouts
        for directory in trusted_directories
    ):
        return None
    message = f"{config_path} does not list it, so `copilot -p` skips the hooks"
    return Finding("warn", message, f"{TRUST_HINT} In a script, pass --trust-folder.")
