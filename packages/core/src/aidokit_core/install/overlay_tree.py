"""Provide an in-memory overlay of planned changes on the project's files; write nothing."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from aidokit_core.errors import AidokitError
from aidokit_core.merge.text import decode_text, encode_text

MAX_FILE_BYTES = 10_000_000
_SIMPLE_NAME_PATTERN = re.compile(r"\w[\w.-]*")


class PlannedFileChange(NamedTuple):
    """A planned change to one file. `before` or `after` is None if the file is absent."""

    path: str
    before: bytes | None
    after: bytes | None
    mode: int | None = None

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "modify"


def get_parent_directories(paths: Iterable[str]) -> set[str]:
    """Return all ancestor directories of `paths`, excluding the root."""
    return {path[:index] for path in paths for index, char in enumerate(path) if char == "/"}


class OverlayTree:
    """The project's files with planned changes applied in memory.

    Symlinks are resolved, so that each file has one path and no write escapes the project.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._real_path_cache: dict[str, str | None] = {}
        self._disk_cache: dict[str, bytes | None] = {}
        self._planned_files: dict[str, tuple[bytes | None, int | None]] = {}

    @cached_property
    def _real_root(self) -> str:
        return os.path.realpath(self.root)

    @property
    def name(self) -> str:
        return os.fsencode(os.path.basename(self._real_root)).decode(errors="replace")

    def find_real_path(self, path: str) -> str | None:
        """Return `path` with symlinks resolved, or None if it resolves outside the project."""
        if path not in self._real_path_cache:
            self._real_path_cache[path] = self._resolve_symlinks(path)
        return self._real_path_cache[path]

    def resolve_project_path(self, path: str) -> str:
        """Return `path` with symlinks resolved, and raise if it resolves outside the project."""
        real_path = self.find_real_path(path)
        if real_path is None:
            hint = "Replace the symlink with its target, or remove it."
            raise AidokitError(
                "CONFIG_INVALID", "this resolves outside the project", hint, path=path
            )
        return real_path

    def read_bytes(self, path: str) -> bytes | None:
        """Return the planned or on-disk content of `path`, or None if the file is absent."""
        path = self.find_real_path(path) or path
        return (
            self._planned_files[path][0]
            if path in self._planned_files
            else self._read_from_disk(path)
        )

    def read_text(self, path: str) -> str | None:
        """Return the decoded content of `path`, or None if the file is absent."""
        data = self.read_bytes(path)
        return None if data is None else decode_text(data)

    def write_file(self, path: str, content: str | bytes | None, mode: int | None = None) -> None:
        """Plan to write `content` to `path`, or to delete it if `content` is None.

        `mode` applies only to a new file.
        """
        data = encode_text(content) if isinstance(content, str) else content
        path = self.resolve_project_path(path)
        if data is not None and (conflicting_path := self.find_conflicting_path(path)):
            required_type = "a file" if conflicting_path == path else "a directory"
            message = f"path conflict: aidokit needs {required_type} of this name"
            raise AidokitError(
                "CONFIG_INVALID", message, "Move or delete it.", path=conflicting_path
            )
        self._planned_files[path] = (data, mode)

    def find_conflicting_path(self, path: str) -> str | None:
        """Return `path` if it exists as a non-file, or an ancestor that is a file, else None."""
        if self._read_from_disk(path) is None and os.path.exists(f"{self.root}/{path}"):
            return path
        return next(
            (f for f in get_parent_directories([path]) if self.read_bytes(f) is not None), None
        )

    def list_changes(self) -> list[PlannedFileChange]:
        """Return the planned changes that differ from the disk, sorted by path."""
        return [
            PlannedFileChange(path, self._read_from_disk(path), content, mode)
            for path, (content, mode) in sorted(self._planned_files.items())
            if content != self._read_from_disk(path)
        ]

    def _resolve_symlinks(self, path: str) -> str | None:
        if "\0" in path:
            return None
        root, (parent, _, name) = os.path.join(self._real_root, ""), path.rpartition("/")
        # Fast path: most files do not exist yet, and their parent directory is already resolved.
        real_parent = (
            self.find_real_path(parent) if parent and _SIMPLE_NAME_PATTERN.fullmatch(name) else None
        )
        if real_parent and not os.path.lexists(f"{root}{real_parent}/{name}"):
            return f"{real_parent}/{name}"
        target = os.path.realpath(self.root / path)
        # realpath leaves a link unresolved only when the links form a loop.
        if not target.startswith(root) or os.path.islink(target):
            return None
        parts = target.removeprefix(root).split(os.sep)
        return None if ".git" in map(str.lower, parts) else "/".join(parts)

    def _read_from_disk(self, path: str) -> bytes | None:
        if path not in self._disk_cache:
            file = f"{self.root}/{path}"  # pathlib would triple the cost of a file that is absent
            is_file = os.path.isfile(file)
            is_managed = path.startswith((".aido/", "agent-artifacts/"))
            if is_file and not is_managed and os.path.getsize(file) > MAX_FILE_BYTES:
                message = f"over {MAX_FILE_BYTES // 1_000_000} MB, which is too large to merge into"
                raise AidokitError("INPUT_TOO_LARGE", message, "Move it aside.", path=path)
            self._disk_cache[path] = Path(file).read_bytes() if is_file else None
        return self._disk_cache[path]
