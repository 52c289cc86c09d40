"""Test write permissions that do not derive from the task scope patterns."""

import os

import pytest

from support.agent import Agent
from support.repo import Repo


@pytest.mark.skipif(os.name == "nt", reason="requires symlinks")
def test_symlinked_protected_file_is_protected_at_link_and_target(project, home):
    settings = project.read_file(".claude/settings.json")
    for directory in (project.root, home):
        Repo(directory).write_file("dotfiles/settings.json", settings)
        link = directory / ".claude/settings.json"
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to("../dotfiles/settings.json")
        agent = Agent(project)
        assert agent.check_write(link).action == "deny"
        assert agent.check_write(link.resolve()).action == "deny"
        assert agent.check_write(directory / "dotfiles/vimrc").action == "allow"
    assert agent.check_command("rm -r dotfiles").action == "deny"

    (project.root / "keys").symlink_to("src/billing")
    project.set_policy(paths={"protected": ["keys"]})
    (project.root / "keys/readme").symlink_to("../../README.md")
    for path in ("keys/pay.py", "src/billing/pay.py", "keys/readme"):
        assert agent.check_write(path).action == "ask", path


def test_watchdog_files_and_home_directory_are_protected_without_task(project, home):
    project.run_git("worktree", "add", "-q", "../linked")
    for name in ("notes", "photos"):
        Repo(home).write_file(f"{name}/a", "")
    expected_actions = {
        "touch ../linked/.aido/policy.json": "deny",
        "touch ../linked/README.md": "allow",
        "find . -name '*.local.json' -delete": "deny",
        "rm -f .git/index.lock": "allow",
        "rm -rf ~/notes ~/photos": "ask",
        "rm -rf ~/absent": "allow",
    }
    actions = {
        command: Agent(project).check_command(command).action for command in expected_actions
    }
    assert actions == expected_actions


def test_temp_directory_inside_home_directory_is_writable(task, home):
    agent = Agent(task, env={"TMPDIR": str(home / "tmp")})
    assert [agent.check_write(home / name).is_refused for name in ("tmp/a", "a")] == [False, True]


def test_move_into_artifacts_directory_counts_as_deletion(task):
    assert Agent(task).check_command("mv src/app/main.py agent-artifacts/old.py").action == "ask"


def test_deleting_database_created_by_agent_is_allowed(task):
    agent = Agent(task)
    agent.run_command("touch tests/sample.db")
    agent.write_file("tests/.gitignore", "*.db\n")
    assert agent.check_command("rm tests/sample.db").action == "allow"


def test_workspace_lockfile_is_in_scope_if_member_manifest_is(repo):
    repo.write_file("libs/a/pyproject.toml", '[project]\nname = "a"\n')
    repo.run_init("claude-code", "--stack", "python")
    for scope, is_refused in (("libs/a/**", False), ("libs/a/src/**", True)):
        repo.start_task("T-1", [scope])
        assert Agent(repo).check_write("uv.lock").is_refused == is_refused
