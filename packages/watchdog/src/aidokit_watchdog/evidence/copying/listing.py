"""List what a temporary copy contains, and enforce its size limits before anything is written."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.git import Git

MAX_SOURCE_FILES = 100_000
MAX_SOURCE_BYTES = 2_000_000_000
MAX_IGNORED_FILES = 20_000
"""The limit for one ignored directory."""
MAX_IGNORED_BYTES = 2_000_000_000
"""The limit for all ignored files together."""
_CACHE_DIRECTORIES = frozenset(
    """__pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .cache .vite .vite-temp .vitest
    .turbo .nx .parcel-cache .gradle .nyc_output .pnpm-store htmlcov""".split()  # noqa: SIM905
)
_SKIPPED_DIRECTORY_SUFFIXES = ("/.aido/run", "/.next/cache", "/tmp/cache", "/debug/incremental")
_CONFIGURED_BUILD_MARKERS = frozenset(("CMakeCache.txt", "meson-private"))
"""The files of a build directory that would compile, and write to, the work tree's paths."""


@dataclass
class Listing:
    """The absolute paths of what is copied, by the way in which it is copied."""

    directories: list[str] = field(default_factory=list)
    source_files: list[str] = field(default_factory=list)
    """The tracked and untracked files."""
    ignored_files: list[str] = field(default_factory=list)
    symlinks: list[str] = field(default_factory=list)
    dependency_directories: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    omitted_paths: list[str] = field(default_factory=list)
    """The ignored paths that exceed a limit, or that would not work at another location."""
    source_bytes: int = 0
    ignored_bytes: int = 0

    def add_repository(self, root: str) -> None:
        """Add the checkout at `root`. Raise INPUT_TOO_LARGE if it exceeds a limit."""
        arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        source_paths = {f"{root}/{p.rstrip('/')}" for p in Git(root).run_null_separated(*arguments)}
        if len(self.source_files) + len(source_paths) > MAX_SOURCE_FILES:
            raise _build_size_error(f"{MAX_SOURCE_FILES:,} files")
        for path in list(source_paths):
            while (path := path.rpartition("/")[0]) != root and path not in source_paths:
                source_paths.add(path)
        self.repositories.append(root)
        ignored_paths = []
        directories = [root]
        for directory in directories:
            self.directories.append(directory)
            for path, entry in _scan_directory(directory).items():
                if path not in source_paths:
                    ignored_paths.append(path)
                elif not entry.is_dir(follow_symlinks=False):
                    self._add_source_file(path, entry)
                elif not os.path.lexists(f"{path}/.git"):
                    directories.append(path)
                elif not _is_linked_worktree(path):
                    self.add_repository(path)
        # Files come first, so that a large directory cannot use up the limit of `.env`.
        for path in sorted(ignored_paths, key=os.path.isdir):
            self.add_ignored_path(path)

    def _add_source_file(self, path: str, entry: os.DirEntry[str]) -> None:
        if entry.is_symlink():
            self.symlinks.append(path)
        elif entry.is_file():
            self.source_files.append(path)
            self.source_bytes += _get_size(path)
            if self.source_bytes > MAX_SOURCE_BYTES:
                raise _build_size_error(f"{MAX_SOURCE_BYTES // 10**9} GB")

    def add_ignored_path(self, root: str) -> None:
        """Add the ignored file or directory `root`, or omit all of it if it exceeds a limit."""
        added, pending_paths = Listing(), [root]
        for path in pending_paths:
            pending_paths += added._add_ignored_entry(path)
            total_bytes = self.ignored_bytes + added.ignored_bytes
            if len(pending_paths) > MAX_IGNORED_FILES or total_bytes > MAX_IGNORED_BYTES:
                self.omitted_paths.append(root)
                return
        self.directories += added.directories
        self.ignored_files += added.ignored_files
        self.symlinks += added.symlinks
        self.dependency_directories += added.dependency_directories
        self.omitted_paths += added.omitted_paths
        self.ignored_bytes += added.ignored_bytes

    def _add_ignored_entry(self, path: str) -> list[str]:
        """Add `path` alone, and return the children to add."""
        if os.path.islink(path):
            self.symlinks.append(path)
        elif os.path.isfile(path):
            if not _is_cargo_executable(path):
                self.ignored_files.append(path)
                self.ignored_bytes += _get_size(path)
        elif is_dependency_directory(path):
            self.dependency_directories.append(path)
        elif os.path.isdir(path) and not (is_cache_directory(path) or _is_linked_worktree(path)):
            children = list(_scan_directory(path))
            if _CONFIGURED_BUILD_MARKERS.isdisjoint(map(os.path.basename, children)):
                self.directories.append(path)
                return children
            self.omitted_paths.append(path)
        return []


def is_dependency_directory(path: str) -> bool:
    """Return whether `path` is a `node_modules` directory, or a virtual or conda environment."""
    markers = ("pyvenv.cfg", "conda-meta")
    return path.endswith("/node_modules") or any(os.path.exists(f"{path}/{m}") for m in markers)


def is_cache_directory(path: str) -> bool:
    """Return whether the ignored directory `path` holds a cache or run state, by its name."""
    name = path.rpartition("/")[2]
    return name in _CACHE_DIRECTORIES or path.endswith(_SKIPPED_DIRECTORY_SUFFIXES)


def _is_cargo_executable(path: str) -> bool:
    """Return whether `path` is a test executable of cargo, which is large and always rebuilt."""
    directory, _, name = path.rpartition("/")
    return directory.endswith("/debug/deps") and "." not in name.removesuffix(".exe")


def _is_linked_worktree(path: str) -> bool:
    git_link = filesystem.read_small_text(f"{path}/.git") or ""
    return "/worktrees/" in git_link and "/modules/" not in git_link


def _scan_directory(directory: str) -> dict[str, os.DirEntry[str]]:
    """Return the entries of `directory` by path, without `.git`. An unreadable one has none."""
    try:
        with os.scandir(directory) as entries:
            return {f"{directory}/{e.name}": e for e in entries if e.name != ".git"}
    except OSError:
        return {}


def _get_size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def _build_size_error(limit: str) -> AidokitError:
    message = f"the checkout is too large for a temporary copy: git lists more than {limit}"
    return AidokitError("INPUT_TOO_LARGE", message, "Add generated files to .gitignore.")
