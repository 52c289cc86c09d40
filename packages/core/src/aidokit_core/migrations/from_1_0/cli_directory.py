"""Inspect a CLI's configuration directory in the 1.0 layout."""

import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Self, get_args

from aidokit_core.contract import VerbName
from aidokit_core.errors import AidokitError
from aidokit_core.migrations.context import MigrationContext
from aidokit_core.migrations.layout import LegacyLayout


def get_stem(path: str) -> str:
    """Return the file name of `path` up to the first dot: `intake` for `intake.prompt.md`."""
    return path.rpartition("/")[2].partition(".")[0]


class LegacyCliDirectory:
    """The files in one CLI's configuration directory, interpreted by its `LegacyLayout`."""

    def __init__(self, context: MigrationContext, layout: LegacyLayout) -> None:
        self.layout, self._context = layout, context
        tree = context.tree
        self.directory = tree.find_real_path(layout.engine) or layout.engine
        absolute_directory = tree.root / self.directory
        # Scan two levels only: 1.0 wrote nothing deeper, and a CLI may store checkouts there.
        entry_paths = (
            file.relative_to(tree.root).as_posix()
            for g in ("*", "*/*")
            for file in absolute_directory.glob(g)
        )
        self._entries = sorted(entry_paths)
        self.files = [
            p for p in self._entries if tree.find_real_path(p) == p and (tree.root / p).is_file()
        ]
        """The regular files. Symlinks are excluded, since their targets are not managed."""
        self.retired_paths = {
            *self.find_matching_files(pattern) for pattern in context.retire_patterns
        }

    @classmethod
    def find_all(
        cls, context: MigrationContext, adapter_names: Sequence[str]
    ) -> dict[str, Self | None]:
        """Map adapter names to directories, for `adapter_names` and adapters with 1.0 verb files.

        The value is None for an adapter without a `legacy` extension.
        """
        directories: dict[str, Self | None] = {}
        for adapter in (
            *map(context.registry.get_adapter, adapter_names),
            *context.registry.iter_loadable_first_party(),
        ):
            name, layout = adapter.manifest.name, adapter.extension("legacy")
            directory = cls(context, layout) if layout else None
            if name in adapter_names or (directory and len(directory.list_verb_files()) > 1):
                directories[name] = directory
        if not directories:
            choices = ", ".join(context.registry.adapters)
            hint = f"Add the line `adapter: NAME`, with one of: {choices}."
            raise AidokitError(
                "MIGRATION_FAILED", "it names no adapter", hint, path=".aido/adapter.md"
            )
        for name in (name for name, directory in directories.items() if directory is None):
            context.notes.append(f"{name}: it has no 1.0 layout, so remove its files manually.")
        return directories

    def find_matching_files(self, pattern: str) -> list[str]:
        """Return the files that match the glob `pattern`, or are in a directory that matches it."""
        glob = os.path.normpath(pattern).replace("\\", "/")
        return [p for p in self.files if fnmatchcase(p, glob) or fnmatchcase(p, f"{glob}/*")]

    def join_path(self, name: str) -> str:
        """Return the project-relative path of `name` in this directory."""
        return f"{self.directory}/{name}"

    def list_files_in(
        self, *subdirectories: str, stems: Collection[str] | None = None
    ) -> list[str]:
        """Return the files directly in `subdirectories`, filtered by `stems` unless it is None."""
        return [
            path
            for path in self.files
            if path.rpartition("/")[0] in map(self.join_path, subdirectories)
            if stems is None or get_stem(path) in stems
        ]

    def list_verb_files(self) -> list[str]:
        """Return the 1.0 verb files in the verb and skill directories."""
        subdirectories = (*self.layout.verb_folders, self.layout.skill_folder)
        return self.list_files_in(*subdirectories, stems=get_args(VerbName))

    def list_unhandled_paths(self) -> list[str]:
        """Return the paths that the migration does not handle, omitting scanned directories."""
        tree = self._context.tree
        handled_paths = {change.path for change in tree.list_changes()}
        handled_paths |= {
            self.join_path(name) for name in (*self.layout.hook_files, *self.layout.other_files)
        }
        return [
            path
            for path in self._entries
            if path not in handled_paths
            if not ((tree.root / path).is_dir() and path.rpartition("/")[0] == self.directory)
        ]
