"""Run one validation command with a timeout, and collect its output and its results per test."""

from __future__ import annotations

import codecs
import glob
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from aidokit_watchdog.evidence.results import SuiteReport
from aidokit_watchdog.evidence.runners import catalog, reports
from aidokit_watchdog.evidence.runners.project_reports import ProjectReports
from aidokit_watchdog.evidence.runners.request import ReportRequest
from aidokit_watchdog.evidence.test_output import failures
from aidokit_watchdog.evidence.verdict import FinishedRun, evaluate_run
from aidokit_watchdog.state.policy import ValidationCommand
from aidokit_watchdog.system import process_groups

TAIL_LINE_COUNT = 60
MAX_OUTPUT_LENGTH = 4_000_000
_GRACE_SECONDS = 2
_SCRIPT_TOKEN_PATTERN = re.compile(
    r"""<<-?\s*['"]?(\w+)[\s\S]*?\n\s*\1$|\\[\s\S]|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|(?<!\S)#.*"""
    r"|(?:&&|\||;;|[({]|\b(?:do|then|in))[ \t]*\n|&&|^! |\n",
    re.M,
)


@dataclass
class ValidationResult:
    """The result of a validation command. `known_failures` lists the tolerated test failures."""

    command: str
    exit_code: int | None = None
    duration_seconds: float = 0.0
    failure_reason: str = ""
    known_failures: list[str] = field(default_factory=list)
    output_tail: list[str] = field(default_factory=list)
    report: SuiteReport = field(default_factory=SuiteReport)

    @property
    def passed(self) -> bool:
        """Whether the command counts as passed."""
        return not self.failure_reason


def run_validation(
    check: ValidationCommand,
    root: str,
    timeout_minutes: float,
    on_output: Callable[[str], None] | None = None,
    *,
    extra_runners: Iterable[catalog.Runner] = (),
    env: Mapping[str, str | None] | None = None,
    selected_paths: Iterable[str] | None = None,
    keep_going: bool = False,
) -> ValidationResult:
    """Run `check` in `root` for at most `timeout_minutes`, and return its result.

    `on_output` receives the output in chunks as it arrives, including line endings. `env` is added
    to the environment, and a None value removes a variable. Runners that support it run only the
    test files `selected_paths`, and with `keep_going` continue after a failure or a load error.
    """
    result, start_time = ValidationResult(check.command), time.monotonic()
    argv = build_shell_command(check.command, find_bash(sys.platform == "win32"))
    if argv is None:
        result.failure_reason = (
            "needs bash, since cmd.exe would parse it differently: install Git for Windows"
        )
        return result
    output = _OutputBuffer(on_output)
    base_env = {name: v for name, v in {**os.environ, **(env or {})}.items() if v is not None}
    with (
        process_groups.exit_on_signals(),
        tempfile.TemporaryDirectory(prefix="aidokit-reports-") as directory,
    ):
        request = ReportRequest(
            os.path.realpath(directory),
            os.path.realpath(root),
            catalog.list_runners(extra_runners),
            selected_paths,
            keep_going,
        )
        command_env = request.install(check.command, base_env)
        project_reports = ProjectReports(request)
        with project_reports.invalidate_old_reports():
            result.exit_code = _execute_command(
                argv, root, command_env, timeout_minutes * 60, output
            )
        lines = failures.split_output_lines("".join(output.chunks.copy()))
        project_reports.copy_new_reports("\n".join(lines) if result.exit_code else "")
        allows_retries = result.exit_code == 0 and not keep_going
        result.report = reports.collect_reports(request, lines, allows_retries=allows_retries)
    result.duration_seconds = round(time.monotonic() - start_time, 1)
    result.output_tail = lines[-TAIL_LINE_COUNT:]
    if result.exit_code is None:
        result.failure_reason = (
            f"timed out after {timeout_minutes:g} minutes (thresholds.validationMinutes)"
        )
    else:
        run = FinishedRun(check, root, result.exit_code, result.report, lines, output.is_truncated)
        result.failure_reason, result.known_failures = evaluate_run(run)
    return result


def find_bash(is_windows: bool) -> str | None:
    """Return the path of bash, or None if it is not installed."""
    if not is_windows:
        return shutil.which("bash")
    # The bash on Windows' PATH usually starts WSL, so look in git's own installation.
    directory = shutil.which("git") or ""
    for _ in range(3):
        directory = os.path.dirname(directory)
        if directory and os.path.isfile(bash := os.path.join(directory, "bin", "bash.exe")):
            return bash
    return None


def build_shell_command(command: str, bash: str | None) -> list[str] | str | None:
    """Return the argv that runs `command` with `bash`, or else the line for the system shell.

    Return None if the system shell could hide a failure of `command`.
    """
    if bash:
        return [bash, "-e", "-o", "pipefail", "-c", _insert_exit_checks(command)]
    unquoted = re.sub(r'"[^"]*"|>&', "", command)
    parts = re.split(r"&&|\|\|", unquoted)
    return None if any(re.search(r"[|;&\n'$`]|^\s*\w+=", part) for part in parts) else command


def _insert_exit_checks(script: str) -> str:
    """Insert an exit status check after each line of `script` that uses `a && b` or `! a`.

    `bash -e` does not exit when such a line fails.
    """
    needs_check = False

    def replace_token(token: re.Match[str]) -> str:
        nonlocal needs_check
        if token[0] == "\n" and needs_check:
            needs_check = False
            return "\n(exit $?)\n"
        ignores_errexit = token[0].startswith(("&&", "! "))
        opens_block = token[0].endswith("\n") and not token[0].startswith(("|", "\\"))
        needs_check = ignores_errexit or (needs_check and not opens_block)
        return token[0]

    return _SCRIPT_TOKEN_PATTERN.sub(replace_token, script)


class _OutputBuffer:
    """A buffer of the last `MAX_OUTPUT_LENGTH` characters of a command's output."""

    def __init__(self, on_output: Callable[[str], None] | None) -> None:
        self.chunks: deque[str] = deque()
        self.is_truncated = False
        self._on_output = on_output

    def drain_pipe(self, pipe: int) -> None:
        """Read the file descriptor `pipe` until EOF, buffering and forwarding the decoded text."""
        decoder, size = codecs.getincrementaldecoder("utf-8")("replace"), 0
        with open(pipe, "rb", buffering=0) as stream:
            while chunk := stream.read(65536):
                self.chunks.append(text := decoder.decode(chunk))
                size += len(text)
                while size > MAX_OUTPUT_LENGTH:
                    size, self.is_truncated = size - len(self.chunks.popleft()), True
                if self._on_output:
                    with suppress(OSError, UnicodeError):  # a closed terminal is no test failure
                        self._on_output(failures.ANSI_ESCAPE_PATTERN.sub("", text))


def _execute_command(
    argv: list[str] | str,
    root: str,
    env: dict[str, str],
    timeout_seconds: float,
    output: _OutputBuffer,
) -> int | None:
    """Run `argv` in `root`, and return its exit code, or None after `timeout_seconds`."""
    read_end, write_end = os.pipe()
    reader = threading.Thread(target=output.drain_pipe, args=(read_end,), daemon=True)
    reader.start()
    marker_variable = f"AIDOKIT_VALIDATION_{os.urandom(8).hex()}"
    env = {**env, marker_variable: "1"}
    try:
        process = process_groups.start_group(
            argv, root, env, subprocess.DEVNULL, write_end, write_end
        )
    finally:
        os.close(write_end)
    try:
        return process_groups.wait_for_exit(process, timeout_seconds)
    finally:
        # Also stops a server that the command left running.
        try:
            process_groups.terminate_group(
                process,
                _GRACE_SECONDS,
                has_exited=lambda: (
                    not reader.is_alive() and not _find_labeled_processes(marker_variable)
                ),
                find_descendants=lambda: _find_labeled_processes(marker_variable),
            )
        finally:
            process.wait()
        reader.join(_GRACE_SECONDS)


def _find_labeled_processes(marker_variable: str) -> list[int]:
    """Return the PIDs that inherited `marker_variable`, even in another session. Linux only."""
    pids = []
    for path in glob.glob("/proc/[0-9]*/environ"):
        with suppress(OSError), open(path, "rb") as file:
            pids += (
                [int(path.split("/")[2])] if f"{marker_variable}=".encode() in file.read() else []
            )
    return pids
