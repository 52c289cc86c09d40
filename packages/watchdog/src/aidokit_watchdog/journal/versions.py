"""List the recorded versions of a path, and resolve a revision to one of them.

c12   The state after entry 12, as `log PATH` prints it.
b12   The state before entry 12. It identifies a version that no entry produced.
12    The state just before the first change of turn 12.
now   The state of the work tree, which no checkpoint may have recorded yet.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.attribution import TURN_ORIGINS, ChangeSet
from aidokit_watchdog.journal.history import History, HistoryReader, find_turn_start, is_at_or_below
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.journal.object_store import FileVersion, ObjectStore, parse_version
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system import paths

CURRENT_REVISION = "now"
_REVISION_PATTERN = re.compile(r"([bc]?)([0-9]{1,18})")
_REVISION_HINT = "`log PATH` lists a file's checkpoint ids, and `log` the turn numbers."


class RecordedVersion(NamedTuple):
    """A `version` of a file, which is None if the file did not exist.

    It is the result of `entry`, or the state that `entry` replaced if `is_before`. `change` has
    the attribution of a checkpoint's result.
    """

    version: FileVersion | None
    entry: JournalEntry
    is_before: bool
    is_private: bool
    change: ChangeSet | None = None

    @property
    def checkpoint_id(self) -> str:
        """The revision that resolves to this version."""
        return f"{'b' if self.is_before else 'c'}{self.entry.number}"


def get_stable_id(journal: Journal, recorded_version: RecordedVersion) -> str:
    """Return the id to print for `recorded_version`, when `journal` will not be saved.

    Another entry will take the number of an unsaved checkpoint.
    """
    is_unsaved = not recorded_version.is_before and recorded_version.entry in journal.new_entries
    return CURRENT_REVISION if is_unsaved else recorded_version.checkpoint_id


def to_journal_paths(journal: Journal, path_arguments: Sequence[str], cwd: str) -> list[str]:
    """Apply `to_journal_path` to each of `path_arguments`."""
    return [to_journal_path(journal, path, cwd) for path in path_arguments]


def to_journal_path(journal: Journal, path_argument: str, cwd: str) -> str:
    """Resolve `path_argument` against `cwd`: relative to the project's root, or else absolute."""
    absolute_path = paths.resolve_path(path_argument, cwd, follow=False)
    relative_path = paths.get_relative_path(absolute_path, journal.git.root)
    if relative_path is None:
        return absolute_path
    return relative_path and journal.store.get_canonical_path(relative_path)


def list_versions(journal: Journal, path: str) -> dict[str, list[RecordedVersion]]:
    """Return the versions of the file `path`, or of each file below it, oldest first."""
    reader = HistoryReader()
    records = [(entry, reader.read_entry(entry)) for entry in journal.iterate_entries(path)]
    versions_by_path: dict[str, list[RecordedVersion]] = {}
    for entry, changes in reversed(records):
        for file_path, pair in (*entry.files.items(), *entry.private_files.items()):
            if not is_at_or_below(file_path, path):
                continue
            before, after = map(parse_version, pair)
            is_private = file_path in entry.private_files
            change = next(
                (c for c in changes if file_path in c.files or file_path in c.private_files), None
            )
            versions = versions_by_path.setdefault(file_path, [])
            if not versions or versions[-1].version != before:
                versions.append(RecordedVersion(before, entry, True, is_private))
            versions.append(RecordedVersion(after, entry, False, is_private, change))
    return dict(sorted(versions_by_path.items())) or _list_unchanged_version(journal, path)


def _list_unchanged_version(journal: Journal, path: str) -> dict[str, list[RecordedVersion]]:
    """Return the only version of the project file `path`, which no entry has changed."""
    if os.path.isabs(path) or not journal.state.index_state.is_indexed:
        return {}
    absolute_path = journal.store.get_absolute_path(path)
    is_private = bool(journal.git.find_ignored_paths([path]))
    version = journal.private_recorder.snapshot_file(path, is_private=is_private)
    if version is None:
        return {}
    entry = JournalEntry("checkpoint")
    entry.number, entry.timestamp = 1, int(os.lstat(absolute_path).st_mtime)
    saved_store = ObjectStore(journal.directory, journal.git, writable=False)
    if is_private and saved_store.read_content(version) is None:
        return {}  # no checkpoint covers the file, so it may have changed
    return {path: [RecordedVersion(version, entry, True, is_private)]}


def find_versions(journal: Journal, path: str, revision: str | None) -> dict[str, RecordedVersion]:
    """Return the version at `revision` of the file `path`, or of each changed file below it.

    A `revision` of None is the state before the last entry that changed any of these files.
    Contents may be unavailable: `read_version_content` reports that.
    """
    versions_by_path = list_versions(journal, path)
    has_changes = any(len(versions) > 1 for versions in versions_by_path.values())
    if not (has_changes or (revision and (versions_by_path or not path))):
        message = f"the journal has no recorded change of {path or 'any file'}"
        raise AidokitError("BAD_INVOCATION", message, "`log --all` lists the recorded changes.")
    if revision is None:
        kind, number = "b", max(v[-1].entry.number for v in versions_by_path.values())
    else:
        kind, number = _parse_revision(journal, revision)
    turn_start = 0 if kind else _find_first_change(journal, number)
    selected_versions = {}
    for file_path, versions in versions_by_path.items():
        # A checkpoint may scan only the named files, so it can log an older edit during a turn.
        turn_entries = (
            v.entry.number
            for v in versions
            if v.change and v.change.turn == number and v.change.origin in TURN_ORIGINS
        )
        entry_number = number if kind else next(turn_entries, turn_start)
        selected_versions[file_path] = _select_version(versions, entry_number, kind != "c")
    return selected_versions


def find_version(journal: Journal, path: str, revision: str | None) -> RecordedVersion:
    """Return the version of the file `path` at `revision`, by default the previous version."""
    recorded_version = find_versions(journal, path, revision).get(path)
    if recorded_version is None:
        hint = "`log PATH` lists its files."
        raise AidokitError("BAD_INVOCATION", f"{path or '.'} is a directory", hint)
    return recorded_version


def read_version_content(journal: Journal, path: str, recorded_version: RecordedVersion) -> bytes:
    """Return the content of `recorded_version` of `path`, or raise an error that says why not."""
    version, checkpoint_id = recorded_version.version, recorded_version.checkpoint_id
    content = journal.store.read_content(version)
    if content is not None:
        return content
    if version is None:
        message = f"{path} did not exist at {checkpoint_id}"
    elif version.is_stored:
        message = f"the content of {path} at {checkpoint_id} is missing or damaged"
    else:
        message = f"the content of {path} at {checkpoint_id} was purged, pruned, or never stored"
    raise AidokitError("BAD_INVOCATION", message, "`log PATH` lists its other versions.")


def _parse_revision(journal: Journal, revision: str) -> tuple[str, int]:
    """Return the prefix of `revision`, which is empty for a turn, and its number."""
    if revision == CURRENT_REVISION:
        return "c", journal.state.last_entry_number
    match = _REVISION_PATTERN.fullmatch(revision)
    if not match:
        message = f"{revision!r} is neither a checkpoint id nor a turn number"
        raise AidokitError("BAD_INVOCATION", message, _REVISION_HINT)
    kind, number = match[1], int(match[2])
    if kind and revision != "b1" and not _has_entry(journal, number):
        message = f"checkpoint {revision} does not exist, or was pruned"
        raise AidokitError("BAD_INVOCATION", message, _REVISION_HINT)
    return kind, number


def _has_entry(journal: Journal, number: int) -> bool:
    numbers = (entry.number for entry in journal.iterate_entries() if entry.number <= number)
    return next(numbers, None) == number


def _find_first_change(journal: Journal, turn: int) -> int:
    """Return the number of the first entry with a change of `turn`, or else of its start."""
    start = find_turn_start(journal, turn)
    changes = History(journal, start.number).filter_by_origin(*TURN_ORIGINS)
    return next((change.number for change in changes if change.turn == turn), start.number)


def _select_version(
    versions: list[RecordedVersion], entry_number: int, is_before: bool
) -> RecordedVersion:
    """Return the item of `versions` that was current before or after the entry `entry_number`."""
    position = (entry_number, not is_before)
    earlier_versions = [v for v in versions if (v.entry.number, not v.is_before) <= position]
    return earlier_versions[-1] if earlier_versions else versions[0]
