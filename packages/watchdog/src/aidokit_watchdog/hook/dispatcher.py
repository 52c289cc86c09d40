"""Dispatch a CLI-independent event to its handler, and build the decision."""

from __future__ import annotations

import time

from aidokit_watchdog.api import Decision
from aidokit_watchdog.hook import normalization, tool_calls
from aidokit_watchdog.hook.context import HookContext
from aidokit_watchdog.rules.tool_call import (
    ToolCall,
    analyze_event_command,
    compute_call_fingerprint,
)
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.transaction import Transaction

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.api import Event
    from aidokit_watchdog.hook.context import AgentHost
    from aidokit_watchdog.journal.models import OpenCall
    from aidokit_watchdog.journal.recorder import Journal
    from aidokit_watchdog.shell import CommandAnalysis

MESSAGE_PREFIX = "aidokit watchdog: "
_STAGE_BY_ROLE = {
    "builder": "build",
    "tester-reviewer": "review",
    "frontend-browser-tester": "review",
    "maintainer": "maintain",
}


def dispatch_event(transaction: Transaction, event: Event, host: AgentHost) -> Decision:
    """Handle `event` from `host` in `transaction`, and return the decision for the agent CLI."""
    state, context = transaction.state, HookContext(transaction, event, host)
    if event.kind in ("before", "after"):  # a CLI may run prompt hooks but no tool hooks
        state.last_hook_times[host.name] = time.time()
    if normalization.is_duplicate_event(state, event):
        return Decision()
    normalization.normalize_event(state, event)
    _record_working_time(transaction, event)
    decision = _handle_event(context)
    if event.kind != "before" and (event.kind != "after" or event.command or decision.rule):
        context.log_event(decision.action, decision.rule)
    _save_excludes_and_journal(context)
    if context.journal_error:
        mark_missed_call(transaction)
    decision = _merge_decisions(decision, Decision(notice=context.journal_error))
    if not (event.terse and decision.action == "block"):
        normalization.deliver_warnings(state, event, decision, context.format_task_reminder)
    decision.reason = decision.reason and MESSAGE_PREFIX + decision.reason
    decision.notice = decision.notice and MESSAGE_PREFIX + decision.notice
    return decision


def mark_missed_call(snapshot: Snapshot) -> None:
    """Create the marker that tells `task finish` that the journal missed a call of the task.

    The changes of that call would otherwise be attributed to the user.
    """
    from contextlib import suppress

    from aidokit_watchdog.state import task_records

    if snapshot.task:
        marker_path = task_records.get_missed_call_marker_path(snapshot.workspace, snapshot.task.id)
        with suppress(OSError), open(marker_path, "ab"):
            pass


def _record_working_time(transaction: Transaction, event: Event) -> None:
    """Add the time since the last event to the active task, and enter the stage of the role."""
    task = transaction.task
    if task is None:
        return
    if event.kind in ("session_start", "prompt") and not event.role:
        task.stop_clock()  # an interrupted turn sends no stop
    task.record_working_time(time.time(), is_working=event.kind not in ("stop", "session_start"))
    task.enter_stage(_STAGE_BY_ROLE.get(event.role or "", task.stage))


def _handle_event(context: HookContext) -> Decision:
    """Record and evaluate the changes since the last event, and then run this event's handler."""
    transaction, event = context.transaction, context.event
    call_key = event.call_id or compute_call_fingerprint(event)
    analysis = analyze_event_command(event) if event.kind == "after" else None
    ended_call, branch_decision = None, Decision()
    if transaction.state.needs_checkpoint or _may_end_open_call(context, call_key, analysis):
        ended_call = context.update_journal(lambda journal: _end_calls(context, journal, call_key))
    if ended_call:
        branch_decision = _follow_task(context, ended_call)
    if event.kind == "after":
        tool_calls.record_prompt_approvals(context, call_key)
    change_decision, changed_paths = _evaluate_new_changes(context)
    transaction.settings.validate()
    if event.kind == "before":
        decision = tool_calls.handle_pre_call(context, call_key)
    elif event.kind == "after":
        call = ToolCall(transaction, event, analysis)
        decision = tool_calls.handle_post_call(context, call, ended_call, changed_paths)
    else:
        from aidokit_watchdog.hook import session_events

        decision = session_events.handle_session_event(context)
    return _merge_decisions(_merge_decisions(change_decision, branch_decision), decision)


def _may_end_open_call(
    context: HookContext, call_key: str, analysis: CommandAnalysis | None
) -> bool:
    """Return whether the event ends a call that the journal may have under `call_key`."""
    if context.event.kind != "after":
        return False
    if analysis:
        return not analysis.is_read_only or call_key in context.transaction.state.approval_prompts
    return bool(context.event.mcp_tool) or context.is_journal_enabled


def _end_calls(context: HookContext, journal: Journal, call_key: str) -> OpenCall | None:
    """Take the checkpoint after the open calls. Return the call that the event ends, if any."""
    from aidokit_watchdog.journal.access import find_original_settings

    transaction, ended_call = context.transaction, None
    if context.event.kind == "after":
        ended_call = journal.end_call(call_key, transaction.task.id if transaction.task else "")
    journal.checkpoint_open_calls()
    transaction.pin_settings(find_original_settings(context.workspace, journal))
    return ended_call


def _follow_task(context: HookContext, ended_call: OpenCall) -> Decision:
    """Handle a change of branch, or the deletion of the run state, during `ended_call`."""
    if ended_call.task and not context.transaction.state.last_task_id:  # `git clean -fdx`
        command = context.workspace.format_command(f"task start {ended_call.task}", anywhere=True)
        return Decision(
            notice=f"a call deleted .aido/run, so no task is active. {command} resumes it."
        )
    from aidokit_watchdog.hook.post_call_checks import handle_branch_switch

    return handle_branch_switch(context, ended_call.branch)


def _evaluate_new_changes(context: HookContext) -> tuple[Decision, list[str]]:
    if context.open_journal is None:
        return Decision(), []
    from aidokit_watchdog.hook.post_call_checks import evaluate_new_changes

    return evaluate_new_changes(context)


def _save_excludes_and_journal(context: HookContext) -> None:
    """Save git's exclude file and the journal now, so that the response can report a failure."""
    transaction = context.transaction
    state = transaction.state
    if state.excluded_paths or state.stopped_tasks or len(state.tasks) > bool(transaction.task):
        from aidokit_watchdog.state import git_exclude

        git_exclude.update_exclude_file(transaction)
    context.save_journal()
    if journal := context.open_journal:
        state.needs_checkpoint = bool(journal.running_calls)
    transaction.participant = None


def _merge_decisions(first: Decision, second: Decision) -> Decision:
    """Return the stronger action of `first` and `second`, with the reasons and notices of both."""
    is_second_stronger = first.action == "allow" or second.action in ("block", "require_approval")
    stronger = second if is_second_stronger and (second.rule or not first.rule) else first
    reason, notice = f"{first.reason} {second.reason}", f"{first.notice} {second.notice}"
    return Decision(stronger.action, stronger.rule, reason.strip(), notice.strip())
