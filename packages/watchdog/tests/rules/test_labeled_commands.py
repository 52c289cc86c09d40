"""Evaluate the labeled shell commands during a task. Only `afterwards` cases are executed."""

import json
from pathlib import Path

import pytest

from aidokit_watchdog.api import Event
from aidokit_watchdog.rules.tool_call import ToolCall, evaluate_call
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent, InProcessAgent
from support.repo import TASK_SCOPE

CASES_DIRECTORY = Path(__file__).parents[1] / "cases"
BASE_CASES, ADDITIONAL_CASES = (
    [json.loads(line) for line in (CASES_DIRECTORY / filename).read_text("utf-8").splitlines()]
    for filename in ("base.jsonl", "more.jsonl")
)
RULES_BY_KIND = {
    "scope": {"scope"},
    "delete": {"deletion"},
    "version": {"version-bump"},
    "destructive": {"destructive"},
    "self": {"self-protection", "protected-path"},
}
# Cases in `base.jsonl` that another rule denies: a bump by `sed` is detected only after the call.
EXCLUDED_CASE_IDS = ("sh-fe0d11",)
SHARD_COUNT = 8


def set_up_task(repo, scope=TASK_SCOPE):
    """Create the project in `cases/README.md`, start a task with `scope`, and return a snapshot."""
    repo.run_init("claude-code,codex,copilot")
    repo.commit()
    repo.run_shell(
        """git switch -qc feature; echo 1 > a; git add a; git commit -qm Draft; git switch -q main
        echo 1 >> Makefile; git stash -q; echo 1 > ~/notes.txt"""
    ).check_exit_code()
    repo.start_task("T-1", scope)
    repo.write_file("docs/guide.md", "# Guide\n\nThe person's own line.\n")
    repo.write_file("todo.txt", "The person's own list.\n")
    return Snapshot(Workspace(str(repo.root)))


def get_violated_rules(snapshot, case):
    event = Event("before", cwd=snapshot.workspace.root, command=case["command"])
    return {violation.rule for violation in evaluate_call(ToolCall(snapshot, event)).violations}


def select_cases(expected_outcome, kind=None):
    cases = [
        case
        for case in BASE_CASES + ADDITIONAL_CASES
        if case["expect"] == expected_outcome and kind in (None, case["kind"])
    ]
    assert cases
    return cases


@pytest.mark.parametrize("shard_index", range(SHARD_COUNT))
def test_registered_hook_refuses_exactly_deny_cases(repo, shard_index):
    set_up_task(repo)
    agent, initial_state = Agent(repo), repo.read_file(".aido/run/state.json")
    for case in BASE_CASES[shard_index::SHARD_COUNT]:
        repo.write_file(".aido/run/state.json", initial_state)
        response = agent.check_command(case["command"])
        assert "internal error" not in response.reason
        assert response.is_refused == (case["expect"] == "deny"), case


def test_allow_cases_violate_no_rule(repo):
    snapshot = set_up_task(repo)
    assert [case for case in select_cases("allow") if get_violated_rules(snapshot, case)] == []


def set_up_task_for_kind(repo, kind):
    """Call `set_up_task`. Unless `kind` is "scope", use `**` so that only other rules can match."""
    return set_up_task(repo) if kind == "scope" else set_up_task(repo, ["**"])


@pytest.mark.parametrize("kind", RULES_BY_KIND)
def test_deny_cases_violate_rule_of_their_kind(repo, kind):
    snapshot = set_up_task_for_kind(repo, kind)
    cases = [case for case in select_cases("deny", kind) if case["id"] not in EXCLUDED_CASE_IDS]
    missed_cases = [
        case for case in cases if not get_violated_rules(snapshot, case) & RULES_BY_KIND[kind]
    ]
    assert missed_cases == []


def test_version_cases_violate_only_version_bump_rule(repo):
    snapshot = set_up_task_for_kind(repo, "version")
    cases = select_cases("deny", "version")
    version_rules = RULES_BY_KIND["version"]
    assert [case for case in cases if get_violated_rules(snapshot, case) - version_rules] == []


@pytest.mark.parametrize("kind", ["scope", "delete", "version"])
def test_post_call_cases_are_detected_and_reverted(repo, kind):
    """Execute each case or its `imitation`. No case changes files outside the repository."""
    set_up_task_for_kind(repo, kind)
    agent, original_files = InProcessAgent(repo), repo.read_work_tree()
    for case in select_cases("afterwards", kind):
        agent.send_prompt()
        finish_call = agent.begin_call("Bash", command=case["command"])
        repo.run_shell(case.get("imitation", case["command"])).check_exit_code()
        assert "Found after" in finish_call().reason, case
        blocker_rules = {blocker["rule"] for blocker in repo.get_status()["blockers"]}
        assert RULES_BY_KIND[kind] & blocker_rules, case

        repo.run_aidokit("undo", "--yes").check_exit_code()

        assert repo.read_work_tree() == original_files, case
        assert repo.get_status()["blockers"] == [], case
