"""Determine which sessions belong to a lane."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from aidokit.handoff.transcript_reader import TranscriptSource
from aidokit_core.errors import AidokitError
from aidokit_core.registry.sources import expand_adapter_name
from aidokit_watchdog.service import Lane, LaneRegistry, event_log

_CANDIDATE_WINDOW_SECONDS = 24 * 3600
_CLOCK_SKEW_SECONDS = 2


@dataclass(frozen=True)
class SessionCandidate:
    """A session that the user may add to the active lane."""

    name: str
    updated_at: float
    first_message: str
    """The truncated and masked first message of the session."""


type SessionSelector = Callable[[Sequence[SessionCandidate]], Sequence[SessionCandidate]]


def record_deliveries(lane: Lane, sources: Mapping[str, TranscriptSource]) -> None:
    """Mark each pending prompt handoff of `lane` as delivered if its id occurs in `sources`."""
    for name, source in sources.items():
        pending = lane.pending_handoffs.get(source.cli)
        if not pending or pending["via"] != "prompt" or pending["session"] not in (name, None):
            continue
        if source.session.updated > pending["at"] - _CLOCK_SKEW_SECONDS:
            messages = source.transcripts.messages(source.session)
            with suppress(OSError):
                if any(m.speaker == "person" and pending["id"] in m.text for m in messages):
                    lane.mark_delivered(source.cli, name)


def find_candidates(
    lanes: LaneRegistry, sources: Mapping[str, TranscriptSource]
) -> list[SessionCandidate]:
    """Return the unassigned `sources` last used in the active lane since its last handoff.

    The newest comes first.
    """
    candidates: list[SessionCandidate] = []
    for name, source in reversed(list(sources.items())):
        updated_at = source.session.updated
        lane_name = next(
            (
                lane
                for switched_at, lane in reversed(lanes.switch_history)
                if switched_at <= updated_at
            ),
            None,
        )
        if (
            lane_name != lanes.active_name
            or lanes.find_lane_name(name)
            or updated_at <= lanes.active_lane.last_handoff_at
        ):
            continue
        if candidates and updated_at < candidates[0].updated_at - _CANDIDATE_WINDOW_SECONDS:
            break
        if (first_message := _read_first_message(source)) is not None:
            candidates.append(
                SessionCandidate(name, updated_at, event_log.truncate_and_mask(first_message))
            )
    return candidates


def list_used_sessions(cli: str, sources: Mapping[str, TranscriptSource]) -> list[str]:
    """Return the names of the sessions of `cli`, excluding the newest if it is still empty."""
    names = [name for name, source in sources.items() if source.cli == cli]
    return names[:-1] if names and _read_first_message(sources[names[-1]]) is None else names


def _read_first_message(source: TranscriptSource) -> str | None:
    with suppress(OSError, StopIteration):
        return next(source.read_messages()).text
    return None


def resolve_session_name(query: str, sources: Mapping[str, TranscriptSource]) -> str:
    """Resolve `query` to a session name: a CLI's newest session, or a unique id prefix."""
    query = query.strip()
    cli_sessions = [
        name for name, source in sources.items() if source.cli == expand_adapter_name(query.lower())
    ]
    matches = cli_sessions[-1:] or [
        name
        for name, source in sources.items()
        if query and (name.startswith(query) or source.session.id.startswith(query))
    ]
    if query in sources or len(matches) == 1:
        return query if query in sources else matches[0]
    suggestions = ", ".join((matches or list(sources))[:-6:-1])
    problem = f"{len(matches)} sessions start with" if matches else "this project has no session"
    hint = (
        f"Use one of: {suggestions}."
        if suggestions
        else "Leave out --from to hand over only the repository status."
    )
    raise AidokitError("BAD_INVOCATION", f"{problem} {query!r}", hint)
