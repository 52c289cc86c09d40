"""Read the diff that `check` evaluates from git, and identify aidokit's installation files."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Collection
from typing import Any

from aidokit_watchdog.journal.diff import Diff, FileContent
from aidokit_watchdog.rules.write_permissions import TEAM_CONFIG_PATHS
from aidokit_watchdog.state import policy
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import INSTALL_LOCK_PATH
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.git import Git

DiffEntries = dict[str, tuple[str, str]]
"""By path, git's `MODE ID` before and after. An id of zeros denotes the working tree file."""

_ABSENT_ENTRY, _WORK_TREE_ENTRY = "000000 0", "100644 0"
_PATHS_NOT_IN_LOCK = (
    INSTALL_LOCK_PATH,
    ".aido/audit.jsonl",
    ".aido/state.json",
    ".aido/adapter.md",
    ".aido/conformance-snapshot.json",
)


def diff_work_tree(git: Git, base_commit: str, *, refreshes_index: bool = True) -> DiffEntries:
    """Return the changes from `base_commit` to the working tree, including untracked files.

    Without `refreshes_index`, git writes nothing, but also lists files with only a new mtime.
    """
    untracked_paths = git.run_null_separated("ls-files", "-z", "--others", "--exclude-standard")
    untracked_entries = {
        path.rstrip("/"): (_ABSENT_ENTRY, _WORK_TREE_ENTRY) for path in untracked_paths
    }
    command = "diff" if refreshes_index else "diff-index"
    return {
        **untracked_entries,
        **git.read_diff_entries(command, "--ignore-submodules=dirty", base_commit),
    }


def exclude_merged_files(git: Git, entries: DiffEntries) -> DiffEntries:
    """Remove from `entries` the changes of a merge in progress, which their branch has checked."""
    merge_base = git.read_line("merge-base", "HEAD", "MERGE_HEAD")
    incoming = git.read_diff_entries("diff", merge_base, "MERGE_HEAD") if merge_base else {}
    local_entries = {path: versions for path, versions in entries.items() if path not in incoming}
    if incoming:
        # If only MERGE_HEAD changed a file, any difference from its version is a local edit.
        post_merge_entries = git.read_diff_entries("diff", "MERGE_HEAD")
        incoming_only_paths = (
            path for path in incoming if path in entries and entries[path][0] == incoming[path][0]
        )
        local_entries.update(
            {
                path: post_merge_entries[path]
                for path in incoming_only_paths
                if path in post_merge_entries
            }
        )
    return local_entries


def build_diff(git: Git, entries: DiffEntries) -> Diff:
    """Return a `Diff` of `entries` that reads the file contents on demand."""

    def read_contents(paths: Collection[str]) -> dict[str, tuple[bytes | None, bytes | None]]:
        blobs = git.read_blobs(
            version[7:] for path in paths for version in entries[path] if version[7:].strip("0")
        )

        def read_version(path: str, version: str) -> bytes | None:
            if version[7:].strip("0") or _is_absent(version):
                return blobs.get(version[7:])
            return filesystem.read_bytes(f"{git.root}/{path}")

        return {
            path: (read_version(path, entries[path][0]), read_version(path, entries[path][1]))
            for path in paths
        }

    status_by_path = {
        path: "D" if _is_absent(after) else "A" if _is_absent(before) else "M"
        for path, (before, after) in sorted(entries.items())
    }
    return Diff(
        status_by_path,
        read_contents,
        lambda paths: _check_out_files(git, {path: entries[path][0] for path in paths}),
    )


def _check_out_files(git: Git, versions: dict[str, str]) -> dict[str, FileContent | None]:
    """Return each `MODE ID` of `versions` as a checkout would write it. Submodules are omitted."""
    files: dict[str, FileContent | None] = {
        path: None for path, version in versions.items() if _is_absent(version)
    }
    blobs = {path: version for path, version in versions.items() if version[:2] in ("10", "12")}
    if not blobs:
        return files
    # A private index applies filters and line-ending conversion to all files in one process.
    with tempfile.TemporaryDirectory() as directory:
        env = {"GIT_INDEX_FILE": f"{directory}/index"}
        options = ["-c", "core.splitIndex=false", "-c", "core.symlinks=false"]
        options += ["-c", f"core.hooksPath={directory}/hooks"]
        records = "".join(f"{version}\t{git.prefix}{path}\0" for path, version in blobs.items())
        stdin = os.fsencode(records)
        git.run_checked(*options, "update-index", "-z", "--index-info", stdin=stdin, env=env)
        git.run_checked(*options, "checkout-index", "-a", f"--prefix={directory}/tree/", env=env)
        for path, version in blobs.items():
            with open(f"{directory}/tree/{git.prefix}{path}", "rb") as file:
                files[path] = FileContent(version[:6], file.read())
    return files


def find_installation_files(
    snapshot: Snapshot, base_commit: str, entries: DiffEntries, *, is_first_install: bool
) -> list[str]:
    """Return the paths in `entries` whose changes appear to come from `init` or `sync`.

    Anyone can edit the lock file, so it is trusted only for files that aidokit already managed, and
    never for the team's configuration or for a path that the policy protects.
    """
    root, git = snapshot.workspace.root, snapshot.workspace.git
    old_lock = _parse_lock_entries(git.read_file_at(base_commit, INSTALL_LOCK_PATH))
    new_lock = _parse_lock_entries(filesystem.read_bytes(f"{root}/{INSTALL_LOCK_PATH}"))
    team_patterns = (policy.POLICY_PATH, *TEAM_CONFIG_PATHS)

    def is_installation_file(path: str) -> bool:
        is_in_aido_directory = git.matcher.is_within(path, ".aido")
        if is_first_install:
            return is_in_aido_directory or (path in new_lock and not _is_absent(entries[path][1]))
        if path in _PATHS_NOT_IN_LOCK:
            return new_lock != old_lock
        if new_lock.get(path) == old_lock.get(path) or not (
            path in old_lock or is_in_aido_directory
        ):
            return False
        if git.matcher.matches_patterns(team_patterns, path) or git.matcher.matches_patterns(
            snapshot.settings.policy.protected_patterns, path
        ):
            return False
        content = (filesystem.read_bytes(f"{root}/{path}") or b"").replace(b"\r\n", b"\n")
        return new_lock.get(path, {}).get("sha256") in (None, hashlib.sha256(content).hexdigest())

    return sorted(filter(is_installation_file, entries))


def _parse_lock_entries(lock_content: bytes | None) -> dict[str, dict[str, Any]]:
    try:
        return {
            path: dict(entry) for path, entry in json.loads(lock_content or b"")["files"].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _is_absent(version: str) -> bool:
    return version.startswith("000000")
