"""Read, replace and lock files."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    T = TypeVar("T")

TIMESTAMP_RESOLUTION_NANOSECONDS = 2_000_000_000
"""The coarsest of any file system. A younger file can be rewritten and keep its timestamps."""
_IS_WINDOWS = sys.platform == "win32"
_RETRY_TIMEOUT_SECONDS = 3
_RETRY_INTERVAL_SECONDS = 0.005


def _retry_while_locked(action: Callable[[], T], path: str, *, is_write: bool = True) -> T:
    """Call `action`, retrying while Windows denies access because another process has `path` open.

    Windows also refuses to replace or delete a read-only file, so the flag is cleared if
    `is_write`. For a directory, IsADirectoryError is raised.
    """
    deadline = time.monotonic() + _RETRY_TIMEOUT_SECONDS
    while True:
        try:
            return action()
        except PermissionError as error:
            if not _IS_WINDOWS or time.monotonic() > deadline:
                raise
            if os.path.isdir(path):
                raise IsADirectoryError(*error.args, path) from None
        if is_write and os.path.isfile(path) and not os.access(path, os.W_OK):
            os.chmod(path, 0o666)
        time.sleep(_RETRY_INTERVAL_SECONDS)


def read_bytes(path: str) -> bytes | None:
    """Return the content of `path`, or None if it is not a file."""
    try:
        with _retry_while_locked(lambda: open(path, "rb"), path, is_write=False) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def decode_utf8(data: bytes) -> str:
    """Decode `data` as UTF-8, replacing invalid bytes and removing a byte order mark."""
    # The utf-8-sig codec would be one more import.
    return data.decode("utf-8", "replace").removeprefix("\ufeff")


def read_text(path: str) -> str | None:
    """Return the UTF-8 text of `path`, or None if it is not a file."""
    data = read_bytes(path)
    return None if data is None else decode_utf8(data)


def read_small_text(path: str) -> str | None:
    """Return the text of `path` with LF line endings, or None unless it is a file of up to 1 MB."""
    try:
        is_small = os.path.isfile(path) and os.path.getsize(path) <= 1_000_000
        return (read_text(path) or "").replace("\r\n", "\n") if is_small else None
    except OSError:
        return None


def write_atomically(path: str, content: str | bytes) -> None:
    """Write `content` to `path` atomically, preserving the mode of an existing file."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    temp_path = f"{path}.{os.getpid()}.tmp"
    try:
        with open(temp_path, "wb") as file:
            file.write(content.encode("utf-8", "replace") if isinstance(content, str) else content)
        if os.path.isfile(path):
            os.chmod(temp_path, os.stat(path).st_mode)
        replace_file(temp_path, path)
    except OSError:
        remove_file(temp_path)
        raise


def open_private(path: str, flags: int) -> int:
    """Open `path` with `flags`, creating it with mode 0600. Pass this as `opener` to `open`."""
    return os.open(path, flags, 0o600)


def replace_file(source: str, path: str) -> None:
    """Rename `source` to `path`, replacing any existing file."""
    _retry_while_locked(lambda: os.replace(source, path), path)


def remove_file(path: str) -> None:
    """Delete the file `path`, if it exists."""
    try:
        _retry_while_locked(lambda: os.remove(path), path)
    except (FileNotFoundError, NotADirectoryError):
        pass


def get_stat_signature(path: str) -> str:
    """Return a string that changes whenever `path` is written, or "" if it does not exist."""
    try:
        file_stat = os.lstat(path)
    except OSError:
        return ""
    return f"{file_stat.st_size} {file_stat.st_mtime_ns} {file_stat.st_ctime_ns} {file_stat.st_ino}"


def is_signature_stable(signature: str) -> bool:
    """Return whether the next write is certain to change the file's stat `signature`."""
    changed_at = max(map(int, signature.split()[1:3]), default=0)
    return time.time_ns() - changed_at > TIMESTAMP_RESOLUTION_NANOSECONDS


def is_out_of_space(error: BaseException) -> bool:
    """Return whether `error` reports a full disk, an exceeded quota or a file size limit."""
    import errno

    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class FileLock:
    """An exclusive inter-process lock, which is released when its holder exits."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        if sys.platform == "win32":
            import errno
            import msvcrt

            # The blocking mode retries only once per second, and fails after ten attempts.
            while True:
                try:
                    msvcrt.locking(self._descriptor, msvcrt.LK_NBLCK, 1)
                    break
                except OSError as error:
                    # Any other error means that the lock is held. Wine sets no errno for that.
                    if error.errno in (errno.EBADF, errno.EINVAL):
                        raise
                    time.sleep(_RETRY_INTERVAL_SECONDS)
        else:
            import fcntl

            fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(self._descriptor, msvcrt.LK_UNLCK, 1)  # closing releases it with a delay
        os.close(self._descriptor)
