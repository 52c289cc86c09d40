"""Read Copilot CLI's sessions from `~/.copilot/session-state/ID/events.jsonl`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_core.adapter import home_folder
from aidokit_core.handoff import Message, Session, first_row, rows, seconds

_MESSAGE_PATTERN = re.compile(rb'"(?:user|assistant)\.message"')


class CopilotTranscripts:
    """Transcript reader for GitHub Copilot CLI."""

    hook_bytes = 8000
    forgets_hooks = True

    def sessions(self, root: Path) -> Iterator[Session]:
        for path in home_folder("COPILOT_HOME", ".copilot").glob("session-state/*/events.jsonl"):
            yield from first_row(path, partial(_parse_session, path))

    def messages(self, session: Session) -> Iterator[Message]:
        return rows(session.path, _parse_message, _MESSAGE_PATTERN.search)

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        resume_flags = [f"--resume={session_id}"] if session_id else []
        return ["copilot", *resume_flags, f"--interactive={prompt}"]


def _parse_session(path: Path, record: Any) -> Session:
    cwd = Path(record["data"]["context"]["cwd"])
    return Session(path.parent.name, cwd, path, path.stat().st_mtime)


def _parse_message(record: Any) -> Message | None:
    """Convert `record` to a `Message`, or return None if a subagent or the CLI generated it."""
    if record.get("agentId"):  # subagents share the file
        return None
    text, timestamp = record["data"]["content"], seconds(record["timestamp"])
    if record["type"] == "assistant.message":
        return Message("agent", text, timestamp)
    is_user_input = (
        record["type"] == "user.message" and record["data"].get("source", "user") == "user"
    )
    if not is_user_input or text.lstrip().startswith("<system_notification>"):
        return None
    return Message("person", text, timestamp)


transcripts = CopilotTranscripts()
