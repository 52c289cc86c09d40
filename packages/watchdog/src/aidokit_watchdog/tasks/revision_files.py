"""Find the files in which a checkpoint, a turn or a git revision differs from the work tree."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal import excludes, versions
from aidokit_watchdog.journal.access import scan_journal
from aidokit_watchdog.journal.diff import FileContent, read_stored_files
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem, paths, secret_files
from aidokit_watchdog.system.git import Git
from aidokit_watchdog.tasks import check_diff

_JOURNAL_REVISION_PATTERN = re.compile(r"now|[bc][0-9]{1,5}|[0-9]{1,6}")
"""It matches at most 6 characters, and git abbreviates a commit id to at least 7."""


@dataclass
class RevisionFiles:
    """The `files` to write, relative to the root of `git`, to get the state at a revision."""

    git: Git
    files: dict[str, FileContent | None] = field(default_factory=dict)
    commit: str = ""
    """The commit id of a git revision."""
    withheld_paths: list[str] = field(default_factory=list)
    """The secrets files that keep their current versions."""
    missing_submodules: list[str] = field(default_factory=list)
    """The submodules whose commit at the revision is unavailable."""


def read_revision_files(
    workspace: Workspace, revision: str, secret_patterns: list[str]
) -> RevisionFiles:
    """Return the files at `revision`, without the secrets files and `secret_patterns` among them.

    A `revision` that both the journal and git know is the journal's.
    """
    revision_files = _resolve_revision(workspace, revision)
    git, files = revision_files.git, revision_files.files
    for path, content in list(files.items()):
        if _is_secret(workspace, f"{git.root}/{path}", content, secret_patterns):
            revision_files.withheld_paths.append(path)
            del files[path]
    return revision_files


def _resolve_revision(workspace: Workspace, revision: str) -> RevisionFiles:
    git = Git(workspace.git.checkout_root or workspace.root)
    commit = _resolve_commit(git, revision)
    if _JOURNAL_REVISION_PATTERN.fullmatch(revision) and os.path.isdir(
        get_journal_directory(workspace.git)
    ):
        try:
            return _read_journal_files(workspace, revision)
        except AidokitError as error:
            if not commit or error.code != "BAD_INVOCATION":
                raise
    if not commit:
        message = f"{revision!r} is not a checkpoint id, a turn number or a git commit"
        hint = "Use HEAD for the last commit. `log` lists the turns."
        raise AidokitError("BAD_INVOCATION", message, hint)
    revision_files = RevisionFiles(git, commit=commit)
    _add_commit_files(revision_files, "", commit)
    return revision_files


def _resolve_commit(git: Git, revision: str) -> str | None:
    """Return the id of the commit that `revision` names, or None."""
    if revision.startswith(("-", "^")):
        return None
    # A suffix would become part of the pattern in `:/text`.
    object_id = git.read_line("rev-parse", "-q", "--verify", revision)
    return object_id and git.read_line("rev-parse", "-q", "--verify", f"{object_id}^{{commit}}")


def _add_commit_files(revision_files: RevisionFiles, prefix: str, commit: str) -> None:
    """Add the files at `commit` of the checkout or submodule whose paths start with `prefix`."""
    git = Git(f"{revision_files.git.root}/{prefix}")
    entries = check_diff.diff_work_tree(git, commit, refreshes_index=False)
    originals = check_diff.build_diff(git, entries).read_originals(entries)
    revision_files.files.update({prefix + path: originals[path] for path in originals})
    for record in git.run_null_separated("ls-tree", "-rdz", commit):
        entry, _, path = record.partition("\t")
        _, object_type, object_id = entry.split()
        if object_type != "commit":
            continue
        is_checked_out = os.path.lexists(f"{git.root}/{path}/.git")
        if is_checked_out and _resolve_commit(Git(f"{git.root}/{path}"), object_id):
            _add_commit_files(revision_files, f"{prefix}{path}/", object_id)
        elif path in entries:
            revision_files.missing_submodules.append(prefix + path)


def _read_journal_files(workspace: Workspace, revision: str) -> RevisionFiles:
    """Return the project's files at the journal's `revision`. Ignored files stay as they are."""
    git, journal = workspace.git, scan_journal(workspace)
    recorded_versions = versions.find_versions(journal, "", revision)
    current_versions = versions.find_versions(journal, "", versions.CURRENT_REVISION)
    changed_versions = {
        path: recorded.version
        for path, recorded in recorded_versions.items()
        if recorded.version != current_versions[path].version
        and (not recorded.is_private or _is_nested_source(git, path))
    }
    return RevisionFiles(git, read_stored_files(journal.store, changed_versions))


def _is_nested_source(git: Git, path: str) -> bool:
    """Return whether the journal's `path` is in a nested repository, and not ignored."""
    checkout_root = paths.find_checkout_root(os.path.dirname(f"{git.root}/{path}"))
    return checkout_root != git.checkout_root and not excludes.find_private_paths(git, [path])


def _is_secret(
    workspace: Workspace, path: str, content: FileContent | None, secret_patterns: list[str]
) -> bool:
    """Return whether the file at the absolute `path` is a secrets file, now or with `content`."""
    git = workspace.git
    relative_path = paths.get_relative_path(path, git.root)
    if relative_path and git.matcher.matches_patterns(secret_patterns, relative_path):
        return True
    is_key = (
        content is not None
        and secret_files.may_contain_key(path)
        and secret_files.is_key_text(path, filesystem.decode_utf8(content.data))
    )
    if not (is_key or secret_files.has_secret_name(path)):
        return False
    # As in the `secret` rule, a tracked file such as a test key is public.
    return not (relative_path and git.list_files([relative_path]).get(relative_path))
