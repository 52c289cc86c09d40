"""Read a session's transcript in one pass, retaining only the newest messages."""

import re
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aidokit_core.handoff import Message, Session, Transcripts
from aidokit_core.install.project_config import find_root
from aidokit_core.registry import Registry
from aidokit_watchdog.api import verb_in
from aidokit_watchdog.service import MESSAGE_PREFIX

MAX_RETAINED_CHARACTERS = 500_000
_HANDOFF_BLOCK_PATTERN = re.compile(
    r"\[aidokit handoff (\w+) begins\].*?\[aidokit handoff \1 ends\]", re.DOTALL
)
_SESSION_ID_PATTERN = re.compile(r"\w[\w.-]*")
_GENERATED_TEXT_PREFIXES = (MESSAGE_PREFIX, "aidokit handoff:")


@dataclass(frozen=True)
class TranscriptSource:
    """A session of one CLI, and the reader of its transcript."""

    cli: str
    session: Session
    transcripts: Transcripts

    @property
    def name(self) -> str:
        return f"{self.cli}:{self.session.id}"

    def read_messages(self) -> Iterator[Message]:
        """Yield the messages without aidokit's generated text, so that handoffs never nest."""
        for message in self.transcripts.messages(self.session):
            if message.speaker != "unread":
                message = Message(message.speaker, _strip_generated_text(message), message.at)
            if message.text or message.speaker == "unread":
                yield message


def _strip_generated_text(message: Message) -> str:
    """Return the text of `message` without handoff blocks and watchdog messages."""
    text = message.text
    if "[aidokit handoff " in text:
        text = _HANDOFF_BLOCK_PATTERN.sub("", text)
    if message.speaker == "person" and "\naidokit-verb: " in text and (verb := verb_in(text)):
        text = "/" + " ".join(verb)
    text = text.strip()
    return "" if text.startswith(_GENERATED_TEXT_PREFIXES) else text


def find_transcript_sources(
    root: Path, registry: Registry, clis: Sequence[str]
) -> dict[str, TranscriptSource]:
    """Return the sessions of `clis` in `root` by name, oldest first.

    A nested checkout counts as another project.
    """
    sources = []
    for cli in clis:
        transcripts: Transcripts | None = registry.get_adapter(cli).extension("transcripts")
        if transcripts:
            sources += [
                TranscriptSource(cli, session, transcripts)
                for session in transcripts.sessions(root)
            ]
    sources = [
        source for source in sources if _SESSION_ID_PATTERN.fullmatch(str(source.session.id))
    ]
    directories = {source.session.cwd for source in sources}
    project_directories = {cwd for cwd in directories if _find_project_root(cwd) == root}
    sources.sort(key=lambda source: source.session.updated)
    return {source.name: source for source in sources if source.session.cwd in project_directories}


def _find_project_root(cwd: Path) -> Path | None:
    try:
        return find_root(cwd) if cwd.is_absolute() else None
    except ValueError:  # not a valid path
        return None


@dataclass
class SessionHistory:
    """The newest messages of one session, and its delivery position."""

    source: TranscriptSource
    recent_messages: deque[Message] = field(default_factory=deque)
    message_count: int = 0
    delivered_count: int = 0
    """The number of messages that the target session has already received."""
    cursor: list[Any] | None = None
    """The timestamp and checksum of the last message, from which the next read resumes."""
    started_at: float = 0

    @classmethod
    def read(cls, source: TranscriptSource, cursor: list[Any] | None) -> SessionHistory:
        """Read `source`, counting the messages up to `cursor` as delivered.

        If that message no longer exists, the timestamp of `cursor` is used.
        """
        history, retained_size, older_count, message = cls(source), 0, 0, None
        for message in source.read_messages():
            history.message_count += 1
            history.started_at = history.started_at or message.at
            if cursor and message.at <= cursor[0]:
                older_count += 1
                if message.at == cursor[0] and _compute_cursor(message) == cursor:
                    history.delivered_count = history.message_count
            is_too_long = len(message.text) > MAX_RETAINED_CHARACTERS // 2
            history.recent_messages.append(
                Message("unread", "", message.at) if is_too_long else message
            )
            retained_size += _estimate_message_size(history.recent_messages[-1])
            while retained_size > MAX_RETAINED_CHARACTERS:
                retained_size -= _estimate_message_size(history.recent_messages.popleft())
        history.delivered_count, history.cursor = (
            history.delivered_count or older_count,
            _compute_cursor(message) if message else None,
        )
        return history


def _estimate_message_size(message: Message) -> int:
    return len(message.text) + 100


def _compute_cursor(message: Message) -> list[Any]:
    return [message.at, zlib.crc32(message.text.encode("utf-8", "replace"))]
