"""Write and read the event log: one JSON line per event, rotated between two files."""

from __future__ import annotations

import os
import time

from aidokit_watchdog import fastjson
from aidokit_watchdog.system import filesystem, secrets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENT_LOG_DIRECTORY = "agent-artifacts/monitoring"
MAX_LOG_BYTES = 4_000_000
MAX_EXCERPT_LENGTH = 400
_LOG_FILE_NAMES = ("events.jsonl", "events.1.jsonl")


def format_timestamp(seconds: float | None = None) -> str:
    """Format the Unix time `seconds`, by default the current time, as ISO 8601 in UTC."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def truncate_and_mask(text: str) -> str:
    """Return `text` as one line of at most `MAX_EXCERPT_LENGTH` characters, with secrets masked.

    Masking comes first, because a truncated token would not be recognized.
    """
    line = " ".join(secrets.mask_secrets(text[: MAX_EXCERPT_LENGTH * 10]).split())
    return line if len(line) <= MAX_EXCERPT_LENGTH else line[: MAX_EXCERPT_LENGTH - 3] + "..."


def append_event(root: str, kind: str, **fields: object) -> None:
    """Append an event of `kind` with the non-empty `fields`, and rotate the log if it is full."""
    header = {"at": format_timestamp(), "kind": kind}
    nonempty_fields = {name: value for name, value in fields.items() if value not in (None, "", [])}
    try:
        os.makedirs(f"{root}/{EVENT_LOG_DIRECTORY}", exist_ok=True)
        with open(
            f"{root}/{EVENT_LOG_DIRECTORY}/events.jsonl", "ab", opener=filesystem.open_private
        ) as stream:
            if os.name != "nt" and os.fstat(stream.fileno()).st_mode & 0o077:
                _restrict_permissions(root)
            stream.write(fastjson.dumps({**header, **nonempty_fields}).encode() + b"\n")
            is_full = stream.tell() > MAX_LOG_BYTES
    except OSError as error:
        if filesystem.is_out_of_space(error):
            return  # do not block a call that may free disk space
        raise
    if is_full:
        filesystem.replace_file(
            f"{root}/{EVENT_LOG_DIRECTORY}/events.jsonl",
            f"{root}/{EVENT_LOG_DIRECTORY}/events.1.jsonl",
        )


def _restrict_permissions(root: str) -> None:
    """Make the existing log files under `root` accessible only to their owner."""
    for file_name in _LOG_FILE_NAMES:
        try:
            os.chmod(f"{root}/{EVENT_LOG_DIRECTORY}/{file_name}", 0o600)
        except OSError:
            continue  # the file is missing or another user's, or the file system has no modes


def read_events(root: str, max_bytes: int = 2 * MAX_LOG_BYTES) -> list[dict[str, Any]]:
    """Return the events in the last `max_bytes` of each log file that is needed, oldest first."""
    data = b""
    for file_name in _LOG_FILE_NAMES:
        path = f"{root}/{EVENT_LOG_DIRECTORY}/{file_name}"
        if len(data) < max_bytes and os.path.isfile(path):
            with open(path, "rb") as stream:
                stream.seek(max(0, os.path.getsize(path) - max_bytes))
                data = stream.read() + data
    events = []
    for line in filesystem.decode_utf8(data).splitlines():
        try:
            events.append(fastjson.loads(line))
        except ValueError:
            continue  # truncated by the seek or by a killed process
    return [event for event in events if isinstance(event, dict)]
