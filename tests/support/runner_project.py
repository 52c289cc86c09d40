"""A project in which validation commands run real test runners."""

import os
import shutil
import sys
from pathlib import Path

from aidokit_watchdog.evidence.validation import ValidationResult, run_validation
from aidokit_watchdog.state.policy import ValidationCommand


class RunnerProject:
    """A project under `directory`, with a space in its path and its own home directory.

    Its PATH starts with this Python's directory and AIDOKIT_RUNNER_PATH.
    """

    def __init__(self, directory: Path) -> None:
        self.root, home = directory / "my project", directory / "home"
        self.root.mkdir()
        home.mkdir()
        entries = (os.path.dirname(sys.executable), os.environ.get("AIDOKIT_RUNNER_PATH"))
        self.env: dict[str, str | None] = {
            "PATH": os.pathsep.join(filter(None, (*entries, os.environ["PATH"]))),
            "HOME": str(home),
            "TMPDIR": str(directory),
            **{f"XDG_{kind}_HOME": str(home) for kind in ("CACHE", "CONFIG", "DATA", "STATE")},
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def find_node_modules(self) -> Path:
        launcher = shutil.which("vitest", path=self.env["PATH"])
        assert launcher, "set AIDOKIT_RUNNER_PATH to the output of `tools/npm_tools.py runners`"
        return Path(launcher).parents[1]

    def write_files(self, files: dict[str, str]) -> None:
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text, "utf-8")

    def run_validation(self, command: str, known_failures=(), **options) -> ValidationResult:
        check = ValidationCommand({"command": command, "knownFailures": list(known_failures)})
        return run_validation(check, str(self.root), 5, env=self.env, **options)


def get_statuses(result: ValidationResult) -> dict[str, str]:
    return {case.id: case.status for case in result.report.cases.values()}
