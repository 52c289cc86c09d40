"""Apply an install plan atomically.

The new and old version of every file are first copied to `.aido-staging/`, and then a journal is
written. Only then are files replaced. A run that finds a journal first restores the old versions.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
lazy import fcntl

from aidokit_core.contract import ShellCommand
from aidokit_core.errors import AidokitError
from aidokit_core.install.local_mode import GitExcludeBlock
from aidokit_core.install.overlay_tree import OverlayTree, PlannedFileChange, get_parent_directories
from aidokit_core.install.plan import InstallPlan
from aidokit_watchdog.service import filesystem
lazy from aidokit_core.processes import run_group

STAGING_DIRECTORY = ".aido-staging"
_COMMAND_TIMEOUT_SECONDS = 900
_STAGED_FILE_PATTERN = re.compile(r"\d+\.(old|put)|journal(\.new)?|done")


def execute_plan(plan: InstallPlan) -> None:
    """Write the changes and git exclude patterns of `plan`, then run its commands."""
    root, changes = plan.tree.root, plan.changes
    if changes or plan.exclude_patterns is not None:
        try:
            if plan.exclude_patterns:  # first, so that git never lists a local-mode file
                GitExcludeBlock(root).write_patterns(plan.exclude_patterns)
            if changes:
                _commit_changes(root, changes, plan.removable_directories)
            if plan.exclude_patterns == set():
                GitExcludeBlock(root).write_patterns(())
        except OSError as error:
            is_denied = isinstance(error, PermissionError)
            hint = "Check the disk, and try again."
            if is_denied:
                hint = "Check its directory's permissions."
            message = f"{error.strerror}; nothing was changed"
            code = "FS_PERMISSION_DENIED" if is_denied else "FS_WRITE_FAILED"
            path = error.filename2 or error.filename or ""
            raise AidokitError(code, message, hint, path=str(path)) from error
    for command in plan.commands:
        run_command(root, command)


def is_interrupted(root: Path) -> bool:
    """Return whether an interrupted run left a staging directory in `root`."""
    return os.path.lexists(root / STAGING_DIRECTORY)


def recover_interrupted_run(root: Path) -> bool:
    """Recover from an interrupted run in `root`, and return whether there was one.

    The run is rolled back, or completed if it had written all files.
    """
    if not is_interrupted(root):
        return False
    with _lock_project(root):
        _recover_staging(root)
    return True


def _commit_changes(
    root: Path, changes: list[PlannedFileChange], removable_directories: Iterable[str]
) -> None:
    """Stage and apply `changes` in one transaction, then prune empty `removable_directories`."""
    staging = root / STAGING_DIRECTORY
    with _lock_project(root):
        _recover_staging(root)
        for change in changes:
            if _read_optional_bytes(root / change.path) != change.before:
                message = "it changed while aidokit was working; nothing was written"
                raise AidokitError("FS_WRITE_FAILED", message, "Run it again.", path=change.path)
        parents = get_parent_directories(change.path for change in changes)
        journal = {
            "paths": [change.path for change in changes],
            "written": [_compute_digest(change.after) for change in changes],
            "made": sorted(parent for parent in parents if not (root / parent).exists()),
            "spare": sorted(removable_directories),
        }
        try:
            staging.mkdir()
            for index, change in enumerate(changes):
                _stage_change(staging, index, change, root / change.path)
            (staging / "journal.new").write_text(json.dumps(journal))
            filesystem.replace_file(str(staging / "journal.new"), str(staging / "journal"))
            for index, change in enumerate(changes):
                _swap_file(staging / f"{index}.put", root / change.path)
            filesystem.replace_file(str(staging / "journal"), str(staging / "done"))
        finally:
            _recover_staging(root)


def _stage_change(staging: Path, index: int, change: PlannedFileChange, target: Path) -> None:
    if change.before is not None:
        shutil.copy2(target, staging / f"{index}.old")
    if change.after is not None:
        staged_file = staging / f"{index}.put"
        staged_file.write_bytes(change.after)
        if change.before is not None:
            shutil.copymode(target, staged_file)
        elif change.mode is not None:
            staged_file.chmod(change.mode)


def _swap_file(source: Path, target: Path) -> None:
    """Move `source` to `target`, or delete `target` if `source` does not exist."""
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        filesystem.replace_file(str(source), str(target))
    else:
        target.unlink(missing_ok=True)


def _recover_staging(root: Path) -> None:
    """Roll back or complete the staged transaction in `root`; delete the staging directory."""
    if not is_interrupted(root):
        return
    staging, tree = root / STAGING_DIRECTORY, OverlayTree(root)
    journal = _read_journal(staging, tree)
    if (staging / "journal").is_file():
        for index, (path, written_digest) in enumerate(
            zip(journal["paths"], journal["written"], strict=False)
        ):
            # Skip a file that was edited after the interruption.
            if _compute_digest(_read_optional_bytes(root / path)) == written_digest:
                _swap_file(staging / f"{index}.old", root / path)
        _remove_empty_directories(tree, journal["made"])
        (staging / "journal").unlink()
    else:
        _remove_empty_directories(tree, journal["spare"])
    shutil.rmtree(staging)


def _read_journal(staging: Path, tree: OverlayTree) -> dict[str, list[str]]:
    """Read and validate the journal in `staging`.

    Reject a directory that aidokit did not write, because a cloned repository could contain one.
    """
    journal: dict[str, list[str]] = {"paths": [], "written": [], "made": [], "spare": []}
    with contextlib.suppress(ValueError, KeyError, TypeError, NotADirectoryError):
        files = [] if staging.is_symlink() else list(staging.iterdir())
        if not staging.is_symlink() and all(
            _STAGED_FILE_PATTERN.fullmatch(file.name) and not file.is_symlink() for file in files
        ):
            for file in files:
                if file.name in ("journal", "done"):
                    fields = json.loads(file.read_bytes())
                    journal = {key: list(map(str, fields[key])) for key in journal}
            paths_to_restore = journal["paths"] if (staging / "journal").is_file() else []
            if all(tree.find_real_path(path) == path for path in paths_to_restore):
                return journal
    message, hint = "this version of aidokit did not create it", "Move or delete it."
    raise AidokitError("CORRUPT_STATE", message, hint, path=STAGING_DIRECTORY)


def _remove_empty_directories(tree: OverlayTree, directories: Iterable[str]) -> None:
    for directory in sorted(directories, reverse=True):
        if tree.find_real_path(directory) == directory:
            if directory.startswith(".aido/watchdog"):
                shutil.rmtree(tree.root / directory / "__pycache__", ignore_errors=True)
            with contextlib.suppress(OSError):
                (tree.root / directory).rmdir()


def _compute_digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _read_optional_bytes(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


@contextlib.contextmanager
def _lock_project(root: Path) -> Iterator[None]:
    """Hold an exclusive lock on `root`. The directory itself is locked, so no lock file remains."""
    root.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":  # Windows cannot lock a directory
        with filesystem.FileLock(os.path.join(tempfile.gettempdir(), "aidokit.lock")):
            yield
    else:
        descriptor = os.open(root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def run_command(root: Path, command: ShellCommand) -> None:
    """Run `command` in the project `root`, and raise `AidokitError` if it fails or times out."""
    argv = command.command if command.args is None else [command.command, *command.args]
    label = command.description or command.command
    try:
        env = {**os.environ, **(command.env or {})}
        result = run_group(argv, root / (command.cwd or ""), env, seconds=_COMMAND_TIMEOUT_SECONDS)
    except FileNotFoundError:
        message = f"the files are written, but `{command.command}` is not on the PATH"
        raise AidokitError("PREREQ_MISSING", message, f"Install it, and run: {label}") from None
    if result.exit_status != 0:
        cause = "it timed out" if result.exit_status is None else result.stderr.strip()[-800:]
        message = f"the files are written, but this failed: {label}\n{cause}"
        raise AidokitError("PREREQ_MISSING", message, "Run that command yourself.")
