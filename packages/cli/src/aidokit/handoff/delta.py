"""Collect the messages, decisions and commits that one agent has not received."""

import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from aidokit.handoff import repository_status
from aidokit.handoff.render import HandoffContent, QuotedMessage
from aidokit.handoff.transcript_reader import (
    SessionHistory,
    TranscriptSource,
    find_transcript_sources,
)
from aidokit_core.registry import Registry
from aidokit_watchdog import service
from aidokit_watchdog.service import HANDOFF_DIRECTORY, Lane, LaneRegistry, Workspace, filesystem

MAX_PROMPT_BYTES = 24_000 if sys.platform == "win32" else 64_000
"""The size limit of a prompt, which is passed as a single command-line argument."""
_MAX_HANDOFF_FILES = 40


@dataclass(frozen=True)
class Handoff:
    """The content of a handoff for one session, and its size-limited text."""

    root: Path
    target_cli: str
    content: HandoffContent
    offsets: dict[str, Any]
    """The covered range: each source's last message, the commit, and the decision count."""
    max_bytes: int
    path: str
    """The file to which `save` writes the untruncated text."""
    is_prompt: bool = True

    @cached_property
    def _render_result(self) -> tuple[str, int]:
        return self.content.render_text(self.max_bytes, self.path, is_prompt=self.is_prompt)

    @property
    def text(self) -> str:
        return self._render_result[0]

    @property
    def message_count(self) -> int:
        return self._render_result[1]

    @property
    def omitted_count(self) -> int:
        return len(self.content.messages) + self.content.unread_count - self.message_count

    def save(self) -> None:
        """Write the untruncated text to `path`, and delete the oldest handoff files."""
        directory = self.root / HANDOFF_DIRECTORY
        directory.mkdir(parents=True, exist_ok=True)
        directory.chmod(0o700)  # owner-only, like the transcripts
        filesystem.write_atomically(
            str(self.root / self.path), self.content.render_text(sys.maxsize, self.path)[0] + "\n"
        )
        for old_file in sorted(directory.glob("*.md"), key=lambda f: -f.stat().st_mtime)[
            _MAX_HANDOFF_FILES:
        ]:
            old_file.unlink(missing_ok=True)

    def mark_delivered(self, session_id: str = "") -> None:
        """Record `offsets` as delivered to `session_id`; the next handoff starts after them."""
        with edit_lanes(self.root) as lanes:
            lanes.active_lane.advance_offsets(f"{self.target_cli}:{session_id}", self.offsets)


@contextmanager
def edit_lanes(root: Path) -> Iterator[LaneRegistry]:
    """Yield the lane registry of `root` under the lock shared with the hook, and then save it."""
    with filesystem.FileLock(f"{root}/.aido/run/lock"):
        lanes = LaneRegistry.load(str(root))
        yield lanes
        lanes.save(str(root))


class HistoryDelta:
    """The undelivered history, read once, from which handoffs to `target_cli` are built."""

    def __init__(
        self,
        root: Path,
        target_cli: str,
        lane: Lane,
        sources: Mapping[str, TranscriptSource | None],
        delivered_offsets: Mapping[str, Any],
        next_step: str = "",
    ) -> None:
        self._root, self._target_cli, self._lane, self._delivered_offsets = (
            root,
            target_cli,
            lane,
            delivered_offsets,
        )
        self._snapshot = service.read_snapshot(root)
        self._task_lines, suggested_step = repository_status.format_task_status(self._snapshot)
        self._next_step = next_step or suggested_step[:1].upper() + suggested_step[1:]
        self.id = secrets.token_hex(4)
        cursors = delivered_offsets.get("marks", {})
        self._histories = {
            name: _read_history(source, cursors.get(name)) for name, source in sources.items()
        }
        started_at = min(
            (h.started_at for h in self._histories.values() if h and h.started_at), default=0
        )
        self._base_commit = repository_status.find_base_commit(self._snapshot, started_at)
        self.offsets = {
            "marks": {name: h.cursor for name, h in self._histories.items() if h and h.cursor},
            "head": self._snapshot.workspace.git.read_line("rev-parse", "--verify", "-q", "HEAD")
            or "",
            "decisions": len(lane.decisions),
        }

    def build_handoff(
        self, session_name: str | None, max_bytes: int, *, is_prompt: bool
    ) -> Handoff:
        """Build a handoff for the session `session_name`, or for a new session if it is None."""
        delivered_offsets = self._delivered_offsets if session_name else {}
        messages, unread_count, unreadable_sessions = [], 0, []
        for name, history in self._histories.items():
            if history is None:
                unreadable_sessions += (
                    []
                    if name == session_name or name in delivered_offsets.get("marks", ())
                    else [name]
                )
            elif name != session_name and (
                new_count := history.message_count
                - (history.delivered_count if session_name else 0)
            ):
                new_messages = [
                    m for m in list(history.recent_messages)[-new_count:] if m.speaker != "unread"
                ]
                messages += [QuotedMessage(history.source.cli, message) for message in new_messages]
                unread_count += new_count - len(new_messages)
        content = HandoffContent(
            self.id,
            self._next_step,
            self._task_lines,
            self._lane.decisions[delivered_offsets.get("decisions", 0) :],
            repository_status.format_repository_status(
                self._snapshot, delivered_offsets.get("head") or self._base_commit
            ),
            sorted(messages, key=lambda s: s.message.at),
            unread_count,
            unreadable_sessions,
        )
        path = f"{HANDOFF_DIRECTORY}/{self.id}{'' if session_name else '-new'}.md"
        return Handoff(
            self._root, self._target_cli, content, self.offsets, max_bytes, path, is_prompt
        )


def _read_history(
    source: TranscriptSource | None, cursor: list[Any] | None
) -> SessionHistory | None:
    """Read the history of `source` from `cursor`. Return None if it is missing or unreadable."""
    try:
        return SessionHistory.read(source, cursor) if source else None
    except OSError:
        return None


def prepare_handoff(
    root: Path, registry: Registry, target_cli: str, session_ids: Mapping[str, str | None]
) -> Handoff:
    """Build the prompt handoff for a new session of `target_cli`.

    `session_ids` maps each source adapter to its session id.
    """
    root = Path(Workspace(str(root)).root)
    lane, session_name = LaneRegistry.load(str(root)).active_lane, f"{target_cli}:"
    names = [f"{cli}:{session_id or ''}" for cli, session_id in session_ids.items()]
    sources = find_transcript_sources(root, registry, sorted(session_ids))
    # A new session needs the commits and decisions again.
    delivered_offsets = {"marks": lane.delivered_offsets.get(session_name, {}).get("marks", {})}
    delta = HistoryDelta(
        root, target_cli, lane, {name: sources.get(name) for name in names}, delivered_offsets
    )
    return delta.build_handoff(session_name, MAX_PROMPT_BYTES, is_prompt=True)
