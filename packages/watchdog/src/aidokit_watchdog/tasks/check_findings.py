"""Define the findings of `check`, and build those about tasks and tests."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from aidokit_watchdog.rules.messages import format_template
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.rules.weakened_tests import ChangedTest, SuiteChanges
from aidokit_watchdog.state import task_records
from aidokit_watchdog.state.task import TaskRecord

_DESCRIPTION_WORD_PATTERN = re.compile(r"[^ ]+?(?=[,:.]?(?: |\Z))")
_PLAIN_WORD_PATTERN = re.compile(r"[A-Za-z]+(?:[-'][A-Za-z]+)*|[,:.]")


class CheckFinding(NamedTuple):
    """One result of `check`, at `path` and `line`. `path` is "" if it concerns no file.

    `message_template` is trusted text, with a `{}` for each untrusted `template_arguments` item.
    `before` and `after` are the source text of a test's changed assertions.
    """

    rule: str
    path: str
    message_template: str
    template_arguments: tuple[str, ...] = ()
    line: int = 0
    before: str = ""
    after: str = ""

    def format_message(self, quote: Callable[[str], str] = str) -> str:
        """Return the message, with `quote` applied to each template argument."""
        return self.message_template.format(*map(quote, self.template_arguments))


def build_task_finding(record: TaskRecord, rule: str, predicate: str) -> CheckFinding:
    path = task_records.get_record_path(record.id)
    return CheckFinding(rule, path, f"Task {{}} {predicate}", (record.id,))


def format_test_id(change: ChangedTest) -> str:
    return f"{change.path}::{change.test_name}"


def build_violation_finding(change: ChangedTest, violation: Violation) -> CheckFinding:
    """Return the finding for the `violation` that `change` causes."""
    predicate, arguments = _split_description(change.description)
    template = format_template(violation.replace(details={"description": predicate}))
    return _build_located_finding(
        change, violation.rule, template, (*violation.subjects, *arguments)
    )


def build_test_finding(change: ChangedTest, rule: str) -> CheckFinding:
    """Return a finding that states the location, name and description of `change`."""
    predicate, arguments = _split_description(change.description)
    location = f"{change.path}:{change.line}" if change.line else change.path
    subjects = [location] if change.test_name in ("", "*") else [location, change.test_name]
    template = "{} " * len(subjects) + f"{predicate}."
    return _build_located_finding(change, rule, template, (*subjects, *arguments))


def _build_located_finding(
    change: ChangedTest, rule: str, template: str, arguments: tuple[str, ...]
) -> CheckFinding:
    return CheckFinding(
        rule, change.path, template, arguments, change.line, change.before, change.after
    )


def _split_description(description: str) -> tuple[str, list[str]]:
    """Return `description` as a template, and its arguments: every word that is not plain prose.

    A description can contain the name of a test or a file.
    """
    arguments = []

    def replace_word(word: re.Match[str]) -> str:
        if _PLAIN_WORD_PATTERN.fullmatch(word[0]):
            return word[0]
        arguments.append(word[0])
        return "{}"

    return _DESCRIPTION_WORD_PATTERN.sub(replace_word, description), arguments


def list_test_review_points(
    changes: SuiteChanges, reported_findings: Iterable[CheckFinding]
) -> list[CheckFinding]:
    """Return a finding for each test in `changes` to review, other than `reported_findings`."""
    reported_ids = {f.template_arguments[0] for f in reported_findings if f.rule == "weakened-test"}
    weakened = [change for change in changes.weakened if format_test_id(change) not in reported_ids]
    return [
        *(build_test_finding(change, "weakened-test") for change in weakened),
        *(build_test_finding(change, "test-change") for change in changes.list_review_items()),
    ]
