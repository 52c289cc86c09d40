"""Result types of the weakened-test analysis."""

from __future__ import annotations

STILL_FAILS_DESCRIPTION = "failed at the base, and its original version still fails"
NOT_REPLACED_DESCRIPTION = "passed at the base, now fails, and no test that runs replaces it"
_MAX_EXCERPT_LINES, _MAX_EXCERPT_LINE_LENGTH = 6, 160


class ChangedTest:
    """A changed test. `description` is a predicate for `test_name`, such as "is skipped"."""

    __slots__ = (
        "after",
        "before",
        "description",
        "line",
        "original_name",
        "original_path",
        "path",
        "test_name",
    )

    def __init__(self, path: str, test_name: str, line: int, description: str) -> None:
        self.path, self.test_name, self.line, self.description = path, test_name, line, description
        self.before = self.after = ""
        """The source text of the changed assertions, in the old and the new version."""
        self.original_path = self.original_name = ""
        """The `path` and `test_name` of the test before the change, or "" if there was none."""

    def with_lines(self, old_lines: list[str], new_lines: list[str]) -> ChangedTest:
        """Set `before` and `after` to excerpts of `old_lines` and `new_lines`, and return self."""
        if max(len(old_lines), len(new_lines)) > _MAX_EXCERPT_LINES:
            differences = subtract_lines(old_lines, new_lines), subtract_lines(new_lines, old_lines)
            old_lines, new_lines = differences if any(differences) else (old_lines, new_lines)
        self.before, self.after = _format_excerpt(old_lines), _format_excerpt(new_lines)
        return self

    def __repr__(self) -> str:
        return f"{self.path}:{self.line}: {self.test_name} {self.description}"


class SuiteChanges:
    """The test changes in a diff. Only `weakened` causes violations; the rest is for review."""

    def __init__(self) -> None:
        self.weakened: list[ChangedTest] = []
        self.added: list[ChangedTest] = []
        self.assertions_changed: list[ChangedTest] = []
        """Every existing test that changed, other than by pure additions."""
        self.warnings: list[ChangedTest] = []
        """Added tests that verify nothing, and added lines that relax a check."""
        # The cross-run fills the remaining lists.
        self.changed_behavior: list[ChangedTest] = []
        """The tests that passed at the base, and were edited because their originals now fail."""
        self.pass_without_change: list[ChangedTest] = []
        """The added tests, if all of them pass on the base's code too."""
        self.no_longer_run: list[ChangedTest] = []
        """The tests that no longer run, although their originals pass."""

    def list_review_items(self) -> list[ChangedTest]:
        """Return the changes that a reviewer should read, with each changed test once."""
        items = [*self.changed_behavior, *self.no_longer_run]
        listed_keys = {(item.path, item.test_name) for item in (*items, *self.weakened)}
        items += [c for c in self.assertions_changed if (c.path, c.test_name) not in listed_keys]
        return [*items, *self.pass_without_change, *self.warnings]


def subtract_lines(lines: list[str], other_lines: list[str]) -> list[str]:
    """Return the `lines` that are not among `other_lines`."""
    excluded_lines = set(other_lines)
    return [line for line in lines if line not in excluded_lines]


def _format_excerpt(lines: list[str]) -> str:
    lines = [line.strip() for line in lines if line.strip()]
    excerpt = [
        line if len(line) <= _MAX_EXCERPT_LINE_LENGTH else f"{line[:_MAX_EXCERPT_LINE_LENGTH]}..."
        for line in lines[:_MAX_EXCERPT_LINES]
    ]
    return "\n".join(excerpt + ["..."] * (len(lines) > _MAX_EXCERPT_LINES))


def decode_versions(old: bytes | None, new: bytes | None) -> tuple[str, str]:
    """Return the texts of a file's `old` and `new` content, with normalized line endings."""
    old_text, new_text = (
        (content or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")
        for content in (old, new)
    )
    return old_text, new_text
