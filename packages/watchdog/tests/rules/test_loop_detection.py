"""Test that the five counter-based rules detect loops and allow work that makes progress."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from aidokit_watchdog.evidence.test_output import runners
from support.agent import Agent as SubprocessAgent
from support.agent import InProcessAgent as Agent
from support.repo import TASK_SCOPE

OUTPUTS_DIRECTORY = Path(__file__).parents[1] / "evidence/outputs"


def format_failures(**messages):
    """Return a pytest summary line for each test name and failure message in `messages`."""
    return "".join(
        f"FAILED tests/test_main.py::{test_name} - {message}\n"
        for test_name, message in messages.items()
    )


def read_task_state(repo):
    return json.loads(repo.read_file(".aido/run/state.json"))["tasks"]["main"]


@pytest.mark.parametrize(
    ("runner", "expected"),
    [
        ("pytest", ["test_cart.py::TestCart::test_adds", "test_cart.py::TestCart::test_throws"]),
        (
            "pytest-verbose",
            ["test_cart.py::TestCart::test_adds", "test_cart.py::TestCart::test_throws"],
        ),
        ("unittest", ["test_cart.TestCart.test_adds", "test_cart.TestCart.test_throws"]),
        ("jest", ["./cart.test.js cart \u203a adds", "./cart.test.js cart \u203a throws"]),
        ("vitest", ["cart.test.js > cart > adds", "cart.test.js > cart > throws"]),
        ("node", ["cart.test.js > adds", "cart.test.js > throws"]),
        ("go", ["TestAdds", "TestThrows", "TestThrows/free"]),
        ("go-verbose", ["TestAdds", "TestThrows", "TestThrows/free"]),
        ("cargo", ["tests::adds", "tests::throws"]),
    ],
)
def test_extract_failures_parses_recorded_runner_output(runner, expected):
    failures = runners.extract_failures((OUTPUTS_DIRECTORY / f"{runner}.txt").read_text("utf-8"))
    assert sorted(failures) == expected
    assert "2" in failures[expected[0]]
    assert "no price" in failures[expected[-1]]


def test_third_identical_test_failure_blocks_all_test_commands(task):
    agent = Agent(task)
    agent.simulate_command("pytest", 1, format_failures(test_a="assert 1 == 2"))
    agent.simulate_command(
        "python -m pytest -x 2>&1 | tail", 0, format_failures(test_a="assert 1 ...")
    )
    third_result = agent.simulate_command(
        "pytest -v tests", 1, format_failures(test_a="assert 1 == 2")
    )

    assert "failed 3 times: tests/test_main.py::test_a" in third_result.post_response.reason
    assert agent.check_command("uv run pytest -q").action == "deny"
    assert agent.check_command("git diff").action == "allow"
    task.run_aidokit("approve").check_exit_code()
    assert agent.check_command("pytest").action == "allow"


def test_changing_test_failures_count_as_progress(task):
    agent = Agent(task)
    for message in ("ImportError", "TypeError", "assert 0 == 2", "assert 1 == 2"):
        result = agent.simulate_command("pytest", 1, format_failures(test_a=message))
        assert result.post_response.action == "allow"
    for failing_suffixes in ("abcd", "bcd", "cd", "d"):
        output = format_failures(
            **{f"test_{suffix}": "assert False" for suffix in failing_suffixes}
        )
        assert agent.simulate_command("pytest", 1, output).post_response.action == "allow"


def test_failure_count_is_reset_only_by_passing_run_that_includes_test(task):
    agent = Agent(task)
    for passing_command in ("pytest", "pytest tests/test_other.py"):
        agent.simulate_command("pytest tests/test_main.py", 1, format_failures(test_a="no"))
        agent.simulate_command("pytest tests/test_main.py", 1, format_failures(test_a="no"))
        agent.simulate_command(passing_command, 0, "1 passed")
    result = agent.simulate_command("pytest", 1, format_failures(test_a="no"))
    assert result.post_response.action == "warn"


def test_output_without_test_names_counts_as_one_test(task):
    agent = Agent(task)
    for seconds in (1, 2, 3):
        agent.simulate_command("npm test", 1, f"something broke in {seconds}.5s")
    assert agent.check_command("npm test").is_refused


def test_known_failures_are_not_counted(task):
    task.set_policy(validation=[{"command": "pytest", "knownFailures": ["test_old"]}])
    task.commit()
    for _ in range(4):
        result = Agent(task).simulate_command("pytest", 1, format_failures(test_old="no"))
        assert result.post_response.action == "allow"


def test_fifth_command_failure_blocks_command_until_user_prompt(task):
    agent = Agent(task)
    for _ in range(5):
        assert not agent.run_command("cat missing.txt").is_refused
    assert agent.check_command("cat missing.txt").action == "deny"
    assert agent.check_command("cat README.md").action == "allow"
    agent.send_prompt("<task-notification>a subagent is done</task-notification>")
    assert agent.check_command("cat missing.txt").action == "deny"
    agent.send_prompt("Try again.")
    assert agent.check_command("cat missing.txt").action == "allow"
    assert task.get_status()["blockers"] == []


@pytest.mark.parametrize("fixture_name", ["project", "task"])
def test_edits_after_failed_check_warn_at_five_and_require_approval_at_ten(request, fixture_name):
    agent = Agent(request.getfixturevalue(fixture_name))
    actions = []
    for attempt in range(10):
        agent.simulate_command("ruff check", 1, f"fault {'x' * attempt}")
        actions.append(agent.check_write("src/app/main.py").action)
        for edit_index in range(2 * (attempt < 9)):
            agent.write_file("src/app/main.py", f"x = {attempt}{edit_index}\n")
    assert actions == [*["allow"] * 4, "warn", *["allow"] * 4, "ask"]
    assert agent.check_command("sed -i s/x/y/ src/app/main.py").action == "ask"
    agent.write_file("src/app/main.py", approve=True)
    assert agent.check_write("src/app/main.py").action == "allow"


@pytest.mark.parametrize(("tier", "expected_action"), [("standard", "allow"), ("strict", "warn")])
def test_only_strict_tier_keeps_counts_after_progress(repo, tier, expected_action):
    repo.run_init("claude-code", "--tier", tier)
    repo.start_task("T-1", TASK_SCOPE)
    agent = Agent(repo)
    for _ in range(4):
        agent.write_file("src/app/main.py")
    agent.simulate_command("ruff check src", 0)
    assert agent.check_write("src/app/main.py").action == expected_action
    results = [
        agent.simulate_command("pytest", 1, format_failures(test_a=f"reason {index}"))
        for index in range(3)
    ]
    assert results[-1].post_response.action == expected_action


def test_third_repair_attempt_is_refused(task):
    builder, reviewer = Agent(task, role="builder"), Agent(task, role="tester-reviewer")
    builder.write_file("src/app/main.py", "broken = 1\n")
    assert "FAILED" in Agent(task).finish_task().output
    assert not builder.write_file("src/app/util.py").is_refused
    assert not builder.write_file("tests/test_new.py").is_refused
    reviewer.end_turn(message="FAIL src/a.test.js was fixed.\nVerdict: PASS")
    assert read_task_state(task)["repairs"] == 1
    reviewer.write_file("agent-artifacts/test-reports/T-1.md", "**Verdict:** FAIL\n")
    assert not builder.write_file("src/app/util.py", "y = 2\n").is_refused
    reviewer.end_turn(message="Verdict: FAIL")

    assert "after 2 repair attempts" in builder.write_file("src/app/util.py").reason
    assert not builder.write_file("agent-artifacts/blockers/blocker-T-1.md").is_refused


def advance_clock(repo, seconds):
    """Simulate `seconds` of elapsed time by decreasing `last_worked`, if it is set."""
    run_state = json.loads(repo.read_file(".aido/run/state.json"))
    task_state = run_state["tasks"]["main"]
    task_state["last_worked"] = task_state["last_worked"] and task_state["last_worked"] - seconds
    repo.write_file(".aido/run/state.json", json.dumps(run_state))


def test_stage_timeout_counts_only_working_time(task):
    task.set_policy(thresholds={"stageTimeoutMinutes": {"build": 20}})
    agent = Agent(task)
    agent.check_write("src/app/a.py")
    agent.end_turn()
    advance_clock(task, 12 * 3600)
    resume_response = Agent(task, session="next").send_event("SessionStart", source="compact")
    assert "task T-1 is active" in resume_response.reason
    assert "src/app/**" in resume_response.reason
    cases = (("src/app/b.py", False), ("src/app/c.py", False), ("src/app/d.py", True))
    for path, is_refused in cases:
        assert agent.check_write(path).is_refused == is_refused
        advance_clock(task, 11 * 60)

    assert "20 minutes" in agent.check_command("make").reason
    for command in ("git status", "echo stuck > agent-artifacts/blockers/blocker-x.md"):
        assert agent.check_command(command).action == "allow"
    assert not Agent(task, role="maintainer").check_write("docs/guide.md").is_refused


def test_concurrent_hooks_record_every_edit(task):
    def write_source_file(index):
        SubprocessAgent(task, session=f"s{index}").write_file(f"src/app/{index}.py")

    Agent(task).simulate_command("ruff check", 1)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_source_file, range(16)))
    assert read_task_state(task)["edits"] == {f"src/app/{index}.py": 1 for index in range(16)}
    assert len(task.get_status()["task"]["changed"]) == 16
    assert task.read_file("agent-artifacts/monitoring/events.jsonl").count('"before"') == 17


def test_edit_that_changes_no_file_is_not_counted(task):
    Agent(task).simulate_command("ruff check", 1)
    Agent(task).check_write("src/app/a.py")
    Agent(task).run_command("sed -i s/absent/x/ src/app/main.py")
    Agent(task).run_command("sed -i s/helper/x/ src/app/util.py")
    assert read_task_state(task)["edits"].keys() == {"src/app/util.py"}


def test_counters_without_task_are_per_session_and_reset_by_user_prompt(project):
    agent = Agent(project)
    for _ in range(3):
        agent.simulate_command("pnpm vitest run", 1, "the same")
    assert "The same test has failed" in agent.check_command("pnpm vitest run").reason
    assert not Agent(project, session="two").check_command("pnpm vitest run").is_refused
    agent.send_prompt()
    assert not agent.check_command("pnpm vitest run").is_refused
    assert project.get_status()["blockers"] == []
