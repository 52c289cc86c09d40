"""Parse the code around a file's tests: its imports, constants, helpers, fixtures and hooks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from aidokit_watchdog.rules.weakened_tests.code_diff import IMPORT_PATTERN, Code
from aidokit_watchdog.rules.weakened_tests.parser import CodeBlock, ParsedTestFile
from aidokit_watchdog.rules.weakened_tests.statements import Statement, split_statements

_NAME_PATTERN = re.compile(
    # A method in Go has the name of its receiver's type.
    r"\b(?:(?:def|class|type|struct|function\*?) |let!?\(:|func \((?:\w+ )?\*?)(\w+)"
    r"|\b(?!(?:func|pub)\b)([^\W\d]\w*) ?(?:\((?!:)|[=:{.])"
)
_HOOK_PATTERN = re.compile(
    r"autouse|\b(pytest_\w+|TestMain|(async)?(set|Set|tear|Tear)_?([uU]p|[dD]own)(Class|_\w+)?)\b"
    r"|^(func init|@?([bB]efore|[aA]fter|around)(Each|All|Class)?)\b",
    re.M,
)
_CONTINUATION_TOKENS = frozenset(("else", "elif", "except", "finally", "catch"))


class Definition(Code):
    """A top-level statement of a file or of its `group`, with its decorators and nested code."""

    def __init__(
        self, source: ParsedTestFile, statements: list[Statement], group: CodeBlock | None
    ) -> None:
        super().__init__(source, statements)
        self.group = group
        index = next(i for i, s in enumerate(statements) if _is_declaration(source, s))
        header_lines = self.get_masked_lines(statements[: index + 1])
        self.header, self.declaration = "\n".join(header_lines), header_lines[-1][:300]
        """The first statement, with and without the decorators."""
        self.start_offset, self.end_offset = (
            statements[index].start_offset,
            statements[-1].end_offset,
        )
        name_match = _NAME_PATTERN.search(self.declaration)
        self.name = name_match[name_match.lastindex or 0] if name_match else ""

    @property
    def is_import(self) -> bool:
        text = self.source.masked_text[self.start_offset : self.end_offset]
        return bool(IMPORT_PATTERN.match(" ".join(text.split())))

    @cached_property
    def is_hook(self) -> bool:
        """Whether the runner calls this definition, although no test names it."""
        return bool(_HOOK_PATTERN.search(self.header)) or self.source.matches_pattern(
            "setup", self.header
        )

    @cached_property
    def has_assertions(self) -> bool:
        """Whether the definition has an assertion, other than in its own name."""
        name_offset = self.source.masked_text.find(self.name, self.start_offset)
        return self.source.has_assertions(name_offset + len(self.name), self.end_offset)


class SupportCode:
    """The `imports` and other `definitions` of the file `source`, outside its tests."""

    def __init__(self, source: ParsedTestFile) -> None:
        self.imports: list[Definition] = []
        self.definitions: list[Definition] = []
        self._definitions_by_name: dict[str, list[Definition]] = {}
        for definition in _parse_definitions(source):
            if definition.is_import:
                self.imports.append(definition)
            else:
                self.definitions.append(definition)
                self._definitions_by_name.setdefault(definition.name, []).append(definition)

    @cached_property
    def asserting_names(self) -> set[str]:
        """The names of the definitions that assert, directly or through one other definition."""
        names = {definition.name for definition in self.definitions if definition.has_assertions}
        return names | {d.name for d in self.definitions if not names.isdisjoint(d.words)}

    def find_used_definitions(self, words: Iterable[str]) -> list[Definition]:
        """Return the definitions that `words` name, and those that these use in turn."""
        pending_names = set(words)
        visited_names, definitions = set(pending_names), []
        while pending_names:
            for definition in self._definitions_by_name.get(pending_names.pop(), ()):
                definitions.append(definition)
                pending_names |= definition.words - visited_names
                visited_names |= definition.words
        return definitions


def _parse_definitions(source: ParsedTestFile) -> Iterator[Definition]:
    """Yield the definitions of `source` and of each of its groups that has tests."""
    members_by_group: dict[CodeBlock | None, dict[CodeBlock, None]] = {None: {}}
    for test in source.tests:
        for block in test.enclosing_blocks:
            members_by_group.setdefault(block.parent, {})[block] = None
    for group, members in members_by_group.items():
        if group and not group.is_group:
            continue
        statements: list[Statement] = []
        has_declaration = False
        for statement in split_statements(source, source.list_spans_between(group, members)):
            if statement.tokens == ("end",):  # it may close a test, which is not in these spans
                continue
            is_nested = statement.depth or statement.tokens[0] in _CONTINUATION_TOKENS
            if has_declaration and not is_nested:
                yield Definition(source, statements, group)
                statements, has_declaration = [], False
            statements.append(statement)
            has_declaration = has_declaration or _is_declaration(source, statement)
        if has_declaration:
            yield Definition(source, statements, group)


def _is_declaration(source: ParsedTestFile, statement: Statement) -> bool:
    """Return whether `statement` is at the top level, and is not a decorator."""
    prefix = source.language.get("attribute")
    is_decorator = prefix and source.masked_text.startswith(prefix, statement.start_offset)
    return statement.depth == 0 and not is_decorator
