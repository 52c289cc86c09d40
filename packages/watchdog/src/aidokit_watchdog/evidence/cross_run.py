"""Run the base's tests against the new code in a temporary copy, and report what they show.

Each run combines the tests and the code of the two versions. Only the first is always needed.

tests  code
base   new    Does an original test fail?
base   base   If so, did it fail at the base too?
new    new    Before a test is reported: does the copy reproduce the real run?
new    base   Do the added tests need the change?
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from aidokit_watchdog.evidence.results import FAILED, PASSED, SKIPPED, CaseResult, SuiteReport

BASE, NEW = "base", "new"

RunTests = Callable[[str, str, "Collection[str] | None"], SuiteReport]
"""Runs the tests of one version on the code of another, limited to some test files if not None."""


class InconclusiveError(Exception):
    """The cross-run cannot give a result. The message is a clause that says why."""


@dataclass
class CrossRunResult:
    """The original and added tests of the validation commands, grouped by their results.

    An original that cannot load is a `CaseResult` with the status `FAILED`, and with no name if its
    file did not load at the base either.
    """

    passing_originals: list[CaseResult] = field(default_factory=list)
    """The originals that pass on the new code."""
    hidden_failures: list[CaseResult] = field(default_factory=list)
    """The originals that failed at the base and still fail, which the real run does not report."""
    broken_originals: list[CaseResult] = field(default_factory=list)
    """The other originals that fail on the new code, which the real run does not report."""
    unloadable_ids: set[str] = field(default_factory=set)
    """The ids of the `broken_originals` that cannot load."""
    added_tests: list[CaseResult] = field(default_factory=list)
    """The real run's results of the tests that the base lacks."""
    base_results: list[CaseResult] = field(default_factory=list)
    """The results of the `added_tests` on the base's code. One that cannot load has none."""
    has_run_all_originals: bool = False


class CrossRun:
    """The cross-run of one validation command, whose real run gave `report`.

    It adds its observations to `result`. `selection` limits it to some test files.
    """

    def __init__(
        self,
        run_tests: RunTests,
        report: SuiteReport,
        selection: Collection[str] | None,
        result: CrossRunResult,
    ) -> None:
        self._run_tests, self._report = run_tests, report
        self._selection, self._result = selection, result
        self._original_ids: set[str] = set()
        """The ids of the base's tests, among those that ran."""

    def run_originals(self, *, is_result_expected: bool, is_base_reproducible: bool) -> None:
        """Run the original tests on the new code, and classify each failure that is now hidden.

        Unless `is_base_reproducible`, a failure at the base may be caused by the dependencies.
        """
        result, originals = self._result, self._run_tests(BASE, NEW, self._selection)
        if not (originals.cases or originals.load_errors) and is_result_expected:
            raise InconclusiveError("the original tests reported no result in the copy")
        self._original_ids.update(originals.cases)
        result.passing_originals += originals.filter_by_status(PASSED)
        result.has_run_all_originals |= self._selection is None and bool(originals.cases)
        failures = [c for c in originals.filter_by_status(FAILED) if not _fails(self._report, c)]
        load_errors = {
            path: message
            for path, message in originals.load_errors.items()
            if path not in self._report.load_errors
        }
        if not (failures or load_errors):
            return
        selection = self._narrow_selection([*(case.path for case in failures), *load_errors])
        base = self._run_tests(BASE, BASE, selection)
        self._original_ids.update(base.cases)
        hidden = [case for case in failures if _fails(base, case)]
        broken = [case for case in failures if _get_status(base, case) == PASSED]
        for path, message in load_errors.items():
            unloadable = [
                CaseResult(case.path, case.name, FAILED, message)
                for case in base.cases.values()
                if _is_within(case.path, path)
                and case.status != SKIPPED
                and case.id not in originals.cases
            ]
            broken += unloadable
            result.unloadable_ids.update(case.id for case in unloadable)
            if path in base.load_errors:
                hidden.append(CaseResult(path, "", FAILED, message))
        # An original that passed at the base shows by itself that the copy works.
        confirmed = self._confirm_failures(hidden, selection) if hidden else []
        result.broken_originals += broken if is_base_reproducible else broken + confirmed
        if confirmed and not is_base_reproducible:
            raise InconclusiveError("the base's dependencies differ from the installed ones")
        result.hidden_failures += confirmed
        if len(confirmed) < len(hidden):
            case = next(case for case in hidden if case not in confirmed)
            raise InconclusiveError(f"the copy does not reproduce the real run of {case.id}")

    def run_added_tests(self, test_paths: Collection[str], *, has_code_changed: bool) -> None:
        """Find the added tests of the files `test_paths`, and run them on the base's code."""
        paths = {*test_paths, *map(posixpath.dirname, test_paths), ""}
        added_tests = [
            case
            for case in self._report.cases.values()
            if case.path in paths and case.id not in self._original_ids
        ]
        self._result.added_tests += added_tests
        if has_code_changed and any(case.status == PASSED for case in added_tests):
            report = self._run_tests(NEW, BASE, self._narrow_selection(c.path for c in added_tests))
            self._result.base_results += [
                report.cases[case.id] for case in added_tests if case.id in report.cases
            ]

    def _confirm_failures(
        self, failures: list[CaseResult], selection: Collection[str] | None
    ) -> list[CaseResult]:
        """Return the `failures` that are caused neither by the copy nor by chance."""
        control = self._run_tests(NEW, NEW, selection)
        deviating_paths = {
            *(c.path for c in control.filter_by_status(FAILED) if not _fails(self._report, c)),
            *(control.load_errors.keys() - self._report.load_errors.keys()),
        }

        def is_reproduced(case: CaseResult) -> bool:
            if status := _get_status(self._report, case):
                return _get_status(control, case) == status
            return not any(_is_within(case.path, path) for path in deviating_paths)

        failures = list(filter(is_reproduced, failures))
        repetition = self._run_tests(BASE, NEW, selection) if failures else SuiteReport()
        return [case for case in failures if _fails(repetition, case)]

    def _narrow_selection(self, paths: Iterable[str]) -> Collection[str] | None:
        """Return `paths` if all of them are files, or else the selection of the first run."""
        unique_paths = sorted(set(paths))
        are_files = all(posixpath.splitext(path)[1] for path in unique_paths)
        return unique_paths if are_files else self._selection


def _get_status(report: SuiteReport, case: CaseResult) -> str:
    """Return the status of `case` in `report`, or "" if it has none."""
    return report.cases[case.id].status if case.id in report.cases else ""


def _fails(report: SuiteReport, case: CaseResult) -> bool:
    """Return whether `report` shows that `case` fails or cannot load."""
    status = _get_status(report, case)
    return status == FAILED or (
        not status and any(_is_within(case.path, path) for path in report.load_errors)
    )


def _is_within(path: str, parent: str) -> bool:
    return not parent or f"{path}/".startswith(f"{parent}/")
