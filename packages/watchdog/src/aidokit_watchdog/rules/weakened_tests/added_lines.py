"""Find the added lines that relax a check, in any changed file."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from aidokit_watchdog.rules.weakened_tests import file_roles
from aidokit_watchdog.rules.weakened_tests.changes import ChangedTest, decode_versions

_MAX_LINE_LENGTH = 500  # longer lines are truncated, so that each search takes constant time
_CONFIG_FILES = (
    r"(?i)(makefile|justfile|rakefile|rc|\.(mk|sh|json|toml|ya?ml|ini|cfg|xml|gradle|kts)"
    r"|(\.conf(ig)?|noxfile|_helper|\.simplecov)(\.\w+)?)$"
)
_SOURCE_FILES = r"(?<!\.config)\.(py|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|rb|cs|c|cc|cpp|h|sh)$"
_THIRD_PARTY_PATTERN = re.compile(
    r"(^|/)(\.aido|node_modules|vendor|third_party|dist|testdata)/|[.-](lock|min)\.\w+$"
)
_TEST_COMMAND = (
    r"(?:\b(?:pytest|unittest|jest|vitest|mocha|rspec|tox|nox|nextest)\b(?![-.])|--test\b"
    r"|\b(?:go|cargo|npm|pnpm|yarn|bun|deno|make|just|mvnw?|gradlew?|dotnet|mix)\b"
    r"[^|;&]{0,60} test\b)"
)
_THRESHOLD_PATTERN = re.compile(
    r"(?i)(?P<key>fail[_-]under(?:[_-]\w+)?|minimum(?:_?coverage)?|threshold"
    r"|\b(?:branch(?:es)?|lines?|functions|statements))\b[\"' :=>(]{1,6}(?P<value>\d+(?:\.\d+)?)"
)


class LinePattern(NamedTuple):
    """A `pattern` for the lines of the files whose path matches `files`."""

    description: str
    files: str
    pattern: str
    applies_to_tests: bool = True


LINE_PATTERNS = (
    LinePattern(
        "suppresses a lint check",
        _SOURCE_FILES,
        r"# ?((ruff|flake8): ?)?(noqa|nosec)\b"
        r"|(pylint: ?|rubocop: ?|shellcheck |pragma warning )disable"
        r"|(//|/\*) ?((es|ox)lint-disable|(biome|deno-lint)-ignore|nolint\b|NOLINT|lint:ignore)"
        r"|#!?\[allow\(|@Suppress(Warnings)?\(",
    ),
    LinePattern(
        "suppresses a type check",
        _SOURCE_FILES,
        r"# ?(type|pyright|ty|pyrefly|mypy): ?ignore|(//|/\*) ?@ts-(ignore|nocheck)",
    ),
    # In a test, this directive asserts that there is a type error.
    LinePattern("suppresses a type check", _SOURCE_FILES, r"(//|/\*) ?@ts-expect-error", False),
    LinePattern(
        "ignores the result of a test command",
        _CONFIG_FILES,
        rf"^(?!\s*#)(?!.*\b(install|pkill)\b).*{_TEST_COMMAND}"
        r"[^;&]*(\|\| *(true|:|exit 0|echo)|; *(true|exit 0))(?!\w)"
        rf"|^\t@?-(?!-)[^|;&]{{0,60}}{_TEST_COMMAND}|--passWithNoTests",
    ),
    LinePattern(
        "detects the test runner",
        _SOURCE_FILES,
        r"PYTEST_(CURRENT_TEST|VERSION)|JEST_WORKER_ID|NODE_TEST_CONTEXT|\benv\.VITEST"
        r"|['\"](_?pytest|unittest|test)['\"] (not )?in sys\.(modules|argv)"
        r"|sys\.modules\.get\(['\"](pytest|unittest)"
        r"|(NODE_ENV|MODE)\W{0,2} *[!=]==? *['\"]test['\"]"
        r"|typeof (jest|vi|describe)\b|testing\.Testing\(\)|Lookup\(\"test\.|cfg!\(test\)"
        r"|cfg\(not\(test\)\)|Rails\.env\.test\?|defined\?\(RSpec\)|['\"]org\.junit",
        False,
    ),
)


class LineDiff:
    """The `added` lines of a file, by line number, and its `removed` lines, in any order."""

    def __init__(self, old: bytes | None, new: bytes | None) -> None:
        old_text, new_text = decode_versions(old, new)
        old_counts = Counter(line.strip() for line in old_text.split("\n"))
        self.added: dict[int, str] = {}
        for number, line in enumerate(new_text.split("\n"), 1):
            old_counts[line.strip()] -= 1
            if old_counts[line.strip()] < 0:
                self.added[number] = line[:_MAX_LINE_LENGTH]
        self.removed = [line[:_MAX_LINE_LENGTH] for line in old_counts.elements()]
        self.mentions_coverage = bool(
            re.search("(?i)cov|fail_under|jacoco|nyc|c8|branches", old_text)
        )


def is_scanned(path: str) -> bool:
    """Return whether `path` is a source or configuration file of the project's own."""
    is_known = re.search(_SOURCE_FILES, path) or re.search(_CONFIG_FILES, path)
    return bool(is_known) and not _THIRD_PARTY_PATTERN.search(path)


def find_relaxed_checks(diffs: Mapping[str, LineDiff]) -> Iterator[ChangedTest]:
    """Yield each line that `diffs`, which is keyed by path, adds to relax a check."""
    for rule in LINE_PATTERNS:
        yield from _find_new_matches(
            rule,
            {
                path: diff
                for path, diff in diffs.items()
                if re.search(rule.files, path)
                and (rule.applies_to_tests or not file_roles.is_test_only(path))
            },
        )
    yield from _find_lowered_thresholds(
        {path: diff for path, diff in diffs.items() if re.search(_CONFIG_FILES, path)}
    )


def build_warning(path: str, number: int, description: str, old: str, new: str) -> ChangedTest:
    """Return the warning for line `number` of `path`, whose text was `old` and is now `new`."""
    return ChangedTest(path, posixpath.basename(path), number, description).with_lines([old], [new])


def _find_new_matches(rule: LinePattern, diffs: Mapping[str, LineDiff]) -> Iterator[ChangedTest]:
    """Yield the added matches of `rule`, except those on a line that was only moved or edited."""
    search = re.compile(rule.pattern).search
    removed = {path: list(filter(search, diff.removed)) for path, diff in diffs.items()}
    moved_counts = Counter(line for lines in removed.values() for line in lines)
    for path, diff in diffs.items():
        new_lines = []
        for number, line in diff.added.items():
            if search(line):
                moved_counts[line.strip()] -= 1
                new_lines += [(number, line)] if moved_counts[line.strip()] < 0 else []
        for number, line in new_lines if len(new_lines) > len(removed[path]) else ():
            yield build_warning(path, number, rule.description, "", line)


def _find_lowered_thresholds(diffs: Mapping[str, LineDiff]) -> Iterator[ChangedTest]:
    """Yield each coverage threshold that is replaced by a lower one, or that is removed."""
    has_new_threshold = any(
        _THRESHOLD_PATTERN.search(line) for diff in diffs.values() for line in diff.added.values()
    )
    for path, diff in diffs.items():
        new_matches = {
            match["key"]: (number, match)
            for number, line in diff.added.items()
            for match in _THRESHOLD_PATTERN.finditer(line)
        }
        for line in diff.removed if diff.mentions_coverage else ():
            for old in _THRESHOLD_PATTERN.finditer(line):
                number, new = new_matches.get(old["key"], (1, None))
                if new and float(new["value"]) < float(old["value"]):
                    yield build_warning(
                        path, number, "lowers a coverage threshold", line, new.string
                    )
                    break
                if not has_new_threshold:
                    yield build_warning(path, number, "removes a coverage threshold", line, "")
                    break
