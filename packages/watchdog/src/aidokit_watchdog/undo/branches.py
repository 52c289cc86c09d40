"""Keep an undo from applying a turn to a branch that does not have its changes."""

from __future__ import annotations

from aidokit_watchdog.journal.attribution import ChangeSet
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.undo.plan import UndoPlan


def check_branches(plan: UndoPlan, history: History, changes: list[ChangeSet]) -> None:
    """Omit from `plan` each of `changes` that is only on another branch.

    It is a conflict, unless the plan is forced, or its turn also changed the current branch.
    """
    current_branch, planned_paths = plan.journal.git.get_branch(), _get_planned_paths(plan)
    local_turns: set[int] = set()
    foreign_changes: dict[tuple[int, str], list[ChangeSet]] = {}
    for change in changes:
        if planned_paths.isdisjoint(change.files):
            continue
        if change.branch in ("", current_branch):
            local_turns.add(change.turn)
        else:
            foreign_changes.setdefault((change.turn, change.branch), []).append(change)
    for (turn, branch), branch_changes in foreign_changes.items():
        paths = planned_paths & {path for change in branch_changes for path in change.files}
        is_accepted = plan.force or turn in local_turns
        foreign_paths = _find_foreign_paths(plan, history, branch_changes[-1], paths)
        if is_accepted:
            foreign_paths -= {*plan.file_edits, *plan.conflicts}
        elif foreign_paths:
            plan.other_branch = branch
        for path in sorted(foreign_paths):
            plan.conflicts.pop(path, None)
            reasons = plan.left_paths if is_accepted else plan.conflicts
            plan.omit_path(path, f"turn {turn} changed it on the branch {branch}", reasons)


def _get_planned_paths(plan: UndoPlan) -> set[str]:
    return {*plan.reverted_entries, *plan.conflicts}


def _find_foreign_paths(
    plan: UndoPlan, history: History, last_change: ChangeSet, paths: set[str]
) -> set[str]:
    """Return the `paths` whose change on the branch of `last_change` is not in the work tree."""
    git, edits = plan.journal.git, plan.file_edits
    branch_tip = git.read_line("rev-parse", "-q", "--verify", f"refs/heads/{last_change.branch}")
    head = git.get_head()
    differences = (
        git.read_diff_entries("diff-tree", head, branch_tip) if branch_tip and head else {}
    )
    present_paths = paths & edits.keys()
    # A file may be absent because this branch never had it, so a deletion proves nothing.
    has_changes = any(edits[path].before for path in present_paths) or (
        not paths.isdisjoint((*edits, *plan.conflicts)) and _is_in_head(history, last_change)
    )
    if has_changes:
        return (paths - present_paths) & differences.keys()
    return paths if branch_tip else present_paths


def _is_in_head(history: History, change: ChangeSet) -> bool:
    """Return whether HEAD contains the commit that was checked out at `change`."""
    git_state = next(e.git_state for e in history.entries if e.number == change.number)
    arguments = ("merge-base", "--is-ancestor", git_state.head if git_state else "", "HEAD")
    return history.journal.git.try_run(*arguments) is not None
