"""Activation of a committed task in a fresh clone: only on request, and only as approved."""

import json

import pytest

from support.agent import Agent
from support.repo import TASK_SCOPE, Repo

pytestmark = pytest.mark.bash

RECORD_PATH = ".aido/tasks/T-1.json"


@pytest.fixture
def cloned_repo(project):
    project.set_policy(validation=["python3 check.py"])
    project.start_task("T-1", TASK_SCOPE)
    project.write_brief("T-2", ["**"])
    project.commit()
    project.run_aidokit("task", "stop").check_exit_code()
    project.run_git("clone", "-q", "--depth=1", project.root.as_uri(), "../clone")
    repo = Repo(project.root.parent / "clone")
    repo.run_git("checkout", "-q", "-b", "agent/work")
    return repo


def create_cloud_agent(repo, branch="origin/main"):
    return Agent(repo, env={"AIDOKIT_TASKS_FROM": branch})


def test_committed_task_enforces_recorded_scope_and_can_be_finished(cloned_repo):
    agent = create_cloud_agent(cloned_repo)
    assert "activated task T-1" in agent.send_verb("implement-task", "T-1").notice
    assert cloned_repo.run_git("status", "--porcelain") == ""
    assert "Out of scope" in agent.write_file("src/billing/new.py").reason
    agent.write_file("src/app/new.py")
    assert "Task T-1 is done" in agent.finish_task().output


def test_committed_task_is_not_activated_without_environment_variable(cloned_repo):
    agent = Agent(cloned_repo)
    agent.send_prompt("What is task T-1 about?")
    assert not agent.write_file("src/billing/new.py").is_refused
    assert cloned_repo.get_status()["task"] is None


def test_record_modified_on_work_branch_does_not_widen_scope(cloned_repo):
    cloned_repo.write_file(
        RECORD_PATH, json.dumps({**json.loads(cloned_repo.read_file(RECORD_PATH)), "scope": ["**"]})
    )
    cloned_repo.write_brief("T-1", ["**"])
    cloned_repo.commit()
    agent = create_cloud_agent(cloned_repo)
    agent.send_verb("implement-task", "T-1")
    assert "Out of scope" in agent.write_file("src/billing/new.py").reason


@pytest.mark.parametrize(
    ("branch", "task_id", "expected_reason"),
    [
        ("origin/main", "T-2", "task T-2 is not approved on origin/main"),
        ("origin/trunk", "T-1", "no such remote branch"),
        ("HEAD", "T-2", "no such remote branch"),
    ],
)
def test_unapproved_task_is_not_activated_and_writes_are_refused(
    cloned_repo, branch, task_id, expected_reason
):
    cloned_repo.write_file(
        ".aido/tasks/T-2.json", cloned_repo.read_file(RECORD_PATH).replace("T-1", "T-2")
    )
    cloned_repo.commit()
    agent = create_cloud_agent(cloned_repo, branch)
    assert expected_reason in agent.send_verb("implement-task", task_id).notice
    assert agent.write_file("src/app/new.py").is_refused


def test_committed_task_is_not_activated_by_subagent_after_tool_call(cloned_repo):
    agent = create_cloud_agent(cloned_repo)
    agent.run_command("git status")
    subagent_fields = {"command_name": "implement-task", "agent_id": "a1"}
    agent.send_event("UserPromptExpansion", command_args="T-1", **subagent_fields)
    assert cloned_repo.get_status()["task"] is None
