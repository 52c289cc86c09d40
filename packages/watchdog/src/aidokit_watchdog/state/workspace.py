"""The location of a guarded checkout: its root, its run state and the working directory."""

from __future__ import annotations

import os

from aidokit_watchdog.system import paths
from aidokit_watchdog.system.git import Git

REPORTS_DIRECTORY = "agent-artifacts"
INSTALL_LOCK_PATH = ".aido/lock.json"
_RECORD_DIRECTORIES = (f"{REPORTS_DIRECTORY}/", ".aido/tasks/", ".aido/run/")


def is_project_file(path: str) -> bool:
    """Return False if the relative `path` is a report or one of the watchdog's records."""
    return not f"{path}/".startswith(_RECORD_DIRECTORIES)


class Workspace:
    """The immutable paths of one checkout.

    `state_root` holds the run state. It differs from `root` in a worktree that shares the task of
    the enclosing checkout. `cwd` is the working directory of the user or the agent.
    """

    root: str
    state_root: str
    run_directory: str
    cwd: str
    git: Git

    def __init__(self, root: str, state_root: str | None = None, cwd: str | None = None) -> None:
        root = paths.resolve_path(root)
        state_root = state_root or root
        vars(self).update(
            root=root,
            state_root=state_root,
            run_directory=f"{state_root}/.aido/run",
            cwd=cwd or root,
            git=Git(root),
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot assign {name!r}: a Workspace is immutable")

    def replace_cwd(self, cwd: str) -> Workspace:
        """Return a copy with the resolved working directory `cwd`."""
        workspace = object.__new__(Workspace)
        vars(workspace).update(vars(self), cwd=cwd)
        return workspace

    def format_command(self, arguments: str, *, anywhere: bool = False) -> str:
        """Return the command line, in backticks, that runs the watchdog with `arguments`.

        It works whether or not aidokit is installed: in `cwd`, or with `anywhere` in any directory.
        """
        directories = filter(None, os.environ.get("PATH", "").split(os.pathsep))
        executable = "aidokit.exe" if os.name == "nt" else "aidokit"
        if any(os.path.isfile(os.path.join(directory, executable)) for directory in directories):
            return f"`aidokit {arguments}`"
        subdirectory = None if anywhere else paths.get_relative_path(self.cwd, self.root)
        if subdirectory is None:
            watchdog_path = _quote_path(f"{self.state_root}/.aido/watchdog")
        else:
            depth = len(subdirectory.split("/")) if subdirectory else 0
            watchdog_path = "../" * depth + ".aido/watchdog"
        return f"`{'py -3' if os.name == 'nt' else 'python3'} {watchdog_path} {arguments}`"


def _quote_path(path: str) -> str:
    if all(char.isalnum() or char in "/._-:" for char in path):
        return path
    return f'"{path}"' if os.name == "nt" else "'" + path.replace("'", "'\\''") + "'"
