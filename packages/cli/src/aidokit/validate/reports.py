"""Parse a Markdown report into its model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError
lazy from markdown_it import MarkdownIt

from aidokit_core.artifacts import models
from aidokit_core.contract import Frozen
from aidokit_watchdog.service import VERDICT_PATTERN, find_verdict_lines


@dataclass(frozen=True)
class ReportKind:
    """A report type, with its title, directory and model."""

    title: str
    directory: str
    model: type[Frozen]

    @property
    def format_path(self) -> str:
        return f".aido/formats/{self.title.lower().replace(' ', '-')}.md"


REPORT_KINDS = (
    ReportKind("Change summary", "change-summaries", models.ChangeSummary),
    ReportKind("Test report", "test-reports", models.TestReport),
    ReportKind("Maintenance report", "maintenance-reports", models.MaintenanceReport),
    ReportKind("Blocker", "blockers", models.Blocker),
)

type ValidationIssue = tuple[int, str, str]
"""The line number, the message and the hint of a validation error."""

_EMPTY_ITEM_PATTERN = re.compile(
    r"[*_ ]*(none|n/a|no (blocking )?findings)( found)?[*_ ]*([.;].*)?", re.I
)


@dataclass
class _Line:
    """A source line and its role in the Markdown block structure."""

    number: int
    source: str
    kind: Literal["text", "code", "heading", "item", "markup"] = "text"
    content: str = ""
    """The text of a heading or list item, without its marker."""
    heading_level: int = 0

    @property
    def indent(self) -> int:
        return len(self.source) - len(self.source.lstrip())


@dataclass
class _ReportSection:
    """A heading and the lines under it."""

    heading: str
    level: int
    line_number: int
    lines: list[_Line] = field(default_factory=list)


def _normalize_title(title: str) -> str:
    """Reduce `title` to its lowercase letters and digits."""
    return "".join(re.findall(r"[a-z0-9]+", title.lower()))


def _normalize_markdown(text: str) -> str:
    """Rewrite `##Title` and U+2022 bullets in `text` as CommonMark, and escape non-comment HTML.

    An HTML block would hide the headings that directly follow it. Line numbers are unchanged.
    """
    text = re.sub(r"(?m)^( {0,3}#{1,6})(?=[^#\s])", r"\1 ", text.replace("\r", " "))
    text = re.sub(r"(?m)^([ \t]*)\u2022", r"\1-", text)
    return re.sub(r"(?m)^([ \t]*)<(?!!--)", r"\1&lt;", text)


def _parse_lines(text: str) -> list[_Line]:
    """Classify the lines of `text`, dropping blank lines, comments and code fences."""
    lines = [_Line(number, source.rstrip()) for number, source in enumerate(text.split("\n"), 1)]
    parser = MarkdownIt("commonmark").disable(["inline", "lheading", "reference"])
    tokens = parser.parse(_normalize_markdown(text))
    for index, token in enumerate(tokens):
        block = lines[slice(*token.map)] if token.map else []
        if not block or (source := block[0].source.lstrip()).startswith(">"):
            continue
        first_line = block[0]
        if token.type == "heading_open" and source.startswith("#"):
            if title := tokens[index + 1].content.rstrip("# \t"):
                first_line.kind, first_line.content, first_line.heading_level = (
                    "heading",
                    title,
                    len(token.markup),
                )
        elif token.type == "list_item_open" and first_line.kind == "text":
            if content := source[len(token.info + token.markup) :].lstrip():
                first_line.kind, first_line.content = "item", content
        elif token.type == "html_block" and source.startswith("<!--"):
            for line in block:
                line.kind = "markup"
        elif token.type == "fence" and first_line.kind == "text":
            code_line_count = (
                len(token.content.removesuffix("\n").split("\n")) if token.content else 0
            )
            for offset, line in enumerate(block):
                line.kind = "code" if 1 <= offset <= code_line_count else "markup"
    return [line for line in lines if line.source and line.kind != "markup"]


def _parse_sections(text: str, titles: set[str]) -> list[_ReportSection]:
    """Split `text` at its headings. A section named in `titles` includes its subheadings."""
    sections = [_ReportSection("", 7, 1)]
    for line in _parse_lines(text):
        current_section = sections[-1]
        # A subheading belongs to the section above it.
        if line.kind == "heading" and (
            _normalize_title(line.content) in titles
            or _normalize_title(current_section.heading) not in titles
            or line.heading_level <= current_section.level
        ):
            sections.append(_ReportSection(line.content, line.heading_level, line.number))
        elif line.kind == "code" or not VERDICT_PATTERN.match(line.source):
            current_section.lines.append(line)
    return sections


def _parse_list_items(lines: list[_Line]) -> list[str]:
    """Return the top-level list items in `lines`. Other text is appended to the preceding item."""
    if all(line.source.startswith("    ") for line in lines):  # the watchdog's log format
        return [line.source.strip() for line in lines]
    items: list[str] = []
    min_indent = min((line.indent for line in lines if line.kind == "item"), default=0)
    for line in lines:
        if line.kind == "item" and line.indent < min_indent + 2:
            items.append(line.content)
        elif items:
            items[-1] += " " + line.source.strip()
        else:
            items.append(line.source.strip())
    return [item for item in items if not _EMPTY_ITEM_PATTERN.fullmatch(item)]


def detect_report_kind(text: str) -> ReportKind | None:
    """Return the report kind that the first heading of `text` names, or None."""
    title = _normalize_title(
        next((s.heading for s in _parse_sections(text, set()) if s.heading), "")
    )
    return next(
        (kind for kind in REPORT_KINDS if title.startswith(_normalize_title(kind.title))), None
    )


def parse_report(
    text: str, kind: ReportKind, task_id: str | None = None
) -> Frozen | list[ValidationIssue]:
    """Parse `text` as a report of `kind`, and return the model or all validation issues.

    With `task_id`, the title must name that task.
    """
    specs = {name: spec for name, spec in kind.model.model_fields.items() if spec.title}
    sections = _parse_sections(text, {_normalize_title(str(spec.title)) for spec in specs.values()})
    values: dict[str, Any] = {}
    line_numbers: dict[str, int] = {}
    for name, spec in specs.items():
        if matches := [
            s for s in sections if _normalize_title(s.heading) == _normalize_title(str(spec.title))
        ]:
            body = [*section.lines for section in matches]
            source = "\n".join(line.source for line in body)
            values[name] = source if spec.annotation is str else _parse_list_items(body)
            line_numbers[name] = matches[0].line_number

    issues = list(_parse_title(sections, kind, task_id, values))
    if kind.model is models.TestReport:
        issues += _parse_verdict(text, values, line_numbers)
    try:
        report = kind.model.model_validate(values)
    except ValidationError as error:
        for detail in error.errors():
            name = next(n for n in kind.model.model_fields if _is_same_field(n, detail["loc"][0]))
            if field_spec := specs.get(name):
                title = field_spec.title
                problem = {
                    "missing": f"there is no {title} section",
                    "too_long": f"{title} has too many items",
                }.get(detail["type"], f"{title} is empty")
                hint = (
                    f"Under `## {title}`, write {field_spec.description}; see {kind.format_path}."
                )
                issues.append((line_numbers.get(name, 1), problem, hint))
        return sorted(issues)
    return sorted(issues) or report


def _is_same_field(name: str, alias: object) -> bool:
    return _normalize_title(name) == _normalize_title(str(alias))


def _parse_title(
    sections: list[_ReportSection], kind: ReportKind, task_id: str | None, values: dict[str, Any]
) -> Iterator[ValidationIssue]:
    """Store the title's task id in `values`, and yield the title's validation issues."""
    first_section = next((section for section in sections if section.heading), sections[0])
    pattern = rf"[*_]*{kind.title}[*_\s]*[:\-\u2013\u2014][*_`\s]*([^*`\s].*)"
    match = re.fullmatch(pattern, first_section.heading, re.I)
    hint = f"Open the file with `# {kind.title}: {task_id or 'ID'}`."
    if not match:
        yield first_section.line_number, f"there is no `{kind.title}` title with an id", hint
        return
    values["id"] = title_id = match[1].rstrip("*` ")
    if task_id and not re.match(rf"{re.escape(task_id)}(?![\w-])", title_id):
        yield (
            first_section.line_number,
            f"the title names `{title_id}`, and the file `{task_id}`",
            hint,
        )


def _parse_verdict(
    text: str, values: dict[str, Any], line_numbers: dict[str, int]
) -> Iterator[ValidationIssue]:
    """Store the last verdict of `text` in `values`, and yield the verdict's validation issues."""
    verdicts = [(number, verdict.upper()) for number, verdict in find_verdict_lines(text)]
    if not verdicts:
        yield 1, "there is no verdict", "Add the line `Verdict: PASS` or `Verdict: FAIL`."
        return
    line_number, values["verdict"] = verdicts[-1]
    blocking_findings = values.get("blocking_findings")
    if len({verdict for _, verdict in verdicts}) > 1:
        yield (
            line_number,
            "the report says both PASS and FAIL",
            "Keep only the latest review's verdict.",
        )
    elif values["verdict"] == "FAIL" and not blocking_findings:
        hint = "Under `## Blocking findings`, say what the builder must repair."
        yield line_number, "the verdict is FAIL, with no blocking finding", hint
    elif values["verdict"] == "PASS" and blocking_findings:
        hint = "Make it FAIL, or remove the findings that are repaired or are only suggestions."
        yield line_numbers["blocking_findings"], "the verdict is PASS, with blocking findings", hint
