"""Evaluate newly recorded changes against the rules, and update the active task from them."""

from __future__ import annotations

from aidokit_watchdog.api import Decision
from aidokit_watchdog.journal.attribution import AGENT, EXTERNAL, SHELVED
from aidokit_watchdog.rules.messages import UNCERTAIN_AUTHOR_HINT, format_messages
from aidokit_watchdog.rules.tool_call import compute_call_fingerprint
from aidokit_watchdog.rules.violation import Violation, merge_violations
from aidokit_watchdog.rules.write_permissions import WritePermissions
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.state.workspace import is_project_file
from aidokit_watchdog.system import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.hook.context import HookContext
    from aidokit_watchdog.journal.attribution import ChangeSet
    from aidokit_watchdog.journal.recorder import Journal

_MAX_FAST_PATH_FILES = 100
"""A change with up to this many files is first evaluated without reading the journal's log."""


def evaluate_new_changes(context: HookContext) -> tuple[Decision, list[str]]:
    """Evaluate the agent changes that were just recorded. Return the decision and their paths."""
    transaction, violations, changed_paths = context.transaction, list["Violation"](), []
    journal = context.open_journal
    if journal is None:
        return Decision(), []
    _invalidate_stale_evidence(transaction, journal)
    for change in journal.new_changes:
        change_paths = (
            [path for path in change.files if is_project_file(path)]
            if change.origin == AGENT
            else []
        )
        if change_paths:
            permissions = WritePermissions.create_for_call(
                transaction, "command", change.role or None, context.event.session
            )
            _update_task(transaction, permissions, change, change_paths)
            violations += _evaluate_change(
                transaction, journal, permissions, change, set(change_paths)
            )
            changed_paths += change_paths
    violations = context.apply_enforcement_mode(merge_violations(violations))
    if not violations:
        return Decision(), changed_paths
    reason, _ = context.report_violations(violations, compute_call_fingerprint(context.event))
    notice = f"Found after a call ran, and not reverted. {format_messages(violations)}"
    if transaction.settings.pinned_paths:
        notice += " The previous settings stay in effect until this is reverted or approved."
    # The cross-run of `task finish` may refute a weakened test.
    is_final = transaction.task and any(v.rule != "weakened-test" for v in violations)
    consequence = ", or the task cannot finish" if is_final else ""
    undo_command = transaction.workspace.format_command("undo --yes FILE...")
    instruction = (
        f"Found after your call ran. Revert what it changed and nothing else{consequence}; "
        f"{undo_command} does that once the user approves. A file that the user saved meanwhile "
        "must stay."
    )
    if not all(violation.is_post_call for violation in violations):
        instruction = UNCERTAIN_AUTHOR_HINT
    return Decision("warn", violations[0].rule, f"{instruction} {reason}", notice), changed_paths


def _is_task_change(transaction: Transaction, change: ChangeSet) -> bool:
    """Return False for a subagent's `change` in a separate worktree, which counts once merged."""
    return not change.role or transaction.workspace.root == transaction.workspace.state_root


def _invalidate_stale_evidence(transaction: Transaction, journal: Journal) -> None:
    """Reopen a finished task if an agent changed the code that `task finish` tested."""
    task = transaction.task
    if task is None or not task.is_finished:
        return
    from aidokit_watchdog.journal.object_store import serialize_version
    from aidokit_watchdog.state import task_records

    changes = [change for change in journal.new_changes if change.origin in (AGENT, SHELVED)]
    relative_paths = {
        path for change in changes if _is_task_change(transaction, change) for path in change.files
    }
    # A call that stashes, runs `task finish` and pops has no net change, so check these paths too.
    root = transaction.workspace.root
    validated_paths = (paths.get_relative_path(path, root) for path in task.validated_versions)
    relative_paths.update(filter(None, validated_paths))
    code_paths = (f"{root}/{path}" for path in relative_paths if transaction.settings.is_code(path))
    if any(
        task.validated_versions.get(path) != serialize_version(journal.store.add_file(path))
        for path in code_paths
    ):
        task.reopen()
        task.require_evidence()
        task_records.save_record(transaction, task.record)


def _update_task(
    transaction: Transaction,
    permissions: WritePermissions,
    change: ChangeSet,
    changed_paths: list[str],
) -> None:
    """Require evidence for `change`, and record the documentation that the maintainer changed."""
    task = transaction.task
    if task is None or not _is_task_change(transaction, change):
        return
    task.require_evidence()
    if doc_paths := [
        path
        for path in changed_paths
        if change.role == "maintainer" and permissions.is_documentation(path)
    ]:
        from aidokit_watchdog.state import task_records

        task.allow_documentation(doc_paths)
        task_records.save_record(transaction, task.record)


def _evaluate_change(
    transaction: Transaction,
    journal: Journal,
    permissions: WritePermissions,
    change: ChangeSet,
    change_paths: set[str],
) -> list[Violation]:
    """Return the violations at `change_paths`, replacing the open blockers for those paths."""
    from aidokit_watchdog.journal.diff import Diff
    from aidokit_watchdog.rules import diff_checks

    task = transaction.task
    related_blockers = [
        b
        for b in transaction.state.blockers.values()
        if not change_paths.isdisjoint(b.paths_to_revert)
    ]
    if not related_blockers and len(change_paths) <= _MAX_FAST_PATH_FILES:
        change_diff = Diff.from_edits(journal.store, change.edits)
        if not diff_checks.evaluate_diff(permissions, change_diff, set(change.call.removed_paths)):
            return []
    from aidokit_watchdog.journal.history import History
    from aidokit_watchdog.state import blockers

    # The call may have reverted or completed the change of a previous call.
    for blocker in related_blockers:
        change_paths.update(blocker.paths_to_revert)
        blockers.resolve_blocker(transaction, blocker.id)
    history = (
        History.for_task(journal, task.id)
        if task
        else History(journal).filter_by_paths(change_paths)
    )
    validation_outputs = task.record.maintained_docs if task and change.call.is_passive else []
    return [
        violation
        for violation in diff_checks.evaluate_history(permissions, history)
        if violation.paths[0] in change_paths
        and not (violation.grant_kind == "scope" and violation.paths[0] in validation_outputs)
    ]


def handle_branch_switch(context: HookContext, previous_branch: str) -> Decision:
    """Move the task from `previous_branch` to the current branch after the agent switched.

    If none of the task's changes is present on the current branch, suspend the task instead.
    """
    transaction = context.transaction
    tasks = transaction.state.tasks
    if previous_branch not in tasks or transaction.branch in tasks:
        return Decision()
    from aidokit_watchdog.journal.history import History

    task = tasks[previous_branch]
    if journal := context.open_journal:
        history = History.for_task(journal, task.id)
        sequences = history.group_edit_sequences(history.filter_by_origin(AGENT)).items()
        net_changes = {
            path: s for path, s in sequences if is_project_file(path) and s[0].before != s[-1].after
        }
        if net_changes and all(
            r.current_version == r.target_version
            for r in history.compute_reverts(net_changes).values()
        ):
            message = (
                f"task {task.id} is suspended on branch {previous_branch}. None is active here."
            )
            return Decision("warn", "task-suspended", message, message)
    tasks[transaction.branch] = tasks.pop(previous_branch)
    return Decision()


def find_new_external_changes(journal: Journal) -> list[str]:
    """Return the uncommitted paths that changed outside any call since `journal` opened."""
    changes = [change for change in journal.new_changes if change.origin == EXTERNAL]
    external_paths = sorted(
        {path for change in changes for path in change.files if is_project_file(path)}
    )
    uncommitted = journal.git.get_status() if external_paths else {}
    return [path for path in external_paths if path in uncommitted]
