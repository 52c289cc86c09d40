"""Tests of `run_command`, which runs an adapter's post-install commands."""

import pytest

from aidokit_core.contract import ShellCommand
from aidokit_core.errors import AidokitError
from aidokit_core.install.apply import run_command


def test_command_uses_shell_only_without_args(tmp_path):
    run_command(tmp_path, ShellCommand(command="git init -q one && git init -q two"))
    run_command(tmp_path, ShellCommand(command="git", args=("init", "-q", "a && b"), cwd="two"))

    assert (tmp_path / "one/.git").is_dir()
    assert (tmp_path / "two/a && b/.git").is_dir()


@pytest.mark.parametrize(
    ("program", "expected_message"),
    [("git", "not a git command"), ("no-such-program", "not on the PATH")],
)
def test_command_failure_reports_cause(tmp_path, program, expected_message):
    with pytest.raises(AidokitError, match=expected_message):
        run_command(tmp_path, ShellCommand(command=program, args=("no-such-word",)))
