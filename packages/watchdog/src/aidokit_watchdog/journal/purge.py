"""Delete the stored content of files, such as a secret."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from aidokit_watchdog.journal import baseline, compaction, legacy_import, packs
from aidokit_watchdog.journal.history import is_at_or_below
from aidokit_watchdog.journal.legacy_format import read_legacy_journal
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.journal.object_store import ObjectStore, compute_blob_id
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system import filesystem

_PURGED_IDS_FILE_NAME = "purged-ids"


def read_purged_ids(journal: Journal) -> set[str]:
    """Return the blobs that were purged while a file still had that content.

    The log keeps their ids, because a later checkpoint may store them again.
    """
    return set((filesystem.read_text(f"{journal.directory}/{_PURGED_IDS_FILE_NAME}") or "").split())


class PurgePlan:
    """The blobs of the files at or below `paths`, or of all files if `paths` is empty.

    version_counts   The number of stored versions to delete, by path.
    duplicate_paths  The other files that lose a version, because it has the same content.
    existing_paths   The files that exist, and that the next checkpoint therefore stores again.
    """

    def __init__(self, journal: Journal, paths: Sequence[str]) -> None:
        self._journal, self._paths = journal, paths
        blobs = {
            *compaction.iterate_entry_blobs(journal.iterate_entries()),
            *compaction.list_state_blobs(journal),
        }
        self._selected_ids = self._select_blobs(blobs)
        self.blob_ids = self._selected_ids & _list_available_objects(journal)
        self.version_counts: dict[str, int] = {}
        for path in sorted(path for blob_id, path in blobs if blob_id in self.blob_ids):
            self.version_counts[path] = self.version_counts.get(path, 0) + 1
        self.duplicate_paths = [p for p in self.version_counts if not self._is_selected(p)]
        self.existing_paths = [
            p for p in self.version_counts if os.path.lexists(journal.store.get_absolute_path(p))
        ]

    def _is_selected(self, path: str) -> bool:
        return not self._paths or any(is_at_or_below(path, parent) for parent in self._paths)

    def _select_blobs(self, blobs: Iterable[tuple[str, str]]) -> set[str]:
        blob_ids = {blob_id for blob_id, path in blobs if self._is_selected(path)}
        return blob_ids - {compute_blob_id(b"")}

    def has_legacy_copy(self) -> bool:
        """Return whether the journal of aidokit 0.1.1 holds content of the selected files."""
        directory = self._journal.legacy_directory
        if not os.path.isdir(directory):
            return False
        old_store = ObjectStore(directory, self._journal.git, False)
        state, rows = read_legacy_journal(directory)
        blobs = list(compaction.iterate_entry_blobs(row.build_entry() for row in rows))
        for path, version in baseline.read_baseline(old_store, state.index_state).items():
            blobs.append((compaction.get_blob_id(version), path))
        blob_ids = self._selected_ids | self._select_blobs(blobs)
        return not blob_ids.isdisjoint(packs.list_objects(old_store))

    def apply(self) -> None:
        """Delete the selected blobs from the writable journal, and all unreferenced objects."""
        journal = self._journal
        current_ids = baseline.invalidate_blobs(journal, self.blob_ids)
        text = "\n".join(sorted(current_ids | read_purged_ids(journal)))
        filesystem.write_atomically(f"{journal.directory}/{_PURGED_IDS_FILE_NAME}", text)
        legacy_import.mark_purged(journal)
        journal.save()
        # The objects go first: after an interruption, the log still identifies them for a retry.
        compaction.repack_objects(journal, journal.read_entries(), self.blob_ids)
        if self.version_counts:
            text = f"`purge` deleted stored versions of {len(self.version_counts)} file(s)."
            journal.append_entry(JournalEntry("notice", text))
        journal.save()
        entries = journal.read_entries()
        compaction.mark_blobs_unstored(journal, entries, self.blob_ids - current_ids)
        compaction.rewrite_log(journal, entries)


def _list_available_objects(journal: Journal) -> set[str]:
    """Return the stored objects. For a read-only `journal`, add those that a save would store."""
    object_ids = packs.list_objects(journal.store)
    if not journal.store.is_writable:
        object_ids.update(i for i, _ in compaction.iterate_entry_blobs(journal.iterate_entries()))
    return object_ids
