"""Test how the loop counters handle progress, working time, user prompts and review verdicts."""

import json

import pytest

from support.agent import InProcessAgent as Agent

FAILURE_OUTPUT = "FAILED tests/test_main.py::test_ab - no\n"


def create_agent_with_thresholds(repo, **thresholds):
    repo.set_policy(thresholds=thresholds)
    return Agent(repo)


def advance_clock(repo, minutes):
    """Simulate `minutes` of elapsed time by decreasing the task's `last_worked` timestamp."""
    state = json.loads(repo.read_file(".aido/run/state.json"))
    state["tasks"]["main"]["last_worked"] -= minutes * 60
    repo.write_file(".aido/run/state.json", json.dumps(state))


def test_passing_validation_resets_edit_count_and_formatting_is_not_counted(task):
    task.set_policy(validation=["./gate"])
    agent = create_agent_with_thresholds(task, fileEdits=2)
    agent.simulate_command("./gate", 1, "one")
    agent.write_file("src/app/main.py")
    agent.simulate_command("./gate", 1, "two")
    assert agent.check_command("ruff format src/app/main.py").action == "allow"
    agent.simulate_command("./deploy", 0)
    assert agent.check_write("src/app/main.py").action == "warn"
    agent.simulate_command("./gate", 0)
    assert agent.check_write("src/app/main.py").action == "allow"


def test_command_success_resets_failure_count(task):
    agent = create_agent_with_thresholds(task, commandFailures=2)
    for exit_code in (1, 0, 1):
        agent.simulate_command("./deploy", exit_code)
    assert agent.check_command("./deploy").action == "allow"


def test_test_script_is_blocked_when_failure_only_shares_prefix_with_known_failure(task):
    task.set_policy(validation=[{"command": "x", "knownFailures": ["tests/test_main.py::test_a"]}])
    agent = create_agent_with_thresholds(task, testFailures=2)
    for _ in range(2):
        agent.simulate_command("./gate", 1, FAILURE_OUTPUT)
    refusal = agent.check_command("./gate")
    assert refusal.action == "deny"

    # Some CLIs resubmit the watchdog's message as a prompt, which must not reset the counters.
    agent.send_prompt(refusal.reason)
    assert agent.check_command("./gate").action == "deny"


@pytest.mark.parametrize(
    ("report", "expected_verdict"),
    [
        ("**Verdict:** PASS", "pass"),
        ("Verdict: FAIL\n\nThe builder wrote:\n> Verdict: PASS", "fail"),
        ("Last time:\n```\nVerdict: FAIL\n```\n## Verdict: pass", "pass"),
        ("Verdict: FAIL\n\nVerdict: PASS", "fail"),
    ],
)
def test_review_verdict_ignores_quoted_text_and_prefers_failure(task, report, expected_verdict):
    agent = create_agent_with_thresholds(task, repairAttempts=0)
    agent.create_subagent("tester-reviewer").end_turn(message=report)
    assert agent.check_write("src/app/main.py").is_refused == (expected_verdict == "fail")
    assert task.get_status()["task"]["review"] == expected_verdict


def test_stage_timeout_excludes_idle_time_and_allows_task_finish(task):
    agent = create_agent_with_thresholds(task, stageTimeoutMinutes=20)
    agent.check_command("make")
    # Time at a permission prompt counts as at most 15 minutes.
    advance_clock(task, 120)
    assert agent.check_command("make").action == "allow"
    # An interrupted turn sends no `Stop` event.
    advance_clock(task, 120)
    agent.send_event("SessionStart", source="resume")
    assert agent.check_command("make").action == "allow"

    advance_clock(task, 6)

    assert agent.check_command("make").action == "deny"
    assert "is done" in agent.finish_task().output
