"""Compute all changes of a setup command without writing to the disk."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from aidokit_core.adapter.watchdog_files import LAUNCHER_PATH, SOURCE_BUNDLE_PATH, is_dialect
from aidokit_core.contract import EmittedFile, ShellCommand, SyncFileEntry
from aidokit_core.errors import AidokitError
from aidokit_core.install import local_mode, lock, ownership
from aidokit_core.install.lock import InstallLock, LockRecord, compute_digest
from aidokit_core.install.overlay_tree import OverlayTree, PlannedFileChange, get_parent_directories
from aidokit_core.install.reconcile import ReconcileResult, reconcile_file, remove_managed_content
from aidokit_core.merge.text import format_unified_diff
from aidokit_watchdog.service import Git
lazy from aidokit_watchdog.service import format_truncated_list

CONFLICT_SUFFIX = ".aidokit-new"
REPLACED_DIRECTORY = ".aido/run/replaced"
RESTORE_HINT = "`aidokit sync --apply --restore` restores them; `sync --apply` leaves them deleted."
_LOCK_PATHS = (lock.LOCK_PATH, lock.LOCAL_LOCK_PATH)


@dataclass
class InstallPlan:
    """The planned result of a setup command.

    `tree` holds the changes, `entries` each path's status, and `notes` the messages for the user.
    """

    tree: OverlayTree
    entries: list[SyncFileEntry] = field(default_factory=list)
    owners: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    commands: list[ShellCommand] = field(default_factory=list)
    removable_directories: set[str] = field(default_factory=set)
    """Managed directories to remove if they become empty."""
    local_paths: set[str] = field(default_factory=set)
    """Paths that git ignores, and that therefore differ between checkouts."""
    next_steps: list[str] = field(default_factory=list)
    deleted_paths: list[str] = field(default_factory=list)
    """Managed files and blocks that were deleted and are not recreated."""
    local_only_adapters: list[str] = field(default_factory=list)
    """The adapters whose hooks a clone will lack."""
    exclude_patterns: set[str] | None = None
    """The git exclude patterns of a private setup, or None to leave them unchanged."""

    @property
    def changes(self) -> list[PlannedFileChange]:
        return self.tree.list_changes()

    @property
    def is_up_to_date(self) -> bool:
        """Whether the plan has no conflicts and changes only paths in `local_paths`."""
        return not self.conflicts and all(c.path in self.local_paths for c in self.changes)

    def as_json(self) -> dict[str, Any]:
        """Return the plan as the JSON object that `--json` prints."""
        return {
            "root": str(self.tree.root),
            "changes": [{"path": change.path, "action": change.action} for change in self.changes],
            "files": [entry.as_json() for entry in self.entries],
            "conflicts": self.conflicts,
            "commands": [command.as_json() for command in self.commands],
            "notes": self.notes,
            "next": self.next_steps,
        }


def plan_files(
    tree: OverlayTree,
    emitted_files: Iterable[tuple[str, EmittedFile]],
    *,
    restore: bool = False,
    is_private: bool = False,
) -> InstallPlan:
    """Plan the changes that make `tree` match `emitted_files`.

    With `restore`, managed files that the user deleted are recreated.
    """
    plan = InstallPlan(tree)
    desired_files = _group_by_real_path(plan, emitted_files)
    locks = {path: ownership.load_repaired_lock(tree, path, desired_files) for path in _LOCK_PATHS}
    known_paths = {*desired_files, *(*previous_lock.files for previous_lock in locks.values())}
    _reject_sparse_checkout(tree, known_paths)
    ignored_paths, skipped_paths = set[str](), set[str]()
    if is_private:
        skipped_paths = _plan_local_mode(plan, desired_files, known_paths)
    else:
        ignored_paths = _plan_shared_mode(plan, desired_files, known_paths)
    plan.local_paths = {
        *ignored_paths,
        lock.LOCAL_LOCK_PATH,
        *(p for p, f in desired_files.items() if f.personal),
    }
    for path, previous_lock in locks.items():
        scoped_files = {
            p: f for p, f in desired_files.items() if f.personal == (path == lock.LOCAL_LOCK_PATH)
        }
        records = {}
        for file_path in sorted({*scoped_files, *previous_lock.files} - skipped_paths):
            previous = previous_lock.files.get(file_path)
            # In a fresh clone, an ignored file is missing without having been deleted.
            record = _plan_file(
                plan,
                file_path,
                previous,
                scoped_files.get(file_path),
                restore or file_path in ignored_paths,
            )
            if record and previous and file_path in ignored_paths and path == lock.LOCK_PATH:
                record = (
                    previous
                    if _get_emitted_fields(previous) == _get_emitted_fields(record)
                    else record
                )
            if record:
                records[file_path] = record.model_copy(update={"owners": plan.owners[file_path]})
        _save_lock(plan, path, previous_lock, records)
    # Exclude the watchdog, since the managed .gitignore block un-ignores it.
    shared_paths = (
        p
        for p in ignored_paths
        if not desired_files[p].personal and not p.startswith(".aido/watchdog/")
    )
    if ignored_roots := sorted({path.split("/")[0] for path in shared_paths}):
        plan.notes.append(
            f"git ignores aidokit's files in {', '.join(ignored_roots)}, so teammates lack them."
        )
    if plan.deleted_paths:
        path_list = format_truncated_list(plan.deleted_paths)
        plan.notes.append(f"these files of aidokit's were deleted: {path_list}. {RESTORE_HINT}")
    return plan


def _reject_sparse_checkout(tree: OverlayTree, paths: Iterable[str]) -> None:
    """Raise if a sparse checkout excludes any of `paths`.

    Such a file only appears to be absent, and creating it would replace the committed version.
    """
    git = Git(str(tree.root))
    absent_paths = {file_path for file_path in paths if not tree.read_bytes(file_path)}
    if (
        absent_paths
        and git.checkout_root
        and os.path.exists(f"{git.get_git_directory()}/info/sparse-checkout")
    ):
        skip_worktree_paths = {
            line[2:] for line in git.run_null_separated("ls-files", "-z", "-t") if line[0] == "S"
        }
        if excluded_paths := sorted(skip_worktree_paths & absent_paths):
            directories = " ".join(sorted({path.split("/")[0] for path in excluded_paths}))
            path_list = format_truncated_list(excluded_paths)
            message = f"this sparse checkout excludes {path_list}; nothing was changed"
            hint = f"Run `git sparse-checkout add {directories}`, and try again."
            raise AidokitError("PREREQ_MISSING", message, hint)


def _plan_shared_mode(
    plan: InstallPlan, desired_files: dict[str, EmittedFile], known_paths: set[str]
) -> set[str]:
    """Plan to remove a private setup's exclude patterns; return the paths that stay ignored."""
    root = plan.tree.root
    git, excluded_paths = Git(str(root)), local_mode.GitExcludeBlock(root).list_paths()
    if not excluded_paths:
        return git.find_ignored_paths(desired_files)
    # Pulling a shared setup overwrites the private lock, which orphans files that only it listed.
    gitignore_lines = (
        desired_files[".gitignore"].content.splitlines() if ".gitignore" in desired_files else []
    )
    orphaned_paths = [
        n
        for n in sorted(excluded_paths - known_paths)
        if (root / n).is_file() and f"/{n}" not in gitignore_lines
    ]
    plan.exclude_patterns = set(map(local_mode.build_exclude_pattern, orphaned_paths))
    if orphaned_paths:
        plan.notes.append(
            f"these remain from your private setup: {format_truncated_list(orphaned_paths)}. "
            "They stay ignored through .git/info/exclude, which lists them all. "
            "Delete those that you do not want."
        )
    rules = local_mode.find_ignore_rules(git, git.find_ignored_paths(desired_files))
    return {path for path, (source, _) in rules.items() if not source.endswith("info/exclude")}


def _plan_local_mode(
    plan: InstallPlan, desired_files: dict[str, EmittedFile], known_paths: set[str]
) -> set[str]:
    """Plan exclude patterns for the managed files; return the paths that must not be modified."""
    gitignore_block = desired_files.pop(".gitignore", None)
    skipped_paths = local_mode.find_git_visible_paths(
        plan.tree, known_paths, [p for p in desired_files if desired_files[p].personal]
    )
    if user_paths := sorted(skipped_paths & desired_files.keys()):
        plan.notes.append(
            f"to keep the setup private, these are skipped: {format_truncated_list(user_paths)}."
        )
    managed_paths = (
        p
        for p in desired_files.keys() - skipped_paths
        if not p.startswith(local_mode.EXCLUDED_DIRECTORIES)
    )
    lines = (
        [line for line in gitignore_block.content.splitlines() if line[0] != "!"]
        if gitignore_block
        else []
    )
    patterns = map(
        local_mode.build_exclude_pattern, (*local_mode.EXCLUDED_DIRECTORIES, *managed_paths)
    )
    plan.exclude_patterns = {*patterns, *lines, f"*{CONFLICT_SUFFIX}"}
    return skipped_paths


def _get_emitted_fields(record: LockRecord) -> object:
    """Return the fields of `record` that do not depend on an ignored file's local content."""
    return record.kind, record.text, record.sha256, record.entries, record.conflict_sha256


def _group_by_real_path(
    plan: InstallPlan, emitted_files: Iterable[tuple[str, EmittedFile]]
) -> dict[str, EmittedFile]:
    """Merge `emitted_files` into one file per real path, and record the owners in `plan`."""
    desired_files: dict[str, EmittedFile] = {}
    for owner, file in emitted_files:
        # Dialects are part of the source bundle, so they are not written as separate files.
        path = None if is_dialect(file) else _resolve_output_path(plan, file)
        if path is None:
            continue
        plan.owners[path] = tuple(sorted({*plan.owners.get(path, ()), owner}))
        existing_file = desired_files.setdefault(path, file)
        existing_keys = {entry.keys for entry in existing_file.entries if not entry.append}
        new_entries = tuple(
            e
            for e in file.entries
            if e not in existing_file.entries and e.keys not in existing_keys
        )
        if new_entries and existing_file.kind == "entries":
            desired_files[path] = existing_file.model_copy(
                update={"entries": existing_file.entries + new_entries}
            )
    return desired_files


def _resolve_output_path(plan: InstallPlan, file: EmittedFile) -> str | None:
    """Return the real path of `file`, or add a note to `plan` and return None to skip it."""
    path = plan.tree.find_real_path(file.path)
    if path is None:
        link = min(
            p
            for p in (*get_parent_directories([file.path]), file.path)
            if not plan.tree.find_real_path(p)
        )
        note = f"{link}: it links out of the project, so aidokit writes nothing there."
    # The watchdog and its hooks are mandatory, so a conflict raises when they are written.
    elif file.kind not in ("generated", "entries") and (
        conflicting_path := plan.tree.find_conflicting_path(path)
    ):
        note = (
            f"{conflicting_path}: it conflicts with a file of aidokit's. Move it, and sync again."
        )
    else:
        return path
    if note not in plan.notes:
        plan.notes.append(note)
    return None


def _plan_file(
    plan: InstallPlan,
    path: str,
    previous: LockRecord | None,
    desired: EmittedFile | None,
    restore: bool,
) -> LockRecord | None:
    """Plan the change to `path` from its `previous` record to `desired`; return the new record."""
    tree = plan.tree
    if tree.find_real_path(path) != path:
        # The lock is a committed file, so its paths are untrusted input.
        plan.notes.append(
            f"{path}: it is now a link, or lies outside the project, so it is skipped."
        )
        return None
    current_text = original_text = tree.read_text(path)
    if previous and desired and previous.kind != desired.kind:
        current_text, previous = remove_managed_content(path, previous, current_text).text, None
    if desired is None:
        assert previous is not None
        plan.owners[path] = previous.owners
        result = remove_managed_content(path, previous, current_text)
    else:
        if restore and previous and _is_deleted(path, previous, current_text):
            previous = None
        result = reconcile_file(path, previous, current_text, desired)
    if result.text != original_text:
        tree.write_file(path, result.text, desired.mode if desired else None)
    if result.overwritten_text is not None:
        backup_path = f"{REPLACED_DIRECTORY}/{path}.{compute_digest(result.overwritten_text)[:8]}"
        tree.write_file(backup_path, result.overwritten_text)
        plan.notes.append(f"{path}: it is generated, so it is replaced; yours is at {backup_path}.")
    if result.record and result.record.is_deleted:
        plan.deleted_paths.append(path)
    if result.note:
        plan.notes.append(f"{path}: {result.note}.")
    new_text, diff = result.conflict_text or result.text or "", None
    # The watchdog's diff is too long, and a personal file's context lines may contain secrets.
    is_diff_allowed = (
        path not in (LAUNCHER_PATH, SOURCE_BUNDLE_PATH) and path not in plan.local_paths
    )
    if original_text is not None and desired and new_text != original_text and is_diff_allowed:
        diff = format_unified_diff(path, original_text, new_text)
    plan.entries.append(SyncFileEntry(path=path, status=result.status, diff=diff))
    conflict_digest = _update_conflict_file(
        plan, path, previous.conflict_sha256 if previous else None, result
    )
    return result.record and result.record.model_copy(update={"conflict_sha256": conflict_digest})


def _is_deleted(path: str, record: LockRecord, current_text: str | None) -> bool:
    if current_text is None:
        return True
    return (
        record.kind == "block"
        and remove_managed_content(path, record, current_text).text == current_text
    )


def _update_conflict_file(
    plan: InstallPlan, path: str, digest: str | None, result: ReconcileResult
) -> str | None:
    """Write or remove `FILE.aidokit-new` for `path`, and return its digest.

    The conflict is unresolved while that file exists. The digest stays in the lock afterwards, so
    that resolving the conflict does not make the lock stale.
    """
    tree, conflict_path = plan.tree, path + CONFLICT_SUFFIX
    conflict_text = tree.read_text(conflict_path) if digest or result.conflict_text else None
    is_unmodified = conflict_text is not None and compute_digest(conflict_text) == digest
    if result.record is None or result.status == "identical":
        if is_unmodified:
            tree.write_file(conflict_path, None)
        return digest
    if result.conflict_text is not None and (conflict_text is None or is_unmodified):
        tree.write_file(conflict_path, conflict_text := result.conflict_text)
        digest = compute_digest(conflict_text)
    if conflict_text is not None:
        plan.conflicts.append(path)
    return digest


def _save_lock(
    plan: InstallPlan, path: str, previous_lock: InstallLock, records: dict[str, LockRecord]
) -> None:
    required_directories = get_parent_directories([*records, path])
    managed_directories = {
        directory
        for directory in previous_lock.directories
        if plan.tree.find_real_path(directory) == directory
    }
    if path == lock.LOCK_PATH:
        # Consider only parents of new files: an ignored directory is missing in every fresh clone.
        new_directories = required_directories - get_parent_directories(previous_lock.files)
        managed_directories |= {
            directory for directory in new_directories if not (plan.tree.root / directory).exists()
        }
    plan.removable_directories |= (
        managed_directories - required_directories if records else managed_directories
    )
    if records:
        InstallLock(
            directories=tuple(sorted(managed_directories & required_directories)), files=records
        ).save(plan.tree, path)
    else:
        plan.tree.write_file(path, None)
