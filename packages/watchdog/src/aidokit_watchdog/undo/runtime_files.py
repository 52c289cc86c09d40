"""Handle the files of running programs: databases, their sidecars, logs, locks and pid files."""

from __future__ import annotations

import re

from aidokit_watchdog.journal import versions
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.object_store import FileVersion, ObjectStore
from aidokit_watchdog.system.file_types import get_database_path, list_database_files
from aidokit_watchdog.undo.plan import UndoPlan

_LOG_PATTERN = re.compile(r"\.log(\.[0-9]+)?$|(^|/)nohup\.out$")
_MAX_LOCK_BYTES = 32
"""The size above which a `.lock` file lists dependencies, as `yarn.lock` does."""


def is_log(path: str) -> bool:
    """Return whether `path` is a log file."""
    return bool(_LOG_PATTERN.search(path))


def is_process_lock(store: ObjectStore, path: str, version: FileVersion | None) -> bool:
    """Return whether `version` of `path` is a pid file, or the lock file of a process."""
    if version is None or not path.endswith((".pid", ".lock", ".lck", "/LOCK")):
        return False
    content = store.read_content(version)
    return path.endswith(".pid") or (content is not None and len(content) <= _MAX_LOCK_BYTES)


def find_database_edits(plan: UndoPlan, database_path: str, revision: str) -> dict[str, FileEdit]:
    """Return the edits that `plan` lacks to put a database and its sidecars at `revision`."""
    journal, edits = plan.journal, {}
    for path in list_database_files(database_path):
        if path not in plan.file_edits and path in versions.list_versions(journal, path):
            recorded = versions.find_version(journal, path, revision)
            current_version = journal.private_recorder.snapshot_file(
                path, is_private=recorded.is_private
            )
            if current_version != recorded.version:
                edits[path] = FileEdit(current_version, recorded.version, recorded.is_private)
    return edits


def group_database_reverts(plan: UndoPlan) -> None:
    """Make `plan` revert each database with its sidecars, and no sidecar without its database."""
    for database_path in sorted(set(filter(None, map(get_database_path, plan.file_edits)))):
        member_paths = list_database_files(database_path)
        plan.link_paths(member_paths)
        if database_path not in plan.file_edits:
            for path in plan.file_edits.keys() & member_paths:
                reason = f"a sidecar is not reverted without {database_path}"
                plan.omit_path(path, reason, plan.left_paths)
            continue
        revision = f"b{min(plan.reverted_entries[database_path])}"
        for path, edit in find_database_edits(plan, database_path, revision).items():
            if plan.force:
                plan.add_edit(path, edit)
            else:
                plan.conflicts.setdefault(path, f"this sidecar of {database_path} has changed")
