"""Check, read-only, that Codex will load aidokit's hooks and rules for this user."""

import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aidokit_adapter_codex.adapter import (
    FALLBACK_FILENAMES_KEY,
    HOOK_SETTINGS,
    SETTINGS_PATH,
    adapter,
)
from aidokit_adapter_codex.registration import (
    InvalidHooksFileError,
    RegisteredHook,
    read_registered_hooks,
)
from aidokit_core.adapter import Finding, doctor_check, home_folder, in_main_checkout, repository_of
from aidokit_core.contract import DoctorCheck, DoctorSeverity, EmittedFile, ProjectContext

_CHECK_LABELS = {
    "settings": "Codex can read its settings",
    "hooks-file": "Codex loads aidokit's hooks",
    "hooks-enabled": "Codex has hooks enabled",
    "folder-trust": "Codex trusts the directory",
    "hook-trust": "Codex trusts the hooks",
    "rules": "Codex reads the rules",
}
_HOOK_TRUST_HINT = (
    "Start `codex` here and trust the hooks when it asks, or review them with /hooks."
)


def health(ctx: ProjectContext) -> Iterator[DoctorCheck]:
    """Yield the Codex checks for `aidokit doctor`."""
    root = ctx.project_root.resolve()
    user_config = home_folder("CODEX_HOME", ".codex") / "config.toml"
    # Later files take precedence.
    settings: dict[Path, dict[str, Any]] = {user_config: {}, root / SETTINGS_PATH: {}}
    for path in filter(Path.is_file, settings):
        try:
            settings[path] = tomllib.loads(path.read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            yield _build_check("settings", "fail", f"{path}: {error}", "Fix that file.")
            return
    main_checkout = in_main_checkout(root)  # a linked worktree loads its hooks from there
    registration_check, managed_hooks = _check_registration(main_checkout / HOOK_SETTINGS.path)
    yield registration_check
    yield _check_hooks_enabled(settings)
    yield _check_rules_file(root, adapter.emit_agent_rules_file(ctx), settings)
    # Trust is per user, so skip these checks if the user does not use this CLI.
    if user_config.is_file() or shutil.which("codex"):
        repository_roots = filter(None, map(repository_of, (root, main_checkout)))
        yield _check_directory_trust(
            settings[user_config], [root, main_checkout, *repository_roots], user_config
        )
        if managed_hooks:
            yield _check_hook_trust(settings[user_config], managed_hooks)


def _build_check(
    key: str, severity: DoctorSeverity, message: str, hint: str | None = None
) -> DoctorCheck:
    finding = Finding(severity, message, hint)
    return doctor_check(
        f"codex.{key}", _CHECK_LABELS[key], lambda: finding, needed_for_hooks=key != "rules"
    )


def _get_nested_value(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _resolve_setting(settings: dict[Path, dict[str, Any]], *keys: str) -> tuple[Path | None, Any]:
    """Return the file that sets the effective value at `keys` in `settings`, and that value."""
    candidates = (
        (path, _get_nested_value(data, *keys)) for path, data in reversed(settings.items())
    )
    return next(((path, value) for path, value in candidates if value is not None), (None, None))


def _check_registration(path: Path) -> tuple[DoctorCheck, list[RegisteredHook]]:
    """Check the hooks file at `path`, and return the check with aidokit's hooks in that file."""
    try:
        managed_hooks = read_registered_hooks(path)
    except InvalidHooksFileError as error:
        hint = (
            "Fix the file. Codex accepts only `hooks` and `description` at the top level, and no "
            "comments, trailing commas or byte order mark."
        )
        return _build_check("hooks-file", "fail", f"Codex ignores all of {path}: {error}", hint), []
    # Codex does not wait for an async hook, so such a hook cannot block a call.
    synchronous_events = {hook.event for hook in managed_hooks if not hook.handler.get("async")}
    if missing_events := [
        event for event in HOOK_SETTINGS.table.events if event not in synchronous_events
    ]:
        message = f"{path} has a missing or modified aidokit entry for {', '.join(missing_events)}"
        hint = f"Restore it with git, or remove and add the codex adapter, in {path.parents[1]}."
        return _build_check("hooks-file", "fail", message, hint), managed_hooks
    return _build_check(
        "hooks-file", "pass", f"{len(HOOK_SETTINGS.table.events)} events are registered"
    ), managed_hooks


def _check_hooks_enabled(settings: dict[Path, dict[str, Any]]) -> DoctorCheck:
    for key in ("hooks", "codex_hooks"):
        path, value = _resolve_setting(settings, "features", key)
        if value is False:
            hint = f"Remove `{key} = false` from [features] in {path}."
            return _build_check("hooks-enabled", "fail", "hooks are disabled", hint)
        if value:
            break
    return _build_check("hooks-enabled", "pass", "no setting disables them")


def _check_rules_file(
    root: Path, rules: EmittedFile, settings: dict[Path, dict[str, Any]]
) -> DoctorCheck:
    """Check that Codex reads the `rules` file under `root`, without truncating it."""
    path, override_path = root / rules.path, root / "AGENTS.override.md"
    max_bytes = _resolve_setting(settings, "project_doc_max_bytes")[1]
    max_bytes = (
        max_bytes if isinstance(max_bytes, int) else adapter.manifest.rules_files[0].max_bytes
    )
    if override_path.is_file() and override_path.resolve() != path.resolve():
        hint = f"Move the content of {override_path.name} into {rules.path}, and delete it."
        return _build_check("rules", "warn", f"{override_path.name} hides {rules.path}", hint)
    if rules.path == "CLAUDE.md" and rules.path not in (
        _resolve_setting(settings, FALLBACK_FILENAMES_KEY)[1] or ()
    ):
        hint = f'Add "CLAUDE.md" to the list `{FALLBACK_FILENAMES_KEY}` in {SETTINGS_PATH}.'
        return _build_check("rules", "warn", "Codex is not configured to read CLAUDE.md", hint)
    if max_bytes is not None and path.is_file() and (size := path.stat().st_size) > max_bytes:
        message = f"{rules.path} has {size:,} bytes, and Codex reads only the first {max_bytes:,}"
        setting = f"project_doc_max_bytes = {size * 2}"
        hint = f"Shorten it, or put `{setting}` at the top of {SETTINGS_PATH}."
        return _build_check("rules", "warn", message, hint)
    return _build_check("rules", "pass", f"all of {rules.path}")


def _check_directory_trust(
    user_settings: dict[str, Any], directories: list[Path], user_config: Path
) -> DoctorCheck:
    """Check the trust level of the first of `directories` that `user_settings` lists."""
    levels = (
        _get_nested_value(user_settings, "projects", str(directory), "trust_level")
        for directory in directories
    )
    level = next(filter(None, levels), None)
    if level == "trusted":
        return _build_check("folder-trust", "pass", "trusted")
    hint = "start `codex` here and trust the directory."
    hint = f"Remove its entry from {user_config}; then {hint}" if level else hint.capitalize()
    message = "the directory is not trusted, so Codex loads none of its hooks, roles or settings"
    return _build_check("folder-trust", "fail", message, hint)


def _check_hook_trust(
    user_settings: dict[str, Any], managed_hooks: list[RegisteredHook]
) -> DoctorCheck:
    """Check that `user_settings` enables each of `managed_hooks` and trusts its current hash."""
    events_by_problem: dict[str, list[str]] = {}
    for hook in managed_hooks:
        state = _get_nested_value(user_settings, "hooks", "state", hook.state_key)
        if _get_nested_value(state, "enabled") is False:
            events_by_problem.setdefault("disabled", []).append(hook.event)
        elif _get_nested_value(state, "trusted_hash") is None:
            events_by_problem.setdefault("not trusted", []).append(hook.event)
        elif _get_nested_value(state, "trusted_hash") != hook.trust_hash:
            events_by_problem.setdefault("modified or moved since trusted", []).append(hook.event)
    if not events_by_problem:
        return _build_check("hook-trust", "pass", "trusted")
    summary = "; ".join(
        f"{problem}: {', '.join(events)}" for problem, events in events_by_problem.items()
    )
    hint = (
        "Start `codex` here and enable them with /hooks."
        if "disabled" in events_by_problem
        else _HOOK_TRUST_HINT
    )
    return _build_check("hook-trust", "fail", f"Codex skips hooks that are {summary}", hint)
