"""Parse a task brief, tolerating the common variations of handwritten Markdown."""

from __future__ import annotations

import os
import re
import textwrap
from itertools import groupby

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.test_output.failures import ANSI_ESCAPE_PATTERN
from aidokit_watchdog.state.policy import normalize_pattern
from aidokit_watchdog.state.task import TaskRecord

BRIEFS_DIRECTORY = "agent-artifacts/task-briefs"
MAX_BRIEF_BYTES = 256_000

_SECTION_ALIASES = {
    "goal": ("goal", "goals", "objective"),
    "scope": ("scope", "in scope", "files in scope", "scope files", "allowed files"),
    "acceptance": ("acceptance", "acceptance criteria", "acceptance tests", "done when"),
    "validation": ("validation", "validation commands"),
    "depends on": ("depends on", "dependencies"),
    "may delete": ("may delete",),
    "may bump": ("may bump",),
    "may drop tests": ("may drop tests", "may drop test"),
}
_REQUIRED_SECTION_HINTS = {
    "goal": "one sentence on what should be true afterwards",
    "scope": "a list of paths, such as - `src/app/**`",
    "acceptance": "a list of what must hold",
}
_EMPTY_VALUES = {"none", "n/a", "nothing", "no", "-", "\u2014"}
_HEADING_PATTERN = re.compile(r" {0,3}(#{1,6})\s*([^#\s].*)")
_LABEL_PATTERN = re.compile(
    r"(?:\*\*|__)?([A-Za-z][A-Za-z -]{1,30})(?::(?:\*\*|__)?|(?:\*\*|__):?)(.*)"
)
_BULLET_PATTERN = re.compile(r"\s*(?:[-*+\u2022\u2013]\s+|-(?=[`\w.])|\d+[.)]\s+)(?:\[[ xX]\]\s+)?")
_CODE_SPAN_PATTERN = re.compile(r"(?:\s*(?:,|;|and\b|then\b|&)\s*)*(`+)(?!`)(.+?)\1(?!`)")
_TRAILING_COMMENT_PATTERN = re.compile(r"\s[-\u2013\u2014#]+\s|\s\(|:\s")
_NEGATION_PATTERN = re.compile(
    r"\b(out|outside|not|non|never|except|exclu\w+|forbidden|off)\b", re.I
)

_SectionLines = list[tuple[int, str, bool]]
"""For each line: its number, its text, and whether it is in a fenced code block."""


class Brief:
    """The parsed `sections` of the brief at `path`. Its id is the file name without the suffix."""

    def __init__(self, path: str, title: str, sections: dict[str, _SectionLines]) -> None:
        self.path = path
        self.id = os.path.splitext(os.path.basename(path))[0]
        self.title = re.sub(rf"^{re.escape(self.id)}\s*[:\-\u2013\u2014]\s*", "", title) or self.id
        self.goal = "\n".join(line for _, line, _ in sections.get("goal", [])).strip()
        self.scope = _parse_path_patterns(sections.get("scope", []), path)
        self.acceptance = [
            _BULLET_PATTERN.sub("", line, count=1).strip()
            if _BULLET_PATTERN.match(line)
            else line.strip()
            for _, line, _ in sections.get("acceptance", [])
            if line.strip()
        ]
        self.validation_commands = _parse_commands(sections.get("validation", []))
        self.depends_on = [
            os.path.basename(text).removesuffix(".md")
            for _, text in _parse_list_items(sections.get("depends on", []), True)
        ]
        self.may_delete = _parse_path_patterns(sections.get("may delete", []), path)
        self.may_drop_tests = [
            text for _, text in _parse_list_items(sections.get("may drop tests", []), True)
        ]
        self.may_bump = [
            "**" if entry.lower() == "yes" else entry
            for entry in _parse_path_patterns(sections.get("may bump", []), path)
        ]

    def to_record(self) -> TaskRecord:
        """Return an unapproved task record with the fields of this brief."""
        record = TaskRecord()
        record.id, record.title, record.brief_path = self.id, self.title, self.path
        record.scope, record.may_delete = self.scope, self.may_delete
        record.may_bump, record.may_drop_tests = self.may_bump, self.may_drop_tests
        record.validation_commands, record.depends_on = self.validation_commands, self.depends_on
        return record


def parse_brief(text: str, path: str) -> Brief:
    """Parse the brief `text` at `path`. Raise VALIDATION_FAILED if it is invalid or incomplete."""
    if len(text) > MAX_BRIEF_BYTES:
        message = f"the brief is over {MAX_BRIEF_BYTES:,} bytes"
        raise AidokitError("VALIDATION_FAILED", message, "Link to the long parts.", path=path)
    if "\0" in text:
        raise AidokitError("VALIDATION_FAILED", "not UTF-8 text", "Save it as UTF-8.", path=path)
    title, sections, start_lines = _split_sections(text)
    brief = Brief(path, title, sections)
    for section, example in _REQUIRED_SECTION_HINTS.items():
        if not getattr(brief, section):
            heading = section.capitalize()
            raise AidokitError(
                "VALIDATION_FAILED",
                f"{heading} is empty"
                if section in start_lines
                else f"there is no {heading} section",
                f"Under `## {heading}`, write {example}.",
                path=path,
                line=start_lines.get(section, 1),
            )
    return brief


def _split_sections(text: str) -> tuple[str, dict[str, _SectionLines], dict[str, int]]:
    """Return the title of `text`, the lines of each section, and each section's line number."""
    text = re.sub(r"\r\n?", "\n", text).replace("\ufeff", "").replace("\xa0", " ")
    text = ANSI_ESCAPE_PATTERN.sub("", text)  # escape codes occur in text saved from a terminal
    text = re.sub(r"<!--.*?(?:-->|\Z)", lambda m: "\n" * m[0].count("\n"), text, flags=re.DOTALL)
    lines = text.split("\n")
    title, fence, section_level = "", "", 0
    sections: dict[str, _SectionLines] = {}
    start_lines: dict[str, int] = {}
    section: str | None = None
    for line_number, (line, next_line) in enumerate(zip(lines, [*lines[1:], ""]), 1):
        fence_match = re.match(r"\s*(`{3,}(?!.*`)|~{3,})", line)
        if fence_match and (not fence or fence_match[1].startswith(fence)):
            fence = "" if fence else fence_match[1]
            if section and not fence:
                # An unfenced empty line separates this block from the next one.
                sections.setdefault(section, []).append((line_number, "", False))
            continue
        heading = None if fence else _parse_heading(line, next_line)
        if heading:
            heading_level, heading_text, inline_text = heading
            section_name = _find_section_name(heading_text)
            if section_name:
                section, section_level, line = section_name, heading_level, inline_text
                start_lines.setdefault(section_name, line_number)
            else:
                title = title or ("" if start_lines or heading_level > 6 else heading_text)
                # A subheading continues its section, unless it introduces exclusions.
                is_exclusion = section not in ("goal", "acceptance") and _NEGATION_PATTERN.search(
                    heading_text
                )
                if (heading_level <= section_level and not inline_text) or is_exclusion:
                    section = None
                if heading_level <= 6:
                    continue
        if section and not re.fullmatch(r"\s*(-{3,}|={3,})\s*", line):
            sections.setdefault(section, []).append((line_number, line, bool(fence)))
    return title, sections, start_lines


def _parse_heading(line: str, next_line: str) -> tuple[int, str, str] | None:
    """Return the level, text and trailing inline text of the heading in `line`, or None.

    A label such as `Scope:` counts as a heading of level 7.
    """
    atx_match = _HEADING_PATTERN.fullmatch(line)
    if atx_match:
        heading_text = atx_match[2].rstrip("# \t")
        name, _, inline_text = heading_text.partition(":")
        return (
            (len(atx_match[1]), name, inline_text)
            if _find_section_name(name)
            else (len(atx_match[1]), heading_text, "")
        )
    underline = re.fullmatch(r"(={3,}|-{3,})\s*", next_line)
    if (
        underline
        and line.strip()
        and not _BULLET_PATTERN.match(line)
        and not re.search(r"[`/*]", line)
    ):
        return (1 if underline[1][0] == "=" else 2), line.strip(), ""
    label = _LABEL_PATTERN.fullmatch(line.strip())
    if label:
        return 7, label[1], label[2].strip()
    is_bare_name = line[:1].isalpha() and line.strip().lower() in _SECTION_ALIASES
    is_introduction = re.fullmatch(r"[*_]{2}[^`/]+[*_]{2}:?|[^\W\d][^`/]*:", line.strip())
    return (
        (7, line, "")
        if is_bare_name or (is_introduction and _NEGATION_PATTERN.search(line))
        else None
    )


def _find_section_name(heading_text: str) -> str | None:
    normalized = " ".join(re.findall(r"[a-z]+", re.sub(r"\(.*\)", "", heading_text.lower())))
    return next((name for name, aliases in _SECTION_ALIASES.items() if normalized in aliases), None)


def _parse_commands(lines: _SectionLines) -> list[str]:
    """Return the commands in `lines`: one per fenced block, and one per other list item."""
    commands = []
    for is_fenced, group in groupby(lines, key=lambda line: line[2]):
        text = textwrap.dedent("\n".join(line.rstrip() for _, line, _ in group)).strip()
        if not is_fenced:
            logical_lines = re.sub(r"\s\\\n\s*", " ", text).split("\n")
            commands += [
                item
                for _, item in _parse_list_items(
                    [(0, line, False) for line in logical_lines], False
                )
            ]
        elif _parse_list_items([(0, line, True) for line in text.split("\n")], False):
            commands.append(re.sub(r"(?m)^\$ ", "", text))
    return commands


def _parse_list_items(lines: _SectionLines, allow_multiple: bool) -> list[tuple[int, str]]:
    """Return the line number and text of each list item in `lines`, without trailing comments.

    If `allow_multiple`, a line may hold several comma-separated items.
    """
    items = []
    for line_number, line, is_fenced in lines:
        bullet = None if is_fenced else _BULLET_PATTERN.match(line)
        text = line[bullet.end() if bullet else 0 :].strip()
        if not text or text.lower().strip("._*") in _EMPTY_VALUES or (is_fenced and text[0] == "#"):
            continue
        if is_fenced:
            items.append((line_number, text.removeprefix("$ ")))
        else:
            items += [
                (line_number, item)
                for item in _parse_line_items(text, bool(bullet), allow_multiple)
            ]
    return items


def _parse_line_items(text: str, has_bullet: bool, allow_multiple: bool) -> list[str]:
    """Return the items in the line `text`: its code spans, or else its text unless it is prose."""
    prefix, backtick, _ = text.partition("`")
    # As in "Run `x`".
    has_introduction = has_bullet and (allow_multiple or re.fullmatch(r"[A-Z][\w -]*:? ", prefix))
    if backtick and has_introduction and not allow_multiple and _NEGATION_PATTERN.search(prefix):
        return []
    if backtick and (not prefix or has_introduction):
        items, position = [], len(prefix)
        while code_match := _CODE_SPAN_PATTERN.match(text, position):
            # "Not `x`" must never put x in the scope.
            items.append(("!" if _NEGATION_PATTERN.search(prefix) else "") + code_match[2].strip())
            position = code_match.end()
        if items:
            return items
    if not allow_multiple:
        return [] if not has_bullet and text.endswith((":", ".")) and text[0].isupper() else [text]
    text = re.sub(r"^\[([^\]]+)\]\([^)]*\)", r"\1", text)
    text = _TRAILING_COMMENT_PATTERN.split(text)[0]
    parts = [part.strip(" \t\"'\u201c\u201d;") for part in re.split(r",(?![^{]*\})", text)]
    is_prose = not has_bullet and any(" " in part or part.endswith(":") for part in parts)
    return [] if is_prose else [part for part in parts if part]


def _parse_path_patterns(lines: _SectionLines, path: str) -> list[str]:
    """Return the normalized patterns in `lines`. Raise if one points outside the project."""
    patterns = []
    for line_number, entry in _parse_list_items(lines, True):
        if "/" in entry:
            entry = re.sub(r"\\([*_\[\]])", r"\1", entry)  # remove Markdown escapes
        pattern = normalize_pattern(entry)
        if ".." in pattern.split("/") or re.match(r"!?(~|[A-Za-z]:/)", pattern):
            raise AidokitError(
                "VALIDATION_FAILED",
                f"`{entry}` is not relative to the project root",
                "Write it from the root, such as `src/app/**`.",
                path=path,
                line=line_number,
            )
        patterns.append(pattern)
    return patterns
