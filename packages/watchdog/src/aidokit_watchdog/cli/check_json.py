"""Serialize the result of `check` for `--json`."""

from __future__ import annotations

from typing import Any

from aidokit_watchdog.cli import check_report
from aidokit_watchdog.evidence.validation import ValidationResult
from aidokit_watchdog.rules.weakened_tests import ChangedTest
from aidokit_watchdog.state.event_log import truncate_and_mask
from aidokit_watchdog.system.secrets import mask_secrets
from aidokit_watchdog.tasks.check import DiffReview
from aidokit_watchdog.tasks.check_findings import CheckFinding
from aidokit_watchdog.tasks.verification import build_command_run


def serialize_review(review: DiffReview) -> dict[str, Any]:
    changes, verification = review.test_changes, review.verification
    tests_by_kind = {
        "added": changes.added,
        "weakened": changes.weakened,
        "assertionsChanged": changes.assertions_changed,
        "changedBehavior": changes.changed_behavior,
        "passWithoutChange": changes.pass_without_change,
        "noLongerRun": changes.no_longer_run,
        "warnings": changes.warnings,
    }
    results = verification.results if verification else []
    return {
        "result": review.result,
        "summary": check_report.format_headline(review),
        "tasks": [record.id for record in review.tasks],
        "briefs": [
            {"task": task_id, "goal": brief.goal, "acceptance": brief.acceptance}
            for task_id, brief in check_report.read_briefs(review).items()
        ],
        "findings": list(map(_serialize_finding, review.findings)),
        "listed": list(map(_serialize_finding, review.advisories)),
        "grants": [{**g.as_json(), "task": r.id} for r in review.tasks for g in r.grants],
        "notes": [note.format_message() for note in review.notes],
        "setUp": review.installation_files,
        "validation": list(map(_serialize_result, results)),
        "testsRun": check_report.count_executed_tests(review),
        "crossRun": {
            "status": verification.cross_run_status if verification else "not-run",
            "reason": truncate_and_mask(verification.cross_run_reason) if verification else "",
        },
        "tests": {kind: list(map(_serialize_test, tests)) for kind, tests in tests_by_kind.items()},
    }


def _serialize_finding(finding: CheckFinding) -> dict[str, str]:
    return {"rule": finding.rule, "path": finding.path, "message": finding.format_message()}


def _serialize_test(change: ChangedTest) -> dict[str, Any]:
    return {
        "path": change.path,
        "line": change.line,
        "test": change.test_name,
        "how": change.description,
        "before": mask_secrets(change.before, by_label=False),
        "after": mask_secrets(change.after, by_label=False),
    }


def _serialize_result(result: ValidationResult) -> dict[str, Any]:
    output = [] if result.passed else check_report.mask_output(result)
    return {**build_command_run(result).as_json(), "output": output}
