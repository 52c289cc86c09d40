"""Parse the test-side files of a diff, and collect the findings of each analysis."""

from __future__ import annotations

from aidokit_watchdog.rules.weakened_tests import file_roles, runner_config
from aidokit_watchdog.rules.weakened_tests.changes import SuiteChanges, decode_versions
from aidokit_watchdog.rules.weakened_tests.languages import LANGUAGES
from aidokit_watchdog.rules.weakened_tests.matching import SuiteComparison
from aidokit_watchdog.rules.weakened_tests.parser import ParsedTestFile
from aidokit_watchdog.system import globs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.journal.diff import ContentsByPath
    from aidokit_watchdog.rules.weakened_tests.languages import Language

# Overrides that make a file's tests ordinary functions. A fixture can be a sample project.
_NO_TESTS = {"test": "(?!)", "only": "(?!)"}


class DiffAnalysis:
    """The static analysis of `files`. See `compare_test_files` for the parameters."""

    def __init__(
        self,
        files: ContentsByPath,
        extra_languages: list[Language],
        read_file: Callable[[str], bytes | None] | None,
    ) -> None:
        self._languages, self._read_file = [*extra_languages, *LANGUAGES], read_file
        self._texts: dict[str, tuple[str, str]] = {}
        self._data_files: ContentsByPath = {}
        self._old_files: dict[str, ParsedTestFile] = {}
        self._new_files: dict[str, ParsedTestFile] = {}
        for path, (old, new) in sorted(files.items()):
            if old == new:
                continue
            language = next(
                (x for x in self._languages if path.endswith(tuple(x["suffixes"]))), None
            )
            if file_roles.is_test_related(path, extra_languages):
                self._texts[path] = texts = decode_versions(old, new)
                if language and _can_contain_tests(path, texts, language):
                    self._parse_file(path, texts, language)
            elif file_roles.is_test_data(path):
                if language and file_roles.is_fixture_code(path):
                    self._parse_file(path, decode_versions(old, new), {**language, **_NO_TESTS})
                else:
                    self._data_files[path] = old, new
        self._comparison = SuiteComparison(self._old_files, self._new_files)
        self._weakened_tests = self._comparison.find_weakened_tests()

    def find_weakened_tests(self) -> SuiteChanges:
        """Return only the tests that no longer run."""
        changes = SuiteChanges()
        changes.weakened = [
            *self._weakened_tests.values(),
            *self._comparison.find_new_focus_markers(),
            *runner_config.find_deselections(self._texts, self._languages, self._comparison),
        ]
        changes.weakened.sort(key=lambda change: (change.path, change.line))
        return changes

    def find_all_changes(self) -> SuiteChanges:
        """Return the tests that no longer run, and everything that is listed for review."""
        from aidokit_watchdog.rules.weakened_tests import added_tests, data_files, edits

        changes = self.find_weakened_tests()
        lister = edits.EditLister(self._comparison, changes)
        lister.list_test_edits(self._weakened_tests)
        lister.list_support_edits()
        changes.assertions_changed += data_files.list_data_changes(self._data_files)
        changes.assertions_changed.sort(key=lambda change: (change.path, change.line))
        changes.warnings += added_tests.find_ineffective_tests(self._comparison)
        return changes

    def _parse_file(self, path: str, texts: tuple[str, str], language: Language) -> None:
        is_collected = self._is_collected(path, language)
        self._old_files[path], self._new_files[path] = (
            ParsedTestFile(path, text, language, is_collected) for text in texts
        )

    def _is_collected(self, path: str, language: Language) -> bool:
        """Return whether the test runner of `language` collects the file at `path`."""
        if globs.CASE_SENSITIVE.matches_patterns(language["files"], path):
            return True
        extra_rule = language.get("alsoRun")
        if not extra_rule or not globs.CASE_SENSITIVE.matches_patterns(extra_rule["files"], path):
            return False
        manifest = self._read_file(extra_rule["manifest"]) if self._read_file else None
        return manifest is None or any(
            keyword.encode() in manifest for keyword in extra_rule["mentions"]
        )


def _can_contain_tests(path: str, texts: tuple[str, str], language: Language) -> bool:
    """Return False for a source file with none of the `signs` of a language with inline tests."""
    signs = language.get("signs", [""])
    return file_roles.is_test_only(path) or any(sign in text for sign in signs for text in texts)
