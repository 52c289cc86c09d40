"""Determine from the journal which changes an agent may discard. Paths are absolute."""

from __future__ import annotations

import os
import time

from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.edit_index import read_edit_index
from aidokit_watchdog.journal.object_store import FileVersion, parse_version
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.revert import EditSequence, FileRevert
from aidokit_watchdog.system import filesystem, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_MAX_IDLE_SECONDS = 3600
"""The time without an event after which a session in a turn counts as killed."""


class Authorship:
    """The edits that the agent of `session` may discard without asking.

    These are its own, and those of sessions that have ended. A change during a check, a server or
    an unconfirmed call may be the user's, and is not included.
    """

    def __init__(self, journal: Journal, session: str) -> None:
        self._store, self._git = journal.store, journal.git
        self._active_sessions = _find_other_active_sessions(journal, session)
        self._edit_index = read_edit_index(journal)
        self._user_content_cache: dict[tuple[str, str], bool] = {}

    def is_created_by_agent(self, path: str) -> bool:
        """Return whether an agent created `path` and nobody else has modified it."""
        is_missing, sequences = False, self._list_sequences(path)
        if sequences:
            for _, version in self._revert_edits(self._store.add_file(path), sequences):
                is_missing = version is None
        return is_missing

    def has_only_agent_changes(self, path: str, base: str = "HEAD") -> bool:
        """Return whether agents made all changes to `path` since the commit `base`."""
        current_version = self._store.add_file(path)
        return self._reaches_base(base, path, current_version, self._list_sequences(path))

    def is_disposable_version(self, path: str, content: bytes, base: str) -> bool:
        """Return whether dropping the stashed `content` of `path` loses no user changes.

        That holds if it equals the file on disk, or has only agent changes since the commit `base`.
        """
        if filesystem.read_bytes(path) == content:
            return True
        return self._is_agent_version(path, self._store.add_blob(content), base)

    def _is_agent_version(self, path: str, blob_id: str, base: str) -> bool:
        """Return whether agent edits alone led from the commit `base` to `blob_id` at `path`."""
        sequences = self._list_sequences(path)
        for sequence_index, versions in enumerate(sequences):
            for version_index, version in enumerate(versions):
                if version_index and version.endswith(blob_id):
                    older_sequences = [*sequences[:sequence_index], versions[: version_index + 1]]
                    return self._reaches_base(base, path, parse_version(version), older_sequences)
        return False

    def _has_user_content(self, source_path: str, version: str) -> bool:
        """Return whether the moved `version` of the journal's `source_path` may be the user's."""
        if (source_path, version) not in self._user_content_cache:
            self._user_content_cache[source_path, version] = True  # ends a cycle of renames
            blob_id = version.rpartition(" ")[2]
            is_outside = os.path.isabs(source_path)
            content = None if is_outside else self._git.read_file_at("HEAD", source_path)
            self._user_content_cache[source_path, version] = not is_outside and not (
                (content is not None and self._store.add_blob(content) == blob_id)
                or self._is_agent_version(f"{self._git.root}/{source_path}", blob_id, "HEAD")
            )
        return self._user_content_cache[source_path, version]

    def _get_journal_path(self, path: str) -> str:
        return self._store.get_canonical_path(paths.get_relative_path(path, self._git.root) or "")

    def _list_sequences(self, path: str) -> list[list[str]]:
        """Return the discardable edits of `path`, as in `EditIndex.list_sequences`.

        Moving the user's content to `path` does not count as creating it.
        """
        journal_path = self._get_journal_path(path)
        sources = self._edit_index.sources_by_path.get(journal_path, {})
        user_versions = {v for v, source in sources.items() if self._has_user_content(source, v)}
        sequences = (
            [v for v, following in zip(s, [*s[1:], ""]) if v or following not in user_versions]
            for s in self._edit_index.list_sequences(journal_path, self._active_sessions)
        )
        return [versions for versions in sequences if versions[1:]]

    def _revert_edits(
        self, version: FileVersion | None, sequences: list[list[str]], base_blob_id: str = ""
    ) -> Iterator[tuple[FileEdit, FileVersion | None]]:
        """Yield the edits of `sequences`, newest first, and `version` after each is reverted too.

        Stop at a conflict. No edit skips a version that has `base_blob_id`.
        """
        for versions in reversed(sequences):
            for edit in _combine_edits(
                versions, (base_blob_id, version.blob_id if version else "")
            ):
                revert = FileRevert(self._store, version, [EditSequence(edit, 0)])
                if revert.conflict_reason:
                    return
                version = revert.target_version
                yield edit, version

    def _reaches_base(
        self, base: str, path: str, version: FileVersion | None, sequences: list[list[str]]
    ) -> bool:
        """Return whether reverting `sequences` from `version` deletes `path`, or gives its `base`.

        Intermediate versions are compared too, because a commit may lie between any two edits.
        """
        if not sequences:
            return False
        if "" in sequences[-1][:-1] and parse_version(sequences[-1][-1]) == version:
            return True  # an agent created the file, so git need not run
        content = self._git.read_file_at(base, self._get_journal_path(path))
        base_blob_id = "" if content is None else self._store.add_blob(content)
        for edit, previous_version in self._revert_edits(version, sequences, base_blob_id):
            if previous_version is None or previous_version.blob_id == base_blob_id:
                return True
            if edit.before and edit.before.blob_id == base_blob_id:
                break  # the file was clean before this edit, so older edits are irrelevant
        return False


def _combine_edits(versions: list[str], blob_ids: Iterable[str]) -> Iterator[FileEdit]:
    """Yield the fewest edits that connect the serialized `versions`, newest first.

    They skip no deletion, no creation, and no version that has one of `blob_ids`.
    """
    suffixes, after = tuple(filter(None, blob_ids)), versions[-1]
    for index in range(len(versions) - 2, -1, -1):
        before = versions[index]
        if not (index and before and versions[index - 1]) or before.endswith(suffixes):
            yield FileEdit(parse_version(before), parse_version(after))
            after = before


def _find_other_active_sessions(journal: Journal, session: str) -> set[str]:
    """Return the other sessions that are in a turn, or had an event since `session` started.

    The hooks receive no event when a session ends, so the end is inferred from these two facts.
    """
    sessions, now = journal.state.sessions, time.time()
    started_at = sessions[session].started_at if session in sessions else now
    return {
        name
        for name, other in sessions.items()
        if name != session
        and (
            other.last_event_at > started_at
            or (other.is_in_turn and now - other.last_event_at < _MAX_IDLE_SECONDS)
        )
    }
