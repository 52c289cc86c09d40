"""Run child processes, each in its own process group and with a timeout."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import psutil

from aidokit_core.processes import start_process_group
from aidokit_watchdog.service import filesystem, process_groups

type TerminationReason = Literal["interrupted", "timed-out", "halted"]
_TERMINATION_GRACE_SECONDS = 5
_STARTUP_LOCK_TIMEOUT_SECONDS = 60
_POLL_INTERVAL_SECONDS = 0.05


@dataclass(frozen=True)
class Supervisor:
    """Runs child processes, and terminates them on timeout or interrupt."""

    timeout_seconds: float
    interrupt_event: threading.Event = field(default_factory=threading.Event)
    _startup_lock: threading.Semaphore = field(default_factory=threading.Semaphore)

    @contextlib.contextmanager
    def acquire_startup_lock(self) -> Iterator[None]:
        """Serialize CLI startup: two CLIs that initialize one home directory may both fail."""
        is_acquired = self._startup_lock.acquire(timeout=_STARTUP_LOCK_TIMEOUT_SECONDS)
        try:
            yield
        finally:
            if is_acquired:
                self._startup_lock.release()

    def run_process(
        self,
        argv: Sequence[str],
        cwd: Path,
        log_prefix: Path,
        *,
        env: Mapping[str, str] = {},
        stdin: Path | None = None,
        should_continue: Callable[[], bool] = lambda: True,
    ) -> int | TerminationReason:
        """Run `argv` in `cwd`, and return its exit status or the reason that it was terminated.

        Output is written to `log_prefix` plus `.out` and `.err`. Call `mask_logs` after reading it.
        """
        if self.interrupt_event.is_set():
            return "interrupted"
        log_prefix.parent.mkdir(parents=True, exist_ok=True)
        deadline, grace_seconds = (
            time.monotonic() + self.timeout_seconds,
            _TERMINATION_GRACE_SECONDS,
        )
        with (
            open(stdin or os.devnull, "rb") as stdin_file,
            open(f"{log_prefix}.out", "wb", opener=filesystem.open_private) as stdout_file,
            open(f"{log_prefix}.err", "wb", opener=filesystem.open_private) as stderr_file,
            start_process_group(
                argv,
                cwd,
                {**os.environ, "PWD": str(cwd), **env},
                stdin_file,
                stdout_file,
                stderr_file,
            ) as process,
        ):
            try:
                while process.poll() is None:
                    if not should_continue():
                        grace_seconds = 0
                        return "halted"
                    if time.monotonic() > deadline:
                        return "timed-out"
                    if self.interrupt_event.wait(_POLL_INTERVAL_SECONDS):
                        return "interrupted"
                return process.returncode
            finally:
                if process.poll() is None:
                    _terminate_process_tree(process, grace_seconds)


def _terminate_process_tree(process: subprocess.Popen[bytes], grace_seconds: float) -> None:
    """Terminate `process` and its descendants, which may have their own process groups."""
    children = []
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    timeout = 0 if sys.platform == "win32" else grace_seconds  # Windows has no SIGTERM to wait for
    process_groups.terminate_group(process, timeout, lambda: process.poll() is not None)
    for child in children:
        with contextlib.suppress(psutil.Error):
            child.kill()


class LogTail:
    """Reads the complete lines appended to a file, which may be rotated to `rotated_path`."""

    def __init__(self, path: Path, rotated_path: Path | None = None) -> None:
        self._path, self._rotated_path = path, rotated_path
        self._offset = self._get_file_size()

    def _get_file_size(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0

    def read_new_lines(self) -> list[bytes]:
        """Return the complete lines appended since the previous call."""
        lines = []
        if self._rotated_path and self._get_file_size() < self._offset:
            lines, self._offset = self._read_lines(self._rotated_path), 0
        return lines + self._read_lines(self._path)

    def _read_lines(self, path: Path) -> list[bytes]:
        try:
            with path.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except OSError:
            return []
        self._offset += data.rfind(b"\n") + 1
        return data.split(b"\n")[:-1]
