"""Check, read-only, for conditions under which Claude Code silently skips aidokit's hooks."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_adapter_claude_code.adapter import HOOK_SETTINGS, LOCAL_SETTINGS_PATH
from aidokit_core.adapter import Finding, check_hook_requirement, doctor_check
from aidokit_core.contract import DoctorCheck, DoctorSeverity, ProjectContext

_SYNC_HINT = "Run `aidokit sync --apply`."
# The CLI rejects the entire settings file if any of these keys has the wrong type.
_SETTING_TYPES = {
    "alwaysThinkingEnabled": bool,
    "apiKeyHelper": str,
    "attribution": dict,
    "claudeMdExcludes": list,
    "cleanupPeriodDays": int,
    "disableAllHooks": bool,
    "enableAllProjectMcpServers": bool,
    "enabledPlugins": dict,
    "env": dict,
    "includeCoAuthoredBy": bool,
    "language": str,
    "model": str,
    "outputStyle": str,
    "permissions": dict,
    "permissions.additionalDirectories": list,
    "permissions.allow": list,
    "permissions.ask": list,
    "permissions.defaultMode": str,
    "permissions.deny": list,
    "sandbox": dict,
    "statusLine": dict,
}
_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}
_PERMISSION_MODES = (
    "acceptEdits",
    "auto",
    "bypassPermissions",
    "default",
    "dontAsk",
    "manual",
    "plan",
)
# Variables that disable hooks. True if one also takes effect from `env` in the user's settings.
_HOOK_DISABLING_VARIABLES = {
    "CLAUDE_CODE_SIMPLE": True,
    "CLAUDE_CODE_SAFE_MODE": True,
    "CLAUDE_CODE_RESTRICTED": False,
}


def health(ctx: ProjectContext) -> Iterator[DoctorCheck]:
    """Yield the Claude Code checks for `aidokit doctor`."""
    root, config_override = ctx.project_root.resolve(), os.environ.get("CLAUDE_CONFIG_DIR")
    user_settings = Path(config_override or Path.home() / ".claude", "settings.json")
    check_local_settings = partial(_check_registration, root, LOCAL_SETTINGS_PATH)
    if ctx.local:
        run_check = partial(check_local_settings, "fail", "nothing is guarded")
        yield check_hook_requirement(
            "claude-code.personal", "claude loads your private hooks", run_check
        )
    else:
        run_check = partial(
            _check_registration, root, HOOK_SETTINGS.path, "fail", "a fresh clone is unguarded"
        )
        yield check_hook_requirement(
            "claude-code.settings", "claude loads the shared hooks", run_check
        )
        run_check = partial(
            check_local_settings, "warn", "a session started in a subdirectory is unguarded"
        )
        yield doctor_check(
            "claude-code.personal", "claude loads the hooks in a subdirectory", run_check
        )
    yield check_hook_requirement(
        "claude-code.hooks-enabled",
        "claude has hooks enabled",
        lambda: (
            _check_environment(user_settings)
            or _check_hooks_enabled(
                root / LOCAL_SETTINGS_PATH, root / HOOK_SETTINGS.path, user_settings
            )
        ),
    )
    yield _check_trust(root, Path(config_override or Path.home())).as_check(
        "claude-code.trust", "claude trusts this directory"
    )


def _load_settings(file: Path) -> tuple[dict[str, Any], str | None]:
    """Return the settings that the CLI loads from `file`, and an error message or None.

    The settings are empty if the CLI rejects the file.
    """
    try:
        settings = json.loads(file.read_text("utf-8-sig", "replace")) if file.is_file() else {}
    except json.JSONDecodeError as error:
        return (
            {},
            f"line {error.lineno} is not plain JSON, which has no comments or trailing commas",
        )
    except OSError as error:
        return {}, error.strerror
    error_message = (
        next(_find_settings_errors(settings), None)
        if isinstance(settings, dict)
        else "it is not a JSON object"
    )
    return ({}, error_message) if error_message else (settings, None)


def _find_settings_errors(settings: dict[str, Any]) -> Iterator[str]:
    """Yield a message for each value in `settings` that makes the CLI reject the file."""
    permissions = _get_table(settings, "permissions")
    values = settings | {f"permissions.{key}": value for key, value in permissions.items()}
    for key, expected_type in _SETTING_TYPES.items():
        if key in values and type(values[key]) is not expected_type:
            yield f"`{key}` must be {_TYPE_DESCRIPTIONS[expected_type]}"
    if permissions.get("defaultMode", "default") not in _PERMISSION_MODES:
        yield f"`permissions.defaultMode` must be one of {', '.join(_PERMISSION_MODES)}"


def _get_table(parent: Any, key: str) -> dict[str, Any]:
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, dict) else {}


def _check_registration(
    root: Path, settings_path: str, severity: DoctorSeverity, consequence: str
) -> Finding:
    """Check that `settings_path` under `root` registers the hook for every event.

    A failure has `severity`, and its message ends with `consequence`.
    """
    settings, error_message = _load_settings(root / settings_path)
    if error_message:
        hint = "Fix the file. `claude doctor` lists each setting that it rejects."
        return Finding(
            severity,
            f"the CLI ignores all of {settings_path}, hooks included: {error_message}",
            hint,
        )
    events = list(HOOK_SETTINGS.table.events)
    missing_events = [
        event for event in events if not _has_managed_hook(_get_table(settings, "hooks").get(event))
    ]
    if missing_events:
        event_suffix = "" if missing_events == events else f" for {', '.join(missing_events)}"
        return Finding(
            severity,
            f"{settings_path} lacks aidokit's hook{event_suffix}, so {consequence}",
            _SYNC_HINT,
        )
    return Finding("pass", settings_path)


def _has_managed_hook(groups: Any) -> bool:
    return json.dumps(HOOK_SETTINGS.command) in json.dumps(groups)


def _check_environment(user_settings: Path) -> Finding | None:
    """Report a hook-disabling variable in the environment or in `env` of `user_settings`."""
    settings_env = _get_table(_load_settings(user_settings)[0], "env")
    for name, applies_in_settings in _HOOK_DISABLING_VARIABLES.items():
        env_by_source = {
            "your environment": os.environ,
            f"`env` in {user_settings}": settings_env if applies_in_settings else {},
        }
        for source, values in env_by_source.items():
            if str(values.get(name)).strip().lower() in ("1", "true", "yes", "on"):
                return Finding(
                    "fail",
                    f"with {name} set, it skips aidokit's hooks",
                    f"Remove it from {source}.",
                )
    return None


def _check_hooks_enabled(*files: Path) -> Finding:
    """Check `disableAllHooks` in `files`. The first file that sets the key takes precedence."""
    for file in files:
        value = _load_settings(file)[0].get("disableAllHooks")
        if value:
            return Finding("fail", f"{file} sets disableAllHooks", "Remove that key.")
        if value is False:
            break
    return Finding("pass", "no project or user setting disables them")


def _check_trust(root: Path, home: Path) -> Finding:
    """Check that `.claude.json` in `home` marks `root` or an ancestor as trusted."""
    try:
        projects = _get_table(json.loads((home / ".claude.json").read_bytes()), "projects")
    except OSError, ValueError:
        projects = {}
    for directory in (root, *root.parents):
        if _get_table(projects, directory.as_posix()).get("hasTrustDialogAccepted"):
            return Finding("pass", f"through {directory}")
    message = "not yet; an interactive session asks first, and `claude -p` needs no trust"
    return Finding("warn", message, "Start `claude` here, and trust the directory.")
