"""Evaluate a tool call's file changes before it runs, querying git only where necessary."""

from __future__ import annotations

import os

from aidokit_watchdog.api import Change
from aidokit_watchdog.rules import kinds, version_bump
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state.workspace import REPORTS_DIRECTORY
from aidokit_watchdog.system import filesystem, globs, paths
from aidokit_watchdog.system.file_types import has_data_file_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from aidokit_watchdog.journal.authorship import Authorship
    from aidokit_watchdog.rules.write_permissions import WritePermissions

_MAX_LISTED_FILES = 2_000


def split_name_words(name: str) -> set[str]:
    """Split `name` into lowercase words: `Shop_test2.db` becomes shop, test2, test and db."""
    words = "".join(char if char.isalnum() else " " for char in name.lower()).split()
    return {*words, *(word.strip("0123456789") for word in words)}


def is_ignored_data_file(path: str) -> bool:
    """Return whether `path` is an existing data file of a type that is usually git-ignored."""
    return has_data_file_name(path) and os.path.isfile(path)


class FileChangeResult:
    """The `violations` of some file changes, and the project files that they would affect."""

    def __init__(self) -> None:
        self.violations: list[Violation] = []
        self.written_paths: list[str] = []
        self.removed_paths: list[str] = []
        self.deleted_paths: list[str] = []
        """The subset of `removed_paths` that is deleted rather than moved."""
        self.conflicted_paths: set[str] = set()


def check_file_changes(
    permissions: WritePermissions, changes: Iterable[Change], cwd: str
) -> FileChangeResult:
    """Evaluate `changes`, whose paths are relative to `cwd`, against `permissions`."""
    return _FileChangeChecker(permissions, cwd).check_changes(changes)


class _FileChangeChecker:
    """Accumulates one result, so that git is queried once for all of the changes."""

    def __init__(self, permissions: WritePermissions, cwd: str) -> None:
        self._result = FileChangeResult()
        self._permissions = permissions
        self._snapshot = permissions.snapshot
        self._workspace = permissions.snapshot.workspace
        self._matcher = permissions.matcher
        self._cwd = cwd
        self._cached_authorship: Authorship | None = None
        # By relative path. Each is dropped if its file is git-ignored or has a merge conflict.
        self._pending_violations: dict[str, Violation] = {}
        self._pending_deletions: list[tuple[str, Change]] = []

    def check_changes(self, changes: Iterable[Change]) -> FileChangeResult:
        """Evaluate each of `changes` and return the accumulated result."""
        for change in changes:
            self._check_change(change)
        self._check_pending_deletions()
        self._apply_git_exemptions()
        return self._result

    def _check_change(self, change: Change) -> None:
        if change.kind == "delete":
            self._check_deletion(
                self._resolve_path(change.path, change.selects is not None), change
            )
        elif change.kind == "move" and change.source:
            self._check_move(
                self._resolve_path(change.source, False), self._resolve_path(change.path), change
            )
        else:
            self._check_write(self._resolve_path(change.path), change)

    def _resolve_path(self, path: str, follow: bool = True) -> str:
        return paths.resolve_path(path, self._cwd, follow=follow)

    def _add_violation(self, violation: Violation | None) -> bool:
        """Record `violation` unless it is None, and return whether it was recorded."""
        if violation:
            self._result.violations.append(violation)
        return violation is not None

    def _check_write(self, path: str, change: Change) -> None:
        """Record the violations of writing to the absolute `path`."""
        relative_path = paths.get_relative_path(path, self._workspace.root)
        if relative_path and change.kind == "restore" and self._is_requested_revert(relative_path):
            return
        # A hook file can be a symlink to any path, so the unresolved path is checked too.
        unresolved_path = paths.get_relative_path(
            self._resolve_path(change.path, False), self._workspace.root
        )
        if (
            unresolved_path
            and unresolved_path != relative_path
            and self._add_violation(self._permissions.check_protected_path(unresolved_path))
        ):
            return
        source = self._resolve_path(change.source) if change.source else None
        if relative_path is None:
            if change.kind != "mkdir" or not os.path.isdir(path):
                self._add_violation(self._permissions.check_external_path(path))
        elif change.kind == "mkdir":
            self._add_violation(
                None
                if os.path.isdir(path)
                else self._permissions.check_protected_path(relative_path)
            )
        elif source and os.path.isdir(source) and not change.selects:
            for child_path in _list_files(source):
                self._check_file_write(f"{relative_path}/{child_path}".lstrip("/"), None)
        elif os.path.isdir(path) or change.selects:
            self._check_directory_write(relative_path, change)
        else:
            self._check_file_write(relative_path, change)

    def _check_directory_write(self, path: str, change: Change) -> None:
        """Record the violations of writing the files in the project directory at `path`."""
        if path and self._add_violation(self._permissions.check_protected_path(path)):
            return
        if change.kind == "format" and not change.selects:
            # The files that a formatter changes are known only after it has run.
            if not self._permissions.can_write_under(path):
                self._check_file_write(f"{path}/*".lstrip("/"), None)
            return
        descendant_glob = f"{path}/*/*".lstrip("/")
        if (
            path
            and not self._contains_protected_paths(path)
            and not self._permissions.check_scope(descendant_glob)
        ):
            return
        files = self._select_files(self._workspace.git.list_files([path]), path, change)
        for file in files:
            self._check_file_write(file, change if change.selects else None)
        if not files and not change.selects:
            self._check_file_write(f"{path}/*".lstrip("/"), None)

    def _check_file_write(self, path: str, change: Change | None) -> None:
        """Record the violations of writing the project file at `path`."""
        if path == ".git/info/exclude" and not self._permissions.records and _is_append(change):
            return  # with no task, `.gitignore` may be edited too
        if self._add_violation(self._permissions.check_protected_path(path)):
            return
        self._result.written_paths.append(path)
        scope_violation = self._permissions.check_scope(path)
        if scope_violation:
            self._pending_violations[path] = scope_violation
        is_manifest = version_bump.is_manifest(path)
        if (
            is_manifest
            and change
            and change.preview
            and not self._permissions.is_granted("bump", path)
        ):
            old_text = (filesystem.read_text(f"{self._workspace.root}/{path}") or "").replace(
                "\r\n", "\n"
            )
            if version_bump.is_version_changed(path, old_text, change.preview(old_text) or ""):
                self._result.violations.append(Violation(kinds.VERSION_BUMP, path))

    def _is_requested_revert(self, path: str) -> bool:
        """Return whether restoring `path` discards only changes that a blocker names."""
        snapshot = self._snapshot
        paths_to_revert = {
            file for blocker in snapshot.state.blockers.values() for file in blocker.paths_to_revert
        }
        if not any(self._matcher.is_within(file, path) for file in paths_to_revert):
            return False
        discarded_paths = [
            file
            for file in snapshot.workspace.git.get_status()
            if self._matcher.is_within(file, path)
        ]
        return all(
            file in paths_to_revert
            and self._authorship.has_only_agent_changes(f"{snapshot.workspace.root}/{file}")
            for file in discarded_paths
        )

    @property
    def _authorship(self) -> Authorship:
        if self._cached_authorship is None:
            from aidokit_watchdog.journal.access import read_journal
            from aidokit_watchdog.journal.authorship import Authorship

            self._cached_authorship = Authorship(
                read_journal(self._workspace), self._permissions.session or ""
            )
        return self._cached_authorship

    def _is_created_by_agent(self, path: str) -> bool:
        snapshot = self._snapshot
        return snapshot.task is not None and self._authorship.is_created_by_agent(
            f"{snapshot.workspace.root}/{path}"
        )

    def _check_move(self, source: str, target: str, change: Change) -> None:
        """Record the violations of moving `source` to `target`. A rename is not a deletion."""
        # `selects` matches paths under the source, so the target is checked without it.
        self._check_write(target, Change("write", change.path) if change.selects else change)
        old_path, new_path = (
            paths.get_relative_path(path, self._workspace.root) for path in (source, target)
        )
        is_rename = (
            old_path
            and new_path
            and not change.selects
            and not self._contains_protected_paths(old_path)
            and not self._matcher.is_within(new_path, REPORTS_DIRECTORY)
            and not self._workspace.git.find_ignored_paths([new_path])
        )
        if not (old_path and is_rename):
            self._check_deletion(source, change)
            return
        child_paths = (
            _list_files(source) if os.path.isdir(source) and not os.path.islink(source) else [""]
        )
        for path in (f"{old_path}/{file}".rstrip("/") for file in child_paths):
            if not self._add_violation(self._permissions.check_protected_path(path)):
                self._result.removed_paths.append(path)
                can_delete = self._permissions.is_granted(
                    "delete", path
                ) or self._is_created_by_agent(path)
                self._check_removal_permission(path, include_scope=not can_delete)

    def _check_removal_permission(self, path: str, *, include_scope: bool) -> bool:
        """Check the role, and the scope if `include_scope`. Return whether there is a violation."""
        if self._matcher.is_within(path, REPORTS_DIRECTORY):
            return False
        violation = (
            self._permissions.check_scope(path)
            if include_scope
            else self._permissions.check_role(path)
        )
        if violation:
            self._pending_violations[path] = violation
        return violation is not None

    def _check_deletion(self, path: str, change: Change) -> None:
        """Record the violations of deleting `path`, and queue the per-file checks."""
        root, target = self._workspace.root, path.removesuffix("/*") or "/"
        relative_path = paths.get_relative_path(path, root)
        critical_paths = (
            root,
            paths.get_home_directory(),
            self._workspace.git.get_common_directory() or root,
            f"{root}/.git",
        )
        if not change.selects and any(
            self._matcher.is_within(directory, target) for directory in critical_paths
        ):
            self._result.violations.append(Violation(kinds.DESTRUCTIVE, f"it deletes {target}"))
        if relative_path is None:
            self._add_violation(self._permissions.check_external_path(path))
        elif relative_path != ".git":
            is_protected = self._add_violation(
                self._permissions.check_protected_path(relative_path) if relative_path else None
            )
            if not is_protected and os.path.lexists(path):
                self._pending_deletions.append((relative_path, change))

    def _contains_protected_paths(self, directory: str) -> bool:
        """Return whether the literal prefix of a protected pattern is within `directory`."""
        prefixes = (
            globs.get_literal_prefix(pattern)
            for pattern in self._permissions.get_protected_patterns()
        )
        return any(self._matcher.is_within(prefix, directory) for prefix in prefixes)

    def _select_files(self, files: Iterable[str], directory: str, change: Change) -> list[str]:
        """Return the `files` in `directory` that `change` applies to."""
        contained_paths = [
            path for path in files if not directory or self._matcher.is_within(path, directory)
        ]
        if change.selects is None:
            return contained_paths
        # `selects` expects the directory as written in the command, with symlinks unresolved.
        path_argument = change.source if change.kind == "move" and change.source else change.path
        base_directory = paths.normalize_path(path_argument, self._cwd)
        return [
            path
            for path in contained_paths
            if change.selects(paths.normalize_path(f"./{path[len(directory) :]}", base_directory))
        ]

    def _check_pending_deletions(self) -> None:
        """Expand the queued deletions to files with one git query, and check each file."""
        if not self._pending_deletions:
            return
        git_files = self._workspace.git.list_files({path for path, _ in self._pending_deletions})
        protected_prefixes = [
            globs.get_literal_prefix(pattern)
            for pattern in self._permissions.get_protected_patterns()
        ]
        protected_files = [
            n for n in protected_prefixes if n and os.path.isfile(f"{self._workspace.root}/{n}")
        ]
        for target, change in self._pending_deletions:
            # A protected local settings file is ignored, so git does not list it.
            candidates = [target] if target in git_files else [*git_files, *protected_files]
            for path in self._select_files(candidates, target, change):
                self._check_file_deletion(path, git_files.get(path, False))
                if path in git_files and change.kind == "delete":
                    self._result.deleted_paths.append(path)

    def _check_file_deletion(self, path: str, is_tracked: bool) -> None:
        """Record the violations of deleting the project file at `path`."""
        if self._add_violation(self._permissions.check_protected_path(path)):
            return
        self._result.removed_paths.append(path)
        permissions = self._permissions
        can_delete = permissions.is_granted("delete", path) or permissions.is_generated(path)
        can_delete = can_delete or self._is_created_by_agent(path)
        needs_approval = (
            is_tracked
            and not can_delete
            and bool(permissions.records or self._snapshot.settings.install_config.is_strict)
        )
        if (
            not self._check_removal_permission(
                path, include_scope=not can_delete and not is_tracked
            )
            and needs_approval
        ):
            self._result.violations.append(Violation(kinds.DELETION, path))

    def _is_user_data_file(self, path: str) -> bool:
        """Return whether `path` is a data file that no agent created."""
        return is_ignored_data_file(
            f"{self._workspace.root}/{path}"
        ) and not self._is_created_by_agent(path)

    def _apply_git_exemptions(self) -> None:
        """Exempt ignored and conflicted files, and record the remaining pending violations."""
        pending_violations, git = self._pending_violations, self._workspace.git
        bumped_paths = {
            violation.subjects[0]
            for violation in self._result.violations
            if violation.rule == "version-bump"
        }
        ignored_paths = {
            path
            for path in git.find_ignored_paths({*pending_violations, *bumped_paths})
            if not self._is_user_data_file(path)
        }
        out_of_scope_paths = [
            path
            for path, violation in pending_violations.items()
            if violation.rule == "scope" and path not in ignored_paths
        ]
        self._result.conflicted_paths = git.find_conflicted_paths(
            {*out_of_scope_paths, *bumped_paths}
        )
        exempt_paths = ignored_paths | self._result.conflicted_paths
        self._result.violations = [
            violation
            for violation in self._result.violations
            if violation.rule != "version-bump" or violation.subjects[0] not in exempt_paths
        ]
        self._result.violations += [
            violation for path, violation in pending_violations.items() if path not in exempt_paths
        ]
        self._result.written_paths = [
            path for path in self._result.written_paths if path not in ignored_paths
        ]


def _is_append(change: Change | None) -> bool:
    """Return whether `change` preserves the existing text as a prefix of the new text."""
    return bool(change and change.preview and (change.preview("old\n") or "").startswith("old\n"))


def _list_files(directory: str) -> list[str]:
    """Return the relative paths of the files in `directory`, up to about `_MAX_LISTED_FILES`."""
    files: list[str] = []
    for parent, _, names in os.walk(directory):
        prefix = parent[len(directory) :].replace("\\", "/").strip("/")
        files += [f"{prefix}/{name}".lstrip("/") for name in names]
        if len(files) > _MAX_LISTED_FILES:
            break
    return files
