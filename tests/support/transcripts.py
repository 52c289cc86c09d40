"""Write session transcripts in the JSONL formats of Claude Code, Codex and Copilot."""

import json
import os
import re
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path


class Transcript:
    def __init__(self, cli, cwd, session_id=None):
        self.cli, self.cwd, self.session_id = cli, str(cwd), session_id or str(uuid.uuid4())
        self.qualified_id = f"{cli}:{self.session_id}"
        encoded_cwd = re.sub("[^A-Za-z0-9]", "-", self.cwd)
        relative_path, header_row = {
            "claude-code": (
                f".claude/projects/{encoded_cwd}/{self.session_id}.jsonl",
                {"type": "mode"},
            ),
            "codex": (
                f".codex/sessions/2026/01/02/rollout-{self.session_id}.jsonl",
                {"type": "session_meta", "payload": {"id": self.session_id, "cwd": self.cwd}},
            ),
            "copilot": (
                f".copilot/session-state/{self.session_id}/events.jsonl",
                {"type": "session.start", "data": {"context": {"cwd": self.cwd}}},
            ),
        }[cli]
        self.path = Path.home() / relative_path
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.append_rows(header_row)

    def build_row(self, text, is_user=True):
        role, parts = "user" if is_user else "assistant", [{"type": "text", "text": text}]
        item = {"type": "UserMessage" if is_user else "AgentMessage", "content": parts}
        fields = {
            "claude-code": {"type": role, "message": {"role": role, "content": parts}},
            "codex": {"type": "event_msg", "payload": {"type": "item_completed", "item": item}},
            "copilot": {"type": f"{role}.message", "data": {"content": text}},
        }[self.cli]
        return {**fields, "cwd": self.cwd, "timestamp": datetime.now(UTC).isoformat()}

    def append_rows(self, *rows):
        with self.path.open("ab") as file:
            for row in rows:
                file.write(row if isinstance(row, bytes) else json.dumps(row).encode() + b"\n")
        # The file system's timestamp resolution is too coarse to order consecutive writes.
        return self.set_mtime(time.time())

    def set_mtime(self, timestamp):
        os.utime(self.path, (timestamp, timestamp))
        return self

    def add_user_messages(self, *texts):
        return self.append_rows(*map(self.build_row, texts))

    def add_agent_messages(self, *texts):
        return self.append_rows(*(self.build_row(text, is_user=False) for text in texts))
