"""Build the temporary directory and the environment that make test runners write reports.

request.json        `keepGoing`, and `selectedPaths`: absolute paths, or null for all tests
selected-paths      the same paths for shims, one per line
RUNNER/             the runner's `files`; `{directory}` in its variables
RUNNER/bin/         its `shims`, first on the PATH
RUNNER/reports/     its reports
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from aidokit_watchdog.evidence.runners.catalog import Runner
from aidokit_watchdog.evidence.runners.task_files import read_task_files

# A shim removes itself from the PATH, so that a version manager's shim cannot call it back, and so
# that a test that starts the same program writes no report. A runner's hook sets AIDOKIT_IN_TEST.
_SHIM_TEMPLATE = """#!/bin/sh
{assignments}
aidokit_entries=$PATH: aidokit_path=
while [ -n "$aidokit_entries" ]; do
  aidokit_entry=${{aidokit_entries%%:*}} aidokit_entries=${{aidokit_entries#*:}}
  [ "$aidokit_entry" -ef "$aidokit_directory/bin" ] || aidokit_path=$aidokit_path:$aidokit_entry
done
PATH=${{aidokit_path#:}}
[ "$AIDOKIT_IN_TEST" -ef "$aidokit_directory/.." ] && exec {program} "$@"
aidokit_report=$aidokit_directory/reports/$$
{{ pwd -W 2>/dev/null || pwd -P; }} >"$aidokit_report.cwd"
{script}
exec {program} "$@"
"""


@dataclass(frozen=True)
class ReportRequest:
    """A request to `runners` to write reports under `directory` for a command that runs in `root`.

    `directory` and `root` are real paths, and `selected_paths` are relative to `root`.
    """

    directory: str
    root: str
    runners: list[Runner]
    selected_paths: Iterable[str] | None = None
    keep_going: bool = False

    def get_runner_directory(self, runner: Runner) -> str:
        return f"{self.directory}/{runner['name']}".replace(os.sep, "/")

    def install(self, command: str, base_env: Mapping[str, str]) -> dict[str, str]:
        """Write the request's files, and return `base_env` with the runners' variables.

        A build tool may store the path of a shim, so a runner with a `shimKeyword` gets its shims
        only if `command` or one of the project's task files contains that word.
        """
        task_text = "\n".join((command, *read_task_files(self.root)))
        selected_paths = [
            os.path.normpath(os.path.join(self.root, path)) for path in self.selected_paths or ()
        ]
        options = {"keepGoing": self.keep_going, "selectedPaths": selected_paths or None}
        _write_file(f"{self.directory}/request.json", json.dumps(options))
        _write_file(f"{self.directory}/selected-paths", "".join(f"{p}\n" for p in selected_paths))
        env = dict(base_env)
        for runner in self.runners:
            directory = self.get_runner_directory(runner)
            os.makedirs(f"{directory}/reports")
            for name, text in runner.get("files", {}).items():
                _write_file(f"{directory}/{name}", text)
            _add_variables(env, runner, directory)
            if self.keep_going:
                settings = {"optionVariables": runner.get("keepGoingVariables", {})}
                _add_variables(env, settings, directory)
            needs_shims = runner.get("shimKeyword", "") in task_text
            if needs_shims and self._write_shims(runner, base_env.get("PATH", "")):
                env["PATH"] = os.path.normpath(f"{directory}/bin") + os.pathsep + env["PATH"]
        return env

    def _write_shims(self, runner: Runner, search_path: str) -> bool:
        """Write the shims of `runner` for programs on `search_path`. Return whether any exists."""
        directory = self.get_runner_directory(runner)
        variables = {
            "directory": directory,
            "root": self.root,
            "python": sys.executable,
            "keep_going": "1" if self.keep_going else "",
            "selected_paths": f"{self.directory}/selected-paths",
        }
        assignments = "\n".join(
            f"aidokit_{name}={shlex.quote(value)}" for name, value in variables.items()
        )
        for program, script in runner.get("shims", {}).items():
            if shutil.which(program, path=search_path):
                text = _SHIM_TEMPLATE.format(
                    assignments=assignments, program=shlex.quote(program), script=script
                )
                _write_file(f"{directory}/bin/{program}", text)
                os.chmod(f"{directory}/bin/{program}", 0o700)
        return os.path.isdir(f"{directory}/bin")


def _add_variables(env: dict[str, str], runner: Runner, directory: str) -> None:
    """Add the variables of `runner` to `env`, keeping the values that `env` already has."""
    for name, value in runner.get("variables", {}).items():
        env.setdefault(name, value.replace("{directory}", directory))
    for key, separator in (("pathVariables", os.pathsep), ("optionVariables", " ")):
        for name, value in runner.get(key, {}).items():
            values = (value.replace("{directory}", directory), env.get(name))
            env[name] = separator.join(filter(None, values))


def _write_file(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(text.encode("utf-8", "surrogateescape"))
