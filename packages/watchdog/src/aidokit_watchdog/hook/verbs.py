"""Handle a prompt that invokes a workflow verb."""

from __future__ import annotations

from aidokit_watchdog.api import Decision
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.hook import committed_task
from aidokit_watchdog.hook.context import HookContext
from aidokit_watchdog.state import blockers
from aidokit_watchdog.state.run_state import MAX_SESSIONS, Blocker
from aidokit_watchdog.tasks import approvals, lifecycle


def handle_verb(context: HookContext) -> Decision:
    """Apply the event's verb: begin intake, approve blockers, or start a task."""
    transaction, event = context.transaction, context.event
    state = transaction.state
    other_sessions = [session for session in state.intake_sessions if session != event.session]
    if event.verb == "intake":
        state.intake_sessions = [*other_sessions[-MAX_SESSIONS:], event.session]
        return Decision("warn", "intake", "intake has begun; it writes only in agent-artifacts/.")
    if event.verb == "approve":
        return _handle_approve(context)
    task_id = "".join(event.text.split()[:1]) if event.verb == "implement-task" else ""
    if task_id and (decision := committed_task.activate_committed_task(context, task_id)):
        return decision
    if task_id and event.approves:
        try:
            approval = lifecycle.start_task(transaction, task_id, "verb")
        except AidokitError as error:
            return Decision("block", "task-start", f"{error}. {error.hint}")
        notice = "\n".join([f"you approved {approval.heading}", *approval.detail_lines])
        return context.build_task_reminder(notice)
    if event.verb == "implement-task" and transaction.task:
        state.intake_sessions = other_sessions
    return context.build_task_reminder()


def _handle_approve(context: HookContext) -> Decision:
    """Approve the named blocker, every open one for `all`, or the latest without an argument."""
    transaction, arguments = context.transaction, context.event.text.split()
    try:
        candidates = _get_approvable_blockers(context)
        if arguments[:1] in (["all"], ["--all"]):
            selected = approvals.list_approvable_blockers(transaction, candidates)
        else:
            selected = approvals.select_blockers(
                transaction, arguments[0] if arguments else None, candidates
            )
        grants = approvals.approve_blockers(transaction, selected, [], "verb")
    except AidokitError as error:
        reason = f"nothing was approved: {error}. {error.hint}"
        return Decision("warn", "approve", reason, reason)
    grant_text = " ".join(
        f"The agent may now {action}." for action in approvals.describe_grants(grants)
    )
    notice = f"approved. {grant_text} {approvals.format_remaining_blockers(transaction)}".strip()
    return Decision("warn", "approve", f"the user approved. {grant_text} Try again.", notice)


def _get_approvable_blockers(context: HookContext) -> list[Blocker]:
    """Return the open blockers of this session, so that a nested agent CLI can approve none."""
    hint = f"The user can approve {context.format_approval_hint(allow_verb=False)}."
    if not (context.event.approves and context.host.approve_verb):
        raise AidokitError("BAD_INVOCATION", "this CLI cannot prove that the user typed it", hint)
    session, open_blockers = (
        context.event.session,
        blockers.list_open_blockers(context.transaction),
    )
    sessions = (session, "") if session in context.find_sessions_with_calls() else ()
    session_blockers = [blocker for blocker in open_blockers if blocker.session in sessions]
    if not session_blockers and any(blocker.grants for blocker in open_blockers):
        raise AidokitError("BLOCKER_NOT_FOUND", "the blockers belong to another session", hint)
    return session_blockers
