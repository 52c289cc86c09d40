"""Read OpenCode's sessions from the SQLite database `~/.local/share/opencode/opencode.db`."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from aidokit_core.adapter import home_folder
from aidokit_core.handoff import Message, Session

_SESSIONS_QUERY = "select id, directory, time_updated from session where parent_id is null"
# An agent's text that has no end time is still streaming.
_MESSAGES_QUERY = """
select json_extract(m.data, '$.role'), json_extract(p.data, '$.text'), p.time_created
from message m join part p on p.message_id = m.id
where m.session_id = ? and json_valid(p.data) and json_valid(m.data)
  and json_extract(p.data, '$.type') = 'text' and json_type(p.data, '$.text') = 'text'
  and json_extract(p.data, '$.synthetic') is not 1 and json_extract(m.data, '$.summary') is not 1
  and (json_extract(m.data, '$.role') = 'user' or json_extract(p.data, '$.time.end') is not null)
order by m.time_created, m.id, p.id
"""


class OpenCodeTranscripts:
    """Transcript reader for OpenCode."""

    hook_bytes = 32_000

    def sessions(self, root: Path) -> Iterator[Session]:
        data_directory = home_folder("XDG_DATA_HOME", ".local/share") / "opencode"
        path = data_directory / (
            os.environ.get("OPENCODE_DB") or "opencode.db"
        )  # it may be absolute
        with suppress(OSError):
            for session_id, directory, updated_ms in _execute_query(path, _SESSIONS_QUERY):
                yield Session(session_id, Path(directory), path, updated_ms / 1000)

    def messages(self, session: Session) -> Iterator[Message]:
        for role, text, created_ms in _execute_query(session.path, _MESSAGES_QUERY, session.id):
            yield Message("person" if role == "user" else "agent", text, created_ms / 1000)

    def command(self, session_id: str | None, prompt: str) -> list[str]:
        """Return the command that resumes `session_id`, or starts a session with `prompt`.

        A resumed session gets no prompt, because the CLI would discard it.
        """
        return ["opencode", f"--session={session_id}" if session_id else f"--prompt={prompt}"]


def _execute_query(path: Path, query: str, *parameters: str) -> Iterator[Any]:
    """Yield the rows of `query` from the database at `path`. Raises `OSError` on failure."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            yield from database.execute(query, parameters)
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from error


transcripts = OpenCodeTranscripts()
