"""Determine which file versions git holds in commits, and can therefore return."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable

from aidokit_watchdog.journal.object_store import FileVersion, ObjectStore
from aidokit_watchdog.system.git import Git

_CONVERSION_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")


def find_uncommitted_paths(
    git: Git, store: ObjectStore, versions: dict[str, FileVersion], commits: Iterable[str]
) -> set[str]:
    """Return the paths whose version in `versions` is in none of `commits`."""
    remaining = dict(versions)
    for commit in commits:
        if not remaining:
            break
        for path in _find_committed_paths(git, store, remaining, commit):
            del remaining[path]
    return set(remaining)


def _find_committed_paths(
    git: Git, store: ObjectStore, versions: dict[str, FileVersion], commit: str
) -> set[str]:
    """Return the paths whose version in `versions` is what a checkout of `commit` writes."""
    blob_ids = git.read_tree_blob_ids(commit, versions)
    # The content of an unstored version cannot be compared.
    differing_paths = [
        path
        for path, blob_id in blob_ids.items()
        if versions[path].is_stored and versions[path].blob_id != blob_id
    ]
    store.prefetch_blobs(versions[path] for path in differing_paths)
    filtered_paths = _find_filtered_paths(git, differing_paths)
    blobs = git.read_blobs(blob_ids[path] for path in differing_paths)
    for path in differing_paths:
        content = normalize_newlines(store.read_content(versions[path]))
        if content != normalize_newlines(blobs.get(blob_ids[path])) and (
            path not in filtered_paths
            or content != normalize_newlines(git.read_file_at(commit, path))
        ):
            del blob_ids[path]
    return set(blob_ids)


def _find_filtered_paths(git: Git, paths: Collection[str]) -> set[str]:
    """Return the `paths` that a checkout converts in more than their line endings."""
    if not paths:
        return set()
    stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
    output = git.try_run("check-attr", "-z", "--stdin", *_CONVERSION_ATTRIBUTES, stdin=stdin)
    records = os.fsdecode(output or b"").split("\0")
    return {path for path, value in zip(records[::3], records[2::3]) if value != "unspecified"}


def normalize_newlines(content: bytes | None) -> bytes | None:
    """Convert CRLF to LF in `content`, because git may convert line endings on checkout."""
    return content and content.replace(b"\r\n", b"\n")
