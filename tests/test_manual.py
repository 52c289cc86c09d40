"""Run the examples in the documentation verbatim."""

import os
import re
import shlex
import sys

import click
import pytest

from aidokit.main import cli
from support.agent import Agent
from support.doc_examples import DOCS_DIRECTORY, read_example, read_examples
from support.repo import Repo

DOCUMENTATION_PATHS = [
    *DOCS_DIRECTORY.parent.glob("*.md"),
    *DOCS_DIRECTORY.glob("*.md"),
    *DOCS_DIRECTORY.parent.glob("packages/*/*.md"),
]
EXAMPLE_PROJECT_FILES = {
    ".gitignore": "__pycache__/\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0.0"\n',
    "src/login.py": "LIMIT = None\n",
    "src/prices.py": "TAX = 0.2\n",
    "tests/test_shop.py": "import unittest\n\nfrom src import prices\n\n\n"
    "class Shop(unittest.TestCase):\n"
    "    def test_tax(self):\n        self.assertLess(prices.TAX, 1)\n",
    "tidy.sh": "rm -f *.txt\n",
}


@pytest.fixture
def example_project(tmp_path, monkeypatch):
    """The project used in the documentation examples, with `aidokit` and `python` on PATH."""
    bin_directory = tmp_path / "installed"
    bin_directory.mkdir()
    for name, arguments in {"aidokit": "-m aidokit", "python": ""}.items():
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n'
        (bin_directory / name).write_text(script, newline="\n")
        (bin_directory / name).chmod(0o755)
    (bin_directory / "aidokit.exe").touch()  # the file name that the watchdog resolves on Windows
    monkeypatch.setenv("PATH", f"{bin_directory}{os.pathsep}{os.environ['PATH']}")
    repo = Repo.create(tmp_path / "shop", EXAMPLE_PROJECT_FILES)
    repo.write_file("notes.txt", "Ideas\n")
    return repo


def assert_console_session(repo, session):
    """Run each `$` line of `session`, and compare its stdout with the lines that follow it.

    Timestamps are normalized, and `...` matches any number of lines.
    """
    for step in re.split(r"(?m)^\$ ", session)[1:]:
        command, *expected_lines = step.splitlines()
        pattern = "".join(
            r"(.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in expected_lines
        )
        stdout = repo.run_shell(command).check_exit_code().stdout.replace("\r\n", "\n")
        stdout = re.sub(r"\w+ \d\d:\d\d", "today 09:30", stdout)
        assert re.fullmatch(pattern, stdout), f"$ {command}\n{stdout}"


def collapse_whitespace(block):
    return " ".join(block.split())


def simulate_accidental_deletion(agent):
    """Edit a file, delete an untracked file through a script, and return the turn's receipt."""
    agent.edit_file("src/prices.py", "0.2", "0.21")
    agent.run_command("sh tidy.sh")
    assert not agent.repo.has_path("notes.txt")
    return agent.end_turn().notice


def test_readme_examples_match_actual_output(example_project):
    receipt, scope_denial, _ = read_examples("../README.md", "text")
    example_project.run_init("claude-code", "--local")
    agent = Agent(example_project)
    agent.send_prompt("Tidy up")

    assert simulate_accidental_deletion(agent) == collapse_whitespace(receipt)
    assert_console_session(example_project, read_example("../README.md", "console"))
    assert example_project.read_file("notes.txt") == "Ideas\n"
    assert example_project.run_git("status", "--short") == "?? notes.txt\n"

    example_project.start_task("T-1", ["src/login.py", "tests"])
    assert agent.check_write("src/prices.py").reason == collapse_whitespace(scope_denial)


def test_getting_started_examples_match_actual_output(example_project):
    (
        init_session,
        undo_session,
        share_session,
        start_session,
        approve_session,
        *remaining_sessions,
    ) = read_examples("getting-started.md", "console")
    deletion_denial, receipt, scope_denial = map(
        collapse_whitespace, read_examples("getting-started.md", "text")
    )

    assert_console_session(example_project, init_session)
    agent = Agent(example_project)
    agent.send_prompt("Tidy up")
    assert agent.run_command("rm notes.txt").reason.startswith(deletion_denial)
    assert simulate_accidental_deletion(agent) == receipt
    assert_console_session(example_project, undo_session)
    assert example_project.read_file("notes.txt") == "Ideas\n"

    assert_console_session(example_project, share_session + start_session)
    agent.send_verb("implement-task", "T-1")
    assert not agent.edit_file("src/login.py", "None", "5").is_refused
    assert agent.check_write("src/prices.py").reason.startswith(scope_denial)
    assert_console_session(example_project, approve_session)
    assert not agent.edit_file("src/prices.py", "0.21", "0.22").is_refused

    assert_console_session(example_project, "".join(remaining_sessions))
    assert example_project.has_path(".aido/tasks/T-1.json")
    assert not example_project.has_path(".aido/watchdog")


def test_example_files_pass_validation(project):
    brief, skill = read_examples("workflow.md", "markdown")
    files = {
        "agent-artifacts/task-briefs/T-001.md": brief,
        ".aido/skills/routes/SKILL.md": skill,
        ".aido/policy.json": read_example("watchdog.md", "json"),
    }
    for path, text in files.items():
        project.write_file(path, text)

    project.run_aidokit("validate", *files).check_exit_code()


@pytest.mark.parametrize(
    "page", DOCUMENTATION_PATHS, ids=lambda page: f"{page.parent.name}/{page.stem}"
)
def test_documented_commands_and_flags_exist(page):
    text = page.read_text("utf-8").partition("<!-- Written by")[0]
    code = "\n".join(re.findall(r"(?ms)^ *```(?:sh|console)\n(.*?)```", text))
    inline_commands = re.findall(r"`aidokit ([a-z][^`]*)`", text)
    for line in inline_commands + re.findall(r"(?m)^[$ ]*aidokit ([a-z][^|&;#\n]*)", code):
        command, arguments = cli, re.sub(r'"[^"]*"', "TEXT", line).split()
        while (
            isinstance(command, click.Group) and arguments and re.fullmatch("[a-z]+", arguments[0])
        ):
            command = command.get_command(None, arguments.pop(0))
            assert command, line
        flags = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", " ".join(arguments))) <= {*flags, "--help"}, (
            line
        )
