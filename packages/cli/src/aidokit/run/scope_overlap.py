"""Determine whether two task scopes can match the same path, existing or not."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from aidokit_watchdog.service import globs


class TaskScope:
    """The glob patterns of a task.

    `!` patterns are ignored, which can only overestimate overlaps.
    """

    def __init__(self, root: Path, scope: Sequence[str]) -> None:
        self._patterns = [
            (globs.get_literal_prefix("/".join(segments)) + "/", segments)
            for segments in _expand_patterns(root, scope)
        ]

    def overlaps(self, other: TaskScope) -> bool:
        """Return whether some path can match both this scope and `other`."""
        # Most pairs differ in their literal directory prefix, which is much cheaper to compare.
        return any(
            _can_patterns_overlap(segments, other_segments, "**", _can_segments_overlap)
            for prefix, segments in self._patterns
            for other_prefix, other_segments in other._patterns
            if "/" in (prefix, other_prefix)
            or prefix.startswith(other_prefix)
            or other_prefix.startswith(prefix)
        )


def _expand_patterns(root: Path, scope: Sequence[str]) -> Iterator[list[str]]:
    """Yield the path segments of each pattern in `scope`, with `**` appended to directories."""
    for pattern in (pattern for pattern in scope if not pattern.startswith("!")):
        for text in globs.expand_braces(pattern):
            is_literal = "*" not in text and "?" not in text
            is_directory = text.endswith("/") or (is_literal and not (root / text).is_file())
            yield [*text.rstrip("/").split("/"), *(["**"] if is_directory else [])]


def _can_segments_overlap(segment: str, other_segment: str) -> bool:
    return _can_patterns_overlap(segment, other_segment, "*", lambda a, b: a == b or "?" in (a, b))


def _can_patterns_overlap(
    left: Sequence[str],
    right: Sequence[str],
    wildcard: str,
    can_items_match: Callable[[str, str], bool],
) -> bool:
    """Return whether a sequence matches both `left` and `right`.

    `wildcard` matches any number of items.
    """

    @cache
    def match_suffixes(left_index: int, right_index: int) -> bool:
        if left_index == len(left) or right_index == len(right):
            return all(item == wildcard for item in (*left[left_index:], *right[right_index:]))
        if wildcard in (left[left_index], right[right_index]):
            return match_suffixes(left_index + 1, right_index) or match_suffixes(
                left_index, right_index + 1
            )
        return can_items_match(left[left_index], right[right_index]) and match_suffixes(
            left_index + 1, right_index + 1
        )

    return match_suffixes(0, 0)
