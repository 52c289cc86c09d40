"""Decide which private files a checkpoint covers, and report the losses that it cannot restore."""

from __future__ import annotations

import os
import time

from aidokit_watchdog.journal import attribution, location
from aidokit_watchdog.journal.models import OVERDUE, JournalEntry
from aidokit_watchdog.journal.object_store import MAX_FILE_BYTES
from aidokit_watchdog.journal.private_files import MAX_RETAINED_FILES, PrivateFileScanner
from aidokit_watchdog.journal.private_listing import (
    MAX_DIRECTORY_FILES,
    PrivateListing,
    is_excluded,
)
from aidokit_watchdog.system.file_types import RegenerableDirectories
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.system.paths import get_home_directory, get_relative_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from aidokit_watchdog.journal.checkpoint import FileEdit, WorkTreeScanner
    from aidokit_watchdog.journal.models import JournalState, OpenCall
    from aidokit_watchdog.journal.object_store import FileVersion, ObjectStore


class PrivateRecorder:
    """The private part of each checkpoint. It is empty unless `state.records_private_files`."""

    def __init__(self, store: ObjectStore, state: JournalState) -> None:
        self._store, self._state = store, state
        self._loaded_scanner: PrivateFileScanner | None = None
        self._is_inside_checkout: bool | None = None
        self._lost_directories: list[str] = []
        self._newly_oversized_directories: list[str] = []
        self._dropped_paths: list[str] = []

    @property
    def _scanner(self) -> PrivateFileScanner:
        if self._loaded_scanner is None:
            self._loaded_scanner = PrivateFileScanner(self._store, self.may_store)
        return self._loaded_scanner

    def may_store(self, path: str) -> bool:
        """Return False for a secrets file if an archive of the checkout would include the copy."""
        store = self._store
        if self._is_inside_checkout is None:
            self._is_inside_checkout = location.is_inside_checkout(
                store.directory, store.repository
            )
        if not self._is_inside_checkout:
            return True
        from aidokit_watchdog.system.secret_files import may_hold_secrets

        home_path = get_relative_path(path, get_home_directory())
        display_path = path if home_path is None else f"~/{home_path}"
        return not (
            may_hold_secrets(store.get_absolute_path(path))
            or store.repository.matcher.matches_patterns(self._state.secret_patterns, display_path)
        )

    def snapshot_file(self, path: str, *, is_private: bool) -> FileVersion | None:
        """Return the current version of `path`. If `is_private`, `may_store` applies to it."""
        max_bytes = -1 if is_private and not self.may_store(path) else MAX_FILE_BYTES
        return self._store.add_file(self._store.get_absolute_path(path), max_bytes)

    @property
    def cached_files(self) -> dict[str, list[str]]:
        """The stat signature and the current version of each private file, by path."""
        return self._scanner.cache.files

    @property
    def repositories(self) -> list[str]:
        """The directories of the nested repositories, as of the last `scan_tree`."""
        return self._scanner.cache.repositories if self._state.records_private_files else []

    def save(self) -> None:
        """Write the stat cache, if it was loaded."""
        if self._loaded_scanner:
            self._loaded_scanner.save()

    def stop_deferring_databases(self) -> bool:
        """Make the next scan record every database. Return whether any was deferred."""
        cache = self._scanner.cache
        deferred_databases, cache.database_turns = cache.database_turns, {}
        return bool(deferred_databases)

    def filter_recorded(self, paths: Iterable[str]) -> list[str]:
        """Return the `paths` that may be recorded as private files."""
        is_enabled = self._state.records_private_files
        return [path for path in paths if is_enabled and not is_excluded(self._store, path)]

    def scan_files(self, paths: Iterable[str], *, is_baseline: bool) -> dict[str, FileEdit]:
        """Return the edits to the private `paths`. See `PrivateFileScanner.scan_files`."""
        paths = self.filter_recorded(paths)
        return self._scanner.scan_files(paths, is_baseline=is_baseline) if paths else {}

    def scan_tree(
        self,
        tree_scanner: WorkTreeScanner,
        tree_edits: dict[str, FileEdit],
        tree_paths: set[str],
        next_call: OpenCall | None,
    ) -> dict[str, FileEdit]:
        """Return the private edits, after `tree_scanner` has found `tree_edits`.

        `tree_paths` are the files that it had cached before that scan. A file that became ignored
        or unignored passes between the two scanners here, and is removed from `tree_edits`.
        """
        state, ignored_paths = self._state, tree_scanner.newly_ignored_paths
        if not state.records_private_files:
            return {}
        scanner, previous_scan_time, state.scanned_at = self._scanner, state.scanned_at, time.time()
        roots = [*tree_scanner.private_roots, *ignored_paths]
        listing = PrivateListing(self._store, roots, state)
        public_paths = state.index_state.recent_files.keys() - ignored_paths
        listing.files -= public_paths
        uncovered_paths = _select_paths_under(tree_paths, roots).union(ignored_paths)
        self._dropped_paths = scanner.retain_files(
            self.filter_recorded(uncovered_paths - listing.files - public_paths)
        )
        scanner.cache.retained_paths = sorted(set(scanner.cache.retained_paths) - public_paths)
        for path in tree_paths:
            scanner.cache.files.pop(path, None)
        for path in tree_edits.keys() & scanner.cache.files:
            del tree_edits[path]
        edits = {path: tree_edits.pop(path) for path in listing.files & tree_edits.keys()}
        for edit in edits.values():
            edit.is_private = True
        open_paths = _select_private_paths(state.open_calls.values(), roots)
        next_paths = _select_private_paths([next_call] if next_call else [], roots)
        named_paths = self.filter_recorded((open_paths | next_paths) - public_paths)
        baseline_paths = {*tree_paths, *ignored_paths, *edits, *(next_paths - open_paths)}
        private_edits = scanner.scan_tree(
            listing, set(named_paths), baseline_paths, state.last_turn_number, previous_scan_time
        )
        # An external change must not defer a database, or the turn's own change would be missed.
        if any(c.has_unknown_effects and c.phase != OVERDUE for c in state.open_calls.values()):
            scanner.defer_databases(private_edits, state.last_turn_number)
        if listing.oversized_directories or scanner.cache.oversized_directories:
            self._count_oversized_directories(listing)
        return edits | private_edits

    def _count_oversized_directories(self, listing: PrivateListing) -> None:
        """Find the oversized directories that have lost entries, and cache those of `listing`."""
        from aidokit_watchdog.journal.oversized_directories import count_entries, has_lost_entries

        root, cached_counts = self._store.repository.root, self._scanner.cache.oversized_directories
        is_regenerable = RegenerableDirectories(self._state.regenerable_names).matches_ignored_name
        for path in sorted({*cached_counts, *listing.oversized_directories}):
            old_counts = cached_counts.pop(path, {})
            # Git has the committed files of a nested repository, so only its deletion is a loss.
            is_repository = path in listing.repositories
            counts = count_entries(root, path, old_counts, is_regenerable)
            if not is_repository and has_lost_entries(root, old_counts, counts):
                self._lost_directories.append(path)
            if path in listing.oversized_directories:
                cached_counts[path] = counts
                if not (old_counts or is_repository):
                    self._newly_oversized_directories.append(f"{path}/")

    def build_notices(self, edits: dict[str, FileEdit]) -> list[JournalEntry]:
        """Return the notices about the limits that applied in the scan that found `edits`."""
        notices = self._build_loss_notices(edits)
        if self._dropped_paths:
            text = (
                "No longer recorded, and with no copy kept: the newly ignored files in "
                f"{format_truncated_list(sorted(self._dropped_paths))}. "
                f"The limit is {MAX_RETAINED_FILES} such files."
            )
            notices.append(JournalEntry("notice", text))
        if self._newly_oversized_directories:
            text = (
                "Recorded by name only, so undo cannot restore a file that a script deletes or "
                f"overwrites there: {format_truncated_list(self._newly_oversized_directories)}. "
                f"The limit is {MAX_DIRECTORY_FILES:,} files per ignored directory."
            )
            notices.append(JournalEntry("notice", text))
        self._lost_directories, self._newly_oversized_directories, self._dropped_paths = [], [], []
        return notices

    def _build_loss_notices(self, edits: dict[str, FileEdit]) -> list[JournalEntry]:
        """Return a notice if an open call destroyed private data of which no copy was kept."""
        losses = [
            f"files in {path}/ (over {MAX_DIRECTORY_FILES:,} files)"
            for path in self._lost_directories
        ]
        losses += [
            f"{path} ({int(edit.before.blob_id[1:].partition('@')[0]):,} bytes)"
            for path, edit in edits.items()
            if edit.is_private and edit.before and not edit.before.is_stored
        ]
        calls = list(self._state.open_calls.values())
        if not (losses and calls):
            return []
        listed_losses = format_truncated_list(sorted(losses))
        notice = JournalEntry(
            "notice", f"Deleted or overwritten, with no copy kept: {listed_losses}."
        )
        call = attribution.find_running_script(calls) or calls[-1]
        notice.turn, notice.task = call.turn, call.task
        return [notice]


def _select_private_paths(calls: Iterable[OpenCall], roots: Collection[str]) -> set[str]:
    """Return the paths of `calls` that are outside the project, or at or under one of `roots`."""
    paths = {path for call in calls for path in call.paths}
    return _select_paths_under(paths, roots)


def _select_paths_under(paths: set[str], roots: Collection[str]) -> set[str]:
    """Return the `paths` that are outside the project, or at or under one of `roots`."""
    directories = tuple(root for root in roots if root.endswith("/")) if paths else ()
    return paths.intersection(roots).union(
        path for path in paths if os.path.isabs(path) or f"{path}/".startswith(directories)
    )
