"""Define the per-test results of a validation command."""

from __future__ import annotations

from dataclasses import dataclass, field

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"


@dataclass(frozen=True)
class CaseResult:
    """The `status` of one test. An expected failure is `SKIPPED`, and an error is `FAILED`.

    `path` is the test's file relative to the project's root. If the runner reports no file, it is
    the directory of the test's package, or "". `name` is unique within `path`, includes the groups
    and parameters, and is the same in any copy of the project.
    """

    path: str
    name: str
    status: str
    message: str = ""

    @property
    def id(self) -> str:
        return f"{self.path}::{self.name}" if self.path else self.name


@dataclass
class SuiteReport:
    """The results that the `runners` of one command reported. It is empty for an unknown runner."""

    runners: list[str] = field(default_factory=list)
    cases: dict[str, CaseResult] = field(default_factory=dict)
    """By `CaseResult.id`."""
    load_errors: dict[str, str] = field(default_factory=dict)
    """The import or compile error of each file or directory. The path "" is the whole build."""
    stopped_early: bool = False
    """Whether a runner is known to have stopped before its last test."""

    @property
    def executed_count(self) -> int:
        """The number of tests that ran, without the skipped ones."""
        return sum(case.status != SKIPPED for case in self.cases.values())

    def filter_by_status(self, status: str) -> list[CaseResult]:
        return [case for case in self.cases.values() if case.status == status]
