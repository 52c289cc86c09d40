"""Handle the events other than tool calls: session and role starts, prompts, and stops."""

from __future__ import annotations

import os
import time

from aidokit_watchdog.api import Decision
from aidokit_watchdog.hook.normalization import RUN_VARIABLE
from aidokit_watchdog.hook.post_call_checks import find_new_external_changes
from aidokit_watchdog.hook.tool_calls import format_external_changes_warning
from aidokit_watchdog.rules import loop_detection
from aidokit_watchdog.state import blockers, event_log, lanes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.api import Event
    from aidokit_watchdog.hook.context import HookContext
    from aidokit_watchdog.journal.recorder import Journal

_MAX_PROMPT_LENGTH = 120
_PRUNE_AFTER_SECONDS = 24 * 3600
_PRUNE_AFTER_BYTES = 200_000_000


def handle_session_event(context: HookContext) -> Decision:
    """Return the decision for a session event, with any pending handoff appended to its reason."""
    transaction, event = context.transaction, context.event
    decision = _dispatch_by_kind(context)
    if decision.action == "block" or not _can_receive_handoff(event):
        return decision
    handoff = lanes.deliver_handoff(transaction.workspace.root, context.host.name, event.session)
    if not handoff:
        return decision
    reason = f"{decision.reason or 'work was handed to you.'}\n{handoff}"
    return Decision("warn", decision.rule or "handoff", reason, decision.notice)


def _can_receive_handoff(event: Event) -> bool:
    """Return whether `event` is from the user's main session, and can carry a handoff.

    An event with a `delivery` id is excluded, because it may come from another CLI.
    """
    if event.muted or event.role or event.delivery or RUN_VARIABLE in os.environ:
        return False
    return event.kind == "session_start" or (event.kind == "prompt" and event.by_person)


def _dispatch_by_kind(context: HookContext) -> Decision:
    transaction, event = context.transaction, context.event
    if event.kind == "prompt":
        return _handle_prompt(context)
    if event.kind == "stop":
        return _require_evidence(context) or _end_turn(context)
    if event.kind == "role_stop":
        if transaction.task and event.role in ("tester-reviewer", "frontend-browser-tester"):
            from aidokit_watchdog.tasks.review_verdict import record_verdict

            record_verdict(transaction, event.text)
        return Decision()
    if event.kind == "role_start" and transaction.task is None:
        return Decision()
    if event.kind == "session_start" and transaction.settings.install_config.local_settings_entries:
        from aidokit_watchdog.tasks import local_settings

        # After an upgrade is pulled, outdated entries would evaluate each call a second time.
        local_settings.register_hooks(transaction, only_outdated=True)
    return context.build_task_reminder()


def _handle_prompt(context: HookContext) -> Decision:
    """Return the decision for a prompt, with the receipt of a turn that the user interrupted."""
    decision, receipt_text = Decision(), None
    if context.event.by_person:
        if context.is_journal_enabled:
            receipt_text = context.update_journal(lambda j: _close_interrupted_turn(context, j))
        decision = _handle_user_prompt(context)
    if context.event.verb is not None:
        from aidokit_watchdog.hook import verbs

        decision = verbs.handle_verb(context)
    if receipt_text:
        decision.notice = f"Previous turn: {receipt_text} {decision.notice}".rstrip()
    return decision


def _close_interrupted_turn(context: HookContext, journal: Journal) -> str:
    """Return the receipt of the session's turn if it ended without a stop event, or ""."""
    session_state = journal.state.sessions.get(context.event.session)
    return _close_turn(context, journal) if session_state and session_state.is_in_turn else ""


def _handle_user_prompt(context: HookContext) -> Decision:
    """Close a finished task, reset the loop counters and their blockers, and start a turn."""
    transaction, event = context.transaction, context.event
    if transaction.task and transaction.task.is_finished:
        del transaction.state.tasks[transaction.branch]
    task = transaction.task
    if task:
        task.reset_for_user_prompt()
    transaction.state.counters.pop(event.session, None)
    blockers.resolve_task_blockers(transaction, task.id if task else "", loop_detection.LOOP_RULES)
    if transaction.state.blockers:
        blockers.resolve_orphaned_blockers(transaction)
    if not context.is_journal_enabled:
        return Decision()
    external_paths = context.update_journal(lambda journal: _start_turn(context, journal))
    if not external_paths:
        return Decision()
    return Decision("warn", "changed-by-others", format_external_changes_warning(external_paths))


def _start_turn(context: HookContext, journal: Journal) -> list[str]:
    """Begin a turn. In a task, return the paths that the user edited since the last one."""
    event = context.event
    journal.discard_overdue_calls(event.session)
    prompt = f"/{event.verb} {event.text}" if event.verb else event.text
    journal.start_turn(event.session, event_log.truncate_and_mask(prompt)[:_MAX_PROMPT_LENGTH])
    if not context.transaction.task:
        return []
    journal.create_checkpoint()
    return find_new_external_changes(journal)


def _require_evidence(context: HookContext) -> Decision | None:
    """Block the end of the turn, once, if the active task has changes without evidence."""
    transaction, task = context.transaction, context.transaction.task
    if task is None or not task.needs_evidence or task.is_finished or context.event.again:
        return None
    task.waive_evidence()
    if transaction.is_observe_only:
        return None
    reason = (
        f"you changed files, and task {task.id} has no evidence for them. Run "
        f"{transaction.workspace.format_command('task finish')}. If you cannot finish, write why "
        f"in {blockers.BLOCKERS_DIRECTORY}/blocker-{task.id}.md, and say that the work is "
        "unverified."
    )
    return Decision("block", "evidence", reason)


def _end_turn(context: HookContext) -> Decision:
    if not context.is_journal_enabled:
        return Decision()
    receipt_text = context.update_journal(lambda journal: _close_turn(context, journal))
    context.update_journal(lambda journal: _prune_if_due(context, journal))
    return Decision(notice=receipt_text or "")


def _close_turn(context: HookContext, journal: Journal) -> str:
    """Return the receipt of the session's turn, or "" if it has nothing new to show."""
    session, journal_state = context.event.session, journal.state
    session_state = journal.update_session(session, is_in_turn=False)
    if not context.event.again:
        journal.discard_overdue_calls(session)
    if not (
        session_state.turn and session_state.last_reported_entry < journal_state.last_entry_number
    ):
        return ""
    from aidokit_watchdog.tasks import receipt, receipt_message

    turn_receipt = receipt.build_receipt(
        context.transaction, journal, session_state.turn, session_state.first_entry_number
    )
    session_state.last_reported_entry = journal_state.last_entry_number
    return receipt_message.format_receipt(turn_receipt, context.workspace) if turn_receipt else ""


def _prune_if_due(context: HookContext, journal: Journal) -> None:
    is_due = time.time() - journal.state.pruned_at > _PRUNE_AFTER_SECONDS
    if journal.store.is_writable and (is_due or journal.state.added_bytes > _PRUNE_AFTER_BYTES):
        from aidokit_watchdog.journal.retention import enforce_limits

        enforce_limits(context.transaction, journal)
