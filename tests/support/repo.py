"""A real git repository, with helpers for the commands that a user runs in it."""

import contextlib
import io
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

SAMPLE_FILES = {
    "src/app/main.py": "retries = 3\n",
    "src/app/util.py": "def helper():\n    return 1\n",
    "src/billing/pay.py": "TAX = 0.2\n",
    "tests/test_main.py": "def test_main():\n    assert True\n",
    "docs/guide.md": "# Guide\n",
    "README.md": "# Sample\n",
    "pyproject.toml": '[project]\nname = "sample"\nversion = "1.2.0"\n',
    "package.json": '{\n  "name": "sample",\n  "version": "1.2.0"\n}\n',
    "Makefile": "all:\n",
    "check.py": 'import sys\n\nsys.exit("broken" in open("src/app/main.py").read())\n',
    ".gitignore": "build/\ndist/\nnode_modules/\n.venv/\n__pycache__/\n.pytest_cache/\n"
    "*.log\n.coverage\n",
}
TASK_SCOPE = ("src/app/**", "tests/**")
PYTEST_COMMAND = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q"
_GENERATED_DIRECTORIES = (
    "build/",
    ".aido/run/",
    ".aido/watchdog/",
    ".aido/tasks/",
    "agent-artifacts/",
)


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr

    def check_exit_code(self, expected_code=0):
        assert self.exit_code == expected_code, self.output
        return self


class Repo:
    def __init__(self, root):
        self.root = Path(root).resolve()

    @classmethod
    def create(cls, root, files):
        repo = cls(root)
        repo.root.mkdir(parents=True)
        repo.run_git("init", "-q", "--template=")
        repo.run_git("symbolic-ref", "HEAD", "refs/heads/main")  # `init -b` needs git 2.28
        for path, content in files.items():
            repo.write_file(path, content)
        repo.commit()
        return repo

    @property
    def journal_directory(self):
        from aidokit_watchdog.journal.lookup import get_journal_directory
        from aidokit_watchdog.system.git import Git

        return Path(get_journal_directory(Git(str(self.root))))

    def write_file(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read_file(self, path):
        return (self.root / path).read_bytes().decode()

    def has_path(self, path):
        return (self.root / path).exists()

    def take_snapshot(self):
        """Return `(content, mode)` by relative path for every entry outside `.git`.

        `content` is the bytes of a file, the target of a symlink, or False for a directory.
        """
        snapshot = {}
        for directory, subdirectories, file_names in os.walk(self.root):
            subdirectories[:] = [name for name in subdirectories if name != ".git"]
            for path in (Path(directory, name) for name in (*subdirectories, *file_names)):
                content = (
                    os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
                )
                snapshot[path.relative_to(self.root).as_posix()] = (content, path.lstat().st_mode)
        return snapshot

    def read_work_tree(self, prefix=""):
        """Return the snapshot entries of the files and symlinks whose path starts with `prefix`.

        Build output and aidokit's records are excluded.
        """
        return {
            path: (content, mode)
            for path, (content, mode) in self.take_snapshot().items()
            if content is not False
            and path.startswith(prefix)
            and not path.startswith(_GENERATED_DIRECTORIES)
        }

    def run_git(self, *arguments):
        return self.run_process(["git", *map(str, arguments)]).check_exit_code().stdout

    def commit(self, message="Work"):
        self.run_git("add", "-A")
        # Newer git detaches its maintenance, whose lock file can vanish while a test copies `.git`.
        self.run_git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)

    def run_process(self, argv, cwd="", stdin=b"", env=None):
        result = subprocess.run(
            argv,
            cwd=self.root / cwd,
            input=stdin,
            capture_output=True,
            env={**os.environ, **(env or {})},
        )
        streams = (stream.decode(errors="replace") for stream in (result.stdout, result.stderr))
        return CommandResult(result.returncode, *streams)

    def run_shell(self, command, cwd=""):
        return self.run_process(["bash", "-c", command], cwd)

    def run_aidokit(self, *arguments, cwd=""):
        """Call the CLI entry point with `arguments`, in-process for speed and without a TTY."""
        from aidokit.main import main

        stdout_bytes, stderr = io.BytesIO(), io.StringIO()
        stdout = io.TextIOWrapper(stdout_bytes, "utf-8", newline="", write_through=True)
        with (
            contextlib.chdir(self.root / cwd),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
            mock.patch.object(sys, "argv", ["aidokit", *map(str, arguments)]),
        ):
            try:
                main()
            except SystemExit as error:
                exit_code = error.code or 0
        stdout_text = stdout_bytes.getvalue().decode(errors="surrogateescape")
        result = CommandResult(exit_code, stdout_text, stderr.getvalue())
        assert "INTERNAL_ERROR" not in result.output, result.output
        return result

    def run_init(self, adapters, *extra_arguments):
        # The strict tier prompts for adapters that are built from source.
        arguments = ("--yes", "--allow-unverified", "--adapter", adapters, *extra_arguments)
        return self.run_aidokit("init", *arguments).check_exit_code()

    def get_status(self):
        return self.run_aidokit("status", "--json").check_exit_code().json

    def set_policy(self, **fields):
        policy = json.loads(self.read_file(".aido/policy.json"))
        self.write_file(".aido/policy.json", json.dumps({**policy, **fields}, indent=2))

    def write_brief(self, task_id, scope, extra_sections=""):
        scope_list = "".join(f"- `{pattern}`\n" for pattern in scope)
        text = f"# {task_id}: Work\n\n## Goal\nIt works.\n\n## Scope\n{scope_list}\n"
        text += "## Acceptance\n- It does.\n"
        self.write_file(f"agent-artifacts/task-briefs/{task_id}.md", text + extra_sections)

    def start_task(self, task_id, scope, extra_sections=""):
        self.write_brief(task_id, scope, extra_sections)
        return self.run_aidokit("task", "start", task_id).check_exit_code()
