"""Implement `undo`, `redo`, `task undo` and `restore`: print a plan, confirm it, and apply it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from aidokit_watchdog.cli import terminal, undo_report
from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.access import get_journal, read_journal, scan_journal, take_checkpoint
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.versions import to_journal_paths
from aidokit_watchdog.state import task_records
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Task
from aidokit_watchdog.state.transaction import Transaction, WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.tasks import brief_files, lifecycle
from aidokit_watchdog.undo import apply, file_writer, restore, selection
from aidokit_watchdog.undo.plan import UndoPlan


def run_undo(
    workspace: Workspace,
    options: GlobalOptions,
    paths: Sequence[str],
    since: str | None,
    turn: str | None = None,
    session: str | None = None,
    force: bool = False,
) -> CommandResult:
    """Revert `turn`, the turns from `since` or of `session`, or else the last turn.

    If there are `paths`, only files at or below them are reverted.
    """
    selectors = [
        f"--{name} {undo_report.quote_argument(value)}"
        for name, value in (("turn", turn), ("since", since), ("session", session))
        if value is not None
    ]
    if len(selectors) > 1:
        raise AidokitError("BAD_INVOCATION", "give only one of --turn, --since and --session")

    def build_plan(journal: Journal) -> UndoPlan:
        journal_paths = to_journal_paths(journal, paths, workspace.cwd)
        request = selection.UndoRequest(journal_paths, turn, since, session, force)
        return selection.plan_undo(journal, request)

    def format_arguments(plan: UndoPlan) -> str:
        pinned_selectors = selectors or [f"--turn {entry.turn}" for entry in plan.turns]
        return " ".join(("undo", *pinned_selectors, *map(undo_report.quote_path, paths)))

    return _confirm_and_apply(workspace, options, build_plan, format_arguments)[0]


def run_redo(workspace: Workspace, options: GlobalOptions, force: bool = False) -> CommandResult:
    """Reverse the last undo."""
    return _confirm_and_apply(
        workspace, options, lambda journal: selection.plan_redo(journal, force), lambda _: "redo"
    )[0]


def run_restore(
    workspace: Workspace, options: GlobalOptions, paths: Sequence[str], at: str | None = None
) -> CommandResult:
    """Put the files at or below `paths` at the revision `at`, by default their previous version."""

    def build_plan(journal: Journal) -> UndoPlan:
        journal_paths = to_journal_paths(journal, paths, workspace.cwd)
        return restore.plan_restore(journal, journal_paths, at)

    arguments = ["restore", *map(undo_report.quote_path, paths), *(["--at", at] if at else [])]
    return _confirm_and_apply(workspace, options, build_plan, lambda _: " ".join(arguments))[0]


def run_task_undo(
    workspace: Workspace, options: GlobalOptions, task_id: str | None, force: bool = False
) -> CommandResult:
    """Revert the agents' changes in `task_id`, by default the active or most recent task."""
    snapshot = Snapshot(workspace)
    task = snapshot.task
    task_argument = task_id or (task.id if task else snapshot.state.last_task_id)
    if not task_argument:
        hint = f"{workspace.format_command('undo')} reverts the last turn, with or without a task."
        raise AidokitError("NO_ACTIVE_TASK", "no task has run in this checkout", hint)
    task_ids = {
        *lifecycle.list_known_task_ids(snapshot),
        *read_journal(workspace).state.first_entry_by_task,
    }
    resolved_id = brief_files.resolve_task_id(task_argument, sorted(task_ids), "started task")
    result, is_applied = _confirm_and_apply(
        workspace,
        options,
        lambda journal: selection.plan_task_undo(journal, resolved_id, force),
        lambda _: f"task undo {resolved_id}",
    )
    record = task_records.load_record(workspace.root, resolved_id)
    has_changed_files = is_applied and (result.data["restore"] or result.data["remove"])
    if record and record.evidence and has_changed_files and not (task and task.id == resolved_id):
        undone_task = Task(record)
        undone_task.reopen()
        undone_task.mark_stopped()
        with WorkspaceLock(workspace) as transaction:
            task_records.save_record(transaction, record)
    result.data.update(task=resolved_id, backup=get_journal_directory(workspace.git))
    return result


def _confirm_and_apply(
    workspace: Workspace,
    options: GlobalOptions,
    build_plan: Callable[[Journal], UndoPlan],
    format_arguments: Callable[[UndoPlan], str],
) -> tuple[CommandResult, bool]:
    """Preview and confirm the plan from `build_plan`, then rebuild and apply it under the lock.

    `format_arguments` returns a command that selects the same changes, also after further turns.
    Return the result, and whether the plan was applied.
    """
    preview = None
    if options.dry_run or not options.yes:
        preview = build_plan(_record_databases(scan_journal(workspace)))
        result = _build_result(workspace, preview, format_arguments(preview))
        if options.dry_run or not _is_applicable(preview):
            return result, False
        if options.as_json or not terminal.is_interactive():
            result.error = _build_confirmation_error(workspace, preview, format_arguments(preview))
            return result, False
        question = "Proceed?" if preview.has_writes else "Skip this from now on?"
        options.confirm_plan(result.lines, question)
    with WorkspaceLock(workspace) as transaction:
        plan = build_plan(_prepare_journal(transaction))
        if preview and _get_file_versions(preview) != _get_file_versions(plan):
            message = "files changed while you were deciding, so nothing was written"
            raise AidokitError("USER_CANCELLED", message, "Run it again to see the new plan.")
        if is_applied := _is_applicable(plan):
            apply.apply_undo_plan(transaction, plan)
    result = _build_result(workspace, plan, format_arguments(plan))
    if preview and not result.error:
        result.lines = []
    if is_applied:
        result.lines += _format_outcome(workspace, plan)
    return result, is_applied


def _prepare_journal(transaction: Transaction) -> Journal:
    """Remove the temporary files of an interrupted plan, and take a checkpoint."""
    journal = get_journal(transaction)
    if unfinished_entry := selection.find_unfinished_entry(journal):
        file_writer.remove_temporary_directories(journal.store, unfinished_entry.edits)
    return _record_databases(take_checkpoint(transaction))


def _record_databases(journal: Journal) -> Journal:
    """Record the databases that checkpoints skip within a turn, and return `journal`."""
    if journal.private_recorder.stop_deferring_databases():
        journal.create_checkpoint()
    return journal


def _is_applicable(plan: UndoPlan) -> bool:
    """Return whether `plan` has no conflict, and changes a file or what comes next in line."""
    advances = plan.resumed_entry or plan.undo_entry or (plan.undone_turns and not plan.is_empty)
    return not plan.conflicts and bool(plan.has_writes or advances)


def _get_file_versions(plan: UndoPlan) -> tuple[dict[str, list[str]], ...]:
    entry = plan.build_entry()
    return entry.files, entry.private_files


def _build_result(workspace: Workspace, plan: UndoPlan, arguments: str) -> CommandResult:
    error = None
    if plan.conflicts:
        error = undo_report.build_conflict_error(workspace, plan, arguments)
    elif plan.failures:
        error = undo_report.build_failure_error(plan)
    elif plan.is_empty and plan.kind == "undo":
        error = undo_report.build_missing_journal_error(plan)
    data = undo_report.serialize_plan(workspace, plan)
    return CommandResult(data, undo_report.format_plan(workspace, plan), error)


def _build_confirmation_error(workspace: Workspace, plan: UndoPlan, arguments: str) -> AidokitError:
    force_option = " --force" if plan.force and plan.kind != "restore" else ""
    command = workspace.format_command(f"{arguments}{force_option} --yes")
    message = "confirmation is required, but there is no terminal"
    return AidokitError("USER_CANCELLED", message, f"To apply this plan, run {command}.")


def _format_outcome(workspace: Workspace, plan: UndoPlan) -> list[str]:
    if not plan.has_writes:
        return ["The next undo continues with the turn before."] if plan.undone_turns else []
    outcome = "The other files are done." if plan.failures else "Done."
    if plan.kind == "undo":
        outcome += f" {workspace.format_command('redo')} reverses this."
    elif plan.kind == "restore":
        outcome += " The journal keeps the replaced versions."
    return [outcome]
