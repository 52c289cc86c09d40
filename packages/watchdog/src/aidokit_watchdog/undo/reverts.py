"""Add the reverts of edit sequences to a plan, and detect their conflicts."""

from __future__ import annotations

import re
from collections.abc import Callable

from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.diff import Diff
from aidokit_watchdog.journal.revert import EditSequence, FileRevert, combine_edits
from aidokit_watchdog.undo.plan import UndoPlan

_CONFLICT_MARKER_PATTERN = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def add_reverts(
    plan: UndoPlan,
    sequences: dict[str, list[EditSequence]],
    is_selected: Callable[[str], bool] = lambda _: True,
) -> None:
    """Add to `plan` the reverts of the `sequences` whose path satisfies `is_selected`.

    Both paths of a rename are reverted or omitted together.
    """
    store = plan.journal.store
    edits = {path: combine_edits(file_sequences) for path, file_sequences in sequences.items()}
    net_edits = {path: edit for path, edit in edits.items() if edit.before != edit.after}
    selected_paths = set(filter(is_selected, sequences))
    for rename in Diff.from_edits(store, net_edits).renames.items():
        plan.link_paths(rename)
        if not selected_paths.isdisjoint(rename):
            selected_paths.update(rename)
    for path in sorted(selected_paths):
        is_private = edits[path].is_private
        current_version = plan.journal.private_recorder.snapshot_file(path, is_private=is_private)
        revert = FileRevert(store, current_version, sequences[path])
        target_version = revert.target_version
        if revert.conflict_reason:
            target_version = revert.original_version
            # Without the original content, the file is a failure, which `--force` cannot resolve.
            is_restorable = target_version is None or store.read_content(target_version) is not None
            if is_restorable and not plan.force:
                plan.conflicts[path] = revert.conflict_reason
                continue
            plan.notes[path] = "later changes are overwritten; the journal keeps them"
        plan.add_edit(path, FileEdit(current_version, target_version, is_private))
        plan.reverted_entries[path] = [n for s in sequences[path] for n in s.entry_numbers]


def check_conflict_markers(plan: UndoPlan) -> None:
    """Note each edit that writes merge conflict markers. After a commit, it is a conflict."""
    store, edits = plan.journal.store, plan.file_edits
    modifications = {p: e for p, e in edits.items() if e.before and e.after and not e.is_private}
    store.prefetch_blobs(edit.after for edit in modifications.values())
    marked_paths = [
        path
        for path, edit in modifications.items()
        if _has_conflict_markers(store.read_content(edit.after))
        and not _has_conflict_markers(store.read_content(edit.before))
    ]
    if not marked_paths:
        return
    is_allowed = plan.force or plan.journal.state.git_state.pending_merge
    uncommitted_paths = plan.journal.git.get_status()
    for path in marked_paths:
        plan.notes[path] = "the restored version has merge conflict markers"
        if not (is_allowed or path in uncommitted_paths):
            reason = "the merge is committed, and the previous version has its conflict markers"
            plan.omit_path(path, reason, plan.conflicts)


def _has_conflict_markers(content: bytes | None) -> bool:
    if not content or b"<<<<<<< " not in content:
        return False
    return len(set(_CONFLICT_MARKER_PATTERN.findall(content))) == 2
