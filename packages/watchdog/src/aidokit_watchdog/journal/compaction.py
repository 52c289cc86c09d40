"""Rewrite the journal's log and repack its objects, for pruning and `purge`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from aidokit_watchdog.journal import baseline, packs
from aidokit_watchdog.journal.log_file import serialize_entries
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.formatting import format_truncated_list


def get_blob_id(version: str) -> str:
    """Return the blob id in the serialized `version`, or "" if it has no stored content."""
    blob_id = version.partition(" ")[2]
    return "" if blob_id.startswith("~") else blob_id


def iterate_entry_blobs(entries: Iterable[JournalEntry]) -> Iterator[tuple[str, str]]:
    """Yield the id and the path of each blob that `entries` refer to."""
    for entry in entries:
        git_versions = ((path, [version]) for path, version in entry.git_versions.items())
        for path, versions in (*entry.files.items(), *entry.private_files.items(), *git_versions):
            yield from ((blob_id, path) for blob_id in map(get_blob_id, versions) if blob_id)


def list_state_blobs(journal: Journal) -> list[tuple[str, str]]:
    """Return the id and the path of each blob in the index, the caches and the git state."""
    git_state = journal.state.git_state
    versions = [
        *baseline.read_indexed_versions(journal.store).items(),
        *((p, cached[1]) for cache in journal.get_file_caches() for p, cached in cache.items()),
        *git_state.merged_files.items(),
        *((p, version) for p, fields in git_state.stashed_files.items() for version in fields[:2]),
    ]
    return [(blob_id, path) for path, version in versions if (blob_id := get_blob_id(version))]


def mark_blobs_unstored(
    journal: Journal, entries: Iterable[JournalEntry], blob_ids: Collection[str]
) -> None:
    """Replace each of `blob_ids` in `entries` with a unique id of a version that is not stored."""
    prefix = f"~0@deleted-{journal.state.last_entry_number}"
    replacements = {blob_id: f"{prefix}-{index}" for index, blob_id in enumerate(blob_ids)}

    def replace_blob_id(version: str) -> str:
        mode, _, blob_id = version.partition(" ")
        return f"{mode} {replacements[blob_id]}" if blob_id in replacements else version

    for entry in entries:
        for versions in (*entry.files.values(), *entry.private_files.values()):
            versions[:] = map(replace_blob_id, versions)
        entry.git_versions = {p: replace_blob_id(v) for p, v in entry.git_versions.items()}


def rewrite_log(journal: Journal, entries: list[JournalEntry]) -> None:
    """Atomically replace the log of `journal`, which must be saved, with `entries`."""
    state, old_log_path, log_data = journal.state, journal.log_path, serialize_entries(entries)
    log_name = f"log-{int(state.log_name[4:-6]) + 1}.jsonl"
    filesystem.write_atomically(f"{journal.directory}/{log_name}", log_data)
    filesystem.remove_file(journal.edit_index_path)
    state.log_name, state.log_size = log_name, len(log_data)
    journal.save()
    filesystem.remove_file(old_log_path)


def repack_objects(
    journal: Journal, entries: list[JournalEntry], excluded_ids: Collection[str] = ()
) -> None:
    """Delete `excluded_ids`, and each object that neither `entries` nor the state refer to.

    A corrupt object is deleted too, and reported in a notice.
    """
    path_by_id = dict.fromkeys(packs.list_head_objects(journal.store), "")
    path_by_id.update(list_state_blobs(journal))
    path_by_id.update(iterate_entry_blobs(entries))
    for blob_id in excluded_ids:
        path_by_id.pop(blob_id, None)
    corrupt_ids = packs.retain_objects(journal.store, path_by_id)
    baseline.invalidate_blobs(journal, corrupt_ids)
    if corrupt_paths := sorted({path_by_id[blob_id] for blob_id in corrupt_ids} - {""}):
        text = f"Deleted corrupt stored versions of {format_truncated_list(sorted(corrupt_paths))}."
        journal.append_entry(JournalEntry("notice", text))
