"""Implement the `approve` and `pause` commands."""

from __future__ import annotations

import time
from collections.abc import Sequence

from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state import event_log
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Grant
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.tasks import approvals, lifecycle

DEFAULT_PAUSE_MINUTES = 15
MAX_PAUSE_MINUTES = 24 * 60


def run_approve(
    workspace: Workspace,
    options: GlobalOptions,
    blocker: str | None,
    all: bool,
    **patterns: Sequence[str],
) -> CommandResult:
    """Approve `blocker`, `all` blockers or the latest ones, and grant the `patterns` by kind."""
    extra_grants = [
        Grant(kind, approvals.parse_pattern_argument(workspace, pattern))
        for kind in patterns
        for pattern in patterns[kind]
    ]
    snapshot = Snapshot(workspace)
    if extra_grants:
        lifecycle.require_active_task(snapshot)
    lines: list[str] = []
    if all:
        selected = approvals.list_approvable_blockers(snapshot)
        lines = [f"{item.id}: {item.message}" for item in selected]
        lines = lines if options.dry_run else options.confirm_plan(lines, "Approve all of these?")
    else:
        selected = (
            approvals.select_blockers(snapshot, blocker) if blocker or not extra_grants else []
        )
    issued_grants = [*extra_grants, *(grant for item in selected for grant in item.grants)]
    if not options.dry_run:
        with WorkspaceLock(workspace) as transaction:
            approvals.approve_blockers(transaction, selected, extra_grants, "command")
    verb = "Would approve" if options.dry_run else "Approved"
    lines += [f"{verb} {item.id}." for item in selected]
    prefix = "The agent could then" if options.dry_run else "The agent may now"
    lines += [f"{prefix} {action}." for action in approvals.describe_grants(issued_grants)]
    lines += (
        []
        if options.dry_run
        else filter(None, [approvals.format_remaining_blockers(Snapshot(workspace))])
    )
    grant_data = [{"kind": grant.kind, "value": grant.value} for grant in issued_grants]
    return CommandResult({"lifted": [item.id for item in selected], "grants": grant_data}, lines)


def run_pause(workspace: Workspace, options: GlobalOptions, minutes: str | None) -> CommandResult:
    """Pause enforcement for `minutes`, by default `DEFAULT_PAUSE_MINUTES`. 0 resumes it."""
    try:
        duration_minutes = DEFAULT_PAUSE_MINUTES if minutes is None else float(minutes)
    except ValueError:
        duration_minutes = -1
    if not 0 <= duration_minutes <= MAX_PAUSE_MINUTES:
        message = f"a pause lasts from 0 to {MAX_PAUSE_MINUTES} minutes, not {minutes!r}"
        hint = 'For a longer trial, set "mode": "observe" in .aido/policy.json.'
        raise AidokitError("BAD_INVOCATION", message, hint)
    end_time = time.time() + duration_minutes * 60
    if not options.dry_run:
        with WorkspaceLock(workspace) as transaction:
            approvals.pause_enforcement(transaction, duration_minutes)
    local_time = time.strftime("%H:%M", time.localtime(end_time))
    verb = "would block" if options.dry_run else "blocks"
    message = f"The watchdog {verb} nothing until {local_time}."
    data = {"pausedUntil": event_log.format_timestamp(end_time) if duration_minutes else None}
    return CommandResult(data, [message if duration_minutes else "The watchdog is on again."])
