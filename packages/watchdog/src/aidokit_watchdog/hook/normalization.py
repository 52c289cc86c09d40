"""Normalize CLI-specific behavior, so that the watchdog sees the same events from every CLI."""

from __future__ import annotations

import os

from aidokit_watchdog.state import event_log
from aidokit_watchdog.state.run_state import MAX_SESSIONS
from aidokit_watchdog.state.serialization import evict_oldest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.api import Decision, Event
    from aidokit_watchdog.state.run_state import RunState

RUN_VARIABLE = "AIDOKIT_RUN"
"""Set to `ROLE:ID` in a CLI that `aidokit run` started. It can only restrict the agent."""
_MAX_TRACKED_ITEMS = 20


def is_duplicate_event(state: RunState, event: Event) -> bool:
    """Return whether an event with the delivery id of `event` was handled recently."""
    return event.delivery in state.recent_delivery_ids


def normalize_event(state: RunState, event: Event) -> None:
    """Set the role, background command and prompt author of `event` in place, using `state`."""
    _infer_role(state, event)
    _track_background_job(state, event)
    # Some CLIs resubmit the watchdog's reminder as a prompt.
    event.by_person = event.by_person and "aidokit watchdog:" not in event.text[:200]
    run_role = os.environ.get(RUN_VARIABLE, "").partition(":")[0]
    if run_role:  # the prompt is not the user's, so it resets no counter and closes no task
        event.by_person, event.verb = False, None
    if run_role == "tester-reviewer":
        event.role = run_role


def _infer_role(state: RunState, event: Event) -> None:
    """Track the active roles, and assign a call without a role to the only active one."""
    event.role = event.role and event.role.rpartition(":")[2]  # strip a plugin's prefix
    active_roles = state.active_roles.get(event.session, [])
    if event.kind in ("before", "after") and event.role is None and len(set(active_roles)) == 1:
        event.role = active_roles[0]
    elif event.kind == "stop" and event.brackets and active_roles:
        event.again = True
    elif event.kind == "role_start" and event.brackets and event.role:
        state.active_roles[event.session] = [*active_roles, event.role]
        evict_oldest(state.active_roles, MAX_SESSIONS)
    elif event.kind == "role_stop" and event.role in active_roles:
        active_roles.remove(event.role)
    elif event.kind == "prompt" and event.by_person and RUN_VARIABLE not in os.environ:
        state.active_roles.pop(event.session, None)


def _track_background_job(state: RunState, event: Event) -> None:
    """Attach a background job's command to its first result, so that the result counts once."""
    if not event.job:
        return
    job_key = f"{event.session} {event.job}"
    job_command = state.background_jobs.pop(job_key, None)
    if event.command is None:
        event.command = job_command
    elif event.exit_code is None:
        state.background_jobs[job_key] = event_log.truncate_and_mask(event.command)
        evict_oldest(state.background_jobs, _MAX_TRACKED_ITEMS)


def find_jobs_read_by(state: RunState, event: Event) -> list[str]:
    """Return the command of each background job whose output file `event.command` names."""
    return [
        job_command
        for job_key, job_command in state.background_jobs.items()
        if f"/{job_key.removeprefix(f'{event.session} ')}.output" in (event.command or "")
    ]


def deliver_warnings(
    state: RunState, event: Event, decision: Decision, format_reminder: Callable[[], str]
) -> None:
    """Add the queued warnings to `decision`, or queue its reason if the model cannot receive it.

    `format_reminder` describes the active task, which may have changed since a warning was queued.
    """
    is_refusal = decision.action in ("block", "require_approval")
    # A blocked call is not recorded, so that an identical call cannot pass as its duplicate.
    if event.delivery and not (is_refusal and event.kind == "before"):
        delivery_ids = [*state.recent_delivery_ids, event.delivery]
        state.recent_delivery_ids = delivery_ids[-_MAX_TRACKED_ITEMS:]
    warnings = state.queued_warnings.pop(event.session, {})
    if decision.reason:
        # Keep every post-call finding, but only the latest of a rule's other warnings.
        warnings[decision.reason if event.kind == "after" else decision.rule] = decision.reason
        evict_oldest(warnings, _MAX_TRACKED_ITEMS)
    if not warnings:
        return
    is_deliverable = not event.muted and event.kind not in ("stop", "role_stop")
    if not (is_deliverable or (is_refusal and event.kind != "prompt")):
        state.queued_warnings[event.session] = warnings
        evict_oldest(state.queued_warnings, MAX_SESSIONS)
        decision.action, decision.reason = "allow", ""
        return
    if "active-task" in warnings and decision.rule != "active-task":
        warnings["active-task"] = format_reminder()
    decision.action = decision.action if is_refusal else "warn"
    decision.reason = " ".join(warnings.values())
