"""Detect renames among deleted and added files."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_MAX_CANDIDATES = 50
"""The maximum number of added files to compare. Above it, only equal base names are compared."""


def find_renames(deleted: Mapping[str, bytes], added: Mapping[str, bytes]) -> dict[str, str]:
    """Return the path in `added` to which each file in `deleted` was renamed.

    Both map paths to contents. A rename has equal content, or shares at least half of its lines.
    """
    by_content: dict[bytes, dict[str, None]] = {}
    by_base_name: dict[str, dict[str, None]] = {}
    for new_path, content in added.items():
        by_content.setdefault(content, {})[new_path] = None
        by_base_name.setdefault(new_path.rpartition("/")[2], {})[new_path] = None
    unmatched, renames = dict.fromkeys(added), {}

    def record_rename(old_path: str, new_path: str) -> None:
        renames[old_path] = new_path
        del unmatched[new_path], by_content[added[new_path]][new_path]
        del by_base_name[new_path.rpartition("/")[2]][new_path]

    for old_path, content in deleted.items():
        same_content = by_content.get(content)
        same_name = by_base_name.get(old_path.rpartition("/")[2], {})
        if same_content:
            best_matches = [
                p for p, _ in zip(same_name, range(_MAX_CANDIDATES)) if p in same_content
            ]
            if best_matches or content:  # any two empty files are equal
                record_rename(
                    old_path, best_matches[0] if best_matches else next(iter(same_content))
                )
    for old_path in [old_path for old_path in deleted if old_path not in renames]:
        same_name = by_base_name.get(old_path.rpartition("/")[2], {})
        candidates = zip(
            unmatched if len(unmatched) <= _MAX_CANDIDATES else same_name, range(_MAX_CANDIDATES)
        )
        similarity, new_path = max(
            ((_compute_similarity(deleted[old_path], added[p]), p) for p, _ in candidates),
            default=(0, ""),
        )
        if similarity >= 0.5:
            record_rename(old_path, new_path)
    return renames


def _compute_similarity(old_content: bytes, new_content: bytes) -> float:
    """Return the fraction of distinct non-blank lines that both contents share."""
    old_lines, new_lines = (
        {*map(bytes.strip, text.splitlines())} - {b""} for text in (old_content, new_content)
    )
    return len(old_lines & new_lines) / max(len(old_lines), len(new_lines), 1)
