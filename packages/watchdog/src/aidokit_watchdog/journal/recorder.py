"""Record checkpoints of one checkout, with the tool calls that were open at each."""

from __future__ import annotations

import os
import time

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal import attribution, directories, excludes, log_file
from aidokit_watchdog.journal.checkpoint import EXCLUDED_PREFIXES, WorkTreeScanner
from aidokit_watchdog.journal.location import find_missing_journal, hash_path
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.journal.models import (
    ENDED,
    MISSING,
    OVERDUE,
    JournalEntry,
    JournalState,
    OpenCall,
    SessionState,
)
from aidokit_watchdog.journal.object_store import ObjectStore
from aidokit_watchdog.journal.private_listing import is_excluded
from aidokit_watchdog.journal.private_recording import PrivateRecorder
from aidokit_watchdog.state.serialization import evict_oldest
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.file_types import RegenerableDirectories

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator

    from aidokit_watchdog.journal.attribution import ChangeSet
    from aidokit_watchdog.journal.checkpoint import FileEdit
    from aidokit_watchdog.system.git import Git

_MAX_OPEN_CALLS = 1000
_MAX_SESSIONS = 50
_MAX_CALL_SECONDS = 6 * 3600


class Journal:
    """The change journal of one project.

    Modify it only while the workspace is locked.

    Unless it is `writable`, changes stay in memory. `forced_paths` are recorded even if git ignores
    them.
    """

    def __init__(
        self, git: Git, forced_paths: Collection[str], *, writable: bool, directory: str = ""
    ) -> None:
        if git.checkout_root is None:
            raise AidokitError(
                "GIT_FAILED", "this is not a git repository", "Run `git init` first."
            )
        self.git, self._always_recorded_paths = git, forced_paths
        self.directory = directory or get_journal_directory(git, create=writable)
        self.store = ObjectStore(self.directory, git, writable)
        self.new_entries: list[JournalEntry] = []
        """The entries appended since the journal was opened."""
        self.new_changes: list[ChangeSet] = []
        """The changes in `new_entries`, and the older ones whose overdue call has now ended."""
        self.on_save: Callable[[Journal, list[JournalEntry]], None] = lambda *_: None
        """A function that `save` calls with this journal and the entries that it has written."""
        self._unsaved_entries: list[JournalEntry] = []
        self.state = self._load_state()
        if writable:
            self.store.create_repository()
        self.create_scanners()

    def create_scanners(self) -> None:
        """Create the scanners. Call it again after replacing `store` or `state.index_state`."""
        self.private_recorder = PrivateRecorder(self.store, self.state)
        self.directory_recorder = directories.DirectoryRecorder(self.store)
        self._scanner = WorkTreeScanner(self.store, self.state.index_state)

    @property
    def legacy_directory(self) -> str:
        """The directory of the journal that aidokit 0.1.1 writes for this project."""
        suffix = f"-{hash_path(self.git.prefix[:-1])}" if self.git.prefix else ""
        return f"{self.git.get_git_directory()}/aidokit-journal{suffix}"

    def _load_state(self) -> JournalState:
        try:
            text = filesystem.read_text(f"{self.directory}/state.json")
            return JournalState.from_json(fastjson.loads(text or ""))
        except (ValueError, TypeError, AttributeError):
            pass
        # The state file is missing or corrupt, so recover the counters from the log.
        state = self.state = JournalState()
        file_names = os.listdir(self.directory) if os.path.isdir(self.directory) else []
        log_names = [
            name for name in file_names if name.startswith("log-") and name.endswith(".jsonl")
        ]
        if log_names:
            state.log_name = max(log_names, key=lambda name: int(name[4:-6]))
            state.log_size = os.path.getsize(self.log_path)
            for entry in self.iterate_entries():
                state.last_entry_number = max(state.last_entry_number, entry.number)
                state.last_turn_number = max(state.last_turn_number, entry.turn)
                call_numbers = (call.number for call in entry.calls)
                state.last_call_number = max((state.last_call_number, *call_numbers))
        elif missing_directory := find_missing_journal(self.git, self.directory):
            text = f"The journal {missing_directory} is missing, so its changes cannot be undone."
            self.append_entry(JournalEntry("notice", text)).result = MISSING
        return state

    @property
    def log_path(self) -> str:
        return f"{self.directory}/{self.state.log_name}"

    @property
    def edit_index_path(self) -> str:
        return f"{self.log_path}.index"

    def save(self) -> None:
        """Write the blobs, then the log, then the state, so that an interruption loses nothing."""
        state, store = self.state, self.store
        if not store.is_writable:
            return
        store.flush()
        saved_entries = self._unsaved_entries
        if self._unsaved_entries:
            state.log_size = log_file.append_entries(
                self.log_path, state.log_size, self._unsaved_entries
            )
            self._unsaved_entries = []
        state.added_bytes, store.added_bytes = state.added_bytes + store.added_bytes, 0
        filesystem.write_atomically(f"{self.directory}/state.json", fastjson.dumps(state.as_json()))
        self.private_recorder.save()
        self.directory_recorder.save()
        if self._scanner.paths_to_index is not None:
            if not state.index_state.is_indexed:
                tracked_paths = self.git.run_null_separated("ls-files", "-z")
                private_paths = self.private_recorder.cached_files
                recent_paths = state.index_state.recent_files
                self.directory_recorder.record_modes(
                    (*tracked_paths, *recent_paths, *private_paths)
                )
            self._scanner.flush_to_index()
            self.save()
        self.on_save(self, saved_entries)

    def get_file_caches(self) -> list[dict[str, list[str]]]:
        """Return the scanners' mutable caches: a stat signature and a version, by path."""
        return [self.state.index_state.recent_files, self.private_recorder.cached_files]

    def iterate_entries(self, path: str = "") -> Iterator[JournalEntry]:
        """Yield the entries, newest first. Those that cannot affect `path` may be skipped."""
        yield from reversed(self._unsaved_entries)
        yield from log_file.iterate_entries(self.log_path, self.state.log_size, path)

    def read_entries(self, first_entry: int = 0) -> list[JournalEntry]:
        """Return the entries from the number `first_entry` on, oldest first."""
        entries = []
        for entry in self.iterate_entries():
            if entry.number < first_entry:
                break
            entries.append(entry)
        return entries[::-1]

    def append_entry(self, entry: JournalEntry) -> JournalEntry:
        """Assign the next number to `entry`, append it to the log, and return it."""
        entry.number = self.state.last_entry_number = self.state.last_entry_number + 1
        self._unsaved_entries.append(entry)
        self.new_entries.append(entry)
        return entry

    def update_session(self, session: str, *, is_in_turn: bool = True) -> SessionState:
        """Record an event of `session` now, and return the session's state."""
        sessions = self.state.sessions
        session_state = sessions[session] = sessions.pop(session, SessionState())
        session_state.last_event_at, session_state.is_in_turn = time.time(), is_in_turn
        evict_oldest(sessions, _MAX_SESSIONS)
        return session_state

    def start_turn(self, session: str, prompt: str) -> None:
        """Start a new turn with `prompt` in `session`."""
        session_state = self.update_session(session)
        session_state.prompt, session_state.turn = prompt, 0

    def get_or_create_turn(self, session: str, cli: str) -> int:
        """Return the number of the current turn of `session`, logging the turn on first use."""
        state, session_state = self.state, self.update_session(session)
        if not session_state.turn:
            entry = self.append_entry(JournalEntry("turn", session_state.prompt))
            entry.turn = session_state.turn = state.last_turn_number = state.last_turn_number + 1
            entry.cli, entry.session, session_state.first_entry_number = cli, session, entry.number
        return session_state.turn

    def begin_call(self, key: str, call: OpenCall, other_paths: Collection[str] = ()) -> None:
        """Take the checkpoint before `call`, and register it as open under `key`.

        `other_paths` are further paths that it names, which may be ignored or outside the project.
        """
        state = self.state
        call.paths = [path for path in call.paths if not path.startswith(EXCLUDED_PREFIXES)]
        other_paths = self.private_recorder.filter_recorded(other_paths)
        if call.has_unknown_effects:
            call.paths = list(dict.fromkeys((*call.paths, *other_paths)))
        else:
            private_paths = self._find_private_paths({*call.paths, *other_paths})
            call.private_paths = self.private_recorder.filter_recorded(sorted(private_paths))
            call.paths = [p for p in call.paths if p not in private_paths] + call.private_paths
        self.checkpoint_open_calls()
        state.open_calls.pop(key, None)
        # A call with unknown effects may be changing any file.
        if any(c.has_unknown_effects for c in (call, *state.open_calls.values())):
            self.create_checkpoint(call)
        if not call.has_unknown_effects:
            self._append_checkpoint(self._scan_named_paths([call], is_baseline=True))
        call.number = state.last_call_number = state.last_call_number + 1
        call.empty_directories = directories.find_empty_parents(self.store, call.paths)
        self.directory_recorder.record_modes(f"{path}/" for path in call.removed_paths)
        if call.has_unknown_effects and state.records_private_files:
            self._search_directories(call)
        state.open_calls[key] = call
        evict_oldest(state.open_calls, _MAX_OPEN_CALLS)

    def _search_directories(self, call: OpenCall) -> None:
        """Record the empty directories and the directory modes that `call` may delete."""
        is_regenerable = RegenerableDirectories(self.state.regenerable_names).matches_ignored_name
        notices = self.directory_recorder.search_before_call(
            call.turn,
            call.removed_paths,
            lambda path: is_regenerable(path.rpartition("/")[2]) or is_excluded(self.store, path),
        )
        for text in notices:
            self.append_entry(JournalEntry("notice", text)).turn = call.turn

    @property
    def running_calls(self) -> list[OpenCall]:
        """The open calls that are not overdue."""
        return [call for call in self.state.open_calls.values() if call.phase != OVERDUE]

    def end_call(self, key: str, task: str = "") -> OpenCall | None:
        """Take the checkpoint after the call `key`, and return that call if it was open.

        `task` is the id of the now active task.
        """
        call = self.state.open_calls.get(key)
        if call is None:
            return None
        call.task, call.phase = call.task or task, ENDED
        if call.first_checkpoint:
            self.new_changes += [
                change
                for entry in self.read_entries(call.first_checkpoint)
                for change in attribution.derive_changes(entry, [call.number])
                if change.call.number == call.number and change.call.phase == OVERDUE
            ]
        if self._needs_tree_scan([call]):
            self.create_checkpoint()
        else:
            edits = self._scan_named_paths([call])
            # An edit may have changed the case of its path.
            call.paths = list(dict.fromkeys((*call.paths, *edits)))
            self._append_checkpoint(edits)
        return self.state.open_calls.pop(key)

    def checkpoint_open_calls(self) -> None:
        """Record the changes of the open calls so far, and mark the calls as overdue."""
        running_calls = self.running_calls
        if self._needs_tree_scan(running_calls):
            self.create_checkpoint()
        else:
            self._append_checkpoint(self._scan_named_paths(running_calls))
        for call in running_calls:
            call.phase = OVERDUE

    def _find_private_paths(self, paths: Collection[str]) -> set[str]:
        """Return the ignored and outside `paths`. Git runs only for those that are not cached."""
        uncached_paths = [
            path
            for path in paths
            if path not in self._always_recorded_paths
            and not self._scanner.has_cached_versions([path])
        ]
        return excludes.find_private_paths(self.git, uncached_paths)

    def _needs_tree_scan(self, calls: Collection[OpenCall]) -> bool:
        """Return whether scanning only the paths that `calls` name could miss a change."""
        has_script = any(call.has_unknown_effects for call in calls)
        return has_script or not self._scanner.has_cached_versions(_get_public_paths(calls))

    def _scan_named_paths(
        self, calls: Collection[OpenCall], *, is_baseline: bool = False
    ) -> dict[str, FileEdit]:
        """Return the edits to the paths of `calls`. `is_baseline` is set before they run."""
        private_paths = [path for call in calls for path in call.private_paths]
        return {
            **self._scanner.scan_files(_get_public_paths(calls)),
            **self.private_recorder.scan_files(private_paths, is_baseline=is_baseline),
        }

    def discard_overdue_calls(self, session: str) -> None:
        """Checkpoint and drop the overdue calls of `session`, and drop expired ones of any session.

        Their "after" event cannot arrive once the turn has ended or the CLI has exited.
        """
        calls = self.state.open_calls
        overdue_keys = [key for key, call in calls.items() if call.phase == OVERDUE]
        for key in overdue_keys:
            if time.time() - calls[key].started_at > _MAX_CALL_SECONDS:
                del calls[key]
        session_keys = [k for k in overdue_keys if k in calls and calls[k].session == session]
        if session_keys:
            self.create_checkpoint()
        for key in session_keys:
            del calls[key]

    def rescan_files(self, paths: Collection[str]) -> None:
        """Refresh the cached versions of `paths` after an undo or redo, without logging them."""
        private_paths = self._find_private_paths(paths)
        self._scanner.scan_files([path for path in paths if path not in private_paths])
        self.private_recorder.scan_files(private_paths, is_baseline=True)

    def create_checkpoint(self, next_call: OpenCall | None = None) -> None:
        """Scan the work tree and the paths of `next_call`, and log each new change."""
        state, scanner, entry = self.state, self._scanner, JournalEntry("checkpoint")
        if not (self.store.is_writable or state.index_state.is_indexed):
            return
        if scanner.paths_to_index is not None:
            self.save()
        if self.store.is_writable and not self.running_calls:
            # Only between calls: a rule change during a call would make old files appear new.
            excludes.copy_exclude_rules(self.directory, self.git)
        old_state, new_state = state.git_state, state.git_state.read_current_state(self.git)
        cached_paths = set(state.index_state.recent_files)
        edits = scanner.scan_tree(self._always_recorded_paths, old_state.head != new_state.head)
        private_edits = self.private_recorder.scan_tree(scanner, edits, cached_paths, next_call)
        edits = {**edits, **private_edits}
        new_state.update_nested_states(self.git, self.private_recorder.repositories)
        state.git_state = new_state
        deleted_directories = self.directory_recorder.take_deleted_paths()
        if script_call := attribution.find_running_script(state.open_calls.values()):
            entry.directories = deleted_directories
            entry.staged_changes = new_state.diff_staged_changes(old_state)
            new_state.track_agent_stashes(old_state)
            if new_state.may_explain_edits(old_state, edits) or new_state.has_nested_operation(
                old_state
            ):
                from aidokit_watchdog.journal.git_operations import record_git_operations

                record_git_operations(self.store, entry, edits, old_state, new_state, script_call)
        self._append_checkpoint(edits, entry)

    def _append_checkpoint(
        self, edits: dict[str, FileEdit], entry: JournalEntry | None = None
    ) -> None:
        """Log `edits` and the open calls in `entry`, unless the checkpoint would record nothing."""
        for text in self._scanner.take_notices():
            self.append_entry(JournalEntry("notice", text))
        entry, calls = entry or JournalEntry("checkpoint"), self.state.open_calls.values()
        entry.confirmed_calls = [c.number for c in calls if c.phase == ENDED and c.first_checkpoint]
        for notice in self.private_recorder.build_notices(edits):
            self.append_entry(notice)
        if not (edits or entry.directories or entry.staged_changes or entry.confirmed_calls):
            return
        self.append_entry(entry.add_edits(edits))
        self.directory_recorder.record_modes(edits)
        entry.git_state = self.state.git_state.read_summary(self.git)
        for call in calls:
            if call.has_unknown_effects or not edits.keys().isdisjoint(call.paths):
                entry.calls.append(call.copy_for_log())
                call.first_checkpoint = call.first_checkpoint or entry.number
        self.new_changes += attribution.derive_changes(entry, ())


def _get_public_paths(calls: Collection[OpenCall]) -> set[str]:
    return {path for call in calls for path in set(call.paths).difference(call.private_paths)}
