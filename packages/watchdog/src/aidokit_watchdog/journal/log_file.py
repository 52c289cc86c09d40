"""Read and write the journal's log, a JSON Lines file. Reads start at its end."""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.journal.models import JournalEntry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_FIRST_BLOCK_BYTES = 32_768


def serialize_entries(entries: Iterable[JournalEntry]) -> bytes:
    """Serialize `entries` as JSON Lines."""
    return "".join(f"{fastjson.dumps(entry.as_json())}\n" for entry in entries).encode()


def append_entries(log_path: str, log_size: int, entries: Iterable[JournalEntry]) -> int:
    """Write `entries` after the first `log_size` bytes of the log, and return its new size."""
    with open(log_path, "ab") as log_file:
        if log_file.tell() < log_size:  # the log was truncated, so end its incomplete line
            log_file.write(b"\n")
        else:
            log_file.truncate(log_size)
        log_file.write(serialize_entries(entries))
    return os.path.getsize(log_path)


def iterate_entries(log_path: str, log_size: int, path: str = "") -> Iterator[JournalEntry]:
    """Yield the entries in the first `log_size` bytes of the log, newest first.

    With `path`, skip the entries that cannot affect that file or directory, without parsing them.
    """
    path_prefix = fastjson.dumps(path).encode()[:-1]
    for line in _iterate_lines_backwards(log_path, log_size):
        if path and not (path_prefix in line or b'"confirms"' in line or b'"reverses"' in line):
            continue
        if entry := _parse_line(line):  # skip a corrupt line, and read the others
            yield entry


def count_unreadable_lines(log_path: str, log_size: int) -> int:
    """Return the number of lines that `iterate_entries` skips as corrupt."""
    return sum(not _parse_line(line) for line in _iterate_lines_backwards(log_path, log_size))


def _parse_line(line: bytes) -> JournalEntry | None:
    try:
        return JournalEntry.from_json(fastjson.loads(line.decode()))
    except (ValueError, TypeError, AttributeError):
        return None


def _iterate_lines_backwards(log_path: str, end: int) -> Iterator[bytes]:
    """Yield the lines before the offset `end`. Blocks double in size, so the time is linear."""
    if not os.path.exists(log_path):
        return
    with open(log_path, "rb") as log_file:
        block_size, partial_line = _FIRST_BLOCK_BYTES, b""
        while end:
            start = max(0, end - block_size)
            log_file.seek(start)
            lines = (log_file.read(end - start) + partial_line).split(b"\n")
            partial_line = lines.pop(0) if start else b""
            yield from filter(None, reversed(lines))
            end, block_size = start, block_size * 2
