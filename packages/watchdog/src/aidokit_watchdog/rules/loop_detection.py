"""The five rules that compare a counter with a threshold: tests, commands, edits, repairs, time.

`hook.command_results` updates the counters. The strict tier counts every failure and every edit.
"""

from __future__ import annotations

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state.event_log import truncate_and_mask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from aidokit_watchdog.shell import CommandAnalysis
    from aidokit_watchdog.state.snapshot import Snapshot

LOOP_RULES = ("test-loop", "command-loop", "edit-loop", "repair-cap", "stage-timeout")


def check_stage_timeout(snapshot: Snapshot) -> Iterator[Violation]:
    """Yield a violation if the active task's stage has used up its working time."""
    task = snapshot.task
    if task is None or task.is_finished:
        return
    minutes = snapshot.settings.policy.get_timeout_minutes(task.stage)
    if task.seconds_by_stage.get(task.stage, 0) > minutes * 60:
        yield Violation(kinds.STAGE_TIMEOUT, task.stage, minutes=minutes)


def check_edits(
    snapshot: Snapshot, session: str, paths: list[str], *, is_code: bool
) -> Iterator[Violation]:
    """Yield the repair-cap and edit-loop violations of an edit of `paths` in `session`."""
    task, counters, policy = snapshot.task, snapshot.get_counters(session), snapshot.settings.policy
    if task and is_code and task.needs_repair and task.repair_count >= policy.max_repair_attempts:
        yield Violation(kinds.REPAIR_CAP, task.id, count=task.repair_count)
    is_strict, limit = snapshot.settings.install_config.is_strict, 2 * policy.file_edit_threshold
    period = "since the user's last prompt" if is_strict else "that follows a failed check"
    for path in (path for path in paths if is_strict or counters.is_retry(path)):
        count = counters.edit_counts.get(path, 0) + 1
        if count >= limit:
            yield Violation(kinds.EDIT_LOOP, path, count=count, period=period)
        elif count == policy.file_edit_threshold:
            yield Violation(kinds.EDIT_LOOP_WARNING, path, count=count, period=period, limit=limit)


def check_command(
    snapshot: Snapshot, session: str, command: str, analysis: CommandAnalysis
) -> Iterator[Violation]:
    """Yield the test-loop and command-loop violations of running `command` in `session`."""
    counters, policy = snapshot.get_counters(session), snapshot.settings.policy
    failing_tests = {
        t: f for t, f in counters.test_failures.items() if f.count >= policy.max_test_failures
    }
    if not (failing_tests or counters.command_failures):
        return
    from aidokit_watchdog.evidence.test_output import runners

    command_key = truncate_and_mask(command)
    is_test_run = any(map(runners.is_test_command, analysis.commands))
    for test, failure in failing_tests.items():
        if is_test_run or command_key == failure.command:
            yield Violation(kinds.TEST_LOOP, test, count=policy.max_test_failures)
    if (
        command_key in counters.command_failures
        and counters.command_failures[command_key].count >= policy.max_command_failures
    ):
        yield Violation(kinds.COMMAND_LOOP, command_key, count=policy.max_command_failures)
