"""Read Gemini CLI's sessions from `~/.gemini/tmp/PROJECT/chats/session-TIME-ID.jsonl`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from aidokit_core.adapter import home_folder
from aidokit_core.handoff import Message, Session, first_row, rows, seconds, text_of

_SYNTHETIC_MESSAGE_PREFIXES = ("<session_context>", "<hook_context>", "<state_snapshot>")


class GeminiTranscripts:
    """Transcript reader for Gemini CLI."""

    hook_bytes = 32_000

    def sessions(self, root: Path) -> Iterator[Session]:
        for marker in home_folder("GEMINI_CLI_HOME").glob(".gemini/tmp/*/.project_root"):
            cwd = Path(marker.read_text("utf-8", "replace").strip())
            for path in marker.parent.glob("chats/session-*.jsonl"):
                yield from first_row(path, partial(_parse_session, path, cwd))

    def messages(self, session: Session) -> Iterator[Message]:
        return rows(
            session.path, partial(_parse_message, set()), lambda prefix: b'"content":' in prefix
        )

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        """Return the command that resumes `session_id`, or starts a session with `prompt`.

        A resumed session gets no prompt, because the CLI would send it before restoring the
        history.
        """
        return [
            "gemini",
            f"--resume={session_id}" if session_id else f"--prompt-interactive={prompt}",
        ]


def _parse_session(path: Path, cwd: Path, record: Any) -> Session | None:
    session = Session(record["sessionId"], cwd, path, path.stat().st_mtime)
    return session if record.get("kind", "main") == "main" else None


def _parse_message(seen_ids: set[str], record: Any) -> Message | None:
    """Convert `record` to a `Message`, unless it is synthetic or its id is in `seen_ids`.

    The CLI writes a message again whenever one of its tool calls changes status.
    """
    if record["id"] in seen_ids or record["type"] not in ("user", "gemini"):
        return None
    text = text_of(record.get("displayContent") or record["content"])
    if not text or text.startswith(_SYNTHETIC_MESSAGE_PREFIXES):
        return None
    seen_ids.add(record["id"])
    return Message(
        "person" if record["type"] == "user" else "agent", text, seconds(record["timestamp"])
    )


transcripts = GeminiTranscripts()
