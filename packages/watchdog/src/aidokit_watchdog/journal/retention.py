"""Enforce the limits on all journals in the state directory."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal import location, packs, pruning
from aidokit_watchdog.journal.access import open_journal
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem

MAX_TOTAL_BYTES = 5_000_000_000
_MIN_IDLE_SECONDS = 3600
"""A journal saved more recently is left to its own hooks, so two never wait for each other."""
_MAX_SECONDS = 15


def enforce_limits(snapshot: Snapshot, journal: Journal) -> None:
    """Prune `journal`, which is locked, and then the other journals in its state directory."""
    deadline = time.monotonic() + _MAX_SECONDS
    pruning.prune_journal(journal, _get_open_tasks(snapshot), pruning.MAX_JOURNAL_BYTES)
    if not location.read_owner(journal.directory, journal.git):
        return  # it is in the git directory
    parent = os.path.dirname(journal.directory)
    excess_bytes = pruning.get_directory_size(parent) - MAX_TOTAL_BYTES
    directories = [f"{parent}/{name}" for name in os.listdir(parent)]
    for directory in sorted(directories, key=_get_idle_seconds, reverse=True):
        if time.monotonic() > deadline or _get_idle_seconds(directory) < _MIN_IDLE_SECONDS:
            return
        size = pruning.get_directory_size(directory)
        with suppress(OSError, AidokitError):  # another project's fault must not fail this hook
            _prune_other_journal(snapshot, journal, directory, size, excess_bytes)
        excess_bytes -= size - pruning.get_directory_size(directory)


def _prune_other_journal(
    snapshot: Snapshot, journal: Journal, directory: str, size: int, excess_bytes: int
) -> None:
    """Free up to `excess_bytes` of the `size` of `directory`, or delete it if it has expired."""
    owner = location.read_owner(directory, journal.git)
    is_expired = _get_idle_seconds(directory) > pruning.MAX_AGE_DAYS * pruning.SECONDS_PER_DAY
    if not owner or directory == journal.directory or not (is_expired or excess_bytes > 0):
        return
    workspace = Workspace(owner.root) if os.path.isdir(owner.root) else None
    if workspace is None or get_journal_directory(workspace.git) != directory:
        packs.remove_directory(directory)
        reason = f"unused for {pruning.MAX_AGE_DAYS} days" if is_expired else "over the size limit"
        text = f"Deleted the journal of the deleted project {owner.root} ({reason})."
        journal.append_entry(JournalEntry("notice", text))
    elif excess_bytes > 0 and workspace.run_directory != snapshot.workspace.run_directory:
        with filesystem.FileLock(f"{workspace.run_directory}/lock"):
            other_journal = open_journal(workspace.git, writable=True)
            open_tasks = _get_open_tasks(Snapshot(workspace))
            pruning.prune_journal(other_journal, open_tasks, max(size - excess_bytes, 0))


def _get_open_tasks(snapshot: Snapshot) -> set[str]:
    return {*snapshot.state.stopped_tasks, *(task.id for task in snapshot.state.tasks.values())}


def _get_idle_seconds(directory: str) -> float:
    """Return the time since the journal in `directory` was saved, which replaces a file in it."""
    try:
        return time.time() - os.path.getmtime(directory)
    except OSError:
        return 0
