"""Test that user changes survive concurrent saves, deletion of ignored data and git failures."""

import os
import shutil

import pytest

from support.agent import Agent

UNDO_COMMAND = "python3 .aido/watchdog undo --yes src/billing/pay.py"


def save_during_command(agent, command):
    """Save an out-of-scope file while `command` runs, and return the post-call response."""
    finish_call = agent.begin_call("Bash", command=command)
    agent.repo.write_file("src/billing/pay.py", "TAX = 0.25\n")
    return finish_call()


@pytest.mark.parametrize(
    "command",
    [
        "pytest",
        "cd tests && uv run pytest -q 2>&1 | tail -5",
        "npm run lint && npm test",
        "python3 check.py",
        "python3 .aido/watchdog task finish",
    ],
)
def test_agent_cannot_revert_file_saved_during_check(task, command):
    agent = Agent(task)

    response = save_during_command(agent, command)

    assert "may be the user's own work" in response.reason
    assert "undo" not in response.reason
    assert agent.check_command(UNDO_COMMAND).action == "deny"
    assert agent.check_command("git checkout -- src/billing/pay.py").is_refused


def test_agent_undo_of_file_changed_during_script_requires_approval(task):
    agent = Agent(task)
    save_during_command(agent, "sh build/tool.sh")

    assert agent.check_command(UNDO_COMMAND).action == "ask"
    assert not agent.check_command(f"{UNDO_COMMAND} --dry-run").is_refused


@pytest.fixture
def project_with_ignored_files(project):
    generated_paths = [
        "site/index.html",
        "coverage.xml",
        "main.o",
        "tsconfig.tsbuildinfo",
        "logs/a.txt",
    ]
    patterns = ["uploads/", "notes.md", "site/", "logs/", *generated_paths]
    project.write_file(".gitignore", project.read_file(".gitignore") + "\n".join(patterns) + "\n")
    project.commit()
    for path in ["uploads/2026/scan.pdf", "notes.md", "build/out", *generated_paths]:
        project.write_file(path, "content\n")
    return project


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("rm -rf uploads", "uploads/2026/scan.pdf"),
        ("rm uploads/*/*.pdf", "uploads/2026/scan.pdf"),
        ("find uploads -name '*.pdf' -delete", "uploads/2026/scan.pdf"),
        ("python3 -c \"import shutil; shutil.rmtree('uploads')\"", "uploads/2026/scan.pdf"),
        ("git clean -fdX uploads", "uploads/2026/scan.pdf"),
        ("rm notes.md", "notes.md"),
    ],
)
def test_deleting_ignored_data_requires_approval(project_with_ignored_files, command, path):
    response = Agent(project_with_ignored_files).check_command(command)

    assert response.action == "ask"
    assert path in response.reason


def test_deleting_ignored_output_and_agent_files_is_allowed(project_with_ignored_files):
    agent = Agent(project_with_ignored_files)
    agent.write_file("uploads/sample.txt")

    command = "rm -rf site logs build coverage.xml main.o tsconfig.tsbuildinfo uploads/sample.txt"
    assert agent.check_command(command).action == "allow"


def create_git_wrapper(directory, failing_argument):
    """Return a PATH whose git exits 129 if its arguments include `failing_argument`."""
    script = directory / "git"
    script.write_text(
        f'#!/bin/sh\nfor arg; do [ "$arg" = {failing_argument} ] && exit 129; done\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    script.chmod(0o755)
    return f"{directory}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("command", "failing_argument"),
    [
        ("git reset --hard", "--name-only"),
        ("git checkout -- src/app/main.py", "--name-only"),
        ("git clean -fd", "clean"),
        ("git branch -D draft", "log"),
        ("git stash clear", "list"),
    ],
)
def test_failed_git_query_requires_approval(project, home, command, failing_argument):
    project.run_git("branch", "draft")
    assert not Agent(project).check_command(command).is_refused
    agent = Agent(project, env={"PATH": create_git_wrapper(home, failing_argument)})

    response = agent.check_command(command)

    assert response.action == "ask"
    assert "could not be determined" in response.reason


def test_hard_reset_is_evaluated_without_options_newer_than_git_2_24(project, home):
    project.write_file("src/app/main.py", "retries = 4\n")
    agent = Agent(project, env={"PATH": create_git_wrapper(home, "--no-relative")})

    assert "uncommitted changes: src/app/main.py" in agent.check_command("git reset --hard").reason


def test_hard_reset_in_new_subdirectory_is_evaluated_in_enclosing_repository(project):
    project.write_file("src/app/main.py", "retries = 4\n")
    agent = Agent(project)

    assert agent.check_command("mkdir new && cd new && git reset --hard").action == "ask"
    assert not agent.check_command("git clone . copy && cd copy && git reset --hard").is_refused
