"""Support a CLI that has no project hooks, only user-level hooks that run in every directory.

Such a hook runs the installed watchdog, never a repository's code, and only in listed projects.
"""

from __future__ import annotations

import io
import os
import sys

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.workspace import INSTALL_LOCK_PATH
from aidokit_watchdog.system import filesystem, paths
from aidokit_watchdog.system.git import Git

__all__ = ["guard_if_listed", "is_listed", "project_using"]


def guard_if_listed(list_path: str, cli: str, dialect_module: str) -> None:
    """Run the hook for `cli` on the payload in stdin, if its `cwd` is in a listed project.

    `list_path` is a JSON file with the key `projects`. `dialect_module` is the dialect's import
    name.
    """
    raw_payload = sys.stdin.buffer.read()
    try:
        cwd = fastjson.loads(filesystem.decode_utf8(raw_payload))["cwd"]
    except (ValueError, KeyError, TypeError):
        cwd = os.getcwd()  # in a listed project, the watchdog reports the invalid payload
    root = _find_listed_root(cwd, list_path)
    if root is not None:
        from aidokit_watchdog.hook import entry

        __import__(dialect_module)
        sys.stdin = io.TextIOWrapper(io.BytesIO(raw_payload))
        entry.run_hook(root, cli, sys.modules[dialect_module], [])


def project_using(cli: str) -> str:
    """Return the root of the project that contains the working directory.

    Raise `AidokitError` unless the adapter `cli` is installed in it.
    """
    from aidokit_watchdog.state.discovery import find_workspace
    from aidokit_watchdog.state.snapshot import Snapshot

    workspace = find_workspace(".")
    if cli not in Snapshot(workspace).settings.install_config.dialects:
        hint = f"Run `aidokit add adapter {cli}` first."
        raise AidokitError("ADAPTER_NOT_FOUND", f"this project is not set up for {cli}", hint)
    return workspace.root


def is_listed(root: str, projects: list[str]) -> bool:
    """Return whether `root` is in `projects`, or is the same path in another worktree of one."""
    root, projects = (
        paths.resolve_path(root),
        [paths.normalize_path(project, "/") for project in projects],
    )
    if any(paths.get_relative_path(root, project) == "" for project in projects):
        return True
    location = _get_repository_location(root)
    return location is not None and any(
        _get_repository_location(project) == location for project in projects
    )


def _get_repository_location(root: str) -> tuple[str | None, str | None] | None:
    """Return the common git directory of `root` and its path in the checkout, or None."""
    git = Git(root)
    if git.checkout_root is None:
        return None
    git_directory = git.get_git_directory()
    if git_directory != f"{git.checkout_root}/.git":
        # Any directory can claim to be a worktree, so require the repository's backlink.
        backlink = (filesystem.read_text(f"{git_directory}/gitdir") or "").strip()
        is_registered = os.path.dirname(paths.resolve_path(git_directory or "")) == (
            f"{git.get_common_directory()}/worktrees"
        )
        if (
            not is_registered
            or paths.resolve_path(backlink, git_directory or "") != f"{git.checkout_root}/.git"
        ):
            return None
    elif git.get_common_directory() != git_directory:
        return None
    return git.get_common_directory(), paths.get_relative_path(root, git.checkout_root)


def _find_listed_root(cwd: str, list_path: str) -> str | None:
    """Return the nearest project root at or above `cwd` that is listed in `list_path`."""
    root = paths.find_ancestor_with(paths.resolve_path(cwd), INSTALL_LOCK_PATH)
    if root is None:
        return None
    projects = fastjson.loads(filesystem.read_text(list_path) or "{}").get("projects", [])
    while root is not None and not is_listed(root, projects):
        parent = os.path.dirname(root)
        root = paths.find_ancestor_with(parent, INSTALL_LOCK_PATH) if parent != root else None
    return root
