"""Read Claude Code's sessions from `~/.claude/projects/PROJECT/ID.jsonl`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_core.adapter import home_folder
from aidokit_core.handoff import Message, Session, first_row, rows, seconds, text_of

_COMMAND_TAG_PATTERN = re.compile(
    r"<command-name>(.*?)</command-name>(?:.*?<command-args>(.*)</)?", re.DOTALL
)
_SYNTHETIC_MESSAGE_PREFIXES = (
    "<task-notification>",
    "<system-reminder>",
    "<local-command-",
    "<bash-stdout>",
    "[Request interrupted",
)
_NON_MESSAGE_FLAGS = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")


class ClaudeTranscripts:
    """Transcript reader for Claude Code."""

    hook_bytes = 8000  # above 10,000 characters the model gets only a preview

    def sessions(self, root: Path) -> Iterator[Session]:
        # The directory name is a prefix of the session's path, with punctuation replaced by dashes.
        name_prefix = _strip_non_alphanumeric(str(root)[:100])
        for directory in (home_folder("CLAUDE_CONFIG_DIR", ".claude") / "projects").glob("*"):
            if _strip_non_alphanumeric(directory.name).startswith(name_prefix):
                for path in directory.glob("*.jsonl"):
                    yield from first_row(path, partial(_parse_session, path))

    def messages(self, session: Session) -> Iterator[Message]:
        return rows(session.path, _parse_message, _is_message_candidate)

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        return ["claude", *(["--resume", session_id] if session_id else []), prompt]


def _strip_non_alphanumeric(text: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text)


def _parse_session(path: Path, record: Any) -> Session | None:
    """Build the `Session` at `path` from `record`, or return None for a subagent's."""
    session = Session(path.stem, Path(record["cwd"]), path, path.stat().st_mtime)
    return None if record.get("isSidechain") else session


def _is_message_candidate(line_prefix: bytes) -> bool:
    """Return whether a line that starts with `line_prefix` may hold a message."""
    if b'"tool_use_id":' in line_prefix or b'"api-request-blob",' in line_prefix:
        return False
    return b'"role":' in line_prefix or b'"queued_command"' in line_prefix


def _parse_message(record: Any) -> Message | None:
    """Convert `record` to a `Message`, or return None if the CLI generated it."""
    if any(map(record.get, _NON_MESSAGE_FLAGS)):
        return None
    timestamp = seconds(record["timestamp"])
    if record["type"] == "assistant":
        return Message("agent", text_of(record["message"]["content"]), timestamp)
    if record["type"] == "user":
        text = text_of(record["message"]["content"])
    elif record["attachment"]["type"] == "queued_command":  # entered during the agent's turn
        text = text_of(record["attachment"]["prompt"])
    else:
        return None
    if text.startswith("<command-") and (command := _COMMAND_TAG_PATTERN.search(text)):
        text = " ".join(command.groups(""))
    return (
        None
        if text.lstrip().startswith(_SYNTHETIC_MESSAGE_PREFIXES)
        else Message("person", text, timestamp)
    )


transcripts = ClaudeTranscripts()
