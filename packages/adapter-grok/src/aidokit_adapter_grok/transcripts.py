"""Grok's sessions: `~/.grok/sessions/FOLDER/ID/updates.jsonl`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aidokit_core.adapter import home_folder
from aidokit_core.handoff import Message, Session, rows

_MESSAGE_PATTERN = re.compile(rb'"(?:user|agent)_message_chunk"')


class GrokTranscripts:
    hook_bytes = 0  # the CLI drops what a hook adds at the start of a session or a turn
    prompt_bytes = 24_000  # it cuts the middle out of a longer prompt

    def sessions(self, root: Path) -> Iterator[Session]:
        for path in home_folder("GROK_HOME", ".grok").glob("sessions/*/*/updates.jsonl"):
            try:
                summary = json.loads(path.with_name("summary.json").read_bytes())
                cwd, updated = Path(summary["info"]["cwd"]), path.stat().st_mtime
            except OSError, ValueError, LookupError, TypeError:
                continue
            if not str(summary.get("session_kind")).startswith("subagent"):
                yield Session(path.parent.name, cwd, path, updated)

    def messages(self, session: Session) -> Iterator[Message]:
        return rows(session.path, _parse_message, _MESSAGE_PATTERN.search)

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        return ["grok", *([f"--resume={session_id}"] if session_id else []), prompt]


def _parse_message(row: Any) -> Message | None:
    update, at = row["params"]["update"], row["params"]["_meta"]["agentTimestampMs"] / 1000
    if update["sessionUpdate"] == "agent_message_chunk":
        return Message("agent", update["content"]["text"], at)
    is_hidden = update.get("_meta", {}).get("hideFromScrollback")  # the CLI's own words
    if update["sessionUpdate"] != "user_message_chunk" or is_hidden:
        return None
    return Message("person", update["content"]["text"], at)


transcripts = GrokTranscripts()
