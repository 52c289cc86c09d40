"""Find the workspace that applies to a working directory."""

from __future__ import annotations

import os

from aidokit_watchdog.errors import build_migration_required_error, build_not_initialized_error
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import INSTALL_LOCK_PATH, Workspace
from aidokit_watchdog.system import paths
from aidokit_watchdog.system.git import Git

_WATCHDOG_DIRECTORY = ".aido/watchdog"


def find_workspace(start_directory: str) -> Workspace:
    """Return the nearest project at or above `start_directory`.

    Raise NOT_INITIALISED if there is none, and MIGRATION_REQUIRED if it has the 1.0 layout.
    """
    cwd = paths.resolve_path(start_directory)
    root = paths.find_ancestor_with(cwd, ".aido/adapter.md")
    markers = (INSTALL_LOCK_PATH, _WATCHDOG_DIRECTORY)
    if root and not any(os.path.exists(f"{root}/{marker}") for marker in markers):
        raise build_migration_required_error("1.0", "2.0")
    root = root or paths.find_ancestor_with(cwd, _WATCHDOG_DIRECTORY)
    if root is None:
        raise build_not_initialized_error()
    return Workspace(root, cwd=cwd)


def select_worktree(workspace: Workspace, cwd: str) -> Workspace:
    """Return the workspace for `cwd`, which may be in a linked worktree of `workspace`."""
    cwd, git = paths.resolve_path(cwd), workspace.git
    checkout_root = paths.find_checkout_root(cwd)
    if (
        checkout_root is None
        or git.checkout_root in (None, checkout_root)
        or Git(checkout_root).get_common_directory() != git.get_common_directory()
    ):
        return workspace.replace_cwd(cwd)
    worktree = Workspace(f"{checkout_root}/{git.prefix}".rstrip("/"), cwd=cwd)
    # A nested worktree shares the task, unless the user has started another one in it.
    is_nested = paths.get_relative_path(worktree.root, workspace.root) is not None
    has_watchdog = os.path.isdir(f"{worktree.root}/{_WATCHDOG_DIRECTORY}")
    if not has_watchdog or (is_nested and not Snapshot(worktree).task):
        return Workspace(worktree.root, workspace.root, cwd)
    return worktree


def select_shared_state(workspace: Workspace) -> Workspace:
    """Return `workspace` with the run state that hooks use, if it is a nested worktree."""
    parent_directory = os.path.dirname(workspace.git.checkout_root or workspace.root)
    enclosing_root = paths.find_ancestor_with(parent_directory, _WATCHDOG_DIRECTORY)
    if enclosing_root is None:
        return workspace
    shared_workspace = select_worktree(Workspace(enclosing_root), workspace.root)
    if shared_workspace.root != workspace.root:
        return workspace
    return Workspace(shared_workspace.root, shared_workspace.state_root, workspace.cwd)
