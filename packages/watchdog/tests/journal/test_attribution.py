"""Attribution and undo of unusual file operations: no change is misattributed or lost."""

import os
import time

import pytest

from support.agent import InProcessAgent
from support.repo import SAMPLE_FILES, Repo

NUMBERED_LINES = "".join(f"line {number}\n" for number in range(20))


def run_undo(repo, *arguments, exit_code=0):
    return repo.run_aidokit("undo", "--yes", "--json", *arguments).check_exit_code(exit_code).json


def test_undo_restores_directory_replaced_by_symlink(project):
    project.write_file("src/app/mine.py", "mine\n")
    original_tree = project.read_work_tree()
    InProcessAgent(project).run_script("mv src/app lib && ln -s ../lib src/app")
    modified_tree = project.read_work_tree()
    run_undo(project)
    assert project.read_work_tree() == original_tree
    project.run_aidokit("redo", "--yes").check_exit_code()
    assert project.read_work_tree() == modified_tree


@pytest.mark.parametrize(
    ("command", "new_path"),
    [
        ("mv notes.log notes.txt", "notes.txt"),
        ("mv dist kept", "kept/notes"),
    ],
)
def test_undo_moves_file_back_to_its_ignored_path(project, monkeypatch, command, new_path):
    for name in ("notes.log", "dist/notes"):
        project.write_file(name, "mine\n")
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 60)
    assert InProcessAgent(project).run_command(command, approve=True).post_response
    assert run_undo(project)["remove"] == [new_path]
    assert project.read_file("notes.log") == project.read_file("dist/notes") == "mine\n"


def test_undo_removes_copy_with_preserved_mtime(project):
    os.utime(project.root / "Makefile", (1, 1))
    InProcessAgent(project).run_script("cp -p Makefile copy")
    assert run_undo(project)["remove"] == ["copy"]


@pytest.mark.parametrize("upstream_line", ["line 19", "line 0"], ids=["merges", "conflicts"])
def test_user_edit_stays_attributed_to_user_after_stash_merge_and_pop(task, upstream_line):
    task.write_file("README.md", NUMBERED_LINES)
    task.commit()
    task.run_shell("git worktree add -q -b upstream ../up").check_exit_code()
    task.run_shell(
        f"cd ../up; sed -i 's/{upstream_line}/theirs/' README.md; git commit -qam up"
    ).check_exit_code()
    task.write_file("README.md", NUMBERED_LINES.replace("line 0", "mine"))
    agent = InProcessAgent(task)
    for command in ("git stash -q", "git merge -q upstream", "git stash pop -q"):
        assert agent.run_command(command).post_response.notice == ""
    assert task.get_status()["task"]["changed"] == []
    run_undo(task, exit_code=int(upstream_line == "line 0"))
    assert "mine" in task.read_file("README.md")


def test_user_stash_popped_by_agent_is_not_attributed_to_agent(task):
    task.commit()
    task.run_shell("echo mine >> Makefile; echo mine > notes; git stash -qu").check_exit_code()
    agent = InProcessAgent(task)
    post_response = agent.run_script("git stash pop -q; echo agent > src/app/new.py").post_response
    assert post_response.notice == ""
    assert run_undo(task)["remove"] == ["src/app/new.py"]
    assert (task.read_file("Makefile"), task.read_file("notes")) == ("all:\nmine\n", "mine\n")


def test_change_stashed_in_same_call_is_evaluated_on_pop(task):
    task.commit()
    agent = InProcessAgent(task)
    agent.run_script("echo x >> Makefile; git stash -q")
    assert "Makefile" in agent.run_command("git stash pop -q").post_response.notice


def test_sparse_checkout_records_no_changes(task):
    task.commit()
    agent = InProcessAgent(task)
    for arguments in ("set .aido .claude src/app agent-artifacts", "disable"):
        assert agent.run_script(f"git sparse-checkout {arguments}").post_response.notice == ""
        assert task.has_path("docs") == (arguments == "disable")
        assert run_undo(task, "--dry-run")["turns"] == []


SPECIAL_FILE_NAMES = [
    "-rf",
    "{} {0}",
    *(pytest.param(name, marks=pytest.mark.posix) for name in ("a\nb", ":(top)x", "a::b")),
    pytest.param("caf\udce9", marks=pytest.mark.linux),  # macOS requires UTF-8 file names
]


@pytest.mark.parametrize("file_name", SPECIAL_FILE_NAMES)
def test_file_with_special_name_is_evaluated_listed_and_restored(task, file_name):
    task.write_file(file_name, "mine\n")
    agent = InProcessAgent(task)
    end_call = agent.begin_call("Bash", command="make")
    task.write_file(file_name, "agent\n")
    assert "scope" in end_call().notice
    task.run_aidokit("task", "finish").check_exit_code(1)
    assert "+agent" in task.run_aidokit("diff", "--json").check_exit_code().json["patch"]
    result = task.run_aidokit("undo", "--dry-run").check_exit_code()
    assert "restore" in result.stdout.splitlines()[-1]
    task.run_aidokit("log").check_exit_code()
    run_undo(task)
    assert task.read_file(file_name) == "mine\n"


def test_undo_restores_files_of_local_install(tmp_path):
    repo = Repo.create(tmp_path / "private", SAMPLE_FILES)
    repo.run_init("claude-code", "--local")
    repo.write_brief("T-1", ["src/**"])
    user_paths = [".aido/project.md", "CLAUDE.md", "agent-artifacts/task-briefs/T-1.md"]
    original_contents, agent = [repo.read_file(path) for path in user_paths], InProcessAgent(repo)
    agent.write_file(user_paths[2], "The agent's")
    agent.run_script(
        f"rm {' '.join(user_paths)}; echo >> .claude/settings.local.json; touch a.aidokit-new"
    )
    plan = run_undo(repo)
    assert (plan["restore"], plan["remove"]) == (user_paths, ["a.aidokit-new"])
    assert [repo.read_file(path) for path in user_paths] == original_contents


def test_undo_restores_uncommitted_brief_of_parked_task(project):
    project.start_task("T-2", ["src/**"])
    project.run_aidokit("task", "stop").check_exit_code()
    InProcessAgent(project).run_script("rm agent-artifacts/task-briefs/T-2.md")
    assert run_undo(project)["restore"] == ["agent-artifacts/task-briefs/T-2.md"]


def test_receipt_reports_task_finish_run_by_user(task):
    agent = InProcessAgent(task)
    agent.write_file("src/app/new.py")
    task.run_aidokit("task", "finish").check_exit_code()
    assert "A check passed after the last change: task finish" in agent.end_turn().notice


def test_diff_and_undo_select_same_turn(project):
    first_agent, second_agent = InProcessAgent(project), InProcessAgent(project, "two")
    first_agent.write_file("a")
    second_agent.write_file("b")
    first_agent.write_file("c")
    assert [project.run_aidokit("diff", "--json").json["turn"]] == run_undo(project)["turns"]


def test_undo_with_turn_number_as_path_suggests_since(project):
    InProcessAgent(project).write_file("a")
    assert "--since TURN" in project.run_aidokit("undo", "1").stderr


def test_open_call_of_terminated_session_expires(task, monkeypatch):
    InProcessAgent(task, "dead").begin_call("Bash", command="make")
    agent, real_time = InProcessAgent(task), time.time
    agent.send_prompt()
    monkeypatch.setattr(time, "time", lambda: real_time() + 24 * 3600)
    task.write_file("README.md", "mine\n")
    assert "do not revert them: README.md" in agent.send_prompt().reason


def test_newly_ignored_file_is_private_unless_tracked(project):
    project.write_file("keys.txt", "old")
    agent = InProcessAgent(project)
    agent.run_script("true")
    project.write_file("new.txt", "tracked")
    project.run_git("add", "new.txt")
    agent.write_file(".gitignore", project.read_file(".gitignore") + "*.txt\n")
    agent.send_prompt()
    agent.run_script("echo secret > keys.txt; echo x > new.txt")
    patch = project.run_aidokit("diff", "--json").json["patch"]
    assert "+x" in patch and "secret" not in patch
    assert run_undo(project)["restore"] == ["keys.txt", "new.txt"]


@pytest.mark.posix
def test_undo_does_not_replace_directory_containing_user_symlink(project):
    InProcessAgent(project).run_script(
        "rm Makefile; mkdir Makefile; echo x > Makefile/a; rm README.md"
    )
    os.symlink("../src", project.root / "Makefile/mine")
    assert [conflict["path"] for conflict in run_undo(project, exit_code=1)["conflicts"]] == [
        "Makefile"
    ]
    result = run_undo(project, "--force", exit_code=1)
    assert [skipped["path"] for skipped in result["failures"]] == ["Makefile"]
    assert project.has_path("README.md") and project.has_path("Makefile/mine")


@pytest.mark.posix
def test_show_signature_config_does_not_hide_changes(project, home):
    gpg_stub = home / "gpg"
    status_commands = "echo 'gpg: Signature made' >&2; echo '[GNUPG:] SIG_CREATED ' >&2"
    signature = "-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----"
    gpg_stub.write_text(f"#!/bin/sh\ncat > /dev/null; {status_commands}; echo '{signature}'\n")
    gpg_stub.chmod(0o755)
    project.run_git("config", "gpg.program", gpg_stub)
    project.run_git("config", "log.showSignature", "true")
    InProcessAgent(project).run_script(
        "echo x > README.md; git commit -qSme@example.invalid -am signed"
    )
    assert "gpg: Signature" in project.run_git("log", "-1")
    assert run_undo(project)["restore"] == ["README.md"]


def test_undo_reports_skipped_turn(project):
    agent = InProcessAgent(project)
    agent.write_file("old.txt")
    agent.send_prompt()
    agent.write_file("README.md")
    project.run_git("checkout", "README.md")
    plan = project.run_aidokit("undo", "--dry-run").check_exit_code().stdout
    assert plan.startswith("Skipping turn 2") and "Undo of turn 1" in plan


def test_receipt_names_worktree_in_which_to_run_undo(project):
    project.run_git("worktree", "add", "-q", "build/tree")
    agent = InProcessAgent(project, cwd="build/tree")
    agent.run_command("echo x > new.txt")
    assert f"run in {(project.root / 'build/tree').as_posix()}," in agent.end_turn().notice


def test_receipt_omits_check_run_while_changes_were_stashed(project):
    agent = InProcessAgent(project)
    agent.write_file("src/app/main.py", "broken\n")
    agent.simulate_command("git stash; pytest; git stash pop", 0, "1 passed in 0.1s")
    assert "No check ran" in agent.end_turn().notice


@pytest.mark.posix
def test_log_ignores_broken_pipe(project):
    assert project.run_shell("python3 .aido/watchdog log | true").stderr == ""


def test_task_undo_reports_changes_that_agent_stashed_and_dropped(project):
    project.write_file("src/app/util.py", "mine\n")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = InProcessAgent(project)
    agent.run_script("git stash -q")
    agent.run_script("git stash drop -q")
    output = project.run_aidokit("task", "undo", "--yes").stdout
    assert "src/app/util.py (an agent stashed" in output
    run_undo(project, "src/app/util.py")
    assert project.read_file("src/app/util.py") == "mine\n"


@pytest.mark.parametrize(
    ("stash_command", "restore_command"),
    [
        ("git stash -q", "git stash pop -q"),
        ("git rebase --autostash other", "git rebase --abort"),
        ("git rebase --autostash other", "git add -A; GIT_EDITOR=true git rebase --continue"),
        ("git merge --autostash other", "git merge --abort"),
    ],
)
def test_changes_stashed_across_turns_stay_attributed_to_user(
    project, stash_command, restore_command
):
    project.run_shell(
        "git switch -qc other; echo a > README.md; git commit -qam a; git switch -q main"
    )
    project.run_shell("echo b > README.md; git commit -qam b").check_exit_code()
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    project.write_file("Makefile", "mine\n")
    agent = InProcessAgent(project)
    for command in (stash_command, restore_command):
        agent.send_prompt()
        assert "Out of scope" not in agent.run_script(command).post_response.reason
    for _ in range(2):
        run_undo(project)
        assert project.read_file("Makefile") == "mine\n"


def test_unreverted_subagent_violation_is_reported_on_merge(task):
    task.run_git("worktree", "add", "-qb", "side", "build/tree")
    builder = InProcessAgent(task, role="builder", cwd="build/tree")
    task.write_file("build/gen.sh", "echo 'def test_main(): pass' > tests/test_main.py\n")
    assert "no longer runs" in builder.run_command("sh ../gen.sh").post_response.reason
    builder.run_command("git commit -qam work")
    reason = InProcessAgent(task).run_command("git merge -q side").post_response.reason
    assert "no longer runs" in reason
    assert "no longer runs" in task.run_aidokit("task", "finish").check_exit_code(1).stderr


def test_deletion_of_active_task_state_is_reported_to_user(task):
    notice = InProcessAgent(task).run_script("rm -r .aido/run").post_response.notice
    assert "task start T-1` resumes" in notice


def test_undo_restores_deleted_aido_directory(project):
    original_tree = project.read_work_tree()
    InProcessAgent(project).begin_call("Bash", command="./clean")
    project.run_shell("rm -r .aido README.md").check_exit_code()
    project.run_aidokit("status").check_exit_code(10)
    run_undo(project)
    assert project.read_work_tree() == original_tree
    project.run_aidokit("status").check_exit_code()
