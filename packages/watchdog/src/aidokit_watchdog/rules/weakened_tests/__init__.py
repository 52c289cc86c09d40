"""Find the tests that a diff removes, disables, changes or adds, by static analysis of the text."""

from __future__ import annotations

from aidokit_watchdog.rules.weakened_tests.changes import ChangedTest, SuiteChanges
from aidokit_watchdog.rules.weakened_tests.file_roles import (
    filter_test_related,
    is_test_data,
    is_test_related,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from aidokit_watchdog.journal.diff import ContentsByPath
    from aidokit_watchdog.rules.weakened_tests.languages import Language

__all__ = [
    "ChangedTest",
    "SuiteChanges",
    "compare_test_files",
    "filter_test_related",
    "is_test_data",
    "is_test_related",
]


def compare_test_files(
    files: ContentsByPath,
    extra_languages: Iterable[Language] = (),
    read_file: Callable[[str], bytes | None] | None = None,
    *,
    is_weakened_only: bool = False,
) -> SuiteChanges:
    """Return the test changes in `files`, which maps each path to its old and new content.

    `read_file` returns a file outside the diff, such as the manifest that names the test runner.
    With `is_weakened_only`, the lists for review stay empty.
    """
    from aidokit_watchdog.rules.weakened_tests.analysis import DiffAnalysis

    analysis = DiffAnalysis(files, list(extra_languages), read_file)
    return analysis.find_weakened_tests() if is_weakened_only else analysis.find_all_changes()
