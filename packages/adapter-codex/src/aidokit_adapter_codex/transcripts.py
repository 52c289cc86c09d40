"""Read Codex's sessions from `~/.codex/sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_core.adapter import home_folder
from aidokit_core.handoff import Message, Session, first_row, rows, seconds, text_of

_MESSAGE_PATTERN = re.compile(rb'"(?:User|Agent)Message"')


class CodexTranscripts:
    """Transcript reader for Codex."""

    hook_bytes = 8000  # the CLI truncates hook output at about 2,500 tokens

    def sessions(self, root: Path) -> Iterator[Session]:
        for path in (home_folder("CODEX_HOME", ".codex") / "sessions").glob("*/*/*/*.jsonl"):
            yield from first_row(path, partial(_parse_session, path))

    def messages(self, session: Session) -> Iterator[Message]:
        return rows(session.path, _parse_message, _MESSAGE_PATTERN.search)

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        return ["codex", *(["resume", session_id] if session_id else []), prompt]


def _parse_session(path: Path, record: Any) -> Session | None:
    """Build the `Session` at `path` from `record`, or return None for a subagent's."""
    metadata = record["payload"]
    if metadata.get("parent_thread_id") or "subagent" in metadata.get("source", ""):
        return None
    return Session(metadata["id"], Path(metadata["cwd"]), path, path.stat().st_mtime)


def _parse_message(record: Any) -> Message | None:
    """Convert an `item_completed` event `record` to a `Message`, or return None.

    Model input records are not used, because they store rules and hook output as user messages.
    """
    item, timestamp = record["payload"]["item"], seconds(record["timestamp"])
    if record["payload"]["type"] != "item_completed":
        return None
    if item["type"] == "UserMessage":
        return Message("person", text_of(item["content"]), timestamp)
    if item["type"] == "AgentMessage":
        return Message("agent", text_of(item["content"]), timestamp)
    return None


transcripts = CodexTranscripts()
