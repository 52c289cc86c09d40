"""Parse a test runner's summary: the test and failure counts, and whether the run completed."""

from __future__ import annotations

import re

_SUMMARY_PATTERN = re.compile(
    r"=* ?(\d+ [a-z ]+,? )+in [\d.]+s"  # pytest
    r"|FAILED \(\w+=| *Tests:? +\d|test result: |\d+ examples?, "  # unittest, jest, cargo, RSpec
    r"| *\d+ (passing|failing|(pass|fail|errors?)$)|[#\u2139] (pass|fail|cancelled) \d"
    r"|(\[\w+\] )?Tests run: [\d, A-Za-z:]+$|\d+ tests? completed|(Passed|Failed)! +- "
)
_FAILED_COUNT_PATTERN = re.compile(
    r"(?i)\b(\d+) (?:fail|error)|(?<!expected )\b(?:fail\w*|errors|cancelled)(?:=|:? +)(\d+)(?! \w)"
)
_PASSED_COUNT_PATTERN = re.compile(r"(?i)\b[1-9]\d* (pass|example)|\b(pass|passed:|run:) +[1-9]")
# unittest, Go; Bun, Playwright, nextest; Swift, PHPUnit; CTest, gotestsum, Dart, scripts
_TESTS_RAN_PATTERN = re.compile(
    r"Ran [1-9]\d* tests? in |ok\s+\S+\s+(\d|\(cached)(?!.*no tests to run)| *--- PASS"
    r"| [1-9]\d* expect\(\) calls| *[1-9]\d* passed \(| *Summary \[.* [1-9]\d* passed"
    r"|.*Executed [1-9]\d* tests?, with 0 f|.*Test run with [1-9].* passed|OK \([1-9]\d* test"
    r"|100% tests passed|DONE [1-9]\d* tests|.*All tests passed!|.*\b[1-9]\d* passed, 0 failed"
)
_PASSED_PACKAGE_PATTERN = re.compile(r"ok\s+\S+\s+(\d|\(cached)|test result: ok")
_NO_TESTS_PATTERN = re.compile(
    r"=* ?no tests ran|Ran 0 tests|No tests? (files )?(found|to run|is available|matches)"
    r"|.*\[no test(s to run| files)\]|\[INFO\] (No tests to run|Tests are skipped)"
    r"|The following filters did not match any test files"
)
_EARLY_EXIT_PATTERN = re.compile(
    r"!+ (stopping after|Interrupted|KeyboardInterrupt|xdist|_pytest.outcomes.Exit)|INTERNALERROR"
    r"|FAIL\s.*\[(build|setup) failed\]|panic: |fatal error: |Bailed out|error: could not compile"
    r"|.*process didn't exit successfully|.*errors? occurred outside of examples"
    r"|\[INFO\] .*\. SKIPPED$"
    r"|.*Test suite failed to run|.*Unhandled Errors|The active test run was aborted"
    r"|FAIL Required test coverage|.*coverage threshold"
)
_ALL_PASSED_PATTERN = re.compile(
    r"=* ?[1-9]\d* passed[\w ,]* in [\d.]+s"  # pytest
    r"| *Tests:? +(\d+ \w+, )*[1-9]\d* passed"  # jest, vitest
    r"|[1-9]\d* examples?, 0 failures|\[INFO\] BUILD SUCCESS"  # RSpec, Maven
    r"|OK( \(.*\))?$| 0 fail$|[#\u2139] fail 0$"  # unittest, bun, node
)
_ERROR_PATTERN = re.compile(
    r"\b[1-9]\d* (fail|error)|^\W*(FAIL|ERROR)|^npm (ERR|error)|ELIFECYCLE|\*\*\* \["
)


def reports_all_passed(lines: list[str]) -> bool:
    """Return whether `lines` report that tests ran and all passed.

    Always false for Go, cargo, .NET and mocha, which print no single line for the entire run.
    """
    if not any(map(_ALL_PASSED_PATTERN.match, lines)) or any(map(_ERROR_PATTERN.search, lines)):
        return False
    return reports_passed_tests(lines) and not (count_failures(lines) or reports_early_exit(lines))


def reports_passed_tests(lines: list[str]) -> bool:
    """Return whether `lines` report that at least one test passed."""
    return not reports_no_tests(lines) and any(
        _PASSED_COUNT_PATTERN.search(line)
        if _SUMMARY_PATTERN.match(line)
        else _TESTS_RAN_PATTERN.match(line)
        for line in lines
    )


def reports_passed_package(lines: list[str]) -> bool:
    """Return whether `lines` report a Go package or a cargo target without failures."""
    return any(map(_PASSED_PACKAGE_PATTERN.match, lines))


def reports_no_tests(lines: list[str]) -> bool:
    """Return whether `lines` report that no test ran."""
    summaries = [line for line in lines if _SUMMARY_PATTERN.match(line)]
    if any(map(_PASSED_COUNT_PATTERN.search, summaries)) or count_failures(lines):
        return False
    if any(line.startswith("Ran ") for line in lines) and "OK" not in lines:
        # unittest counts skipped tests among those that it ran.
        run_counts = re.findall(
            r"^Ran (\d+) tests? in .*\n\nOK \(skipped=(\d+)\)", "\n".join(lines), re.M
        )
        if run_counts and all(count == skipped_count for count, skipped_count in run_counts):
            return True
    if _reports_only_skipped_go_tests(lines):
        return True
    if any(map(_TESTS_RAN_PATTERN.match, lines)):
        return False
    summary_pattern = re.compile(r"(?i)pass|skip|deselected|example|Tests")
    return any(map(_NO_TESTS_PATTERN.match, lines)) or any(map(summary_pattern.search, summaries))


def _reports_only_skipped_go_tests(lines: list[str]) -> bool:
    """Return whether `go test -v` skipped every test. A parent of skipped subtests passes."""
    verdicts = re.findall(r"^ *--- (PASS|SKIP|FAIL): (\S+)", "\n".join(lines), re.M)
    parents = {name.rpartition("/")[0] for _, name in verdicts}
    return {verdict for verdict, name in verdicts if name not in parents} == {"SKIP"}


def count_failures(lines: list[str]) -> int | None:
    """Return the number of failed tests that `lines` report, or None if they have no count."""
    summaries = [line for line in lines if _SUMMARY_PATTERN.match(line)]
    if summaries:
        return sum(
            int(a or b) for line in summaries for a, b in _FAILED_COUNT_PATTERN.findall(line)
        )
    # Go gives no count, but each package that fails must name a test.
    total_count, package_count = None, 0
    for line in lines:
        package_count += line.lstrip().startswith("--- FAIL: ")
        if line.startswith("FAIL\t"):
            total_count, package_count = (total_count or 0) + max(package_count, 1), 0
    return total_count


def reports_early_exit(lines: list[str]) -> bool:
    """Return whether `lines` show that the runner stopped before it ran all tests."""
    text = "\n".join(lines)
    # Without --no-fail-fast, cargo stops at the first test program that fails.
    has_cargo_stopped = "error: test failed" in text and not re.search(r"\d targets? failed", text)
    vitest_match = re.search(r"^ +Tests +(\d.*) \((\d+)\)$", text, re.M)
    has_unrun_tests = vitest_match and sum(map(int, re.findall(r"\d+", vitest_match[1]))) < int(
        vitest_match[2]
    )
    return bool(has_cargo_stopped or has_unrun_tests) or any(map(_EARLY_EXIT_PATTERN.match, lines))
