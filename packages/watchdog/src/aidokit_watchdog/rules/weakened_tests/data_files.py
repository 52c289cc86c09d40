"""List the changed golden files, snapshots and other data that tests read."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping

from aidokit_watchdog.rules.weakened_tests.changes import (
    ChangedTest,
    decode_versions,
    subtract_lines,
)

# The start of an entry in a snapshot file of jest, vitest, bun, Node.js or syrupy.
_SNAPSHOT_ENTRY_PATTERN = re.compile(r"^(?=exports\[|# name: )", re.M)


def list_data_changes(
    files: Mapping[str, tuple[bytes | None, bytes | None]],
) -> Iterator[ChangedTest]:
    """Yield an entry for each of `files` that is edited or deleted, rather than added or moved."""
    added_contents = {new for old, new in files.values() if old is None}
    for path, (old, new) in files.items():
        if old is None or (new is None and old in added_contents):
            continue
        old_text, new_text = decode_versions(old, new)
        is_binary = "\0" in old_text or "\0" in new_text
        if new is not None and not is_binary and _has_only_new_entries(old_text, new_text):
            continue
        description = "is removed" if new is None else "is changed"
        change = ChangedTest(path, posixpath.basename(path), 1, description)
        if not is_binary:
            old_lines, new_lines = old_text.split("\n"), new_text.split("\n")
            change.with_lines(
                subtract_lines(old_lines, new_lines), subtract_lines(new_lines, old_lines)
            )
        yield change


def _has_only_new_entries(old_text: str, new_text: str) -> bool:
    """Return whether the texts are equal, or are snapshot files that differ only by new entries."""
    old_entries, new_entries = (
        {entry.rstrip() for entry in _SNAPSHOT_ENTRY_PATTERN.split(text)}
        for text in (old_text, new_text)
    )
    return old_text == new_text or (len(old_entries) > 1 and old_entries <= new_entries)
