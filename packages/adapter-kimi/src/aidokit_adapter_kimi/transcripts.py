"""Read Kimi Code's sessions from `~/.kimi-code/sessions/PROJECT/ID/agents/main/wire.jsonl`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_adapter_kimi.dialect import extract_user_text
from aidokit_core.adapter import home_folder
from aidokit_core.handoff import Message, Session, first_row, rows

_MESSAGE_PATTERN = re.compile(rb'"(?:context\.append_message|content\.part)"')


class KimiTranscripts:
    """Transcript reader for Kimi Code."""

    hook_bytes = 32_000

    def sessions(self, root: Path) -> Iterator[Session]:
        for state in home_folder("KIMI_CODE_HOME", ".kimi-code").glob("sessions/*/*/state.json"):
            yield from first_row(
                state, partial(_parse_session, state.parent / "agents/main/wire.jsonl")
            )

    def messages(self, session: Session) -> Iterator[Message]:
        return rows(session.path, _parse_message, _MESSAGE_PATTERN.search)

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        """Return the command that resumes `session_id`, or starts a new session.

        `prompt` is unused, because the CLI accepts a prompt only in headless mode.
        """
        return ["kimi", *(["--session", session_id] if session_id else [])]


def _parse_session(path: Path, state: Any) -> Session:
    return Session(state["id"], Path(state["cwd"]), path, path.stat().st_mtime)


def _parse_message(record: Any) -> Message | None:
    timestamp = record["time"] / 1000
    if record["type"] == "context.append_message":
        message = record["message"]
        is_user_input = message["origin"]["kind"] == "user"
        return (
            Message("person", extract_user_text(message["content"]), timestamp)
            if is_user_input
            else None
        )
    part = record["event"]["part"]
    return Message("agent", part["text"], timestamp) if part["type"] == "text" else None


transcripts = KimiTranscripts()
