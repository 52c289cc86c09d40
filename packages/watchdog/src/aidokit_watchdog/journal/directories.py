"""Record the facts about directories that an undo needs, since checkpoints hold only files."""

from __future__ import annotations

import os
import stat
import time

from aidokit_watchdog import fastjson
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.formatting import format_truncated_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from aidokit_watchdog.journal.object_store import ObjectStore

_MAX_SEARCHED_DIRECTORIES = 1_000
_MAX_SEARCHED_ENTRIES = 20_000
_UNSEARCHED_MARKERS = (".git", "pyvenv.cfg", "CACHEDIR.TAG")
"""The entries that identify a nested repository, a virtual environment or a cache."""


def collect_parent_directories(paths: Iterable[str]) -> set[str]:
    """Return all parents of the journal's `paths`, without the root."""
    directories: set[str] = set()
    while paths := {path.rpartition("/")[0] for path in paths} - directories - {""}:
        directories |= paths
    return directories


class DirectoryCache(JsonRecord):
    """The content of `directories.json`."""

    KEYS = {
        "modes": "modes",
        "empty_paths": "empty",
        "searched_turn": "searchedTurn",
        "searched_at": "searchedAt",
        "is_limit_reported": "limitReported",
    }

    def __init__(self) -> None:
        self.modes: dict[str, int] = {}
        """The last known mode of each directory whose mode is not the default, by path."""
        self.empty_paths: list[str] = []
        """The directories that were empty when they were found, each with a trailing slash."""
        self.searched_turn = 0
        """The last turn in which the whole project was searched for empty directories."""
        self.searched_at = 0.0
        """The time at which that search ended."""
        self.is_limit_reported = False
        """Whether a notice has said that the whole project exceeds the limits of the search."""


class DirectoryRecorder:
    """A recorder of the modes of directories, and of the deletion of empty ones."""

    def __init__(self, store: ObjectStore) -> None:
        self._store, self._cache_path = store, f"{store.directory}/directories.json"
        self._loaded_cache: DirectoryCache | None = None
        self._saved_text = ""

    @property
    def cache(self) -> DirectoryCache:
        if self._loaded_cache is None:
            try:
                self._saved_text = filesystem.read_text(self._cache_path) or ""
                self._loaded_cache = DirectoryCache.from_json(fastjson.loads(self._saved_text))
            except (ValueError, TypeError, AttributeError):
                self._loaded_cache = DirectoryCache()
        return self._loaded_cache

    def save(self) -> None:
        """Write the cache if it changed."""
        text = self._loaded_cache and fastjson.dumps(self._loaded_cache.as_json())
        if text and text != self._saved_text:
            filesystem.write_atomically(self._cache_path, text)
            self._saved_text = text

    def record_modes(self, paths: Iterable[str]) -> None:
        """Record the modes of the parents of `paths`. A deleted directory keeps its entry."""
        if os.name == "nt":
            return
        umask = os.umask(0o077)
        os.umask(umask)
        for directory in collect_parent_directories(paths):
            try:
                mode = os.lstat(self._store.get_absolute_path(directory)).st_mode
            except OSError:
                continue
            if stat.S_ISDIR(mode) and stat.S_IMODE(mode) != 0o777 & ~umask:
                self.cache.modes[directory] = stat.S_IMODE(mode)
            elif stat.S_ISDIR(mode):
                self.cache.modes.pop(directory, None)

    def prune_modes(self, logged_paths: Iterable[str]) -> None:
        """Drop the mode of each deleted directory that is not a parent of `logged_paths`."""
        parents = collect_parent_directories(logged_paths)
        for directory in self.cache.modes.keys() - parents:
            if not os.path.isdir(self._store.get_absolute_path(directory)):
                del self.cache.modes[directory]

    def search_before_call(
        self, turn: int, removed_paths: Iterable[str], is_skipped: Callable[[str], bool]
    ) -> list[str]:
        """Record the directories under `removed_paths`, and once in `turn`, under the root.

        Git reports neither a directory's mode nor an empty directory. Return the notices about
        the limits that applied; the one about the root is returned only once.
        """
        cache, get_absolute_path, notices = self.cache, self._store.get_absolute_path, []
        if cache.searched_turn != turn:
            cache.empty_paths, is_truncated = self._search_directories([""], is_skipped)
            cache.searched_turn, cache.searched_at = turn, time.time()
            if is_truncated and not cache.is_limit_reported:
                cache.is_limit_reported = True
                notices.append(_format_limit_notice("this project"))
        roots = [
            f"{path}/"
            for path in removed_paths
            if not os.path.isabs(path) and is_real_directory(get_absolute_path(path))
        ]
        empty_paths, is_truncated = self._search_directories(roots, is_skipped)
        # An undo must not restore a directory that the turn itself created or emptied.
        cache.empty_paths += [
            path
            for path in sorted(set(empty_paths).difference(cache.empty_paths))
            if not _is_modified_after(get_absolute_path(path), cache.searched_at)
        ]
        if is_truncated:
            notices.append(_format_limit_notice(format_truncated_list(roots)))
        return notices

    def _search_directories(
        self, roots: list[str], is_skipped: Callable[[str], bool]
    ) -> tuple[list[str], bool]:
        """Search `roots`, which end with a slash or are "", breadth first, and record the modes.

        Return the empty directories, and whether the search stopped at a limit.
        """
        directories, searched_paths, empty_paths = [*roots], list[str](), []
        entry_count, is_truncated = 0, False
        for path in directories:
            if is_skipped(path[:-1]):
                continue
            is_truncated = len(searched_paths) >= _MAX_SEARCHED_DIRECTORIES
            if is_truncated:
                break
            entries = _list_entries(self._store.get_absolute_path(path))
            searched_paths.append(path)
            entry_count += len(entries or ())
            if entries == {}:
                empty_paths.append(path)
            elif entries and not (path and any(name in entries for name in _UNSEARCHED_MARKERS)):
                directories += [f"{path}{name}/" for name, is_dir in entries.items() if is_dir]
            is_truncated = entry_count >= _MAX_SEARCHED_ENTRIES
            if is_truncated:
                break
        self.record_modes(searched_paths)
        return empty_paths, is_truncated

    def take_deleted_paths(self) -> list[str]:
        """Return and drop the recorded empty directories that no longer exist."""
        cache, get_absolute_path = self.cache, self._store.get_absolute_path
        deleted_paths = {p for p in cache.empty_paths if not os.path.isdir(get_absolute_path(p))}
        cache.empty_paths = [path for path in cache.empty_paths if path not in deleted_paths]
        return sorted(deleted_paths)


def is_real_directory(path: str) -> bool:
    """Return whether `path` is a directory, and not a symlink to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def _is_modified_after(path: str, timestamp: float) -> bool:
    try:
        return os.lstat(path).st_mtime > timestamp
    except OSError:
        return False


def _format_limit_notice(location: str) -> str:
    return (
        f"Undo may not restore every empty directory in {location}: the search for them stops at "
        f"{_MAX_SEARCHED_DIRECTORIES:,} directories or {_MAX_SEARCHED_ENTRIES:,} entries."
    )


def _list_entries(directory: str) -> dict[str, bool] | None:
    """Return whether each entry of `directory` is a directory, or None if it is unreadable."""
    try:
        with os.scandir(directory) as entries:
            return {
                entry.name: entry.is_dir(follow_symlinks=False)
                for entry, _ in zip(entries, range(_MAX_SEARCHED_ENTRIES))
            }
    except OSError:
        return None


def find_empty_parents(store: ObjectStore, paths: Iterable[str]) -> list[str]:
    """Return the parents of `paths` that exist and are empty."""
    empty_directories = []
    missing_paths = (path for path in paths if not os.path.lexists(store.get_absolute_path(path)))
    for directory in sorted(collect_parent_directories(missing_paths)):
        try:
            with os.scandir(store.get_absolute_path(directory)) as entries:
                if not any(entries):
                    empty_directories.append(directory)
        except OSError:
            continue
    return empty_directories
