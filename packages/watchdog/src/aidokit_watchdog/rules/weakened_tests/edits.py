"""List what a reviewer must read: the changed tests and support code, and the added tests."""

from __future__ import annotations

import posixpath
import re
from collections import deque
from collections.abc import Collection, Iterator
from functools import cache

from aidokit_watchdog.rules.weakened_tests.changes import ChangedTest, SuiteChanges
from aidokit_watchdog.rules.weakened_tests.code_diff import MOCK_PATTERN, Code, CodeDiff
from aidokit_watchdog.rules.weakened_tests.file_roles import is_test_only
from aidokit_watchdog.rules.weakened_tests.matching import SuiteComparison, build_change
from aidokit_watchdog.rules.weakened_tests.parser import LEVEL_DISABLED, CodeBlock, ParsedTestFile
from aidokit_watchdog.rules.weakened_tests.support_code import Definition

_IMPORT_PATTERNS = (
    re.compile(r"from (?P<module>\S+) import (?P<names>.*)"),
    re.compile(r"(?:import|const|let|var) (?P<names>.*)(?: from |require\()\W(?P<module>[^'\"]*)"),
)
_CHANGED_DESCRIPTION = "is changed"


class EditLister:
    """Adds the edits in `comparison` to the `assertions_changed` and `added` lists of `changes`."""

    def __init__(self, comparison: SuiteComparison, changes: SuiteChanges) -> None:
        self._comparison, self._changes = comparison, changes
        self._originals = {new_test: old_test for old_test, new_test in comparison.pairs.items()}
        self._retained_scopes = {
            (test.source, block.parent)
            for test in self._originals
            for block in test.enclosing_blocks
        }
        """The files and groups that contain a test with an old version."""
        self._get_tests_by_word = cache(self._index_retained_tests)

    def list_test_edits(self, weakened_tests: Collection[CodeBlock]) -> None:
        """Add the old tests that changed, other than the `weakened_tests`, and the new tests."""
        comparison = self._comparison
        self._changes.added += [
            build_change(test, "is added")
            for test in comparison.added_tests
            if test.skip_level < LEVEL_DISABLED
        ]
        for old_test in comparison.old_tests:
            if old_test in comparison.merged_tests:
                change = build_change(old_test, "is rewritten as other tests", old_test)
                body = old_test.source.text[old_test.body_offset : old_test.end_offset]
                self._changes.assertions_changed.append(change.with_lines(body.split("\n"), []))
            elif old_test in comparison.pairs and old_test not in weakened_tests:
                self._compare_test(old_test, comparison.pairs[old_test])

    def list_support_edits(self) -> None:
        """Add the changed imports and definitions around the tests."""
        old_files, new_files = self._comparison.old_files, self._comparison.new_files
        old_keys, new_keys = (
            {d.key for source in files.values() for d in self._list_definitions(source)}
            for files in (old_files, new_files)
        )
        moved_keys = old_keys & new_keys
        for path, new_file in new_files.items():
            self._compare_definitions(old_files[path], new_file, moved_keys)
            if is_test_only(path):
                self._compare_imports(old_files[path], new_file)

    def _list_definitions(self, source: ParsedTestFile) -> list[Definition]:
        """Return the definitions of `source`. Beside product code, only those in a group count."""
        definitions = self._comparison.get_support_code(source).definitions
        return definitions if is_test_only(source.path) else [d for d in definitions if d.group]

    def _compare_definitions(
        self, old_file: ParsedTestFile, new_file: ParsedTestFile, moved_keys: Collection[object]
    ) -> None:
        for old, new in _pair_definitions(*map(self._list_definitions, (old_file, new_file))):
            if old and new:
                self._add_definition_diff(new, CodeDiff(old, new), _CHANGED_DESCRIPTION)
            elif old and old.key not in moved_keys and (old.is_hook or old.name in new_file.words):
                self._add_definition_diff(old, CodeDiff(old, Code(new_file, [])), "is removed")
            elif new and new.key not in moved_keys and self._can_affect_old_tests(new, old_file):
                change = self._locate_definition(new, "is added, and affects existing tests")
                self._changes.assertions_changed.append(change.with_lines([], new.get_all_lines()))

    def _compare_test(self, old_test: CodeBlock, new_test: CodeBlock) -> None:
        change = build_change(new_test, _CHANGED_DESCRIPTION, old_test)
        if old_test.text != new_test.text:
            diff = CodeDiff(*map(Code.from_test, (old_test, new_test)), allows_appending=True)
            self._add_rows(change, new_test.source, diff)
            if diff.is_changed:
                self._changes.assertions_changed.append(
                    change.with_lines(*diff.get_changed_lines())
                )
                return
        if change.original_path != change.path:
            change.description = f"is moved from {change.original_path}"
        elif change.original_name != change.test_name:
            change.description = f"is renamed from {change.original_name}"
        else:
            return
        self._changes.assertions_changed.append(change)

    def _add_rows(self, table: ChangedTest, source: ParsedTestFile, diff: CodeDiff) -> None:
        for row in diff.added_rows:
            line = source.get_line_number(row.start_offset)
            change = ChangedTest(table.path, table.test_name, line, "has a new table row")
            text = source.text[row.start_offset : row.end_offset]
            self._changes.added.append(change.with_lines([], text.split("\n")))

    def _can_affect_old_tests(self, definition: Definition, old_file: ParsedTestFile) -> bool:
        """Return whether existing tests run the added `definition`, or use a name that it hides."""
        source, name = definition.source, definition.name
        if source.tests:
            is_in_scope = (source, definition.group) in self._retained_scopes
        else:
            is_in_scope = bool(old_file.text) or source.path.endswith("conftest.py")
        if definition.is_hook or not is_in_scope:
            return is_in_scope
        if re.match(rf"(for|if|try|with)\b|{name}[.(]", definition.declaration):  # defines no name
            return bool(re.match(r"[\w.]+ = ", definition.header)) or bool(
                MOCK_PATTERN.search(definition.header)
            )
        return name in old_file.words

    def _compare_imports(self, old_file: ParsedTestFile, new_file: ParsedTestFile) -> None:
        """Add each import statement that takes an existing name from a different module."""
        old_imports, new_imports = map(self._index_imports, (old_file, new_file))
        changed_imports = {
            definition: old_imports[name][1]
            for name, (module, definition) in new_imports.items()
            if name in old_imports and old_imports[name][0] != module
        }
        for new, old in changed_imports.items():
            line = new_file.get_line_number(new.start_offset)
            name = posixpath.basename(new_file.path)
            change = ChangedTest(new_file.path, name, line, "imports a name from another module")
            change.with_lines(old.get_all_lines(), new.get_all_lines())
            self._changes.assertions_changed.append(change)

    def _index_imports(self, source: ParsedTestFile) -> dict[str, tuple[str, Definition]]:
        """Return the module and the import statement of each name that `source` imports."""
        imports = {}
        for definition in self._comparison.get_support_code(source).imports:
            span = slice(definition.start_offset, definition.end_offset)
            text = " ".join(source.text_without_comments[span].split())
            for match in filter(None, (pattern.match(text) for pattern in _IMPORT_PATTERNS)):
                names = re.findall(r"\b(?!(?:as|type)\b)\w+\b(?! as\b)", match["names"])
                imports.update(dict.fromkeys(names, (match["module"], definition)))
        return imports

    def _add_definition_diff(
        self, definition: Definition, diff: CodeDiff, description: str
    ) -> None:
        change = self._locate_definition(definition, description)
        self._add_rows(change, definition.source, diff)
        if diff.is_changed:
            self._changes.assertions_changed.append(change.with_lines(*diff.get_changed_lines()))

    def _locate_definition(self, definition: Definition, description: str) -> ChangedTest:
        """Return an entry for the only test that uses `definition`, or else for the definition."""
        source = self._comparison.new_files[definition.source.path]
        tests = self._get_tests_by_word(source).get(definition.name, [])
        if len(tests) == 1 and not definition.is_hook:
            description = f"uses {definition.name}, which {description}"
            return build_change(tests[0], description, self._originals[tests[0]])
        line = definition.source.get_line_number(definition.start_offset)
        name = definition.name or posixpath.basename(source.path)
        return ChangedTest(source.path, name, line, description)

    def _index_retained_tests(self, source: ParsedTestFile) -> dict[str, list[CodeBlock]]:
        """Return the tests in `source` that have an old version, by each of their words."""
        index: dict[str, list[CodeBlock]] = {}
        for test in filter(self._originals.__contains__, source.tests):
            for word in test.words:
                index.setdefault(word, []).append(test)
        return index


def _pair_definitions(
    old_definitions: list[Definition], new_definitions: list[Definition]
) -> Iterator[tuple[Definition | None, Definition | None]]:
    """Yield the old and the new version of each definition that changed, paired by name."""
    old_keys, new_keys = ({d.key for d in ds} for ds in (old_definitions, new_definitions))
    candidates: dict[str, deque[Definition]] = {}
    for new in new_definitions:
        if new.key not in old_keys:
            candidates.setdefault(new.name, deque()).append(new)
    for old in old_definitions:
        if old.key not in new_keys:
            yield old, candidates[old.name].popleft() if candidates.get(old.name) else None
    yield from ((None, new) for remaining in candidates.values() for new in remaining)
