"""Split source text into statements and table rows, in a form that ignores its formatting."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aidokit_watchdog.rules.weakened_tests.parser import ParsedTestFile

_TOKEN_PATTERN = re.compile(r'"_*"|\w+|[^\s\\]|\n')
_ATTRIBUTE_ROW_PATTERN = re.compile(r"#?\[(InlineData|TestCase|DataRow|case|test_case)\b")
_CONTINUATION_PATTERN = re.compile(r"\s{0,200}[.?:&|+{]")
_TRAILING_OPERATORS = ("=>", "||", *"=+-%&.")
_KEYWORDS = frozenset(("assert", "async", "await", "function", "if", "import", "in", "return"))
# Parentheses beside one of these tokens can change the meaning of an expression.
_BINDING_OPERATORS = frozenset(("not", "and", "or", *"!*/%&|.-"))


class Statement(NamedTuple):
    """A statement or a table row, from `start_offset` to `end_offset`.

    `depth` counts the enclosing blocks and tables. `table` identifies a row's table by the tokens
    before it, and is None for a statement.
    """

    tokens: tuple[str, ...]
    depth: int
    table: tuple[str, ...] | None
    start_offset: int
    end_offset: int

    @property
    def key(self) -> tuple[object, ...]:
        """A value that is equal for statements that differ only in formatting and comments."""
        return self[:3]


def split_statements(source: ParsedTestFile, spans: Iterable[tuple[int, int]]) -> list[Statement]:
    """Return the statements of `source` in `spans`, which are read as consecutive code."""
    splitter = _StatementSplitter(source)
    for start_offset, end_offset in spans:
        splitter.read_span(start_offset, end_offset)
    return splitter.statements


class _StatementSplitter:
    """A splitter that ends a statement at each separator, newline and brace of a block."""

    def __init__(self, source: ParsedTestFile) -> None:
        self.statements: list[Statement] = []
        self._source, self._is_indent_based = source, source.language["blocks"] == "indent"
        self._tokens: list[str] = []
        self._start_offset = self._end_offset = self._line_offset = 0
        self._brackets: list[str] = []
        """The role of each open bracket: "block", "table", "inline" or "redundant"."""
        self._block_depth = self._statement_depth = 0
        self._indents: list[int] = []
        self._table: tuple[str, ...] | None = None

    def read_span(self, start_offset: int, end_offset: int) -> None:
        """Append the statements from `start_offset` to `end_offset` to `statements`."""
        code = self._source.masked_text
        self._line_offset = code.rfind("\n", max(start_offset - 200, 0), start_offset) + 1
        for match in _TOKEN_PATTERN.finditer(code, start_offset, end_offset):
            token = match[0]
            if token in "\n,;":
                self._read_separator(match)
            elif token in "([{":
                self._open_bracket(match)
            elif token in ")]}":
                self._close_bracket(match)
            elif token[0] == '"':
                self._read_string(match)
            else:
                self._append_token(token, match)
        self._end_statement()

    def _read_separator(self, match: re.Match[str]) -> None:
        role = self._brackets[-1] if self._brackets else ""
        if match[0] == "\n":
            self._line_offset = match.end()
            is_in_block = not role or (role == "block" and not self._is_indent_based)
            is_end = is_in_block and not self._is_line_continued(match.start())
        else:
            is_end = role in ("block", "table") or (not role and match[0] == ";")
        if is_end:
            self._end_statement()

    def _is_line_continued(self, newline_offset: int) -> bool:
        code = self._source.masked_text
        return (
            code.endswith(_TRAILING_OPERATORS, 0, self._end_offset)
            or code.endswith("\\", 0, newline_offset)
            or bool(_CONTINUATION_PATTERN.match(code, newline_offset))
        )

    def _open_bracket(self, match: re.Match[str]) -> None:
        role = "inline"
        if self._table is None and match.start() in self._source.table_offsets:
            role = "table"
        elif self._table is None and match[0] == "{":
            role = "block"
        elif match[0] == "(" and self._is_redundant_parenthesis(match.start()):
            role = "redundant"
        if role != "redundant":
            self._append_token(match[0], match)
        if role in ("block", "table"):
            table = tuple(self._tokens[-12:]) if role == "table" else None
            self._end_statement()
            self._table = table
            self._block_depth += 1
        self._brackets.append(role)

    def _close_bracket(self, match: re.Match[str]) -> None:
        role = self._brackets.pop() if self._brackets else "redundant"
        if role in ("block", "table"):
            self._end_statement()
            self._table = None
        if role != "redundant":
            self._append_token(match[0], match)
        self._block_depth -= role in ("block", "table")

    def _is_redundant_parenthesis(self, offset: int) -> bool:
        """Return whether a formatter may have added the parenthesis at `offset`."""
        previous_token = self._tokens[-1] if self._tokens else ""
        is_call = re.match(r"[\w)\]]", previous_token) and previous_token not in _KEYWORDS
        if is_call or previous_token in _BINDING_OPERATORS:
            return False
        end_offset, comma = self._source.find_outside_brackets(offset + 1, ",")
        if comma:
            return previous_token == "import"
        next_token = _TOKEN_PATTERN.search(self._source.masked_text, end_offset + 1)
        return not next_token or next_token[0] not in _BINDING_OPERATORS

    def _read_string(self, match: re.Match[str]) -> None:
        text = self._source.text[match.start() : match.end()]
        if self._tokens[-1:] == ["each"]:  # a template literal with one row on each line
            self.statements += self._split_template_rows(match)
        elif self._source.language["blocks"] == "call" and self._is_property_name(match):
            self._append_token(text[1:-1], match)  # its quotes are optional
        elif self._tokens or self._brackets or text[:3] not in ('"""', "'''") or ">>>" in text:
            # A docstring is omitted, unless it has a doctest.
            self._append_token('"' + re.sub(r"\\(?=['\"])", "", text[1:-1]), match)

    def _is_property_name(self, match: re.Match[str]) -> bool:
        return self._source.masked_text.startswith(":", match.end())

    def _split_template_rows(self, match: re.Match[str]) -> Iterator[Statement]:
        rows = re.compile(r"\S.*").finditer(self._source.text, match.start() + 1, match.end() - 1)
        for row in rows:
            yield Statement(tuple(row[0].split()), self._block_depth + 1, ("each",), *row.span())

    def _append_token(self, token: str, match: re.Match[str]) -> None:
        if not self._tokens:
            self._start_offset = match.start()
            if self._is_indent_based and not self._brackets and token not in ")]}":
                self._update_indents()
            self._statement_depth = self._block_depth + max(len(self._indents) - 1, 0)
        self._tokens.append(token)
        self._end_offset = match.end()

    def _update_indents(self) -> None:
        line = self._source.masked_text[self._line_offset : self._line_offset + 200]
        indent = len(line) - len(line.lstrip(" \t"))
        self._indents = [*(outer for outer in self._indents if outer < indent), indent]

    def _end_statement(self) -> None:
        if self._tokens:
            is_row = _ATTRIBUTE_ROW_PATTERN.match(self._source.masked_text, self._start_offset)
            self.statements.append(
                Statement(
                    tuple(self._tokens),
                    self._statement_depth,
                    () if is_row else self._table,
                    self._start_offset,
                    self._end_offset,
                )
            )
            self._tokens = []
