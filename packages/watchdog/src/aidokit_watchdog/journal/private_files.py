"""Detect changes to private files: ignored ones, those in nested repositories, and outside ones.

Git's index cannot hold them, so `private.json` caches their stat signatures and versions.
"""

from __future__ import annotations

import time

from aidokit_watchdog import fastjson
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.object_store import MAX_FILE_BYTES, parse_version, serialize_version
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import file_types, filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

    from aidokit_watchdog.journal.object_store import ObjectStore
    from aidokit_watchdog.journal.oversized_directories import DirectoryCounts
    from aidokit_watchdog.journal.private_listing import PrivateListing

MAX_TOTAL_BYTES = 400_000_000
"""The limit on the current versions of all private files. The largest files are not stored."""
MAX_RETAINED_FILES = 500
_MAX_SCAN_SECONDS = 10
_CLOCK_TICK_NANOSECONDS = 20_000_000
_UNSTABLE_MARKER = " unstable"
"""The suffix of the signature of a file that could be rewritten without a change of timestamp."""


class PrivateCache(JsonRecord):
    """The content of `private.json`."""

    KEYS = {
        "is_scanned": "scanned",
        "files": "files",
        "database_turns": "databaseTurns",
        "oversized_directories": "oversized",
        "repositories": "repositories",
        "retained_paths": "retained",
    }

    def __init__(self) -> None:
        self.is_scanned = False
        self.files: dict[str, list[str]] = {}
        """The stat signature and the version of each existing file at its last scan, by path."""
        self.database_turns: dict[str, int] = {}
        """The last turn in which a change of each database was recorded."""
        self.oversized_directories: dict[str, DirectoryCounts] = {}
        """The entry counts of each directory that has too many files to record."""
        self.repositories: list[str] = []
        """The directories of the submodules and other nested repositories."""
        self.retained_paths: list[str] = []
        """The files that left coverage when they became ignored, until their next change."""


class PrivateFileScanner:
    """A scanner that compares private files with their last recorded versions.

    A path for which `may_store` is false is recorded by name and size only.
    """

    def __init__(self, store: ObjectStore, may_store: Callable[[str], bool]) -> None:
        self._store, self._may_store = store, may_store
        self._cache_path = f"{store.directory}/private.json"
        try:
            self._saved_text = filesystem.read_text(self._cache_path) or ""
            self.cache = PrivateCache.from_json(fastjson.loads(self._saved_text))
        except (ValueError, TypeError, AttributeError):
            self._saved_text, self.cache = "", PrivateCache()

    def save(self) -> None:
        """Write the cache if it changed. Call it after the log has the edits."""
        text = fastjson.dumps(self.cache.as_json())
        if text != self._saved_text:
            filesystem.write_atomically(self._cache_path, text)
            self._saved_text = text

    def scan_files(self, paths: Iterable[str], *, is_baseline: bool) -> dict[str, FileEdit]:
        """Return the edits to `paths`. With `is_baseline`, an uncached file is not an addition."""
        paths = set(paths)
        return self._compare_files(paths, paths if is_baseline else ())

    def retain_files(self, paths: Iterable[str]) -> list[str]:
        """Record the next change of `paths`, so that their last versions remain restorable.

        Top-level entries are added smallest first, up to `MAX_RETAINED_FILES` files in total.
        Return the entries that exceed that limit.
        """
        paths_by_entry: dict[str, list[str]] = {}
        for path in sorted(set(paths).difference(self.cache.retained_paths)):
            paths_by_entry.setdefault("".join(path.partition("/")[:2]), []).append(path)
        dropped_entries = []
        for entry, entry_paths in sorted(paths_by_entry.items(), key=lambda item: len(item[1])):
            if len(self.cache.retained_paths) + len(entry_paths) <= MAX_RETAINED_FILES:
                self.cache.retained_paths += entry_paths
            else:
                dropped_entries.append(entry)
        return dropped_entries

    def scan_tree(
        self,
        listing: PrivateListing,
        named_paths: Collection[str],
        baseline_paths: Collection[str],
        turn: int,
        scanned_at: float,
    ) -> dict[str, FileEdit]:
        """Return the edits to the files in `listing`, the cached ones and `named_paths`.

        An uncached file in `baseline_paths` is not an addition, nor is one that has not changed
        since the previous scan began at `scanned_at`. `turn` is the current turn.
        """
        cache, covered_paths = self.cache, listing.files | _add_sidecars(named_paths)
        paths = {*covered_paths, *cache.files, *cache.retained_paths}
        paths -= self._find_deferred_paths(paths, named_paths, turn)
        # Files that come into coverage with their whole directory are not additions either.
        unscanned_directories = (
            *cache.oversized_directories,
            *set(listing.repositories).difference(cache.repositories),
        )
        prefixes = tuple(f"{path}/" for path in unscanned_directories) if cache.is_scanned else ""
        adopted_paths = {
            path
            for path in paths.difference(cache.files, named_paths)
            # The new sidecar of a deferred database may be older than the previous scan.
            if file_types.get_database_path(path) not in cache.files
            and (path.startswith(prefixes) or self._get_change_time(path) < scanned_at)
        }
        adopted_paths -= self._find_moved_paths(adopted_paths)
        edits = self._compare_files(paths, adopted_paths.union(baseline_paths))
        cache.retained_paths = [
            path for path in cache.retained_paths if path in cache.files and path not in edits
        ]
        covered_paths.update(cache.retained_paths)
        cache.files = {
            path: cached for path, cached in cache.files.items() if path in covered_paths
        }
        cache.database_turns = {path: t for path, t in cache.database_turns.items() if t == turn}
        cache.repositories = sorted(listing.repositories)
        cache.is_scanned = True
        return edits

    def defer_databases(self, paths: Iterable[str], turn: int) -> None:
        """Make the later scans in `turn` skip the databases that `paths` belong to."""
        databases = filter(None, map(file_types.get_database_path, paths))
        self.cache.database_turns.update(dict.fromkeys(databases, turn))

    def _find_moved_paths(self, paths: Collection[str]) -> set[str]:
        """Return the `paths` that have the stat signature of a cached file that no longer exists.

        Renaming a directory does not update the ctime of its files.
        """
        paths_by_signature = {self._get_signature(path): path for path in paths}
        paths_by_signature.pop("", None)
        return {
            new_path
            for old_path, (signature, _) in self.cache.files.items()
            if (new_path := paths_by_signature.get(signature.removesuffix(_UNSTABLE_MARKER)))
            and not self._get_signature(old_path)
        }

    def _get_signature(self, path: str) -> str:
        return filesystem.get_stat_signature(self._store.get_absolute_path(path))

    def _get_change_time(self, path: str) -> float:
        """Return the latest time at which `path` may have been written or renamed."""
        signature = self._get_signature(path)
        timestamp = max(map(int, signature.split()[1:3]), default=0)
        return (timestamp + _CLOCK_TICK_NANOSECONDS) / 1e9

    def _find_deferred_paths(
        self, paths: Iterable[str], named_paths: Collection[str], turn: int
    ) -> set[str]:
        """Return the files of the databases that were recorded in `turn`, and still exist."""
        databases = {
            path
            for path, recorded_turn in self.cache.database_turns.items()
            if recorded_turn == turn
            and not any(f"{path}/".startswith(f"{named}/") for named in named_paths)
            and not self._is_replaced(path)
        }
        return {p for p in paths if databases and file_types.get_database_path(p) in databases}

    def _is_replaced(self, path: str) -> bool:
        """Return whether `path` was created, deleted, truncated or replaced since its last scan."""
        old_fields = self.cache.files.get(path, [""])[0].split()
        new_fields = self._get_signature(path).split()
        if not (old_fields and new_fields):
            return old_fields != new_fields
        return int(new_fields[0]) < int(old_fields[0]) or new_fields[3] != old_fields[3]

    def _compare_files(
        self, paths: set[str], baseline_paths: Collection[str]
    ) -> dict[str, FileEdit]:
        """Update the cache for `paths`, smallest first, and return their edits."""
        files, edits = self.cache.files, {}
        paths, baseline_paths = _add_sidecars(paths), _add_sidecars(baseline_paths)
        signatures = {path: self._get_signature(path) for path in paths}
        sizes = {
            path: int(signature.partition(" ")[0] or 0) for path, signature in signatures.items()
        }
        remaining_bytes, deadline = MAX_TOTAL_BYTES, time.monotonic() + _MAX_SCAN_SECONDS
        for path in sorted(paths, key=sizes.__getitem__):
            remaining_bytes -= sizes[path]
            old_signature, old_version = files.get(path, ("", ""))
            if old_signature == signatures[path] != "" and " ~" not in old_version:
                continue
            can_store = remaining_bytes >= 0 and time.monotonic() < deadline
            new_version = self._snapshot_file(path, signatures[path], can_store)
            is_unchanged = old_version == new_version or (
                old_signature.removesuffix(_UNSTABLE_MARKER) == signatures[path] != ""
                and " ~" in old_version
            )
            if not is_unchanged and (old_version or path not in baseline_paths):
                edits[path] = FileEdit(parse_version(old_version), parse_version(new_version), True)
        return edits

    def _snapshot_file(self, path: str, signature: str, can_store: bool) -> str:
        """Cache and return the serialized version of `path`, which has the stat `signature`."""
        max_bytes = MAX_FILE_BYTES if can_store and self._may_store(path) else -1
        version = self._store.add_file(self._store.get_absolute_path(path), max_bytes)
        if not (version and signature):
            self.cache.files.pop(path, None)
            return ""
        marker = "" if filesystem.is_signature_stable(signature) else _UNSTABLE_MARKER
        self.cache.files[path] = [signature + marker, serialize_version(version)]
        return serialize_version(version)


def _add_sidecars(paths: Collection[str]) -> set[str]:
    """Return `paths`, and the possible sidecars of each database among them."""
    databases = (path for path in paths if path.lower().endswith(file_types.DATABASE_SUFFIXES))
    return set(paths).union(*map(file_types.list_database_files, databases))
