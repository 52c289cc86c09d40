"""Run the validation commands and the cross-run, for `task finish` and `check --run`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence import validation
from aidokit_watchdog.evidence.cross_run import BASE, CrossRun, CrossRunResult, InconclusiveError
from aidokit_watchdog.evidence.cross_run_files import VersionedFiles
from aidokit_watchdog.evidence.results import SuiteReport
from aidokit_watchdog.evidence.runners.catalog import list_runners
from aidokit_watchdog.evidence.side_classification import SideClassifier
from aidokit_watchdog.evidence.temporary_copy import TemporaryCopy
from aidokit_watchdog.evidence.test_output.runners import has_passed
from aidokit_watchdog.evidence.validation import ValidationResult
from aidokit_watchdog.journal.diff import Diff
from aidokit_watchdog.rules.weakened_tests import SuiteChanges
from aidokit_watchdog.rules.weakened_tests.cross_run_verdict import apply_cross_run
from aidokit_watchdog.state import event_log
from aidokit_watchdog.state.policy import ValidationCommand
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import CommandRun
from aidokit_watchdog.state.workspace import is_project_file

NOT_NEEDED, COMPLETE, INCONCLUSIVE, UNSUPPORTED = (
    "not-needed",
    "complete",
    "inconclusive",
    "unsupported",
)
_MIN_TIMEOUT_MINUTES = 3
_TIMEOUT_FACTOR = 5
"""How many times longer than the real run a run in the copy may take, with a cold build cache."""
_SCRIPT_PATTERN = re.compile(r"(?:^|[\s;&|])(?:\./)?([\w./-]+\.sh|(?:scripts?|bin)/[\w./-]+)")


@dataclass
class Verification:
    """The `results` of the validation commands, and the `test_changes` after the cross-run."""

    results: list[ValidationResult]
    test_changes: SuiteChanges
    cross_run_status: str = NOT_NEEDED
    cross_run_reason: str = ""
    """The sentence that explains `INCONCLUSIVE` or `UNSUPPORTED`."""

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)


def verify_changes(
    snapshot: Snapshot,
    diff: Diff,
    checks: Sequence[ValidationCommand],
    test_changes: SuiteChanges,
    on_output: Callable[[str], None] | None = None,
) -> Verification:
    """Run `checks` in the work tree, then the cross-run if `diff` changes the test side.

    `test_changes` are the static findings of `diff`. `on_output` receives the progress.
    """
    settings, root = snapshot.settings, snapshot.workspace.root
    runners, results = settings.install_config.test_runners, []
    for check in checks:
        if on_output:
            on_output(f"Running: {check.command}\n")
        timeout_minutes = settings.policy.validation_timeout_minutes
        results.append(
            validation.run_validation(
                check, root, timeout_minutes, on_output, extra_runners=runners
            )
        )
    verification = Verification(results, test_changes)
    scripts = [script for check in checks for script in _SCRIPT_PATTERN.findall(check.command)]
    patterns = [p for runner in list_runners(runners) for p in runner.get("settings", ())]
    classifier = SideClassifier((result.report for result in results), [*patterns, *scripts])
    try:
        paths = list(filter(is_project_file, diff.status_by_path))
        files = VersionedFiles(root, diff, paths, classifier)
        if checks and files.test_side_paths:
            if not verification.passed:
                raise InconclusiveError("the validation failed")
            with ExitStack() as stack:
                _CrossRunner(snapshot, files, stack, on_output).run(checks, verification)
    except (InconclusiveError, AidokitError, OSError) as error:
        verification.cross_run_status = INCONCLUSIVE
        cause = error.message if isinstance(error, AidokitError) else error
        verification.cross_run_reason = f"The cross-run is inconclusive: {cause}."
    return verification


def build_command_run(result: ValidationResult) -> CommandRun:
    """Return `result` in the form that is stored and reported, with secrets masked."""
    run = CommandRun()
    run.command, run.exit_code = event_log.truncate_and_mask(result.command), result.exit_code
    run.test_count = result.report.executed_count
    run.passed, run.duration_seconds = result.passed, round(result.duration_seconds, 1)
    run.failure_reason, run.known_failures = (
        event_log.truncate_and_mask(result.failure_reason),
        list(result.known_failures),
    )
    return run


class _CrossRunner:
    """A runner of the versions of `files` in one temporary copy, which `stack` removes."""

    def __init__(
        self,
        snapshot: Snapshot,
        files: VersionedFiles,
        stack: ExitStack,
        on_output: Callable[[str], None] | None,
    ) -> None:
        self._snapshot, self._files, self._stack = snapshot, files, stack
        self._on_output = on_output
        self._copy: TemporaryCopy | None = None
        self._overlaid_paths: set[str] = set()
        self._result = CrossRunResult()
        self._settings_paths = list(
            filter(files.classifier.is_settings_file, files.test_side_paths)
        )

    def run(self, checks: Sequence[ValidationCommand], verification: Verification) -> None:
        """Cross-run each of `checks`, and update `verification`, even if one is inconclusive."""
        errors, results = [], verification.results
        for check, result in zip(checks, results):
            try:
                if result.report.cases:
                    self._cross_run_command(check, result)
                elif self._settings_paths:
                    self._require_tests(check, result)
            except InconclusiveError as error:
                errors.append(error)
        real_cases = [case for result in results for case in result.report.cases.values()]
        verification.test_changes = apply_cross_run(
            verification.test_changes, self._result, real_cases, self._settings_paths
        )
        if errors:
            raise errors[0]
        verification.cross_run_status = COMPLETE
        unread_results = [r for r in results if not r.report.cases and _has_test_summary(r)]
        if verification.passed and (unread_results or not real_cases):
            commands = ", ".join(result.command for result in unread_results or results)
            verification.cross_run_status = UNSUPPORTED
            verification.cross_run_reason = (
                f"Not cross-run, because no known runner reported its tests: {commands}."
            )

    def _cross_run_command(self, check: ValidationCommand, result: ValidationResult) -> None:
        files, report = self._files, result.report
        selection = files.select_test_files(report)
        cross_run = CrossRun(
            partial(self._run_tests, check, result), report, selection, self._result
        )
        reported_paths = {case.path for case in report.cases.values()}
        new_paths = reported_paths & {p for p in files.test_side_paths if files.is_added(p)}
        if not new_paths.issuperset(reported_paths if selection is None else selection):
            old_paths = reported_paths - new_paths
            cross_run.run_originals(
                is_result_expected=selection is None or not old_paths.isdisjoint(selection),
                is_base_reproducible=not files.has_replaced_dependency(),
            )
        has_code_changed = any(map(self._snapshot.settings.is_code, files.list_code_paths()))
        cross_run.run_added_tests(files.test_side_paths, has_code_changed=has_code_changed)

    def _require_tests(self, check: ValidationCommand, result: ValidationResult) -> None:
        """Fail the `result` of a command that runs no test, if it ran tests at the base."""
        if not _has_test_summary(result) and self._run_tests(check, result, BASE, BASE, None).cases:
            result.failure_reason = "ran tests at the base, and runs none now"

    def _run_tests(
        self,
        check: ValidationCommand,
        real_result: ValidationResult,
        tests: str,
        code: str,
        selection: Collection[str] | None,
    ) -> SuiteReport:
        """Run `check` on the versions `tests` and `code`, limited to the files in `selection`."""
        settings, copy = self._snapshot.settings, self._get_copy()
        overlay = self._files.build_overlay(tests, code)
        copy.reset_files(sorted(self._overlaid_paths - overlay.keys()))
        copy.write_files(overlay)
        self._overlaid_paths = set(overlay)
        if self._on_output:
            self._on_output(f"Cross-run, {tests} tests on {code} code: {check.command}\n")
        timeout_minutes = min(
            settings.policy.validation_timeout_minutes,
            max(_MIN_TIMEOUT_MINUTES, _TIMEOUT_FACTOR * real_result.duration_seconds / 60),
        )
        result = validation.run_validation(
            check,
            copy.root,
            timeout_minutes,
            extra_runners=settings.install_config.test_runners,
            env=copy.env,
            selected_paths=selection,
            keep_going=True,
        )
        if result.exit_code is None:
            raise InconclusiveError(f"{check.command} timed out in the copy")
        if copy.isolation_error:
            raise InconclusiveError(copy.isolation_error.rstrip("."))
        return result.report

    def _get_copy(self) -> TemporaryCopy:
        if self._copy is None:
            self._copy = self._stack.enter_context(TemporaryCopy(self._snapshot.workspace.git))
        return self._copy


def _has_test_summary(result: ValidationResult) -> bool:
    """Return whether the output of `result` ends with the summary of a test run."""
    return bool(result.known_failures) or has_passed("\n".join(result.output_tail))
