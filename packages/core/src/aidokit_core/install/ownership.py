"""Recover lock records that were lost to a git merge or to a file moved behind a symlink."""

from collections.abc import Iterator, Mapping

from aidokit_core.contract import EmittedFile
from aidokit_core.errors import AidokitError
from aidokit_core.install import lock, project_config
from aidokit_core.install.lock import InstallLock, LockRecord
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.reconcile import is_unmodified, remove_managed_content
from aidokit_core.merge.text import decode_text, normalize_text
from aidokit_watchdog.service import Git

_MERGE_PARENT_REFS = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "HEAD^2")


def load_repaired_lock(
    tree: OverlayTree, path: str, desired_files: Mapping[str, EmittedFile]
) -> InstallLock:
    """Load the lock at `path`, and restore its missing records."""
    stored_lock = InstallLock.load(tree, path)
    records, directories = dict(stored_lock.files), set(stored_lock.directories)
    _resolve_symlinked_records(tree, records)
    if path == lock.LOCK_PATH:
        for parent_lock in _load_merge_parent_locks(tree):
            if _restore_merged_records(tree, desired_files, records, parent_lock):
                directories.update(parent_lock.directories)
        _restore_generated_records(tree, desired_files, records)
    return stored_lock.model_copy(update={"files": records, "directories": tuple(directories)})


def _resolve_symlinked_records(tree: OverlayTree, records: dict[str, LockRecord]) -> None:
    """Re-key the `records` of managed files that were moved and replaced by a symlink."""
    for path, record in list(records.items()):
        real_path = tree.find_real_path(path)
        if real_path and real_path not in records:
            text = tree.read_text(real_path)
            if remove_managed_content(real_path, record, text).text != text:
                records[real_path] = records.pop(path)


def _load_merge_parent_locks(tree: OverlayTree) -> Iterator[InstallLock]:
    """Yield the locks of the parent commits of a merge that is in progress or is at HEAD."""
    git = Git(str(tree.root))
    merge_heads = git.checkout_root and git.read_line(
        "rev-list", "--no-walk", "--ignore-missing", *_MERGE_PARENT_REFS, "--"
    )
    for commit in (*merge_heads.split(), "HEAD", "HEAD^") if merge_heads else ():
        try:
            yield InstallLock.parse(
                decode_text(git.try_run("show", f"{commit}:./{lock.LOCK_PATH}") or b"")
            )
        except AidokitError:  # that commit has no lock, or a corrupt one
            continue


def _restore_merged_records(
    tree: OverlayTree,
    desired_files: Mapping[str, EmittedFile],
    records: dict[str, LockRecord],
    parent_lock: InstallLock,
) -> bool:
    """Copy the records of `parent_lock` that match the disk into `records`.

    Return whether any record was copied.
    """
    original_records = dict(records)
    for path, desired_file in desired_files.items():
        record = records.get(path)
        parent_record = parent_lock.files.get(path)
        text = tree.read_text(path)
        if (
            parent_record is None
            or parent_record == record
            or text is None
            or not is_unmodified(path, parent_record, text)
        ):
            continue
        if record and record.entries is not None:
            missing_entries = (
                e
                for e in parent_record.entries or ()
                if e in desired_file.entries and e not in record.entries
            )
            undo = {**(parent_record.undo or {}), **(record.undo or {})}
            if (entries := (*record.entries, *missing_entries)) != record.entries:
                records[path] = record.model_copy(update={"entries": entries, "undo": undo})
        elif record is None or not is_unmodified(path, record, text):
            records[path] = parent_record
    return records != original_records


def _restore_generated_records(
    tree: OverlayTree, desired_files: Mapping[str, EmittedFile], records: dict[str, LockRecord]
) -> None:
    """Add `records` for generated files in `.aido/` that the lock omits.

    The watchdog requires these files, so they are always managed.
    """
    for path, file in desired_files.items():
        is_unlisted = file.kind == "generated" and path not in records
        if (
            is_unlisted
            and file.path.startswith(".aido/")
            and (text := tree.read_text(path)) is not None
        ):
            if (
                tree.read_text(project_config.CONFIG_PATH) is None
                and normalize_text(text) != file.content
            ):
                message = "aidokit needs this path for a file of its own"
                raise AidokitError("CONFIG_INVALID", message, "Move or delete it.", path=path)
            records[path] = LockRecord(kind="generated", is_created=True)
