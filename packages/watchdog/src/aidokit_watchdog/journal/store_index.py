"""Compare the work tree with the index of the journal's repository, and update that index."""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.journal import git_objects
from aidokit_watchdog.journal.object_store import UNBORN_HEAD, FileVersion
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from aidokit_watchdog.journal.object_store import ObjectStore

UPDATE_INDEX_ARGUMENTS = ("update-index", "-z", "--replace", "--index-info")
_MAX_PATHSPECS = 50
_MAX_UNREFRESHED_ENTRIES = 200
"""Refreshing the index costs an `lstat` per file. The next checkpoint refreshes it anyway."""


class StoreIndex:
    """The index of `store`, and the file modes that an index cannot represent."""

    def __init__(self, store: ObjectStore) -> None:
        self._store, self.path = store, f"{store.directory}/index"
        self.is_head_stale = False
        """Whether the last `diff_work_tree` found that HEAD differs from the index."""
        self.skipped_paths: list[str] = []
        """The ignored paths and nested repositories that the last `diff_work_tree` found."""
        self._modes: dict[str, int] | None = None

    def diff_work_tree(self) -> dict[str, FileVersion | None]:
        """Return the indexed version of each file that differs from the index."""
        options = ("--porcelain=v2", "-z", "-uall", "--ignored=matching", "--no-renames", "--", ".")
        self.skipped_paths = []
        prefix_length = len(self._store.repository.prefix)
        versions: dict[str, FileVersion | None] = {}
        for record in os.fsdecode(self._run_with_borrowed_trees("status", *options)).split("\0")[
            :-1
        ]:
            *fields, path = record.split(" ", 8 if record[0] == "1" else 1)
            path = path[prefix_length:]
            # An untracked path with a trailing slash is a nested repository.
            if record[0] == "!" or path.endswith("/"):
                self.skipped_paths += [path] if path else []
            elif record[0] == "?":
                versions.setdefault(path, None)
            elif record[0] == "1":
                self.is_head_stale |= fields[1][0] != "."
                if fields[1][1] != ".":
                    versions[path] = self._build_version(path, fields[4], fields[7])
        return versions

    def read_outdated_versions(self, paths: Collection[str]) -> dict[str, FileVersion]:
        """Return the indexed version of each of `paths` that may have changed since it was indexed.

        Git runs only if there is such a path.
        """
        store = self._store
        indexed_at = os.stat(self.path).st_mtime_ns - filesystem.TIMESTAMP_RESOLUTION_NANOSECONDS
        changed_paths = [p for p in paths if _read_ctime(store.get_absolute_path(p)) >= indexed_at]
        if not changed_paths:
            return {}
        if len(changed_paths) > _MAX_PATHSPECS:
            return {p: version for p, version in self.read_versions().items() if p in paths}
        content = filesystem.read_bytes(self.path) or b""
        if content[7:8] != b"\4":  # only version 4 compresses the paths
            changed_paths = [p for p in changed_paths if os.fsencode(f"{p}\0") in content]
        versions = self.read_versions(changed_paths) if changed_paths else {}
        return {path: versions[path] for path in changed_paths if path in versions}

    def read_versions(self, paths: Collection[str] = ()) -> dict[str, FileVersion]:
        """Return the version of each indexed file at `paths`, by default of all."""
        pathspecs = (f":(literal){path}" for path in paths)
        output = self._store.run_git("ls-files", "-z", "--stage", "--", *pathspecs)
        records = os.fsdecode(output).split("\0")[:-1]
        return {
            path: self._build_version(path, *entry.split()[:2])
            for entry, _, path in (record.partition("\t") for record in records)
        }

    def update_versions(self, versions: dict[str, FileVersion | None]) -> None:
        """Write `versions` to the index. None removes a path."""
        if not (versions or self.is_head_stale) and os.path.exists(self.path):
            return
        store, prefix = self._store, self._store.repository.prefix
        modes = {path: mode for path, mode in self._load_modes().items() if path not in versions}
        for path, version in versions.items():
            if version and version.mode != modes.get(f"/{version.git_mode:o}", version.git_mode):
                modes[path] = version.mode
        self.save_modes(modes)
        filesystem.remove_file(f"{self.path}.lock")  # stale, from a killed hook
        stdin = format_index_info({prefix + path: version for path, version in versions.items()})
        store.run_git("-C", store.env["GIT_WORK_TREE"], *UPDATE_INDEX_ARGUMENTS, stdin=stdin)
        if len(versions) > _MAX_UNREFRESHED_ENTRIES:
            store.repository.run_unchecked("update-index", "-q", "--refresh", env=store.env)
        self.write_head()

    def write_head(self) -> None:
        """Commit the index, because `git status` also compares the index with HEAD.

        Only the root tree is always stored, since git skips a subtree that the index has cached.
        """
        store, identity = self._store, b"aidokit <> 0 +0000"
        tree_id = self._run_with_borrowed_trees("write-tree", "--missing-ok").strip()
        tree = self._run_with_borrowed_trees("cat-file", "tree", tree_id.decode())
        store.write_object(b"tree", tree)
        commit = b"tree %b\nauthor %b\ncommitter %b\n\nFiles\n" % (tree_id, identity, identity)
        commit_id = store.write_object(b"commit", commit)
        filesystem.write_atomically(f"{store.directory}/HEAD", f"{commit_id}\n")
        self.is_head_stale = False

    def repair_repository(self) -> None:
        """Reset everything except the index that can make `diff_work_tree` fail."""
        filesystem.remove_file(f"{self._store.directory}/config")
        filesystem.write_atomically(f"{self._store.directory}/HEAD", UNBORN_HEAD)
        self._store.create_repository()
        git_objects.remove_damaged_objects(self._store.directory)

    def clear(self) -> None:
        """Remove all entries."""
        filesystem.remove_file(self.path)
        filesystem.remove_file(f"{self.path}.lock")
        filesystem.write_atomically(f"{self._store.directory}/HEAD", UNBORN_HEAD)
        self.save_modes({})

    def save_modes(self, modes: dict[str, int]) -> None:
        """Replace the file modes. The index has only two, but a private file must stay private.

        A key of `modes` is a path, or `/GIT_MODE` for the default of the files with that git mode.
        """
        self._modes = modes
        filesystem.write_atomically(f"{self._store.directory}/modes.json", fastjson.dumps(modes))

    def _run_with_borrowed_trees(self, *arguments: str) -> bytes:
        return self._store.repository.run_checked(*arguments, env=build_borrowing_env(self._store))

    def _load_modes(self) -> dict[str, int]:
        if self._modes is None:
            try:
                text = filesystem.read_text(f"{self._store.directory}/modes.json")
                self._modes = fastjson.loads(text or "")
            except ValueError:
                self._modes = {}
        return self._modes

    def _build_version(self, path: str, git_mode: str, blob_id: str) -> FileVersion:
        modes = self._load_modes()
        return FileVersion(modes.get(path, modes.get(f"/{git_mode}", int(git_mode, 8))), blob_id)


def build_borrowing_env(store: ObjectStore) -> dict[str, str]:
    """Return the environment of `store`, with the user's object directory as an alternate."""
    return git_objects.add_alternate(store.env, store.repository.get_common_directory() or "")


def _read_ctime(path: str) -> float:
    """Return when `path` last changed, in nanoseconds, or infinity if it is missing."""
    try:
        status = os.lstat(path)
    except OSError:
        return float("inf")
    # On Windows, `st_ctime_ns` is the creation time.
    return max(status.st_ctime_ns, status.st_mtime_ns)


def format_index_info(versions: dict[str, FileVersion | None]) -> bytes:
    """Format `versions` as the input of `UPDATE_INDEX_ARGUMENTS`.

    Removals come first, because a directory may have become a file.
    """
    records = [f"0 {'0' * 40}\t{path}\0" for path, version in versions.items() if version is None]
    records += [
        f"{v.git_mode:o} {v.blob_id}\t{path}\0" for path, v in sorted(versions.items()) if v
    ]
    return os.fsencode("".join(records))
