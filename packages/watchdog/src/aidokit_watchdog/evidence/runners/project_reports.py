"""Collect the reports of runners that write them inside the project, and never an earlier run's."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from aidokit_watchdog.evidence.runners.catalog import Runner
from aidokit_watchdog.evidence.runners.report_file import LOAD_ERROR_FILE_NAME
from aidokit_watchdog.evidence.runners.request import ReportRequest
from aidokit_watchdog.system import filesystem

_MAX_BUILD_ROOT_DEPTH = 2
_SKIPPED_DIRECTORIES = ("node_modules", "src", "target", "build")


class ProjectReports:
    """The `projectReports` of the runners of `request`, from before its command starts."""

    def __init__(self, request: ReportRequest) -> None:
        self._request = request
        runners = [runner for runner in request.runners if "projectReports" in runner]
        self._modules = list(_find_modules(request.root, runners, [], 0))
        self._old_mtimes = {
            path: _get_mtime(path)
            for runner, directory in self._modules
            for path in _list_reports(runner, directory)
        }

    @contextmanager
    def invalidate_old_reports(self) -> Iterator[None]:
        """Make each runner with `skipsUnchangedTests` write its reports again during the block."""
        paths_by_directory = {
            os.path.dirname(path): path
            for runner, directory in self._modules
            if runner.get("skipsUnchangedTests")
            for path in _list_reports(runner, directory)
        }
        with ExitStack() as stack:
            for path in paths_by_directory.values():
                with suppress(OSError):
                    stack.enter_context(_append_newline(path))
            yield

    def copy_new_reports(self, failure_output: str) -> None:
        """Copy the changed reports into the request, with load errors from `failure_output`."""
        for index, (runner, directory) in enumerate(self._modules):
            prefix = f"{self._request.get_runner_directory(runner)}/reports/module-{index}"
            for number, path in enumerate(_list_reports(runner, directory)):
                if _get_mtime(path) != self._old_mtimes.get(path):
                    with suppress(OSError):
                        filesystem.write_atomically(f"{prefix}.cwd", directory)
                        shutil.copy2(path, f"{prefix}.{number}")
        for runner in {runner["name"]: runner for runner, _ in self._modules}.values():
            if match := re.search(runner.get("loadErrorPattern", "(?!)"), failure_output, re.M):
                directory = f"{self._request.get_runner_directory(runner)}/reports"
                filesystem.write_atomically(f"{directory}/{LOAD_ERROR_FILE_NAME}", match[0])


def _find_modules(
    directory: str, runners: list[Runner], parent_runners: list[Runner], depth: int
) -> Iterator[tuple[Runner, str]]:
    """Yield each of `runners` with each directory at or below one of its `buildFiles`."""
    try:
        with os.scandir(directory) as entries:
            is_directory_by_name = {e.name: e.is_dir(follow_symlinks=False) for e in entries}
    except OSError:
        return
    active_runners = [
        runner
        for runner in runners
        if runner in parent_runners or is_directory_by_name.keys() & runner["buildFiles"]
    ]
    yield from ((runner, directory) for runner in active_runners)
    if active_runners or depth < _MAX_BUILD_ROOT_DEPTH:
        for name, is_directory in is_directory_by_name.items():
            if is_directory and not name.startswith(".") and name not in _SKIPPED_DIRECTORIES:
                child = os.path.join(directory, name)
                yield from _find_modules(child, runners, active_runners, depth + 1)


def _list_reports(runner: Runner, directory: str) -> list[str]:
    patterns = (f"{glob.escape(directory)}/{pattern}" for pattern in runner["projectReports"])
    return sorted(path for pattern in patterns for path in glob.glob(pattern))


def _get_mtime(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


@contextmanager
def _append_newline(path: str) -> Iterator[None]:
    """Append a newline to `path` and keep its mtime. Undo that unless the block rewrites it."""
    file_stat = os.stat(path)
    times = (file_stat.st_atime_ns, file_stat.st_mtime_ns)
    with open(path, "ab") as file:
        file.write(b"\n")
    os.utime(path, ns=times)
    try:
        yield
    finally:
        if _get_mtime(path) == file_stat.st_mtime_ns:
            with suppress(OSError):
                os.truncate(path, file_stat.st_size)
                os.utime(path, ns=times)
