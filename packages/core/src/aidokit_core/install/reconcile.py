"""Reconcile three versions of a file: previously emitted, on disk, and newly emitted."""

import copy
from typing import NamedTuple

from aidokit_core.contract import ConfigEntry, EmittedFile, SyncFileStatus
from aidokit_core.install.lock import LockRecord, compute_digest
from aidokit_core.merge import blocks
from aidokit_core.merge.config import ConfigDocument, iter_strings, open_document
from aidokit_core.merge.text import (
    copy_text_style,
    merge_three_way,
    normalize_text,
    restore_line_endings,
)
from aidokit_watchdog.service import ABSENT


class ReconcileResult(NamedTuple):
    """The result of reconciling one file.

    `text` is the resulting content, or None for no file; `record` is its lock entry.
    """

    text: str | None
    record: LockRecord | None
    status: SyncFileStatus
    note: str = ""
    conflict_text: str | None = None
    """The emitted version, to be written next to the file on a conflict."""
    overwritten_text: str | None = None
    """The content of a user-edited generated file, which must be backed up."""


def reconcile_file(
    path: str, previous: LockRecord | None, disk_text: str | None, desired: EmittedFile
) -> ReconcileResult:
    """Reconcile `disk_text` at `path` with the `desired` file, using `previous` as the base."""
    if desired.kind == "entries":
        return _reconcile_entries(path, previous, disk_text, desired.entries)
    if desired.kind == "block":
        return _reconcile_block(
            path, previous, disk_text, blocks.pad_content(desired.content, path)
        )
    if desired.kind == "starter" and previous:
        return ReconcileResult(disk_text, previous, "identical")
    is_mergeable = desired.kind == "file"
    record = LockRecord(
        kind=desired.kind,
        is_created=previous.is_created if previous else disk_text is None,
        text=desired.content if is_mergeable else None,
        sha256=None if is_mergeable else compute_digest(desired.content),
    )
    if disk_text is None:
        if previous and is_mergeable:
            return ReconcileResult(
                None, record.model_copy(update={"is_deleted": True}), "user-modified"
            )
        return ReconcileResult(desired.content, record, "new-in-template")
    if desired.kind == "starter":
        return ReconcileResult(disk_text, None, "identical")
    if normalize_text(disk_text) == desired.content:
        return ReconcileResult(disk_text, record, "identical")
    if previous is None:
        return ReconcileResult(
            disk_text, None, "user-modified", "yours is kept, so aidokit's is not written"
        )
    if not is_mergeable:
        is_edited = compute_digest(disk_text) != previous.sha256
        text = copy_text_style(disk_text, desired.content)
        return ReconcileResult(
            text, record, "template-updated", overwritten_text=disk_text if is_edited else None
        )
    merged_text = merge_three_way(previous.text or "", normalize_text(disk_text), desired.content)
    status: SyncFileStatus = (
        "template-updated" if normalize_text(disk_text) == previous.text else "user-modified"
    )
    if merged_text is None:
        return ReconcileResult(disk_text, record, status, conflict_text=desired.content)
    return ReconcileResult(
        disk_text
        if merged_text == normalize_text(disk_text)
        else restore_line_endings(disk_text, merged_text),
        record,
        status,
    )


def remove_managed_content(
    path: str, previous: LockRecord, disk_text: str | None
) -> ReconcileResult:
    """Remove the unmodified content recorded in `previous` from `disk_text`; keep user edits."""
    text, note = disk_text, ""
    if disk_text is not None and previous.kind == "entries":
        result = _reconcile_entries(path, previous, disk_text, ())
        text, note = result.text, result.note
    elif disk_text is not None and previous.kind == "block":
        block = blocks.find_block(disk_text, path)
        text = (
            block.remove_managed_lines(previous.text or "", previous.newlines_before or "")
            if block
            else disk_text
        )
        if block and not set(block.content.splitlines()) <= set((previous.text or "").splitlines()):
            note = "the lines that you wrote in aidokit's block are kept"
    elif disk_text is not None and previous.is_created:
        is_unchanged = is_unmodified(path, previous, disk_text)
        text, note = (None, "") if is_unchanged else (disk_text, "you changed it, so it is kept")
    if (
        previous.is_created
        and previous.kind in ("block", "entries")
        and not normalize_text(text or "").strip()
    ):
        text = None
    return ReconcileResult(text, None, "removed-in-template", note)


def is_unmodified(path: str, record: LockRecord, disk_text: str) -> bool:
    """Return whether `disk_text` contains the managed content of `record` unchanged."""
    if record.kind == "block":
        block = blocks.find_block(disk_text, path)
        return block is not None and block.content == record.text
    if record.kind == "entries":
        document = open_document(disk_text, path, {})
        return all(_has_entry(document, entry) for entry in record.entries or ())
    return compute_digest(disk_text) == (record.sha256 or compute_digest(record.text or ""))


def _reconcile_block(
    path: str, previous: LockRecord | None, disk_text: str | None, content: str
) -> ReconcileResult:
    block = blocks.find_block(disk_text or "", path)
    record = (previous or LockRecord(kind="block", is_created=disk_text is None)).model_copy(
        update={"text": content, "is_deleted": None}
    )
    if block is None and previous:
        return ReconcileResult(
            disk_text, record.model_copy(update={"is_deleted": True}), "user-modified"
        )
    if block is None:
        text, newlines = blocks.append_block(disk_text or "", content, path)
        return ReconcileResult(
            text, record.model_copy(update={"newlines_before": newlines}), "new-in-template"
        )
    base_text = (previous and previous.text) or ""
    merged_text = merge_three_way(base_text, block.content, content)
    if merged_text is None:
        return ReconcileResult(
            disk_text, record, "user-modified", conflict_text=block.replace_content(content)
        )
    if block.content == content:
        return ReconcileResult(disk_text, record, "identical")
    text = block.replace_content(merged_text) if merged_text != block.content else disk_text or ""
    return ReconcileResult(
        text, record, "template-updated" if block.content == base_text else "user-modified"
    )


def _reconcile_entries(
    path: str,
    previous: LockRecord | None,
    disk_text: str | None,
    desired_entries: tuple[ConfigEntry, ...],
) -> ReconcileResult:
    if disk_text is None and any(entry.append for entry in desired_entries):
        previous = None  # recreate a deleted hook file with all of its entries
    undo = copy.deepcopy(previous.undo or {}) if previous else {}
    document = open_document(disk_text or "", path, undo)
    document.get(())  # raises for a malformed file even when nothing would change
    original_document = open_document(disk_text or "", path, {})
    previous_entries = list(previous.entries or ()) if previous else []
    stale_entries = [entry for entry in previous_entries if entry not in desired_entries]
    managed_entries: list[ConfigEntry] = []
    edited_entries: list[ConfigEntry] = []
    for entry in desired_entries:
        old_entry = (
            entry
            if entry in previous_entries
            else next((e for e in stale_entries if e.keys == entry.keys), None)
        )
        if old_entry in stale_entries:
            stale_entries.remove(old_entry)
        if not _upsert_entry(document, old_entry, entry):
            edited_entries.append(entry)
            managed_entries += [old_entry] if old_entry else []
        # An identical entry that the user wrote does not become managed.
        elif old_entry or not _has_entry(original_document, entry):
            managed_entries.append(entry)
    for entry in reversed(stale_entries):
        if _has_entry(document, entry):
            document.remove(entry.keys, entry.value, entry.append)
        elif _has_edited_entry(document, entry):
            edited_entries.append(entry)
    record = LockRecord(
        kind="entries",
        is_created=disk_text is None or bool(previous and previous.is_created),
        entries=tuple(managed_entries),
        undo=undo or None,
    )
    text = document.text if document.text or disk_text is not None else None
    edited_keys = ", ".join(dict.fromkeys(".".join(entry.keys) for entry in edited_entries))
    if edited_entries:
        return ReconcileResult(
            text, record, "user-modified", f"your version of {edited_keys} is kept"
        )
    changed_status: SyncFileStatus = "template-updated" if previous else "new-in-template"
    return ReconcileResult(text, record, "identical" if text == disk_text else changed_status)


def _upsert_entry(
    document: ConfigDocument, old_entry: ConfigEntry | None, entry: ConfigEntry
) -> bool:
    """Add `entry` to `document`, replacing `old_entry`; return False on a conflicting user edit."""
    if _has_entry(document, entry):
        return True
    if old_entry and _has_entry(document, old_entry):
        document.replace(entry.keys, old_entry.value, entry.value, entry.append)
        return True
    # A missing list entry, such as a hook, is re-added, because tools drop them by accident.
    if _has_edited_entry(document, old_entry or entry) or (old_entry and not entry.append):
        return False
    document.add(entry.keys, entry.value, entry.append)
    return True


def _has_entry(document: ConfigDocument, entry: ConfigEntry) -> bool:
    value = document.get(entry.keys)
    return (
        isinstance(value, list) and entry.value in value if entry.append else value == entry.value
    )


def _has_edited_entry(document: ConfigDocument, entry: ConfigEntry) -> bool:
    """Return whether `document` has a user-edited version of `entry`.

    A list entry is identified by its longest string.
    """
    value = document.get(entry.keys)
    if not entry.append:
        return value is not ABSENT
    longest_string = max(iter_strings(entry.value), key=len, default="")
    return isinstance(value, list) and longest_string in iter_strings(value)
