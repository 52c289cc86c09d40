"""Borrow the blobs of clean files from the user's repository, and copy them when they change.

A borrowed blob is in the journal's index but not in its object database. No log entry refers to
one. The user's objects are read through the journal's repository, which has no promisor remote, so
a partial clone never fetches.
"""

from __future__ import annotations

import os
import time

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal import git_objects
from aidokit_watchdog.journal.object_store import (
    MAX_BUFFERED_BYTES,
    MAX_FILE_BYTES,
    MAX_LOOSE_OBJECTS,
    SYMLINK_MODE,
    WINDOWS_MODE_MASK,
)
from aidokit_watchdog.journal.store_index import (
    UPDATE_INDEX_ARGUMENTS,
    build_borrowing_env,
    format_index_info,
)
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from aidokit_watchdog.journal.object_store import ObjectStore
    from aidokit_watchdog.journal.store_index import StoreIndex

_SHA1_ID_LENGTH = 40
_FILTERED_FILES_PATHSPEC = ":(exclude,attr:!filter !working-tree-encoding)"
_PLAIN_INDEX_SETTINGS = (
    "core.fsmonitor=",
    "core.hooksPath=no-hooks",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "index.sparse=false",
)


def borrow_clean_files(store: ObjectStore, index: StoreIndex) -> str:
    """Fill the empty `index` from the user's, and return the commit that holds the borrowed blobs.

    Return "" if nothing can be borrowed: before the first commit, or with SHA-256 object ids.
    """
    head = store.repository.get_head()
    if len(head) != _SHA1_ID_LENGTH:
        return ""
    try:
        _copy_user_index(store, index.path)
        _remove_unborrowable_entries(store, index, head)
        index.write_head()
    except (AidokitError, OSError):
        index.clear()
        return ""
    return head


def copy_borrowed_blobs(store: ObjectStore, blob_ids: Iterable[str]) -> set[str]:
    """Copy those of `blob_ids` that `store` lacks from the user's repository.

    Return the ids that neither has.
    """
    git, env = store.repository, build_borrowing_env(store)
    borrowed_ids = [b for b in set(blob_ids) if not _is_loose(store, b)]
    if len(borrowed_ids) > 1 and store.is_writable:
        sizes = dict(zip(borrowed_ids, git_objects.read_object_sizes(git, borrowed_ids, env)))
        if len(sizes) > MAX_LOOSE_OBJECTS or sum(sizes.values()) > MAX_BUFFERED_BYTES:
            stored_sizes = git_objects.read_object_sizes(git, borrowed_ids, store.env)
            unstored_ids = [b for b, s in zip(borrowed_ids, stored_sizes) if s < 0 <= sizes[b]]
            if not unstored_ids or _pack_objects(store, unstored_ids):
                return {blob_id for blob_id, size in sizes.items() if size < 0}
    contents = git_objects.read_blobs(git, borrowed_ids, env)
    return set(borrowed_ids).difference(map(store.add_blob, contents.values()))


def store_uncommitted_blobs(
    store: ObjectStore, index: StoreIndex, old_commit: str, new_commit: str, deadline: float
) -> bool:
    """Store the borrowed blobs that `new_commit` no longer holds, since `git gc` may delete them.

    `old_commit` held all of them. Return whether this was completed before `deadline`.
    """
    git = store.repository
    try:
        entries = git.read_diff_entries("diff-tree", old_commit, new_commit)
        blob_ids = {path: old_entry.split()[1] for path, (old_entry, _) in entries.items()}
    except AidokitError:  # `old_commit` was deleted, or HEAD is unborn
        blob_ids = {path: version.blob_id for path, version in index.read_versions().items()}
    for path, blob_id in blob_ids.items():
        if time.monotonic() > deadline:
            return False
        if blob_id.strip("0") and not _is_loose(store, blob_id):
            store.add_matching_file(store.get_absolute_path(path), blob_id)
    return True


def _is_loose(store: ObjectStore, object_id: str) -> bool:
    return os.path.exists(git_objects.get_loose_path(store.directory, object_id))


def _copy_user_index(store: ObjectStore, index_path: str) -> None:
    """Copy the user's index with its mtime, from which git detects racily clean entries."""
    with open(f"{store.repository.get_git_directory()}/index", "rb") as file:
        filesystem.write_atomically(index_path, file.read())
        modified_at = os.fstat(file.fileno()).st_mtime_ns
    os.utime(index_path, ns=(modified_at, modified_at))


def _remove_unborrowable_entries(store: ObjectStore, index: StoreIndex, head: str) -> None:
    """Keep only the entries of `index` whose blob is in `head` and is the file's exact content.

    A line-ending or `ident` conversion changes the size, so comparing sizes detects it.
    """

    def list_records(*arguments: str) -> list[str]:
        return _run_on_index(store, index.path, *arguments).split("\0")[:-1]

    git = store.repository
    removed_paths = {
        *list_records("diff-index", "-z", "--cached", "--name-only", "--no-renames", head, "--"),
        *list_records("ls-files", "-z", "--", ".", _FILTERED_FILES_PATHSPEC),
    }
    # Each record is `TAG MODE ID STAGE\tPATH`. Only an entry without flags has the tag H.
    records = list_records("ls-files", "-z", "-v", "--stage")
    sizes = git_objects.read_object_sizes(
        git, [record[9:49] for record in records], build_borrowing_env(store)
    )
    paths_by_modes: dict[tuple[str, int], list[str]] = {}
    root, prefix = f"{git.checkout_root}/", git.prefix
    for record, size in zip(records, sizes):
        path = record[52:]
        try:
            file_stat = os.lstat(root + path) if path.startswith(prefix) else None
        except OSError:
            file_stat = None
        if file_stat and record[0] == "H" and file_stat.st_size == size <= MAX_FILE_BYTES:
            paths_by_modes.setdefault((record[2:8], file_stat.st_mode), []).append(path)
        else:
            removed_paths.add(path)
    index.save_modes(_build_mode_table(paths_by_modes, len(prefix)))
    # In descending order, git moves the fewest entries.
    stdin = format_index_info(dict.fromkeys(sorted(removed_paths, reverse=True)))
    command, *options = UPDATE_INDEX_ARGUMENTS
    _run_on_index(store, index.path, command, "--force-write-index", *options, stdin=stdin)


def _build_mode_table(
    paths_by_modes: dict[tuple[str, int], list[str]], prefix_length: int
) -> dict[str, int]:
    """Return the table for `StoreIndex.save_modes`, from the paths by git mode and file mode."""
    modes: dict[str, int] = {}
    for (git_mode, file_mode), paths in sorted(paths_by_modes.items(), key=lambda i: -len(i[1])):
        is_symlink = file_mode & 0o170000 == SYMLINK_MODE
        mode = SYMLINK_MODE if is_symlink else file_mode & ~WINDOWS_MODE_MASK
        if modes.setdefault(f"/{git_mode}", mode) != mode:
            modes.update((path[prefix_length:], mode) for path in paths)
    return modes


def _run_on_index(store: ObjectStore, index_path: str, *arguments: str, stdin: bytes = b"") -> str:
    """Run git in the user's checkout root with the index `index_path`, and return its stdout.

    If git writes the index, it is neither split nor sparse.
    """
    options = [argument for setting in _PLAIN_INDEX_SETTINGS for argument in ("-c", setting)]
    options += ["-C", store.env["GIT_WORK_TREE"]]
    env = {"GIT_INDEX_FILE": index_path}
    return os.fsdecode(store.repository.run_checked(*options, *arguments, stdin=stdin, env=env))


def _pack_objects(store: ObjectStore, object_ids: list[str]) -> bool:
    """Copy `object_ids` into a new pack of `store`, and return whether that succeeded."""
    base_path = f"{store.directory}/objects/pack/pack"
    os.makedirs(os.path.dirname(base_path), exist_ok=True)
    status, pack_ids, _ = store.repository.run_unchecked(
        *("pack-objects", "-q", "--window=0", base_path),
        stdin="\n".join((*object_ids, "")).encode(),
        env=build_borrowing_env(store),
    )
    for pack_id in pack_ids.decode().split():
        store.added_bytes += os.path.getsize(f"{base_path}-{pack_id}.pack")
    return not status
