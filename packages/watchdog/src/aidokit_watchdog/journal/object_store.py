"""Store file contents byte for byte in a git repository that only the journal uses."""

from __future__ import annotations

import os
import stat
import zlib

from aidokit_watchdog.journal import git_objects
from aidokit_watchdog.system import filesystem, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import BinaryIO

    from aidokit_watchdog.journal.pack_recovery import RecoveredObjects
    from aidokit_watchdog.system.git import Git

MAX_FILE_BYTES = 100_000_000
SYMLINK_MODE = stat.S_IFLNK
MAX_LOOSE_OBJECTS = 100
MAX_BUFFERED_BYTES = 32_000_000
WINDOWS_MODE_MASK = 0o133 if os.name == "nt" else 0
"""The mode bits that Python synthesizes on Windows, and git does not."""
UNBORN_HEAD = "ref: refs/heads/none\n"
_LARGE_FILE_BYTES = 10_000_000
_MAX_LOOSE_LOOKUPS = 1000
"""More blobs than this are probably packed, so git is asked for them first."""
_RAW_GIT_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_INHERITED_CONFIG_PATTERN = r"^core\.(excludesfile|filemode|longpaths|precomposeunicode|symlinks)$"
_GIT_CONFIG = """[core]
repositoryformatversion = 0
bare = false
compression = 1
fsmonitor = false
hooksPath = no-hooks
ignoreCase = false
sparseCheckout = false
splitIndex = false
untrackedCache = false
[gc]
auto = 0
"""


class FileVersion:
    """The mode and content id of a file.

    As in git, a symlink's content is its target path.

    For a file whose content is not stored, `blob_id` is `~SIZE@MTIME`.
    """

    __slots__ = ("blob_id", "mode")

    def __init__(self, mode: int, blob_id: str) -> None:
        self.mode, self.blob_id = mode, blob_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileVersion) and (self.mode, self.blob_id) == (
            other.mode,
            other.blob_id,
        )

    @property
    def is_stored(self) -> bool:
        """Whether the content is in the object store."""
        return not self.blob_id.startswith("~")

    @property
    def git_mode(self) -> int:
        """The mode as git's index represents it."""
        return (
            SYMLINK_MODE
            if self.mode == SYMLINK_MODE
            else 0o100755
            if self.mode & 0o100
            else 0o100644
        )


def serialize_version(version: FileVersion | None) -> str:
    """Format `version` as `MODE BLOB_ID`, or as "" for None."""
    return f"{version.mode:o} {version.blob_id}" if version else ""


def parse_version(text: str) -> FileVersion | None:
    """Parse `text` from `serialize_version`."""
    mode, _, blob_id = text.partition(" ")
    return FileVersion(int(mode, 8), blob_id) if text else None


class ObjectStore:
    """The journal's git object database. Unless it is `writable`, added blobs stay in memory."""

    def __init__(self, directory: str, repository: Git, writable: bool) -> None:
        self.directory, self.repository, self.is_writable = directory, repository, writable
        self.added_bytes = 0
        self.recovered_objects: RecoveredObjects | None = None
        self._buffered_blobs: dict[str, bytes] = {}
        self._buffered_bytes = 0
        self._blob_cache: dict[str, bytes] = {}
        self._hashed_files: dict[str, tuple[str, int]] = {}
        """The path and size of each file that a read-only store reads on demand, by blob id."""
        self.env = {
            "GIT_DIR": directory,
            "GIT_WORK_TREE": repository.checkout_root or "",
            "GIT_INDEX_FILE": f"{directory}/index",
            "GIT_OBJECT_DIRECTORY": f"{directory}/objects",
            "GIT_OPTIONAL_LOCKS": str(int(writable)),
        }

    def create_repository(self) -> None:
        """Create each missing part of the store's git repository."""
        directory = self.directory
        for subdirectory in ("objects", "refs"):
            if not os.path.isdir(f"{directory}/{subdirectory}"):
                os.makedirs(directory, 0o700, exist_ok=True)  # it holds copies of private files
                os.makedirs(f"{directory}/{subdirectory}", exist_ok=True)
        for name, content in (("HEAD", UNBORN_HEAD), ("info/attributes", _RAW_GIT_ATTRIBUTES)):
            if not os.path.exists(f"{directory}/{name}"):
                filesystem.write_atomically(f"{directory}/{name}", content)
        if not os.path.exists(f"{directory}/config"):
            self._write_config()

    def _write_config(self) -> None:
        user_config = (
            self.repository.try_run("config", "-z", "--get-regexp", _INHERITED_CONFIG_PATTERN)
            or b""
        )
        lines = ["[core]"]
        for key, _, value in (
            record.partition("\n")
            for record in filesystem.decode_utf8(user_config).split("\0")[:-1]
        ):
            escaped_value = value.replace("\\", "\\\\").replace('"', '\\"')
            lines.append(f'{key[5:]} = "{escaped_value}"')
        filesystem.write_atomically(
            f"{self.directory}/config", _GIT_CONFIG + "\n".join(lines) + "\n"
        )

    def run_git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run git with `arguments` in the store's repository, and return its stdout."""
        return self.repository.run_checked(*arguments, stdin=stdin, env=self.env)

    def get_absolute_path(self, path: str) -> str:
        """Return the absolute form of the journal's `path`, which is absolute if it is outside."""
        return path if os.path.isabs(path) else f"{self.repository.root}/{path}"

    def get_canonical_path(self, path: str) -> str:
        """Return the journal's `path` in the letter case that it has on disk."""
        if not self.repository.matcher.ignores_case:
            return path
        root = self.repository.root
        return (
            paths.get_relative_path(paths.canonicalize_case(self.get_absolute_path(path)), root)
            or path
        )

    def is_alias(self, path: str) -> bool:
        """Return whether `path` has a symlinked parent, or differs in case from the disk."""
        directory = path.rpartition("/")[0]
        while len(directory) > len(self.repository.root):
            if os.path.islink(directory):
                return True
            directory = directory.rpartition("/")[0]
        return self.repository.matcher.ignores_case and paths.canonicalize_case(path) != path

    def add_file(self, path: str, max_bytes: int = MAX_FILE_BYTES) -> FileVersion | None:
        """Return the current version of `path`, and store its content if it is within `max_bytes`.

        Return None for a directory, an alias or a missing file.
        """
        if self.is_alias(path):
            return None
        try:
            file_stat = os.lstat(path)
        except OSError:
            return None
        mode = SYMLINK_MODE if stat.S_ISLNK(file_stat.st_mode) else file_stat.st_mode
        if mode != SYMLINK_MODE and not stat.S_ISREG(mode):
            return None
        mode &= ~WINDOWS_MODE_MASK
        unstored_version = FileVersion(mode, f"~{file_stat.st_size}@{file_stat.st_mtime_ns}")
        if file_stat.st_size > max_bytes:
            return unstored_version
        try:
            if mode == SYMLINK_MODE:
                return FileVersion(mode, self.add_blob(os.readlink(os.fsencode(path))))
            file = open(path, "rb")  # noqa: SIM115 (`read_bytes` would wait for a locked file)
        except FileNotFoundError:
            return None
        except OSError:
            return unstored_version  # the file is unreadable
        with file:
            is_buffer_full = self._buffered_bytes > MAX_BUFFERED_BYTES
            if file_stat.st_size > _LARGE_FILE_BYTES or is_buffer_full:
                blob_id = self._stream_file(file, file_stat.st_size)
                return FileVersion(mode, blob_id) if blob_id else unstored_version
            try:
                content = file.read()
            except OSError:
                return unstored_version
        return FileVersion(mode, self.add_blob(content))

    def add_matching_file(self, path: str, blob_id: str) -> None:
        """Store the content of the regular file `path`, provided that its id is `blob_id`."""
        try:
            if not os.path.isfile(path) or (size := os.path.getsize(path)) > MAX_FILE_BYTES:
                return
            with open(path, "rb") as file:
                is_match = git_objects.stream_blob(file, size) == blob_id
        except OSError:
            return
        if is_match:
            self.add_file(path)

    def _stream_file(self, file: BinaryIO, size: int) -> str | None:
        """Store `size` bytes of `file` unbuffered. Return their blob id, or None on failure."""
        temp_path = f"{self.directory}/objects/blob.{os.getpid()}.tmp"
        try:
            if not self.is_writable:
                if blob_id := git_objects.stream_blob(file, size):
                    self._hashed_files[blob_id] = (file.name, size)
                return blob_id
            with open(temp_path, "wb") as output:
                blob_id = git_objects.stream_blob(file, size, output)
            if blob_id:
                path = git_objects.get_loose_path(self.directory, blob_id)
                self.added_bytes += 0 if os.path.exists(path) else os.path.getsize(temp_path)
                os.makedirs(os.path.dirname(path), exist_ok=True)
                filesystem.replace_file(temp_path, path)
            return blob_id
        except OSError:
            return None  # the file is unreadable, or the disk has no space for it
        finally:
            if self.is_writable:
                filesystem.remove_file(temp_path)

    def add_blob(self, content: bytes) -> str:
        """Buffer `content` for writing, and return its blob id."""
        blob_id = compute_blob_id(content)
        if blob_id not in self._buffered_blobs:
            self._buffered_blobs[blob_id] = content
            self._buffered_bytes += len(content)
        if self._buffered_bytes > MAX_BUFFERED_BYTES:
            self.flush()
        return blob_id

    def flush(self) -> None:
        """Write the buffered blobs.

        Many become one pack; a few become loose objects, which avoids running git.
        """
        if not (self.is_writable and self._buffered_blobs):
            return
        intact_blobs: dict[str, bytes] = {}
        if len(self._buffered_blobs) > MAX_LOOSE_OBJECTS:
            stream = (b"blob\ndata %d\n%b\n" % (len(c), c) for c in self._buffered_blobs.values())
            self.run_git("fast-import", "--quiet", "--depth=0", stdin=b"".join(stream))
            self.added_bytes += self._buffered_bytes
            # Git skips an object that it already has, even if that copy is damaged.
            intact_blobs = git_objects.read_blobs(self.repository, self._buffered_blobs, self.env)
        for blob_id in self._buffered_blobs.keys() - intact_blobs.keys():
            self.write_object(b"blob", self._buffered_blobs[blob_id])
        self._blob_cache, self._buffered_blobs, self._buffered_bytes = self._buffered_blobs, {}, 0

    def write_object(self, kind: bytes, content: bytes) -> str:
        """Write `content` as a loose object of type `kind`, and return its id.

        An existing object is overwritten only if it is damaged.
        """
        object_id = git_objects.compute_object_id(kind, content)
        if git_objects.read_loose_object(self.directory, object_id) is None:
            compressed = zlib.compress(b"%b %d\0%b" % (kind, len(content), content), 1)
            path = git_objects.get_loose_path(self.directory, object_id)
            filesystem.write_atomically(path, compressed)
            self.added_bytes += max(len(compressed), 4096)
        return object_id

    def find_large_blobs(self, versions: Iterable[FileVersion | None]) -> set[str]:
        """Return the blob ids of the `versions` that are unstored or too large to compare."""
        sizes, packed_ids = {}, []
        for version in filter(None, versions):
            blob_id = version.blob_id
            if not version.is_stored:
                sizes[blob_id] = MAX_FILE_BYTES
            elif blob_id in self._buffered_blobs:
                sizes[blob_id] = len(self._buffered_blobs[blob_id])
            elif blob_id in self._blob_cache:
                sizes[blob_id] = len(self._blob_cache[blob_id])
            elif blob_id in self._hashed_files:
                sizes[blob_id] = self._hashed_files[blob_id][1]
            elif (size := git_objects.read_loose_size(self.directory, blob_id)) is not None:
                sizes[blob_id] = size
            else:
                packed_ids.append(blob_id)
        packed_sizes = git_objects.read_object_sizes(self.repository, packed_ids, self.env)
        sizes.update(zip(packed_ids, packed_sizes))
        return {blob_id for blob_id, size in sizes.items() if size > _LARGE_FILE_BYTES}

    def prefetch_blobs(self, versions: Iterable[FileVersion | None]) -> None:
        """Cache the intact contents of `versions`, so that `read_content` needs no git call."""
        blob_ids, packed_ids = {v.blob_id for v in versions if v and v.is_stored}, []
        if len(blob_ids) > _MAX_LOOSE_LOOKUPS:
            unread_ids = blob_ids.difference(self._blob_cache, self._buffered_blobs)
            self._blob_cache.update(git_objects.read_blobs(self.repository, unread_ids, self.env))
        for blob_id in blob_ids:
            if blob_id in self._blob_cache or blob_id in self._buffered_blobs:
                continue
            content = self._read_unpacked_blob(blob_id)
            if content is None:
                packed_ids.append(blob_id)
            else:
                self._blob_cache[blob_id] = content
        contents = git_objects.read_blobs(self.repository, packed_ids, self.env)
        if len(contents) < len(packed_ids) and self.recover_packs():
            contents = git_objects.read_blobs(self.repository, packed_ids, self.env)
        self._blob_cache.update(contents)

    def recover_packs(self) -> bool:
        """Make the intact objects of damaged packs readable, once. Return whether there are any."""
        if self.recovered_objects is not None:
            return False
        from aidokit_watchdog.journal.pack_recovery import RecoveredObjects

        self.recovered_objects = RecoveredObjects(self.repository, self.env)
        if directory := self.recovered_objects.directory:
            self.env = git_objects.add_alternate(self.env, directory)
        return bool(directory)

    def _read_unpacked_blob(self, blob_id: str) -> bytes | None:
        if blob_id in self._hashed_files:
            content = filesystem.read_bytes(self._hashed_files[blob_id][0])
            if content is not None and compute_blob_id(content) == blob_id:
                return content
        return git_objects.read_loose_object(self.directory, blob_id)

    def read_content(self, version: FileVersion | None) -> bytes | None:
        """Return the content of `version`, or None if it is not stored or is damaged."""
        if version is None:
            return None
        self.prefetch_blobs([version])
        return self.get_prefetched_content(version)

    def is_unwritten(self, blob_id: str) -> bool:
        """Return whether `blob_id` was added, but git cannot read it from this store yet."""
        return blob_id in self._buffered_blobs or blob_id in self._hashed_files

    def get_prefetched_content(self, version: FileVersion) -> bytes | None:
        """Return the content of `version` if it is in memory. A missing blob costs no git call."""
        return self._buffered_blobs.get(version.blob_id, self._blob_cache.get(version.blob_id))


def compute_blob_id(content: bytes) -> str:
    """Return the id that git gives a blob with `content`."""
    return git_objects.compute_object_id(b"blob", content)
