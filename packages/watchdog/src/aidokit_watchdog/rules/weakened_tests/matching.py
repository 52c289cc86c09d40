"""Match each old test to its new version, across files, and find those that no longer run."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from functools import cache

from aidokit_watchdog.rules.weakened_tests.changes import ChangedTest
from aidokit_watchdog.rules.weakened_tests.parser import (
    LEVEL_DISABLED,
    MARKER_KINDS,
    CodeBlock,
    ParsedTestFile,
)
from aidokit_watchdog.rules.weakened_tests.similarity import SimilarityIndex, extract_stems

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.rules.weakened_tests.support_code import SupportCode

_MIN_SIMILARITY = 0.5
_MIN_CLOSE_SIMILARITY = 0.9  # for a replacement in another file, or one that replaces several tests
# The fraction of a removed test's body that the changed test code must contain to replace it.
_MIN_MERGED_FRACTION = 0.85
_TRIVIAL_CALL_PATTERN = re.compile(
    r"(?i)print\w*|log\w*|writeline|todo|sleep|assert\w*|expect|to[A-Z]\w*|ok|eq|true"
    r"|(strict|deep|are)?equal"
)
_MATCH_KEYS: tuple[Callable[[CodeBlock], Hashable], ...] = (
    lambda test: (test.source.path, test.qualified_name, test.body_tokens),
    # The body takes precedence over the name, which can be reused for another test.
    lambda test: (
        test.source.path,
        test.parent and test.parent.qualified_name,
        test.body_tokens or test,
    ),
    lambda test: (test.source.path, test.qualified_name),
    lambda test: (test.name, test.body_tokens),
    lambda test: test.body_tokens or test,
    lambda test: (test.source.path, test.name),
    lambda test: test.qualified_name,
)


class SuiteComparison:
    """The tests of `old_files` matched to those of `new_files`, both keyed by the same paths."""

    def __init__(
        self, old_files: dict[str, ParsedTestFile], new_files: dict[str, ParsedTestFile]
    ) -> None:
        self.old_files, self.new_files = old_files, new_files
        self.get_support_code = cache(_parse_support_code)
        self.old_tests = [test for source in old_files.values() for test in source.tests]
        new_tests = [test for source in new_files.values() for test in source.tests]
        self.pairs = _match_tests(self.old_tests, new_tests)
        """The new version of each old test that has one."""
        self.merged_tests: set[CodeBlock] = set()
        """The old tests that were split, or merged into a table, a helper or another test."""
        matched_tests = set(self.pairs.values())
        self.added_tests = [test for test in new_tests if test not in matched_tests]
        if missing_tests := [test for test in self.old_tests if test not in self.pairs]:
            index = SimilarityIndex(missing_tests)
            self._match_similar_tests(index)
            self._find_merged_tests(index, [t for t in missing_tests if t not in self.pairs])

    def has_assertions(self, test: CodeBlock) -> bool:
        """Return whether `test` asserts, directly or through its file's definitions."""
        if test.has_assertions or "fail-if" in test.markers:
            return True
        # A body without calls can use a decorator or a fixture, but no method of a base class.
        words = test.words if test.called_names else re.findall(r"\w+", test.header)
        return not self.get_support_code(test.source).asserting_names.isdisjoint(words)

    def find_weakened_tests(self) -> dict[CodeBlock, ChangedTest]:
        """Return how each old test that no longer runs was removed or disabled."""
        changes = {}
        for test in self.old_tests:
            if test.skip_level == LEVEL_DISABLED or test in self.merged_tests:
                continue
            new_test = self.pairs.get(test)
            description = (
                self._describe_weakening(test, new_test)
                if new_test
                else self._describe_removal(test)
            )
            if description:
                changes[test] = build_change(new_test or test, description, test)
        return changes

    def find_new_focus_markers(self) -> Iterator[ChangedTest]:
        """Yield each new `only` that excludes no test of its file. Some runners apply it to all."""
        for path, source in self.new_files.items():
            is_new = source.focused_blocks and not self.old_files[path].focused_blocks
            if is_new and not any("only" in test.markers for test in source.tests):
                yield build_change(source.focused_blocks[0], "excludes other tests with an `only`")

    def _match_similar_tests(self, index: SimilarityIndex) -> None:
        """Pair missing tests with the `added_tests` that are their rewritten versions."""
        added_tests = dict.fromkeys(self.added_tests)
        # Duplicates can be merged into one test, which is paired with only one of them.
        candidates = self.added_tests + [
            new_test
            for old_test, new_test in self.pairs.items()
            if old_test.qualified_name != new_test.qualified_name
        ]
        for score, old_test, new_test in sorted(index.score_pairs(candidates), key=lambda p: -p[0]):
            is_matched = old_test in self.pairs or old_test in self.merged_tests
            if is_matched or score < _MIN_SIMILARITY or not self._can_replace(old_test, new_test):
                continue
            is_close = score >= _MIN_CLOSE_SIMILARITY
            if new_test in added_tests and (is_close or self._is_same_file(old_test, new_test)):
                self.pairs[old_test] = new_test
                del added_tests[new_test]
            elif is_close and new_test.skip_level <= old_test.skip_level:
                self.merged_tests.add(old_test)
        self.added_tests = list(added_tests)

    def _can_replace(self, old_test: CodeBlock, new_test: CodeBlock) -> bool:
        return not old_test.has_assertion_syntax or self.has_assertions(new_test)

    def _is_same_file(self, old_test: CodeBlock, new_test: CodeBlock) -> bool:
        """Return whether the tests are in one file, or in one that may be renamed or split."""
        old_path, new_path = old_test.source.path, new_test.source.path
        return old_path == new_path or not (
            self.new_files[old_path].tests and self.old_files[new_path].tests
        )

    def _find_merged_tests(self, index: SimilarityIndex, missing_tests: list[CodeBlock]) -> None:
        """Add the `missing_tests` whose code is in the changed tests of their file."""
        get_changed_stems = cache(self._collect_changed_stems)
        for test in missing_tests:
            stems = get_changed_stems(test.source.path)
            is_retained = index.compute_retained_fraction(test, stems) >= _MIN_MERGED_FRACTION
            if is_retained and not self._describe_helper_conversion(test):
                self.merged_tests.add(test)

    def _collect_changed_stems(self, path: str) -> set[str]:
        """Return the stems of the new or changed code in `path` that runs and asserts."""
        old_file, new_file = self.old_files[path], self.new_files[path]
        support_code = self.get_support_code(new_file)
        old_keys = {definition.key for definition in self.get_support_code(old_file).definitions}
        changed_definitions = [d for d in support_code.definitions if d.key not in old_keys]
        changed_names = {definition.name for definition in changed_definitions}
        old_texts = {"".join(test.text.split()) for test in old_file.tests}
        tests = [
            test
            for test in new_file.tests
            if ("".join(test.text.split()) not in old_texts or changed_names & test.words)
            and test.skip_level < LEVEL_DISABLED
            and self.has_assertions(test)
        ]
        definitions = support_code.find_used_definitions(w for test in tests for w in test.words)
        definitions += [d for d in changed_definitions if d.is_hook and d.has_assertions]
        words = (word for definition in definitions for word in definition.words)
        return extract_stems(" ".join((*(test.text for test in tests), *words)))

    def _is_incomplete(self, path: str) -> bool:
        """Return whether an edit of `path` is in progress, so that its tests cannot be parsed."""
        return self.old_files[path].is_balanced and not self.new_files[path].is_balanced

    def _describe_weakening(self, old_test: CodeBlock, new_test: CodeBlock) -> str:
        """Return how `new_test` no longer checks what `old_test` did, or "" if it may."""
        if old_test.source.is_collected and not (
            new_test.source.is_collected or new_test.is_shared
        ):
            return "is in a file that is renamed and no longer collected"
        new_markers = sorted(MARKER_KINDS[kind] for kind in new_test.markers - old_test.markers)
        if new_markers and (
            new_test.skip_level > old_test.skip_level or not old_test.markers - new_test.markers
        ):
            return new_markers[-1][1]
        if (
            old_test.body_tokens == new_test.body_tokens
            or self._is_incomplete(new_test.source.path)
            or self.has_assertions(new_test)
        ):
            return ""
        calls = {n for n in new_test.called_names if not _TRIVIAL_CALL_PATTERN.fullmatch(n)}
        has_lost_assertions = old_test.has_assertion_syntax and not new_test.has_assertion_syntax
        is_emptied = not calls and (old_test.called_names or has_lost_assertions)
        # A new call may be to a function in another file that has the assertions.
        is_stripped = old_test.has_assertions and calls <= old_test.called_names
        return "is left with no assertion" if is_emptied or is_stripped else ""

    def _describe_removal(self, test: CodeBlock) -> str:
        if self._is_incomplete(test.source.path):
            return ""
        return self._describe_helper_conversion(test) or "is removed"

    def _describe_helper_conversion(self, test: CodeBlock) -> str:
        """Return how `test` became a function that no test calls, or "" if it did not."""
        uncalled_helpers = self.new_files[test.source.path].uncalled_helpers
        if test.qualified_name in uncalled_helpers:
            return "is no longer marked as a test"
        if test.body_tokens and test.body_tokens in uncalled_helpers:
            return "is renamed and no longer collected"
        return ""


def build_change(
    test: CodeBlock, description: str, original: CodeBlock | None = None
) -> ChangedTest:
    """Return the `ChangedTest` for `test`, whose version before the change is `original`."""
    line = test.source.get_line_number(test.definition_offset)
    change = ChangedTest(test.source.path, test.qualified_name, line, description)
    if original:
        change.original_path, change.original_name = original.source.path, original.qualified_name
    return change


def _parse_support_code(source: ParsedTestFile) -> SupportCode:
    # A hook needs this module only when a test is missing, or has no assertion of its own.
    from aidokit_watchdog.rules.weakened_tests.support_code import SupportCode

    return SupportCode(source)


def _match_tests(
    old_tests: list[CodeBlock], new_tests: list[CodeBlock]
) -> dict[CodeBlock, CodeBlock]:
    """Map `old_tests` to `new_tests` by progressively weaker keys."""
    pairs: dict[CodeBlock, CodeBlock] = {}
    for get_key in _MATCH_KEYS:
        tests_by_key: dict[Hashable, deque[CodeBlock]] = {}
        for test in new_tests:
            tests_by_key.setdefault(get_key(test), deque()).append(test)
        for test in old_tests:
            if candidates := tests_by_key.get(get_key(test)):
                pairs[test] = candidates.popleft()
        old_tests = [test for test in old_tests if test not in pairs]
        matched_tests = set(pairs.values())
        new_tests = [test for test in new_tests if test not in matched_tests]
    return pairs
