"""Compose the report of `check`, independently of its format.

Each function applies `quote` to every untrusted value, so that the format can escape it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.validation import ValidationResult
from aidokit_watchdog.state.task import CommandRun, TaskRecord
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.system.secrets import mask_secrets
from aidokit_watchdog.tasks import brief_files, verification
from aidokit_watchdog.tasks.brief import Brief
from aidokit_watchdog.tasks.check import DiffReview, is_finished
from aidokit_watchdog.tasks.check_findings import CheckFinding, build_test_finding

Quote = Callable[[str], str]

_MAX_ITEMS_PER_KIND = 30  # so that a large branch's report fits in a pull request comment
_MAX_OUTPUT_LINES = 30
_PADDING_PATTERN = re.compile(r"^([=_-])\1{7,}(?= )|(?<= )([=_-])\2{7,}$| +(?=\[ *\d+%\]$)")
_MISSING_RECORD_HINT = "Commit its record, if any: `git commit -a` leaves new files out."
_EVIDENCE_MESSAGES = {
    True: "`task finish` passed on the current code",
    False: "`task finish` passed, but the code has changed since",
    None: "none ran. Add `--run` to run it.",
}
_CROSS_RUN_MESSAGES = {
    verification.NOT_NEEDED: "not needed, since no test-side file changed",
    verification.COMPLETE: "the base's tests ran against the new code",
    verification.INCONCLUSIVE: "inconclusive",
    verification.UNSUPPORTED: "not supported for this test runner",
}


class ReportItem(NamedTuple):
    """A list item. `text` is quoted already, but the lines of its code `block` are not."""

    text: str
    block: Sequence[str] = ()
    block_language: str = "text"
    rule: str = ""


class ReportSection(NamedTuple):
    heading: str
    items: list[ReportItem]


def format_headline(review: DiffReview) -> str:
    """Return the result and its reasons, as in `review (2 points to check, 14 tests ran)`."""
    reasons = []
    if review.findings:
        suffix = "" if review.is_enforced else " in observe mode"
        reasons.append(_format_count(len(review.findings), "finding") + suffix)
    if point_count := len(review.list_review_points()):
        reasons.append(f"{_format_count(point_count, 'point')} to check")
    if not review.is_validated:
        reasons.append("no validation ran" + (" on this code" if _list_runs(review) else ""))
    elif test_count := count_executed_tests(review):
        reasons.append(f"{_format_count(test_count, 'test')} ran")
    return f"{review.result} ({', '.join(reasons)})" if reasons else review.result


def list_summary_lines(review: DiffReview) -> Iterator[str]:
    """Yield the lines below the headline. They contain no untrusted text."""
    yield f"Validation: {_format_validation_summary(review)}"
    if review.verification:
        yield f"Cross-run: {_CROSS_RUN_MESSAGES[review.verification.cross_run_status]}"
    yield f"Tests: {_format_test_counts(review)}"
    counts = Counter(review.diff.status_by_path.values())
    yield f"Files: {counts['A']} added, {counts['M']} changed, {counts['D']} deleted"
    if review.tasks:
        yield f"Tasks: {sum(map(is_finished, review.tasks))} of {len(review.tasks)} finished"
    elif review.is_set_up:
        yield f"Tasks: none. {_MISSING_RECORD_HINT}" if review.base else "Tasks: none"


def list_finding_items(findings: list[CheckFinding], quote: Quote) -> list[ReportItem]:
    """Return the items for `findings`, grouped by rule and truncated for each rule."""
    findings_by_rule: dict[str, list[CheckFinding]] = {}
    for finding in findings:
        findings_by_rule.setdefault(finding.rule, []).append(finding)
    items = []
    for rule, group in findings_by_rule.items():
        items += [
            ReportItem(finding.format_message(quote), format_source_diff(finding), "diff", rule)
            for finding in group[:_MAX_ITEMS_PER_KIND]
        ]
        if omitted := group[_MAX_ITEMS_PER_KIND:]:
            items.append(ReportItem(f"and {len(omitted)} more, which `--json` lists", rule=rule))
    return items


def format_source_diff(finding: CheckFinding) -> list[str]:
    """Return the assertions of `finding` before and after, as the lines of a diff."""
    return [
        f"{sign} {line}"
        for sign, source in (("-", finding.before), ("+", finding.after))
        for line in mask_secrets(source, by_label=False).splitlines()
    ]


def list_context_sections(review: DiffReview, quote: Quote) -> Iterator[ReportSection]:
    """Yield the sections on the commands that `--run` ran, and on each task."""
    if review.verification:
        yield ReportSection(
            "Validation",
            [
                ReportItem(
                    _format_run(verification.build_command_run(result), quote),
                    () if result.passed else _format_output_excerpt(result),
                )
                for result in review.verification.results
            ],
        )
    briefs = read_briefs(review)
    for record in review.tasks:
        details = _list_task_details(record, briefs.get(record.id), quote)
        heading = f"Task {quote(record.id)}: {quote(record.title)}"
        yield ReportSection(heading, list(map(ReportItem, details)))


def build_added_tests_section(review: DiffReview, quote: Quote) -> ReportSection:
    findings = [
        build_test_finding(change, "added-test")._replace(before="", after="")
        for change in review.test_changes.added
    ]
    return ReportSection("Added tests", list_finding_items(findings, quote))


def read_briefs(review: DiffReview) -> dict[str, Brief]:
    """Return the brief of each task by id, unless it is missing or invalid."""
    workspace, briefs = review.snapshot.workspace, {}
    brief_paths = brief_files.list_brief_paths(workspace)
    for record in (record for record in review.tasks if record.id in brief_paths):
        with suppress(AidokitError):
            briefs[record.id] = brief_files.read_brief(workspace, brief_paths[record.id])
    return briefs


def mask_output(result: ValidationResult) -> list[str]:
    """Return the tail of the output of `result`, with secrets masked."""
    return mask_secrets("\n".join(result.output_tail)).strip("\n").splitlines()


def _format_output_excerpt(result: ValidationResult) -> list[str]:
    """Return the last lines of the output, without the padding that runners add to fill a line."""
    lines = mask_output(result)[-_MAX_OUTPUT_LINES:]
    return [_PADDING_PATTERN.sub(lambda match: match[0][:3], line) for line in lines]


def count_executed_tests(review: DiffReview) -> int:
    """Return the number of tests that known runners reported in the latest validation."""
    return sum(run.test_count for run in _list_runs(review))


def _list_runs(review: DiffReview) -> list[CommandRun]:
    """Return the commands that `--run` ran, or without it those of the latest finished task."""
    if review.will_run:
        results = review.verification.results if review.verification else ()
        return list(map(verification.build_command_run, results))
    evidence = [
        record.evidence for record in review.tasks if record.evidence and is_finished(record)
    ]
    return max(evidence, key=lambda item: item.timestamp).commands if evidence else []


def _format_validation_summary(review: DiffReview) -> str:
    runs, test_count = _list_runs(review), count_executed_tests(review)
    if review.will_run and not runs:
        policy_hint = " or in the policy" if review.is_set_up else ""
        return f"no command to run. Give one with `--validation`{policy_hint}."
    if review.will_run:
        passed_count = sum(run.passed for run in runs)
        summary = f"{passed_count} of {_format_count(len(runs), 'command')} passed"
    else:
        summary = _EVIDENCE_MESSAGES[review.is_evidence_fresh]
    if review.is_evidence_fresh is False and not review.will_run:
        return summary
    if not test_count:
        return f"{summary}; test count unknown" if runs else summary
    return f"{summary}; {_format_count(test_count, 'test')} ran"


def _format_test_counts(review: DiffReview) -> str:
    changes = review.test_changes
    weakened_ids = {(change.path, change.test_name) for change in changes.weakened}
    changed_ids = {
        (change.path, change.test_name)
        for change in (*changes.assertions_changed, *changes.changed_behavior)
    }
    counts = {
        "added": len(changes.added),
        "changed": len(changed_ids - weakened_ids),
        "no longer run or weakened": len(weakened_ids) + len(changes.no_longer_run),
    }
    summary = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    return summary or "no change found"


def _format_run(run: CommandRun, quote: Quote) -> str:
    if not run.passed:
        return f"{quote(run.command)} FAILED: {quote(run.failure_reason or 'no reason')}"
    test_count = f" ({_format_count(run.test_count, 'test')})" if run.test_count else ""
    known_failures = format_truncated_list(list(map(quote, run.known_failures)))
    exceptions = f", except for {known_failures}" if known_failures else ""
    return f"{quote(run.command)} passed{test_count}{exceptions}"


def _list_task_details(record: TaskRecord, brief: Brief | None, quote: Quote) -> Iterator[str]:
    """Yield the goal, acceptance items, approval, permissions, evidence and review of a task."""
    if brief:
        yield f"Goal: {quote(' '.join(brief.goal.removeprefix('> ').split()))}"
        yield from (f"Acceptance: {quote(item)}" for item in brief.acceptance)
    else:
        yield "Its brief is missing or invalid, so the goal is unknown"
    if record.approved_at:
        approver = f" by {quote(record.approved_by)}" if record.approved_by else ""
        yield f"Approved{approver} on {quote(record.approved_at[:10])}"
    else:
        yield "Nobody has approved this brief"
    yield from (
        f"{label}: {', '.join(map(quote, items))}"
        for label, items in record.get_permissions().items()
    )
    yield from (f"Granted: {quote(f'{grant.kind} {grant.value}')}" for grant in record.grants)
    for run in record.evidence.commands if record.evidence else ():
        yield f"Evidence: {_format_run(run, quote)}"
    verdict = record.review_verdict
    yield f"Review: {verdict.upper() if verdict in ('pass', 'fail') else 'none'}"


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
