"""Import the journal of aidokit 0.1.1 incrementally.

A committed 0.1.1 watchdog keeps writing that journal until `sync`, and again on an old branch.
`open_journal` imports first, so a row that is not yet imported is newer than every entry.
"""

from __future__ import annotations

import os

from aidokit_watchdog.journal import baseline, borrowing, git_objects, packs
from aidokit_watchdog.journal.compaction import get_blob_id
from aidokit_watchdog.journal.git_state import GitState
from aidokit_watchdog.journal.legacy_format import LegacyRow, read_legacy_journal
from aidokit_watchdog.journal.models import OVERDUE, JournalEntry, OpenCall, SessionState
from aidokit_watchdog.journal.object_store import ObjectStore
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import filesystem

_BASELINE_FILE_NAMES = ("modes.json", "info/exclude", "HEAD", "index")


class ImportCursor(JsonRecord):
    """The content of `JournalState.import_cursor`. Row and turn numbers are the old journal's."""

    KEYS = {
        "signature": "signature",
        "last_row": "lastRow",
        "last_turn": "lastTurn",
        "last_timestamp": "lastAt",
        "entry_offsets": "entryOffsets",
        "turn_offsets": "turnOffsets",
        "first_entry_by_call": "calls",
        "has_baseline": "hasBaseline",
        "is_purged": "purged",
    }

    def __init__(self) -> None:
        self.signature = ""
        """The stat signature of `memory.json` at the last import."""
        self.last_row = self.last_turn = self.last_timestamp = 0
        self.entry_offsets: list[list[int]] = []
        """Pairs of a row number, and the offset to the entry number from that row on."""
        self.turn_offsets: list[list[int]] = []
        self.first_entry_by_call: dict[str, int] = {}
        """The number of the first entry after each open call was imported, by its key."""
        self.has_baseline = False
        self.is_purged = False
        """Whether `purge` has deleted content of which the old journal may have a copy."""


def import_legacy_journal(journal: Journal, signature: str) -> None:
    """Import what was added to the old journal, whose `memory.json` now has `signature`.

    A read-only `journal` imports in memory, and reads the old blobs where they are.
    """
    importer = _Importer(journal)
    importer.import_changes()
    importer.cursor.signature = signature
    journal.state.import_cursor = importer.cursor.as_json()
    journal.new_entries.clear()
    journal.create_scanners()


def mark_purged(journal: Journal) -> None:
    """Prevent later imports into `journal` from copying purged content."""
    cursor = ImportCursor.from_json(journal.state.import_cursor)
    cursor.is_purged = cursor.has_baseline = True
    journal.state.import_cursor = cursor.as_json()


class _Importer:
    """One import into `journal`."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._state = journal, journal.state
        self._directory = journal.legacy_directory
        self._old_state, rows = read_legacy_journal(self._directory)
        self.cursor = ImportCursor.from_json(journal.state.import_cursor)
        self._validate_cursor(rows)
        self._rows = [row for row in rows if row.number > self.cursor.last_row]
        self._is_indexed = self._state.index_state.is_indexed
        self._blob_ids: set[str] = set()

    def _validate_cursor(self, rows: list[LegacyRow]) -> None:
        """Correct the cursor if `state.json` was lost, or the old journal was created again."""
        cursor = self.cursor
        imported_rows = [row for row in rows if row.number <= cursor.last_row]
        if not cursor.signature:
            newest_entry = next(self._journal.iterate_entries(), None)
            if newest_entry and rows and rows[0].timestamp < newest_entry.timestamp:
                imported_rows = [row for row in rows if row.timestamp <= newest_entry.timestamp]
                cursor.last_row, cursor.has_baseline = imported_rows[-1].number, True
                cursor.last_turn = max(row.turn for row in imported_rows)
                cursor.last_timestamp = newest_entry.timestamp
        elif self._old_state.last_row < cursor.last_row or any(
            row.timestamp > cursor.last_timestamp for row in imported_rows
        ):
            cursor.last_row = cursor.last_turn = 0
            cursor.entry_offsets, cursor.turn_offsets = [], []

    def import_changes(self) -> None:
        """Append the new rows, carry the old state over, and advance the cursor."""
        state, old_state, cursor = self._state, self._old_state, self.cursor
        confirmed_calls = self._reconcile_rows()
        if confirmed_calls and self._journal.store.is_writable:
            filesystem.remove_file(self._journal.edit_index_path)  # older attributions change
        _add_offset(cursor.entry_offsets, cursor.last_row, state.last_entry_number)
        _add_offset(cursor.turn_offsets, cursor.last_turn, state.last_turn_number)
        self._import_open_calls()
        self._append_rows(confirmed_calls)
        state.last_entry_number += old_state.last_row - cursor.last_row
        state.last_turn_number += old_state.last_turn - cursor.last_turn
        cursor.first_entry_by_call = {
            key: cursor.first_entry_by_call.get(key, state.last_entry_number + 1)
            for key in old_state.open_calls
        }
        self._import_sessions()
        self._import_entry_references()
        self._import_baseline()
        self._copy_blobs()
        cursor.last_row, cursor.last_turn = old_state.last_row, old_state.last_turn
        cursor.last_timestamp = max((cursor.last_timestamp, *(r.timestamp for r in self._rows)))

    def _map_entry(self, row_number: int) -> int:
        return _apply_offset(self.cursor.entry_offsets, row_number)

    def _map_turn(self, turn: int) -> int:
        return _apply_offset(self.cursor.turn_offsets, turn)

    def _reconcile_rows(self) -> dict[int, list[int]]:
        """Make the new rows continue from the journal's baseline, and advance that baseline.

        Each journal compares the files with its own baseline, so the old one repeats the changes
        that the new one has recorded. Return the numbers of the calls that each row confirms.
        """
        index_state, gap_entry = self._state.index_state, JournalEntry("checkpoint")
        recorded_calls = self._find_recorded_paths()
        confirmed_calls: dict[int, list[int]] = {}
        rows = [*self._rows, self._build_open_call_row()]
        has_files = any(row.files for row in rows)
        versions = baseline.read_baseline(self._journal.store, index_state) if has_files else {}
        seen_paths: set[str] = set()
        for row in rows:
            is_external = row.kind == "others"
            for path, (before, after) in list(row.files.items()):
                if row.kind == "agent" and (call := recorded_calls.pop(path, None)):
                    confirmed_calls[row.number] = [call.number]
                    before = row.files[path][0] = versions.get(path, "")
                elif path not in seen_paths and (self._is_indexed or path in versions):
                    if is_external:
                        before = row.files[path][0] = versions.get(path, "")
                    elif versions.get(path, "") != before:
                        gap_entry.files[path] = [versions.get(path, ""), before]
                if before == after:
                    del row.files[path]
                is_finished = not row.number or row.number != self._old_state.unfinished_row
                versions[path] = after if is_finished else before
                seen_paths.add(path)
        for path in seen_paths if self._is_indexed else ():
            baseline.set_baseline_version(index_state, path, versions[path])
            self._blob_ids.add(get_blob_id(versions[path]))
        if gap_entry.files:
            gap_entry.timestamp = self._rows[0].timestamp if self._rows else gap_entry.timestamp
            self._add_blob_ids(self._journal.append_entry(gap_entry))
        _drop_repeated_changes(self._rows)
        return confirmed_calls

    def _build_open_call_row(self) -> LegacyRow:
        """Return an unchanged version of each path that a newly opened call names."""
        row, recent_files = LegacyRow(), self._old_state.index_state.recent_files
        for key, call in self._old_state.open_calls.items():
            if key not in self.cursor.first_entry_by_call:
                row.files.update(
                    {p: [recent_files[p][1]] * 2 for p in call.paths if p in recent_files}
                )
        return row

    def _find_recorded_paths(self) -> dict[str, OpenCall]:
        """Return the paths that the journal recorded during an imported call, with that call."""
        call_by_path = {}
        for key, first_entry in self.cursor.first_entry_by_call.items():
            if call := self._state.open_calls.get(key):
                first_entry = min(first_entry, call.first_checkpoint or first_entry)
                for entry in self._journal.read_entries(first_entry):
                    if entry.kind != "checkpoint" or call.number in (c.number for c in entry.calls):
                        call_by_path.update(dict.fromkeys(entry.files, call))
        return call_by_path

    def _import_open_calls(self) -> None:
        """Register the calls that have opened since the last import, and drop the closed ones."""
        open_calls, old_calls = self._state.open_calls, self._old_state.open_calls
        for key in self.cursor.first_entry_by_call.keys() - old_calls.keys():
            open_calls.pop(key, None)
        for key, old_call in old_calls.items():
            if key not in self.cursor.first_entry_by_call:
                open_calls[key] = self._assign_numbers(old_call.build_call())
            elif key in open_calls and old_call.is_overdue:
                open_calls[key].phase = OVERDUE

    def _assign_numbers(self, call: OpenCall) -> OpenCall:
        call.number = self._state.last_call_number = self._state.last_call_number + 1
        call.turn = self._map_turn(call.turn)
        return call

    def _append_rows(self, confirmed_calls: dict[int, list[int]]) -> None:
        """Append an entry for each new row, with its numbers mapped."""
        session_by_turn = {turn.number: name for name, turn in self._old_state.turns.items()}
        last_entry_number = self._state.last_entry_number
        for row in self._rows:
            entry = row.build_entry()
            entry.confirmed_calls = confirmed_calls.get(row.number, [])
            if entry.kind == "checkpoint" and not (
                entry.files or entry.staged_changes or entry.confirmed_calls
            ):
                continue
            self._state.last_entry_number = self._map_entry(row.number) - 1
            self._journal.append_entry(self._map_references(entry))
            session = session_by_turn.get(row.turn, "") if row.turn else ""
            entry.session = session if entry.kind == "turn" else ""
            for call in entry.calls:
                self._assign_numbers(call).session = session
            if row.kind == "others" and row.is_author_uncertain:
                self._add_overdue_calls(entry)
            self._add_blob_ids(entry)
        self._state.last_entry_number = last_entry_number

    def _map_references(self, entry: JournalEntry) -> JournalEntry:
        entry.turn = self._map_turn(entry.turn)
        entry.undo_entry_number = self._map_entry(entry.undo_entry_number)
        entry.undone_turns = [self._map_turn(turn) for turn in entry.undone_turns]
        entry.shelved_paths = {p: self._map_turn(turn) for p, turn in entry.shelved_paths.items()}
        entry.reverted_entries = {
            path: [self._map_entry(number) for number in numbers]
            for path, numbers in entry.reverted_entries.items()
        }
        return entry

    def _add_overdue_calls(self, entry: JournalEntry) -> None:
        """List in `entry` the open calls that hold its changes until their "after" event."""
        for key, old_call in self._old_state.open_calls.items():
            call = self._state.open_calls.get(key)
            has_begun = entry.timestamp >= old_call.row.timestamp
            if call and has_begun and not entry.files.keys().isdisjoint(old_call.row.files):
                entry.calls.append(call.copy_for_log())
                call.first_checkpoint = call.first_checkpoint or entry.number

    def _import_sessions(self) -> None:
        """Continue each session whose turn began in the old journal."""
        for name, turn in self._old_state.turns.items():
            session = self._state.sessions.get(name)
            if session is None:
                session = self._state.sessions[name] = SessionState()
                session.started_at = session.last_event_at = 0.0
            elif turn.number <= self.cursor.last_turn and (
                turn.number or turn.prompt == session.prompt
            ):
                continue
            session.prompt, session.turn = turn.prompt, self._map_turn(turn.number)
            session.first_entry_number = self._map_entry(turn.first_row)
            session.last_reported_entry = self._map_entry(turn.last_reported_row)

    def _import_entry_references(self) -> None:
        """Carry over the start of each task, and an unfinished undo or redo."""
        state, old_state = self._state, self._old_state
        for task_id, row_number in old_state.first_row_by_task.items():
            state.first_entry_by_task.setdefault(task_id, self._map_entry(row_number))
        if old_state.unfinished_row > self.cursor.last_row:
            state.unfinished_entry_number = self._map_entry(old_state.unfinished_row)

    def _import_baseline(self) -> None:
        """Adopt the old index if the journal never had one. Otherwise add the agents' stashes."""
        journal, state, old_index = self._journal, self._state, self._old_state.index_state
        git_state = GitState.from_json(self._old_state.git_fields)
        for stashed_file in git_state.stashed_files.values():
            stashed_file[2] = str(self._map_turn(int(stashed_file[2])))
        if self._is_indexed or self.cursor.has_baseline:
            self.cursor.has_baseline = True
            if any(row.kind == "aside" for row in self._rows):
                state.git_state.stashed_files.update(git_state.stashed_files)
                stashes = (*state.git_state.agent_stashes, *git_state.agent_stashes)
                state.git_state.agent_stashes = list(dict.fromkeys(stashes))
            return
        old_index.recent_files = {**state.index_state.recent_files, **old_index.recent_files}
        state.index_state, state.git_state = old_index, git_state
        self.cursor.has_baseline = old_index.is_indexed
        old_store = ObjectStore(self._directory, journal.git, False)
        if not journal.store.is_writable:
            if os.path.isdir(f"{journal.directory}/objects"):
                old_store.env = git_objects.add_alternate(old_store.env, journal.directory)
            journal.store = old_store
            return
        versions = [
            *baseline.read_indexed_versions(old_store).values(),
            *(cached[1] for cached in old_index.recent_files.values()),
            *git_state.merged_files.values(),
        ]
        self._blob_ids.update(map(get_blob_id, versions))
        self._blob_ids.update(packs.list_head_objects(old_store))
        for name in _BASELINE_FILE_NAMES:
            _copy_file(f"{self._directory}/{name}", f"{journal.directory}/{name}")

    def _add_blob_ids(self, entry: JournalEntry) -> None:
        """Select the blobs of `entry` for copying.

        The previous version in an external change can be arbitrarily old, and so may be purged.
        """
        is_external = entry.kind == "checkpoint" and not entry.calls
        start = 1 if is_external and self.cursor.is_purged else 0
        for versions in entry.files.values():
            self._blob_ids.update(map(get_blob_id, versions[start:]))

    def _copy_blobs(self) -> None:
        store = self._journal.store
        if not store.is_writable:
            store.env = git_objects.add_alternate(store.env, self._directory)
        elif self._blob_ids and (ids := packs.copy_objects(store, self._directory, self._blob_ids)):
            text = f"The journal of aidokit 0.1.1 has {len(ids)} corrupt objects, not imported."
            self._journal.append_entry(JournalEntry("notice", text))
        if self._state.index_state.borrowed_commit:
            borrowing.copy_borrowed_blobs(store, self._blob_ids - {""})


def _add_offset(offsets: list[list[int]], last_old_number: int, last_new_number: int) -> None:
    """Map the numbers after `last_old_number` to those after `last_new_number`."""
    if not offsets or offsets[-1][1] != last_new_number - last_old_number:
        offsets.append([last_old_number + 1, last_new_number - last_old_number])


def _apply_offset(offsets: list[list[int]], number: int) -> int:
    """Return the new value of the old `number`. 0 means "none", and is not mapped."""
    offset = next((offset for start, offset in reversed(offsets) if start <= number), offsets[0][1])
    return number + offset if number else 0


def _drop_repeated_changes(rows: list[LegacyRow]) -> None:
    """Remove from `others` rows the changes of an overdue call that its `agent` row repeats."""
    uncertain_rows: dict[str, list[LegacyRow]] = {}
    for row in rows:
        for path, (before, _) in row.files.items():
            previous_rows = uncertain_rows.pop(path, [])
            if row.kind == "others" and row.is_author_uncertain:
                uncertain_rows[path] = [*previous_rows, row]
            while row.kind == "agent" and any(r.files[path][0] == before for r in previous_rows):
                del previous_rows.pop().files[path]


def _copy_file(source: str, target: str) -> None:
    """Copy `source`, if it exists, with its mtime. Git compares the index's with its entries'."""
    if (content := filesystem.read_bytes(source)) is not None:
        filesystem.write_atomically(target, content)
        source_stat = os.stat(source)
        os.utime(target, ns=(source_stat.st_atime_ns, source_stat.st_mtime_ns))
