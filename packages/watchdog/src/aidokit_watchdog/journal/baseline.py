"""Read and update the baseline: the versions that the next checkpoint compares the files with."""

from __future__ import annotations

from collections.abc import Collection

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.checkpoint import IndexState
from aidokit_watchdog.journal.object_store import ObjectStore, serialize_version
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.store_index import StoreIndex


def read_indexed_versions(store: ObjectStore) -> dict[str, str]:
    """Return the serialized version of each file in the index of `store`, by path.

    A missing or corrupt index has no files.
    """
    try:
        return {p: serialize_version(v) for p, v in StoreIndex(store).read_versions().items()}
    except AidokitError:
        return {}


def read_baseline(store: ObjectStore, index_state: IndexState) -> dict[str, str]:
    """Return the last scanned version of each file that is not private, by path."""
    versions = read_indexed_versions(store) if index_state.is_indexed else {}
    versions.update({path: cached[1] for path, cached in index_state.recent_files.items()})
    return versions


def set_baseline_version(index_state: IndexState, path: str, version: str) -> None:
    """Make `version` the baseline of `path`, so that the next scan reads and stores the file."""
    index_state.recent_files[path] = ["", version]


def invalidate_blobs(journal: Journal, blob_ids: Collection[str]) -> set[str]:
    """Make the next scan store each file again whose baseline is one of the deleted `blob_ids`.

    Return the `blob_ids` that are a file's baseline.
    """
    index_state, current_ids = journal.state.index_state, set()
    for path, version in read_baseline(journal.store, index_state).items() if blob_ids else ():
        if version.partition(" ")[2] in blob_ids:
            set_baseline_version(index_state, path, version)
    for cache in journal.get_file_caches():
        for path, (_, version) in cache.items():
            if (blob_id := version.partition(" ")[2]) in blob_ids:
                cache[path] = ["", version]
                current_ids.add(blob_id)
    return current_ids
