"""Find the added tests that verify nothing: skipped, never collected, or with no assertion."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from aidokit_watchdog.rules.weakened_tests.changes import ChangedTest
from aidokit_watchdog.rules.weakened_tests.matching import SuiteComparison, build_change
from aidokit_watchdog.rules.weakened_tests.parser import LEVEL_DISABLED, MARKER_KINDS, CodeBlock

# The names of functions that presumably assert, although they are defined in another file.
_CHECK_NAME_PATTERN = re.compile(r"(?i)assert|check|verif|validate|ensure|compare|expect|test|must")
# The headers of functions that the runner or a base class calls by a convention of its own.
_CALLBACK_PATTERN = re.compile(
    r"(?i)fixture|override|\b(__|pytest_|test_?main|benchmark|example|assert|(async)?(set|tear|clean))"
    r"|before|after|source"
)


def find_ineffective_tests(comparison: SuiteComparison) -> Iterator[ChangedTest]:
    """Yield each test that `comparison` adds and that cannot fail."""
    for test in comparison.added_tests:
        if reason := _describe_defect(test, comparison):
            yield build_change(test, f"is added, but {reason}")
    for helper in _find_uncollected_functions(comparison):
        yield build_change(helper, "is added with assertions, but is neither collected nor called")


def _describe_defect(test: CodeBlock, comparison: SuiteComparison) -> str:
    if test.skip_level == LEVEL_DISABLED:
        if "unused" in test.markers:
            return "is in a class that is not collected"
        return max(MARKER_KINDS[kind] for kind in test.markers)[1]
    # A file that already had tests is presumably collected through the runner's settings.
    is_new_file = not comparison.old_files[test.source.path].tests
    if is_new_file and not (test.source.is_collected or test.is_shared):
        return "is in a file that is not collected by default"
    has_check_call = not test.has_assertion_syntax and any(
        map(_CHECK_NAME_PATTERN.search, test.called_names)
    )
    return "" if has_check_call or comparison.has_assertions(test) else "has no assertion"


def _find_uncollected_functions(comparison: SuiteComparison) -> Iterator[CodeBlock]:
    """Yield the new functions that assert, are beside tests, and that no changed file names."""
    texts = (source.text_without_comments for source in comparison.new_files.values())
    word_counts = Counter(word for text in texts for word in re.findall(r"\w+", text))
    for path, source in comparison.new_files.items():
        old_file = comparison.old_files[path]
        old_bodies = {block.body_tokens for block in (*old_file.tests, *old_file.helpers)}
        old_names = {block.name for block in (*old_file.tests, *old_file.helpers)}
        parents = {test.parent for test in source.tests}
        for helper in source.helpers:
            is_beside_tests = helper.parent in parents or (
                source.is_collected and "signs" not in source.language and not source.tests
            )
            if (
                is_beside_tests
                and word_counts[helper.name] == 1
                and helper.name not in old_names
                and helper.body_tokens not in old_bodies
                and helper.has_assertions
                and not _CALLBACK_PATTERN.search(helper.header)
            ):
                yield helper
