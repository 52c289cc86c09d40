"""The receipt reports the worst latest result of the turn's checks, and the changed tests."""

import pytest

from aidokit_watchdog.evidence.test_output import runners, summary
from support.agent import InProcessAgent

PYTEST_PASSED = "3 passed in 0.10s"
PYTEST_FAILED = "1 failed, 2 passed in 0.10s"
TSC_FAILED = "src/a.ts(1,7): error TS2322: Type 'string' is not assignable to type 'number'."
GO_PASSED = "ok  \texample.com/a\t0.01s"
GO_SKIPPED = f"=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\n{GO_PASSED}"
GO_SUBTESTS_SKIPPED = f"--- PASS: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\nPASS\n{GO_PASSED}"
BUN_SKIPPED = " 0 pass\n 2 skip\n 0 fail\nRan 2 tests across 1 file. [9.00ms]"
WORKFLOW = """on: push
jobs:
  audit:
    steps:
      - run: ./tools/prepare-db.sh
      - name: Audit
        run: |
          npm ci
          python tools/audit.py --strict
  deploy:
    steps:
      - run: ./ship.sh
"""
PASSED, FAILED, HIDDEN, NONE = "A check passed", "A check FAILED", "was hidden", "No check ran"

# Each row has a command, its exit code, its output, and a text that the receipt must contain.
RECOGNITION_CASES = [
    ("just ci", 0, "", "just ci. It showed no test results."),
    ("make verify", 0, PYTEST_PASSED, "passed after the last change: make verify (tests)."),
    ("python tests/test_x.py", 1, "AssertionError", FAILED),
    ("bash scripts/test.sh", 0, "", "bash scripts/test.sh (tests)."),
    ("./build.sh", 0, "", "./build.sh (only build, no tests)."),
    ("uv run ruff check . && npm run build", 0, "", "(only build and lint, no tests)."),
    ("npm run tidy", 0, "", "npm run tidy (only lint, no tests)."),
    ("docker compose exec app pytest", 0, PYTEST_PASSED, PASSED),
    ("cd . && python3 check.py", 0, "", PASSED),
    ("python3 tools/audit.py --strict", 1, "", FAILED),
    ("./tools/prepare-db.sh; npm ci; ./ship.sh", 0, "", NONE),
    ("bun -e 'load(\"a\") // smoke test'", 0, "", NONE),
    ("just --show lint", 0, "cargo clippy", NONE),
    ("echo python3 check.py", 0, "", NONE),
    ("grep -r 'task finish' docs", 0, "", NONE),
    ("aidokit task finish --dry-run", 0, "", NONE),
    ("python build_index.py; ruff format .; pip install pytest", 0, "", NONE),
    ("aidokit exec --at HEAD -- pytest", 0, PYTEST_PASSED, NONE),
    ("cd /usr && pytest", 0, PYTEST_PASSED, NONE),
]
RESULT_CASES = [
    ("pytest -q | tail", 0, "FAILED tests/a.py::test_a - no", FAILED),
    ("pytest -q | tail", 0, PYTEST_PASSED, PASSED),
    ("pytest | tail -1", 0, PYTEST_FAILED, FAILED),
    ("make test", 0, PYTEST_FAILED, FAILED),
    ("pytest &", 0, "", HIDDEN),
    ("! pytest", 0, "", HIDDEN),
    ("! pytest", 0, PYTEST_FAILED, FAILED),
    ("pytest || true", 0, "", HIDDEN),
    ("pytest > /dev/null; git status", 0, "", HIDDEN),
    ('pytest > /dev/null; echo "exit=$?"', 0, "exit=1", FAILED),
    ('pytest | tail -1; echo "exit=$?"', 0, "exit=0", HIDDEN),
    ("set -o pipefail; pytest | tail -1", 0, "", PASSED),
    ("pytest && git push", 1, f"{PYTEST_PASSED}\nfatal: no remote", PASSED),
    ("ruff check . && pytest | tail -1", 0, PYTEST_FAILED, "FAILED after the last change: pytest"),
    ("tsc && vitest run", 2, TSC_FAILED, "FAILED after the last change: tsc"),
    ("tsc | tail", 0, TSC_FAILED, "FAILED after the last change: tsc (lint)."),
    ("tsc | tail", 0, "", PASSED),
    ("tsc | grep b.ts", 0, "", HIDDEN),
    ("tsc | grep -v tests/", 0, "", HIDDEN),
    ("cargo fmt --check | tail -3", 0, "+    let a = 1;\n }", HIDDEN),
    ("just ci | tail", 0, "Finished in 0.9 seconds", PASSED),
    ("just ci | tail", 0, "error: Recipe `ci` failed with exit code 1", FAILED),
    ("tsc && echo ok", 0, "ok", PASSED),
    ("tsc >/dev/null && echo ok; git status", 0, "On branch main", FAILED),
    ("tsc | tail; echo ---; pytest | tail", 0, f"{TSC_FAILED}\n---\n{PYTEST_PASSED}", "tsc (lint)"),
    ("aidokit exec --at HEAD -- pytest; pytest", 0, f"{PYTEST_FAILED}\n{PYTEST_PASSED}", PASSED),
    ("mypy . | tail", 0, "error", HIDDEN),
    ("go test ./... | tail", 0, GO_PASSED, PASSED),
    ("go test ./... | tail -1", 0, GO_PASSED, PASSED),
    ("go test ./... | head -1", 0, GO_PASSED, HIDDEN),
    ("go test -v ./...", 0, GO_SKIPPED, "go test -v ./... ran no tests."),
    ("bun test", 0, BUN_SKIPPED, "bun test ran no tests."),
]


@pytest.mark.parametrize("cases", [RECOGNITION_CASES, RESULT_CASES], ids=["recognition", "result"])
def test_receipt_reports_observed_result(project, cases):
    project.write_file(".github/workflows/ci.yml", WORKFLOW)
    project.write_file("package.json", '{"scripts": {"tidy": "prettier --check . && knip"}}')
    agent, mismatches = InProcessAgent(project), {}
    for index, (command, exit_code, output, expected_text) in enumerate(cases):
        agent.send_prompt()
        agent.write_file("src/app/new.py", f"x = {index}\n")
        agent.simulate_command(command, exit_code, output)
        notice = agent.end_turn().notice
        if expected_text not in notice:
            mismatches[command] = notice
    assert mismatches == {}


def test_receipt_shows_worst_latest_result_of_distinct_checks(project):
    agent = InProcessAgent(project)
    agent.write_file("src/app/new.py")
    agent.simulate_command("pytest -q", 1, PYTEST_FAILED)
    agent.simulate_command("pytest tests/a.py", 0, PYTEST_PASSED)
    agent.simulate_command("ruff check .", 0)
    assert "FAILED after the last change: pytest -q (tests)." in agent.end_turn().notice

    agent.simulate_command("python -m pytest -v | tail", 0, PYTEST_PASSED)
    assert "passed after the last change: python -m pytest -v (tests)." in agent.end_turn().notice

    agent.simulate_command("tsc &", 0)
    assert "hidden: tsc (lint). Tests passed: python -m pytest -v." in agent.end_turn().notice


def test_run_of_more_packages_replaces_earlier_failure(project):
    agent = InProcessAgent(project)
    agent.simulate_command("cargo test -p a", 101)
    agent.simulate_command("cargo test -p b", 0)
    assert "FAILED: cargo test -p a" in agent.end_turn().notice
    agent.simulate_command("cargo test -p a -p b", 0)
    assert agent.end_turn().notice == ""


def test_corrected_command_replaces_one_that_did_not_start(project):
    agent = InProcessAgent(project)
    agent.write_file("src/app/new.py")
    agent.simulate_command("npm test", 1, 'npm error Missing script: "test"')
    agent.simulate_command("npx vitest run", 0)
    assert PASSED in agent.end_turn().notice


@pytest.mark.parametrize(("has_later_edit", "expected_text"), [(False, PASSED), (True, NONE)])
def test_background_check_is_resolved_from_its_output_file(project, has_later_edit, expected_text):
    agent = InProcessAgent(project)
    agent.write_file("src/app/new.py")
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "tool_use_id": "job"}
    agent.send_event("PreToolUse", **call)
    agent.send_event("PostToolUse", **call, tool_response={"backgroundTaskId": "b1"})
    assert HIDDEN in agent.end_turn().notice
    if has_later_edit:
        agent.write_file("src/app/other.py")

    agent.simulate_command("tail build/tasks/b1.output", 0, PYTEST_PASSED)

    assert expected_text in agent.end_turn().notice


def test_receipt_names_failure_that_was_not_run_again(project):
    agent = InProcessAgent(project)
    agent.simulate_command("pytest", 1, PYTEST_FAILED)
    agent.write_file("src/app/new.py")
    agent.simulate_command("ruff check .", 0)
    assert "no tests). Failed earlier, and not run again: pytest." in agent.end_turn().notice


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("echo 'x = 2' > src/app/main.py && python3 check.py && git status", PASSED),
        ("python3 check.py && echo 'x = 2' > src/app/main.py", NONE),
        ("git stash -uq && python3 check.py && git stash pop -q", NONE),
    ],
)
def test_check_counts_only_after_the_edits_of_its_line(project, command, expected_text):
    agent = InProcessAgent(project)
    agent.write_file("src/app/new.py")
    assert not agent.run_command(command).is_refused
    assert expected_text in agent.end_turn().notice


def test_turn_without_changes_has_receipt_only_for_failure(project):
    agent = InProcessAgent(project)
    agent.simulate_command("pytest", 0, PYTEST_PASSED)
    assert agent.end_turn().notice == ""
    agent.send_prompt()
    agent.simulate_command("pytest | tail -1", 0, PYTEST_FAILED)

    assert agent.end_turn().notice == "aidokit watchdog: A check FAILED: pytest (tests)."
    last_turn = project.run_aidokit("status", "--json").json["lastTurn"]
    assert (last_turn["check"], last_turn["checkCommand"]) == ("failed", "pytest | tail -1")


def test_interrupted_turn_has_receipt_at_next_prompt(project):
    agent = InProcessAgent(project)
    agent.send_prompt()
    agent.write_file("src/app/new.py")
    agent.simulate_command("pytest", 1, PYTEST_FAILED)
    agent.check_command("sh declined.sh")

    notice = agent.send_prompt("go on").notice

    assert "Previous turn: 1 file changed: src/app/new.py. A check FAILED" in notice
    assert agent.end_turn().notice == ""
    assert agent.send_prompt().notice == ""


def test_receipt_names_changed_existing_test(project):
    project.write_file("tests/test_total.py", "def test_edge():\n    assert total(100) == 90\n")
    agent = InProcessAgent(project)
    agent.edit_file("tests/test_total.py", "90", "100")
    assert "Existing tests changed: tests/test_total.py::test_edge." in agent.end_turn().notice


@pytest.mark.parametrize("output", [GO_SKIPPED, GO_SUBTESTS_SKIPPED, BUN_SKIPPED])
def test_run_with_only_skipped_tests_has_not_passed(output):
    assert summary.reports_no_tests(output.splitlines())
    assert not runners.has_passed(output)
