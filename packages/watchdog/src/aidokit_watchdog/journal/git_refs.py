"""Ask git for a repository's refs, and detect from file metadata when to ask again."""

from __future__ import annotations

import os
import zlib

from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.system.git import Git

_OPERATION_REFS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")
# These are plain files in both ref backends, and no git command prints them.
_REBASE_AUTOSTASH_FILES = ("rebase-merge/autostash", "rebase-apply/autostash")
_WORKTREE_FILES = (
    "HEAD",
    "logs/HEAD",
    "reftable/tables.list",
    "MERGE_AUTOSTASH",
    *_OPERATION_REFS,
    *_REBASE_AUTOSTASH_FILES,
)
_COMMON_FILES = ("reftable/tables.list", "packed-refs", "refs/stash", "logs/refs/stash")
REFLOG_CURSOR_LENGTH = 8
"""The number of consecutive reflog entries whose checksum identifies a position in the reflog."""


def compute_ref_signature(git: Git, branch: str) -> str:
    """Return a string that changes with the result of `read_refs`, in either ref backend."""
    directory, common_directory = git.get_git_directory(), git.get_common_directory()
    files = [f"{directory}/{name}" for name in _WORKTREE_FILES]
    files += [f"{common_directory}/{name}" for name in (*_COMMON_FILES, f"refs/heads/{branch}")]
    return ",".join(map(filesystem.get_stat_signature, files))


def read_refs(git: Git) -> tuple[str, str, list[str]]:
    """Return HEAD, the ref name and commit of the operation in progress, and the stashes."""
    commits = git.resolve_revisions(("HEAD", "refs/stash", "MERGE_AUTOSTASH", *_OPERATION_REFS))
    operation = next((f"{ref} {commits[ref]}" for ref in _OPERATION_REFS if ref in commits), "")
    stashes = []
    if "refs/stash" in commits:
        output = git.read_line("rev-list", "--walk-reflogs", "refs/stash", "--")
        stashes = (output or commits["refs/stash"]).split()[::-1]
    for name in _REBASE_AUTOSTASH_FILES:
        stashes += (filesystem.read_text(f"{git.get_git_directory()}/{name}") or "").split()
    return commits.get("HEAD", ""), operation, stashes + commits.get("MERGE_AUTOSTASH", "").split()


def read_reflog(git: Git, max_count: int) -> list[str]:
    """Return up to `max_count` entries of HEAD's reflog as `COMMIT TIME SUBJECT`, newest first."""
    options = (f"-{max_count}", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    output = git.read_line("log", "--walk-reflogs", *options, "HEAD", "--")
    return output.split("\n") if output else []


def compute_reflog_cursor(reflog: list[str], index: int = 0) -> int:
    """Return a checksum that identifies `reflog[index]`, even if HEAD returns to its commit."""
    return zlib.crc32(os.fsencode("\n".join(reflog[index : index + REFLOG_CURSOR_LENGTH])))
