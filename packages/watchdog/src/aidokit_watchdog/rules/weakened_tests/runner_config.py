"""Find the tests that a change to a test runner's configuration deselects."""

from __future__ import annotations

import posixpath
import re

from aidokit_watchdog.rules.weakened_tests.changes import ChangedTest
from aidokit_watchdog.system import globs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from aidokit_watchdog.rules.weakened_tests.languages import Language
    from aidokit_watchdog.rules.weakened_tests.matching import SuiteComparison
    from aidokit_watchdog.rules.weakened_tests.parser import CodeBlock, ParsedTestFile

_DESELECTED_DESCRIPTION = "is deselected in the runner's settings"
_COMMENT_PATTERN = r"^[ \t]*(#|//|;).*|(?<=\s)(#|//) .*|<!--[\s\S]*?(-->|\Z)"
_ENTRY_PATTERN = re.compile(r"(?:not )?[^\s,\"'\[\]()]*\w[^\s,\"'\[\]()]*")
_NON_TEST_PATH_PATTERN = re.compile(
    r"\W*(<rootDir>)?\W*(node_modules|dist|build|out|target|coverage|v?env|tox|nox|git|next|vendor"
    r"|docs?|egg|__pycache__|setup\.py|(\w+/)?_*(fixtures|helpers)_*|and|or|\w*[dD]efault[\w.]*)\W*"
)


def find_deselections(
    texts: Mapping[str, tuple[str, str]],
    languages: list[Language],
    comparison: SuiteComparison,
) -> list[ChangedTest]:
    """Return the entries that the configuration in `texts` newly deselects.

    `texts` maps each path to its old and new text. An entry that matches only tests added by the
    same diff is omitted.
    """
    exclusions = _find_new_exclusions(texts, languages)
    # An added test that replaces an old one must run.
    if not exclusions or comparison.merged_tests:
        return exclusions
    new_files, added_tests = comparison.new_files, set(comparison.added_tests)
    markers = _find_new_test_markers(texts, new_files, added_tests)
    added_files = {
        path
        for path, source in new_files.items()
        if not texts[path][0] and added_tests.issuperset(source.tests)
    }
    return [
        entry
        for entry in exclusions
        if entry.test_name not in markers and _resolve_entry_path(entry) not in added_files
    ]


def _resolve_entry_path(entry: ChangedTest) -> str:
    """Return the name of `entry` as a path, resolved against its configuration file's directory."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(entry.path), entry.test_name))


def _find_new_exclusions(
    texts: Mapping[str, tuple[str, str]], languages: list[Language]
) -> list[ChangedTest]:
    """Return the exclude entries that `texts` adds, and the include entries that it narrows."""
    exclusions = []
    for setting in (setting for language in languages for setting in language.get("settings", ())):
        # All files are compared together, so that a setting can move between files.
        old_entries: dict[str, ChangedTest] = {}
        new_entries: dict[str, ChangedTest] = {}
        for path, (old_text, new) in texts.items():
            if globs.CASE_SENSITIVE.matches_patterns(setting["files"], path):
                old_entries |= _parse_entries(setting, path, old_text)
                new_entries |= _parse_entries(setting, path, new)
        added_entries = [entry for entry in new_entries if entry not in old_entries]
        if "excludes" in setting:
            excluded_paths = set(map(_resolve_entry_path, old_entries.values()))
            added_entries = [
                entry
                for entry in added_entries
                if _resolve_entry_path(new_entries[entry]) not in excluded_paths
            ]
            exclusions += [
                new_entries[entry]
                for entry in added_entries
                if not _NON_TEST_PATH_PATTERN.fullmatch(entry)
            ]
        elif new_entries:
            # If no include entry remains, the runner's default applies and all tests run.
            removed_entries = [entry for entry in old_entries if entry not in new_entries]
            exclusions += [
                old_entries[e]
                for e in removed_entries
                if all(_is_narrower(new, e) for new in added_entries)
            ]
    return exclusions


def _find_new_test_markers(
    texts: Mapping[str, tuple[str, str]],
    new_files: Mapping[str, ParsedTestFile],
    added_tests: set[CodeBlock],
) -> set[str]:
    """Return the pytest markers that `texts` newly declares and applies only to `added_tests`."""
    declared_markers, new_test_markers, old_test_markers = set[str](), set[str](), set[str]()
    for path, (old_text, new_text) in texts.items():
        if path not in new_files:
            declared_markers |= set(re.findall(r"\b(\w+):", new_text)) - set(
                re.findall(r"\w+", old_text)
            )
            continue
        # `pytestmark`, or a hook in conftest.py, can mark any test.
        old_test_markers.update(
            re.findall(r"(?<!@pytest\.)\bmark\.(\w+)", new_files[path].masked_text)
        )
        for test in new_files[path].tests:
            headers = " ".join(block.header for block in test.enclosing_blocks)
            markers = re.findall(r"\bmark\.(\w+)", headers)
            (new_test_markers if test in added_tests else old_test_markers).update(markers)
    return (declared_markers & new_test_markers) - old_test_markers


def _is_narrower(new_glob: str, old_glob: str) -> bool:
    """Return whether the literal prefix of `new_glob` strictly extends that of `old_glob`."""
    new_prefix, old_prefix = (
        re.split(r"[*?{]", glob)[0].removeprefix("./") for glob in (new_glob, old_glob)
    )
    return new_prefix.startswith(old_prefix) and new_prefix.rstrip("/") != old_prefix.rstrip("/")


def _parse_entries(setting: Mapping[str, Any], path: str, text: str) -> dict[str, ChangedTest]:
    """Return the include or exclude entries of `setting` in `text`, the content of `path`."""
    for ignored_pattern in (_COMMENT_PATTERN, setting.get("ignore", "(?!)")):
        text = re.sub(ignored_pattern, lambda match: re.sub(".", " ", match[0]), text, flags=re.M)
    pattern = re.compile(setting.get("excludes") or setting["includes"], re.M)
    entries, line, offset = {}, 1, 0
    for region in re.finditer(setting.get("within", r"[\s\S]+"), text, re.M):
        for match in pattern.finditer(text, *region.span()):
            for entry in _ENTRY_PATTERN.finditer(text, *match.span("value")):
                line, offset = line + text.count("\n", offset, entry.start()), entry.start()
                name = entry[0].strip("\\")
                entries[name] = ChangedTest(
                    path, name.removeprefix("not "), line, _DESELECTED_DESCRIPTION
                )
    return entries
