"""Enforce the age limit and the size limit of one journal."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from contextlib import suppress

from aidokit_watchdog.journal import compaction, packs
from aidokit_watchdog.journal.log_file import serialize_entries
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.journal.recorder import Journal

SECONDS_PER_DAY = 24 * 3600
MAX_AGE_DAYS = 14
MAX_JOURNAL_BYTES = 1_000_000_000
_TARGET_FRACTION = 0.8
"""The fraction of its limit that a journal is reduced to, so that the next turn does not prune."""


def prune_journal(journal: Journal, open_tasks: Collection[str], max_bytes: int) -> None:
    """Drop the expired entries of `journal`, then reduce it to `max_bytes`, and log what was lost.

    The entries of `open_tasks` and the current version of each file are always retained.
    """
    state = journal.state
    state.pruned_at, state.added_bytes = time.time(), 0
    # Saved first, so that the next turn does not retry if the hook times out.
    journal.save()
    entries = journal.read_entries()
    cutoff = time.time() - MAX_AGE_DAYS * SECONDS_PER_DAY
    first_number = next((e.number for e in entries if e.timestamp >= cutoff), None)
    selector = _EntrySelector(journal, entries, open_tasks)
    retained_entries = selector.select_entries(first_number or state.last_entry_number + 1)
    losses = _describe_dropped_entries(entries, retained_entries)
    _compact_journal(journal, retained_entries, f"older than {MAX_AGE_DAYS} days", losses)
    journal.directory_recorder.prune_modes(
        path for e in retained_entries for path in (*e.files, *e.private_files, *e.directories)
    )
    if (size := get_directory_size(journal.directory)) > max_bytes:
        _reduce_size(journal, open_tasks, size - int(max_bytes * _TARGET_FRACTION))


def get_directory_size(directory: str) -> int:
    """Return the total size in bytes of the files under `directory`."""
    size = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):  # another project's hook may be replacing it
                size += os.lstat(f"{parent}/{name}").st_size
    return size


class _EntrySelector:
    """A selector of the `entries` to retain, such that each keeps its attribution and status."""

    def __init__(
        self, journal: Journal, entries: list[JournalEntry], open_tasks: Collection[str]
    ) -> None:
        state, self._entries = journal.state, entries
        calls = [*state.open_calls.values(), *(call for e in entries for call in e.calls)]
        self._task_turns = {entry.turn for entry in entries if entry.task in open_tasks}
        self._task_turns.update(call.turn for call in calls if call.task in open_tasks)
        task_starts = (n for task, n in state.first_entry_by_task.items() if task in open_tasks)
        self._first_task_entry = min(task_starts, default=state.last_entry_number + 1)
        self._unfinished_entry_number = state.unfinished_entry_number

    def select_entries(self, first_number: int) -> list[JournalEntry]:
        """Return the entries from `first_number` on, with their whole turns and the open tasks'."""
        turns = {t for e in self._entries if e.number >= first_number for t in _get_turns(e)}
        turns |= self._task_turns
        retained_entries: dict[int, JournalEntry] = {}
        call_numbers: set[int] = set()
        for entry in self._entries:
            reverted_numbers = (n for numbers in entry.reverted_entries.values() for n in numbers)
            if (
                entry.number >= first_number
                or entry.number == self._unfinished_entry_number
                or _get_turns(entry) & turns
                or not call_numbers.isdisjoint(entry.confirmed_calls)
                or any(n in retained_entries for n in (entry.undo_entry_number, *reverted_numbers))
                or (entry.number >= self._first_task_entry and _is_task_context(entry))
            ):
                retained_entries[entry.number] = entry
                call_numbers.update(call.number for call in entry.calls)
        return list(retained_entries.values())


def _get_turns(entry: JournalEntry) -> set[int]:
    return {entry.turn, *(call.turn for call in entry.calls)} - {0}


def _is_task_context(entry: JournalEntry) -> bool:
    """Return whether a task that began before `entry` needs it to tell its own changes apart."""
    is_external_change = entry.kind == "checkpoint" and bool(entry.files) and not entry.calls
    return is_external_change or entry.kind == "accept"


def _reduce_size(journal: Journal, open_tasks: Collection[str], excess_bytes: int) -> None:
    """Free `excess_bytes`: first old versions of private files, then the oldest entries.

    The last turn that changed a file is retained, so that it can be undone.
    """
    entries = journal.read_entries()
    selector, sizes = (
        _EntrySelector(journal, entries, open_tasks),
        packs.get_object_sizes(journal.store),
    )
    last_number = next((e.number for e in reversed(entries) if e.calls and e.edits), None)
    last_number = last_number or journal.state.last_entry_number
    state_ids = {blob_id for blob_id, _ in compaction.list_state_blobs(journal)}
    required_ids = state_ids | _get_blob_ids(selector.select_entries(last_number))
    dropped_ids = []
    for blob_id in _list_private_blobs(entries):
        if excess_bytes > 0 and blob_id in sizes and blob_id not in required_ids:
            dropped_ids.append(blob_id)
            excess_bytes -= sizes[blob_id]
    compaction.mark_blobs_unstored(journal, entries, dropped_ids)

    def measure_entries(selection: list[JournalEntry]) -> int:
        blob_sizes = (sizes.get(blob_id, 0) for blob_id in _get_blob_ids(selection) - state_ids)
        return sum(blob_sizes) + len(serialize_entries(selection))

    # Binary search for the lowest first entry number at which the entries fit.
    target_bytes = measure_entries(entries) - excess_bytes
    low, high = 0, last_number if excess_bytes > 0 else 0
    while low < high:
        middle = (low + high) // 2
        is_within_target = measure_entries(selector.select_entries(middle)) <= target_bytes
        low, high = (low, middle) if is_within_target else (middle + 1, high)
    retained_entries = selector.select_entries(low)
    losses = _describe_dropped_entries(entries, retained_entries)
    if dropped_ids:
        losses.insert(0, f"{_count(len(dropped_ids), 'old version')} of ignored or outside files")
    if losses:
        _compact_journal(journal, retained_entries, "over the size limit", losses)


def _get_blob_ids(entries: list[JournalEntry]) -> set[str]:
    return {blob_id for blob_id, _ in compaction.iterate_entry_blobs(entries)}


def _list_private_blobs(entries: list[JournalEntry]) -> list[str]:
    """Return the blobs that only private files have, in the order of their last use."""
    public_versions = {v for entry in entries for pair in entry.files.values() for v in pair}
    public_ids = set(map(compaction.get_blob_id, public_versions))
    versions = [v for entry in entries for pair in entry.private_files.values() for v in pair]
    blob_ids = dict.fromkeys(map(compaction.get_blob_id, reversed(versions)))
    return [blob_id for blob_id in reversed(blob_ids) if blob_id not in public_ids]


def _describe_dropped_entries(
    entries: list[JournalEntry], retained_entries: list[JournalEntry]
) -> list[str]:
    """Return the counts of the turns and the other changes that `retained_entries` lacks."""
    numbers = {entry.number for entry in retained_entries}
    dropped_entries = [entry for entry in entries if entry.number not in numbers]
    turn_count = sum(entry.kind == "turn" for entry in dropped_entries)
    change_count = sum(len(entry.files) + len(entry.private_files) for entry in dropped_entries)
    counts = ((turn_count, "turn"), (change_count, "file change"))
    return [_count(count, noun) for count, noun in counts if count]


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _compact_journal(
    journal: Journal, entries: list[JournalEntry], reason: str, losses: list[str]
) -> None:
    """Reduce `journal` to `entries`, and append a notice of the `losses` and their `reason`."""
    if losses:
        text = f"Pruned from the journal ({reason}): {', '.join(losses)}."
        journal.append_entry(JournalEntry("notice", text))
    compaction.rewrite_log(journal, entries)
    compaction.repack_objects(journal, entries)
    journal.save()
