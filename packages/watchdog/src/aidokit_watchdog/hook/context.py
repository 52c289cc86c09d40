"""The state that the handlers of one hook event share."""

from __future__ import annotations

import os

from aidokit_watchdog.api import Decision
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.hook.normalization import RUN_VARIABLE
from aidokit_watchdog.state import event_log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeVar

    from aidokit_watchdog.api import Event
    from aidokit_watchdog.journal.models import CheckRun
    from aidokit_watchdog.journal.recorder import Journal
    from aidokit_watchdog.rules.violation import Violation
    from aidokit_watchdog.state.run_state import Blocker
    from aidokit_watchdog.state.transaction import Transaction

    Result = TypeVar("Result")

_MAX_OBSERVED_VIOLATIONS = 50


class AgentHost:
    """The agent CLI that sent the event, and the approval mechanisms that it offers the user."""

    def __init__(
        self, name: str, can_ask: bool, approve_verb: str = "", shell_escape: str = ""
    ) -> None:
        self.name, self.can_ask = name, can_ask
        self.approve_verb, self.shell_escape = approve_verb, shell_escape


class HookContext:
    """The `event` from `host`, and the `transaction` in which it is handled."""

    def __init__(self, transaction: Transaction, event: Event, host: AgentHost) -> None:
        self.transaction, self.event, self.host = transaction, event, host
        self.workspace = transaction.workspace
        self.journal_error = ""

    @property
    def is_journal_enabled(self) -> bool:
        return bool(self.transaction.task or self.transaction.settings.policy.checkpoints_enabled)

    @property
    def open_journal(self) -> Journal | None:
        """The journal, if this event has opened it. Most events neither open nor import it."""
        return self.transaction.participant  # type: ignore[return-value]

    def update_journal(self, operation: Callable[[Journal], Result]) -> Result | None:
        """Return the result of `operation` on the journal, or None if the journal is unavailable.

        A failure sets `journal_error` and refuses no call, because a call may free disk space.
        """
        if self.journal_error or self.workspace.git.checkout_root is None:
            return None
        from aidokit_watchdog.journal.access import get_journal

        try:
            return operation(get_journal(self.transaction))
        except (OSError, AidokitError) as error:
            self.transaction.participant = None
            self.journal_error = f"changes are not being recorded, so cannot be undone: {error}"
            return None

    def save_journal(self) -> None:
        """Save the journal now, if it is open."""
        if self.open_journal:
            self.update_journal(lambda journal: journal.save())

    def append_turn_entry(
        self, kind: str, text: str, result: str = "", checks: Sequence[CheckRun] = ()
    ) -> None:
        """Add an entry of the `kind` check or stop to the current turn, for `aidokit log`."""
        if not self.is_journal_enabled:
            return
        from aidokit_watchdog.journal.models import JournalEntry

        entry, task = JournalEntry(kind, event_log.truncate_and_mask(text)), self.transaction.task
        entry.task, entry.result, entry.checks = task.id if task else "", result, list(checks)

        def append_entry(journal: Journal) -> None:
            entry.turn = journal.get_or_create_turn(self.event.session, self.host.name)
            journal.append_entry(entry)

        self.update_journal(append_entry)

    def apply_enforcement_mode(self, violations: list[Violation]) -> list[Violation]:
        """Return `violations`. In observe mode or a pause, store them for `status` instead."""
        if not (violations and self.transaction.is_observe_only):
            return violations
        from aidokit_watchdog.rules.messages import format_message

        observed_violations, now = (
            self.transaction.state.observed_violations,
            event_log.format_timestamp(),
        )
        observed_violations += [
            {"at": now, "rule": v.rule, "trigger": event_log.truncate_and_mask(format_message(v))}
            for v in violations
        ]
        del observed_violations[:-_MAX_OBSERVED_VIOLATIONS]
        return []

    def report_violations(
        self, violations: Sequence[Violation], call_fingerprint: str
    ) -> tuple[str, list[Blocker]]:
        """Open a blocker for each violation. Return the message for the agent, and the blockers."""
        from aidokit_watchdog.rules.messages import format_explanations, format_message
        from aidokit_watchdog.tasks.violation_blockers import open_blockers

        workspace = self.workspace
        new_blockers = open_blockers(self.transaction, violations, call_fingerprint)
        for blocker in new_blockers:
            blocker.session = self.event.session
            blocker.worktree = "" if workspace.root == workspace.state_root else workspace.root
        message = format_explanations(violations)
        if all(blocker.grants for blocker in new_blockers):
            message += f" The user can approve it {self.format_approval_hint()}."
        for violation in violations:
            self.append_turn_entry("stop", format_message(violation))
        return message, new_blockers

    def format_task_reminder(self) -> str:
        """Describe the active task to an agent that is new, or has lost its context."""
        task, tasks = self.transaction.task, self.transaction.state.tasks
        if task is None:
            suspended = ", ".join(f"{t.id} (on branch {branch})" for branch, t in tasks.items())
            return "on; no task is active." + (f" Suspended: {suspended}." if suspended else "")
        if task.is_finished:
            return f"task {task.id} is finished. Do not begin another."
        granted_scope = [grant.value for grant in task.record.grants if grant.kind == "scope"]
        scope = ", ".join((*task.record.scope, *granted_scope))
        finish_command = self.workspace.format_command("task finish")
        return (
            f"task {task.id} is active ({task.stage} stage). Brief: {task.record.brief_path}. "
            f"Scope: {scope[:600]}. It is done only when {finish_command} passes."
        )

    def build_task_reminder(self, notice: str = "") -> Decision:
        """Return a decision with the task reminder for the agent, and `notice` for the user."""
        return Decision("warn", "active-task", self.format_task_reminder(), notice)

    def format_approval_hint(self, *, allow_verb: bool = True) -> str:
        """Describe how the user approves in this CLI, mentioning the verb only if `allow_verb`."""
        if self.host.approve_verb and allow_verb:
            return f"by typing `{self.host.approve_verb}` here"
        command = self.workspace.format_command("approve", anywhere=True)
        shell_escape = self.host.shell_escape
        return f"by typing `{shell_escape}{command[1:]} here" if shell_escape else f"with {command}"

    def find_sessions_with_calls(self) -> set[str]:
        """Return the sessions that have a tool call in the event log."""
        logged_events = event_log.read_events(self.workspace.state_root)
        return {
            event.get("session", "") for event in logged_events if event.get("kind") == "before"
        }

    def log_event(self, action: str, rule: str, paths: Sequence[str] = ()) -> None:
        """Append the event to the event log, with the decided `action`, its `rule` and `paths`."""
        event, task = self.event, self.transaction.task
        event_log.append_event(
            self.workspace.state_root,
            event.kind,
            cli=self.host.name,
            session=event.session,
            run=os.environ.get(RUN_VARIABLE),
            task=task and task.id,
            role=event.role,
            verb=event.verb,
            command=event.command and event_log.truncate_and_mask(event.command),
            tool=event.mcp_tool,
            paths=[*paths[:10]]
            or [event_log.truncate_and_mask(change.path) for change in event.changes[:10]],
            exitCode=event.exit_code,
            decision=action,
            rule=rule,
        )
