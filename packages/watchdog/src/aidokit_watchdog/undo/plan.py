"""Represent the file edits of an undo, a redo or a restore, and the paths that it omits."""

from __future__ import annotations

import os
from collections.abc import Collection

from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.models import JournalEntry, OpenCall
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system import filesystem


class UndoPlan:
    """The edits of the command `kind`. With `force`, it overwrites later changes.

    file_edits        The current and the target version of each file.
    directories       The empty directories to create, or that a redo removes. Each ends with "/".
    staged_changes    The current and the target entry of each path in the user's index.
    renames           The original path of each unstored file, which is restored by a rename.
    conflicts         The reason of each conflict. A plan that has any is not applied.
    failures          The reason why each damaged or unwritable file is skipped.
    left_paths        The reason why each change is deliberately not reverted.
    restore_turns     For a left path, the revision with which `restore` reverts it.
    notes             What the user should know about an edit, by path.
    reverted_entries  The numbers of the entries that each path's edit reverts.
    calls             The tool calls that made the selected changes.
    turns             The `turn` entries of the selected turns.
    covered_turns     The selected turns, unless only some paths are selected.
    skipped_turns     Later turns whose changes are absent from the work tree without an undo.
    other_branch      The branch that holds the selected changes, if it is not checked out.
    resumed_entry     The interrupted entry that this plan completes.
    undo_entry        The entry that a redo reverses.
    """

    def __init__(self, journal: Journal, kind: str, title: str = "", force: bool = False) -> None:
        self.journal, self.kind, self.title, self.force = journal, kind, title, force
        self.file_edits: dict[str, FileEdit] = {}
        self.directories: list[str] = []
        self.staged_changes: dict[str, list[str]] = {}
        self.renames: dict[str, str] = {}
        self.conflicts: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        self.left_paths: dict[str, str] = {}
        self.restore_turns: dict[str, int] = {}
        self.notes: dict[str, str] = {}
        self.reverted_entries: dict[str, list[int]] = {}
        self.calls: list[OpenCall] = []
        self.turns: list[JournalEntry] = []
        self.covered_turns: list[int] = []
        self.skipped_turns: list[int] = []
        self.other_branch = ""
        self.resumed_entry: JournalEntry | None = None
        self.undo_entry: JournalEntry | None = None
        self.has_unwritable_paths = False
        self._linked_paths: dict[str, set[str]] = {}
        self._stat_signatures: dict[str, str] = {}

    @property
    def has_writes(self) -> bool:
        """Whether the plan changes a file, a directory or the index."""
        return bool(self.file_edits or self.directories or self.staged_changes)

    @property
    def is_empty(self) -> bool:
        """Whether the plan has nothing to write and nothing to report."""
        return not (self.has_writes or self.conflicts or self.failures or self.left_paths)

    @property
    def undone_turns(self) -> list[int]:
        """The turns that the next undo skips. After a failure, a retry selects the same turn.

        Lost content cannot be retried, so a plan that has nothing else completes its turns.
        """
        is_retryable = self.has_unwritable_paths or (self.failures and self.file_edits)
        return [] if is_retryable else self.covered_turns

    def add_edit(self, path: str, edit: FileEdit) -> None:
        """Add `edit` of `path`, unless the file already has the target version."""
        if edit.before != edit.after:
            self.file_edits[path] = edit
            self._stat_signatures[path] = self._get_stat_signature(path)

    def add_directory(self, path: str) -> None:
        """Add the creation of the empty directory `path`, unless it exists."""
        is_missing = not os.path.isdir(self.journal.store.get_absolute_path(path))
        if is_missing and path not in self.directories:
            self.directories.append(path)

    def find_stale_path(self) -> str | None:
        """Return a path that was written after its edit was added, or None."""
        signatures = self._stat_signatures
        return next(
            (p for p in self.file_edits if signatures[p] != self._get_stat_signature(p)), None
        )

    def _get_stat_signature(self, path: str) -> str:
        return filesystem.get_stat_signature(self.journal.store.get_absolute_path(path))

    def link_paths(self, paths: Collection[str]) -> None:
        """Require that `paths` are edited together or not at all."""
        for path in paths:
            self._linked_paths.setdefault(path, set()).update(paths)

    def omit_path(self, path: str, reason: str, reasons: dict[str, str]) -> None:
        """Drop the edit of `path` and of its linked paths, and add `reason` to `reasons`."""
        self.file_edits.pop(path, None)
        self.reverted_entries.pop(path, None)
        self.staged_changes.pop(path, None)
        self.renames.pop(path, None)
        if path in self.directories:
            self.directories.remove(path)
        reasons.setdefault(path, reason)
        for linked_path in sorted(self._linked_paths.get(path, ())):
            if linked_path in self.file_edits:
                self.omit_path(linked_path, f"it changes only together with {path}", reasons)

    def omit_unwritable_path(self, path: str, cause: str) -> None:
        """Skip `path`, which cannot be written because of `cause`."""
        self.has_unwritable_paths = True
        self.omit_path(path, f"it cannot be written: {cause}", self.failures)

    def add_index_updates(self, entries: dict[str, tuple[str, str]], *, if_unstaged: bool) -> None:
        """Add an index update for each (current, target) pair in `entries`.

        A path is updated only if its index entry is still `current`. `if_unstaged` says whether to
        update a path that has no staged change.
        """
        staged, updates = self.journal.state.git_state.staged_changes, {}
        omitted_paths = {*self.conflicts, *self.failures, *self.left_paths} - self.file_edits.keys()
        for path, (current, target) in entries.items():
            is_unchanged = staged[path][1] == current if path in staged else if_unstaged
            if is_unchanged and current != target and path not in omitted_paths:
                updates[path] = [current, target]
        # Git may have garbage-collected a blob that was staged but never committed.
        existing_blobs = self.journal.git.read_blobs(t.split()[1] for _, t in updates.values())
        self.staged_changes = {
            path: pair
            for path, pair in updates.items()
            if pair[1].startswith("000000") or pair[1].split()[1] in existing_blobs
        }

    def build_entry(self) -> JournalEntry:
        """Return the log entry that records this plan."""
        entry = JournalEntry(self.kind, self.title).add_edits(self.file_edits)
        entry.directories, entry.staged_changes = list(self.directories), dict(self.staged_changes)
        if self.kind == "undo":
            entry.reverted_entries = dict(self.reverted_entries)
            entry.undone_turns = self.undone_turns
        if self.undo_entry:
            entry.undo_entry_number = self.undo_entry.number
            entry.exempt_paths = sorted({*self.failures, *self.left_paths})
        return entry
