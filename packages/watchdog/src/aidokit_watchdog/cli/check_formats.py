"""Render the report of `check` as plain text, Markdown or GitHub annotations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from aidokit_watchdog.cli import check_report
from aidokit_watchdog.cli.check_report import ReportItem, ReportSection
from aidokit_watchdog.tasks.brief_files import format_code_span
from aidokit_watchdog.tasks.check import DiffReview
from aidokit_watchdog.tasks.check_findings import CheckFinding

_MAX_BLOCK_LINE_LENGTH = 200


def render_text(review: DiffReview) -> list[str]:
    lines = [f"aidokit: {check_report.format_headline(review)}"]
    lines += [f"  {line}" for line in check_report.list_summary_lines(review)]
    for findings, label in ((review.findings, ""), (review.list_review_points(), "To review")):
        lines += [""] if findings else []
        for item in check_report.list_finding_items(findings, _escape_unprintable):
            lines += [f"{label or item.rule}: {item.text}", *_indent_block(item, "    ")]
    for section in check_report.list_context_sections(review, _escape_unprintable):
        lines += ["", *_render_text_section(section)]
    return [*lines, "", "No findings."] if review.result == "passed" else lines


def _render_text_section(section: ReportSection) -> Iterator[str]:
    yield section.heading
    for item in section.items:
        yield from (f"  {item.text}", *_indent_block(item, "  | "))


def render_markdown(review: DiffReview) -> list[str]:
    quote = _format_inline_code
    sections = [
        ReportSection("Findings", check_report.list_finding_items(review.findings, quote)),
        ReportSection(
            "To review", check_report.list_finding_items(review.list_review_points(), quote)
        ),
        *check_report.list_context_sections(review, quote),
        check_report.build_added_tests_section(review, quote),
    ]
    lines = [f"## aidokit: {check_report.format_headline(review)}", ""]
    lines += [f"- {line}" for line in check_report.list_summary_lines(review)]
    for section in (section for section in sections if section.items):
        lines += ["", f"### {section.heading}", ""]
        lines += [line for item in section.items for line in _render_markdown_item(item)]
    return lines


def _render_markdown_item(item: ReportItem) -> list[str]:
    if not item.block:
        return [f"- {item.text}"]
    block = _indent_block(item, "  ")
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", "\n".join(block)))]))
    return [f"- {item.text}", f"  {fence}{item.block_language}", *block, f"  {fence}"]


def render_github_annotations(review: DiffReview) -> list[str]:
    """Render `review` as workflow commands, escaped so that no value can inject another command."""
    prefix = review.snapshot.workspace.git.prefix

    def format_annotation(level: str, finding: CheckFinding) -> str:
        path = _escape_command_value([prefix + finding.path], "%:,")
        location = f"file={path},line={finding.line or 1}," if finding.path else ""
        item = ReportItem(finding.format_message(), check_report.format_source_diff(finding))
        message = _escape_command_value([item.text, *_indent_block(item, "")])
        return f"::{level} {location}title=aidokit {finding.rule}::{message}"

    summary = [check_report.format_headline(review), *check_report.list_summary_lines(review)]
    for section in check_report.list_context_sections(review, _escape_unprintable):
        summary += _render_text_section(section)
    summary_level = "warning" if review.will_run and not review.is_validated else "notice"
    finding_level = "error" if review.has_failed else "warning"
    return [
        f"::{summary_level} title=aidokit::{_escape_command_value(summary)}",
        *(format_annotation(finding_level, finding) for finding in review.findings),
        *(format_annotation("warning", finding) for finding in review.list_review_points()),
    ]


def _escape_command_value(lines: Iterable[str], reserved_characters: str = "%") -> str:
    """Join `lines` into one value of a workflow command."""
    return "%0A".join(
        "".join(f"%{ord(c):02X}" if c in reserved_characters else c for c in line)
        for line in map(_escape_unprintable, lines)
    )


def _indent_block(item: ReportItem, indent: str) -> list[str]:
    """Return the escaped and truncated lines of the code block of `item`."""
    lines = (_escape_unprintable(line.expandtabs(4)) for line in item.block)
    limit = _MAX_BLOCK_LINE_LENGTH
    return [(indent + line[:limit] + ("..." if line[limit:] else "")).rstrip() for line in lines]


def _escape_unprintable(value: str) -> str:
    """Escape the unprintable characters in `value`, including newlines and bidi controls."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def _format_inline_code(value: str) -> str:
    """Wrap `value` in a code span, so that Markdown, HTML, mentions and links are not rendered."""
    return format_code_span(_escape_unprintable(value) or " ")
