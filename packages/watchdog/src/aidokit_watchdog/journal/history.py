"""Query the journal's log for the agents' unreverted changes and their effect on the work tree."""

from __future__ import annotations

import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.attribution import AGENT, derive_changes
from aidokit_watchdog.journal.diff import Diff
from aidokit_watchdog.journal.revert import EditSequence, FileRevert

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator, Sequence

    from aidokit_watchdog.journal.attribution import ChangeSet
    from aidokit_watchdog.journal.checkpoint import FileEdit
    from aidokit_watchdog.journal.models import JournalEntry
    from aidokit_watchdog.journal.recorder import Journal

_FIRST_WINDOW_ENTRIES = 64


class HistoryReader:
    """A reader of log entries, newest first, that tracks what they confirm, undo and redo."""

    def __init__(self) -> None:
        self.active_undos: list[JournalEntry] = []
        """The undos that no redo has reversed, newest first."""
        self.reverted_edits: set[tuple[int, str]] = set()
        """The entry number and the path of each edit that an undo has reverted."""
        self._redos: dict[int, JournalEntry] = {}
        self._confirmed_calls: set[int] = set()

    def read_entry(self, entry: JournalEntry) -> list[ChangeSet]:
        """Return the changes in `entry`, which must be older than those read so far."""
        if entry.kind == "checkpoint":
            self._confirmed_calls.update(entry.confirmed_calls)
            return derive_changes(entry, self._confirmed_calls)
        if entry.kind == "redo":
            self._redos[entry.undo_entry_number] = entry
        elif entry.kind == "undo":
            redo = self._redos.get(entry.number)
            self.active_undos += [] if redo else [entry]
            for path in redo.exempt_paths if redo else entry.reverted_entries:
                self.reverted_edits.update((n, path) for n in entry.reverted_entries.get(path, ()))
        return []


class History:
    """The journal's `entries` from the number `first_entry` on, and their derived `changes`."""

    def __init__(self, journal: Journal, first_entry: int = 0) -> None:
        self.journal, self.first_entry = journal, first_entry
        self.entries = journal.read_entries(first_entry)
        reader = HistoryReader()
        changes_by_entry = [reader.read_entry(entry) for entry in reversed(self.entries)]
        self.changes = [change for changes in reversed(changes_by_entry) for change in changes]
        self.active_undos = reader.active_undos[::-1]
        self.last_undo_by_turn = {
            turn: undo.number for undo in self.active_undos for turn in undo.undone_turns
        }
        """The number of the last active `undo` without path arguments that covered each turn."""
        self._reverted_edits = reader.reverted_edits

    @classmethod
    def for_task(cls, journal: Journal, task_id: str) -> History:
        """Return the history since `task_id` started, without agent changes outside that task."""
        history = cls(journal, journal.state.first_entry_by_task.get(task_id, 0))
        history.changes = [c for c in history.changes if c.origin != AGENT or c.task == task_id]
        return history

    @classmethod
    def iterate_windows(cls, journal: Journal) -> Iterator[History]:
        """Yield growing histories of the latest entries. The last has a `first_entry` of 0.

        A query that stops at the first sufficient window takes no longer as the log grows.
        """
        entry_count = _FIRST_WINDOW_ENTRIES
        while entry_count < journal.state.last_entry_number:
            yield cls(journal, journal.state.last_entry_number - entry_count + 1)
            entry_count *= 4
        yield cls(journal)

    def has_whole_turn(self, turn: int) -> bool:
        """Return whether this history begins no later than `turn`."""
        return not self.first_entry or any(e.turn <= turn for e in self.filter_by_kind("turn"))

    def filter_by_paths(self, paths: Collection[str]) -> History:
        """Restrict the files of every change to `paths`, in place, and return this history."""
        for change in self.changes:
            change.files = {path: pair for path, pair in change.files.items() if path in paths}
        return self

    def drop_accepted_changes(self) -> None:
        """Remove each change that the user has since accepted."""
        accepted_at = {p: e.number for e in self.filter_by_kind("accept") for p in e.exempt_paths}
        for change in self.changes if accepted_at else ():
            change.files = {
                path: pair
                for path, pair in change.files.items()
                if accepted_at.get(path, 0) < change.number
            }

    def filter_by_kind(self, *kinds: str) -> list[JournalEntry]:
        """Return the entries whose kind is in `kinds`."""
        return [entry for entry in self.entries if entry.kind in kinds]

    def filter_by_origin(self, *origins: str) -> list[ChangeSet]:
        """Return the changes whose origin is in `origins`."""
        return [change for change in self.changes if change.origin in origins]

    def is_reverted(self, change: ChangeSet, path: str) -> bool:
        """Return whether an undo has reverted the edit of `path` in `change`."""
        return (change.number, path) in self._reverted_edits

    def group_edit_sequences(
        self,
        changes: Iterable[ChangeSet],
        *,
        include_reverted: bool = False,
        include_private: bool = False,
    ) -> dict[str, list[EditSequence]]:
        """Group the unreverted edits in `changes` into sequences, by path.

        `include_reverted` adds reverted edits, and `include_private` ignored and outside files.
        """
        sequences_by_path: dict[str, list[EditSequence]] = {}
        for change in changes:
            for path, edit in (change.all_edits if include_private else change.edits).items():
                if self.is_reverted(change, path) and not include_reverted:
                    continue
                sequences = sequences_by_path.setdefault(path, [])
                if sequences and sequences[-1].after == edit.before:
                    sequences[-1].after = edit.after
                    sequences[-1].is_private |= edit.is_private
                    sequences[-1].entry_numbers.append(change.number)
                else:
                    sequences.append(EditSequence(edit, change.number))
        return dict(sorted(sequences_by_path.items()))

    def compute_reverts(self, sequences: dict[str, list[EditSequence]]) -> dict[str, FileRevert]:
        """Return the result of reverting `sequences` from the current version of each file."""
        store = self.journal.store
        return {
            path: FileRevert(store, store.add_file(store.get_absolute_path(path)), file_sequences)
            for path, file_sequences in sequences.items()
        }

    def get_net_edits(self, *origins: str) -> dict[str, FileEdit]:
        """Return the remaining effect of the changes of `origins`, by path, without private files.

        Each edit leads from the file with those changes reverted to the current file.
        """
        reverts = self.compute_reverts(self.group_edit_sequences(self.filter_by_origin(*origins)))
        return {p: r.net_edit for p, r in reverts.items() if r.net_edit.before != r.net_edit.after}

    def build_diff(self, *origins: str) -> Diff:
        """Return the net edits of the changes of `origins` as a `Diff`."""
        return Diff.from_edits(self.journal.store, self.get_net_edits(*origins))

    def get_confirmed_paths(self) -> set[str]:
        """Return the paths that an agent certainly changed."""
        changes = self.filter_by_origin(AGENT)
        return {path for c in changes if not c.is_author_uncertain for path in c.files}

    def get_exempt_paths(self) -> set[str]:
        """Return the paths whose last agent change is exempt from the rules."""
        paths: set[str] = set()
        for change in self.filter_by_origin(AGENT):
            paths.difference_update(change.files)
            paths.update(change.exempt_paths)
        return paths


def find_turn_start(journal: Journal, turn_number: int) -> JournalEntry:
    """Return the entry that began the turn `turn_number`, or raise if the log has none."""
    for entry in journal.iterate_entries() if turn_number <= journal.state.last_turn_number else ():
        if entry.kind == "turn" and entry.turn == turn_number:
            return entry
    hint = "`aidokit log` lists the turns, each with its number."
    raise AidokitError("BAD_INVOCATION", f"the journal has no turn {turn_number}", hint)


def is_at_or_below(path: str, parent: str) -> bool:
    """Return whether the journal's `path` is `parent` or is inside it. The root is ""."""
    if not parent:
        return not os.path.isabs(path)
    return path == parent or path.startswith(f"{parent.rstrip('/')}/")


def is_selected_path(path: str, parents: Sequence[str]) -> bool:
    """Return whether `path` is at or below one of `parents`, or `parents` is empty."""
    return not parents or any(is_at_or_below(path, parent) for parent in parents)
