"""Omit from a plan the edits that cannot be written, or could not be reversed afterwards."""

from __future__ import annotations

import os

from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.directories import collect_parent_directories, is_real_directory
from aidokit_watchdog.journal.object_store import ObjectStore
from aidokit_watchdog.system import paths
from aidokit_watchdog.undo.plan import UndoPlan

_MAX_BACKUP_BYTES = 2_000_000_000
"""The size limit of a file that `--force` or `restore` copies before replacing it."""


def omit_unsafe_edits(plan: UndoPlan) -> None:
    """Omit each edit of `plan` that is irreversible, lacks content, or has an unusable path."""
    _plan_unstored_renames(plan)
    _omit_edits_without_content(plan)
    edit_count = None
    # An omitted deletion may block another path.
    while edit_count != len(plan.file_edits):
        edit_count = len(plan.file_edits)
        _omit_unusable_paths(plan)
    plan.directories = [p for p in plan.directories if not _has_blocking_parent(plan, p)]


def find_existing_parent(store: ObjectStore, path: str) -> str:
    """Return the absolute path of the innermost parent of `path` that is a real directory."""
    existing_parent = "/" if os.path.isabs(path) else store.repository.root
    for directory in sorted(collect_parent_directories([store.get_absolute_path(path)])):
        if len(directory) > len(existing_parent):
            if not is_real_directory(directory):
                break
            existing_parent = directory
    return existing_parent


def _plan_unstored_renames(plan: UndoPlan) -> None:
    edits = plan.file_edits.items()
    source_by_id = {e.before.blob_id: p for p, e in edits if e.before and not e.before.is_stored}
    plan.renames = {
        source_by_id[edit.after.blob_id]: path
        for path, edit in edits
        if edit.after and source_by_id.get(edit.after.blob_id, path) != path
    }
    for rename in plan.renames.items():
        plan.link_paths(rename)


def _omit_edits_without_content(plan: UndoPlan) -> None:
    """Omit each edit whose target is not in the journal, or whose current file cannot be."""
    store, edits, rename_targets = plan.journal.store, plan.file_edits, set(plan.renames.values())
    store.prefetch_blobs(edit.after for edit in edits.values())
    for path, edit in list(edits.items()):
        if path not in edits:
            continue
        if edit.after and path not in rename_targets and store.read_content(edit.after) is None:
            reason = (
                "its copy in the journal is damaged, pruned or purged"
                if edit.after.is_stored
                else "no copy was kept: it was too large, or could not be read"
            )
            plan.omit_path(path, reason, plan.failures)
        elif edit.before and not edit.before.is_stored and path not in plan.renames:
            _back_up_large_file(plan, path)


def _back_up_large_file(plan: UndoPlan, path: str) -> None:
    """Store the unstored file `path` if `plan` is forced, or else omit its edit."""
    store, edit = plan.journal.store, plan.file_edits[path]
    if edit.is_private and not plan.journal.private_recorder.may_store(path):
        reason = "a journal inside the checkout cannot store a copy of a secrets file"
        plan.omit_path(path, reason, plan.failures if plan.force else plan.left_paths)
        return
    if not plan.force:
        reason = "it is too large for the journal; `--force` stores a copy first"
        plan.omit_path(path, reason, plan.conflicts if edit.after else plan.left_paths)
        return
    version = store.add_file(store.get_absolute_path(path), _MAX_BACKUP_BYTES)
    if version and version.is_stored:
        plan.file_edits[path] = FileEdit(version, edit.after, edit.is_private)
    else:
        plan.omit_unwritable_path(path, "it is unreadable or too large, so no copy can be kept")


def _omit_unusable_paths(plan: UndoPlan) -> None:
    parent_states: dict[str, tuple[bool, bool]] = {}
    for path in list(plan.file_edits):
        if path not in plan.file_edits:
            continue
        directory = path.rpartition("/")[0]
        if directory not in parent_states:
            parent_states[directory] = (
                _has_blocking_parent(plan, path),
                os.access(find_existing_parent(plan.journal.store, path), os.W_OK),
            )
        is_blocked, is_writable = parent_states[directory]
        if is_blocked or _is_blocked_by_directory(plan, path):
            reason = "a symlink, a file or a directory now blocks its path"
            plan.has_unwritable_paths |= plan.force
            plan.omit_path(path, reason, plan.failures if plan.force else plan.conflicts)
        elif not is_writable:
            plan.omit_unwritable_path(path, "its directory is read-only")


def _has_blocking_parent(plan: UndoPlan, path: str) -> bool:
    """Return whether a parent of `path` is a symlink or a file that `plan` does not delete.

    Writing through a symlink would modify a file at another location.
    """
    for directory in sorted(collect_parent_directories([path])):
        absolute_path = plan.journal.store.get_absolute_path(directory)
        if os.path.islink(absolute_path) or os.path.isfile(absolute_path):
            return directory not in plan.file_edits or plan.file_edits[directory].after is not None
    return False


def _is_blocked_by_directory(plan: UndoPlan, path: str) -> bool:
    """Return whether `path` is a directory with files that `plan` does not edit."""
    absolute_path = plan.journal.store.get_absolute_path(path)
    if not is_real_directory(absolute_path):
        return False
    descendants = (
        paths.normalize_path(f"{parent}/{name}", "")
        for parent, directories, files in os.walk(absolute_path)
        for name in directories + files
    )
    return any(
        path + descendant[len(absolute_path) :] not in plan.file_edits
        for descendant in descendants
        if not is_real_directory(descendant)
    )
