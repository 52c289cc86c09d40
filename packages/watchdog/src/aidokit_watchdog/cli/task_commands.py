"""Implement the `task new`, `start`, `finish`, `stop` and `cancel` commands."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.cli.terminal import print_progress
from aidokit_watchdog.evidence.validation import ValidationResult
from aidokit_watchdog.journal.access import scan_journal
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import TaskRecord
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.tasks import brief_files, lifecycle
from aidokit_watchdog.tasks.changed_files import TaskChanges
from aidokit_watchdog.tasks.finish import (
    build_validation_error,
    list_review_points,
    prepare_finish,
    run_validation,
)

_MAX_REVIEW_POINTS = 10


def run_task_new(
    workspace: Workspace,
    options: GlobalOptions,
    title: str,
    id: str | None,
    goal: str | None,
    **list_sections: Sequence[str],
) -> CommandResult:
    """Write a brief with `title`, `goal` and `list_sections`, and print the next step."""
    task_id, path = brief_files.write_brief(
        workspace, title, id, goal, list_sections, dry_run=options.dry_run
    )
    missing_sections = [name.title() for name in ("scope", "acceptance") if not list_sections[name]]
    first_step = f"Fill in {' and '.join(missing_sections)}" if missing_sections else "Read it"
    lines = [
        f"{'Would write' if options.dry_run else 'Wrote'} {path}",
        f"{first_step}, then approve it: {workspace.format_command(f'task start {task_id}')}",
    ]
    return CommandResult({"id": task_id, "path": path}, lines)


def run_task_start(workspace: Workspace, options: GlobalOptions, task_id: str) -> CommandResult:
    """Approve the brief of `task_id`, and make it the active task."""
    if options.dry_run:
        approval = lifecycle.TaskApproval(Snapshot(workspace), task_id, "command")
    else:
        notes = lifecycle.move_corrupt_state(workspace)
        with WorkspaceLock(workspace) as transaction:
            approval = lifecycle.start_task(transaction, task_id, "command")
        approval.notes[:0] = notes
    lines = [f"{'Would start' if options.dry_run else 'Started'} {approval.heading}"]
    data = {"task": approval.record.as_json(), "notes": approval.notes}
    return CommandResult(data, lines + approval.detail_lines)


def run_task_finish(
    workspace: Workspace, options: GlobalOptions, task_id: str | None
) -> CommandResult:
    """Validate the active task, which must be `task_id` if that is given, and report the result."""
    plan = prepare_finish(workspace, task_id, dry_run=options.dry_run)
    if options.dry_run:
        commands = [check.command for check in plan.checks]
        return CommandResult(
            {"commands": commands}, [f"Would run: {command}" for command in commands]
        )
    # Stream output only to a terminal. An agent gets the tail of a failed command, to save tokens.
    is_streaming = sys.stderr.isatty() and not options.as_json
    finish_result = run_validation(plan, print_progress if is_streaming else None)
    evidence, verification = finish_result.evidence, finish_result.verification
    external_paths = plan.changes.external_paths
    lines = (
        [f"Not changed by the agent, but tested too: {format_truncated_list(external_paths)}"]
        if external_paths
        else []
    )
    for result in verification.results:
        if not (result.passed or is_streaming):
            lines += [f"Output of {result.command}:", *result.output_tail]
        if result.passed:
            lines.append(f"passed: {result.command}{_format_details(result)}")
        else:
            lines.append(f"FAILED: {result.command} (it {result.failure_reason})")
    review_points = list_review_points(plan, verification) if verification.passed else []
    lines += [f"To review: {point}" for point in review_points[:_MAX_REVIEW_POINTS]]
    if omitted_count := len(review_points[_MAX_REVIEW_POINTS:]):
        lines.append(f"To review: {omitted_count} more, which the digest lists.")
    data = {
        "task": finish_result.task.record.as_json(),
        "evidence": evidence.as_json(),
        "review": review_points,
    }
    if not evidence.passed:
        return CommandResult(
            {**data, "output": lines}, lines, build_validation_error(plan, finish_result)
        )
    lines.append(f"Task {finish_result.task.id} is done. Digest: {finish_result.digest_path}")
    return CommandResult(data, [*lines, "Stop here: the user reviews the changes."])


def _format_details(result: ValidationResult) -> str:
    test_count = result.report.executed_count
    details = [f"{test_count} test{'s' * (test_count != 1)}"] if test_count else []
    details += ["known failures only"] if result.known_failures else []
    return f" ({', '.join(details)})" if details else ""


def run_task_stop(
    workspace: Workspace, options: GlobalOptions, task_id: str | None
) -> CommandResult:
    """Stop `task_id` or the active task. With neither, end any intake session."""
    notes = [] if options.dry_run else lifecycle.move_corrupt_state(workspace)
    with WorkspaceLock(workspace) as transaction:
        state = transaction.state
        if not (transaction.task or task_id) and (notes or state.intake_sessions):
            state.intake_sessions = state.intake_sessions if options.dry_run else []
            return CommandResult(
                {"task": None, "notes": notes}, [*notes, "No task or intake is active."]
            )
        record = lifecycle.stop_task(transaction, task_id, dry_run=options.dry_run)
    data = {"task": record.as_json(), "notes": notes}
    if record.status == "done":
        verb = "Would close" if options.dry_run else "Closed"
        return CommandResult(data, [f"{verb} task {record.id}."])
    lines = [
        f"{'Would stop' if options.dry_run else 'Stopped'} task {record.id}. "
        f"{workspace.format_command(f'task start {record.id}')} resumes it; until then, git "
        "ignores its brief and record."
    ]
    return CommandResult(data, lines + _format_remaining_changes(workspace, record))


def run_task_cancel(
    workspace: Workspace, options: GlobalOptions, task_id: str | None
) -> CommandResult:
    """Cancel `task_id`, by default the active task."""
    with WorkspaceLock(workspace) as transaction:
        record = lifecycle.cancel_task(transaction, task_id, dry_run=options.dry_run)
    lines = [f"{'Would cancel' if options.dry_run else 'Cancelled'} task {record.id}."]
    return CommandResult(
        {"task": record.as_json()}, lines + _format_remaining_changes(workspace, record)
    )


def _format_remaining_changes(workspace: Workspace, record: TaskRecord) -> list[str]:
    if not TaskChanges(scan_journal(workspace), record.id).agent_paths:
        return []
    undo_command = workspace.format_command(f"task undo {record.id}")
    return [f"Its changes stay, and are unverified. {undo_command} reverts them."]
