"""Check that the user has enabled the Kimi Code hook and that no setting disables it."""

from collections.abc import Iterator
from pathlib import Path

from aidokit_adapter_kimi import hooks, trust
from aidokit_adapter_kimi.registration import HookRegistration
from aidokit_adapter_kimi.user_hook import get_kimi_home
from aidokit_core.adapter import Finding, check_hook_requirement, doctor_check
from aidokit_core.contract import DoctorCheck, ProjectContext

_ALLOWED_HOOK_KEYS = {"event", "matcher", "command", "timeout"}


def health(ctx: ProjectContext) -> Iterator[DoctorCheck]:
    """Yield the Kimi Code checks for `aidokit doctor`."""
    home, root = Path(get_kimi_home()), ctx.project_root.resolve()
    yield check_hook_requirement(
        "kimi.enabled", "Kimi Code is guarded here", lambda: _check_registration(home, root)
    )
    yield check_hook_requirement(
        "kimi.config", "Kimi Code accepts your hooks", lambda: _check_hook_entries(home)
    )
    if ctx.mcps:
        yield doctor_check(
            "kimi.trust", "Kimi Code trusts the directory", lambda: _check_trust(home, root)
        )


def _check_registration(home: Path, root: Path) -> Finding | None:
    registration = HookRegistration(home)
    hint = f"Run `{hooks.format_setup_command('enable')}` in the project."
    managed_hooks = [entry for entry in registration.read_hooks() if hooks.is_managed_hook(entry)]
    if not registration.has_project(root):
        return Finding("warn", "you have not enabled it, so Kimi Code is unguarded here", hint)
    if not managed_hooks:
        return Finding("fail", f"the hook is missing from {registration.config_path}", hint)
    if not all(entry in managed_hooks for entry in hooks.build_hook_entries()):
        message = "the hook was changed, or runs another installation of aidokit"
        return Finding("fail", message, hint)
    return None


def _check_hook_entries(home: Path) -> Finding | None:
    registration = HookRegistration(home)
    for hook_number, entry in enumerate(registration.read_hooks(), 1):
        if not (
            {"event", "command"} <= set(entry) <= _ALLOWED_HOOK_KEYS
            and entry.get("timeout", 1) in range(1, 601)
        ):
            message = f"hook {hook_number} in {registration.config_path} is invalid, so none load"
            hint = "Give it an event, a command, and at most a matcher and a timeout of 1 to 600."
            return Finding("fail", message, hint)
    return None


def _check_trust(home: Path, root: Path) -> Finding | None:
    if trust.get_record_path(home, root).is_file():
        return None
    hint = "Start `kimi` in the project's root, and trust the directory."
    return Finding("warn", "the directory is not trusted, so its MCP servers do not start", hint)
