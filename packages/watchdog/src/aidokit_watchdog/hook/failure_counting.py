"""Update the loop counters with the result of a shell command."""

from __future__ import annotations

from aidokit_watchdog.evidence.test_output import runners
from aidokit_watchdog.state.counters import record_failure
from aidokit_watchdog.state.event_log import truncate_and_mask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.api import Event
    from aidokit_watchdog.shell import CommandAnalysis
    from aidokit_watchdog.state.counters import FailureCounter, LoopCounters
    from aidokit_watchdog.state.transaction import Transaction


def count_command_result(
    transaction: Transaction, event: Event, analysis: CommandAnalysis, *, is_check: bool
) -> None:
    """Count the result in `event`. `is_check` says whether its command ran a check."""
    command, exit_code, output = event.command or "", event.exit_code, event.text
    policy = transaction.settings.policy
    is_strict = transaction.settings.install_config.is_strict
    counters, command_key = transaction.update_counters(event.session), truncate_and_mask(command)
    if any(map(runners.is_task_finish, analysis.commands)):  # repairs are counted instead
        return
    if analysis.copy_commands:  # the output and the exit status may be those of other code
        return
    test_runs = [argv for argv in analysis.commands if runners.is_test_command(argv)]
    # `pytest | tail` exits 0, so a test run is classified by its output too.
    parsed_failures = (
        runners.extract_failures(output)
        if test_runs or (exit_code and not analysis.is_read_only)
        else {}
    )
    failing_tests = {
        truncate_and_mask(test): reason
        for test, reason in parsed_failures.items()
        if not runners.is_known_failure(test, policy.known_failures)
    }
    if exit_code and not parsed_failures and test_runs:
        failing_tests = {command_key: _compute_output_checksum(output)}
    if exit_code is None and not parsed_failures:
        return
    _count_tests(counters, failing_tests, command_key, test_runs, is_strict=is_strict)
    has_failed = bool(failing_tests or (exit_code and not parsed_failures))
    if has_failed and not failing_tests:
        reason = _compute_output_checksum(output)
        record_failure(
            counters.command_failures,
            command_key,
            reason,
            command_key,
            is_strict=is_strict,
            has_progress=False,
        )
    elif not has_failed:
        counters.command_failures.pop(command_key, None)
    if has_failed and (is_check or parsed_failures):
        counters.record_failed_check()
    elif (is_check or parsed_failures) and not is_strict:
        counters.record_passed_check()


def _count_tests(
    counters: LoopCounters,
    failing_tests: dict[str, str],
    command_key: str,
    test_runs: list[list[str]],
    *,
    is_strict: bool,
) -> None:
    """Reset the counters of the tests that now pass, and increment those of `failing_tests`."""
    passed_tests = [
        test
        for test, failure in counters.test_failures.items()
        if test not in failing_tests and _has_run_test(test, failure, command_key, test_runs)
    ]
    for test in passed_tests:
        del counters.test_failures[test]
    # One test that now passes is progress for the whole run.
    has_progress = bool(passed_tests)
    for test, reason in failing_tests.items():
        record_failure(
            counters.test_failures,
            test,
            truncate_and_mask(reason),
            command_key,
            is_strict=is_strict,
            has_progress=has_progress,
        )


def _has_run_test(
    test: str, last_failure: FailureCounter, command_key: str, test_runs: list[list[str]]
) -> bool:
    """Return whether the command is the one that last ran `test`, or selects that test."""
    if command_key == last_failure.command:
        return True
    for argv in test_runs:
        selectors = [
            argument.removeprefix("./").removesuffix("...")
            for argument in argv[1:]
            if argument[:1] != "-"
            and argument not in ("run", "test", "discover")
            and not argument.isdigit()
        ]
        if not selectors or any(argument in test or argument == "." for argument in selectors):
            return True
    return False


def _compute_output_checksum(output: str) -> str:
    import zlib  # a shared library, which most hooks need not load

    return f"{zlib.crc32(runners.strip_volatile_text(output[-4000:]).encode('utf-8', 'replace')):x}"
