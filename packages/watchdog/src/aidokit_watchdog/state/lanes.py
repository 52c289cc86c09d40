"""Store the lanes, their sessions and the delivered handoffs in `.aido/run/handoff/lanes.json`.

A session is identified as `CLI:ID`.
"""

from __future__ import annotations

import time

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.serialization import JsonRecord, evict_oldest
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HANDOFF_DIRECTORY = ".aido/run/handoff"
LANES_PATH = f"{HANDOFF_DIRECTORY}/lanes.json"
FORMAT_VERSION = 1
DEFAULT_LANE = "main"
HANDOFF_EXPIRY_SECONDS = 24 * 3600
MAX_SESSIONS = 20


class Lane(JsonRecord):
    """One line of work: its sessions, and the handoffs between them."""

    KEYS = {
        "sessions": "sessions",
        "delivered_offsets": "told",
        "pending_handoffs": "waiting",
        "decisions": "decisions",
        "last_handoff_at": "handed_at",
    }

    def __init__(self) -> None:
        self.sessions: list[str] = []
        """The sessions, oldest first. A CLI resumes its last one."""
        self.delivered_offsets: dict[str, dict[str, Any]] = {}
        """By session, the transcript offsets that its delivered handoffs cover."""
        self.pending_handoffs: dict[str, dict[str, Any]] = {}
        """By CLI, the handoff that has not been delivered yet."""
        self.decisions: list[str] = []
        self.last_handoff_at = 0.0

    def add_session(self, session: str) -> None:
        """Make `session` the newest session, keeping at most `MAX_SESSIONS`."""
        other_sessions = [name for name in self.sessions if name != session]
        self.sessions = [*other_sessions, session][-MAX_SESSIONS:]

    def get_latest_session(self, cli: str) -> str | None:
        return next((s for s in reversed(self.sessions) if s.startswith(f"{cli}:")), None)

    def advance_offsets(self, session: str, offsets: dict[str, Any]) -> None:
        """Merge `offsets` into the delivered offsets of `session`."""
        marks = {**self.delivered_offsets.pop(session, {}).get("marks", {}), **offsets["marks"]}
        evict_oldest(marks, 2 * MAX_SESSIONS)
        self.delivered_offsets[session] = {**offsets, "marks": marks}
        evict_oldest(self.delivered_offsets, 2 * MAX_SESSIONS)

    def mark_delivered(self, cli: str, session: str) -> None:
        """Record that `session` received the pending handoff for `cli`."""
        handoff = self.pending_handoffs.pop(cli)
        if not handoff.get("forgotten"):  # otherwise the session needs it again when it resumes
            self.advance_offsets(session, handoff["reach"])
        self.add_session(session)


class LaneRegistry(JsonRecord):
    """All lanes of a project. Modify and save it only under the `WorkspaceLock`."""

    KEYS = {"format_version": "format", "lanes": "lanes", "switch_history": "switches"}
    NESTED_TYPES = {"lanes": Lane}

    def __init__(self) -> None:
        self.format_version = FORMAT_VERSION
        self.lanes: dict[str, Lane] = {DEFAULT_LANE: Lane()}
        self.switch_history: list[list[Any]] = [[0.0, DEFAULT_LANE]]
        """The `[timestamp, lane name]` of each lane switch, oldest first."""

    @property
    def active_name(self) -> str:
        return str(self.switch_history[-1][1])

    @property
    def active_lane(self) -> Lane:
        return self.lanes[self.active_name]

    def find_lane_name(self, session: str) -> str | None:
        return next((name for name, lane in self.lanes.items() if session in lane.sessions), None)

    @classmethod
    def load(cls, root: str) -> LaneRegistry:
        """Load the registry under `root`, or return a default one if the file is missing."""
        text = filesystem.read_text(f"{root}/{LANES_PATH}")
        if text is None:
            return cls()
        try:
            registry = cls.from_json({"lanes": {}, **fastjson.loads(text)})
            if (
                registry.format_version != FORMAT_VERSION
                or registry.active_name not in registry.lanes
            ):
                raise ValueError
        except (ValueError, TypeError, LookupError, AttributeError):
            message = "corrupt, or written by a newer aidokit"
            hint = "Upgrade aidokit, or delete the file: each agent then gets a full handoff again."
            raise AidokitError("CORRUPT_STATE", message, hint, path=LANES_PATH) from None
        return registry

    def save(self, root: str) -> None:
        filesystem.write_atomically(f"{root}/{LANES_PATH}", fastjson.dumps(self.as_json()))


def deliver_handoff(root: str, cli: str, session_id: str) -> str:
    """Return the pending handoff text for `session_id` of `cli` and mark it delivered, or "".

    A handoff goes to the session that it targets, or to a new session.
    """
    try:
        registry = LaneRegistry.load(root)
    except AidokitError:
        return ""  # `aidokit handoff` reports the error, which must not block the agent
    session, handoff = f"{cli}:{session_id}", registry.active_lane.pending_handoffs.get(cli)
    if (
        not handoff
        or handoff["via"] != "hook"
        or time.time() > handoff["at"] + HANDOFF_EXPIRY_SECONDS
    ):
        return ""
    is_resumed = session == handoff["session"]
    if not is_resumed and (session in handoff["others"] or registry.find_lane_name(session)):
        return ""
    registry.active_lane.mark_delivered(cli, session)
    registry.save(root)
    return str(handoff["text" if is_resumed else "textForNew"])
