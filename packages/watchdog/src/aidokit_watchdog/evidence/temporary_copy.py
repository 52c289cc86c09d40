"""Copy a checkout to a private temporary directory, in which other versions of files can run."""

from __future__ import annotations

import glob
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.copying import dependencies, environment, python_imports, repository
from aidokit_watchdog.evidence.copying.build_outputs import BuildOutputs
from aidokit_watchdog.evidence.copying.listing import Listing
from aidokit_watchdog.evidence.copying.path_map import PathMap
from aidokit_watchdog.evidence.side_classification import is_dependency_file
from aidokit_watchdog.journal.diff import FileContent
from aidokit_watchdog.system import filesystem, paths, process_groups
from aidokit_watchdog.system.git import Git

_DIRECTORY_PREFIX = "aidokit-copy-"
_ABANDONED_SECONDS = 24 * 60 * 60
_SYMLINK_MODE, _EXECUTABLE_MODE = "120000", "100755"


class TemporaryCopy:
    """A copy of the checkout of `git` as it is now, which exists during a `with` block.

    The constructor raises INPUT_TOO_LARGE past a limit of `copying.listing`. `allows_installs`
    takes more time, to protect the original Python environment from an explicit install command.
    """

    root: str
    """The project's root in the copy."""
    env: dict[str, str | None]
    """The changes to the environment of a command in the copy. None removes a variable."""

    def __init__(self, git: Git, *, allows_installs: bool = False) -> None:
        self._git, self._checkout_root = git, git.checkout_root or git.root
        self._allows_installs = allows_installs
        self._listing = Listing()
        self._listing.add_repository(self._checkout_root)
        self._written_files: dict[str, FileContent | None] = {}

    def __enter__(self) -> TemporaryCopy:
        with ExitStack() as cleanup:
            cleanup.enter_context(process_groups.exit_on_signals())
            try:
                self._directory = _create_private_directory(self._checkout_root)
                cleanup.callback(_remove_tree, self._directory)
                self._populate()
            except OSError as error:
                raise _build_write_error(error) from None
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def omitted_paths(self) -> list[str]:
        """The ignored paths that the copy lacks, other than caches, relative to the project."""
        root = self._git.root
        return [paths.get_relative_path(p, root) or p for p in self._listing.omitted_paths]

    @property
    def isolation_error(self) -> str:
        """Why a command that has run used the work tree's code in place of the copy's, or ""."""
        if imported_path := python_imports.find_original_import(self._startup_directory):
            return (
                f"Python imported the work tree's code from {imported_path}, in place of the"
                " temporary copy: install the project with `--editable`."
            )
        changed_paths = [
            path
            for path, content in self._written_files.items()
            if content != _read_file(f"{self._git.root}/{path}")
        ]
        if stale_file := self._build_outputs.find_stale_file(changed_paths):
            return (
                f"{os.path.relpath(stale_file, self.root)} was built from the work tree's code,"
                " and the command did not rebuild it in the temporary copy."
            )
        return ""

    def write_files(self, files: Mapping[str, FileContent | None]) -> None:
        """Replace the project-relative `files` in the copy. None deletes a file."""
        self._written_files.update(files)
        try:
            if any(map(is_dependency_file, files)):  # a test command may start with `uv sync`
                self._linker.split_package_links()
            # Deletions come first, since a file may replace a directory or the reverse.
            for path in files:
                self._remove_file(path)
            for path, content in files.items():
                if content:
                    self._write_file(path, content)
        except OSError as error:
            raise _build_write_error(error) from None
        self._build_outputs.start_tracking()

    def reset_files(self, relative_paths: Iterable[str]) -> None:
        """Restore the work tree's versions of `relative_paths` in the copy."""
        self.write_files({path: _read_file(f"{self._git.root}/{path}") for path in relative_paths})

    def detach_head(self, commit: str) -> None:
        """Set HEAD and the index of the copy's git directory to `commit`. No file changes."""
        repository.detach_head(self._path_map.destinations[self._checkout_root], commit)

    def _populate(self) -> None:
        copy_root = f"{self._directory}/tree/{os.path.basename(self._checkout_root)}"
        self.root = f"{copy_root}/{self._git.prefix}".rstrip("/")
        self._path_map = PathMap({self._checkout_root: copy_root})
        self._linker = dependencies.DependencyLinker(self._path_map)
        self._link_outside_dependencies()
        self._copy_listing(self._listing, self._checkout_root, copy_root)
        ignored_files, source_files = (
            [copy_root + path[len(self._checkout_root) :] for path in files]
            for files in (self._listing.ignored_files, self._listing.source_files)
        )
        self._build_outputs = BuildOutputs(self.root, ignored_files, source_files)
        if self._allows_installs:
            self._linker.split_package_links()
        os.makedirs(self.root, exist_ok=True)
        self._startup_directory = os.path.normpath(f"{self._directory}/python-startup")
        python_imports.write_startup_module(self._startup_directory, self._checkout_root, copy_root)
        self.env = environment.build_environment(
            self._path_map, self._git.root, self._startup_directory, f"{self._directory}/target"
        )

    def _link_outside_dependencies(self) -> None:
        """Link the active environments that need isolation, and an ancestor's node_modules."""
        for path in dependencies.list_active_environments():
            if not self._path_map.map_path(path) and (
                self._allows_installs or dependencies.has_editable_install(path, self._path_map)
            ):
                self._linker.link_directory(path, self._add_outside_path(path))
        parent = os.path.dirname(self._checkout_root)
        if ancestor := paths.find_ancestor_with(parent, "node_modules"):
            source = f"{ancestor.rstrip('/')}/node_modules"
            if os.path.isdir(source):
                self._linker.link_directory(source, f"{self._directory}/tree/node_modules")

    def _add_outside_path(self, source: str) -> str:
        """Assign a location in the copy to `source`, which is outside the checkout."""
        directory = f"{self._directory}/outside/{len(self._path_map.destinations)}"
        os.makedirs(directory)
        self._path_map.destinations[source] = f"{directory}/{os.path.basename(source)}"
        return self._path_map.destinations[source]

    def _copy_listing(self, listing: Listing, source_root: str, destination_root: str) -> None:
        """Copy the `listing` of `source_root` to `destination_root`."""

        def get_destination(source: str) -> str:
            return destination_root + source[len(source_root) :]

        for source in listing.directories:
            os.makedirs(get_destination(source), exist_ok=True)
        # Build output embeds the work tree's paths, so every source must be newer than it.
        source_mtime = time.time_ns()
        for source in listing.source_files:
            _copy_file(source, get_destination(source), source_mtime)
        for source in listing.ignored_files:
            is_copied = _copy_file(source, get_destination(source))
            if is_copied and os.path.basename(source).startswith(".env"):
                self._path_map.map_file(get_destination(source))
        for source in listing.repositories:
            repository.create_git_directory(source, get_destination(source))
        for source in listing.dependency_directories:
            self._linker.link_directory(source, get_destination(source))
        for source in listing.symlinks:
            self._create_symlink(os.readlink(source), source, get_destination(source))

    def _create_symlink(self, target: str, source: str, destination: str) -> None:
        """Recreate the symlink `source` to `target` at `destination`, pointing into the copy."""
        absolute_target = paths.normalize_path(target, os.path.dirname(source))
        mapped_target = self._path_map.map_path(absolute_target)
        if mapped_target != paths.normalize_path(target, os.path.dirname(destination)):
            target = mapped_target or self._copy_link_target(paths.resolve_path(absolute_target))
        dependencies.create_link(target, destination, is_directory=os.path.isdir(absolute_target))

    def _copy_link_target(self, target: str) -> str:
        """Return a replacement for a link `target` outside the checkout, which is safe to write."""
        is_program = os.path.isfile(target) and os.access(target, os.X_OK)
        is_read_only = os.path.exists(target) and not os.access(target, os.W_OK)
        if is_program or is_read_only or paths.is_device(target):
            return target
        if paths.get_relative_path(self._checkout_root, target) is not None:
            return f"{self._directory}/tree"
        listing = Listing(ignored_bytes=self._listing.ignored_bytes)
        listing.add_ignored_path(target)
        self._listing.ignored_bytes = listing.ignored_bytes
        self._listing.omitted_paths += listing.omitted_paths
        destination = self._add_outside_path(target)
        self._copy_listing(listing, target, destination)
        return destination

    def _list_parents(self, path: str) -> list[str]:
        """Return the directories of the copy that lead to the relative `path`, outermost first."""
        names = path.split("/")
        if os.path.isabs(path) or not {"", ".", "..", ".git"}.isdisjoint(names):
            raise AidokitError("BAD_INVOCATION", f"{path!r} is not the path of a project file")
        return ["/".join((self.root, *names[:count])) for count in range(1, len(names))]

    def _remove_file(self, path: str) -> None:
        """Remove `path`, its bytecode and its empty parents, unless it is below a symlink."""
        parents = self._list_parents(path)
        if not all(map(_is_real_directory, parents)):
            return
        destination = f"{self.root}/{path}"
        _remove_tree(destination)
        if path.endswith(".py"):
            _remove_tree(f"{os.path.dirname(destination)}/__pycache__")
        with suppress(OSError):
            for parent in reversed(parents):
                os.rmdir(parent)

    def _write_file(self, path: str, content: FileContent) -> None:
        for parent in self._list_parents(path):
            if not _is_real_directory(parent):
                _remove_tree(parent)
                os.mkdir(parent)
        destination = f"{self.root}/{path}"
        if content.mode == _SYMLINK_MODE:
            self._create_symlink(os.fsdecode(content.data), f"{self._git.root}/{path}", destination)
            return
        with open(destination, "xb") as file:
            file.write(content.data)
        os.chmod(destination, 0o755 if content.mode == _EXECUTABLE_MODE else 0o644)
        # The kernel's coarse clock could give it the same mtime as the last run's build output.
        os.utime(destination, ns=(time.time_ns(),) * 2)


def _create_private_directory(checkout_root: str) -> str:
    """Create a directory with mode 0700 outside `checkout_root`, and remove abandoned ones."""
    parent = paths.resolve_path(tempfile.gettempdir())
    if paths.get_relative_path(parent, checkout_root) is not None:
        parent = paths.resolve_path("/tmp" if os.name == "posix" else f"{checkout_root}/..")
    # SIGKILL leaves a copy behind.
    for path in glob.glob(f"{glob.escape(parent)}/{_DIRECTORY_PREFIX}*"):
        with suppress(OSError):
            file_stat = os.lstat(path)
            is_owned = sys.platform == "win32" or file_stat.st_uid == os.getuid()
            if is_owned and time.time() - file_stat.st_mtime > _ABANDONED_SECONDS:
                _remove_tree(path)
    return paths.normalize_path(tempfile.mkdtemp(prefix=_DIRECTORY_PREFIX, dir=parent), "")


def _copy_file(source: str, destination: str, mtime_ns: int | None = None) -> bool:
    """Copy `source` with its mode, and with `mtime_ns` or else its own mtime.

    Return False if it has been deleted or is unreadable.
    """
    try:
        file_stat = os.stat(source)
        shutil.copyfile(source, destination)
    except (FileNotFoundError, PermissionError):
        return False
    os.utime(destination, ns=(mtime_ns or file_stat.st_mtime_ns,) * 2)
    os.chmod(destination, file_stat.st_mode & 0o777)
    return True


def _read_file(path: str) -> FileContent | None:
    if os.path.islink(path):
        return FileContent(_SYMLINK_MODE, os.readlink(os.fsencode(path)))
    data = filesystem.read_bytes(path)
    if data is None:
        return None
    return FileContent(_EXECUTABLE_MODE if os.stat(path).st_mode & 0o100 else "100644", data)


def _is_real_directory(path: str) -> bool:
    """Return whether `path` is a directory, and neither a symlink nor a junction."""
    try:
        file_stat = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return stat.S_ISDIR(file_stat.st_mode) and not getattr(file_stat, "st_reparse_tag", 0)


def _remove_tree(path: str) -> None:
    """Remove the file, link or directory `path`, including read-only directories."""
    if not _is_real_directory(path):
        filesystem.remove_file(path)
        return
    try:
        shutil.rmtree(path)
    except (KeyboardInterrupt, SystemExit):
        _remove_tree(path)
        raise
    except OSError:
        # What a container created as another user cannot be removed.
        with suppress(OSError):
            os.chmod(path, 0o700)
            for name in os.listdir(path):
                with suppress(OSError):
                    _remove_tree(f"{path}/{name}")
            os.rmdir(path)


def _build_write_error(error: OSError) -> AidokitError:
    hint = "Set TMPDIR to a writable directory with enough space."
    return AidokitError("FS_WRITE_FAILED", f"cannot write the temporary copy: {error}", hint)
