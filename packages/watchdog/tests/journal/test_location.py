"""A checkout finds its journal after a move, a copy or a deletion, and in any environment."""

import os
import shutil
from pathlib import Path

import pytest

from aidokit_watchdog.journal import allocation, location
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.system.git import Git
from support.agent import InProcessAgent
from support.repo import Repo

POINTER_PATH = ".git/aidokit/journal.path"


def record_turn(repo, path="notes.txt"):
    """Let an agent write `path` in a new turn, and return the journal's directory."""
    agent = InProcessAgent(repo)
    agent.send_prompt()
    agent.write_file(path, "agent's work\n")
    return repo.journal_directory


def read_log(repo):
    return repo.run_aidokit("log", "--json").check_exit_code().stdout


def assert_work_is_restorable(repo):
    repo.run_aidokit("restore", "notes.txt", "--yes").check_exit_code()
    assert repo.read_file("notes.txt") == "agent's work\n"


def test_journal_is_in_state_directory_and_is_found_in_another_environment(
    project, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "hook-state"))
    assert record_turn(project).parent == tmp_path / "hook-state/aidokit/journals"
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path / "terminal-home"))
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert not project.has_path("notes.txt")
    assert not (tmp_path / "terminal-home").exists()


def test_reading_commands_create_no_journal(project, home):
    for command in ("status", "log"):
        project.run_aidokit(command).check_exit_code()
    assert list(home.rglob("aidokit")) == []
    assert not project.has_path(".git/aidokit")


def test_existing_journal_is_located_without_git_process(project, monkeypatch):
    directory = record_turn(project)
    monkeypatch.setenv("PATH", "")
    assert Path(get_journal_directory(Git(str(project.root)), create=True)) == directory


def test_moved_checkout_keeps_journal(project, tmp_path):
    directory = record_turn(project)
    moved = Repo(project.root.rename(tmp_path / "moved"))
    assert record_turn(moved, "later.txt") == directory
    assert "notes.txt" in read_log(moved)


def test_copied_checkout_forks_journal(project, tmp_path):
    directory = record_turn(project)
    copy = Repo(shutil.copytree(project.root, tmp_path / "copy"))
    copy.run_aidokit("undo", "--yes").check_exit_code()
    assert copy.journal_directory != directory == project.journal_directory
    assert (copy.has_path("notes.txt"), project.has_path("notes.txt")) == (False, True)
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert not project.has_path("notes.txt")


def test_copy_of_linked_worktree_has_its_own_journal(project, tmp_path):
    project.run_git("worktree", "add", "-q", str(tmp_path / "feature"))
    worktree = Repo(tmp_path / "feature")
    directory = record_turn(worktree)
    copy = Repo(shutil.copytree(worktree.root, tmp_path / "copy"))
    assert record_turn(copy, "copy.txt") != directory == record_turn(worktree, "later.txt")


def test_readded_worktree_finds_journal_in_another_environment(project, tmp_path, monkeypatch):
    worktree = Repo(tmp_path / "feature")
    project.run_git("worktree", "add", "-q", str(worktree.root))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "hook-state"))
    directory = record_turn(worktree)
    monkeypatch.delenv("XDG_STATE_HOME")
    project.run_git("worktree", "remove", "--force", str(worktree.root))
    project.run_git("worktree", "add", "-q", str(worktree.root), "feature")
    assert worktree.journal_directory == directory
    assert_work_is_restorable(worktree)


def test_deleted_project_is_matched_by_path_and_root_commit(project, tmp_path):
    directory = record_turn(project)
    backup = Repo(project.root.rename(tmp_path / "backup"))
    unrelated = Repo.create(project.root, {"other.txt": "x"})
    assert not unrelated.journal_directory.exists()
    unrelated.root.rename(tmp_path / "unrelated")
    backup.run_git("clone", "-q", ".", str(project.root))
    assert record_turn(project, "later.txt") == directory


def test_deleted_project_without_remote_is_found_after_git_init(project, tmp_path):
    record_turn(project)
    project.root.rename(tmp_path / "trash")
    project.root.mkdir()
    project.run_git("init", "-q")
    assert_work_is_restorable(project)


@pytest.mark.parametrize(
    "pointer",
    ["{tmp}/victim", "{tmp}/aidokit/journals/x", "{root}/aidokit/journals/x", "../x", "/\0", ""],
)
def test_invalid_pointer_redirects_no_write(project, tmp_path, pointer):
    directory = record_turn(project)
    targets = [tmp_path / "victim", project.root / "aidokit/journals/x"]
    for target in targets:
        target.mkdir(parents=True)
        shutil.copy(directory / "owner.json", target)
    (tmp_path / "aidokit/journals/x").mkdir(parents=True)
    project.write_file(POINTER_PATH, pointer.format(tmp=tmp_path, root=project.root))
    assert record_turn(project, "later.txt") == directory
    assert [os.listdir(target) for target in targets] == [["owner.json"]] * 2
    assert os.listdir(tmp_path / "aidokit/journals/x") == []


def test_pointer_to_journal_of_another_repository_is_ignored(project, tmp_path):
    other = Repo.create(tmp_path / "other", {"other.txt": "x"})
    other_directory = Path(get_journal_directory(Git(str(other.root)), create=True))
    (other_directory / "marker").touch()
    project.write_file(POINTER_PATH, other_directory.as_posix())
    assert not (record_turn(project) / "marker").exists()
    assert sorted(os.listdir(other_directory)) == ["marker", "owner.json"]


@pytest.mark.parametrize("state_path", ["file/state", "my project (old)/state"])
def test_unusable_state_directory_falls_back_to_git_directory(
    project, tmp_path, monkeypatch, state_path
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / state_path))
    directory = record_turn(project)
    assert directory == project.root / ".git/aidokit/journal"
    assert location.is_inside_checkout(str(directory), Git(str(project.root)))
    monkeypatch.delenv("XDG_STATE_HOME")
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert not project.has_path("notes.txt")


def test_checkout_mounted_in_container_holds_its_journal(project, monkeypatch):
    real_stat = os.stat

    def stat_with_mounted_checkout(path, **options):
        status = real_stat(path, **options)
        if path == project.root.as_posix():
            return os.stat_result((*status[:2], -1, *status[3:]))
        return real_stat("/") if path == Path.home().as_posix() else status

    monkeypatch.setattr(allocation, "_CONTAINER_MARKERS", ("/",))
    monkeypatch.setattr(os, "stat", stat_with_mounted_checkout)
    directory = get_journal_directory(Git(str(project.root)), create=True)
    assert Path(directory) == project.root / ".git/aidokit/journal"


def test_changes_are_recorded_when_pointer_cannot_be_written(project):
    project.write_file(".git/aidokit", "a file where the pointer's directory would be")
    assert record_turn(project) == record_turn(project, "later.txt")
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert (project.has_path("notes.txt"), project.has_path("later.txt")) == (True, False)


@pytest.mark.posix
def test_symlink_in_git_directory_redirects_no_write(project, tmp_path):
    (tmp_path / "victim/journal").mkdir(parents=True)
    (project.root / ".git/aidokit").symlink_to(tmp_path / "victim")
    assert record_turn(project).exists()
    assert list((tmp_path / "victim").rglob("*")) == [tmp_path / "victim/journal"]


@pytest.mark.parametrize("has_later_call", [False, True])
def test_deleted_journal_is_reported_as_missing(project, has_later_call):
    agent = InProcessAgent(project)
    agent.write_file("new.py")
    directory = project.journal_directory
    shutil.rmtree(directory.parents[1])
    if has_later_call:
        agent.run_script("true")
    else:
        assert f"{directory.name} is missing" in project.run_aidokit("doctor").stdout

    for arguments in (["undo"], ["undo", "--yes"], ["undo", "--yes"]):
        result = project.run_aidokit(*arguments).check_exit_code(1)
        assert f"{directory.name} is missing" in result.output
    assert "is missing" in project.run_aidokit("log").stdout
    agent.send_prompt()
    agent.write_file("later.py")
    project.run_aidokit("undo", "--yes").check_exit_code()
