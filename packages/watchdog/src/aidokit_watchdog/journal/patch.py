"""Render edits as a git diff, using a temporary repository."""

from __future__ import annotations

import os
import tempfile

from aidokit_watchdog.journal import git_objects
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.object_store import FileVersion, ObjectStore
from aidokit_watchdog.journal.store_index import UPDATE_INDEX_ARGUMENTS, format_index_info
from aidokit_watchdog.system import git


class Patch:
    """A context manager that writes the versions before and after `edits` as two git trees.

    With `borrows_blobs`, git reads from `source_store`, which is faster than copying. That exposes
    private files too, so it must not be combined with a pager or an external diff program.
    """

    def __init__(
        self, source_store: ObjectStore, edits: dict[str, FileEdit], *, borrows_blobs: bool = False
    ) -> None:
        self._source_store, self._borrows_blobs = source_store, borrows_blobs
        source_store.prefetch_blobs(
            version for edit in edits.values() for version in (edit.before, edit.after)
        )
        self.unstored_paths = [
            path
            for path, edit in edits.items()
            if any(
                version and source_store.get_prefetched_content(version) is None
                for version in (edit.before, edit.after)
            )
        ]
        self._edits = {path: edits[path] for path in edits.keys() - self.unstored_paths}

    def __enter__(self) -> Patch:
        self._temp_directory = tempfile.TemporaryDirectory()
        self._store = ObjectStore(
            self._temp_directory.name, self._source_store.repository, writable=True
        )
        self._store.create_repository()
        if self._borrows_blobs:
            env = {**self._source_store.env, **self._store.env}  # with the source's alternates
            self._store.env = git_objects.add_alternate(env, self._source_store.directory)
        self._store.env["GIT_WORK_TREE"] = self._source_store.repository.root
        self.environment = {**git.build_environment(), **self._store.env}
        self._tree_ids = [
            self._write_tree({path: edit.before for path, edit in self._edits.items()}),
            self._write_tree({path: edit.after for path, edit in self._edits.items()}),
        ]
        return self

    def __exit__(self, *_: object) -> None:
        self._temp_directory.cleanup()

    def _write_tree(self, versions: dict[str, FileVersion | None]) -> str:
        for version in filter(None, versions.values()):
            if not self._borrows_blobs or self._source_store.is_unwritten(version.blob_id):
                self._store.add_blob(self._source_store.get_prefetched_content(version) or b"")
        self._store.flush()
        self._store.run_git(*UPDATE_INDEX_ARGUMENTS, stdin=format_index_info(versions))
        return self._store.run_git("write-tree").decode().strip()

    def build_diff_command(self, *diff_options: str) -> list[str]:
        """Return the `git diff` argv, with the repository's color, pager and diff settings."""
        key_pattern = r"^(color|pager|diff)\.|^core\.pager$"
        config_output = (
            self._source_store.repository.try_run(
                "config", "--local", "-z", "--get-regexp", key_pattern
            )
            or b""
        )
        settings = [
            record.replace("\n", "=", 1) for record in os.fsdecode(config_output).split("\0")[:-1]
        ]
        options = [argument for setting in settings for argument in ("-c", setting)]
        return [
            "git",
            "-C",
            self._source_store.repository.root,
            *options,
            "diff",
            "-M",
            *diff_options,
            *self._tree_ids,
        ]

    def count_lines(self) -> dict[str, tuple[int, int]]:
        """Return the numbers of added and removed lines of each text file, by path."""
        output = self._store.run_git("diff-tree", "-r", "-z", "--numstat", *self._tree_ids)
        records = (record.split("\t", 2) for record in os.fsdecode(output).split("\0")[:-1])
        return {
            path: (int(added), int(removed)) for added, removed, path in records if added != "-"
        }

    def render_diff(self, *options: str) -> bytes:
        """Return the patch text, passing `options` to `git diff-tree`."""
        return self._store.run_git("diff-tree", "-r", "-M", "--patch", *options, *self._tree_ids)
