"""Lookup of the shell in which an agent CLI runs a hook command on this system."""

import shutil
from collections.abc import Sequence
from pathlib import Path

POWERSHELLS = ("pwsh", "powershell")
"""The shells of a CLI that runs hooks in PowerShell on Windows, even if Git Bash is installed."""


class ShellNotFoundError(FileNotFoundError):
    """None of the shells that the CLI would try is installed."""


def build_shell_argv(shells: Sequence[str], command: str, search_path: str | None) -> Sequence[str]:
    """Return the `run_group` argv that runs `command` in the first installed one of `shells`."""
    for shell in shells:
        if shell == "cmd":
            return command  # `run_group` quotes a plain string for cmd.exe as Node does
        program = (
            _find_git_bash(search_path)
            if shell == "git-bash"
            else shutil.which(shell, path=search_path)
        )
        if program and shell in POWERSHELLS:
            return [program, "-NoProfile", "-NonInteractive", "-Command", command]
        if program:
            return [program, "-c", command]
    raise ShellNotFoundError(f"its hooks run in {' or '.join(shells)}, which is not installed")


def _find_git_bash(search_path: str | None) -> str | None:
    """Locate Git Bash relative to git, because the `bash` on the Windows PATH launches WSL."""
    git = shutil.which("git", path=search_path)
    candidates = (directory / "bin/bash.exe" for directory in Path(git).parents[1:3]) if git else ()
    return next((str(path) for path in candidates if path.is_file()), None)
