"""The `undo`, `redo` and `task undo` commands."""

import json
import os

import pytest

from aidokit_watchdog.journal.object_store import MAX_FILE_BYTES
from support.agent import Agent, InProcessAgent

NUMBERED_LINES = "".join(f"line {number}\n" for number in range(12))
requires_symlinks = pytest.mark.skipif(os.name == "nt", reason="requires symlinks and file modes")


def run_undo(repo, *arguments, exit_code=0):
    return repo.run_aidokit("undo", "--yes", "--json", *arguments).check_exit_code(exit_code).json


def test_undo_restores_uncommitted_changes_deleted_by_script_without_task(project):
    project.write_file("src/app/util.py", "a day's work\n")
    project.write_file("notes/ideas.md", "never committed\n")
    original_tree = project.read_work_tree()
    agent = Agent(project)
    agent.send_prompt("Tidy up.")
    agent.run_script("git checkout -q -- .; git clean -fdq; echo x > junk.txt")
    modified_tree = project.read_work_tree()
    assert not project.has_path("notes")

    plan = project.run_aidokit("undo").check_exit_code(40).stdout
    assert "restore  notes/ideas.md" in plan
    assert "remove   junk.txt" in plan
    project.run_aidokit("undo", "--dry-run").check_exit_code()
    assert project.read_work_tree() == modified_tree
    project.run_shell("python3 .aido/watchdog undo --yes").check_exit_code()
    assert project.read_work_tree() == original_tree
    project.run_aidokit("redo", "--yes").check_exit_code()
    assert project.read_work_tree() == modified_tree


def test_undo_reverts_one_turn_per_run_and_since_reverts_several(project):
    agent = InProcessAgent(project)
    for turn_number in (1, 2, 3):
        agent.send_prompt()
        agent.write_file("src/app/main.py", f"turn {turn_number}\n")
        agent.write_file(f"src/app/{turn_number}.py")
    agent.send_prompt("Only look.")
    agent.run_command("cat README.md")

    assert run_undo(project)["remove"] == ["src/app/3.py"]
    assert run_undo(project, "src/app/1.py")["restore"] == []
    assert project.read_file("src/app/main.py") == "turn 2\n"
    run_undo(project, "--since", "1")
    assert project.run_git("status", "--short") == ""
    assert "Nothing to revert" in project.run_aidokit("undo").check_exit_code().stdout
    error_output = project.run_aidokit("undo", "--since", "9").check_exit_code(2).stderr
    assert "`aidokit log` lists" in error_output
    for _ in range(3):
        project.run_aidokit("redo", "--yes").check_exit_code()
    assert project.read_file("src/app/main.py") == "turn 3\n"
    assert project.has_path("src/app/1.py")
    assert "no undo to reverse" in project.run_aidokit("redo").check_exit_code().stdout


def test_undo_preserves_later_user_edit_or_reports_conflict(project):
    project.write_file("a.txt", NUMBERED_LINES)
    project.write_file("b.txt", NUMBERED_LINES)
    agent = InProcessAgent(project)
    agent.run_script("sed -i 's/line 1$/AGENT/' a.txt b.txt; echo x > c.txt")
    project.write_file("a.txt", project.read_file("a.txt").replace("line 9", "mine"))
    project.write_file("b.txt", project.read_file("b.txt").replace("AGENT", "AGENT, and mine"))
    project.write_file("c.txt", "x\nmine\n")

    result = run_undo(project, exit_code=1)
    run_undo(project, "a.txt")

    assert project.read_file("a.txt") == NUMBERED_LINES.replace("line 9", "mine")
    assert "AGENT, and mine" in project.read_file("b.txt")
    assert [conflict["path"] for conflict in result["conflicts"]] == ["b.txt", "c.txt"]
    assert "the same lines" in result["conflicts"][0]["reason"]


@pytest.mark.parametrize("is_committed", [False, True])
def test_task_undo_preserves_user_edits_overwritten_by_formatter(task, is_committed):
    agent = InProcessAgent(task)
    agent.write_file("src/app/new.py")
    task.write_file("src/app/util.py", "mine = 1\n")
    task.write_file("src/app/mine.py", "mine = 2\n")
    if is_committed:
        task.commit()
    agent.run_script("echo formatted > src/app/util.py; echo formatted >> src/app/mine.py")

    task.run_aidokit("task", "undo", "--yes").check_exit_code()

    assert task.read_file("src/app/util.py") == "mine = 1\n"
    assert task.read_file("src/app/mine.py") == "mine = 2\n"
    assert not task.has_path("src/app/new.py")


def test_task_undo_reverts_only_agent_changes(project):
    project.write_file("src/app/main.py", "the person's uncommitted line\n")
    project.start_task("T-2", ["src/app", "tests"], "\n## May delete\n- tests\n")
    agent = Agent(project)
    agent.write_file("src/app/new.py")
    agent.run_script("git checkout -- src/app")
    assert "work unverified" in project.run_aidokit("status").stdout
    agent.send_prompt()
    agent.run_script("echo x >> src/app/util.py; git commit -qm x src/app/util.py; rm -r tests")
    project.write_file("Makefile", "the person's\n")
    head = project.run_git("rev-parse", "HEAD")

    result = project.run_aidokit("task", "undo", "--yes", "--json").check_exit_code().json

    assert project.read_file("src/app/main.py") == "the person's uncommitted line\n"
    assert project.read_file("src/app/util.py") == "def helper():\n    return 1\n"
    assert project.has_path("tests/test_main.py")
    assert result["remove"] == ["src/app/new.py"]
    assert [skipped["path"] for skipped in result["leave"]] == ["Makefile"]
    assert project.run_git("rev-parse", "HEAD") == head


def test_task_undo_invalidates_evidence(task):
    InProcessAgent(task).write_file("src/app/new.py")
    task.run_aidokit("task", "finish").check_exit_code()
    task.run_aidokit("task", "undo", "--yes").check_exit_code()
    record = json.loads(task.read_file(".aido/tasks/T-1.json"))
    assert (record["status"], "evidence" in record) == ("active", False)


def test_journal_content_survives_task_restart_git_clean_and_gc(project):
    project.write_file("src/app/main.py", "the only copy\n")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    InProcessAgent(project).write_file("src/app/main.py", "overwritten\n")
    for command in ("finish", "stop", "start T-1"):
        project.run_aidokit("task", *command.split()).check_exit_code()
    refs = project.run_git("for-each-ref")
    project.run_shell(
        "git clean -fdxq; git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    project.run_aidokit("sync", "--apply").check_exit_code()

    run_undo(project)

    assert project.read_file("src/app/main.py") == "the only copy\n"
    assert project.run_git("for-each-ref") == refs


def test_undo_reverts_rename_of_large_file_but_never_truncates_or_removes_it(project):
    large_content = b"x" * (MAX_FILE_BYTES + 1)
    for name in ("moved.bin", "replaced.bin"):
        project.write_file(name, large_content + name.encode())
    InProcessAgent(project).run_script(
        "mv moved.bin new.bin; cp replaced.bin copy.bin; echo > replaced.bin"
    )

    result = run_undo(project, exit_code=1)

    assert project.read_file("moved.bin").endswith("xmoved.bin")
    assert not project.has_path("new.bin")
    assert [skipped["path"] for skipped in result["leave"]] == ["copy.bin", "replaced.bin"]
    assert project.read_file("copy.bin").endswith("xreplaced.bin")


def test_undo_reverts_rename_atomically(project):
    project.write_file("one.txt", NUMBERED_LINES)
    project.write_file("two.txt", NUMBERED_LINES.upper())
    InProcessAgent(project).run_script(
        "mv one.txt uno.txt; mv two.txt dos.txt; echo more >> dos.txt"
    )
    project.write_file("uno.txt", NUMBERED_LINES + "mine\n")

    assert run_undo(project, "two.txt")["remove"] == ["dos.txt"]
    conflicts = run_undo(project, "one.txt", exit_code=1)["conflicts"]
    assert [conflict["path"] for conflict in conflicts] == ["uno.txt"]
    assert not project.has_path("one.txt")


@requires_symlinks
def test_undo_restores_bytes_modes_and_symlinks(project, tmp_path):
    project.write_file(".gitattributes", "* text=auto\n*.ipynb filter=strip\n")
    project.run_git("config", "filter.strip.clean", "grep -v output")
    project.write_file("dos.txt", "one\r\ntwo\r\n")
    project.write_file("book.ipynb", "code\noutput\n")
    project.write_file("file", "becomes a folder\n")
    project.run_shell(
        "echo true > run.sh; chmod +x run.sh; ln -s run.sh a; ln -s run.sh b"
    ).check_exit_code()
    project.run_shell(
        "echo key > private; chmod 600 private; echo x > kept.log; git add -f kept.log"
    )
    project.commit()
    original_tree = project.read_work_tree()
    InProcessAgent(project).run_script(
        "rm dos.txt book.ipynb run.sh a private file kept.log; ln -sf README.md b; ln -s gone c; "
        "mkdir file; echo x > file/inside; chmod +x Makefile; rm -r docs; echo x > docs"
    )

    run_undo(project)

    assert project.read_work_tree() == original_tree


@requires_symlinks
def test_undo_does_not_write_through_symlink(project, tmp_path):
    InProcessAgent(project).write_file("src/moved/new.py")
    (project.root / "src/moved").rename(tmp_path / "elsewhere")
    (project.root / "src/moved").symlink_to(tmp_path / "elsewhere")
    run_undo(project)
    assert (tmp_path / "elsewhere/new.py").exists()


def test_undo_unstages_only_changes_staged_by_agent(project):
    project.write_file("README.md", "staged by the person\n")
    project.write_file("Makefile", "staged by the person\n")
    project.run_git("add", "README.md", "Makefile")
    original_index = project.run_git("ls-files", "--stage")
    agent = InProcessAgent(project)
    agent.run_script("echo x >> Makefile; echo x > new.txt; git mv check.py checks.py")
    agent.send_prompt("Stage it.")
    agent.run_command("git add -A")
    modified_index = project.run_git("ls-files", "--stage")

    run_undo(project)
    assert project.run_git("ls-files", "--stage") == original_index
    project.run_aidokit("redo", "--yes").check_exit_code()
    assert project.run_git("ls-files", "--stage") == modified_index


def test_undo_keeps_existing_file_that_script_unignored(project):
    project.write_file("old.log", "years old\n")
    InProcessAgent(project).run_script("sed -i /log/d .gitignore")
    assert run_undo(project)["remove"] == []
    assert project.has_path("old.log")


def test_agent_may_undo_only_paths_that_blocker_requires_reverting(task):
    agent = Agent(task)
    agent.write_file("src/app/new.py")
    assert "undo --yes FILE" in agent.run_script("echo x >> Makefile").post_response.reason
    for arguments in ("", "src/app/new.py", "Makefile src/app/new.py", "--since 1 Makefile", "."):
        assert agent.check_command(f"python3 .aido/watchdog undo --yes {arguments}").is_refused

    response = agent.run_command("python3 .aido/watchdog undo --yes Makefile", approve=True)
    assert (response.action, response.post_response.action) == ("ask", "allow")

    assert task.get_status()["task"]["changed"] == ["src/app/new.py"]
    assert "scope" not in [blocker["rule"] for blocker in task.get_status()["blockers"]]


def test_task_undo_in_main_checkout_ignores_subagent_worktree_changes(task):
    task.run_git("worktree", "add", "-q", "build/agent-1")
    worktree = type(task)(task.root / "build/agent-1")
    builder = Agent(worktree, role="builder", env={"CLAUDE_PROJECT_DIR": str(task.root)})
    builder.write_file("tests/a.py")
    task.write_file("tests/a.py", worktree.read_file("tests/a.py"))
    task.run_aidokit("task", "undo", "--yes").check_exit_code()
    assert task.has_path("tests/a.py")
    run_undo(worktree)
    assert not worktree.has_path("tests/a.py")
