"""Lookup of a CLI's user-level directory and of git checkout roots."""

import os
from pathlib import Path

from aidokit_watchdog.service import Git


def home_folder(variable: str, default: str = "") -> Path:
    """Return the path in the environment `variable`, or else `default` in the home directory."""
    return Path(os.path.expanduser(os.environ.get(variable) or Path.home() / default))


def repository_of(folder: Path) -> Path | None:
    """Return the root of the git checkout that contains `folder`, or None outside a checkout."""
    checkout_root = Git(str(folder)).checkout_root
    return Path(checkout_root) if checkout_root else None


def in_main_checkout(folder: Path) -> Path:
    """Map `folder` in a linked worktree to the same directory in the main checkout.

    Some CLIs apply the main checkout's trust to its linked worktrees.
    """
    git = Git(str(folder))
    common_directory = Path(git.get_common_directory() or "")
    if git.checkout_root is None or common_directory.name != ".git":
        return folder
    return common_directory.parent / folder.resolve().relative_to(git.checkout_root)
