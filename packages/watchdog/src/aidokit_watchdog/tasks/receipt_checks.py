"""Reduce the checks of a turn to the latest result of each, and describe the worst."""

from __future__ import annotations

from aidokit_watchdog.evidence.checks.classification import BUILD, GENERAL, LINT, TEST
from aidokit_watchdog.journal.models import EMPTY, FAILED, PASSED, UNKNOWN, CheckRun

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.journal.models import JournalEntry

_MAX_LABEL_LENGTH = 60
_PACKAGE_OPTIONS = ("-p", "--package", "-w", "--workspace")
_RESULTS_WORST_FIRST = (FAILED, UNKNOWN, PASSED, EMPTY)
_KINDS_BY_IMPORTANCE = (TEST, GENERAL, BUILD, LINT)
_KIND_LABELS = {TEST: " (tests)", LINT: " (lint)", BUILD: " (build)", GENERAL: ""}
_RESULT_MESSAGES = {
    PASSED: "A check passed{when}: {label}.",
    FAILED: "A check FAILED{when}: {label}.",
    UNKNOWN: "A check ran{when}, but its result was hidden: {label}.",
    EMPTY: "No check ran{when}: {label} ran no tests.",
}


class CheckSummary:
    """The checks in the journal's `entries`. Those before `last_change_number` are stale."""

    def __init__(self, entries: list[JournalEntry], last_change_number: int) -> None:
        self._command_by_run: dict[CheckRun, str] = {}
        self._current_runs: list[CheckRun] = []
        self._stale_runs: list[CheckRun] = []
        for entry in entries:
            runs = entry.checks or [_convert_legacy_entry(entry)]
            self._command_by_run.update(dict.fromkeys(runs, entry.text))
            pending_tools = {run.tool for run in self._current_runs if run.result == UNKNOWN}
            stale = [
                run
                for run in runs
                if run.is_stale
                or entry.number < last_change_number
                or (run.is_late and run.tool not in pending_tools)
            ]
            self._stale_runs = _merge_runs(self._stale_runs, stale)
            self._current_runs = _merge_runs(
                self._current_runs, [r for r in runs if r not in stale]
            )
        self.worst_run = min(reversed(self._current_runs), key=_rank_run, default=None)

    @property
    def result(self) -> str:
        """The worst current result: failed, unknown, passed or none."""
        return (
            self.worst_run.result if self.worst_run and self.worst_run.result != EMPTY else "none"
        )

    @property
    def command(self) -> str:
        """The command line that gave `result`, or ""."""
        return self._command_by_run[self.worst_run] if self.worst_run else ""

    @property
    def kinds(self) -> list[str]:
        """The kinds of the current checks, the most important first."""
        kinds = {run.kind for run in self._current_runs if run.result != EMPTY}
        return [kind for kind in _KINDS_BY_IMPORTANCE if kind in kinds]

    def format_message(self, *, has_changes: bool) -> str:
        """Describe the worst result, and what it does not tell about the tests."""
        when, run = " after the last change" if has_changes else "", self.worst_run
        sentences = [f"No check ran{when}."]
        if run:
            label = _truncate_label(run) + self._format_kind(run)
            sentences = [_RESULT_MESSAGES[run.result].format(when=when, label=label)]
            sentences += self._describe_tests(run)
        stale_failure = self._find_stale_failure()
        if stale_failure and self.result != FAILED:
            sentences.append(
                f"Failed earlier, and not run again: {_truncate_label(stale_failure)}."
            )
        return " ".join(sentences)

    def _format_kind(self, run: CheckRun) -> str:
        if run.result == PASSED and run.kind in (LINT, BUILD):
            return f" (only {' and '.join(self.kinds)}, no tests)"
        return "" if run.result == EMPTY else _KIND_LABELS[run.kind]

    def _describe_tests(self, worst_run: CheckRun) -> list[str]:
        test_runs = [r for r in self._current_runs if r.kind == TEST and r.result == PASSED]
        if test_runs and worst_run.result == UNKNOWN:
            return [f"Tests passed: {_truncate_label(test_runs[-1])}."]
        is_unverified = worst_run.result == PASSED and worst_run.kind == GENERAL
        return ["It showed no test results."] if is_unverified else []

    def _find_stale_failure(self) -> CheckRun | None:
        """Return a failed check that is the last of its kind, and that nothing newer refutes."""
        last_run_by_kind = {run.kind: run for run in (*self._stale_runs, *self._current_runs)}
        if GENERAL in self.kinds:
            return None
        # A later test run also supersedes a failed build or general check.
        kinds = (LINT,) if TEST in self.kinds else _KINDS_BY_IMPORTANCE
        runs = (last_run_by_kind[kind] for kind in kinds if kind in last_run_by_kind)
        return next((run for run in runs if run.result == FAILED and run.tool), None)


def _convert_legacy_entry(entry: JournalEntry) -> CheckRun:
    """Return the check of an `entry` that has only a command line and a result."""
    run = CheckRun()
    run.label, run.tool, run.kind, run.result = entry.text, entry.text, GENERAL, entry.result
    return run


def _rank_run(run: CheckRun) -> tuple[int, int]:
    return _RESULTS_WORST_FIRST.index(run.result), _KINDS_BY_IMPORTANCE.index(run.kind)


def _truncate_label(run: CheckRun) -> str:
    label = run.label
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[:_MAX_LABEL_LENGTH]}..."


def _merge_runs(old_runs: list[CheckRun], new_runs: list[CheckRun]) -> list[CheckRun]:
    """Return `old_runs` and `new_runs` of the same code, with the latest result of each check.

    A hidden result replaces no known one.
    """
    known_runs = [run for run in new_runs if run.tool and run.result != UNKNOWN]
    runs = [old for old in old_runs if not any(_covers_run(new, old) for new in known_runs)]
    known_runs += [run for run in runs if run.tool and run.result != UNKNOWN]
    return runs + [
        new
        for new in new_runs
        if new in known_runs or not any(_covers_run(known, new) for known in known_runs)
    ]


def _covers_run(run: CheckRun, other: CheckRun) -> bool:
    """Return whether `run` checks everything that `other` does."""
    if not other.tool:  # `other` did not start, so it says nothing about the code
        return True
    packages, filters, paths = _group_selectors(run)
    other_packages, other_filters, other_paths = _group_selectors(other)
    return (
        run.tool == other.tool
        and (not packages or set() < other_packages <= packages)
        and filters <= other_filters
        and all(any(_contains_path(parent, path) for parent in paths) for path in other_paths)
    )


def _group_selectors(run: CheckRun) -> tuple[set[str], set[str], set[str]]:
    """Return the package options, the other filters and the paths of `run`. The root is ""."""
    options = {selector for selector in run.selectors if selector[:1] == "-"}
    packages = {option for option in options if option.partition("=")[0] in _PACKAGE_OPTIONS}
    return packages, options - packages, set(run.selectors) - options or {""}


def _contains_path(parent: str, path: str) -> bool:
    return parent in ("", path) or path.startswith((f"{parent}/", f"{parent}:"))
