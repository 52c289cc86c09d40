"""Examine a journal for `aidokit doctor`, without changing it."""

from __future__ import annotations

import os
import stat

from aidokit_watchdog.journal import location, log_file
from aidokit_watchdog.journal.object_store import ObjectStore
from aidokit_watchdog.journal.pruning import get_directory_size
from aidokit_watchdog.journal.purge import read_purged_ids

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.journal.object_store import FileVersion
    from aidokit_watchdog.journal.recorder import Journal

_VERSIONS_PER_BATCH = 100


class IntegrityReport:
    """The location, the size and the damage of the existing `journal`."""

    def __init__(self, journal: Journal) -> None:
        directory = self.directory = journal.directory
        self.is_inside_checkout = location.is_inside_checkout(directory, journal.git)
        pointer_target = location.read_pointer(directory + location.POINTER_SUFFIX)
        self.hidden_directory = pointer_target if os.path.isdir(pointer_target) else ""
        """The project's journal in the state directory, if one in the git directory hides it."""
        self.is_writable = os.access(directory, os.W_OK)
        self.mode = stat.S_IMODE(os.stat(directory).st_mode)
        self.size_bytes = get_directory_size(directory)
        self.unreadable_line_count = log_file.count_unreadable_lines(
            journal.log_path, journal.state.log_size
        )
        self.damaged_paths = _find_damaged_paths(journal)
        """The files that have a version whose object is missing or corrupt."""


def _find_damaged_paths(journal: Journal) -> list[str]:
    versions: dict[str, FileVersion] = {}
    paths_by_blob_id: dict[str, set[str]] = {}
    purged_ids = read_purged_ids(journal)
    for entry in journal.iterate_entries():
        for path, edit in entry.edits.items():
            for version in (edit.before, edit.after):
                if version and version.is_stored and version.blob_id not in purged_ids:
                    versions[version.blob_id] = version
                    paths_by_blob_id.setdefault(version.blob_id, set()).add(path)
    unique_versions, damaged_paths = list(versions.values()), set()
    for start in range(0, len(unique_versions), _VERSIONS_PER_BATCH):
        batch = unique_versions[start : start + _VERSIONS_PER_BATCH]
        # A store caches what it reads, so each batch has its own to bound the memory.
        store = ObjectStore(journal.directory, journal.git, False)
        store.prefetch_blobs(batch)
        for version in batch:
            if store.read_content(version) is None:
                damaged_paths |= paths_by_blob_id[version.blob_id]
    return sorted(damaged_paths)
