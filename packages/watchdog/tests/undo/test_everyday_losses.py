"""Everyday ways to lose work in a project with ignored data, through the hooks and the CLI."""

import os
import re

import pytest

from support.agent import InProcessAgent

DATA_FILES = {
    ".env": "API_KEY=one\nDEBUG=1\n",
    "data/app.sqlite": "rows",
    "uploads/photo.png": "image",
    "notes/ideas.md": "mine\n",
}
MAIN_PATH = "src/app/main.py"


@pytest.fixture
def agent(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + ".env\ndata/\nuploads/\n")
    project.commit()
    for path, content in DATA_FILES.items():
        project.write_file(path, content)
    agent = InProcessAgent(project)
    agent.send_prompt()
    return agent


def run_command(repo, *arguments):
    return repo.run_aidokit(*arguments, "--yes").check_exit_code()


def read_data_files(repo):
    return {path: repo.read_file(path) for path in DATA_FILES if repo.has_path(path)}


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf uploads",
        "git clean -qfdx",
        "git stash -q --all && git stash drop -q",
        "sed -i s/one/two/ .env",
        "find uploads data -type f -delete",
        "mv .env .env.bak",
        "mv uploads/photo.png docs/",
        "echo notes/ >> .gitignore && rm -rf notes",
        ": > data/app.sqlite",
    ],
)
def test_approved_command_is_reported_and_undone(project, agent, command):
    assert agent.run_command(command, approve=True).post_response
    assert re.search(r"(undo --turn|restore PATH --at) 1`", agent.end_turn().notice)
    run_command(project, "undo")
    assert read_data_files(project) == DATA_FILES


@pytest.mark.parametrize("command", ["rm -rf notes uploads && npm test", "git clean -qfdx && make"])
@pytest.mark.parametrize("has_next_prompt", [False, True])
def test_approved_and_interrupted_command_is_undone(project, agent, command, has_next_prompt):
    assert agent.check_command(command).action == "ask"
    project.run_shell(command.partition(" &&")[0]).check_exit_code()
    if has_next_prompt:
        agent.send_prompt()
    run_command(project, "undo")
    assert read_data_files(project) == DATA_FILES


def test_file_saved_during_tests_in_task_stays(project, agent):
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    end_call = agent.begin_call("Bash", command="pytest")
    project.write_file("docs/guide.md", "mine\n")
    assert "Revert what" not in end_call().reason
    for command in ("python3 .aido/watchdog undo --yes", "git checkout --", "git restore"):
        assert agent.check_command(f"{command} docs/guide.md").is_refused, command
    run_command(project, "task", "undo")
    assert project.read_file("docs/guide.md") == "mine\n"


def test_approved_discard_of_file_saved_during_tests_is_undone(project, agent):
    end_call = agent.begin_call("Bash", command="pytest")
    project.write_file(MAIN_PATH, "mine\n")
    end_call()
    assert agent.run_command(f"git checkout -- {MAIN_PATH}", approve=True).action == "ask"
    run_command(project, "undo")
    assert project.read_file(MAIN_PATH) == "mine\n"


def test_file_saved_during_server_of_another_session_stays(project, agent):
    InProcessAgent(project, session="two").begin_call("Bash", command="npm run dev")
    agent.write_file("new.py")
    project.write_file(MAIN_PATH, "mine\n")
    project.write_file("mine.py", "mine\n")
    agent.run_script("echo > generated.py")
    agent.end_turn()
    for _ in range(2):
        run_command(project, "undo")
    assert not (project.has_path("new.py") or project.has_path("generated.py"))
    assert project.read_file(MAIN_PATH) == project.read_file("mine.py") == "mine\n"


def test_moved_function_is_not_lost_at_conflict(project, agent):
    function = "def mine():\n    return 2\n"
    project.write_file(MAIN_PATH, function)
    agent.write_file("src/app/moved.py", function)
    agent.write_file(MAIN_PATH, "from moved import mine\n")
    project.write_file(MAIN_PATH, "from .moved import mine\n")
    project.run_aidokit("undo", "--yes").check_exit_code(1)
    assert project.read_file("src/app/moved.py") == function


def test_uncommitted_line_in_sibling_repository_is_undone(project, agent):
    project.run_shell("git clone -q . ../sibling; echo mine >> ../sibling/Makefile")
    for command in ("sed -i /mine/d ../sibling/Makefile", "git -C ../sibling checkout -- Makefile"):
        assert agent.run_command(command, approve=True).post_response
        run_command(project, "undo")
        assert project.read_file("../sibling/Makefile") == "all:\nmine\n", command
        agent.send_prompt()


@pytest.mark.parametrize("kept_bytes", [0, 40])
def test_turn_after_truncation_of_log_is_undone(project, agent, kept_bytes):
    agent.write_file("older.py")
    os.truncate(project.journal_directory / "log-1.jsonl", kept_bytes)
    agent.send_prompt()
    agent.write_file("new.py")
    run_command(project, "undo", "--turn", "2")
    assert not project.has_path("new.py")


def test_files_of_removed_worktree_are_restored(project, agent):
    project.run_git("worktree", "add", "-q", "-b", "side", ".claude/worktrees/side")
    InProcessAgent(project, cwd=".claude/worktrees/side").write_file(
        ".claude/worktrees/side/new.py", "work\n"
    )
    project.run_git("worktree", "remove", "--force", ".claude/worktrees/side")
    project.run_git("worktree", "add", "-q", ".claude/worktrees/side", "side")
    project.run_aidokit(
        "restore", "new.py", "--yes", cwd=".claude/worktrees/side"
    ).check_exit_code()
    assert project.read_file(".claude/worktrees/side/new.py") == "work\n"
