"""Tests for help text, completion, line wrapping and prompts in a terminal."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.commands import collect_commands
from support.terminal import run_in_terminal

COMMANDS = collect_commands()
requires_pty = pytest.mark.skipif(os.name == "nt", reason="needs a pty")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_80_columns_and_has_parsable_example(repo, name):
    output = repo.run_aidokit(*name.split(), "--help").check_exit_code().stdout

    assert max(map(len, output.splitlines())) <= 80
    assert "--json" in output
    assert ("--dry-run" in output) == ("--yes" in output)
    example = output.partition("Example:")[2].strip()
    assert example.startswith(f"aidokit {name}")
    arguments = shlex.split(example.removeprefix(f"aidokit {name}"))
    command = COMMANDS[name]
    command.make_parser(command.context_class(command)).parse_args(arguments)


def test_misspelled_command_prints_suggestion(repo):
    assert "Did you mean 'task'?" in repo.run_aidokit("tsak").check_exit_code(2).stderr


def test_command_list_does_not_truncate_summaries(repo):
    result = repo.run_aidokit("--help").check_exit_code()
    assert "...\n" not in result.stdout.partition("Commands:")[2]


def test_executable_name_is_accepted_as_adapter_name(repo):
    result = repo.run_aidokit("init", "--adapter", "Claude,pi", "--yes", "--json")
    assert result.json["adapters"] == ["claude-code", "pi"]
    assert repo.run_aidokit("handoff", "claude", "--dry-run", "--json").json["to"] == "claude-code"
    repo.run_aidokit("remove", "adapter", "claude", "--yes").check_exit_code()
    assert not repo.has_path(".claude")


@pytest.mark.posix
def test_shell_completes_commands_and_options(repo):
    def get_completions(line):
        completion_variables = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        program = shutil.which("aidokit", path=Path(sys.executable).parent)
        env = {**completion_variables, "_AIDOKIT_COMPLETE": "bash_complete"}
        result = repo.run_process([program], env=env).check_exit_code()
        return [line.partition(",")[2] for line in result.stdout.splitlines()]

    assert get_completions("aidokit task st") == ["start", "stop"]
    assert get_completions("aidokit init --tier str") == ["strict"]


@requires_pty
def test_line_wrapping_breaks_between_words_and_outside_commands(repo):
    result = run_in_terminal(repo, "init", "--adapter", "codex", "--yes", keystrokes="")
    output = result.check_exit_code().stdout

    assert all(len(line) <= 80 or str(repo.root) in line for line in output.splitlines())
    assert "`aidokit task start ID`" in output
    assert "\x1b" not in output


@requires_pty
def test_init_prompts_for_adapter_when_multiple_clis_are_installed(repo, tmp_path, monkeypatch):
    for binary in ("codex", "gemini"):
        (tmp_path / binary).touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    result = run_in_terminal(repo, "init", keystrokes="gemini\ny\n").check_exit_code()
    assert "[codex,gemini]" in result.stdout

    assert (repo.has_path(".gemini"), repo.has_path(".codex")) == (True, False)
