"""Find or create the journal of a project that is new, moved, copied or recreated."""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.journal import location
from aidokit_watchdog.journal.location import POINTER_SUFFIX, JournalOwner
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.git import Git

_CONTAINER_MARKERS = ("/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io")
_MAX_ROOT_COMMIT_DEPTH = 2000
"""In a longer history, the ancestor at this depth replaces the root, which is slow to find."""


def find_journal(git: Git, pointer_target: str) -> str:
    """Return the journal to read, or a nonexistent path in the directory where it would be created.

    `pointer_target` is the directory in the project's pointer file, or "".
    """
    if match := _match_journal(git, pointer_target):
        return match[0]
    return f"{_select_journals_directory(git) or git.get_git_directory()}/no-journal"


def allocate_journal(git: Git, pointer_target: str) -> str:
    """Adopt, fork or create the journal of `git`'s project, and return its directory."""
    directory, owner = _match_journal(git, pointer_target) or ("", JournalOwner())
    if not directory or _is_used_by_owner(directory, owner, git):
        source_directory, directory = directory, _create_directory(git)
        if not directory:
            return _create_fallback_directory(git)
        if source_directory:
            _copy_journal(source_directory, directory)
        else:
            owner.missing_directory = location.find_missing_journal(git)
    _write_owner(directory, owner, git)
    _write_pointers(directory, git)
    return directory


def _match_journal(git: Git, pointer_target: str) -> tuple[str, JournalOwner] | None:
    """Return the existing journal that has the project's history, and its recorded owner."""
    owner = location.read_owner(pointer_target, git)
    if not (owner and (owner.root == git.root or _is_same_repository(owner, git))):
        return _match_by_path(git)
    if owner.root != git.root and _get_pointer_path(Git(owner.root)) == _get_pointer_path(git):
        # A copy of a linked worktree shares the git directory, and so the pointer file.
        return _match_by_path(git) or (pointer_target, owner)
    return pointer_target, owner


def _match_by_path(git: Git) -> tuple[str, JournalOwner] | None:
    """Return the most recently used journal that has the project's path and root commit."""
    matches = [
        (directory, owner)
        for directory in _list_journals(git)
        if (owner := location.read_owner(directory, git))
        and owner.root == git.root
        and (_has_root_commit(owner, git) or _is_recovery_repository(git))
    ]
    return max(matches, key=lambda match: os.path.getmtime(match[0]), default=None)


def _list_journals(git: Git) -> list[str]:
    """Return the journals in each state directory that this process or the repository names."""
    pointer_paths = _list_directory(f"{git.get_common_directory()}/aidokit")
    parents = {
        location.get_journals_directory(),
        location.get_journals_directory(use_environment=False),
        *(os.path.dirname(location.read_pointer(path)) for path in pointer_paths),
    }
    return [directory for parent in sorted(parents) for directory in _list_directory(parent)]


def _list_directory(directory: str) -> list[str]:
    """Return the paths of the entries of `directory`, or none if it cannot be read."""
    try:
        return [f"{directory}/{name}" for name in os.listdir(directory)]
    except (OSError, ValueError):
        return []


def _is_same_repository(owner: JournalOwner, git: Git) -> bool:
    """Return whether `git` is the repository of `owner` after a move or a copy."""
    return (
        not owner.root_commit
        or owner.git_directory_inode == _get_git_directory_inode(git)
        or _has_root_commit(owner, git)
    )


def _has_root_commit(owner: JournalOwner, git: Git) -> bool:
    """Return whether `git` has the root commit of `owner`, or neither has a commit."""
    if not owner.root_commit:
        return not git.get_head()
    arguments = ("cat-file", "-e", "--", owner.root_commit)
    return git.run_unchecked(*arguments, env={"GIT_NO_LAZY_FETCH": "1"})[0] == 0


def _is_recovery_repository(git: Git) -> bool:
    """Return whether `git` has neither a commit nor the watchdog.

    No hook runs there, so the caller is a user who ran `git init` to recover a deleted project.
    """
    return not (git.get_head() or os.path.exists(f"{git.root}/.aido/watchdog"))


def _is_used_by_owner(directory: str, owner: JournalOwner, git: Git) -> bool:
    """Return whether `owner` is another checkout whose pointer still names `directory`."""
    return (
        os.path.isdir(owner.root)
        and not os.path.samefile(owner.root, git.root)
        and location.read_pointer(_get_pointer_path(Git(owner.root))) == directory
    )


def _select_journals_directory(git: Git) -> str:
    """Return the parent directory for a new journal, or "" if the state directory is unsuitable."""
    directory = ancestor = location.get_journals_directory()
    if not directory or location.is_inside_checkout(directory, git):
        return ""
    while not os.path.exists(ancestor) and ancestor != os.path.dirname(ancestor):
        ancestor = os.path.dirname(ancestor)
    is_writable = os.path.isdir(ancestor) and os.access(ancestor, os.W_OK)
    return directory if is_writable and not _is_container_storage(ancestor, git) else ""


def _is_container_storage(directory: str, git: Git) -> bool:
    """Return whether `directory` is deleted with this container, unlike the mounted checkout."""
    return any(map(os.path.exists, _CONTAINER_MARKERS)) and (
        os.stat(directory).st_dev == os.stat("/").st_dev != os.stat(git.root).st_dev
    )


def _create_fallback_directory(git: Git) -> str:
    """Create and return the fallback directory. Raise OSError if a symlink redirects it."""
    directory = location.get_fallback_directory(git)
    if location.is_symlinked(directory):
        raise OSError(f"{directory} or its parent directory is a symlink")
    os.makedirs(directory, 0o700, exist_ok=True)
    return directory


def _create_directory(git: Git) -> str:
    """Create an empty directory in the state directory, and return it, or "" if that is denied."""
    journals_directory = _select_journals_directory(git)
    if not journals_directory:
        return ""
    project_name = "".join(c if c.isalnum() else "_" for c in os.path.basename(git.root)[:40])
    name = f"{project_name}-{location.hash_path(git.root)}-{os.urandom(4).hex()}"
    directory = f"{journals_directory}/{name}"
    try:
        os.makedirs(journals_directory, 0o700, exist_ok=True)
        os.mkdir(directory, 0o700)
    except OSError as error:
        if filesystem.is_out_of_space(error):
            raise
        return ""
    return directory


def _copy_journal(source_directory: str, directory: str) -> None:
    """Copy the journal in `source_directory` to `directory`, which is deleted on failure."""
    import shutil
    from contextlib import suppress

    def copy_file(source: str, target: str) -> None:
        if os.path.relpath(source, source_directory).startswith(f"objects{os.sep}"):
            with suppress(OSError):
                os.link(source, target)  # objects are immutable
                return
        with suppress(FileNotFoundError):
            shutil.copy2(source, target)

    skipped_names = shutil.ignore_patterns(
        "state.json", location.OWNER_FILE_NAME, "*.lock", "*.tmp"
    )
    try:
        # The source may be in use. Its state is written last, so it must be copied first.
        copy_file(f"{source_directory}/state.json", f"{directory}/state.json")
        shutil.copytree(
            source_directory,
            directory,
            ignore=skipped_names,
            copy_function=copy_file,
            dirs_exist_ok=True,
        )
    except OSError:
        shutil.rmtree(directory, ignore_errors=True)
        raise


def _write_owner(directory: str, owner: JournalOwner, git: Git) -> None:
    """Update `owner` to describe `git`'s project, and store it in `directory`."""
    owner.root, owner.git_directory_inode = git.root, _get_git_directory_inode(git)
    if not owner.root_commit and git.get_head():
        arguments = ("rev-list", "--first-parent", f"-{_MAX_ROOT_COMMIT_DEPTH}", "HEAD", "--")
        owner.root_commit = (git.read_line(*arguments) or "").rpartition("\n")[2]
    owner_path = f"{directory}/{location.OWNER_FILE_NAME}"
    filesystem.write_atomically(owner_path, fastjson.dumps(owner.as_json()))


def _write_pointers(directory: str, git: Git) -> None:
    """Write `directory` to the project's pointer file, unless the git directory is read-only."""
    pointer_paths, common_directory = [_get_pointer_path(git)], git.get_common_directory()
    if os.path.isfile(f"{git.get_git_directory()}/commondir"):
        # This one outlives `git worktree remove`, and names the state directory to search.
        pointer_paths.append(f"{common_directory}/aidokit/worktree{POINTER_SUFFIX}")
    for path in pointer_paths:
        try:
            if not os.path.islink(os.path.dirname(path)):
                filesystem.write_atomically(path, os.fsencode(f"{directory}\n"))
        except OSError:
            continue  # the journal is then matched by path


def _get_pointer_path(git: Git) -> str:
    return location.get_fallback_directory(git) + POINTER_SUFFIX


def _get_git_directory_inode(git: Git) -> int:
    return os.stat(git.get_git_directory() or git.root).st_ino
