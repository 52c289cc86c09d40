"""Define where journals are stored, and validate their pointers and owners.

A journal is in `aidokit/journals/` in the user's state directory. A pointer file in the git
directory has its path, so processes with different environments use the same journal. If the git
directory contains a journal itself, that one takes precedence.
"""

from __future__ import annotations

import os
import stat
import sys
import zlib

from aidokit_watchdog import fastjson
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import filesystem, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.system.git import Git

JOURNALS_SUBDIRECTORY = "aidokit/journals"
OWNER_FILE_NAME = "owner.json"
POINTER_SUFFIX = ".path"


class JournalOwner(JsonRecord):
    """The project that a journal in the state directory belongs to."""

    KEYS = {
        "root": "root",
        "root_commit": "rootCommit",
        "git_directory_inode": "gitInode",
        "missing_directory": "replaces",
    }

    def __init__(self, root: str = "") -> None:
        self.root = root
        self.root_commit = ""
        """Empty until the repository has a commit."""
        self.git_directory_inode = 0
        self.missing_directory = ""
        """The project's previous journal, if it did not exist when this one was created."""


def is_inside_checkout(directory: str, git: Git) -> bool:
    """Return whether `directory` is in the work tree or the git directory of `git`.

    An archive or an image of the checkout would include it, so it must hold no secrets files.
    """
    real_directory = _resolve_symlinks(directory)
    return any(
        root and paths.get_relative_path(real_directory, _resolve_symlinks(root)) is not None
        for root in (git.checkout_root, git.get_git_directory())
    )


def get_journals_directory(*, use_environment: bool = True) -> str:
    """Return the parent directory of new journals, or "" if the user has no home directory.

    Without `use_environment`, return the platform's default.
    """
    names = ("XDG_STATE_HOME", "LOCALAPPDATA") if os.name == "nt" else ("XDG_STATE_HOME",)
    defaults = {"win32": "~/AppData/Local", "darwin": "~/Library/Application Support"}
    candidates = [os.environ.get(name, "") for name in names if use_environment]
    for directory in (
        *candidates,
        os.path.expanduser(defaults.get(sys.platform, "~/.local/state")),
    ):
        if os.path.isabs(directory):
            return paths.normalize_path(JOURNALS_SUBDIRECTORY, directory)
    return ""


def get_fallback_directory(git: Git) -> str:
    """Return the journal's path in the git directory, for when no state directory is usable."""
    project_path = git.prefix[:-1]
    suffix = f"-{hash_path(project_path)}" if project_path else ""
    return f"{git.get_git_directory() or f'{git.root}/.git'}/aidokit/journal{suffix}"


def is_symlinked(fallback_directory: str) -> bool:
    """Return whether a symlink redirects `fallback_directory` out of the git directory."""
    return any(map(os.path.islink, (fallback_directory, os.path.dirname(fallback_directory))))


def hash_path(path: str) -> str:
    """Return a checksum of `path`, as 8 hexadecimal digits."""
    return f"{zlib.crc32(os.fsencode(path)):08x}"


def read_pointer(pointer_path: str) -> str:
    """Return the directory in the file `pointer_path`, or "" if it is not a journal's path."""
    try:
        content = filesystem.read_bytes(pointer_path) if os.path.isfile(pointer_path) else None
        text = os.fsdecode(content or b"").rstrip("\r\n")
    except (OSError, ValueError):
        return ""
    directory = paths.normalize_path(text, "") if os.path.isabs(text) else ""
    return directory if os.path.dirname(directory).endswith(f"/{JOURNALS_SUBDIRECTORY}") else ""


def read_owner(directory: str, git: Git) -> JournalOwner | None:
    """Return the owner of the journal in `directory`, or None if `git`'s project may not use it.

    It must be outside the checkout, the current user's, and neither a symlink nor world-writable.
    """
    try:
        status = os.lstat(directory)
        text = filesystem.read_text(f"{directory}/{OWNER_FILE_NAME}")
    except (OSError, ValueError):
        return None
    if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o002):
        return None
    if not stat.S_ISDIR(status.st_mode) or is_inside_checkout(directory, git):
        return None
    try:
        return JournalOwner.from_json(fastjson.loads(text or ""))
    except (ValueError, TypeError, AttributeError):
        # The file is damaged. The directory's name identifies the project that created it.
        is_creator = f"-{hash_path(git.root)}-" in os.path.basename(directory)
        return JournalOwner(git.root) if is_creator else None


def find_missing_journal(git: Git, directory: str = "") -> str:
    """Return the deleted journal that the pointer names, or that `directory` replaces, or ""."""
    pointer_target = read_pointer(get_fallback_directory(git) + POINTER_SUFFIX)
    if pointer_target and not os.path.isdir(pointer_target):
        return pointer_target
    owner = read_owner(directory, git) if directory else None
    return owner.missing_directory if owner else ""


def _resolve_symlinks(path: str) -> str:
    return paths.normalize_path(os.path.realpath(path), "")
