"""Remove the directories that an undo has emptied, unless they existed before the changes."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys

from aidokit_watchdog.journal.directories import collect_parent_directories
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.undo.plan import UndoPlan

_STAT_BATCH_SIZE = 500


def remove_emptied_directories(workspace: Workspace, plan: UndoPlan) -> None:
    """Remove the empty parents of the files that `plan` deleted, except the working directory."""
    deleted_paths = [p for p, e in plan.file_edits.items() if not (e.after or os.path.isabs(p))]
    directories = collect_parent_directories((*deleted_paths, *plan.directories)).difference(
        collect_parent_directories(plan.directories if plan.kind != "redo" else ()),
        *(call.empty_directories for call in plan.calls),
    )
    absolute_paths = [f"{workspace.root}/{path}" for path in sorted(directories, reverse=True)]
    started_at = min((int(call.started_at) for call in plan.calls), default=0)
    birth_times = _read_birth_times(absolute_paths) if started_at else {}
    for path in absolute_paths:
        is_preexisting = 0 < birth_times.get(path, 0) < started_at
        if not (is_preexisting or workspace.git.matcher.is_within(workspace.cwd, path)):
            with contextlib.suppress(OSError):
                os.rmdir(path)


def _read_birth_times(paths: list[str]) -> dict[str, float]:
    """Return the creation time of each of `paths` for which the file system has one."""
    paths = list(filter(os.path.isdir, paths))
    if sys.platform != "linux":
        attribute = "st_ctime" if os.name == "nt" else "st_birthtime"
        return {path: getattr(os.stat(path), attribute, 0) for path in paths}
    birth_times: dict[str, float] = {}
    # On Linux, Python 3.9 cannot read the creation time.
    for start in range(0, len(paths), _STAT_BATCH_SIZE):
        batch = paths[start : start + _STAT_BATCH_SIZE]
        with contextlib.suppress(OSError, ValueError, subprocess.CalledProcessError):
            command = ["stat", "-c", "%W", *batch]
            output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
            birth_times.update(zip(batch, map(float, output.split())))
    return birth_times
