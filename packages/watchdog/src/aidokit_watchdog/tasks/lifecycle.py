"""Start, stop and cancel tasks. Only the user may perform these operations."""

from __future__ import annotations

import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.missing_programs import find_missing_program
from aidokit_watchdog.journal.access import get_journal, take_checkpoint
from aidokit_watchdog.rules import loop_detection
from aidokit_watchdog.state import blockers, event_log, git_exclude, task_records
from aidokit_watchdog.state.run_state import RunState
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Task, TaskRecord
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.tasks import brief_files, local_settings
from aidokit_watchdog.tasks.brief import Brief


class TaskApproval:
    """The record, commands and notes that starting a task approves. Creating one writes nothing."""

    def __init__(self, snapshot: Snapshot, task_argument: str, via: str) -> None:
        brief = brief_files.load_brief(snapshot.workspace, task_argument)
        self.record = record = brief.to_record()
        record.approved_at, record.approved_via = event_log.format_timestamp(), via
        # The format is `NAME <EMAIL> TIMESTAMP`.
        identity = snapshot.workspace.git.read_line("var", "GIT_AUTHOR_IDENT") or ""
        record.approved_by = identity[: identity.rfind(">") + 1]
        self.notes = _check_preconditions(snapshot, brief)
        self.heading = f"task {record.id}: {record.title}"
        policy_checks = snapshot.settings.policy.validation_commands
        policy_commands = [
            c.command for c in policy_checks if c.is_always_run or not record.validation_commands
        ]
        self.validation_commands = list(
            dict.fromkeys([*policy_commands, *record.validation_commands])
        )
        if any(check.command not in self.validation_commands for check in policy_checks):
            self.notes.append("the brief's validation runs in place of the policy's.")

    @property
    def detail_lines(self) -> list[str]:
        permissions = self.record.get_permissions().items()
        return [
            *(f"  {label}: {', '.join(items)}" for label, items in permissions),
            *(f"  Validation: {command}" for command in self.validation_commands),
            *(f"Note: {note}" for note in self.notes),
        ]


def start_task(transaction: Transaction, task_argument: str, via: str) -> TaskApproval:
    """Copy the brief of `task_argument` into a record, and make it the active task."""
    approval = TaskApproval(transaction, task_argument, via)
    record, state = approval.record, transaction.state
    take_checkpoint(transaction)
    approval.notes += local_settings.register_hooks(transaction)
    approval.notes += _check_validation_programs(transaction, approval.validation_commands)

    branches = [branch for branch, task in state.tasks.items() if task.id == record.id]
    open_record = (
        state.tasks.pop(branches[0]).record
        if branches
        else state.stopped_tasks.pop(record.id, None)
    )
    previous_record = open_record or task_records.load_record(transaction.workspace.root, record.id)
    is_resumed = previous_record is not None and (
        open_record is not None or previous_record.status != "done"
    )
    if previous_record and is_resumed:
        # The existing changes remain, so `check` still needs the grants that allowed them.
        record.grants, record.maintained_docs = (
            previous_record.grants,
            previous_record.maintained_docs,
        )
    _activate_task(transaction, record, via, is_resumed)
    return approval


def _check_validation_programs(snapshot: Snapshot, commands: list[str]) -> list[str]:
    """Return a warning for each of `commands` that needs a program that is not installed."""
    return [
        f"`{program}` is not installed, so `{command}` will fail in `task finish`."
        for command in commands
        if (program := find_missing_program(command, snapshot.workspace.root))
    ]


def activate_committed_task(transaction: Transaction, record: TaskRecord) -> None:
    """Activate the unmodified `record`, which the user approved in another clone."""
    take_checkpoint(transaction)
    _activate_task(transaction, record, "commit", is_resumed=False)


def _activate_task(
    transaction: Transaction, record: TaskRecord, via: str, is_resumed: bool
) -> None:
    state, journal_state = transaction.state, get_journal(transaction).state
    if not (is_resumed and record.id in journal_state.first_entry_by_task):
        journal_state.first_entry_by_task[record.id] = journal_state.last_entry_number + 1
    state.tasks[transaction.branch] = Task(record)
    state.last_task_id, state.intake_sessions = record.id, []
    task_records.save_record(transaction, record)
    git_exclude.update_exclude_file(transaction, force=True)
    blockers.resolve_task_blockers(transaction, record.id, (*loop_detection.LOOP_RULES, "scope"))
    for blocker in [b for b in state.blockers.values() if not (b.task or b.paths_to_revert)]:
        blockers.resolve_blocker(transaction, blocker.id)
    blockers.resolve_orphaned_blockers(transaction)
    event_log.append_event(transaction.workspace.state_root, "task_start", task=record.id, via=via)


def _check_preconditions(snapshot: Snapshot, brief: Brief) -> list[str]:
    """Raise TASK_CONFLICT if `brief` cannot start. Otherwise return warnings for the user."""
    active_task = snapshot.task
    if active_task and active_task.id != brief.id and not active_task.is_finished:
        stop_command = snapshot.workspace.format_command("task stop")
        hint = f"Stop it with {stop_command}, or use another git worktree."
        raise AidokitError("TASK_CONFLICT", f"task {active_task.id} is still active", hint)
    is_running = any(task.id == brief.id for task in snapshot.state.tasks.values())
    if not is_running and _get_task_status(snapshot, brief.id) == "cancelled":
        record_path = task_records.get_record_path(brief.id)
        hint = f"Write a new brief, or delete {record_path} to reuse this one."
        raise AidokitError("TASK_CONFLICT", f"task {brief.id} was cancelled", hint)
    project_paths, notes = snapshot.workspace.git.list_files([""]), []
    for pattern in brief.scope:
        if not any(
            snapshot.workspace.git.matcher.matches_pattern(pattern.lstrip("!"), path)
            for path in project_paths
        ):
            notes.append(f"`{pattern}` in the scope matches no file yet. Check the spelling.")
    for dependency_id in brief.depends_on:
        if _get_task_status(snapshot, dependency_id) != "done":
            notes.append(f"it depends on {dependency_id}, which is not done.")
    if not (brief.validation_commands or snapshot.settings.policy.validation_commands):
        notes.append("`task finish` needs a command: add Validation to the brief or the policy.")
    return notes


def _get_task_status(snapshot: Snapshot, task_id: str) -> str:
    record = task_records.load_record(snapshot.workspace.root, task_id)
    return record.status if record else ""


def require_active_task(snapshot: Snapshot, task_argument: str | None = None) -> Task:
    """Return the active task. Raise NO_ACTIVE_TASK if there is none or `task_argument` differs."""
    task = snapshot.task
    if task is None or (
        task_argument
        and brief_files.resolve_task_id(
            task_argument, list_known_task_ids(snapshot), "started task"
        )
        != task.id
    ):
        hint = f"The user starts one with {snapshot.workspace.format_command('task start ID')}."
        message = (
            f"task {task_argument} is not active"
            if task_argument
            else "no task is active on this branch"
        )
        raise AidokitError("NO_ACTIVE_TASK", message, hint)
    return task


def list_known_task_ids(snapshot: Snapshot) -> list[str]:
    """Return the sorted ids of the tasks that have a record, or are running or stopped."""
    state = snapshot.state
    running_ids = (task.id for task in state.tasks.values())
    return sorted(
        {
            *task_records.list_task_ids(snapshot.workspace.state_root),
            *running_ids,
            *state.stopped_tasks,
        }
    )


def stop_task(transaction: Transaction, task_argument: str | None, *, dry_run: bool) -> TaskRecord:
    """Deactivate a task and return its record. An unfinished task can be started again."""
    state = transaction.state
    branch_by_task = {task.id: branch for branch, task in state.tasks.items()}
    task_id = (
        brief_files.resolve_task_id(task_argument, list(branch_by_task), "active task")
        if task_argument
        else None
    )
    branch = branch_by_task[task_id or require_active_task(transaction).id]
    record = TaskRecord.from_json(state.tasks[branch].record.as_json())
    Task(record).mark_stopped()
    if not dry_run:
        _close_task(transaction, record.id, "task_stop")
        if record.status == "stopped":
            state.stopped_tasks[record.id] = record
        # Do not modify a tracked record, because the change would carry over to the next branch.
        path = task_records.get_record_path(record.id)
        git = transaction.workspace.git
        if branch == transaction.branch and not git.list_files([path]).get(path):
            task_records.save_record(transaction, record)
        git_exclude.update_exclude_file(transaction)
    return record


def cancel_task(
    transaction: Transaction, task_argument: str | None, *, dry_run: bool
) -> TaskRecord:
    """Cancel an active, stopped or unstarted task permanently, and return its record."""
    state = transaction.state
    task_ids = sorted(
        {*list_known_task_ids(transaction), *brief_files.list_brief_paths(transaction.workspace)}
    )
    task_id = (
        brief_files.resolve_task_id(task_argument, task_ids)
        if task_argument
        else require_active_task(transaction).id
    )
    open_records = {
        **state.stopped_tasks,
        **{task.id: task.record for task in state.tasks.values()},
    }
    existing_record = open_records.get(task_id) or task_records.load_record(
        transaction.workspace.root, task_id
    )
    record = TaskRecord.from_json(
        existing_record.as_json() if existing_record else {"id": task_id, "title": task_id}
    )
    if record.status == "done":
        hint = f"{transaction.workspace.format_command('task stop')} closes it."
        raise AidokitError("TASK_CONFLICT", f"task {task_id} is done already", hint)
    Task(record).cancel()
    if not dry_run:
        _close_task(transaction, task_id, "task_cancel")
        task_records.save_record(transaction, record)
        git_exclude.update_exclude_file(transaction)
    return record


def _close_task(transaction: Transaction, task_id: str, event_kind: str) -> None:
    state = transaction.state
    state.tasks = {branch: task for branch, task in state.tasks.items() if task.id != task_id}
    state.stopped_tasks.pop(task_id, None)
    state.intake_sessions = []
    blockers.resolve_task_blockers(transaction, task_id)
    event_log.append_event(transaction.workspace.state_root, event_kind, task=task_id)


def move_corrupt_state(workspace: Workspace) -> list[str]:
    """Rename the run state file if it is corrupt. Return a note if it was renamed."""
    path = f"{workspace.run_directory}/state.json"
    try:
        RunState.load(path)
    except AidokitError:
        os.replace(path, f"{path}.damaged")
        return ["the corrupt state was moved to .aido/run/state.json.damaged."]
    return []
