"""Determine the changes that an undo leaves, because they may not be the agent's own work."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterable

from aidokit_watchdog.journal.attribution import CONCURRENT, ChangeSet
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.system import file_types
from aidokit_watchdog.undo import runtime_files
from aidokit_watchdog.undo.plan import UndoPlan

_CLOCK_TOLERANCE_SECONDS = 2
_MAX_COMMAND_LENGTH = 60
_MTIME_PRESERVING_PATTERN = re.compile(r"(?<![\w./-])(cp|rsync|tar|unzip|gunzip|7z|wget|touch)\s")
"""The programs that give a new file an old mtime, while its source continues to exist."""


def describe_call(change: ChangeSet) -> str:
    """Return a phrase that names the command during which the concurrent `change` happened."""
    command = " ".join(change.call.command.split())
    if len(command) > _MAX_COMMAND_LENGTH:
        command = f"{command[:_MAX_COMMAND_LENGTH]}..."
    phrase = f"changed during `{command}`" if command else "changed during a tool call"
    return phrase + ", perhaps by you" * change.is_author_uncertain


def exclude_doubtful_changes(
    plan: UndoPlan, history: History, changes: list[ChangeSet]
) -> list[ChangeSet]:
    """Return `changes` without the concurrent edits that a plain undo leaves.

    Those that are still in effect are added to `plan.left_paths`.
    """
    ignored_directories = _find_ignored_directories(plan, changes)
    remaining_changes, recorder = [], plan.journal.private_recorder
    seen_paths: set[str] = set()
    for change in changes:
        reasons = _find_exclusion_reasons(change, ignored_directories)
        edits = change.all_edits if reasons else {}
        for path in sorted(reasons.keys() - seen_paths):
            if history.is_reverted(change, path):
                continue
            seen_paths.add(path)
            current_version = recorder.snapshot_file(path, is_private=edits[path].is_private)
            if current_version and current_version != edits[path].before:
                plan.left_paths[path], plan.restore_turns[path] = reasons[path], change.turn
        remaining = copy.copy(change)
        remaining.files = {p: v for p, v in change.files.items() if p not in reasons}
        remaining.private_files = {
            p: v for p, v in change.private_files.items() if p not in reasons
        }
        remaining.staged_changes = {} if change.is_author_uncertain else change.staged_changes
        remaining_changes.append(remaining)
    return remaining_changes


def _find_exclusion_reasons(change: ChangeSet, ignored_directories: set[str]) -> dict[str, str]:
    """Return the reason why a plain undo leaves each such addition or modification in `change`."""
    if change.attribution != CONCURRENT:
        return {}
    edits, reasons, call_phrase = change.all_edits, {}, describe_call(change)
    deleted_ids = {e.before.blob_id for e in edits.values() if e.before and not e.after}
    for path, edit in edits.items():
        if edit.after is None:
            continue
        if change.is_author_uncertain:
            reasons[path] = call_phrase
        elif not edit.before and edit.after.blob_id in deleted_ids:
            continue  # a moved file
        elif file_types.get_database_path(path):
            reasons[path] = f"a database, {call_phrase}"
        elif runtime_files.is_log(path):
            reasons[path] = f"a log, {call_phrase}"
        elif edit.is_private and not edit.before and os.path.dirname(path) in ignored_directories:
            reasons[path] = f"new in an ignored directory, {call_phrase}"
    return reasons


def _find_ignored_directories(plan: UndoPlan, changes: list[ChangeSet]) -> set[str]:
    """Return the parents of the private additions in `changes` in which git ignores any file."""
    probe_paths = {
        f"{os.path.dirname(path)}/aidokit-probe"
        for change in changes
        for path, (before, _) in change.private_files.items()
        if not before and "/" in path and not os.path.isabs(path)
    }
    return set(map(os.path.dirname, plan.journal.git.find_ignored_paths(probe_paths)))


def leave_runtime_files(plan: UndoPlan, concurrent_paths: Iterable[str]) -> None:
    """Leave the process locks among `concurrent_paths`, and the logs that have a conflict."""
    for path in concurrent_paths:
        edit = plan.file_edits.get(path)
        if edit and runtime_files.is_process_lock(plan.journal.store, path, edit.after):
            plan.omit_path(path, "a lock or pid file is never restored", plan.left_paths)
        elif path in plan.conflicts and runtime_files.is_log(path):
            plan.left_paths[path] = f"a log: {plan.conflicts.pop(path)}"


def leave_private_conflicts(plan: UndoPlan, changes: list[ChangeSet]) -> None:
    """Leave each private file that has a conflict and a concurrent change in `changes`."""
    for change in changes:
        if change.attribution == CONCURRENT:
            for path in sorted(change.private_files.keys() & plan.conflicts.keys()):
                plan.omit_path(path, plan.conflicts.pop(path), plan.left_paths)
                plan.restore_turns[path] = change.turn


def leave_only_copies(plan: UndoPlan, changes: list[ChangeSet]) -> None:
    """Leave each file that is older than its turn, unless `plan` or git preserves its content.

    Such a file was moved from an unrecorded location, or has only now become visible.
    """
    # A turn without `cli` was imported, so its timestamp is later than its changes.
    start_times = {turn.turn: turn.timestamp for turn in plan.turns if turn.cli}
    edits_by_change = [(change, change.all_edits) for change in changes]
    original_ids = {
        edit.before.blob_id
        for _, edits in edits_by_change
        for edit in edits.values()
        if edit.before
    }
    old_files: dict[str, tuple[str, int]] = {}
    for change, edits in edits_by_change:
        cutoff_time = start_times.get(change.turn, 0) - _CLOCK_TOLERANCE_SECONDS
        for path in edits.keys() & plan.file_edits.keys():
            version = plan.file_edits[path].before
            if (
                version
                and version.blob_id not in original_ids
                and _is_older_than(plan, path, edits[path], change, cutoff_time)
            ):
                old_files[path] = version.blob_id, change.turn
    blobs_in_git = plan.journal.git.read_blobs(blob_id for blob_id, _ in old_files.values())
    for path, (blob_id, turn) in sorted(old_files.items()):
        if blob_id not in blobs_in_git:
            reason = "it is older than the turn, and this may be its only copy"
            plan.omit_path(path, reason, plan.left_paths)
            plan.restore_turns[path] = turn


def _is_older_than(
    plan: UndoPlan, path: str, edit: FileEdit, change: ChangeSet, cutoff_time: float
) -> bool:
    """Return whether the result of `edit` is in `path`, and existed before `cutoff_time`."""
    if edit.after != plan.file_edits[path].before:
        return False
    file_stat = os.lstat(plan.journal.store.get_absolute_path(path))
    is_copy = _MTIME_PRESERVING_PATTERN.search(change.call.command)
    # A move updates the ctime, and preserves the mtime.
    uses_ctime = is_copy and not change.call.removed_paths
    return (file_stat.st_ctime if uses_ctime else file_stat.st_mtime) < cutoff_time
