"""Start a program in its own process group, and terminate the entire group.

Built plugins include this file: standard library only, Python 3.9 or later.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

_POLL_INTERVAL_SECONDS = 0.02


def start_group(
    argv: Sequence[str],
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    stdin: IO[bytes] | int,
    stdout: IO[bytes] | int,
    stderr: IO[bytes] | int,
) -> subprocess.Popen[bytes]:
    """Start `argv` as the leader of a new process group. A string is run by the system shell."""
    return subprocess.Popen(
        argv,
        shell=isinstance(argv, str),
        bufsize=0,
        cwd=cwd,
        env=env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )


def wait_for_exit(
    process: subprocess.Popen[bytes], timeout_seconds: float, stdin_data: bytes | None = None
) -> int | None:
    """Write `stdin_data` to `process` and return its exit status, or None on timeout."""
    with suppress(subprocess.TimeoutExpired):
        process.communicate(stdin_data, timeout_seconds)
    return process.returncode


def terminate_group(
    process: subprocess.Popen[bytes],
    grace_seconds: float,
    has_exited: Callable[[], bool],
    find_descendants: Callable[[], Iterable[int]] = tuple,
) -> None:
    """Send SIGTERM, wait up to `grace_seconds` for `has_exited`, then call `kill_group`.

    `find_descendants` returns further PIDs to signal, which may be outside the group. SIGTERM is
    skipped on Windows and when `grace_seconds` is 0.
    """
    try:
        if grace_seconds and sys.platform != "win32":
            _signal_group(process.pid, signal.SIGTERM, find_descendants())
        deadline = time.monotonic() + grace_seconds
        while not has_exited() and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL_SECONDS)
    finally:
        kill_group(process, find_descendants())


def kill_group(process: subprocess.Popen[bytes], descendant_pids: Iterable[int] = ()) -> None:
    """Send SIGKILL to the group and to `descendant_pids`. On Windows, kill the process tree."""
    if sys.platform == "win32":
        with suppress(OSError):
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    else:
        _signal_group(process.pid, signal.SIGKILL, descendant_pids)


def _signal_group(group_id: int, signal_number: int, descendant_pids: Iterable[int]) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group_id, signal_number)
        for pid in descendant_pids:
            with suppress(OSError):
                if os.getpgid(pid) != group_id:  # members of the group already have the signal
                    os.kill(pid, signal_number)


@contextmanager
def handle_signals(
    handler: Callable[[int], object], should_replace: Callable[[object], bool]
) -> Iterator[None]:
    """Call `handler` with the signal number on SIGINT, SIGTERM or SIGHUP. Main thread only.

    A signal is handled only if `should_replace` accepts its current handler, which is restored on
    exit. Child process groups do not receive these signals, so `handler` must stop them.
    """
    previous_handlers = {
        number: signal.getsignal(number)
        for number in signal.Signals
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        and should_replace(signal.getsignal(number))
    }
    for number in previous_handlers:
        signal.signal(number, lambda received, _: handler(received))
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Convert signals with the default handler to SystemExit, so that cleanup code runs."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    with handle_signals(
        lambda signal_number: sys.exit(128 + signal_number),
        lambda handler: is_main_thread and handler == signal.SIG_DFL,
    ):
        yield
