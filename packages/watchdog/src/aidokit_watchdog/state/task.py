"""Define the task models: the approved record, its grants, its evidence and its progress."""

from __future__ import annotations

import time

from aidokit_watchdog.state.counters import LoopCounters
from aidokit_watchdog.state.serialization import JsonRecord

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

GRANT_EXPIRY_SECONDS = 3600
MAX_EVENT_GAP_SECONDS = 15 * 60
"""The maximum time between two events that counts as working time. The excess is idle time."""


class Grant(JsonRecord):
    """A permission from the user, such as the kind `delete` for the value `src/old.py`."""

    KEYS = {
        "kind": "kind",
        "value": "value",
        "call_fingerprint": "key",
        "issued_at": "given",
        "timestamp": "at",
        "approved_via": "via",
    }
    OPTIONAL_FIELDS = ("call_fingerprint", "issued_at", "timestamp", "approved_via")

    def __init__(self, kind: str = "", value: str = "") -> None:
        self.kind = kind
        self.value = value
        self.call_fingerprint = ""
        """For the kind `call`, the fingerprint of the single tool call that it allows."""
        self.issued_at = 0.0
        """The Unix time of an expiring grant. A grant in a task record lasts for the task."""
        self.timestamp = ""
        self.approved_via = ""

    @property
    def has_expired(self) -> bool:
        return time.time() - self.issued_at >= GRANT_EXPIRY_SECONDS


class CommandRun(JsonRecord):
    """The stored result of one validation command."""

    KEYS = {
        "command": "command",
        "exit_code": "exitCode",
        "passed": "passed",
        "duration_seconds": "seconds",
        "failure_reason": "problem",
        "known_failures": "knownFailures",
        "test_count": "tests",
    }
    OPTIONAL_FIELDS = ("failure_reason", "known_failures", "test_count")

    def __init__(self) -> None:
        self.command = ""
        self.exit_code: int | None = None
        self.passed = False
        self.duration_seconds = 0.0
        self.failure_reason = ""
        self.known_failures: list[str] = []
        """The failing tests that the policy lists under `knownFailures`."""
        self.test_count = 0
        """The number of tests that ran, or 0 if no known runner reported any."""


class Evidence(JsonRecord):
    """The result of the last `task finish`. `code_fingerprint` identifies the tested code."""

    KEYS = {
        "timestamp": "at",
        "passed": "passed",
        "code_fingerprint": "tree",
        "commands": "commands",
        "cross_run_status": "crossRun",
    }
    NESTED_TYPES = {"commands": CommandRun}
    OPTIONAL_FIELDS = ("cross_run_status",)

    def __init__(self) -> None:
        self.timestamp = ""
        self.passed = False
        self.code_fingerprint = ""
        self.commands: list[CommandRun] = []
        self.cross_run_status = ""
        """One of not-needed, complete, inconclusive and unsupported."""

    @property
    def has_run_tests(self) -> bool:
        return any(command.test_count for command in self.commands)


class TaskRecord(JsonRecord):
    """The approval, grants and evidence of a task, committed as `.aido/tasks/ID.json`."""

    KEYS = {
        "format_version": "format",
        "id": "id",
        "title": "title",
        "status": "status",
        "brief_path": "brief",
        "approved_at": "approvedAt",
        "approved_by": "approvedBy",
        "approved_via": "approvedVia",
        "scope": "scope",
        "may_delete": "mayDelete",
        "may_bump": "mayBump",
        "may_drop_tests": "mayDropTests",
        "validation_commands": "validation",
        "depends_on": "dependsOn",
        "grants": "grants",
        "maintained_docs": "maintained",
        "review_verdict": "review",
        "evidence": "evidence",
    }
    NESTED_TYPES = {"grants": Grant, "evidence": Evidence}
    OPTIONAL_FIELDS = (
        "approved_by",
        "may_drop_tests",
        "maintained_docs",
        "review_verdict",
        "evidence",
    )

    def __init__(self) -> None:
        self.format_version = 1
        self.id = ""
        self.title = ""
        self.status = "active"
        """One of active, done, stopped and cancelled."""
        self.brief_path = ""
        self.approved_at = ""
        self.approved_by = ""
        self.approved_via = ""
        self.scope: list[str] = []
        self.may_delete: list[str] = []
        self.may_bump: list[str] = []
        self.may_drop_tests: list[str] = []
        self.validation_commands: list[str] = []
        self.depends_on: list[str] = []
        self.grants: list[Grant] = []
        self.maintained_docs: list[str] = []
        """The docs that the Maintainer or the validation changed. They need not be in the scope."""
        self.review_verdict = ""
        """The reviewer's last verdict: pass or fail."""
        self.evidence: Evidence | None = None

    def get_permissions(self) -> dict[str, list[str]]:
        """Return the non-empty permission lists, keyed by their heading in the brief."""
        permissions = {
            "Scope": self.scope,
            "May delete": self.may_delete,
            "May bump": self.may_bump,
            "May drop tests": self.may_drop_tests,
        }
        return {heading: items for heading, items in permissions.items() if items}


class Task(JsonRecord):
    """A task in progress.

    The committed record is written from `record` and never read back while the task runs, so no
    checkout, stash or script can widen the scope.
    """

    KEYS = {
        "record": "record",
        "stage": "stage",
        "needs_evidence": "turn_changed",
        "needs_repair": "sent_back",
        "repair_count": "repairs",
        "seconds_by_stage": "worked",
        "last_active_at": "last_worked",
        "counters": "counters",
        "validated_versions": "validated",
    }
    NESTED_TYPES = {"record": TaskRecord, "counters": LoopCounters}

    def __init__(self, record: TaskRecord | None = None) -> None:
        self.record = record or TaskRecord()
        self.stage = "build"
        self.needs_evidence = False
        """Whether files changed in this turn, so that it must end with evidence or a blocker."""
        self.needs_repair = False
        """Whether a review or `task finish` failed, so that the next edit counts as a repair."""
        self.repair_count = 0
        self.seconds_by_stage: dict[str, float] = {}
        """The seconds of working time in each stage."""
        self.last_active_at = 0.0
        self.counters = LoopCounters()
        self.validated_versions: dict[str, str] = {}
        """By absolute path, the versions that `task finish` tested before they were journaled."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Task:
        # The counters are stored among the task's own fields.
        task = super().from_json({**fields, "counters": fields})
        if not task.record.id:
            raise TypeError("record")
        return task

    def as_json(self) -> dict[str, Any]:
        fields = super().as_json()
        return {**fields.pop("counters"), **fields}

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def is_finished(self) -> bool:
        return self.record.status == "done"

    def record_working_time(self, now: float, *, is_working: bool) -> None:
        """Add the time up to `now` to the current stage. Stop the clock unless `is_working`."""
        if self.last_active_at:
            elapsed = min(max(now - self.last_active_at, 0.0), MAX_EVENT_GAP_SECONDS)
            self.seconds_by_stage[self.stage] = self.seconds_by_stage.get(self.stage, 0.0) + elapsed
        self.last_active_at = now if is_working else 0.0

    def reset_counters(self) -> None:
        self.counters, self.repair_count, self.seconds_by_stage = LoopCounters(), 0, {}

    def reset_for_user_prompt(self) -> None:
        """Reset all counters and pending requirements, because the user sent a prompt."""
        self.reset_counters()
        self.needs_evidence = self.needs_repair = False

    def record_verdict(self, verdict: str) -> None:
        """Store the review `verdict`. After "fail", the next code edit counts as a repair."""
        self.record.review_verdict, self.needs_repair = verdict, verdict == "fail"

    def record_repair(self) -> None:
        """Count a code edit as a repair attempt if it follows a failed review or validation."""
        if self.needs_repair:
            self.repair_count, self.needs_repair, self.stage = self.repair_count + 1, False, "build"

    def record_evidence(self, evidence: Evidence, validated_versions: dict[str, str]) -> None:
        """Store the `evidence` of `task finish`, and the unrecorded file versions it tested."""
        self.record.evidence, self.validated_versions = evidence, validated_versions
        self.record.status = "done" if evidence.passed else "active"
        self.needs_repair, self.needs_evidence = not evidence.passed, False

    def waive_repair(self) -> None:
        """Count the next edit as no repair attempt, because the code did not cause the failure."""
        self.needs_repair = False

    def allow_documentation(self, paths: Iterable[str]) -> None:
        """Exempt the documentation `paths` from the scope when the changes are reviewed."""
        self.record.maintained_docs = sorted({*self.record.maintained_docs, *paths})

    def reopen(self) -> None:
        """Make the task active again and discard its evidence, because the tested code changed."""
        self.record.status, self.record.evidence, self.validated_versions = "active", None, {}

    def require_evidence(self) -> None:
        """Require evidence or a blocker before the turn ends, unless the task is finished."""
        self.needs_evidence = self.needs_evidence or not self.is_finished

    def waive_evidence(self) -> None:
        """Let the current turn end without evidence."""
        self.needs_evidence = False

    def enter_stage(self, stage: str) -> None:
        """Count further working time toward `stage`."""
        self.stage = stage

    def stop_clock(self) -> None:
        """Exclude the time since the last event from the working time."""
        self.last_active_at = 0.0

    def mark_stopped(self) -> None:
        """Mark the task as stopped, unless it is finished."""
        self.record.status = "done" if self.is_finished else "stopped"

    def cancel(self) -> None:
        """Mark the task as cancelled."""
        self.record.status = "cancelled"
