"""Separate the test side of a change from its code: tests, fixtures, snapshots, runner settings."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Iterable
from typing import Any

from aidokit_watchdog.evidence.inline_tests import restore_inline_tests
from aidokit_watchdog.evidence.results import SuiteReport
from aidokit_watchdog.system.globs import CASE_SENSITIVE

_TEST_FILE_PATTERNS = (
    "**/{test_*.py,tests.py,test.js,test.mjs,test.ts}",
    "**/*{_test,_spec,.test,.spec}.{py,go,rb,rs,exs,js,jsx,mjs,cjs,ts,tsx,mts,cts}",
)
_SUPPORT_PATTERNS = (
    "{test,tests,fixtures}/**",
    "**/{tests,src/test,__tests__,__mocks__,__fixtures__,__snapshots__,testdata,test_data}/**",
    "**/*.{snap,snapshot,golden,ambr,approved.*}",
    "**/{conftest.py,tests.rs,setupTests.*,test-setup.*,test.setup.*,jest.setup.*,vitest.setup.*}",
)
# These names are also used for product code, so they count only beside or above a test.
_AMBIGUOUS_DIRECTORIES = {"test", "testing", "spec", "specs", "fixtures", "snapshots", "golden"}
_TASK_FILE_PATTERNS = (
    "**/{Makefile,makefile,GNUmakefile,justfile,Justfile,Taskfile.yml,Rakefile}",
)
_PACKAGE_TEST_KEYS = ("scripts", "jest", "mocha")
_SECTION_PATTERN = re.compile(rb"^(?=\[+[\w\"'.:\- ]+\]+[ \t]*\r?$)", re.M)
_TEST_SECTION_PATTERN = re.compile(rb"\[[^\]]*\b(pytest|tox|tasks|hatch\.envs)\b|\[\[test\]\]")
_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts")
_DEPENDENCY_PATTERNS = (
    "**/{package.json,pyproject.toml,setup.py,setup.cfg,Pipfile,Gemfile,pylock.toml}",
    "**/{*.lock,*-lock.json,*-lock.yaml,*requirements*.txt,requirements/*.txt}",
    "!**/Cargo.lock",  # cargo builds the versions that the copy names
)
_VERSIONED_LINE_PATTERN = re.compile(rb"\d|^[\"']?[\w@/.\-\[\]]+[\"']?$")


class SideClassifier:
    """A classifier of project paths, for the tests in `reports`.

    `settings_patterns` match the runners' settings files and the scripts that start them.
    """

    def __init__(self, reports: Iterable[SuiteReport], settings_patterns: Iterable[str]) -> None:
        self._settings_patterns = (*_TASK_FILE_PATTERNS, *settings_patterns)
        cases = [case for report in reports for case in report.cases.values()]
        # A doctest's name is its dotted function, and its file is product code.
        self._reported_paths = {
            case.path
            for case in cases
            if not (case.path.endswith(".py") and _is_doctest(case.path, case.name))
        }
        self._test_directories = set(map(posixpath.dirname, self._reported_paths))

    def is_test_file(self, path: str) -> bool:
        """Return whether `path` defines tests and no product code."""
        is_reported = path in self._reported_paths and not path.endswith(".rs")
        return is_reported or CASE_SENSITIVE.matches_patterns(_TEST_FILE_PATTERNS, path)

    def is_settings_file(self, path: str) -> bool:
        """Return whether `path` can change which tests a command runs, or how."""
        return CASE_SENSITIVE.matches_patterns(self._settings_patterns, path)

    def may_have_tests(self, path: str) -> bool:
        """Return whether any part of `path` can be on the test side."""
        return self._is_test_side(path) or _find_merger(path) is not None

    def combine_versions(self, path: str, tests: bytes | None, code: bytes | None) -> bytes | None:
        """Return `path` with the test side of the version `tests`, and the rest of `code`."""
        merge = _find_merger(path)
        if merge is None or self.is_test_file(path) or self._is_support_file(path):
            return tests if self._is_test_side(path) else code
        return None if code is None else merge(tests or b"", code)

    def _is_test_side(self, path: str) -> bool:
        return self.is_test_file(path) or self._is_support_file(path) or self.is_settings_file(path)

    def _is_support_file(self, path: str) -> bool:
        if CASE_SENSITIVE.matches_patterns(_SUPPORT_PATTERNS, path):
            return True
        names = path.split("/")[:-1]
        for index in (i for i, name in enumerate(names) if name in _AMBIGUOUS_DIRECTORIES):
            parent, directory = "/".join(names[:index]), "/".join(names[: index + 1])
            is_beside_test = index > 0 and parent in self._test_directories
            if is_beside_test or any(
                f"{other}/".startswith(f"{directory}/") for other in self._test_directories
            ):
                return True
        return False


def is_dependency_file(path: str) -> bool:
    """Return whether `path` declares dependencies that are installed outside the copied files."""
    return CASE_SENSITIVE.matches_patterns(_DEPENDENCY_PATTERNS, path)


def has_replaced_dependency(path: str, old: bytes, new: bytes) -> bool:
    """Return whether the dependency file `path` removes a dependency or changes its version."""
    merge = _find_merger(path)
    lines = _find_removed_lines(merge(new, old), merge(new, new)) if merge else None
    is_lock_file = "lock" in posixpath.basename(path)
    return any(
        _VERSIONED_LINE_PATTERN.search(line)
        and (is_lock_file or not line.lstrip(b'"').startswith(b"version"))
        for line in (_find_removed_lines(old, new) if lines is None else lines)
    )


def _find_removed_lines(old: bytes, new: bytes) -> set[bytes]:
    old_lines, new_lines = ({line.strip(b" \t,") for line in t.splitlines()} for t in (old, new))
    return old_lines - new_lines


def _is_doctest(path: str, name: str) -> bool:
    module = posixpath.basename(path.removesuffix("/__init__.py")).removesuffix(".py")
    return module in name.partition("[")[0].split(".")[:-1] or name.rpartition(".")[2] == module


def _find_merger(path: str) -> Callable[[bytes, bytes], bytes] | None:
    """Return the function that merges `path`, if it has both a test side and other content."""
    name = posixpath.basename(path)
    if name.endswith(".rs"):
        return restore_inline_tests
    if name == "package.json":
        return _merge_package_json
    if name in ("pyproject.toml", "setup.cfg", "Cargo.toml"):
        return _merge_sections
    return _merge_build_file if name in _BUILD_FILES else None


def _merge_package_json(tests: bytes, code: bytes) -> bytes:
    try:
        test_fields: dict[str, Any] = dict(json.loads(tests))
        fields: dict[str, Any] = dict(json.loads(code))
    except (ValueError, TypeError):
        return code
    if all(test_fields.get(key) == fields.get(key) for key in _PACKAGE_TEST_KEYS):
        return code
    fields = {key: value for key, value in fields.items() if key not in _PACKAGE_TEST_KEYS}
    fields.update({key: test_fields[key] for key in _PACKAGE_TEST_KEYS if key in test_fields})
    return json.dumps(fields, indent=2).encode()


def _merge_sections(tests: bytes, code: bytes) -> bytes:
    """Merge two TOML or INI files by section."""
    test_sections, replaced_sections = (
        [s.strip() for s in _SECTION_PATTERN.split(text) if _TEST_SECTION_PATTERN.match(s)]
        for text in (tests, code)
    )
    if test_sections == replaced_sections:
        return code
    sections = [s for s in _SECTION_PATTERN.split(code) if not _TEST_SECTION_PATTERN.match(s)]
    return b"\n".join([*sections, *test_sections, b""])


def _merge_build_file(tests: bytes, code: bytes) -> bytes:
    """Return `tests` if a line that differs from `code` can select tests, or else `code`."""
    lines = b"\n".join(_find_removed_lines(tests, code) | _find_removed_lines(code, tests))
    selects_tests = re.search(rb"(?i)skip|clude|ignore|enabled|onlyIf|<test>|<groups>", lines)
    return tests if tests and selects_tests else code
