"""Define the `transcripts` protocol, by which an adapter reads and resumes CLI sessions."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Protocol

__all__ = ["Message", "Session", "Transcripts", "first_row", "rows", "seconds", "text_of"]

MAX_LINE_BYTES = 8_000_000
_LINE_PREFIX_BYTES = 4096
_LINE_PARSE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Session:
    """A conversation stored by a CLI. `updated` is in seconds since the epoch."""

    id: str
    cwd: Path
    path: Path
    """The transcript file."""
    updated: float


@dataclass(frozen=True, slots=True)
class Message:
    """A message in a session. `at` is in seconds since the epoch."""

    speaker: Literal["person", "agent", "unread"]
    """The author; `unread` marks a line that may be a message but is too long to parse."""
    text: str
    at: float


class Transcripts(Protocol):
    """An adapter's `transcripts` extension, with read-only access to the CLI's files.

    Two attributes are optional. `forgets_hooks` is true if a resumed session loses the context that
    hooks added. `prompt_bytes` is the maximum prompt size, if the CLI truncates long prompts.
    """

    hook_bytes: int
    """The maximum bytes that a hook can add to a session untruncated; 0 to use the prompt."""

    def sessions(self, root: Path) -> Iterable[Session]:
        """Return the main sessions that started in or under `root`; extra sessions are allowed."""

    def messages(self, session: Session) -> Iterable[Message]:
        """Return the user and main-agent messages of `session` in order, without tool calls."""

    def command(self, session_id: str | None, prompt: str) -> Sequence[str]:
        """Return the argv that opens `session_id` interactively, or a new session if it is None.

        `prompt` ends the last argument, or is omitted if the CLI accepts no initial prompt.
        """


def rows(
    path: Path, read: Callable[[Any], Message | None], wanted: Callable[[bytes], object]
) -> Iterator[Message]:
    """Yield the messages that `read` extracts from the JSON Lines file `path`.

    Truncated lines and lines with an unknown schema are skipped. `wanted` is a prefilter on the
    first bytes of each line, which avoids parsing most lines.
    """
    last_timestamp = 0.0
    with path.open("rb", buffering=1 << 20) as file:
        while line := file.readline(MAX_LINE_BYTES):
            is_candidate = wanted(line[:_LINE_PREFIX_BYTES])
            if len(line) == MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = file.readline(1 << 20)
                if is_candidate:
                    yield Message("unread", "", last_timestamp)
            elif is_candidate:
                try:
                    message = read(json.loads(line.decode("utf-8-sig", "replace")))
                except _LINE_PARSE_ERRORS:
                    continue
                if message and isinstance(message.text, str):
                    last_timestamp = message.at
                    yield message


def first_row(path: Path, read: Callable[[Any], Session | None]) -> Iterator[Session]:
    """Yield the session, if any, from the first line of `path` that `read` can parse."""
    try:
        with path.open("rb") as file:
            for _ in range(50):
                try:
                    session = read(json.loads(file.readline(MAX_LINE_BYTES)))
                except _LINE_PARSE_ERRORS:
                    continue
                yield from filter(None, [session])
                return
    except OSError:
        return


def text_of(content: Any) -> str:
    """Return the text of a model API message's `content`, a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part and not part.get("thought"))


def seconds(timestamp: str) -> float:
    """Convert the ISO 8601 `timestamp` to seconds since the epoch."""
    return datetime.fromisoformat(timestamp).timestamp()
