"""Select the changes that `undo`, `task undo` and `redo` revert."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.attribution import AGENT, CONCURRENT, SHELVED, TURN_ORIGINS, ChangeSet
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.history import History, find_turn_start, is_selected_path
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.revert import EditSequence
from aidokit_watchdog.state.workspace import is_project_file
from aidokit_watchdog.system import file_types
from aidokit_watchdog.tasks.changed_files import TaskChanges
from aidokit_watchdog.undo import branches, exclusions, obstacles, reverts, runtime_files
from aidokit_watchdog.undo.plan import UndoPlan


class UndoRequest(NamedTuple):
    """The arguments of `undo`. `paths` are journal paths; if there are none, all are selected."""

    paths: Sequence[str] = ()
    turn: str | None = None
    since: str | None = None
    session: str | None = None
    force: bool = False


def plan_undo(journal: Journal, request: UndoRequest) -> UndoPlan:
    """Plan the undo of the turns of `request`, by default the last with revertible changes."""
    if request.session is not None:
        plan = _plan_session_undo(journal, request.session, request)
    elif request.since is not None:
        history, first_turn = _read_history_from_turn(journal, request.since)
        changes = [c for c in history.filter_by_origin(*TURN_ORIGINS) if c.undo_turn >= first_turn]
        plan = _plan_turns(history, f"turn {first_turn} and later", changes, request)
    elif request.turn is not None:
        history, turn = _read_history_from_turn(journal, request.turn)
        plan = _plan_single_turn(history, turn, history.filter_by_origin(*TURN_ORIGINS), request)
    elif not request.paths and (resumed_plan := _resume_interrupted_plan(journal, "undo")):
        return resumed_plan
    else:
        plan = _plan_last_turn(journal, request)
    if plan.is_empty:
        _require_changed_paths(journal, request.paths)
    return _resume_interrupted_plan(journal, "undo", plan.title) or plan


def plan_task_undo(journal: Journal, task_id: str, force: bool) -> UndoPlan:
    """Plan the undo of the agents' changes in `task_id`, except to its brief and reports."""
    history = History.for_task(journal, task_id)
    changes = history.filter_by_origin(AGENT)
    plan = _resume_interrupted_plan(journal, "undo", f"task {task_id}")
    if plan is None:
        plan = UndoPlan(journal, "undo", f"task {task_id}", force)
        _add_changes(plan, history, changes, is_project_file, includes_doubtful=force)
    for path in TaskChanges(journal, task_id).external_paths:
        plan.left_paths.setdefault(path, "not the agent's change")
    # A stash may have been made or popped outside the task, so only a turn's undo reverses one.
    agent_paths = {path for change in changes for path in change.files}
    for path in sorted(history.get_net_edits(SHELVED).keys() - agent_paths):
        plan.left_paths[path] = "an agent stashed or reset it; use `undo FILE`"
    return plan


def plan_redo(journal: Journal, force: bool) -> UndoPlan:
    """Plan the reversal of the last active undo, or resume an interrupted redo."""
    if resumed_plan := _resume_interrupted_plan(journal, "redo"):
        return resumed_plan
    windows = History.iterate_windows(journal)
    undo_entry = next((h.active_undos[-1] for h in windows if h.active_undos), None)
    if undo_entry is None:
        return UndoPlan(journal, "redo")
    plan = UndoPlan(journal, "redo", undo_entry.text, force)
    plan.undo_entry, plan.directories = undo_entry, list(undo_entry.directories)
    sequences = {p: [EditSequence(e, undo_entry.number)] for p, e in undo_entry.edits.items()}
    reverts.add_reverts(plan, sequences)
    obstacles.omit_unsafe_edits(plan)
    index_updates = {p: (s[1], s[0]) for p, s in undo_entry.staged_changes.items()}
    plan.add_index_updates(index_updates, if_unstaged=True)
    return plan


def find_unfinished_entry(journal: Journal) -> JournalEntry | None:
    """Return the logged undo, redo or restore that was interrupted, or None."""
    number = journal.state.unfinished_entry_number
    entries = journal.read_entries(number) if number else []
    return entries[0] if entries and entries[0].number == number else None


def _read_history_from_turn(journal: Journal, argument: str) -> tuple[History, int]:
    """Return a history that contains the turn `argument`, and the turn's number."""
    digits = argument.lstrip("#")
    if not digits.isdecimal():
        hint = "`aidokit log` lists the turns, each with its number."
        raise AidokitError("BAD_INVOCATION", f"{argument!r} is not a turn number", hint)
    start = find_turn_start(journal, int(digits))
    return History(journal, start.number), start.turn


def _plan_session_undo(journal: Journal, prefix: str, request: UndoRequest) -> UndoPlan:
    """Plan the undo of all turns of the one session whose id is, or starts with, `prefix`."""
    history = History(journal)
    starts = [e for e in history.filter_by_kind("turn") if prefix and e.session.startswith(prefix)]
    starts = [entry for entry in starts if entry.session == prefix] or starts
    sessions = {entry.session for entry in starts}
    if len(sessions) != 1:
        message = f"{len(sessions) or 'no'} sessions have an id that starts with {prefix!r}"
        raise AidokitError("BAD_INVOCATION", message, "`aidokit log` shows each turn's session.")
    turns = {entry.turn for entry in starts}
    changes = [c for c in history.filter_by_origin(*TURN_ORIGINS) if c.undo_turn in turns]
    return _plan_turns(history, f"session {sessions.pop()}", changes, request)


def _plan_last_turn(journal: Journal, request: UndoRequest) -> UndoPlan:
    """Plan the undo of the last turn that is not undone, reading only the log's tail."""
    is_selected = _build_path_filter(journal, request.paths)
    examined_turns: set[int] = set()
    skipped_turns: list[int] = []
    for history in History.iterate_windows(journal):
        changes = [
            change
            for change in history.filter_by_origin(*TURN_ORIGINS)
            if request.paths or change.number > history.last_undo_by_turn.get(change.undo_turn, 0)
        ]
        for change in reversed(changes):
            turn = change.undo_turn
            directories = () if change.is_author_uncertain else change.directories
            paths = filter(is_selected, (*change.files, *change.private_files, *directories))
            if turn in examined_turns or all(history.is_reverted(change, p) for p in paths):
                continue
            if not history.has_whole_turn(turn):
                break
            examined_turns.add(turn)
            plan = _plan_single_turn(history, turn, changes, request)
            has_omissions = plan.conflicts or plan.failures or plan.left_paths
            if plan.file_edits or plan.directories or has_omissions:
                plan.skipped_turns = skipped_turns
                return plan
            if plan.reverted_entries and any(c.origin == AGENT and c.turn == turn for c in changes):
                skipped_turns.append(turn)
    return UndoPlan(journal, "undo")


def _plan_single_turn(
    history: History, turn: int, changes: list[ChangeSet], request: UndoRequest
) -> UndoPlan:
    """Plan the undo of those of `changes` that belong to `turn`."""
    turn_changes = [change for change in changes if change.undo_turn == turn]
    # A later turn's staging or commit is reverted with the turn that wrote the files.
    paths = {path for change in turn_changes for path in change.files}
    staging_changes = [
        change
        for change in changes
        if change.turn > turn
        and not (change.files or change.private_files or paths.isdisjoint(change.staged_changes))
    ]
    plan = _plan_turns(history, f"turn {turn}", turn_changes + staging_changes, request)
    plan.turns = [entry for entry in plan.turns if entry.turn == turn]
    plan.covered_turns = [number for number in plan.covered_turns if number == turn]
    return plan


def _plan_turns(
    history: History, title: str, changes: list[ChangeSet], request: UndoRequest
) -> UndoPlan:
    plan = UndoPlan(history.journal, "undo", title, request.force)
    is_selected = _build_path_filter(history.journal, request.paths)
    includes_doubtful = request.force or bool(request.paths)
    _add_changes(plan, history, changes, is_selected, includes_doubtful=includes_doubtful)
    if not request.paths:
        last_undos = history.last_undo_by_turn
        plan.covered_turns = sorted(
            {
                change.undo_turn
                for change in changes
                if plan.has_writes or change.number > last_undos.get(change.undo_turn, 0)
            }
        )
    return plan


def _add_changes(
    plan: UndoPlan,
    history: History,
    changes: list[ChangeSet],
    is_selected: Callable[[str], bool],
    *,
    includes_doubtful: bool,
) -> None:
    """Add to `plan` the reverts of the file and index `changes` whose path `is_selected`."""
    turns = {change.undo_turn for change in changes}
    plan.turns = [entry for entry in history.filter_by_kind("turn") if entry.turn in turns]
    plan.calls = [change.call for change in changes if change.call.number]
    if not includes_doubtful:
        changes = exclusions.exclude_doubtful_changes(plan, history, changes)
    call_notes = {
        path: exclusions.describe_call(change)
        for change in changes
        if change.attribution == CONCURRENT
        for path in (*change.files, *change.private_files)
    }
    plan.notes.update(call_notes)

    def is_included(path: str) -> bool:
        database_path = file_types.get_database_path(path)
        return is_selected(path) or (database_path is not None and is_selected(database_path))

    sequences = history.group_edit_sequences(changes, include_private=True)
    reverts.add_reverts(plan, sequences, is_included)
    _add_directories(plan, history, changes, is_selected)
    branches.check_branches(plan, history, changes)
    exclusions.leave_runtime_files(plan, call_notes)
    if not plan.force:
        exclusions.leave_only_copies(plan, changes)
    runtime_files.group_database_reverts(plan)
    if not includes_doubtful:
        exclusions.leave_private_conflicts(plan, changes)
    reverts.check_conflict_markers(plan)
    obstacles.omit_unsafe_edits(plan)
    index_updates: dict[str, tuple[str, str]] = {}
    for change in changes:
        for path, (before, after) in change.staged_changes.items():
            if is_selected(path) or path in plan.file_edits:
                index_updates[path] = after, index_updates.get(path, ("", before))[1]
    plan.add_index_updates(index_updates, if_unstaged=False)


def _add_directories(
    plan: UndoPlan, history: History, changes: list[ChangeSet], is_selected: Callable[[str], bool]
) -> None:
    """Add to `plan` the empty directories that `changes` deleted, and whose path `is_selected`."""
    for change in changes:
        for path in filter(is_selected, change.directories):
            if not history.is_reverted(change, path):
                plan.add_directory(path)
                plan.reverted_entries.setdefault(path, []).append(change.number)


def _build_path_filter(journal: Journal, parents: Sequence[str]) -> Callable[[str], bool]:
    """Return a predicate for the paths at or below any of `parents`, or all if there are none."""
    normalize = journal.git.matcher.normalize
    normalized_parents = [normalize(parent) for parent in parents]
    return lambda path: is_selected_path(normalize(path), normalized_parents)


def _require_changed_paths(journal: Journal, paths: Sequence[str]) -> None:
    """Raise if no agent has changed a file at or below one of `paths`."""
    changes = History(journal).filter_by_origin(*TURN_ORIGINS) if paths else []
    changed_paths = {
        p for c in changes for p in (*c.files, *c.private_files, *c.directories, *c.staged_changes)
    }
    for path in filter(None, paths):
        if not any(map(_build_path_filter(journal, [path]), changed_paths)):
            hint = (
                "`restore PATH` reverts any recorded change. "
                "To name a turn, use --turn TURN or --since TURN."
            )
            raise AidokitError("BAD_INVOCATION", f"no agent has changed {path}", hint)


def _resume_interrupted_plan(
    journal: Journal, kind: str, title: str | None = None
) -> UndoPlan | None:
    """Return a plan for the rest of an interrupted `kind`, if it has `title` or that is None."""
    entry = find_unfinished_entry(journal)
    if entry is None or entry.kind != kind or title not in (None, entry.text):
        return None
    plan = UndoPlan(journal, kind, f"{entry.text}, which was interrupted")
    plan.resumed_entry, plan.directories = entry, list(entry.directories)
    inverse_sequences = {
        path: [EditSequence(FileEdit(edit.after, edit.before, edit.is_private), entry.number)]
        for path, edit in entry.edits.items()
    }
    reverts.add_reverts(plan, inverse_sequences)
    obstacles.omit_unsafe_edits(plan)
    # Some files are already written, so a conflict must not keep the others from following.
    plan.left_paths, plan.conflicts = {**plan.left_paths, **plan.conflicts}, {}
    index_updates = {p: (s[0], s[1]) for p, s in entry.staged_changes.items()}
    plan.add_index_updates(index_updates, if_unstaged=kind == "redo")
    return None if plan.is_empty else plan
