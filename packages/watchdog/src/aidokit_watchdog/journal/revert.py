"""Revert the edits of one file, preserving later changes by others."""

from __future__ import annotations

from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.object_store import SYMLINK_MODE, FileVersion, ObjectStore

NOT_STORED_REASON = "no copy was kept: it is too large, or could not be read"


class EditSequence(FileEdit):
    """Consecutive edits of one file, with no other change in between."""

    __slots__ = ("entry_numbers",)

    def __init__(self, edit: FileEdit, entry_number: int) -> None:
        super().__init__(edit.before, edit.after, edit.is_private)
        self.entry_numbers = [entry_number]


def combine_edits(sequences: list[EditSequence]) -> FileEdit:
    """Return the edit from the start of the first of `sequences` to the end of the last."""
    is_private = any(sequence.is_private for sequence in sequences)
    return FileEdit(sequences[0].before, sequences[-1].after, is_private)


class FileRevert:
    """The result of reverting `sequences`, newest first, from the version `current`.

    `target_version` is the resulting version, and `entry_numbers` lists the reverted entries.
    `conflict_reason` is set if a sequence could not be reverted.
    """

    def __init__(
        self, store: ObjectStore, current: FileVersion | None, sequences: list[EditSequence]
    ) -> None:
        self.current_version = self.target_version = current
        self.original_version = sequences[0].before
        self.entry_numbers: list[int] = []
        self.conflict_reason = ""
        for sequence in reversed(sequences):
            self.conflict_reason = self._revert_sequence(store, sequence)
            if self.conflict_reason:
                break
            self.entry_numbers += sequence.entry_numbers

    @property
    def net_edit(self) -> FileEdit:
        """The edit from the best known version without the sequences to the current version."""
        return FileEdit(
            self.original_version if self.conflict_reason else self.target_version,
            self.current_version,
        )

    def _revert_sequence(self, store: ObjectStore, sequence: EditSequence) -> str:
        """Revert `sequence` in `target_version`. Return the conflict reason, or "" on success."""
        current, before, after = self.target_version, sequence.before, sequence.after
        if before == after or _get_blob_id(current) == _get_blob_id(before) != _get_blob_id(after):
            return ""
        if _get_blob_id(current) == _get_blob_id(after):
            self.target_version = before and FileVersion(
                _select_mode(current, before, after), before.blob_id
            )
            return ""
        if current is None:
            return "someone else has deleted it since"
        if not (before and after and after.is_stored) or SYMLINK_MODE in (
            current.mode,
            before.mode,
            after.mode,
        ):
            return "someone else has written it since"
        base_content, current_content, old_content = (
            store.read_content(after),
            store.read_content(current),
            store.read_content(before),
        )
        if base_content is None or current_content is None or old_content is None:
            return NOT_STORED_REASON
        merged = store.repository.merge_contents(base_content, current_content, old_content)
        if merged is None:
            return "someone else has changed the same lines since"
        self.target_version = FileVersion(
            _select_mode(current, before, after), store.add_blob(merged)
        )
        return ""


def _get_blob_id(version: FileVersion | None) -> str | None:
    return version.blob_id if version else None


def _select_mode(
    current: FileVersion | None, before: FileVersion, after: FileVersion | None
) -> int:
    """Return the mode to restore: that of `current`, unless the agent changed the mode."""
    return current.mode if current and after and before.mode == after.mode else before.mode
