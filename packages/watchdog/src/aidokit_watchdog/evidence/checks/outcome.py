"""Determine the result of each check of a command line, from its exit status and its output."""

from __future__ import annotations

from aidokit_watchdog.evidence.checks.classification import BUILD, GENERAL, LINT, TEST
from aidokit_watchdog.evidence.checks.line_output import LineOutput, is_redirected
from aidokit_watchdog.journal.models import EMPTY, FAILED, PASSED, UNKNOWN
from aidokit_watchdog.shell.evaluate import control_flow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.evidence.checks.discovery import Check
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_SIGNAL_EXIT_CODES = (130, 137, 143, 144)
_FAILURE_REPORTING_RUNNERS = ("bun", "just", "make", "mise", "pnpm", "task", "turbo", "yarn")
_RELIABLE_PROGRAMS = (".", "cd", "date", "echo", "export", "printf", "pwd", "set", "source", "true")


def resolve_results(
    checks: list[Check], exit_code: int | None, line_output: LineOutput
) -> list[Check]:
    """Set the result of each of `checks`, and return those that the command line reached."""
    exit_code = None if exit_code in _SIGNAL_EXIT_CODES else exit_code
    for check in checks:
        has_succeeded = (
            True
            if exit_code == 0 and control_flow.propagates_failure(check.call)
            else line_output.read_echoed_status(check.call)
        )
        check.result = _resolve_result(check, has_succeeded, exit_code is not None, line_output)
    for check in checks:
        if any(_proves_success(later, check) for later in checks):
            check.result = EMPTY if check.result == EMPTY else PASSED
    if exit_code and all(check.result != FAILED for check in checks):
        _attribute_exit_status(checks, line_output)
    return _merge_failures(checks, line_output)


def _resolve_result(
    check: Check, has_succeeded: bool | None, has_exited: bool, line_output: LineOutput
) -> str:
    """Return the result of `check`. `has_succeeded` is its own exit status, if that is known."""
    call, lines = check.call, line_output.get_lines(check.call)
    is_awaited = not control_flow.is_background(call) or any(
        other.name == "wait" for other in call.state.analysis.invocations
    )
    is_end_visible = is_awaited and has_exited and line_output.shows_any_failure(call)
    result = _read_result(check, lines, has_succeeded, is_end_visible, line_output) if lines else ""
    if result in (FAILED, EMPTY):
        return result
    if has_succeeded is not None:
        return PASSED if has_succeeded else FAILED
    is_silent_success = (
        result != UNKNOWN
        and _always_reports_failure(check, lines)
        and is_end_visible
        and not is_redirected(call)
        and not any(node.is_negated or node.kind == "maybe" for node in call.node_path)
    )
    return PASSED if is_silent_success or (result == PASSED and is_awaited) else UNKNOWN


def _always_reports_failure(check: Check, lines: list[str]) -> bool:
    """Return whether the absence of an error in the output `lines` shows that `check` passed."""
    call = check.call
    if check.kind == GENERAL:
        return bool(lines) and call.name in _FAILURE_REPORTING_RUNNERS
    is_filtered_go_test = call.name == "go" and any("-v" in s.argv for s in call.get_pipeline()[1:])
    return check.kind in (LINT, BUILD) or is_filtered_go_test  # as in `go test | grep -v ^ok`


def _read_result(
    check: Check,
    lines: list[str],
    has_succeeded: bool | None,
    is_end_visible: bool,
    line_output: LineOutput,
) -> str:
    """Return the result that `lines` state, or "" if they mention neither success nor an error."""
    from aidokit_watchdog.evidence.test_output import diagnostics, summary

    if not has_succeeded and diagnostics.reports_launch_error(lines):
        check.has_started = False
        return FAILED
    has_test_failure = diagnostics.reports_test_failure(lines, is_summary_required=has_succeeded)
    has_test_success = summary.reports_passed_tests(lines)
    if check.kind == GENERAL and (has_test_failure or has_test_success):
        check.kind, may_run_linters = TEST, True
    else:
        may_run_linters = check.kind != TEST or not has_test_success
    check.has_test_results = check.kind == TEST and (has_test_failure or has_test_success)
    if check.kind == TEST and has_test_failure:
        return FAILED
    # Go and cargo report each package separately, so a part of the output proves nothing.
    is_partial = line_output.is_truncated(check.call) and summary.reports_passed_package(lines)
    if check.kind == TEST and not is_partial and summary.reports_no_tests(lines):
        return EMPTY
    if not has_succeeded and may_run_linters and diagnostics.reports_error(lines):
        return FAILED
    if check.kind == TEST:
        is_complete = is_end_visible and (has_test_success or summary.reports_passed_package(lines))
        if is_complete or summary.reports_all_passed(lines):
            return PASSED
    elif diagnostics.reports_success(lines) and (is_end_visible or check.kind != GENERAL):
        return PASSED
    return UNKNOWN if diagnostics.mentions_error(lines) else ""


def _proves_success(later: Check, earlier: Check) -> bool:
    """Return whether `later` visibly ran tests, which it does only if `earlier` succeeded."""
    return (
        later.has_test_results
        and earlier.kind != TEST
        and control_flow.requires_success(later.call, earlier.call)
    )


def _attribute_exit_status(checks: list[Check], line_output: LineOutput) -> None:
    """Mark the checks as failed that explain the line's nonzero exit status."""
    check_by_call = {check.call: check for check in checks}
    candidates = [
        call
        for call in checks[0].call.state.analysis.invocations
        if call in check_by_call or _may_fail_alone(call, check_by_call)
        if control_flow.propagates_failure(call)
    ]
    suspects = [check_by_call[call] for call in candidates if call in check_by_call]
    if not suspects or line_output.read_echoed_status(suspects[-1].call):
        return
    unresolved = [check for check in suspects if check.result != PASSED]
    if candidates[-1] not in check_by_call:  # as in `pytest && git push`
        for check in suspects:
            is_unconfirmed = check.result == PASSED and not line_output.get_lines(check.call)
            check.result = UNKNOWN if is_unconfirmed else check.result
        return
    prefixes = ("fatal:", *(f"{call.name}:" for call in candidates if call not in check_by_call))
    has_setup_failed = any(
        line.startswith(prefixes) for line in line_output.get_lines(candidates[0])
    )
    is_setup_suspect = has_setup_failed and len(suspects) < len(candidates)
    for check in unresolved or [c for c in suspects if not c.has_test_results] or suspects:
        if check.result != EMPTY:
            check.result = UNKNOWN if is_setup_suspect else FAILED


def _may_fail_alone(call: Invocation, check_by_call: dict[Invocation, Check]) -> bool:
    """Return whether `call` can fail, and neither starts a check nor is started by one."""
    is_related = any(
        check_call in call.get_call_chain() or call in check_call.get_call_chain()
        for check_call in check_by_call
    )
    return not (is_related or call.is_wrapper or call.name in _RELIABLE_PROGRAMS)


def _merge_failures(checks: list[Check], line_output: LineOutput) -> list[Check]:
    """Drop the checks that the shell skipped, and name together those that share a failure."""
    reached_checks: list[Check] = []
    for check in checks:
        failures = [earlier for earlier in reached_checks if earlier.result == FAILED]
        if check.result == FAILED:
            line_range = line_output.get_range(check.call)
            shared = [f for f in failures if line_output.get_range(f.call) == line_range]
            if shared and shared[-1].has_test_results == check.has_test_results:
                shared[-1].alternatives.append(check)
                continue
        is_unused_fallback = any(
            earlier.result == PASSED and control_flow.requires_failure(check.call, earlier.call)
            for earlier in reached_checks
        )
        is_skipped = any(control_flow.requires_success(check.call, f.call) for f in failures)
        if not (is_skipped or is_unused_fallback):
            reached_checks.append(check)
    return reached_checks
