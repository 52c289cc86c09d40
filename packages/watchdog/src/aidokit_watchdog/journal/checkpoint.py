"""Detect work tree changes since the last checkpoint, with one `git status`.

The journal's index holds most files. Files changed since it was written are listed in
`IndexState.recent_files`, and are flushed to the index when they exceed `_MAX_RECENT_FILES`.
"""

from __future__ import annotations

import os
import time

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal import excludes
from aidokit_watchdog.journal.object_store import (
    MAX_BUFFERED_BYTES,
    MAX_FILE_BYTES,
    FileVersion,
    parse_version,
    serialize_version,
)
from aidokit_watchdog.journal.store_index import StoreIndex
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import filesystem, globs
from aidokit_watchdog.system.formatting import format_truncated_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from aidokit_watchdog.journal.object_store import ObjectStore

EXCLUDED_PREFIXES = (
    ".aido/run/",
    ".aido/tasks/",
    "agent-artifacts/monitoring/",
    "agent-artifacts/blockers/",
)
"""The paths of the watchdog's records, which an undo must not revert."""
MAX_CHECKPOINT_BYTES = 400_000_000
MAX_CHECKPOINT_SECONDS = 25
"""The time limit of a checkpoint, set below the CLIs' hook timeout of one minute.

Past this limit or `MAX_CHECKPOINT_BYTES`, a file's changes are detected but not stored. Later
checkpoints store the files that the time limit deferred.
"""
_MAX_RECENT_FILES = 200


class FileEdit:
    """The versions of a file before and after a change. None means that it does not exist.

    `is_private` marks an ignored or outside file, whose content must never reach a model.
    """

    __slots__ = ("after", "before", "is_private")

    def __init__(
        self, before: FileVersion | None, after: FileVersion | None, is_private: bool = False
    ) -> None:
        self.before, self.after, self.is_private = before, after, is_private

    @property
    def status(self) -> str:
        """The git status letter: A for added, D for deleted, M for modified."""
        return "A" if self.before is None else "D" if self.after is None else "M"


class IndexState(JsonRecord):
    """The stored state of the journal's index."""

    KEYS = {
        "is_indexed": "is_indexed",
        "recent_files": "recent",
        "new_paths": "new_names",
        "ignore_rules_signature": "ignore_rules",
        "borrowed_commit": "borrowed_commit",
        "is_incomplete": "is_incomplete",
    }

    def __init__(self) -> None:
        self.is_indexed = False
        self.recent_files: dict[str, list[str]] = {}
        """The stat signature and the version of each file at its last scan, by path."""
        self.new_paths: list[str] = []
        """On a case-insensitive file system, paths that are in the index under no other case."""
        self.ignore_rules_signature = ""
        """A signature that changes when a `.gitignore` or `info/exclude` does."""
        self.borrowed_commit = ""
        """The user's commit that holds the borrowed blobs, or "" if none is borrowed."""
        self.is_incomplete = False
        """Whether the last scan of the tree reached its deadline."""


class WorkTreeScanner:
    """A scanner that compares the work tree with the last recorded versions."""

    def __init__(self, store: ObjectStore, index_state: IndexState) -> None:
        self._store, self._index_state = store, index_state
        self._index = StoreIndex(store)
        # Without the index, git would list every file as new.
        index_state.is_indexed = index_state.is_indexed and os.path.exists(self._index.path)
        self._notices: list[str] = []
        self._oversized_paths: list[str] = []
        self.paths_to_index: list[str] | None = None
        self._paths_to_unindex: list[str] = []

    @property
    def private_roots(self) -> list[str]:
        """The ignored paths and nested repositories that the last `scan_tree` skipped."""
        return self._index.skipped_paths

    @property
    def newly_ignored_paths(self) -> list[str]:
        """The indexed files that the last `scan_tree` found ignored, and will not scan again."""
        return self._paths_to_unindex

    def has_cached_versions(self, paths: Iterable[str]) -> bool:
        """Return whether all `paths` are in `IndexState.recent_files`."""
        return all(path in self._index_state.recent_files for path in paths)

    def scan_files(self, paths: Collection[str]) -> dict[str, FileEdit]:
        """Return the edits to `paths`. A path that was never recorded yields no edit."""
        recent_files = self._index_state.recent_files
        previous = {
            path: parse_version(recent_files[path][1]) for path in paths if path in recent_files
        }
        canonical_paths = {path: self._store.get_canonical_path(path) for path in paths}
        uncached_paths = {p for p in paths if p not in previous and canonical_paths[p] == p}
        if uncached_paths and self._index_state.is_indexed:
            previous.update(self._index.read_outdated_versions(uncached_paths))
        # A file renamed to another case is new under its new path.
        for path in list(previous):
            previous.setdefault(
                canonical_paths[path],
                parse_version(recent_files.get(canonical_paths[path], ["", ""])[1]),
            )
        current = {path: self._snapshot_file(path) for path in {*paths, *canonical_paths.values()}}
        edits = self._compare_versions(previous, current)
        if self._index_state.borrowed_commit:
            blob_ids = {
                p: e.before.blob_id for p, e in edits.items() if e.before and p in uncached_paths
            }
            self._copy_borrowed_blobs(blob_ids, False, 0)
        return edits

    def scan_tree(self, forced_paths: Collection[str], has_head_moved: bool) -> dict[str, FileEdit]:
        """Return the edits to all files that git does not ignore, and to `forced_paths`."""
        state, deadline = self._index_state, time.monotonic() + MAX_CHECKPOINT_SECONDS
        indexed_versions = self._diff_or_rebuild_index()
        is_first_scan, cached_paths = not state.is_indexed, set(state.recent_files)
        previous = {
            **indexed_versions,
            **{path: parse_version(cached[1]) for path, cached in state.recent_files.items()},
        }
        tracked_paths: set[str] = set()
        if self._detect_ignore_rule_change(previous) or is_first_scan or has_head_moved:
            tracked_paths, self._paths_to_unindex = self._compare_with_user_index()
        forced_paths = {self._store.get_canonical_path(path) for path in forced_paths}
        current = self._snapshot_files({*previous, *tracked_paths, *forced_paths}, deadline)
        edits = self._compare_versions(previous, current)
        if state.borrowed_commit and not is_first_scan:
            blob_ids = {
                p: e.before.blob_id for p, e in edits.items() if e.before and p not in cached_paths
            }
            self._copy_borrowed_blobs(blob_ids, has_head_moved, deadline)
        retained_paths = {*indexed_versions, *tracked_paths, *forced_paths}
        state.recent_files = {
            path: cached for path, cached in state.recent_files.items() if path in retained_paths
        }
        indexable_paths = [
            p for p in state.recent_files if p not in forced_paths and _is_indexable(current[p])
        ]
        is_flush_due = (
            is_first_scan
            or tracked_paths
            or self._paths_to_unindex
            or self._index.is_head_stale
            or len(indexable_paths) > _MAX_RECENT_FILES
        )
        self.paths_to_index = indexable_paths if is_flush_due else None
        # Only files named by an edit call have a previous version.
        if is_first_scan:
            return {path: edit for path, edit in edits.items() if path in cached_paths}
        return self._drop_previously_ignored(edits)

    def flush_to_index(self) -> None:
        """Move recent files into the index. Call it after `IndexState.recent_files` is saved."""
        recent_files = self._index_state.recent_files
        versions = {
            p: parse_version(recent_files[p][1])
            for p in self.paths_to_index or ()
            if p in recent_files
        }
        versions = {path: version for path, version in versions.items() if _is_indexable(version)}
        versions.update(dict.fromkeys(self._paths_to_unindex))
        self.paths_to_index, self._paths_to_unindex = None, []
        self._index.update_versions(versions)
        for path in versions:
            recent_files.pop(path, None)
        self._index_state.is_indexed = True

    def take_notices(self) -> list[str]:
        """Return and clear the messages for the user about limits that applied, and damage."""
        notices, paths = self._notices, sorted(self._oversized_paths)
        self._notices, self._oversized_paths = [], []
        if paths:
            notices.append(
                f"Not stored, so undo cannot restore the content: {format_truncated_list(paths)}. "
                f"The limits are {MAX_FILE_BYTES // 10**6} MB per file and "
                f"{MAX_CHECKPOINT_BYTES // 10**6} MB per checkpoint."
            )
        return notices

    def _compare_versions(
        self, previous: dict[str, FileVersion | None], current: dict[str, FileVersion | None]
    ) -> dict[str, FileEdit]:
        """Return the edits from `previous` to `current`. Storing a deferred file is not an edit."""

        def is_unchanged(path: str, before: FileVersion | None) -> bool:
            if before == current[path] or before is None or before.is_stored:
                return before == current[path]
            return before == self._store.add_file(self._store.get_absolute_path(path), -1)

        return {p: FileEdit(v, current[p]) for p, v in previous.items() if not is_unchanged(p, v)}

    def _copy_borrowed_blobs(
        self, blob_ids: dict[str, str], has_head_moved: bool, deadline: float
    ) -> None:
        """Copy the replaced `blob_ids`, by path, and the borrowed blobs that HEAD lacks."""
        if not (blob_ids or has_head_moved):
            return
        from aidokit_watchdog.journal import borrowing

        state, store = self._index_state, self._store
        if missing_ids := borrowing.copy_borrowed_blobs(store, blob_ids.values()):
            names = format_truncated_list(sorted(p for p in blob_ids if blob_ids[p] in missing_ids))
            self._notices.append(
                f"Neither the journal nor the git repository has the previous content of {names}."
            )
        if has_head_moved and store.is_writable:
            head = store.repository.get_head()
            if borrowing.store_uncommitted_blobs(
                store, self._index, state.borrowed_commit, head or "HEAD", deadline
            ):
                state.borrowed_commit = head or state.borrowed_commit

    def _diff_or_rebuild_index(self) -> dict[str, FileVersion | None]:
        """Return `_diff_against_index()`. Damage is repaired, provided git itself works."""
        state, store = self._index_state, self._store
        if state.is_indexed:
            try:
                return self._diff_against_index()
            except AidokitError:
                if not (store.is_writable and store.repository.try_run("status", "-buno")):
                    raise
            self._index.repair_repository()
            try:
                return self._diff_against_index()
            except AidokitError:
                self._notices.append(
                    "The journal's index was damaged and has been rebuilt. Changes since the "
                    "previous checkpoint may be missing."
                )
        from aidokit_watchdog.journal.borrowing import borrow_clean_files

        state.is_indexed = False
        self._index.clear()
        state.borrowed_commit = borrow_clean_files(store, self._index)
        return self._diff_against_index()

    def _diff_against_index(self) -> dict[str, FileVersion | None]:
        """Return the indexed version of each file that differs from the journal's index."""
        versions = {
            path: version
            for path, version in self._index.diff_work_tree().items()
            if not path.startswith(EXCLUDED_PREFIXES)
        }
        ignores_case = self._store.repository.matcher.ignores_case
        return self._add_case_renames(versions) if ignores_case else versions

    def _add_case_renames(
        self, versions: dict[str, FileVersion | None]
    ) -> dict[str, FileVersion | None]:
        """Add the old paths of case-only renames to `versions`, and drop ignored paths.

        The journal's git is case-sensitive: it lists the new path as untracked, still finds the old
        path, and matches ignore rules more strictly than the user's git.
        """
        new_paths = {path for path, version in versions.items() if version is None}
        unchecked_paths = new_paths.difference(self._index_state.new_paths)
        ignored_paths = excludes.find_ignored_paths(self._store.repository, unchecked_paths)
        by_folded_path = {globs.fold_case(path): path for path in unchecked_paths - ignored_paths}
        for path, version in self._index.read_versions().items() if by_folded_path else ():
            if new_path := by_folded_path.get(globs.fold_case(path)):
                versions[path] = version
                new_paths.discard(new_path)
        self._index_state.new_paths = sorted(new_paths - ignored_paths)[:_MAX_RECENT_FILES]
        return {path: version for path, version in versions.items() if path not in ignored_paths}

    def _detect_ignore_rule_change(self, changed_paths: Iterable[str]) -> bool:
        """Update the signature of the ignore rules, and return whether it changed."""
        ignore_files = [
            self._store.get_absolute_path(path)
            for path in changed_paths
            if path.endswith(".gitignore")
        ]
        signature = ",".join(
            map(
                filesystem.get_stat_signature,
                [*sorted(ignore_files), f"{self._store.directory}/info/exclude"],
            )
        )
        previous, self._index_state.ignore_rules_signature = (
            self._index_state.ignore_rules_signature,
            signature,
        )
        return signature != previous

    def _compare_with_user_index(self) -> tuple[set[str], list[str]]:
        """Return the ignored paths that only the user's index has, and only the journal's.

        The former are tracked, so they must be recorded. The latter would otherwise stay in the
        journal's index permanently.
        """
        store, skipped_paths = self._store, set(self._index.skipped_paths)
        user_paths, indexed_paths = (
            set(store.repository.run_null_separated("ls-files", "-z", env=env))
            for env in ({}, store.env)
        )
        unindexed_paths = set(map(store.get_canonical_path, user_paths - indexed_paths))
        tracked_paths = {
            path
            for path in unindexed_paths
            if _is_skipped(path, skipped_paths) and not path.startswith(EXCLUDED_PREFIXES)
        }
        # `git check-ignore` fails for a path with a symlinked parent.
        untracked_paths = [
            path
            for path in indexed_paths - user_paths - unindexed_paths
            if not store.is_alias(store.get_absolute_path(path))
        ]
        return tracked_paths, sorted(self._filter_ignored(untracked_paths))

    def _filter_ignored(self, paths: Collection[str], work_tree: str = "") -> list[str]:
        """Return the `paths` that the journal's git ignores. `work_tree` replaces the project's."""
        if not paths:
            return []
        store = self._store
        env = {**store.env, "GIT_WORK_TREE": work_tree} if work_tree else store.env
        arguments = ("-C", work_tree or ".", "check-ignore", "-z", "--no-index", "--stdin")
        stdin = b"".join(os.fsencode(f"./{path}\0") for path in paths)
        output = store.repository.run_unchecked(*arguments, stdin=stdin, env=env)[1]
        return [path[2:] for path in os.fsdecode(output).split("\0")[:-1]]

    def _snapshot_files(
        self, paths: Collection[str], deadline: float
    ) -> dict[str, FileVersion | None]:
        """Return the current versions of `paths`, storing contents within the checkpoint limits."""
        state, versions, sizes = self._index_state, {}, {}
        for path in paths:
            signature, cached = self._get_signature(path), state.recent_files.get(path)
            if cached and signature and cached[0] == signature:
                versions[path] = parse_version(cached[1])
            else:
                sizes[path] = _parse_size(signature)
        remaining_bytes, deferred_count = MAX_CHECKPOINT_BYTES, 0
        for path in self._sort_by_priority(sizes):
            # Deferring a file with a stored version would log a change that may not exist.
            if time.monotonic() > deadline and sizes[path] and not self._has_stored_version(path):
                versions[path] = self._store.add_file(self._store.get_absolute_path(path), 0)
                state.recent_files[path] = ["", serialize_version(versions[path])]
                deferred_count += 1
                continue
            version = versions[path] = self._snapshot_file(
                path, min(remaining_bytes, MAX_FILE_BYTES)
            )
            remaining_bytes -= sizes[path] if version and version.is_stored else 0
        if deferred_count and not state.is_incomplete:
            self._notices.append(
                f"A checkpoint is incomplete: it reached its {MAX_CHECKPOINT_SECONDS}-second limit "
                f"with {deferred_count:,} of its files unstored. Later checkpoints store them."
            )
        state.is_incomplete = bool(deferred_count)
        return versions

    def _sort_by_priority(self, sizes: dict[str, int]) -> list[str]:
        """Return the paths of `sizes`, smallest first, and uncommitted first if there are many."""
        uncommitted_paths: Collection[str] = ()
        if len(sizes) > _MAX_RECENT_FILES or sum(sizes.values()) > MAX_BUFFERED_BYTES:
            uncommitted_paths = self._store.repository.get_status()  # git has no copy of these
        return sorted(sizes, key=lambda path: (path not in uncommitted_paths, sizes[path]))

    def _has_stored_version(self, path: str) -> bool:
        cached = self._index_state.recent_files.get(path)
        version = parse_version(cached[1]) if cached else None
        return version is not None and version.is_stored

    def _get_signature(self, path: str) -> str:
        absolute_path = self._store.get_absolute_path(path)
        is_alias = self._store.is_alias(absolute_path)
        return "" if is_alias else filesystem.get_stat_signature(absolute_path)

    def _snapshot_file(self, path: str, max_bytes: int = MAX_FILE_BYTES) -> FileVersion | None:
        """Return the current version of `path`, and cache it with its stat signature."""
        recent_files, signature = self._index_state.recent_files, self._get_signature(path)
        cached_signature, cached_version = recent_files.get(path, ("", ""))
        has_stored_version = self._has_stored_version(path)
        if signature and cached_signature == signature and has_stored_version:
            return parse_version(cached_version)
        version = self._store.add_file(self._store.get_absolute_path(path), max_bytes)
        if version and not version.is_stored:
            is_cacheable = _parse_size(signature) > max_bytes  # an unreadable file is retried
            is_reported = cached_signature and cached_version and not has_stored_version
            if is_cacheable and not is_reported:
                self._oversized_paths.append(path)
        else:
            is_cacheable = filesystem.is_signature_stable(signature)
        recent_files[path] = [signature if is_cacheable else "", serialize_version(version)]
        return version

    def _drop_previously_ignored(self, edits: dict[str, FileEdit]) -> dict[str, FileEdit]:
        """Remove from `edits` the added files that the previous `.gitignore` files matched.

        They appear new only because the ignore rules changed.
        """
        ignore_files = {
            p: e.before for p, e in edits.items() if p.rpartition("/")[2] == ".gitignore"
        }
        new_paths = [path for path, edit in edits.items() if edit.before is None]
        if not (new_paths and any(ignore_files.values())):
            return edits
        import tempfile

        with tempfile.TemporaryDirectory() as directory:
            for path, version in ignore_files.items():
                filesystem.write_atomically(
                    f"{directory}/{path}", self._store.read_content(version) or b""
                )
            for path in self._filter_ignored(new_paths, directory):
                del edits[path]
        return edits


def _is_skipped(path: str, skipped_paths: set[str]) -> bool:
    """Return whether `skipped_paths` has `path`, or one of its parents with a trailing slash."""
    while path and path not in skipped_paths:
        path = path[: path.rfind("/", 0, -1) + 1]
    return bool(path)


def _parse_size(signature: str) -> int:
    return int(signature.partition(" ")[0] or 0)


def _is_indexable(version: FileVersion | None) -> bool:
    return version is None or version.is_stored
