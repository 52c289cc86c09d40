"""Check the settings and trust that Gemini CLI requires to load aidokit's files."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_adapter_gemini import trust
from aidokit_adapter_gemini.adapter import HOOK_SETTINGS, SETTINGS_PATH
from aidokit_core import kit
from aidokit_core.adapter import (
    Finding,
    check_hook_requirement,
    doctor_check,
    home_folder,
    read_config,
)
from aidokit_core.contract import DoctorCheck, ProjectContext

_TRUST_DISABLING_VARIABLES = {
    "GEMINI_RESTRICTED_MODE": "true",
    "GEMINI_CLI_TRUST_WORKSPACE": "false",
}


def health(ctx: ProjectContext) -> Iterator[DoctorCheck]:
    """Yield the Gemini CLI checks for `aidokit doctor`."""
    root, home = ctx.project_root, home_folder("GEMINI_CLI_HOME")
    yield check_hook_requirement(
        "gemini.trust", "Gemini CLI trusts the directory", lambda: _check_trust(home, root)
    )
    yield check_hook_requirement(
        "gemini.enabled", "Gemini CLI has hooks enabled", lambda: _check_hooks_enabled(home, root)
    )
    if path := ctx.rules_paths.get("gemini"):
        rules_file = "GEMINI.md" if "gemini" in ctx.rules_imported_by else path
        run_check = partial(_check_rules_file, home, root, rules_file)
        yield doctor_check("gemini.rules", "Gemini CLI reads the rules", run_check)
    if kit.roles(ctx):
        yield doctor_check(
            "gemini.roles", "Gemini loads the roles", lambda: _check_roles(home, ctx)
        )


def _check_trust(home: Path, root: Path) -> Finding | None:
    for name, value in _TRUST_DISABLING_VARIABLES.items():
        if os.environ.get(name) == value:
            return Finding("warn", f"with {name}={value} no directory is trusted", f"Unset {name}.")
    security = read_config(home / SETTINGS_PATH).get("security", {})
    if (
        os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
        or security.get("folderTrust", {}).get("enabled") is False
        or trust.is_trusted(home, root)
    ):
        return None
    hint = (
        "Start `gemini` in the project's root and trust the directory, or use /permissions there."
    )
    return Finding("warn", "the directory is not trusted, so no hook runs", hint)


def _check_hooks_enabled(home: Path, root: Path) -> Finding | None:
    project_settings = read_config(root / SETTINGS_PATH)
    for path in (root / SETTINGS_PATH, home / SETTINGS_PATH):
        key = find_hook_disabling_key(read_config(path))
        is_overridden = key == "hooksConfig.enabled" and project_settings.get(
            "hooksConfig", {}
        ).get("enabled")
        if key and not is_overridden:
            return Finding("fail", f"`{key}` disables the watchdog", f"Remove it from {path}.")
    return None


def find_hook_disabling_key(settings: dict[str, Any]) -> str | None:
    """Return the key in `settings` that disables aidokit's hook, or None."""
    config = settings.get("hooksConfig")
    if not isinstance(config, dict):
        return None
    if config.get("enabled") is False:
        return "hooksConfig.enabled"
    is_disabled = HOOK_SETTINGS.handler["name"] in (config.get("disabled") or ())
    return "hooksConfig.disabled" if is_disabled else None


def _check_rules_file(home: Path, root: Path, rules_file: str) -> Finding | None:
    """Check that the effective `context.fileName` includes `rules_file`.

    That setting replaces the default GEMINI.md, and the project's value overrides the user's.
    """
    configured_values = (
        read_config(base / SETTINGS_PATH).get("context", {}).get("fileName")
        for base in (root, home)
    )
    file_names = next(filter(None, configured_values), "GEMINI.md")
    if rules_file in ([file_names] if isinstance(file_names, str) else file_names):
        return None
    hint = f'Add "{rules_file}" to the list `context.fileName` in {SETTINGS_PATH}.'
    return Finding(
        "fail", f"the rules are in {rules_file}, which the CLI is not configured to read", hint
    )


def _check_roles(home: Path, ctx: ProjectContext) -> Finding | None:
    """Check that the user has acknowledged the current content of each role file."""
    acknowledged_hashes = read_config(home / trust.ACKNOWLEDGED_AGENTS_PATH).get(
        str(ctx.project_root.resolve()), {}
    )
    hashes = trust.compute_role_hashes(ctx.project_root)
    names = [role.name for role in kit.roles(ctx) if role.name in hashes]
    unacknowledged_names = [name for name in names if acknowledged_hashes.get(name) != hashes[name]]
    if not unacknowledged_names:
        return None
    hint = "Start `gemini` in the project's root, and acknowledge the agents when it asks."
    return Finding(
        "warn", f"new or changed, and so not loaded: {', '.join(unacknowledged_names)}", hint
    )
