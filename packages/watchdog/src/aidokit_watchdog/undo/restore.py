"""Plan `restore`, which puts files at a recorded version regardless of who changed them."""

from __future__ import annotations

from collections.abc import Sequence

from aidokit_watchdog.journal import versions
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.history import is_at_or_below
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.versions import RecordedVersion
from aidokit_watchdog.system import file_types
from aidokit_watchdog.undo import obstacles, runtime_files
from aidokit_watchdog.undo.plan import UndoPlan


def plan_restore(journal: Journal, paths: Sequence[str], revision: str | None) -> UndoPlan:
    """Plan to put the files at or below `paths` at `revision`, by default the previous version."""
    title = f"revision {revision}" if revision else "the previous version"
    plan = UndoPlan(journal, "restore", title, force=True)
    for path in paths:
        _add_restores(plan, path, revision)
    obstacles.omit_unsafe_edits(plan)
    return plan


def _add_restores(plan: UndoPlan, named_path: str, revision: str | None) -> None:
    journal, store = plan.journal, plan.journal.store
    selected_versions = versions.find_versions(journal, named_path, revision)
    versions_by_path = versions.list_versions(journal, named_path)
    last_entry_number = max(v[-1].entry.number for v in versions_by_path.values())
    database_revisions: dict[str, str] = {}
    for path, recorded in selected_versions.items():
        is_private = any(version.is_private for version in versions_by_path[path])
        current_version = journal.private_recorder.snapshot_file(path, is_private=is_private)
        file_revision = revision or f"b{last_entry_number}"
        if revision is None and current_version and recorded.version is None:
            recorded = _find_deleted_version(versions_by_path[path]) or recorded
            if recorded.version:
                file_revision = f"b{recorded.entry.number}"
        if path != named_path and runtime_files.is_process_lock(store, path, recorded.version):
            if current_version != recorded.version:
                plan.left_paths[path] = "a lock or pid file is restored only by its own path"
            continue
        plan.add_edit(path, FileEdit(current_version, recorded.version, is_private))
        if database_path := file_types.get_database_path(path):
            database_revisions.setdefault(database_path, file_revision)
    for database_path, file_revision in database_revisions.items():
        _replace_database_edits(plan, database_path, file_revision)
    _add_directories(plan, named_path, selected_versions, versions_by_path)


def _add_directories(
    plan: UndoPlan,
    named_path: str,
    selected_versions: dict[str, RecordedVersion],
    versions_by_path: dict[str, list[RecordedVersion]],
) -> None:
    """Add the empty directories under `named_path` that were deleted after `selected_versions`."""
    reverted_versions = (
        version
        for path, recorded in selected_versions.items()
        for version in versions_by_path[path]
        if (version.entry.number, not version.is_before)
        > (recorded.entry.number, not recorded.is_before)
    )
    for entry in {version.entry for version in reverted_versions}:
        for path in entry.directories if entry.kind in ("checkpoint", "redo") else ():
            if is_at_or_below(path, named_path):
                plan.add_directory(path)


def _find_deleted_version(file_versions: list[RecordedVersion]) -> RecordedVersion | None:
    """Return the version that the last deletion in `file_versions` removed, or None.

    It is the previous version of a file that was deleted and then created again.
    """
    for earlier, later in reversed(list(zip(file_versions, file_versions[1:]))):
        if earlier.version and later.version is None:
            return earlier._replace(entry=later.entry, is_before=True)
    return None


def _replace_database_edits(plan: UndoPlan, database_path: str, revision: str) -> None:
    """Make `plan` put `database_path` and all of its sidecars at the same `revision`."""
    member_paths = file_types.list_database_files(database_path)
    plan.link_paths(member_paths)
    for path in member_paths:
        plan.file_edits.pop(path, None)
    for path, edit in runtime_files.find_database_edits(plan, database_path, revision).items():
        plan.add_edit(path, edit)
