"""An undo applies a whole turn or nothing, and leaves what may not be the agent's work."""

import errno
import os
import re
import time

import pytest

from aidokit_watchdog.journal import log_file
from aidokit_watchdog.journal.access import read_journal
from aidokit_watchdog.journal.git_objects import get_loose_path
from aidokit_watchdog.journal.object_store import compute_blob_id
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.undo import empty_directories
from support.agent import InProcessAgent

NUMBERED_LINES = "".join(f"line {number}\n" for number in range(20))


def run_undo(repo, *arguments, exit_code=0):
    return repo.run_aidokit("undo", "--yes", "--json", *arguments).check_exit_code(exit_code).json


def get_paths(records):
    return [record["path"] for record in records]


def run_printed_command(repo, text):
    arguments = re.search(r"`(?:aidokit|[^`]*watchdog) ([^`]*)`", text)[1].split()
    repo.run_aidokit(*dict.fromkeys((*arguments, "--yes"))).check_exit_code()


def test_conflict_changes_nothing_and_turn_stays_next(project):
    agent = InProcessAgent(project)
    agent.write_file("good.py")
    agent.send_prompt()
    agent.write_file("src/app/util.py", "from helpers import helper\n")
    agent.write_file("src/app/helpers.py", "def helper():\n    return 1\n")
    project.write_file("src/app/util.py", "from .helpers import helper\n")
    modified_tree = project.read_work_tree()

    for _ in range(2):
        result = run_undo(project, exit_code=1)
        assert (result["turns"], get_paths(result["conflicts"])) == ([2], ["src/app/util.py"])
        assert project.read_work_tree() == modified_tree
    assert all(word in result["error"]["hint"] for word in ("PATH", "--force", "restore"))

    run_undo(project, "--force")
    assert project.run_git("status", "--short") == "?? good.py\n"
    project.run_aidokit("redo", "--yes").check_exit_code()
    assert project.read_work_tree() == modified_tree


def test_redo_with_conflict_changes_nothing_unless_forced(project):
    InProcessAgent(project).run_script("echo agent > README.md; echo agent > new.txt")
    run_undo(project)
    project.write_file("README.md", "mine\n")
    project.run_aidokit("redo", "--yes").check_exit_code(1)
    assert not project.has_path("new.txt")
    project.run_aidokit("redo", "--yes", "--force").check_exit_code()
    assert project.read_file("README.md") == project.read_file("new.txt") == "agent\n"


def test_confirmation_command_names_turn_and_session_option_selects_its_turns(project):
    first_agent, second_agent = InProcessAgent(project), InProcessAgent(project, "two")
    first_agent.write_file("a")
    error_output = project.run_aidokit("undo").check_exit_code(40).stderr
    assert "undo --turn 1 --yes`" in error_output
    for path in "bc":
        second_agent.send_prompt()
        second_agent.write_file(path)
    first_agent.send_prompt()
    first_agent.write_file("d")

    run_printed_command(project, error_output)
    assert run_undo(project, "--session", "two")["remove"] == ["b", "c"]
    assert project.run_git("status", "--short") == "?? d\n"
    run_undo(project, "--session", "three", exit_code=2)
    run_undo(project, "--turn", "1", "--since", "1", exit_code=2)


def test_file_saved_during_check_is_left_and_next_undo_reaches_older_turn(project):
    agent = InProcessAgent(project)
    agent.write_file("old.py")
    agent.send_prompt()
    end_call = agent.begin_call("Bash", command="pytest")
    project.write_file("mine.py", "mine\n")
    end_call()

    result = run_undo(project)
    assert (result["remove"], get_paths(result["leave"])) == ([], ["mine.py"])
    assert "`pytest`" in result["leave"][0]["reason"]
    assert run_undo(project, "--dry-run", "mine.py")["remove"] == ["mine.py"]
    assert run_undo(project)["remove"] == ["old.py"]
    run_printed_command(project, result["leave"][0]["reason"])
    assert not project.has_path("mine.py")


def test_deletion_during_interrupted_call_is_restored(project):
    project.write_file("notes/plan.md", "mine\n")
    agent = InProcessAgent(project)
    agent.begin_call("Bash", command="make")
    project.run_shell("rm -r notes").check_exit_code()
    agent.send_prompt()
    assert "changed during `make`" in project.run_aidokit("undo", "--yes").check_exit_code().stdout
    assert project.read_file("notes/plan.md") == "mine\n"


@pytest.mark.parametrize("target_name", ["README.md", "0"], ids=["replace", "temporary-file"])
def test_unwritable_file_is_skipped_and_retry_selects_same_turn(project, monkeypatch, target_name):
    agent = InProcessAgent(project)
    agent.write_file("old.py")
    agent.send_prompt()
    agent.run_script("echo x > README.md; echo x > src/app/util.py")

    # File modes cannot simulate this error, because root can write any file.
    def deny_target(real_function, path_index):
        def call_or_raise(*arguments, **options):
            if os.path.basename(str(arguments[path_index])) == target_name:
                raise PermissionError(errno.EACCES, "Permission denied")
            return real_function(*arguments, **options)

        return call_or_raise

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", deny_target(os.replace, 1))
        patch.setattr(os, "chmod", deny_target(os.chmod, 0))
        assert get_paths(run_undo(project, exit_code=1)["failures"]) == ["README.md"]

    assert project.run_git("status", "--short") == " M README.md\n?? old.py\n"
    files = project.run_aidokit("log", "--json").json["turns"][0]["files"]
    assert [file["path"] for file in files if file["undone"]] == ["src/app/util.py"]
    assert run_undo(project)["restore"] == ["README.md"]


def test_damaged_file_is_skipped_and_does_not_hide_older_turn(project):
    agent = InProcessAgent(project)
    agent.write_file("old.py")
    project.write_file("notes.txt", "mine\n")
    agent.send_prompt()
    agent.run_script("rm notes.txt README.md")
    directory = read_journal(Workspace(str(project.root))).directory
    os.truncate(get_loose_path(directory, compute_blob_id(b"mine\n")), 5)

    for restored_paths in (["README.md"], []):
        result = run_undo(project, exit_code=1)
        assert result["restore"] == restored_paths
        assert get_paths(result["failures"]) == ["notes.txt"]
    assert run_undo(project)["remove"] == ["old.py"]


def test_undo_writes_in_place_to_file_that_is_mount_point(project, monkeypatch):
    InProcessAgent(project).run_script("echo x > README.md")
    real_replace = os.replace

    def replace_unless_mounted(source, target):
        if target.endswith("README.md"):
            raise OSError(errno.EBUSY, "Device or resource busy")
        real_replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_mounted)
    run_undo(project)
    assert project.run_git("status", "--short") == ""
    assert list(project.root.rglob(".aidokit-undo")) == []


def test_turn_is_not_applied_to_branch_without_its_changes(project):
    agent = InProcessAgent(project)
    agent.run_script("echo x > old.py; git add -A; git commit -qm old")
    agent.send_prompt()
    agent.run_script("git switch -qc feature; echo x > README.md; git commit -qam work")
    project.run_git("switch", "-q", "main")

    assert "branch feature" in run_undo(project, exit_code=1)["error"]["message"]
    assert project.run_git("status", "--short") == ""
    project.run_git("switch", "-qc", "review", "feature")
    assert run_undo(project)["restore"] == ["README.md"]


def test_undo_of_committed_merge_does_not_write_conflict_markers_unless_forced(project):
    project.run_shell(
        "git switch -qc other; echo a > README.md; git commit -qam a; git switch -q main; "
        "echo b > README.md; git commit -qam b"
    ).check_exit_code()
    agent = InProcessAgent(project)
    agent.run_script("git merge other")
    agent.write_file("README.md", "a and b\n")
    agent.run_script("git commit -qam merged")

    assert "conflict markers" in run_undo(project, exit_code=1)["conflicts"][0]["reason"]
    assert project.read_file("README.md") == "a and b\n"
    assert "conflict markers" in project.run_aidokit("undo", "--force", "--yes").stdout


def test_only_copy_of_file_that_script_moved_in_is_left(project, home):
    source_path = home / "spec.md"
    source_path.write_text("the only copy\n")
    os.utime(source_path, (1e9, 1e9))
    InProcessAgent(project).run_script(f"mv '{source_path.as_posix()}' docs/")
    assert get_paths(run_undo(project)["leave"]) == ["docs/spec.md"]
    assert project.read_file("docs/spec.md") == "the only copy\n"


def test_deleted_database_is_restored_with_sidecar_but_lone_sidecar_and_pid_are_not(project):
    for name in ("a.db", "a.db-wal", "b.db", "b.db-wal", "c.db", "server.pid"):
        project.write_file(f"var/{name}", name)
    InProcessAgent(project).run_script("cd var; rm a.db* b.db-wal server.pid; echo row >> c.db")

    result = run_undo(project)

    assert result["restore"] == ["var/a.db", "var/a.db-wal"]
    assert sorted(get_paths(result["leave"])) == ["var/b.db-wal", "var/c.db", "var/server.pid"]


def test_restore_of_database_removes_newer_sidecar(project):
    project.write_file("app.db", "old")
    InProcessAgent(project).run_script("echo new > app.db; echo pages > app.db-wal")
    project.run_aidokit("restore", "app.db", "--yes").check_exit_code()
    assert (project.read_file("app.db"), project.has_path("app.db-wal")) == ("old", False)


def test_restore_returns_edit_that_was_deleted_before_git_checkout(project):
    project.write_file("README.md", "mine\n")
    InProcessAgent(project).run_script("rm README.md")
    project.run_git("checkout", "README.md")
    committed_text = project.read_file("README.md")

    run_printed_command(project, project.run_aidokit("restore", "README.md").stderr)
    assert project.read_file("README.md") == "mine\n"
    project.run_aidokit("restore", "README.md", "--yes").check_exit_code()
    assert project.read_file("README.md") == committed_text


def test_restore_returns_directory_that_background_command_deleted(project):
    project.write_file("notes/a.md", NUMBERED_LINES)
    project.write_file("notes/old/b.md", "b\n")
    original_tree = project.read_work_tree("notes")
    InProcessAgent(project).run_script("true")
    project.run_shell("rm -r notes").check_exit_code()

    assert run_undo(project)["restore"] == []
    project.run_aidokit("restore", "notes", "--yes").check_exit_code()
    assert project.read_work_tree("notes") == original_tree


@pytest.mark.posix
@pytest.mark.parametrize("is_in_first_checkpoint", [True, False])
def test_undo_restores_directory_mode(project, is_in_first_checkpoint):
    agent = InProcessAgent(project)
    if not is_in_first_checkpoint:
        agent.run_script("true")
    project.write_file("keys/old/a", "key\n")
    (project.root / "keys").chmod(0o700)
    agent.run_script("rm -r keys")
    run_undo(project)
    assert (project.root / "keys").stat().st_mode & 0o777 == 0o700


def test_undo_keeps_empty_directory_of_user_and_removes_that_of_agent(project):
    (project.root / "drafts").mkdir()
    agent = InProcessAgent(project)
    agent.write_file("drafts/new/a.md")
    run_undo(project)
    assert list((project.root / "drafts").iterdir()) == []


def test_undo_of_script_keeps_directory_that_is_older_than_call(project):
    (project.root / "drafts").mkdir()
    if not empty_directories._read_birth_times([str(project.root)])[str(project.root)]:
        pytest.skip("the file system records no creation time")
    time.sleep(1)  # the start of a call is stored in whole seconds
    InProcessAgent(project).run_script("mkdir drafts/new; echo x > drafts/new/a.md")
    run_undo(project)
    assert list((project.root / "drafts").iterdir()) == []


def test_undo_reads_only_tail_of_log(project, monkeypatch):
    agent = InProcessAgent(project)
    for number in range(6):
        agent.send_prompt()
        agent.write_file("a", f"{number}\n")
    monkeypatch.setattr("aidokit_watchdog.journal.history._FIRST_WINDOW_ENTRIES", 3)
    real_iterate_entries, entry_numbers = log_file.iterate_entries, []

    def record_entries(*arguments):
        for entry in real_iterate_entries(*arguments):
            entry_numbers.append(entry.number)
            yield entry

    monkeypatch.setattr(log_file, "iterate_entries", record_entries)
    assert run_undo(project)["turns"] == [6]
    assert min(entry_numbers) > 6
