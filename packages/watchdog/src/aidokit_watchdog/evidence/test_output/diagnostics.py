"""Recognize the errors and the success messages of linters, compilers and task runners."""

from __future__ import annotations

import re

from aidokit_watchdog.evidence.test_output import failures, summary

_MAX_LAUNCH_ERROR_LINES = 25
_LAUNCH_ERROR_PATTERN = re.compile(
    r"(?i)command not found|: not found$|is not recognized as |: No module named \w+$"
    r"|missing script|script not found|No rule to make target"
    r"|does not contain recipe|no task \S+ found"
    r"|could not find `Cargo.toml`|go.mod file not found|does not contain main module"
    r"|cannot find main module|no packages to test|^pattern \S+ lstat "
    r"|ENOENT.*package\.json|ERR_PNPM_\w*NO_|Command \S+ not found|cd:.*no such file"
    r"|unrecognized arguments|unknown (option|flag)|unexpected argument '|flag provided but not"
    r"|ERROR: file or directory not found|Failed to spawn|can't open file|no matches found"
    r"|For more information, try '--help'|^\(eval\):\d+: no such file"
    r"|^\S*sh(:\d+|: line \d+)?: (\S+: )?(no such file|permission denied)"
)
_TEST_FAILURE_PATTERN = re.compile(
    r"FAIL(ED)?(\s|$)| +FAIL +\S|test result: FAILED|error: test (run )?failed"
    r"| *[1-9]\d* (tests? )?failed\b|.*\bTEST FAILED \*\*| *Test Files .*\d failed"
    r"|.*Executed \d+ tests?, with [1-9]\d* failure|.*Test run with .* failed"
    r"| *Summary \[.*\d failed"
    r"|.* passed, [1-9]\d* failed|FAILURES!|=+ FAILURES =|DONE \d+ tests.*\d failure"
)
_ERROR_PATTERN = re.compile(
    r"\berror TS\d+|^\s*error(\[\w+\])?: |:\d+(:\d+)?:? (- )?(fatal )?error\b|\): error \w+"
    r"|^\s*\d+:\d+ +error |Some errors were emitted"  # ESLint, Biome
    r"|\b[1-9]\d* errors?\b(?! fixed| \(\d+ fixed, 0)"  # mypy, ruff
    r"|^(vet: )?\S+\.go:\d+:\d+: |^[1-9]\d* issues:|^\S+\.py:\d+:\d+: [A-Z]+\d+ "  # Go, flake8
    r"|Code style issues|[Ww]ould (be )?reformat|^Diff in \S+|[1-9]\d* offenses? detected"
    r"|^npm (ERR!|error)|ELIFECYCLE|ERR_PNPM|\*\*\* \[|exited with (exit )?code [1-9]|task failed"
    r"|Failed to compile|(BUILD|Build) (FAIL|fail)|error during build|^Type error: |\.{5}Failed$"
    r"|^Traceback \(most recent|^panic: "
)
_SUCCESS_PATTERN = re.compile(
    r"^All checks passed|^Success: no issues|^(Found )?0 (errors|issues)|\(0 errors, |no offenses"
    r"|\b(and|found) 0 errors|All matched files use|already formatted|No ESLint warnings or errors"
    r"|^\s*Finished .* target\(s\)|\bbuilt in \d|BUILD SUCCE|Build (succeeded|complete|success)"
    r"|^Checked \d+ files? in .*(No fixes applied|Fixed \d+)|Tasks: +(\d+) successful, \6 total"
)
_ERROR_WORD_PATTERN = re.compile(
    r"(?i)(?<!\b0 )(?<!\bno )(?<![\w/.-])(errors?|fail(s|ed|ures?)?|fatal|cannot|panic|denied)"
    r"(?![\w/.-]\w)|[\u2716\u2717\u274c]|^\S+:\d+:\d+:? (?!warning)|^[+-]\s\s"
)


def reports_launch_error(lines: list[str]) -> bool:
    """Return whether `lines` show that a program, a task or an option does not exist."""
    has_results = summary.reports_passed_tests(lines) or failures.parse_failures(lines)
    is_short = len(lines) <= _MAX_LAUNCH_ERROR_LINES
    return is_short and not has_results and any(map(_LAUNCH_ERROR_PATTERN.search, lines))


def reports_test_failure(lines: list[str], *, is_summary_required: bool | None) -> bool:
    """Return whether `lines` report a failed test; if `is_summary_required`, in the totals."""
    if summary.count_failures(lines):
        return True
    if is_summary_required and summary.reports_passed_tests(lines):
        return False
    return any(map(_TEST_FAILURE_PATTERN.match, lines)) or bool(failures.parse_failures(lines))


def reports_error(lines: list[str]) -> bool:
    """Return whether `lines` have an error of a linter, a compiler or a task runner."""
    return any(map(_ERROR_PATTERN.search, lines))


def reports_success(lines: list[str]) -> bool:
    """Return whether `lines` have the success message of a linter or a build."""
    return any(map(_SUCCESS_PATTERN.search, lines))


def mentions_error(lines: list[str]) -> bool:
    """Return whether `lines` have a word that an unknown tool may use for a failure."""
    return any(map(_ERROR_WORD_PATTERN.search, lines))
