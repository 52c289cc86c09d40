"""The work tree and the journal stay usable after a kill or a full disk at any write."""

import errno
import functools
import itertools
import os
import shutil

import pytest

from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent, InProcessAgent
from support.repo import Repo

MODIFYING_SCRIPT = (
    "mv README.md READ.md; echo x >> Makefile; rm notes.txt; echo x > new.txt; git add new.txt"
)


class SimulatedKill(BaseException):
    pass


def kill_at_write(monkeypatch, write_index):
    """Simulate a killed process: raise at write `write_index` and at every later write."""
    write_counter = itertools.count()

    def write_or_raise(real_function, *arguments, **options):
        if next(write_counter) >= write_index:
            raise SimulatedKill
        return real_function(*arguments, **options)

    for name in ("replace", "remove"):
        monkeypatch.setattr(os, name, functools.partial(write_or_raise, getattr(os, name)))


def iterate_killed_copies(repo, action):
    """Yield one copy of `repo` per write of `action`, with `action` killed at that write."""
    for write_index in itertools.count():
        repo_copy = Repo(shutil.copytree(repo.root, repo.root.with_name(f"copy-{write_index}")))
        try:
            with pytest.MonkeyPatch.context() as patch:
                kill_at_write(patch, write_index)
                action(repo_copy)
        except SimulatedKill:
            yield repo_copy
        else:
            assert write_index > 3
            return


def test_undo_killed_at_any_write_is_completed_by_next_undo(project):
    project.write_file("notes.txt", "mine\n")
    original_tree = project.read_work_tree()
    InProcessAgent(project).run_script(MODIFYING_SCRIPT)
    modified_tree = project.read_work_tree()
    for repo_copy in iterate_killed_copies(project, lambda repo: repo.run_aidokit("undo", "--yes")):
        repo_copy.run_aidokit("undo", "--yes").check_exit_code()
        assert repo_copy.read_work_tree() == original_tree
        assert repo_copy.run_git("diff", "--cached") == ""
        repo_copy.run_aidokit("redo", "--yes").check_exit_code()
        assert repo_copy.read_work_tree() == modified_tree


def test_post_call_hook_killed_at_any_write_loses_no_change(task):
    task.write_file("notes.txt", "mine\n")
    original_tree, call_fields = (
        task.read_work_tree(),
        {"tool_name": "Bash", "tool_input": {"command": "make"}},
    )
    InProcessAgent(task).send_event("PreToolUse", **call_fields)
    task.run_shell(MODIFYING_SCRIPT).check_exit_code()

    def run_hook(repo):
        InProcessAgent(repo).send_event("PostToolUse", **call_fields, tool_response={})

    for repo_copy in iterate_killed_copies(task, run_hook):
        assert "Makefile" in repo_copy.run_aidokit("task", "finish").check_exit_code(1).stderr
        # A call whose end was not recorded is unconfirmed, so a plain undo leaves its edits.
        repo_copy.run_aidokit("undo", "--yes", "--force").check_exit_code()
        assert repo_copy.read_work_tree() == original_tree


def test_journal_is_rebuilt_after_killed_first_checkpoint_or_corrupt_file(project):
    def run_hook(repo):
        InProcessAgent(repo).check_command("make")

    def assert_undo_works(repo):
        repo.write_file("notes.txt", "mine\n")
        agent = InProcessAgent(repo)
        agent.send_prompt()
        agent.run_script("rm notes.txt README.md")
        repo.run_aidokit("undo", "--yes").check_exit_code()
        assert repo.run_git("status", "--short") == "?? notes.txt\n"

    assert not project.journal_directory.exists()
    for repo_copy in itertools.islice(iterate_killed_copies(project, run_hook), 0, None, 2):
        assert_undo_works(repo_copy)
    for name in ("state.json", "index", "HEAD", "modes.json", "owner.json"):
        assert_undo_works(project)
        (project.journal_directory / name).write_text("damaged")
    assert_undo_works(project)


def test_full_disk_allows_cleanup_command_and_failed_undo_modifies_nothing(task, monkeypatch):
    agent = InProcessAgent(task)
    agent.run_script("echo x > src/app/main.py; echo x > src/app/new.py")
    original_tree, real_open = task.read_work_tree(), open

    def open_on_full_disk(path, mode="r", *arguments, **options):
        file = real_open(path, mode, *arguments, **options)
        if mode in ("wb", "ab"):
            file.close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return file

    with monkeypatch.context() as patch:
        patch.setattr("builtins.open", open_on_full_disk)
        agent.expects_hook_errors = True
        cleanup_response = agent.check_command("rm -rf build")
        assert agent.check_write("Makefile").is_refused
        assert "No space left" in task.run_aidokit("undo", "--yes").check_exit_code(20).stderr
    assert (cleanup_response.is_refused, "not being recorded" in cleanup_response.notice) == (
        False,
        True,
    )
    assert task.read_work_tree() == original_tree
    assert list(task.root.rglob("*.tmp")) == []
    task.run_aidokit("undo", "--yes").check_exit_code()
    assert task.run_git("status", "--short", "src") == ""


def test_unreadable_file_does_not_block_task_start_or_finish(project, monkeypatch):
    project.write_file("locked.txt", "x")
    real_open = open

    def open_or_deny(path, *arguments, **options):
        if str(path).endswith("locked.txt"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *arguments, **options)

    # File modes cannot simulate this error, because root can read any file.
    monkeypatch.setattr("builtins.open", open_or_deny)
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    project.run_aidokit("task", "finish").check_exit_code()


def test_finish_does_not_write_to_git_directory_or_journal(task):
    agent = Agent(task)
    agent.write_file("src/app/new.py")
    agent.begin_call("Bash", command="make && aidokit task finish")
    task.write_file("src/app/other.py", "x")
    git_directory = Repo(Workspace(str(task.root)).git.get_git_directory())
    journal = Repo(task.journal_directory)
    snapshots = git_directory.take_snapshot(), journal.take_snapshot()
    task.run_aidokit("task", "finish").check_exit_code()
    assert (git_directory.take_snapshot(), journal.take_snapshot()) == snapshots
    assert "src/app/other.py" in task.read_file("agent-artifacts/digests/T-1.md")


def test_temporarily_missing_git_does_not_mark_files_as_added(project, monkeypatch):
    agent = InProcessAgent(project)
    agent.run_script("true")
    end_call = agent.begin_call("Bash", command="make")
    project.write_file("Makefile", "x")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(project.root))
        agent.expects_hook_errors = True
        assert "not being recorded" in end_call().notice
    plan = project.run_aidokit("undo", "--yes", "--force", "--json").check_exit_code().json
    assert (plan["restore"], plan["remove"]) == (["Makefile"], [])


def test_missing_index_does_not_mark_files_as_added(project):
    end_call = InProcessAgent(project).begin_call("Bash", command="make")
    os.remove(project.journal_directory / "index")
    end_call()
    assert project.run_aidokit("undo", "--yes", "--json").check_exit_code().json["remove"] == []


@pytest.mark.parametrize("failure_mode", ["full", "read-only"])
def test_finish_evaluates_changes_written_while_journal_was_unwritable(
    task, monkeypatch, failure_mode
):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    agent = InProcessAgent(task)
    agent.expects_hook_errors = True
    with monkeypatch.context() as patch:
        if failure_mode == "full":
            patch.setattr("aidokit_watchdog.system.filesystem.write_atomically", raise_disk_full)
        else:
            patch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
        assert "not being recorded" in agent.run_script("echo x >> Makefile").notice
    agent.write_file("src/app/new.py")
    assert "Makefile" in task.run_aidokit("task", "finish").check_exit_code(1).stderr
    task.run_aidokit("approve").check_exit_code()
    task.run_aidokit("task", "finish").check_exit_code()


def test_finish_falls_back_to_git_when_journal_was_never_writable(project, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = InProcessAgent(project)
    agent.expects_hook_errors = True
    agent.run_script("echo x >> Makefile; echo x > src/app/new.py")
    assert "Makefile" in project.run_aidokit("task", "finish").check_exit_code(1).stderr
    project.run_git("restore", "Makefile")
    project.run_aidokit("task", "finish").check_exit_code()


@pytest.mark.posix
def test_journal_directory_is_accessible_only_to_owner(task):
    assert task.journal_directory.stat().st_mode & 0o077 == 0
