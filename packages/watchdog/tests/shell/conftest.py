import json
import os

import pytest

from aidokit_watchdog.shell import analyze_command

PROJECT_FILES = {
    "src/app/main.py": "old_helper()\n",
    "src/app/util.py": "",
    "src/billing/pay.py": "TAX = 0.2\n",
    "tests/test_main.py": "",
    "docs/guide.md": "",
    "README.md": "",
    "pyproject.toml": '[project]\nname = "demo"\nversion = "1.2.0"\n',
    "package.json": json.dumps({"version": "1.2.0", "dependencies": {"a": "2.0.0"}}, indent=2),
}


class ShellProject:
    """A project directory at `root` in which commands are analyzed but never executed."""

    def __init__(self, root):
        self.root = root.as_posix()
        for relative_path, text in {**PROJECT_FILES, ".git/HEAD": "ref: refs/heads/main\n"}.items():
            (root / relative_path).parent.mkdir(parents=True, exist_ok=True)
            (root / relative_path).write_bytes(text.encode())

    def analyze(self, command, **options):
        env = {"HOME": "/home/me", "TMPDIR": "/scratch"}
        return analyze_command(command, self.root, env, **options)

    def describe_changes(self, command, **options):
        """Format each change of `command` as "kind path", expanding searches to matching files."""
        descriptions = []
        for change in self.analyze(command, **options).changes:
            paths = [change.path]
            if change.selects:
                paths = filter(
                    change.selects,
                    (f"{self.root}/{relative_path}" for relative_path in PROJECT_FILES),
                )
            descriptions += [
                f"{change.kind} {path.removeprefix(f'{self.root}/')}" for path in paths
            ]
        # Windows prefixes `/home/me` with the current drive.
        drive = os.path.splitdrive(self.root)[0]
        return ", ".join(descriptions).replace(f" {drive}/", " /")

    def preview_file(self, command, relative_path, **options):
        """Return the predicted content of `relative_path` after its last change in `command`."""
        changes = self.analyze(command, **options).changes
        path = f"{self.root}/{relative_path}"
        *_, last_change = (change for change in changes if change.path == path)
        return last_change.preview(PROJECT_FILES.get(relative_path, ""))


@pytest.fixture(scope="module")
def shell_project(tmp_path_factory):
    return ShellProject(tmp_path_factory.mktemp("project"))
