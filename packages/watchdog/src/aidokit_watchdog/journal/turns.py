"""Summarize the agents' activity by turn, for `log` and `diff`."""

from __future__ import annotations

from aidokit_watchdog.journal.attribution import CONCURRENT, TURN_ORIGINS, UNCONFIRMED
from aidokit_watchdog.journal.history import History, find_turn_start, is_selected_path
from aidokit_watchdog.journal.revert import FileRevert, combine_edits
from aidokit_watchdog.system import file_types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from aidokit_watchdog.journal.attribution import ChangeSet
    from aidokit_watchdog.journal.checkpoint import FileEdit
    from aidokit_watchdog.journal.models import JournalEntry
    from aidokit_watchdog.journal.recorder import Journal

STATUS_LABELS = {"D": "deleted", "M": "changed", "A": "added"}
_TRANSIENT_SUFFIXES = (*file_types.TEMPORARY_SUFFIXES, *file_types.SIDECAR_SUFFIXES, ".coverage")


class TurnSummary:
    """The file changes, check results and violations of the turn that `entries[0]` began."""

    def __init__(
        self, history: History, entries: list[JournalEntry], changes: list[ChangeSet]
    ) -> None:
        start = entries[0]
        self.number, self.timestamp, self.first_entry = start.turn, start.timestamp, start.number
        self.cli, self.session, self.prompt = start.cli, start.session, start.text
        self.changes = changes
        tasks = (*(change.task for change in changes), *(entry.task for entry in entries))
        self.task = next(filter(None, tasks), "")
        self.branch = next((change.branch for change in changes if change.branch), "")
        self.check_results = {e.text: e.result for e in entries if e.kind == "check"}
        """The last result of each test or check."""
        self.violations = list(dict.fromkeys(e.text for e in entries if e.kind == "stop"))
        self.last_change_entry = max(
            (change.number for change in changes if change.files or change.private_files), default=0
        )
        self.is_skipped_by_undo = (
            history.last_undo_by_turn.get(self.number, 0) >= self.last_change_entry
        )
        self._store = history.journal.store
        all_sequences = history.group_edit_sequences(
            changes, include_reverted=True, include_private=True
        )
        self._edit_sequences = {
            path: sequences
            for path, sequences in all_sequences.items()
            if any(sequence.before != sequence.after for sequence in sequences)
        }
        edits = {path: combine_edits(s) for path, s in self._edit_sequences.items()}
        self.status_by_path = {path: edit.status for path, edit in edits.items()}
        """A, D or M for each file that the agent changed."""
        self.private_paths = {path for path, edit in edits.items() if edit.is_private}
        """The ignored and outside files, which may be shown by name only."""
        unreverted_paths = {
            path
            for change in changes
            for path in (*change.files, *change.private_files)
            if not history.is_reverted(change, path)
        }
        self.undone_paths = sorted(edits.keys() - unreverted_paths)
        self.is_undone_by_directory = {
            path: history.is_reverted(change, path)
            for change in changes
            if not change.is_author_uncertain
            for path in change.directories
        }
        """For each empty directory that the agent deleted, whether an undo has restored it."""
        self.attribution_by_path: dict[str, str] = {}
        """The attribution of each file's last change, or `CONCURRENT` if any change was."""
        self.uncertain_paths = set(edits)
        """The files that changed only during checks, servers or unconfirmed calls."""
        for change in changes:
            for path in (*change.files, *change.private_files):
                if self.attribution_by_path.get(path) != CONCURRENT:
                    self.attribution_by_path[path] = change.attribution
                if not change.is_author_uncertain:
                    self.uncertain_paths.discard(path)

    @property
    def has_changes(self) -> bool:
        """Whether the turn changed a file or deleted an empty directory."""
        return bool(self.status_by_path or self.is_undone_by_directory)

    def is_side_effect(self, path: str) -> bool:
        """Return whether `path` changed as programs routinely change logs and databases."""
        status, is_uncertain = self.status_by_path[path], path in self.uncertain_paths
        if path.endswith(_TRANSIENT_SUFFIXES) and self.attribution_by_path[path] == CONCURRENT:
            return is_uncertain or status != "D"
        is_new_output = status == "A" and path in self.private_paths
        is_database_write = status != "D" and bool(file_types.get_database_path(path))
        return is_uncertain and (is_new_output or is_database_write)

    def list_reportable_paths(self) -> list[str]:
        """Return the changed files that are neither undone nor side effects."""
        paths = self.status_by_path.keys() - self.undone_paths
        return sorted(path for path in paths if not self.is_side_effect(path))

    def filter_by_paths(self, paths: Sequence[str]) -> TurnSummary:
        """Restrict the changes to those at or below `paths`, in place, and return self."""
        self.status_by_path = {
            path: status
            for path, status in self.status_by_path.items()
            if is_selected_path(path, paths)
        }
        self.undone_paths = [path for path in self.undone_paths if path in self.status_by_path]
        self.is_undone_by_directory = {
            path: is_undone
            for path, is_undone in self.is_undone_by_directory.items()
            if is_selected_path(path, paths)
        }
        return self

    def get_net_edits(self) -> dict[str, FileEdit]:
        """Return the turn's edits by path, without separable user changes.

        It ignores `filter_by_paths`, so that both paths of a renamed secrets file are included.
        """
        return {
            path: combine_edits(sequences)
            if path in self.private_paths
            else FileRevert(self._store, sequences[-1].after, sequences).net_edit
            for path, sequences in self._edit_sequences.items()
        }


def select_turn_edits(change: ChangeSet) -> ChangeSet:
    """Return the part of `change` that counts for its turn.

    Of an unconfirmed call's undeclared changes, that is only what it may have destroyed.
    """
    is_doubtful = change.origin == UNCONFIRMED and change.is_author_uncertain
    return change.select_deletions() if is_doubtful else change


def summarize_turns(
    history: History, is_selected: Callable[[int], bool] = bool
) -> list[TurnSummary]:
    """Return the turns that begin in `history` and have changes, checks or violations.

    The newest is first. `is_selected` filters the turns by number.
    """
    entries_by_turn: dict[int, list[JournalEntry]] = {}
    changes_by_turn: dict[int, list[ChangeSet]] = {}
    for entry in history.entries:
        if (entry.kind == "turn" and is_selected(entry.turn)) or entry.turn in entries_by_turn:
            entries_by_turn.setdefault(entry.turn, []).append(entry)
    for change in history.filter_by_origin(*TURN_ORIGINS):
        changes_by_turn.setdefault(change.turn, []).append(select_turn_edits(change))
    summaries = (
        TurnSummary(history, entries_by_turn[number], changes_by_turn.get(number, []))
        for number in sorted(entries_by_turn, reverse=True)
    )
    return [t for t in summaries if t.has_changes or t.check_results or t.violations]


def iterate_turns(journal: Journal) -> Iterator[TurnSummary]:
    """Yield the turns of `summarize_turns`, reading only as much of the log as they need."""
    yielded_numbers: set[int] = set()
    for history in History.iterate_windows(journal):
        for turn in summarize_turns(history, lambda number: number not in yielded_numbers):
            yielded_numbers.add(turn.number)
            yield turn


def find_turn(journal: Journal, turn_number: int) -> TurnSummary | None:
    """Return the summary of the turn `turn_number`, or None if nothing happened in it."""
    history = History(journal, find_turn_start(journal, turn_number).number)
    return next(iter(summarize_turns(history, turn_number.__eq__)), None)


def find_last_changing_turn(journal: Journal) -> TurnSummary | None:
    """Return the turn with the latest file change that is not undone, or None.

    Turns of different sessions may overlap, so it need not have the highest number.
    """
    for history in History.iterate_windows(journal):
        candidates = (
            turn
            for turn in summarize_turns(history)
            if not turn.is_skipped_by_undo and turn.list_reportable_paths()
        )
        last_turn = max(candidates, key=lambda turn: turn.last_change_entry, default=None)
        if last_turn is None:
            continue
        changes = history.filter_by_origin(*TURN_ORIGINS)
        later_turns = [
            c.turn for c in changes if c.turn and c.number >= last_turn.last_change_entry
        ]
        if history.has_whole_turn(min(later_turns)):
            return last_turn
    return None
