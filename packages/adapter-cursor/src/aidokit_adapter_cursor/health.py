"""Check, read-only, that Cursor would load aidokit's hooks."""

from pathlib import Path

from aidokit_adapter_cursor.adapter import HOOK_COMMAND, HOOKS_PATH
from aidokit_adapter_cursor.dialect import TABLE
from aidokit_core.adapter import Finding, doctor_check, read_config
from aidokit_core.contract import DoctorCheck, ProjectContext


def health(ctx: ProjectContext) -> list[DoctorCheck]:
    """Return the Cursor checks for `aidokit doctor`."""
    root = ctx.project_root
    return [
        doctor_check(
            "cursor.hook-file",
            "Cursor's file lists aidokit's hooks",
            lambda: _check_registration(root),
        )
    ]


def read_registered_hooks(root: Path, event: str) -> list[dict[str, str]]:
    """Return aidokit's entries for `event` in the hooks file under `root`."""
    entries = read_config(root / HOOKS_PATH).get("hooks", {}).get(event, ())
    return [entry for entry in entries if entry.get("command") == HOOK_COMMAND]


def _check_registration(root: Path) -> Finding | None:
    missing_events = ", ".join(
        event for event in TABLE.events if not read_registered_hooks(root, event)
    )
    message = f"{HOOKS_PATH} lacks aidokit's hook for {missing_events}"
    return Finding("fail", message, "Run `aidokit sync --apply`.") if missing_events else None
