"""Combine the static test changes with the observations of the cross-run."""

from __future__ import annotations

import copy
import posixpath
import re
from collections.abc import Collection, Iterable

from aidokit_watchdog.evidence.cross_run import CrossRunResult
from aidokit_watchdog.evidence.results import PASSED, SKIPPED, CaseResult
from aidokit_watchdog.rules.weakened_tests.changes import (
    NOT_REPLACED_DESCRIPTION,
    STILL_FAILS_DESCRIPTION,
    ChangedTest,
    SuiteChanges,
)

_WORD_PATTERN = re.compile(r"\w+")
_PARAMETERS_PATTERN = re.compile(r"(?<=\w)(\[.*| \(\w+=.*| \[.*)|(?<=\w)/.*", re.S)


def apply_cross_run(
    static: SuiteChanges,
    result: CrossRunResult,
    real_cases: Collection[CaseResult],
    settings_paths: Collection[str],
) -> SuiteChanges:
    """Return `static` without the findings that `result` refutes, and with those that it adds.

    `real_cases` are the results of the real run. `settings_paths` are changed runner settings.
    """
    verdict = _Verdict(static, result, real_cases)
    changes = copy.copy(static)
    failing_tests, changes.changed_behavior = verdict.classify_failures()
    failing_cases = _CaseIndex([*result.hidden_failures, *result.broken_originals])
    passing_cases = _CaseIndex(result.passing_originals)
    changes.weakened, changes.no_longer_run = [], []
    for change in static.weakened:
        if change.path in settings_paths:
            is_refuted = result.has_run_all_originals and not failing_tests
        elif passing_cases.find_cases(change) or failing_cases.find_cases(change):
            is_refuted = not failing_cases.find_cases(change)
        else:  # the runner formats the name, as it does for the rows of a table
            is_refuted = passing_cases.has_file(change) and not failing_cases.has_file(change)
        (changes.no_longer_run if is_refuted else changes.weakened).append(change)
    changes.weakened = _remove_duplicates([*changes.weakened, *failing_tests])
    changes.no_longer_run = _remove_duplicates([*changes.no_longer_run, *verdict.list_dropped()])
    changes.pass_without_change = verdict.list_unneeded_tests()
    changes.warnings = verdict.list_warnings()
    return changes


class _Verdict:
    """The tests of a cross-run `result`, under the names and locations that `static` has."""

    def __init__(
        self, static: SuiteChanges, result: CrossRunResult, real_cases: Collection[CaseResult]
    ) -> None:
        self._static, self._result, self._real_cases = static, result, real_cases
        self._running_ids = {case.id for case in real_cases if case.status != SKIPPED}
        self._running_functions = {_get_function(c) for c in real_cases if c.status != SKIPPED}
        self._new_cases = [case for case in result.added_tests if case.status != SKIPPED]
        cases = _CaseIndex(
            [
                *result.hidden_failures,
                *result.broken_originals,
                *result.passing_originals,
                *result.added_tests,
            ]
        )
        self._weakened_by_id, self._edited_by_id, self._added_by_id = (
            {case.id: change for change in changes for case in cases.find_cases(change)}
            for changes in (static.weakened, static.assertions_changed, static.added)
        )
        self._new_functions = set(map(_get_function, self._new_cases))
        self._new_names = {case.name for case in self._new_cases}
        self._new_paths = {case.path for case in self._new_cases}

    def classify_failures(self) -> tuple[list[ChangedTest], list[ChangedTest]]:
        """Return the failing originals that are weakened, and those whose behavior changed."""
        weakened = [
            self._describe(case, STILL_FAILS_DESCRIPTION) for case in self._result.hidden_failures
        ]
        changed = []
        for case in self._result.broken_originals:
            if case.name and not self._is_replaced(case):
                weakened.append(self._describe(case, NOT_REPLACED_DESCRIPTION))
            elif case.id not in self._result.unloadable_ids:
                changed.append(self._describe(case, "is edited, and its original now fails"))
            else:  # list the file once, unless the test itself is edited
                subject = case if case.id in self._edited_by_id else CaseResult(case.path, "", "")
                changed.append(self._describe(subject, "is edited, and its original cannot load"))
        return weakened, _remove_duplicates(changed)

    def list_dropped(self) -> list[ChangedTest]:
        """Return the passing originals that the real run lacks or skips, unless they moved."""
        return [
            self._describe(case, "no longer runs under this name, but its original passes")
            for case in self._result.passing_originals
            if case.id not in self._running_ids and case.name not in self._new_names
        ]

    def list_unneeded_tests(self) -> list[ChangedTest]:
        """Return the added tests if all of them pass on the base's code, or else nothing."""
        passing_ids = {case.id for case in self._result.base_results if case.status == PASSED}
        original_names = {case.name for case in self._result.passing_originals}
        if not all(case.id in passing_ids for case in self._new_cases):
            return []
        return _remove_duplicates(
            self._describe(case, "is added, and passes without the change")
            for case in self._new_cases
            if case.name not in original_names
        )

    def list_warnings(self) -> list[ChangedTest]:
        """Return the static warnings that hold, and the added tests that the real run omitted."""
        real_cases, tests = _CaseIndex(self._real_cases), []
        for change in self._static.added if self._real_cases else ():
            cases = real_cases.find_cases(change)
            if not (cases or real_cases.has_file(change)):
                tests.append(_replace_description(change, "is added, but no validation runs it"))
            elif cases and all(case.status == SKIPPED for case in cases):
                tests.append(_replace_description(change, "is added, but was skipped"))
        warnings = [
            warning
            for warning in self._static.warnings
            if not ("not collected" in warning.description and real_cases.find_cases(warning))
        ]
        listed_keys = set(map(_get_key, warnings))
        return warnings + [change for change in tests if _get_key(change) not in listed_keys]

    def _is_replaced(self, case: CaseResult) -> bool:
        """Return whether a test that runs takes the place of the original `case`."""
        if case.id in self._running_ids:
            return True
        if case.id in self._weakened_by_id:
            return False
        if _get_function(case) in self._running_functions:  # a row of a table
            return _get_function(case) in self._new_functions
        return (
            case.name in self._new_names
            or case.path in self._new_paths
            or (case.id in self._edited_by_id and bool(self._new_cases))
        )

    def _describe(self, case: CaseResult, description: str) -> ChangedTest:
        """Return `case` with `description`, under the name by which the user approves it."""
        for changes_by_id in (self._weakened_by_id, self._edited_by_id, self._added_by_id):
            if case.id in changes_by_id:
                return _replace_description(changes_by_id[case.id], description)
        return ChangedTest(case.path, _get_function(case)[1] or "*", 0, description)


class _CaseIndex:
    """An index that finds the runner's `cases` for a test that was parsed from the source."""

    def __init__(self, cases: Iterable[CaseResult]) -> None:
        self._paths: set[str] = set()
        self._cases_by_key: dict[tuple[str, str], list[CaseResult]] = {}
        for case in cases:
            self._paths.add(case.path)
            # The source may lack the outer groups of the runner's name, such as a Rust module.
            words = _WORD_PATTERN.findall(_get_function(case)[1])
            for index in range(len(words)):
                key = case.path, " ".join(words[index:])
                self._cases_by_key.setdefault(key, []).append(case)

    def find_cases(self, change: ChangedTest) -> list[CaseResult]:
        """Return the cases of the test in `change`, with one for each row of a table."""
        name = _PARAMETERS_PATTERN.sub("", change.original_name or change.test_name)
        words = " ".join(_WORD_PATTERN.findall(name))
        return [
            case
            for path in _list_reported_paths(change)
            for case in self._cases_by_key.get((path, words), ())
        ]

    def has_file(self, change: ChangedTest) -> bool:
        """Return whether a case may be in the file of `change`."""
        return not self._paths.isdisjoint(_list_reported_paths(change))


def _list_reported_paths(change: ChangedTest) -> set[str]:
    """Return the paths that a runner may report for `change`: its file, its package, or none."""
    path = change.original_path or change.path
    return {path, posixpath.dirname(path), ""}


def _get_function(case: CaseResult) -> tuple[str, str]:
    """Return the path and the name of `case`, without its parameters or subtest."""
    return case.path, _PARAMETERS_PATTERN.sub("", case.name)


def _get_key(change: ChangedTest) -> tuple[str, str]:
    return change.path, change.test_name


def _replace_description(change: ChangedTest, description: str) -> ChangedTest:
    described_change = copy.copy(change)
    described_change.description = description
    return described_change


def _remove_duplicates(changes: Iterable[ChangedTest]) -> list[ChangedTest]:
    """Return the first of the `changes` for each test."""
    changes_by_key: dict[tuple[str, str], ChangedTest] = {}
    for change in changes:
        changes_by_key.setdefault(_get_key(change), change)
    return list(changes_by_key.values())
