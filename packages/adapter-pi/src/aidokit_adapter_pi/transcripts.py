"""Read Pi's sessions from `~/.pi/agent/sessions/PROJECT/TIME_ID.jsonl`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_core.adapter import home_folder, read_config
from aidokit_core.errors import AidokitError
from aidokit_core.handoff import Message, Session, first_row, rows, seconds, text_of

_MESSAGE_PATTERN = re.compile(rb'"role": ?"(?:user|assistant)"')


class PiTranscripts:
    """Transcript reader for Pi."""

    hook_bytes = 32_000

    def sessions(self, root: Path) -> Iterator[Session]:
        patterns = ("*.jsonl", "*/*.jsonl")
        paths = (
            path
            for directory in _find_session_directories(root)
            for pattern in patterns
            for path in directory.glob(pattern)
        )
        for path in dict.fromkeys(paths):
            yield from first_row(path, partial(_parse_session, path))

    def messages(self, session: Session) -> Iterator[Message]:
        return rows(session.path, _parse_message, _MESSAGE_PATTERN.search)

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        return ["pi", *(["--session", session_id] if session_id else []), prompt]


def _find_session_directories(root: Path) -> list[Path]:
    """Return the default session directory and each one configured for `root`.

    Existing sessions do not move when the setting changes, so all are searched.
    """
    pi_home = home_folder("PI_CODING_AGENT_DIR", ".pi/agent")
    directories = [os.environ.get("PI_CODING_AGENT_SESSION_DIR"), str(pi_home / "sessions")]
    for settings_path in (root / ".pi/settings.json", pi_home / "settings.json"):
        with suppress(AidokitError):  # `doctor` reports an invalid file
            directories.append(read_config(settings_path).get("sessionDir"))
    return [
        root / os.path.expanduser(path) for path in directories if path and isinstance(path, str)
    ]


def _parse_session(path: Path, record: Any) -> Session:
    return Session(record["id"], Path(record["cwd"]), path, path.stat().st_mtime)


def _parse_message(record: Any) -> Message | None:
    role, text = record["message"]["role"], text_of(record["message"]["content"])
    if role not in ("user", "assistant"):
        return None
    return Message("person" if role == "user" else "agent", text, seconds(record["timestamp"]))


transcripts = PiTranscripts()
