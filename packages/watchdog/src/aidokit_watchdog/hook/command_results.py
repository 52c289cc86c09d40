"""Handle the result of a shell command: record its checks, and detect loops."""

from __future__ import annotations

from aidokit_watchdog.api import Decision
from aidokit_watchdog.hook.failure_counting import count_command_result
from aidokit_watchdog.hook.normalization import find_jobs_read_by
from aidokit_watchdog.rules import loop_detection, messages
from aidokit_watchdog.rules.tool_call import compute_call_fingerprint
from aidokit_watchdog.rules.violation import merge_violations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.hook.context import HookContext
    from aidokit_watchdog.shell import CommandAnalysis


def handle_command_result(
    context: HookContext, analysis: CommandAnalysis, changed_paths: list[str]
) -> Decision:
    """Record and count the command's result, and warn if it exceeds a loop threshold."""
    transaction, event, command = context.transaction, context.event, context.event.command or ""
    is_check = False
    # Read-only programs are no checks, with these exceptions.
    if not analysis.is_read_only or any(
        text in command for text in ("shellcheck", "sh -n", *transaction.validation_commands)
    ):
        from aidokit_watchdog.hook.check_runs import record_checks

        is_check = record_checks(context, analysis, changed_paths)
    for job_command in find_jobs_read_by(transaction.state, event):
        from aidokit_watchdog.hook.check_runs import record_job_output

        record_job_output(context, job_command)
    count_command_result(transaction, event, analysis, is_check=is_check)
    violations = merge_violations(
        loop_detection.check_command(transaction, event.session, command, analysis)
    )
    if not context.apply_enforcement_mode(violations):
        return Decision()
    reason, _ = context.report_violations(violations, compute_call_fingerprint(event))
    return Decision("warn", violations[0].rule, reason, messages.format_messages(violations))
