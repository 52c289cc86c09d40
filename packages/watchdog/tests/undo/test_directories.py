"""Undo, redo and restore of empty directories and of directory modes."""

import os
import stat

import pytest

from aidokit_watchdog.journal import directories
from support.agent import InProcessAgent


def run_command(repo, *arguments):
    return repo.run_aidokit(*arguments, "--yes", "--json").check_exit_code().json


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("command", ["rm -r notes", "git clean -qfd", "sh build/clean.sh"])
@pytest.mark.parametrize("arguments", [["undo"], ["undo", "notes"], ["restore", "notes"]])
def test_empty_directory_is_restored_with_its_parent(project, command, arguments):
    project.write_file("build/clean.sh", "rm -r notes")
    project.write_file("notes/ideas.md", "mine\n")
    (project.root / "notes/drafts/empty").mkdir(0o700, parents=True)
    InProcessAgent(project).run_command(command, approve=True)
    assert not project.has_path("notes")

    assert run_command(project, *arguments)["directories"] == ["notes/drafts/empty/"]

    assert os.name == "nt" or get_mode(project.root / "notes/drafts/empty") == 0o700
    assert project.read_file("notes/ideas.md") == "mine\n"


def test_turn_that_deleted_only_an_empty_directory_is_undone_and_redone(project):
    agent = InProcessAgent(project)
    (project.root / "inbox").mkdir()
    agent.write_file("older.py")
    agent.send_prompt()
    agent.run_command("rmdir inbox")

    assert run_command(project, "undo")["turns"] == [2]
    assert project.has_path("inbox")
    run_command(project, "redo")
    assert not project.has_path("inbox")
    run_command(project, "undo")
    assert run_command(project, "undo")["remove"] == ["older.py"]
    assert project.has_path("inbox")


def test_log_lists_turn_that_deleted_only_an_empty_directory(project):
    (project.root / "inbox").mkdir()
    InProcessAgent(project).run_command("rmdir inbox")

    (turn,) = project.run_aidokit("log", "inbox", "--json").json["turns"]
    assert (turn["files"], turn["directories"]) == ([], ["inbox/"])
    run_command(project, "undo")
    output = project.run_aidokit("log").stdout
    assert "deleted  inbox/\n" in output
    assert ", undone" in output


def test_empty_directory_that_the_turn_created_and_deleted_is_not_restored(project):
    agent = InProcessAgent(project)
    # File timestamps lag the system clock by up to one tick.
    agent.run_script("sleep 0.1; mkdir -p scratch/output; echo > new.py")
    agent.run_command("rm -r scratch", approve=True)
    run_command(project, "undo")
    assert not project.has_path("scratch")


@pytest.mark.parametrize("limit_name", ["_MAX_SEARCHED_DIRECTORIES", "_MAX_SEARCHED_ENTRIES"])
def test_search_limit_is_reported_once_and_for_each_deletion(project, monkeypatch, limit_name):
    monkeypatch.setattr(directories, limit_name, 2)
    project.run_shell("mkdir -p inbox/a inbox/b inbox/c").check_exit_code()
    agent, notices = InProcessAgent(project), []
    for command in ("touch a.py", "touch b.py", "rm -r inbox"):
        agent.send_prompt()
        agent.run_command(command, approve=True)
        notices.append(agent.end_turn().notice)
    assert "every empty directory in this project:" in notices[0]
    assert "empty directory" not in notices[1]
    assert "every empty directory in inbox/:" in notices[2]


def test_empty_directory_that_user_deleted_is_not_restored(project):
    agent = InProcessAgent(project)
    (project.root / "inbox").mkdir()
    agent.run_script("true")
    (project.root / "inbox").rmdir()
    agent.run_script("echo > new.py")
    assert run_command(project, "undo")["directories"] == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no directory modes")
def test_undo_restores_modes_of_many_directories(project):
    key_directories = [project.root / f"keys/{index}" for index in range(250)]
    for directory in key_directories:
        directory.mkdir(0o700, parents=True)
        (directory / "key").write_text("key\n")
    InProcessAgent(project).run_script("rm -r keys")
    run_command(project, "undo")
    assert set(map(get_mode, key_directories)) == {0o700}
