"""Apply and log a plan, so that an interruption or a full disk loses no data."""

from __future__ import annotations

import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state import blockers, event_log, task_records
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.undo import empty_directories, file_writer
from aidokit_watchdog.undo.plan import UndoPlan


def apply_undo_plan(transaction: Transaction, plan: UndoPlan) -> None:
    """Apply `plan` and log it. A file that cannot be written moves to `plan.failures`.

    All new contents go to temporary files before any file is replaced.
    """
    journal, workspace, planned_paths = plan.journal, transaction.workspace, list(plan.file_edits)
    if not journal.store.is_writable:
        _require_backups(plan)
    _check_case_collisions(workspace, plan)
    # This raises if the state or the policy is corrupt, so it must precede any write.
    has_code_changes = bool(transaction.task) and any(
        transaction.settings.is_code(path) for path in planned_paths if not os.path.isabs(path)
    )
    file_writer.remove_temporary_directories(journal.store, planned_paths)
    try:
        _log_and_replace_files(plan, file_writer.write_temporary_files(plan))
    finally:
        file_writer.remove_temporary_directories(journal.store, planned_paths)
    if plan.kind != "restore":
        empty_directories.remove_emptied_directories(workspace, plan)
    journal.rescan_files(plan.file_edits)
    if plan.staged_changes and journal.store.is_writable:
        _write_index(workspace, plan.staged_changes)
    journal.state.unfinished_entry_number = 0
    _update_state_after_undo(transaction, plan, has_code_changes)


def _log_and_replace_files(plan: UndoPlan, temp_paths: dict[str, str]) -> None:
    """Save the entry of `plan`, with the versions that it replaces, and then replace the files."""
    journal, state = plan.journal, plan.journal.state
    journal.save()
    if stale_path := plan.find_stale_path():
        message = f"{stale_path} changed during the {plan.kind}, so nothing was written"
        raise AidokitError("UNDO_CONFLICT", message, "Stop the program that writes it, and retry.")
    if plan.resumed_entry:
        file_writer.replace_files(plan, temp_paths)
        return
    log_position, failure_count = (state.log_size, state.last_entry_number), len(plan.failures)
    state.unfinished_entry_number = journal.append_entry(plan.build_entry()).number
    journal.save()
    file_writer.replace_files(plan, temp_paths)
    if len(plan.failures) != failure_count:
        # Replace the unfinished entry, which lists files that were not written.
        state.log_size, state.last_entry_number = log_position
        journal.save()
        journal.append_entry(plan.build_entry())
        journal.save()


def _require_backups(plan: UndoPlan) -> None:
    """Raise if `plan` would overwrite changes that a read-only journal cannot record.

    A sandbox can make the journal's directory read-only.
    """
    unrecorded_paths = {path for entry in plan.journal.new_entries for path in entry.edits}
    if not unrecorded_paths.isdisjoint(plan.file_edits):
        message = "the journal cannot be written, so the replaced files cannot be backed up"
        hint = f"Run this outside the sandbox, or make {plan.journal.directory} writable."
        raise AidokitError("FS_PERMISSION_DENIED", message, hint)


def _check_case_collisions(workspace: Workspace, plan: UndoPlan) -> None:
    """Raise if `plan` would overwrite a file whose path differs only in case."""
    for path, edit in plan.file_edits.items():
        existing_path = path if os.path.isabs(path) else plan.journal.store.get_canonical_path(path)
        if (
            edit.after
            and existing_path not in plan.file_edits
            and os.path.lexists(f"{workspace.root}/{existing_path}")
        ):
            message = f"cannot restore {path!r}: it would replace {existing_path!r}"
            raise AidokitError("FS_WRITE_FAILED", message, f"Move {existing_path}, and try again.")


def _write_index(workspace: Workspace, staged_changes: dict[str, list[str]]) -> None:
    """Write the second entry of each path in `staged_changes` to the user's index."""
    git = workspace.git
    records = sorted(
        f"{entry}\t{git.prefix}{path}\0" for path, (_, entry) in staged_changes.items()
    )
    stdin = os.fsencode("".join(records))  # removals sort first
    git.run_checked(
        "-C", git.checkout_root or git.root, "update-index", "-z", "--index-info", stdin=stdin
    )


def _update_state_after_undo(
    transaction: Transaction, plan: UndoPlan, has_code_changes: bool
) -> None:
    """Withdraw the task's evidence, resolve the blockers that `plan` reverts, and log an event."""
    task, paths = transaction.task, set(plan.file_edits)
    if task and has_code_changes:
        task.waive_evidence()
        if task.record.evidence:
            task.reopen()
            task_records.save_record(transaction, task.record)
    for blocker in list(transaction.state.blockers.values()) if plan.kind != "redo" else ():
        if blocker.paths_to_revert and paths.issuperset(blocker.paths_to_revert):
            blockers.resolve_blocker(transaction, blocker.id)
    event_log.append_event(
        transaction.workspace.state_root,
        plan.kind,
        task=task and task.id,
        paths=sorted(paths)[:50],
    )
