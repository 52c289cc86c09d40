"""Implement `exec`: run a command in a temporary copy of the project at an earlier revision."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence

from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.cli.terminal import print_lines
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.temporary_copy import TemporaryCopy
from aidokit_watchdog.state.install_config import INSTALL_CONFIG_PATH
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import paths, process_groups
from aidokit_watchdog.tasks.revision_files import read_revision_files

_GRACE_SECONDS = 2
_STDIN, _STDOUT, _STDERR = range(3)


def run_exec(
    workspace: Workspace, options: GlobalOptions, at: str | None, argv: Sequence[str]
) -> CommandResult:
    """Run `argv` in a copy at the revision `at`, and pass on its output and exit status."""
    if not at:
        hint = "Use `exec --at HEAD -- COMMAND` for the last commit."
        raise AidokitError("BAD_INVOCATION", "--at is required", hint)
    is_set_up = os.path.isfile(f"{workspace.state_root}/{INSTALL_CONFIG_PATH}")
    secret_patterns = Snapshot(workspace).settings.policy.secret_patterns if is_set_up else []
    revision = read_revision_files(workspace, at, secret_patterns)
    with TemporaryCopy(revision.git, allows_installs=True) as copy:
        copy.write_files(revision.files)
        if revision.commit:
            copy.detach_head(revision.commit)
        subdirectory = paths.get_relative_path(workspace.cwd, revision.git.root) or ""
        directory = os.path.normpath(f"{copy.root}/{subdirectory}")
        if not os.path.isdir(directory):
            message = f"the directory {subdirectory} does not exist at {at}"
            raise AidokitError("BAD_INVOCATION", message, "Run it from the project's root.")
        variables = {**os.environ, **copy.env, "PWD": directory}
        env = {name: value for name, value in variables.items() if value is not None}
        # With --json, stdout holds only the JSON object.
        exit_status = _run_program(argv, directory, env, _STDERR if options.as_json else _STDOUT)
        warnings = list(filter(None, [copy.isolation_error]))
        for description, affected_paths in (
            ("Secrets files keep their current versions", revision.withheld_paths),
            (f"Submodules lack their commit at {at}", revision.missing_submodules),
            ("Ignored paths were too large or not relocatable to copy", copy.omitted_paths),
        ):
            warnings += [f"{description}: {', '.join(affected_paths)}."] if affected_paths else []
    for warning in warnings:
        print_lines([f"Warning: {warning}"], sys.stderr)
    data = {"commit": revision.commit or None, "exitCode": exit_status, "warnings": warnings}
    return CommandResult(data, [], exit_status=exit_status)


def _run_program(argv: Sequence[str], directory: str, env: dict[str, str], stdout: int) -> int:
    """Run `argv` in `directory`, end what it leaves running, and return a shell's exit status."""
    program = argv[0]
    if sys.platform == "win32":  # it searches neither `directory` nor the PATH of `env`
        local_path = os.path.join(directory, program) if os.path.dirname(program) else program
        program = shutil.which(local_path, path=env.get("PATH")) or program
    try:
        process = process_groups.start_group(
            [program, *argv[1:]], directory, env, _STDIN, stdout, _STDERR
        )
    except OSError as error:
        hint = ["  Fix: For shell syntax, use `-- sh -c SCRIPT`."] if " " in argv[0] else []
        print_lines([f"Error: cannot run {argv[0]!r}: {error.strerror}", *hint], sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    try:
        status = process.wait()
    finally:
        process_groups.terminate_group(process, _GRACE_SECONDS, lambda: process.poll() is not None)
        process.wait()
    return 128 - status if status < 0 else status
