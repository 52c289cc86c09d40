"""Hide the record and brief of an inactive task from `git add`.

They are often uncommitted, and would otherwise be committed with a hotfix on another branch. The
files are not moved; they are listed temporarily in `.git/info/exclude`.
"""

from __future__ import annotations

from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.system import filesystem, paths
from aidokit_watchdog.system.git import Git, escape_ignore_pattern


def get_paths_to_exclude(snapshot: Snapshot) -> list[str]:
    """Return the brief and record paths of the suspended and stopped tasks."""
    state = snapshot.state
    suspended = [
        t.record for b, t in state.tasks.items() if b != snapshot.branch and not t.is_finished
    ]
    records = (*suspended, *state.stopped_tasks.values())
    return sorted(path for r in records for path in (r.brief_path, f".aido/tasks/{r.id}.json"))


def update_exclude_file(transaction: Transaction, *, force: bool = False) -> None:
    """Hide the files of inactive tasks. `force` writes even if the run state shows no change."""
    paths_to_hide, state = get_paths_to_exclude(transaction), transaction.state
    is_outdated = force or paths_to_hide != state.excluded_paths
    if is_outdated and write_excludes(transaction.workspace.git, paths_to_hide):
        state.excluded_paths = paths_to_hide


def write_excludes(git: Git, paths_to_hide: list[str]) -> bool:
    """Write `paths_to_hide` as this checkout's lines in `info/exclude`. Return False on failure."""
    if git.checkout_root is None:
        return False
    exclude_path = f"{git.get_common_directory()}/info/exclude"
    worktree = (
        paths.get_relative_path(git.get_git_directory() or "", git.get_common_directory() or "")
        or "main checkout"
    )
    marker = f"# aidokit: a task that is set aside ({worktree}:{git.prefix[:-1]})\n".encode()
    original = filesystem.read_bytes(exclude_path) or b""
    # Each managed line follows the marker.
    head, *marked_parts = original.split(marker)
    content = head + b"".join(part.partition(b"\n")[2] for part in marked_parts)
    for path in paths_to_hide:
        pattern = escape_ignore_pattern(f"/{git.prefix}{path}")
        content += b"\n" if content[-1:] not in (b"", b"\n") else b""
        content += marker + pattern.encode() + b"\n"
    try:
        if content != original:
            filesystem.write_atomically(exclude_path, content)
    except OSError:
        return False  # some sandboxes make git's directory read-only; the next hook runs outside
    return True
