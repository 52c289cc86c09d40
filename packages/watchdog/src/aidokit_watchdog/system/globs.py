"""Match path patterns:

`*` and `?` within a name, `**` across directories, `{a,b}`, and `!`.

A pattern is anchored at the project root, and a leading `!` negates it. One without wildcards also
matches all paths under it. Brackets are literal, because web frameworks use them in file names.
Case sensitivity follows the project's file system. Unicode normalization forms are equivalent.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

_MAX_ALTERNATIVES = 256
_literal_cache: dict[str, list[str]] = {}


def normalize_unicode(text: str) -> str:
    """Return `text` in Unicode normalization form NFC."""
    if text.isascii():
        return text
    import unicodedata

    return unicodedata.normalize("NFC", text)


def fold_case(text: str) -> str:
    """Return `text` in lowercase NFC, so that names that any file system equates are equal."""
    return normalize_unicode(text).lower()


class PathMatcher:
    """A matcher for paths and patterns, which is case-insensitive if `ignores_case` is set."""

    def __init__(self, *, ignores_case: bool) -> None:
        self.ignores_case = ignores_case
        self.normalize = fold_case if ignores_case else normalize_unicode

    def matches_patterns(self, patterns: Iterable[str], path: str) -> bool:
        """Return whether the last of `patterns` that matches `path` is not negated with `!`."""
        is_match = False
        for pattern in patterns:
            if pattern.startswith("!"):
                is_match = is_match and not self.matches_pattern(pattern[1:], path)
            elif not is_match:
                is_match = self.matches_pattern(pattern, path)
        return is_match

    def matches_pattern(self, pattern: str, path: str) -> bool:
        """Return whether `pattern` matches `path`, or names a directory above it."""
        pattern, path = self.normalize(pattern), self.normalize(path)
        if _is_within(path, pattern.rstrip("/")):
            return True
        if not _could_match(pattern, path):
            return False
        for alternative in expand_braces(pattern):
            if "*" not in alternative and "?" not in alternative:
                if _is_within(path, alternative.rstrip("/")):
                    return True
            elif matches_segments(_split_segments(alternative), path.split("/"), _match_name):
                return True
        return False

    def may_match_under(self, pattern: str, directory: str) -> bool:
        """Return whether `pattern` could match a path under `directory`; "" is the root."""
        directory = self.normalize(directory)
        for alternative in expand_braces(self.normalize(pattern)):
            for segment, name in zip(
                _split_segments(alternative), directory.split("/") if directory else ()
            ):
                if segment == "**":
                    return True
                if not _match_name(segment, name):
                    break
            else:
                return True
        return False

    def is_within(self, path: str, directory: str) -> bool:
        """Return whether `path` is `directory` or lies under it."""
        return _is_within(self.normalize(path), self.normalize(directory))


CASE_SENSITIVE = PathMatcher(ignores_case=False)


class PatternSet:
    """A set of alternative patterns. Literal paths are matched by set lookup."""

    def __init__(self, patterns: Iterable[str], matcher: PathMatcher) -> None:
        self._matcher = matcher
        self._literal_patterns = {matcher.normalize(pattern).rstrip("/") for pattern in patterns}
        self._wildcard_patterns = [
            p for p in self._literal_patterns if "*" in p or "?" in p or "{" in p
        ]

    def matches_path(self, path: str) -> bool:
        """Return whether any pattern matches `path` or one of its parent directories."""
        directory = self._matcher.normalize(path)
        while directory and directory not in self._literal_patterns:
            directory = directory.rpartition("/")[0]
        return bool(directory) or any(
            self._matcher.matches_pattern(pattern, path) for pattern in self._wildcard_patterns
        )


def _could_match(pattern: str, path: str) -> bool:
    """Return whether `path` contains the longest literal of any alternative of `pattern`.

    This is a fast prefilter that rejects most paths.
    """
    return any(map(path.__contains__, get_longest_literals(pattern)))


def get_longest_literals(pattern: str) -> list[str]:
    """Return the longest literal of each alternative of `pattern`. Any match contains one."""
    if pattern not in _literal_cache:
        alternatives = (text.replace("?", "*").replace("/", "*") for text in expand_braces(pattern))
        _literal_cache[pattern] = [max(text.split("*"), key=len) for text in alternatives]
    return _literal_cache[pattern]


def get_literal_prefix(pattern: str) -> str:
    """Return the segments of `pattern` before the first one with a wildcard."""
    segments = []
    for segment in pattern.rstrip("/").split("/"):
        if "*" in segment or "?" in segment or "{" in segment:
            break
        segments.append(segment)
    return "/".join(segments)


def _is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def _split_segments(pattern: str) -> list[str]:
    return (pattern + "**" if pattern.endswith("/") else pattern).split("/")


def expand_braces(pattern: str) -> list[str]:
    """Expand each `{a,b}` in `pattern`, returning at most `_MAX_ALTERNATIVES` patterns."""
    pending, alternatives = [pattern], list[str]()
    while pending and len(alternatives) < _MAX_ALTERNATIVES:
        text = pending.pop()
        end = text.find("}")
        start = text.rfind("{", 0, end) if end > 0 else -1
        if start < 0:
            alternatives.append(text)
        else:
            options = text[start + 1 : end].split(",")
            pending += [text[:start] + option + text[end + 1 :] for option in options]
    return alternatives


def matches_segments(
    pattern: list[str], names: list[str], matches_name: Callable[[str, str], bool]
) -> bool:
    """Return whether the path segments `names` match `pattern`; `**` matches any number of them.

    `matches_name(segment, name)` compares the other segments.
    """
    positions = {0}
    for segment in pattern:
        if segment == "**":
            positions = set(range(min(positions), len(names) + 1))
        else:
            positions = {
                i + 1 for i in positions if i < len(names) and matches_name(segment, names[i])
            }
        if not positions:
            return False
    return len(names) in positions


def _match_name(pattern: str, name: str) -> bool:
    if "*" not in pattern and "?" not in pattern:
        return pattern == name
    positions = {0}
    for char in pattern:
        if char == "*":
            positions = set(range(min(positions), len(name) + 1))
        else:
            positions = {i + 1 for i in positions if i < len(name) and char in ("?", name[i])}
        if not positions:
            return False
    return len(name) in positions
