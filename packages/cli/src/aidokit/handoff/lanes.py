"""Manage lanes: separate lines of work, each with its own sessions and decisions."""

import re
import time
from pathlib import Path
from typing import Any

from aidokit.handoff import lane_sessions
from aidokit.handoff.transcript_reader import find_transcript_sources
from aidokit_core.errors import AidokitError
from aidokit_core.registry import Registry
from aidokit_watchdog.service import DEFAULT_LANE, Lane, LaneRegistry

_LANE_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_MAX_SWITCH_HISTORY = 200


def summarize_lanes(root: Path, registry: Registry) -> list[dict[str, Any]]:
    """Return each lane's name, sessions, decisions and pending handoffs as JSON objects."""
    lanes, summaries = LaneRegistry.load(str(root)), []
    for name, lane in lanes.lanes.items():
        clis = [cli for cli in lane.pending_handoffs if cli in registry.adapters]
        lane_sessions.record_deliveries(lane, find_transcript_sources(root, registry, clis))
        fields = {"sessions": lane.sessions, "decisions": lane.decisions}
        summaries.append(
            {
                "name": name,
                "active": name == lanes.active_name,
                **fields,
                "waiting": sorted(lane.pending_handoffs),
            }
        )
    return summaries


def create_lane(lanes: LaneRegistry, name: str, seed: str | None) -> None:
    """Create the lane `name` with the decisions of the lane `seed`, and activate it."""
    if not _LANE_NAME_PATTERN.fullmatch(name):
        hint = "Use a letter or digit, then up to 63 letters, digits, dots, dashes or underscores."
        raise AidokitError("BAD_INVOCATION", f"{name[:70]!r} is not a valid lane name", hint)
    if name.lower() in map(str.lower, lanes.lanes):
        hint = f"Run `aidokit lane switch {name}`."
        raise AidokitError("BAD_INVOCATION", f"there is a lane {name} already", hint)
    lane = Lane()
    lane.decisions = [*lanes.lanes[_resolve_lane_name(lanes, seed)].decisions] if seed else []
    lanes.lanes[name] = lane
    activate_lane(lanes, name)


def activate_lane(lanes: LaneRegistry, name: str) -> None:
    """Make `name` the active lane by appending it to the switch history."""
    lanes.switch_history = [
        *lanes.switch_history[-_MAX_SWITCH_HISTORY:],
        [time.time(), _resolve_lane_name(lanes, name)],
    ]


def delete_lane(lanes: LaneRegistry, name: str) -> None:
    """Delete the lane `name`, which must be neither the active nor the default lane."""
    name = _resolve_lane_name(lanes, name)
    if name == lanes.active_name or name == DEFAULT_LANE:
        message = (
            f"the {'default' if name == DEFAULT_LANE else 'active'} lane, {name}, cannot be removed"
        )
        hint = "Remove another." if name == DEFAULT_LANE else "Switch to another lane first."
        raise AidokitError("BAD_INVOCATION", message, hint)
    del lanes.lanes[name]
    lanes.switch_history = [
        [switched_at, "" if lane == name else lane] for switched_at, lane in lanes.switch_history
    ]


def _resolve_lane_name(lanes: LaneRegistry, raw_name: str) -> str:
    """Return the lane name that equals `raw_name` case-insensitively, or raise."""
    for name in lanes.lanes:
        if name.lower() == raw_name.lower():
            return name
    hint = f"Use one of: {', '.join(lanes.lanes)}; or run `aidokit lane new NAME`."
    raise AidokitError("BAD_INVOCATION", f"there is no lane {raw_name!r}", hint)
