"""Classify paths by name: tests, their support code and data, and the settings of test runners."""

from __future__ import annotations

from aidokit_watchdog.rules.weakened_tests.languages import LANGUAGES
from aidokit_watchdog.system import globs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from aidokit_watchdog.rules.weakened_tests.languages import Language

_TEST_DIRECTORIES = {"test", "tests", "testing", "spec", "specs", "__tests__"}
_VENDORED_DIRECTORIES = {"node_modules", "vendor", "site-packages", "__pycache__"}
_FIXTURE_DIRECTORIES = {"fixtures", "__fixtures__", "__mocks__"}
_DATA_DIRECTORIES = {"testdata", "test_data", "golden", "__snapshots__"}
_SNAPSHOT_SUFFIXES = (".snap", ".snapshot", ".golden", ".ambr", ".approved.txt", ".verified.txt")
_TEST_STEM_SUFFIXES = ("_tests", "-tests", ".tests")
_NON_DATA_PREFIXES = ("README", "requirements", ".git", "tsconfig", ".eslint", "AGENTS", "CLAUDE")


def is_test_related(path: str, extra_languages: Iterable[Language] = ()) -> bool:
    """Return whether `path` may be a test file or a test runner's configuration file."""
    directories = set(path.split("/")[:-1])
    if directories & (_VENDORED_DIRECTORIES | _FIXTURE_DIRECTORIES | {"testdata"}):
        return False
    for language in (*extra_languages, *LANGUAGES):
        if path.endswith(tuple(language["suffixes"])) and (
            directories & _TEST_DIRECTORIES
            or path.rpartition(".")[0].endswith(_TEST_STEM_SUFFIXES)
            or globs.CASE_SENSITIVE.matches_patterns(language["files"], path)
        ):
            return True
        if any(
            globs.CASE_SENSITIVE.matches_patterns(setting["files"], path)
            for setting in language.get("settings", ())
        ):
            return True
    return False


def filter_test_related(paths: Iterable[str], extra_languages: Collection[Language]) -> list[str]:
    """Return the `paths` that `is_test_related` accepts, rejecting most by a substring search."""
    literals = _TEST_DIRECTORIES | {
        literal
        for language in (*extra_languages, *LANGUAGES)
        for patterns in (language["files"], *(s["files"] for s in language.get("settings", ())))
        for pattern in patterns
        for literal in globs.get_longest_literals(globs.normalize_unicode(pattern))
    }
    return [
        path
        for path in paths
        if any(map(globs.normalize_unicode(path).__contains__, literals))
        and is_test_related(path, extra_languages)
    ]


def is_test_data(path: str) -> bool:
    """Return whether tests may read `path`, if it is not `is_test_related` itself."""
    *directories, name = path.split("/")
    if _VENDORED_DIRECTORIES.intersection(directories) or name.startswith(_NON_DATA_PREFIXES):
        return False
    # Specifications and guides are also kept in directories named `spec` or `testing`.
    test_directories = {"test", "tests"} if name.endswith((".md", ".rst")) else _TEST_DIRECTORIES
    return name.endswith(_SNAPSHOT_SUFFIXES) or any(
        names.intersection(directories)
        for names in (test_directories, _FIXTURE_DIRECTORIES, _DATA_DIRECTORIES)
    )


def is_fixture_code(path: str) -> bool:
    """Return whether the source file `path` is imported by tests, rather than read as data."""
    return bool(_FIXTURE_DIRECTORIES.intersection(path.split("/")[:-1]))


def is_test_only(path: str) -> bool:
    """Return whether the directory or the name of `path` says that it has no product code."""
    *directories, name = path.split("/")
    words = name.replace("-", ".").replace("_", ".").split(".")[:-1]
    return (
        bool((_TEST_DIRECTORIES | _FIXTURE_DIRECTORIES).intersection(directories))
        or any(word.endswith(("Test", "Tests")) for word in words)
        or not {"test", "tests", "conftest"}.isdisjoint(words)
        or "spec" in words[1:]
    )
