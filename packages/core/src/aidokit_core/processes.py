"""Run a program in a new process group, so that none of its descendants outlives it.

Built plugins bundle this file: standard library only, Python 3.9 or later.
"""

from __future__ import annotations

import contextlib
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from aidokit_watchdog.system import process_groups

__all__ = ["Finished", "run_group"]

_running_processes: set[subprocess.Popen[bytes]] = set()
_shutdown_event = threading.Event()


@dataclass(frozen=True)
class Finished:
    """The exit status and captured output of a process."""

    exit_status: int | None
    """The exit status, or None on timeout."""
    stdout: str
    stderr: str


def run_group(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, stdin: str = "", seconds: float
) -> Finished:
    """Run `argv` in a new process group with a timeout of `seconds`, and capture its output.

    If `argv` is a string, it is run as a shell command line.
    """
    # Use files instead of pipes: an orphaned child process would hold a pipe open.
    with tempfile.TemporaryFile() as stdout_file, tempfile.TemporaryFile() as stderr_file:
        with start_process_group(
            argv, cwd, env, subprocess.PIPE, stdout_file, stderr_file
        ) as process:
            status = process_groups.wait_for_exit(process, seconds, stdin.encode())
        stdout_file.seek(0)
        stderr_file.seek(0)
        return Finished(
            status, *(file.read().decode("utf-8", "replace") for file in (stdout_file, stderr_file))
        )


@contextlib.contextmanager
def start_process_group(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    stdin: IO[bytes] | int,
    stdout: IO[bytes] | int,
    stderr: IO[bytes] | int,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start `argv` in a new process group, and kill the group on leaving the context."""
    if not isinstance(argv, str):
        argv = [shutil.which(argv[0], path=env.get("PATH")) or argv[0], *argv[1:]]
    with process_groups.start_group(argv, cwd, env, stdin, stdout, stderr) as process:
        try:
            _running_processes.add(process)
            if _shutdown_event.is_set():
                raise KeyboardInterrupt
            yield process
        finally:
            _running_processes.discard(process)
            process_groups.kill_group(process)


@contextlib.contextmanager
def handle_signals(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` on a termination signal, which child process groups do not receive."""
    with process_groups.handle_signals(
        lambda _: callback(), lambda handler: handler != signal.SIG_IGN
    ):
        yield


@contextlib.contextmanager
def kill_children_on_signal() -> Iterator[None]:
    """On a termination signal, kill all threads' child processes and raise KeyboardInterrupt."""

    def kill_children() -> None:
        _shutdown_event.set()
        for process in _running_processes.copy():
            process_groups.kill_group(process)
        raise KeyboardInterrupt

    try:
        with handle_signals(kill_children):
            yield
    finally:
        _shutdown_event.clear()
