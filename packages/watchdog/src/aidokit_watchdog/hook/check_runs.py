"""Record the checks of a finished shell command in the journal, for the receipt."""

from __future__ import annotations

from aidokit_watchdog.evidence.checks import discovery, edit_order, outcome
from aidokit_watchdog.evidence.checks.classification import TEST
from aidokit_watchdog.evidence.checks.line_output import LineOutput
from aidokit_watchdog.evidence.checks.project_commands import ProjectCommands
from aidokit_watchdog.evidence.test_output import runners
from aidokit_watchdog.journal.models import EMPTY, FAILED, PASSED, UNKNOWN, CheckRun
from aidokit_watchdog.shell import analyze_command
from aidokit_watchdog.state.event_log import truncate_and_mask
from aidokit_watchdog.system import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.evidence.checks.discovery import Check
    from aidokit_watchdog.hook.context import HookContext
    from aidokit_watchdog.shell import CommandAnalysis

_MAX_SELECTORS = 50


def record_checks(
    context: HookContext, analysis: CommandAnalysis, changed_paths: list[str]
) -> bool:
    """Log the checks of a command that changed `changed_paths`. Return whether it had any."""
    checks = _find_current_checks(context, analysis, context.event.exit_code)
    if not checks:
        return False
    root, command = context.workspace.root, context.event.command or ""
    code_paths = {f"{root}/{p}" for p in changed_paths if context.transaction.settings.is_code(p)}
    check_calls = [check.call for check in checks]
    runs = [_build_run(check, command, root) for check in checks]
    for run, call in zip(runs, check_calls):
        run.is_stale = edit_order.is_followed_by_edit(call, check_calls, code_paths)
    _append_runs(context, command, runs)
    return True


def record_job_output(context: HookContext, job_command: str) -> None:
    """Log the results that the event's output, read from a file, shows for `job_command`."""
    event = context.event
    analysis = analyze_command(job_command, event.cwd, {}, powershell=event.powershell)
    checks = _find_current_checks(context, analysis, None)
    runs = [
        _build_run(c, job_command, context.workspace.root) for c in checks if c.result != UNKNOWN
    ]
    for run in runs:
        run.is_late = True
    if runs:
        _append_runs(context, job_command, runs)


def _append_runs(context: HookContext, command: str, runs: list[CheckRun]) -> None:
    results = {run.result for run in runs}
    worst_result = (
        FAILED if FAILED in results else UNKNOWN if results & {UNKNOWN, EMPTY} else PASSED
    )
    context.append_turn_entry("check", command, worst_result, runs)


def _find_current_checks(
    context: HookContext, analysis: CommandAnalysis, exit_code: int | None
) -> list[Check]:
    """Return the checks of the current code in `analysis`, judged by the event's output."""
    event, task = context.event, context.transaction.task
    root = context.workspace.git.checkout_root or context.workspace.root
    project_commands = ProjectCommands(root, context.transaction.validation_commands)
    checks = discovery.find_checks(analysis, root, project_commands)
    other_code_calls = [c.call for c in checks if edit_order.runs_on_temporary_edit(c.call)]
    other_code_calls += filter(discovery.is_exec_call, analysis.invocations)
    checks = [check for check in checks if check.call not in other_code_calls]
    if not checks:
        return []
    line_output = LineOutput(analysis.invocations, event.text, other_code_calls)
    checks = outcome.resolve_results(checks, exit_code, line_output)
    known_failures = context.transaction.settings.policy.known_failures
    for check in checks:
        if runners.is_task_finish(check.call.argv) and exit_code is not None:
            evidence = task.record.evidence if task and task.is_finished else None
            check.result = PASSED if evidence else FAILED
            check.kind = TEST if evidence and evidence.has_run_tests else check.kind
        elif known_failures and check.has_test_results and check.result == FAILED:
            lines = line_output.get_lines(check.call)
            check.result = PASSED if _has_only_known_failures(lines, known_failures) else FAILED
    return checks


def _has_only_known_failures(lines: list[str], known_failures: list[str]) -> bool:
    """Return whether `lines` name every failed test, and `known_failures` lists each."""
    from aidokit_watchdog.evidence.test_output import failures, summary

    failed_tests = failures.parse_failures(lines)
    failure_count = (summary.count_failures(lines) or 0) - failures.count_duplicate_failures(lines)
    return (
        len(failed_tests) >= max(failure_count, 1)
        and not summary.reports_early_exit(lines)
        and all(runners.is_known_failure(test, known_failures) for test in failed_tests)
    )


def _build_run(check: Check, command: str, root: str) -> CheckRun:
    run, (tool, selectors) = CheckRun(), check.split_arguments()
    labels = dict.fromkeys(other.label or command for other in (check, *check.alternatives))
    run.label, run.kind, run.result = (
        truncate_and_mask(" or ".join(labels)),
        check.kind,
        check.result,
    )
    # A word that the command does not contain comes from a variable, which may hold a secret.
    run.selectors = [
        truncate_and_mask(word) if word.rpartition("=")[2] in command else "$"
        for word in selectors[:_MAX_SELECTORS]
    ]
    if check.has_started:
        directory = paths.get_relative_path(check.call.cwd or root, root) or "."
        run.tool = truncate_and_mask(" ".join([directory, *(w for w in tool if w in command)]))
    return run
