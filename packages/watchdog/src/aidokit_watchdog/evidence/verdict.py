"""Determine from its exit code, report and output whether a validation command passed."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from aidokit_watchdog import shell
from aidokit_watchdog.evidence.results import FAILED, SuiteReport
from aidokit_watchdog.evidence.test_output import failures, runners, summary
from aidokit_watchdog.state.policy import ValidationCommand

_FILTER_PROGRAMS = ("tail", "tee", "cat", "exit", "true")
_FAILED_LINE_PATTERN = re.compile(r"\W*[1-9]\d* failed(,|$| in )")
_PASSED_LINE_PATTERN = re.compile(r"OK\b|ok\s")


@dataclass
class FinishedRun:
    """The `exit_code`, `report` and output `lines` of a run of `check` in `root`."""

    check: ValidationCommand
    root: str
    exit_code: int
    report: SuiteReport
    lines: list[str]
    is_truncated: bool


def evaluate_run(run: FinishedRun) -> tuple[str, list[str]]:
    """Return why `run` failed, or "", and the known failures that it passed with."""
    failed_tests = _list_failed_tests(run)
    if failed_tests and run.check.known_failures:
        failure_reason = _check_known_failures(run, failed_tests)
        return failure_reason, [] if failure_reason else failed_tests
    if run.exit_code != 0:
        suffix = " and ran no test" if not failed_tests and _has_run_no_tests(run) else ""
        return f"exited with {run.exit_code}{suffix}", []
    if failed_tests:
        return f"exited with 0, but tests failed: {_format_names(failed_tests)}", []
    if not run.report.runners and _ends_with_failure(run.lines):
        return "exited with 0, but its output reports a failure", []
    return "found no test to run" if _has_run_no_tests(run) else "", []


def _list_failed_tests(run: FinishedRun) -> list[str]:
    """Return the ids of the failed tests, and the paths that did not load."""
    test_ids = [case.id for case in run.report.filter_by_status(FAILED)]
    test_ids += [path or "(build)" for path in run.report.load_errors]
    if test_ids or (
        run.exit_code == 0 and (run.report.runners or not _ends_with_failure(run.lines))
    ):
        return test_ids
    return list(failures.parse_failures(run.lines))


def _ends_with_failure(lines: list[str]) -> bool:
    """Return whether the last summary in `lines` reports a failure.

    An earlier one may be a test's own output, or an attempt that was retried.
    """
    for line in reversed(lines):
        failure_count = summary.count_failures([line])
        if failure_count or _FAILED_LINE_PATTERN.match(line):
            return True
        is_summary = failure_count is not None and re.search("(?i)pass|fail", line)
        if is_summary or _PASSED_LINE_PATTERN.match(line):
            return False
    return False


def _has_run_no_tests(run: FinishedRun) -> bool:
    if run.report.cases or (run.report.runners and run.report.stopped_early and not run.exit_code):
        return not run.report.executed_count
    return not run.is_truncated and summary.reports_no_tests(run.lines)


def _check_known_failures(run: FinishedRun, failed_tests: list[str]) -> str:
    """Return why `failed_tests` fail `run`, or "" if all are known and the run was complete."""
    if new_failures := _filter_new_failures(run, failed_tests):
        return f"has failures that are not known: {_format_names(new_failures)}"
    commands = shell.analyze_command(run.check.command, run.root, os.environ).commands
    while commands and commands[-1][0] in _FILTER_PROGRAMS:
        commands.pop()
    is_test = [runners.is_test_command(argv) for argv in commands]
    if any(is_test[:-1]) or (is_test[1:] and not is_test[-1]):
        return "stopped at its known failures, before the rest: give the tests their own command"
    if (
        run.report.stopped_early
        or run.report.load_errors
        or summary.reports_early_exit(run.lines)
        or any(map(runners.has_fail_fast_option, commands))
    ):
        return "stopped early, so some tests did not run (drop -x or --bail; add --no-fail-fast)"
    return "" if run.report.filter_by_status(FAILED) else _check_failure_count(run, failed_tests)


def _filter_new_failures(run: FinishedRun, failed_tests: list[str]) -> list[str]:
    """Return the `failed_tests` that are not known, by their ids or as the output names them."""

    def filter_unknown(tests: list[str]) -> list[str]:
        known_failures = run.check.known_failures
        return [test for test in tests if not runners.is_known_failure(test, known_failures)]

    printed_tests = list(failures.parse_failures(run.lines))
    if len(printed_tests) >= len(failed_tests) and not filter_unknown(printed_tests):
        return []
    return filter_unknown(failed_tests)


def _check_failure_count(run: FinishedRun, failed_tests: list[str]) -> str:
    """Return why the output of a runner without a report may hide failures, or ""."""
    if run.is_truncated:
        return "printed too much output to check its known failures"
    reported_count = summary.count_failures(run.lines)
    if reported_count != len(failed_tests) + failures.count_duplicate_failures(run.lines):
        runner_report = "gave no count" if reported_count is None else f"counted {reported_count}"
        return f"has {len(failed_tests)} known failures, but the runner {runner_report}"
    return ""


def _format_names(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
