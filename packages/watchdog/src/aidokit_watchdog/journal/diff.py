"""Represent a set of changed files with lazily read contents, independent of their source."""

from __future__ import annotations

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.system.renames import find_renames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping

    from aidokit_watchdog.journal.checkpoint import FileEdit
    from aidokit_watchdog.journal.object_store import FileVersion, ObjectStore

    ContentsByPath = dict[str, tuple[bytes | None, bytes | None]]


class FileContent:
    """A file's git `mode`, such as "100644", and its `data`. A symlink's data is its target."""

    __slots__ = ("data", "mode")

    def __init__(self, mode: str, data: bytes) -> None:
        self.mode, self.data = mode, data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileContent) and (self.mode, self.data) == (other.mode, other.data)


def read_stored_files(
    store: ObjectStore, versions: Mapping[str, FileVersion | None]
) -> dict[str, FileContent | None]:
    """Return the content of each of `versions` by path. Raise if `store` lacks one."""
    store.prefetch_blobs(versions.values())
    files: dict[str, FileContent | None] = dict.fromkeys(versions)
    for path, version in versions.items():
        if version:
            data = store.get_prefetched_content(version)
            if data is None:
                message = f"the journal lacks the content of an earlier version of {path}"
                raise AidokitError("CORRUPT_STATE", message, "`log PATH` lists its versions.")
            files[path] = FileContent(f"{version.git_mode:o}", data)
    return files


class Diff:
    """A set of changed files.

    `status_by_path` has A, D or M for each file. `read_contents` returns the contents of the given
    paths before and after the change. `read_originals` returns their complete versions before the
    change, with None for an added file, and raises AidokitError if one is unavailable.
    """

    def __init__(
        self,
        status_by_path: dict[str, str],
        read_contents: Callable[[Collection[str]], ContentsByPath],
        read_originals: Callable[[Collection[str]], dict[str, FileContent | None]],
    ) -> None:
        self.status_by_path = status_by_path
        self.read_contents, self.read_originals = read_contents, read_originals
        self._renames: dict[str, str] | None = None

    @classmethod
    def from_edits(cls, store: ObjectStore, edits: dict[str, FileEdit]) -> Diff:
        """Return the diff of `edits`, whose contents are in `store`."""

        def read_contents(paths: Collection[str]) -> ContentsByPath:
            versions = [v for path in paths for v in (edits[path].before, edits[path].after) if v]
            large_blob_ids = store.find_large_blobs(versions)
            store.prefetch_blobs(v for v in versions if v.blob_id not in large_blob_ids)

            def read_version(version: FileVersion | None) -> bytes | None:
                # Its id still identifies a large file after a rename, and needs no memory.
                if version and version.blob_id in large_blob_ids:
                    return version.blob_id.encode()
                return store.read_content(version)

            return {
                path: (read_version(edits[path].before), read_version(edits[path].after))
                for path in paths
            }

        return cls(
            {path: edit.status for path, edit in edits.items()},
            read_contents,
            lambda paths: read_stored_files(store, {path: edits[path].before for path in paths}),
        )

    @property
    def renames(self) -> dict[str, str]:
        """The new path of each renamed file, by old path."""
        if self._renames is None:
            deleted_paths, added_paths = (
                [p for p in self.status_by_path if self.status_by_path[p] == status]
                for status in "DA"
            )
            contents = (
                self.read_contents([*deleted_paths, *added_paths])
                if deleted_paths and added_paths
                else {}
            )
            self._renames = find_renames(
                {path: contents[path][0] or b"" for path in deleted_paths if contents},
                {path: contents[path][1] or b"" for path in added_paths if contents},
            )
        return self._renames
