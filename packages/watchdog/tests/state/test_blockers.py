"""A blocker lasts no longer than its branch."""

import pytest

from support.agent import InProcessAgent


def list_blocker_rules(project):
    return [blocker["rule"] for blocker in project.get_status()["blockers"]]


def test_task_blockers_are_suspended_on_another_branch(project):
    project.run_git("switch", "-qc", "work")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    assert InProcessAgent(project).write_file("Makefile").is_refused
    project.write_file("agent-artifacts/blockers/blocker-T-1.md", "I need the Makefile.\n")

    project.run_git("switch", "-q", "main")
    assert list_blocker_rules(project) == []

    project.run_git("switch", "-q", "work")
    assert list_blocker_rules(project) == ["agent", "scope"]


@pytest.mark.parametrize("has_task", [False, True])
def test_blocker_is_resolved_when_its_branch_is_deleted(project, has_task):
    project.run_git("switch", "-qc", "work")
    if has_task:
        project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = InProcessAgent(project)
    assert agent.check_command("npm publish").is_refused
    assert len(list_blocker_rules(project)) == 1

    project.run_shell("git switch -q main && git branch -D work").check_exit_code()

    assert list_blocker_rules(project) == []
    agent.send_prompt()
    assert list(project.root.glob("agent-artifacts/blockers/blocker-*.md")) == []


def test_blocker_stays_open_while_its_change_is_in_the_work_tree(project):
    project.run_git("switch", "-qc", "work")
    InProcessAgent(project).run_script("echo >> .aido/policy.json")

    project.run_shell("git switch -q main && git branch -D work").check_exit_code()

    assert list_blocker_rules(project) == ["self-protection"]
