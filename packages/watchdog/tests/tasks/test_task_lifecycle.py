"""Task state across restarts, stops, rebases and branch switches."""

import json

from support.agent import Agent
from support.repo import TASK_SCOPE


def test_restart_keeps_grants_until_finished_task_is_stopped(task):
    agent = Agent(task)
    task.run_aidokit("approve", "--scope", "Makefile").check_exit_code()
    agent.write_file("Makefile")
    agent.create_subagent("maintainer").write_file("docs/guide.md")
    task.commit()

    for is_finished in (False, True):
        if is_finished:
            task.run_aidokit("task", "finish").check_exit_code()
        task.start_task("T-1", [*TASK_SCOPE, "web"])
        assert not agent.check_write("Makefile").is_refused
        assert task.run_aidokit("check", "--base", "HEAD~1", "--json").json["listed"] == []

    task.run_aidokit("task", "finish").check_exit_code()
    task.run_aidokit("task", "stop").check_exit_code()
    task.start_task("T-1", TASK_SCOPE)
    assert agent.check_write("Makefile").is_refused
    output = task.run_aidokit("task", "undo", "--yes").check_exit_code().stdout
    assert "Nothing to revert" in output


def test_tasks_and_blockers_are_stored_per_branch(project):
    agent = Agent(project)
    project.run_git("switch", "-qc", "other")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent.check_write("Makefile")
    project.commit()
    project.run_git("switch", "-q", "main")
    project.start_task("T-2", ["docs"])

    assert "nothing awaits approval" in project.run_aidokit("approve").check_exit_code(1).stderr
    agent.run_command("git switch -q other")
    assert "task T-1" in agent.check_write("docs/guide.md").reason

    project.run_git("switch", "-q", "main")
    project.run_aidokit("task", "stop", "T-1").check_exit_code()
    assert not project.has_path(".aido/tasks/T-1.json")
    assert project.get_status()["task"]["id"] == "T-2"


def test_task_stays_active_during_user_rebase(project):
    project.run_shell(
        "git switch -qc upstream; echo a > Makefile; echo b > new.txt"
    ).check_exit_code()
    project.commit()
    project.run_shell(
        "git switch -q main; echo mine > Makefile; git commit -qam mine"
    ).check_exit_code()
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = Agent(project)
    project.run_shell("git rebase upstream").check_exit_code(1)

    assert agent.check_write("README.md").is_refused
    assert agent.create_subagent("tester-reviewer").check_write("Makefile").is_refused
    assert not agent.write_file("Makefile", "both\n").is_refused
    command = "git add Makefile && GIT_EDITOR=true git rebase --continue"
    post_response = agent.run_command(command).post_response

    assert post_response.action == "allow"
    assert agent.check_write("Makefile").is_refused
    assert project.get_status()["task"]["authorUnknown"] == []
    project.run_aidokit("task", "finish").check_exit_code()


def test_edit_in_same_call_as_branch_switch_is_attributed_to_agent(task):
    Agent(task).run_command("git switch -qc feature && echo x > src/app/new.py")
    assert Agent(task).end_turn().action == "block"


def test_sessions_share_task_state(task):
    first_agent, second_agent = Agent(task), Agent(task, session="two")
    assert "task T-1" in second_agent.check_write("Makefile").reason
    first_agent.finish_task()
    assert "T-1 is finished" in second_agent.check_write("Makefile").reason
    task.run_aidokit("task", "stop").check_exit_code()
    assert not second_agent.check_write("Makefile").is_refused
    assert json.loads(task.read_file(".aido/tasks/T-1.json"))["status"] == "done"
