"""Hotfix branches during a task, stopped and cancelled tasks, and arguments of `approve`."""

import pytest

from support.agent import InProcessAgent as Agent
from support.repo import TASK_SCOPE


@pytest.mark.parametrize("stash_command", ["git stash -q", "git stash -qu"])
def test_hotfix_branch_contains_no_files_of_suspended_task(project, stash_command):
    project.run_git("switch", "-qc", "feature")
    project.start_task("T-2", TASK_SCOPE)
    agent = Agent(project)
    agent.write_file("src/app/main.py", "retries = 9\n")
    agent.send_prompt("Stash this, and fix the tax on a hotfix branch.")

    notice = agent.run_command(f"{stash_command}; git switch -qc hotfix main").post_response.notice
    assert "is suspended on branch feature" in notice
    assert not agent.write_file("src/billing/pay.py").is_refused
    agent.run_command("git add -A && git commit -qm hotfix")
    assert project.run_git("diff", "--name-only", "main", "hotfix") == "src/billing/pay.py\n"
    project.run_aidokit("check", "--base", "main").check_exit_code()

    agent.run_command("git switch -q feature && git stash pop -q")
    assert agent.check_write("src/billing/pay.py").is_refused
    agent.run_command("git add -A && git commit -qm work && git rebase -q hotfix")
    assert project.get_status()["task"]["changed"] == ["src/app/main.py"]
    assert ".aido/tasks/T-2.json" in project.run_git("ls-files")
    project.run_aidokit("task", "finish").check_exit_code()


def test_stopped_task_is_hidden_from_ready_list_and_git_until_restarted(project):
    project.start_task("T-2", TASK_SCOPE)
    project.run_aidokit("approve", "--scope", "Makefile").check_exit_code()
    Agent(project).write_file("src/app/new.py")
    assert "task undo T-2" in project.run_aidokit("task", "stop").check_exit_code().stdout
    assert project.get_status()["ready"] == ["T-1"]
    assert project.run_git("status", "--short") == "?? src/app/new.py\n"

    project.run_aidokit("task", "start", "T-2").check_exit_code()

    assert "work unverified" in project.run_aidokit("status").stdout
    assert not Agent(project).check_write("Makefile").is_refused
    assert "T-2.md" in project.run_git("status", "--short")


def test_cancelled_task_cannot_be_restarted(task):
    task.run_aidokit("task", "cancel").check_exit_code()
    assert (task.get_status()["task"], task.get_status()["ready"]) == (None, [])
    assert "was cancelled" in task.run_aidokit("task", "start", "T-1").check_exit_code(1).stderr


def test_task_new_accepts_may_delete_option(project):
    arguments = ("--id", "T-2", "--scope", "src", "--acceptance", "Gone", "--may-delete", "src/app")
    project.run_aidokit("task", "new", "Drop it", *arguments).check_exit_code()
    output = project.run_aidokit("task", "start", "T-2").check_exit_code().stdout
    assert "May delete: src/app" in output


def test_status_reports_missing_managed_files(project):
    assert project.get_status()["missingFiles"] == []
    (project.root / ".claude/commands/intake.md").unlink()
    output = project.run_aidokit("status").check_exit_code().stdout
    assert "missing: .claude/commands/intake.md." in output
    project.run_aidokit("sync", "--apply", "--restore", "--yes").check_exit_code()
    assert project.get_status()["missingFiles"] == []


def test_approve_all_lists_and_resolves_every_open_blocker(task):
    agent, paths = Agent(task), ("Makefile", "README.md", "src/billing/pay.py")
    for path in paths:
        agent.check_write(path)
    assert "2 more blockers are open" in task.run_aidokit("approve").check_exit_code().stdout
    assert "README.md" in task.run_aidokit("approve", "--all").check_exit_code(40).stdout
    task.run_aidokit("approve", "--all", "--yes").check_exit_code()
    assert not any(agent.check_write(path).is_refused for path in paths)


@pytest.mark.parametrize(
    ("pattern", "cwd", "path"),
    [
        ("pay.py", "src/billing", "src/billing/pay.py"),
        ("../billing/*.py", "src/app", "src/billing/pay.py"),
        ("src/billing/**", "docs", "src/billing/pay.py"),
        ("{root}/src/billing", "", "src/billing/pay.py"),
        ("~/notes/**", "", "{home}/notes/a.md"),
    ],
)
def test_scope_pattern_is_resolved_against_cwd_root_or_home(task, home, pattern, cwd, path):
    path = path.format(home=home)
    assert Agent(task).check_write(path).is_refused
    task.run_aidokit(
        "approve", "--scope", pattern.format(root=task.root), cwd=cwd
    ).check_exit_code()
    assert not Agent(task).check_write(path).is_refused


def test_maintainer_may_write_root_docs_and_refusal_names_docs_setting(task):
    maintainer = Agent(task, role="maintainer")
    assert maintainer.write_file("deployment.md").post_response.action == "allow"
    assert "paths.docs" in maintainer.check_write("site/index.html").reason
    assert maintainer.check_write("CLAUDE.md").is_refused
    task.run_aidokit("task", "finish").check_exit_code()
