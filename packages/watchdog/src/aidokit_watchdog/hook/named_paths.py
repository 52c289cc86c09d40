"""List the paths that a call names for writing or deletion, inside the project or outside."""

from __future__ import annotations

import os

from aidokit_watchdog.system import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from aidokit_watchdog.api import Change
    from aidokit_watchdog.rules.write_permissions import WritePermissions

MAX_EXPANDED_FILES = 1_000


class NamedPaths:
    """The `paths` that `changes` write or delete, and the `removed_paths` among them.

    A path is relative to the project's root, or absolute if it is outside the project.
    """

    def __init__(self, permissions: WritePermissions, changes: Iterable[Change], cwd: str) -> None:
        self._permissions, self._root = permissions, permissions.snapshot.workspace.root
        self.paths: list[str] = []
        self.removed_paths: list[str] = []
        self.truncated_directories: list[str] = []
        """The outside directories of which `paths` has only the first `MAX_EXPANDED_FILES`."""
        for change in changes:
            if change.kind != "mkdir":
                self._add_change(change, cwd)

    def _add_change(self, change: Change, cwd: str) -> None:
        is_deletion = change.kind == "delete"
        target = paths.resolve_path(change.path, cwd, follow=not is_deletion)
        source = change.source and paths.resolve_path(change.source, cwd, follow=False)
        if source and change.kind == "move":
            self._add_path(source, source, change, is_removed=True)
        self._add_path(target, source or target, change, is_removed=is_deletion)
        # `sed -i`, `mv` and `ln` replace a symlink, where a redirection writes through it.
        if not is_deletion and os.path.islink(paths.normalize_path(change.path, cwd)):
            link_path = paths.resolve_path(change.path, cwd, follow=False)
            self._add_path(link_path, link_path, change, is_removed=False)

    def _add_path(self, path: str, template: str, change: Change, *, is_removed: bool) -> None:
        """Add `path`. Outside the project, add a path under it for each file under `template`."""
        relative_path = paths.get_relative_path(path, self._root)
        is_directory = os.path.isdir(template) and not os.path.islink(template)
        if relative_path is not None:  # a checkpoint scans the project's directories
            is_whole = not is_directory or (is_removed and not change.selects)
            named_paths = [relative_path] if relative_path and is_whole else []
        elif not self._is_recorded_outside(path):
            named_paths = []
        elif not is_directory:
            named_paths = [path]
        elif is_removed or change.source or change.selects:
            names = self._list_selected_files(template, change)
            named_paths = [f"{path}/{name}" for name in names[:MAX_EXPANDED_FILES]]
            self.truncated_directories += [path] if len(names) > MAX_EXPANDED_FILES else []
        else:
            named_paths = []  # a program writes unknown files in it, as `tar -C ~` does
        self.paths += named_paths
        self.removed_paths += named_paths if is_removed else []

    def _is_recorded_outside(self, path: str) -> bool:
        """Return False for a device, a temporary file, and an agent CLI's own notes."""
        permissions = self._permissions
        patterns = permissions.snapshot.settings.install_config.housekeeping_patterns
        return not (
            paths.is_device(path)
            or paths.is_temporary(path, self._root)
            or permissions.matcher.matches_patterns(patterns, permissions.format_path(path))
        )

    def _list_selected_files(self, directory: str, change: Change) -> list[str]:
        """Return the relative paths of the files under `directory` that `change` affects."""
        from aidokit_watchdog.rules.secrets.search_matches import walk_directory

        install_config = self._permissions.snapshot.settings.install_config
        is_regenerable = install_config.regenerable_directories.matches_name
        if is_regenerable(os.path.basename(directory)):
            return []
        return [
            name
            for name in walk_directory(directory, is_regenerable)
            if not change.selects or change.selects(f"{directory}/{name}")
        ]
