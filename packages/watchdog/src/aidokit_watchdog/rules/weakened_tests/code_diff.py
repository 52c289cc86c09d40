"""Compare two versions of a test or a helper, and distinguish a change from a pure addition."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from aidokit_watchdog.rules.weakened_tests.parser import CodeBlock, ParsedTestFile
from aidokit_watchdog.rules.weakened_tests.statements import Statement, split_statements

MOCK_PATTERN = re.compile(r"(?i)mock|patch|\bstub|spy_?on|\bsetattr\b|\bsys\.modules\b|\ballow\(")
IMPORT_PATTERN = re.compile(
    r"(import|(pub )?use|using(?! \(| var)|package|require\w*|from \S+ import) (?![=:])"
    r"|(const|let|var) [\w{}, :]+= require\("
)
_FUNCTION_PATTERN = re.compile(r"@|(?:async )?(?:def|function|fn) (?!__|assert|set_?[uU]p)(\w+)")
_JUMP_PATTERN = re.compile(r"\b(try|return|continue|break|defer|rescue)\b")
_ASSIGNMENT_PATTERN = re.compile(r"(?:(?:const|let|var|mut) )*(\w+)[\w.]* *[-+:]?=(?![=>])")


class Code:
    """The `statements` of a test or a definition in the file `source`."""

    def __init__(self, source: ParsedTestFile, statements: list[Statement]) -> None:
        self.source, self.statements = source, statements

    @classmethod
    def from_test(cls, test: CodeBlock) -> Code:
        """Return the headers of `test` and its groups, without their names, and its body."""
        spans = [span for block in test.enclosing_blocks for span in block.header_spans]
        body_span = test.body_offset, test.end_offset
        headers = [
            statement._replace(depth=0)
            for span in spans
            for statement in split_statements(test.source, [span])
        ]
        return cls(test.source, headers + split_statements(test.source, [body_span]))

    @cached_property
    def key(self) -> tuple[object, ...]:
        """A value that is equal for code that differs only in formatting and comments."""
        return tuple(statement.key for statement in self.statements)

    @cached_property
    def words(self) -> set[str]:
        return {token for statement in self.statements for token in statement.tokens}

    def get_masked_lines(self, statements: Iterable[Statement]) -> list[str]:
        """Return the text of each of `statements`, with its comments and strings masked."""
        return [self.source.masked_text[s.start_offset : s.end_offset] for s in statements]

    def get_all_lines(self) -> list[str]:
        return self.get_source_lines(self.statements)

    def get_source_lines(self, statements: Iterable[Statement]) -> list[str]:
        """Return the stripped source lines of `statements`, or the text alone of a table row."""
        source, line_numbers, lines = self.source, set[int](), []
        for statement in statements:
            if statement.table is not None:
                lines += source.text[statement.start_offset : statement.end_offset].split("\n")
                continue
            first = source.get_line_number(statement.start_offset)
            for number in range(first, source.get_line_number(statement.end_offset - 1) + 1):
                lines += [] if number in line_numbers else [source.lines[number - 1]]
                line_numbers.add(number)
        return [line.strip() for line in lines]


class CodeDiff:
    """The difference between `old` and `new`.

    Added rows and added assertions are pure additions. With `allows_appending`, so is any code
    after the last statement, which cannot affect the assertions before it.
    """

    def __init__(self, old: Code, new: Code, *, allows_appending: bool = False) -> None:
        self._old, self._new = old, new
        self._removed = _subtract_statements(old.statements, new.statements)
        self._added = _subtract_statements(new.statements, old.statements)
        self.is_changed = bool(self._removed) or not self._has_only_additions(allows_appending)
        added_rows = [statement for statement in self._added if statement.table is not None]
        self.added_rows = added_rows[sum(row.table is not None for row in self._removed) :]
        """The new table rows, other than those that replace a removed row."""

    def get_changed_lines(self) -> tuple[list[str], list[str]]:
        """Return the old and the new source lines that differ, or all lines after a reordering."""
        if not (self._removed or self._added):
            return self._old.get_all_lines(), self._new.get_all_lines()
        return self._old.get_source_lines(self._removed), self._new.get_source_lines(self._added)

    def _has_only_additions(self, allows_appending: bool) -> bool:
        old_keys = [statement.key for statement in self._old.statements if statement.table is None]
        index, inserted = 0, list[Statement]()
        for statement in self._new.statements:
            if index < len(old_keys) and statement.key == old_keys[index]:
                if not self._is_independent(inserted):
                    return False
                index, inserted = index + 1, []
            elif statement.table is None:
                inserted.append(statement)
        is_appended = allows_appending and all(first.depth == 0 for first in inserted[:1])
        return index == len(old_keys) and (is_appended or self._is_independent(inserted))

    def _is_independent(self, inserted: list[Statement]) -> bool:
        """Return whether the `inserted` statements cannot affect the existing ones."""
        lines = [
            line
            for statement, line in zip(inserted, self._new.get_masked_lines(inserted))
            if not IMPORT_PATTERN.match(line) or statement.tokens[-1] in self._old.words
        ]
        return not lines or self._is_new_assertion(lines) or self._is_new_function(inserted)

    def _is_new_assertion(self, lines: list[str]) -> bool:
        """Return whether `lines` assert, and neither jump, mock nor assign an existing name."""
        has_assertion = self._new.source.get_pattern("assertion").search
        assigned_names = {match[1] for match in map(_ASSIGNMENT_PATTERN.match, lines) if match}
        return (
            any(map(has_assertion, lines))
            and not any(map(_JUMP_PATTERN.search, lines))
            and not any(MOCK_PATTERN.search(line) and not has_assertion(line) for line in lines)
            and assigned_names.isdisjoint(self._old.words)
        )

    def _is_new_function(self, inserted: list[Statement]) -> bool:
        """Return whether `inserted` only defines functions that the old code does not name."""
        headers = [statement for statement in inserted if statement.depth <= inserted[0].depth]
        matches = list(map(_FUNCTION_PATTERN.match, self._new.get_masked_lines(headers)))
        return len(headers) < len(inserted) and all(
            match and match[1] not in self._old.words for match in matches
        )


def _subtract_statements(
    statements: Sequence[Statement], others: Sequence[Statement]
) -> list[Statement]:
    """Return `statements` without one occurrence of each of `others`."""
    counts, remaining = Counter(other.key for other in others), []
    for statement in statements:
        counts[statement.key] -= 1
        if counts[statement.key] < 0:
            remaining.append(statement)
    return remaining
