"""List the ignored files, and the files of nested repositories, that the journal records."""

from __future__ import annotations

import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.checkpoint import EXCLUDED_PREFIXES
from aidokit_watchdog.system import file_types, filesystem
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from aidokit_watchdog.journal.models import JournalState
    from aidokit_watchdog.journal.object_store import ObjectStore

MAX_DIRECTORY_FILES = 5_000
_EXCLUDED_COMPONENTS = (
    "/.git/",
    "/settings.local.json/",  # the agent CLI writes it when the user answers a prompt
    *(f"/{prefix}" for prefix in EXCLUDED_PREFIXES),
)


def is_excluded(store: ObjectStore, path: str) -> bool:
    """Return whether `path` belongs to a journal, or to the state of git, aidokit or a CLI."""
    delimited_path = f"/{path}/"
    return any(part in delimited_path for part in _EXCLUDED_COMPONENTS) or (
        f"{store.get_absolute_path(path)}/".startswith(f"{os.path.dirname(store.directory)}/")
    )


class PrivateListing:
    """The files at or under `roots`, without those that `state` lists as regenerable.

    `roots` are the ignored paths and the nested repositories that `git status` reports.
    """

    def __init__(self, store: ObjectStore, roots: Iterable[str], state: JournalState) -> None:
        self._store, self._root = store, store.repository.root
        self._patterns = state.regenerable_patterns
        self._regenerable = file_types.RegenerableDirectories(state.regenerable_names)
        self.files: set[str] = set()
        self.oversized_directories: list[str] = []
        """The directories with more than `MAX_DIRECTORY_FILES` files, which `files` omits."""
        self.repositories: list[str] = []
        # A rule such as `uploads/*` makes git report each child of a directory.
        roots_by_parent: dict[str, list[str]] = {}
        for path in filter(self._is_recorded_root, roots):
            roots_by_parent.setdefault(path.rstrip("/").rpartition("/")[0], []).append(path)
        for parent, children in roots_by_parent.items():
            if parent and len(children) > MAX_DIRECTORY_FILES:
                self.oversized_directories.append(parent)
                continue
            for path in children:
                self._add_root(path)

    def _is_recorded_root(self, root: str) -> bool:
        path = root.rstrip("/")
        if not root.endswith("/") and not self._is_recorded_file(path):
            return False
        is_output = any(map(self._regenerable.matches_name, path.split("/")[:-1]))
        is_data = file_types.has_data_file_name(file_types.get_database_path(path) or path)
        return (is_data or not is_output) and not is_excluded(self._store, path)

    def _add_root(self, root: str) -> None:
        path = root.rstrip("/")
        if not root.endswith("/"):
            self.files.add(path)
        elif self._is_repository(path):
            self._add_repository(path)
        elif self._is_recorded_directory(path, is_ignored=True):
            self._add_directory(path, is_ignored=True)

    def _add_repository(self, path: str) -> None:
        """Add the files of the repository at `path`; if it is large, the uncommitted ones."""
        git_link = filesystem.read_small_text(f"{self._root}/{path}/.git") or ""
        is_worktree = "/worktrees/" in git_link and "/modules/" not in git_link
        if is_worktree or not self._is_recorded_directory(path, is_ignored=False):
            return  # a linked worktree has its own journal
        self.repositories.append(path)
        if not self._add_directory(path, is_ignored=False):
            try:
                uncommitted_paths = list(Git(f"{self._root}/{path}").get_status())
            except AidokitError:
                return
            files = (f"{path}/{name}" for name in uncommitted_paths[:MAX_DIRECTORY_FILES])
            self.files.update(file for file in files if not is_excluded(self._store, file))

    def _add_directory(self, path: str, *, is_ignored: bool) -> bool:
        """Add the files under `path`. Return False if there are too many, and add none."""
        files, directories, repositories = list[str](), [path], []
        for directory in directories:
            for name, is_directory in _list_directory(f"{self._root}/{directory}"):
                child = f"{directory}/{name}"
                if not is_directory:
                    files.append(child)
                elif self._is_repository(child):
                    repositories.append(child)
                elif self._is_recorded_directory(child, is_ignored=is_ignored):
                    directories.append(child)
            if len(files) + len(directories) - 1 > MAX_DIRECTORY_FILES:
                self.oversized_directories.append(path)
                return False
        self.files.update(filter(self._is_recorded_file, files))
        for repository in repositories:
            self._add_repository(repository)
        return True

    def _is_repository(self, path: str) -> bool:
        return os.path.lexists(f"{self._root}/{path}/.git")

    def _is_recorded_directory(self, path: str, *, is_ignored: bool) -> bool:
        is_regenerable = (
            self._regenerable.matches_ignored_name if is_ignored else self._regenerable.matches_name
        )
        return not (
            is_regenerable(path.rpartition("/")[2])
            or is_excluded(self._store, path)
            or os.path.exists(f"{self._root}/{path}/pyvenv.cfg")
            or os.path.exists(f"{self._root}/{path}/CACHEDIR.TAG")
            or self._store.repository.matcher.matches_patterns(self._patterns, path)
        )

    def _is_recorded_file(self, path: str) -> bool:
        return not (
            file_types.is_regenerable_file(path)
            or path.endswith(("/.git", "/settings.local.json"))
            or self._store.repository.matcher.matches_patterns(self._patterns, path)
        )


def _list_directory(directory: str) -> list[tuple[str, bool]]:
    """Return the name of each entry, and whether it is a directory. Stop soon after the limit."""
    try:
        with os.scandir(directory) as entries:
            return [
                (entry.name, entry.is_dir(follow_symlinks=False))
                for entry, _ in zip(entries, range(MAX_DIRECTORY_FILES + 2))
            ]
    except OSError:
        return []
