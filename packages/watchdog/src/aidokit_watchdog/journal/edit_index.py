"""Index the edits that an agent certainly made by path, so that a query skips the older log.

The index is a cache of what `attribution` derives. It is rebuilt from the log if it is missing,
damaged or outdated.
"""

from __future__ import annotations

from aidokit_watchdog import fastjson
from aidokit_watchdog.journal.attribution import AGENT
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from aidokit_watchdog.journal.recorder import Journal

_UNINDEXED_ENTRY_COUNT = 32
"""The number of latest entries that are not stored in the index, because an undo is likely."""


class EditIndex(JsonRecord):
    """The unreverted edits that an agent certainly made, up to the entry `last_entry_number`."""

    KEYS = {
        "last_entry_number": "lastEntry",
        "sequences_by_path": "sequences",
        "sources_by_path": "sources",
    }

    def __init__(self) -> None:
        self.last_entry_number = 0
        self.sequences_by_path: dict[str, list[list[str]]] = {}
        """Each sequence has a session, then the serialized versions that its edits connect."""
        self.sources_by_path: dict[str, dict[str, str]] = {}
        """The previous path of each serialized version that an agent moved to a path."""

    def add_history(self, history: History, last_entry_number: int) -> None:
        """Add the edits in `history`, which follows this index, up to `last_entry_number`."""
        for change in history.filter_by_origin(AGENT):
            if change.is_author_uncertain or change.number > last_entry_number:
                continue
            files = {**change.files, **change.private_files}
            deleted_paths = {before: path for path, (before, after) in files.items() if not after}
            for path, (before, after) in files.items():
                if history.is_reverted(change, path):
                    continue
                if after and not before and after in deleted_paths:
                    self.sources_by_path.setdefault(path, {})[after] = deleted_paths[after]
                session, sequences = (
                    change.call.session,
                    self.sequences_by_path.setdefault(path, []),
                )
                if sequences and (sequences[-1][0], sequences[-1][-1]) == (session, before):
                    sequences[-1].append(after)
                else:
                    sequences.append([session, before, after])
        self.last_entry_number = last_entry_number

    def list_sequences(self, path: str, excluded_sessions: Collection[str]) -> list[list[str]]:
        """Return the serialized versions of each run of consecutive edits of `path`.

        Both are oldest first. The edits of `excluded_sessions` are omitted.
        """
        sequences: list[list[str]] = []
        for session, *versions in self.sequences_by_path.get(path, ()):
            if session in excluded_sessions:
                continue
            if sequences and sequences[-1][-1] == versions[0]:
                sequences[-1] += versions[1:]
            else:
                sequences.append(versions)
        return [_drop_reversed_deletions(versions) for versions in sequences]


def _drop_reversed_deletions(versions: list[str]) -> list[str]:
    """Return `versions` without each deletion after which the deleted version was written again.

    An agent that renames a file and renames it back has not created its content.
    """
    remaining_versions: list[str] = []
    for version in versions:
        if remaining_versions[-2:] == [version, ""]:
            remaining_versions.pop()
        else:
            remaining_versions.append(version)
    return remaining_versions


def read_edit_index(journal: Journal) -> EditIndex:
    """Return the index of the whole log of `journal`."""
    index, history = _load_stored_index(journal)
    index.add_history(history, journal.state.last_entry_number)
    return index


def update_edit_index(journal: Journal) -> None:
    """Extend the stored index of `journal`, which must be saved."""
    index, history = _load_stored_index(journal)
    # The attribution in a checkpoint can change until all the calls that it lists have closed.
    open_calls = (call for call in journal.state.open_calls.values() if call.first_checkpoint)
    last_entry_number = min(
        (
            journal.state.last_entry_number - _UNINDEXED_ENTRY_COUNT,
            *(call.first_checkpoint - 1 for call in open_calls),
        )
    )
    if last_entry_number > index.last_entry_number and _is_final(history, last_entry_number):
        index.add_history(history, last_entry_number)
        filesystem.write_atomically(journal.edit_index_path, fastjson.dumps(index.as_json()))


def _load_stored_index(journal: Journal) -> tuple[EditIndex, History]:
    """Return the stored index, or an empty one if it is unusable, and the history after it."""
    try:
        text = filesystem.read_text(journal.edit_index_path)
        index = EditIndex.from_json(fastjson.loads(text or "{}"))
    except (OSError, ValueError, TypeError, AttributeError):
        index = EditIndex()
    if 0 < index.last_entry_number <= journal.state.last_entry_number:
        history = History(journal, index.last_entry_number + 1)
        if _is_final(history, index.last_entry_number):
            return index, history
    return EditIndex(), History(journal)


def _is_final(history: History, entry_number: int) -> bool:
    """Return whether no later undo or redo in `history` affects the entries to `entry_number`."""
    return not any(
        0 < number <= entry_number < entry.number
        for entry in history.filter_by_kind("undo", "redo")
        for numbers in ([entry.undo_entry_number], *entry.reverted_entries.values())
        for number in numbers
    )
