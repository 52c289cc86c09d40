"""Write the file edits of a plan: first to temporary files, then by renaming them."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from aidokit_watchdog.journal.directories import collect_parent_directories
from aidokit_watchdog.journal.object_store import SYMLINK_MODE, FileVersion, ObjectStore
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.undo.obstacles import find_existing_parent
from aidokit_watchdog.undo.plan import UndoPlan

_TEMP_DIRECTORY_NAME = ".aidokit-undo"
"""A directory beside the target, and so on its file system. It ignores itself in git."""


def write_temporary_files(plan: UndoPlan) -> dict[str, str]:
    """Write each target version of `plan` to a temporary file, and return those files by path."""
    store, rename_targets = plan.journal.store, set(plan.renames.values())
    temp_directories: dict[str, str] = {}
    temp_paths = {}
    for index, (path, edit) in enumerate(list(plan.file_edits.items())):
        if edit.after is None or path in rename_targets:
            continue
        with _omit_if_unwritable(plan, path, aborts_if_full=True):
            parent = os.path.dirname(path)
            if parent not in temp_directories:
                temp_directories[parent] = _create_temporary_directory(store, path)
            temp_path = f"{temp_directories[parent]}/{index}"
            temp_paths[path] = _write_temporary_file(store, edit.after, temp_path)
    return temp_paths


def remove_temporary_directories(store: ObjectStore, paths: Iterable[str]) -> None:
    """Remove the directories that `write_temporary_files` may have created for `paths`."""
    for parent in {"", *collect_parent_directories(paths)}:
        directory = f"{store.get_absolute_path(parent)}/{_TEMP_DIRECTORY_NAME}"
        shutil.rmtree(directory, ignore_errors=True)


def replace_files(plan: UndoPlan, temp_paths: dict[str, str]) -> None:
    """Delete, rename and replace the files in `plan`, using the contents in `temp_paths`.

    Deletions come first, because a deleted path may block a restored one or differ only in case.
    """
    store, edits = plan.journal.store, dict(plan.file_edits)
    written_paths: set[str] = set()
    for path, edit in edits.items():
        if edit.after is None and path in plan.file_edits and path not in plan.renames:
            with _omit_if_unwritable(plan, path):
                filesystem.remove_file(store.get_absolute_path(path))
                written_paths.add(path)
    for path, edit in edits.items():
        old_path = path if os.path.isabs(path) else store.get_canonical_path(path)
        if edit.after and old_path != path and old_path in edits:
            _rename_directories(store.repository.root, old_path, path)
    moves = {target: store.get_absolute_path(source) for source, target in plan.renames.items()}
    for path, source in {**moves, **temp_paths}.items():
        if path in plan.file_edits:
            with _omit_if_unwritable(plan, path):
                _create_parent_directories(plan, path)
                _move_file(source, store.get_absolute_path(path))
                written_paths.add(path)
    for path in list(plan.directories) if plan.kind != "redo" else ():
        with _omit_if_unwritable(plan, path):
            _create_parent_directories(plan, path)
    # A failure omits the linked paths too, but the log must list those that are already written.
    for path in written_paths - plan.file_edits.keys():
        plan.file_edits[path] = edits[path]
        del plan.failures[path]


@contextmanager
def _omit_if_unwritable(plan: UndoPlan, path: str, aborts_if_full: bool = False) -> Iterator[None]:
    """Omit `path` from `plan` at an OSError. With `aborts_if_full`, a full disk is raised."""
    try:
        yield
    except OSError as error:
        if aborts_if_full and filesystem.is_out_of_space(error):
            raise
        plan.omit_unwritable_path(path, error.strerror or str(error))


def _create_temporary_directory(store: ObjectStore, target_path: str) -> str:
    directory = f"{find_existing_parent(store, target_path)}/{_TEMP_DIRECTORY_NAME}"
    os.makedirs(directory, exist_ok=True)
    with open(f"{directory}/.gitignore", "wb") as file:
        file.write(b"*\n")
    return directory


def _write_temporary_file(store: ObjectStore, version: FileVersion, path: str) -> str:
    """Write the content and mode of `version` to `path`, and return `path`."""
    content = store.read_content(version) or b""
    # On Windows, git also writes a symlink as a regular file.
    if version.mode == SYMLINK_MODE and os.name != "nt":
        os.symlink(content, os.fsencode(path))
        return path
    with open(path, "wb") as file:
        if version.mode != SYMLINK_MODE:
            os.chmod(path, stat.S_IMODE(version.mode))
        file.write(content)
    return path


def _create_parent_directories(plan: UndoPlan, path: str) -> None:
    """Create the missing parents of `path`, each with its recorded mode."""
    for directory in sorted(collect_parent_directories([path])):
        absolute_path = plan.journal.store.get_absolute_path(directory)
        if not os.path.isdir(absolute_path):
            os.mkdir(absolute_path)
            if mode := plan.journal.directory_recorder.cache.modes.get(directory):
                os.chmod(absolute_path, mode | stat.S_IRWXU)


def _move_file(source: str, path: str) -> None:
    """Move `source` to `path`, which may be a tree of empty directories or a mount point."""
    if os.path.isdir(path) and not os.path.islink(path):
        for directory, _, _ in os.walk(path, topdown=False):
            os.rmdir(directory)
    try:
        filesystem.replace_file(source, path)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV) or os.path.islink(path):
            raise
        shutil.copy2(source, path, follow_symlinks=False)
        filesystem.remove_file(source)


def _rename_directories(root: str, old_path: str, new_path: str) -> None:
    """Rename the parent directories of `old_path` to the case that they have in `new_path`.

    The paths differ only in case, so writing `new_path` would not rename them.
    """
    for old_name, new_name in zip(old_path.split("/")[:-1], new_path.split("/")):
        if old_name != new_name and old_name in os.listdir(root):
            os.rename(f"{root}/{old_name}", f"{root}/{new_name}")
            if old_name in os.listdir(root):  # some file systems ignore a case-only rename
                os.rename(f"{root}/{old_name}", f"{root}/{new_name}.aidokit-undo")
                os.rename(f"{root}/{new_name}.aidokit-undo", f"{root}/{new_name}")
        root += f"/{new_name}"
