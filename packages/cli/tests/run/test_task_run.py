"""Tests for `aidokit run TASK`, with a stub CLI."""

import json
import time

import pytest

from aidokit_adapter_claude_code.adapter import adapter
from aidokit_core.contract import Enforcement
from support.agent import Agent
from support.repo import PYTEST_COMMAND, TASK_SCOPE

WRITE_FILE_SCRIPT = 'agent.write_file("src/app/new.py")\n'


def run_task(project, exit_code=0, *arguments):
    return project.run_aidokit("run", "T-1", "--json", *arguments).check_exit_code(exit_code).json


def test_dry_run_prints_prompt_and_changes_nothing(project):
    extra_sections = "\n## May delete\n- `src/app/old.py`\n"
    extra_sections += "\n## Notes\n{{skills}} and `root-cause`\n```\nx\n```\n"
    project.write_brief("T-1", [*TASK_SCOPE, "db/migrations/**"], extra_sections)
    snapshot = project.take_snapshot()

    prompt = project.run_aidokit("run", "t-1", "--dry-run", cwd="src").check_exit_code().stdout

    assert project.take_snapshot() == snapshot
    for expected_text in ("It works.", "- `src/app/**`", "- `python3 check.py`", '"tests_run"'):
        assert expected_text in prompt
    assert "may delete: `src/app/old.py`" in prompt and "````\n# T-1" in prompt
    assert "{{skills}} and" in prompt and prompt.count("{{") == 1
    for skill in ("test-first", "root-cause", "data-migrations"):
        assert f'<skill name="{skill}">' in prompt
    assert "adr-writing" not in prompt


def test_result_is_derived_from_git_and_hook_events(project, cli_stub):
    project.write_file("README.md", "The person's edit.\n")
    project.write_file("src/app/util.py", "theirs = 1\n")
    project.run_git("init", "-q", "an empty repository")
    cli_stub.set_script(
        WRITE_FILE_SCRIPT
        + """
agent.run_command("echo more >> src/app/util.py && git commit -qm Work src/app/util.py")
agent.simulate_command("python -m pytest -q tests", 0)
agent.write_file("src/billing/pay.py")
repo.write_file("Makefile", "written behind the hooks")
emit_report(files_changed=["./src/app/new.py", "build/x"], confidence=0.8, uncertainty="Locking",
       tests_run=["pytest tests/ (3 passed)"], verification={"passed": True})
"""
    )

    process = project.run_aidokit("run", "T-1", "--json").check_exit_code()

    result = process.json
    assert result["files_changed"] == ["Makefile", "src/app/new.py", "src/app/util.py"]
    assert result["tests_run"] == [{"command": "python -m pytest -q tests", "exit_code": 0}]
    assert result["verification"]["details"] == [
        {"command": "python3 check.py", "exit_code": 0, "passed": True}
    ]
    unknown_author_warning = "Author unknown. Out of scope for task T-1: Makefile."
    assert (result["confidence"], result["uncertainty"]) == (
        0.8,
        [unknown_author_warning, "Locking"],
    )
    assert result["refused"] == ["edit src/billing/pay.py (scope)"]
    assert "  refused: edit src/billing/pay.py\n" in process.stderr
    assert project.get_status()["task"]["verification"] == "verified"
    assert project.run_git("diff", "--cached", "--name-only") == ""


def test_previous_failure_is_included_in_next_prompt(project, cli_stub):
    project.write_file("check.py", "import os\nassert os.path.exists('src/app/two.py'), 'no two'\n")
    cli_stub.set_script(WRITE_FILE_SCRIPT + "emit_message('All the tests pass.')")
    process = project.run_aidokit("run", "T-1").check_exit_code(1)
    assert "Validation: FAILED" in process.stdout and "TASK_NOT_FINISHED" in process.stderr

    cli_stub.set_script(
        'agent.write_file("src/app/two.py")\nemit_report(files_changed=["src/app/new.py"])'
    )
    assert run_task(project)["files_changed"] == ["src/app/two.py"]
    assert "AssertionError: no two" in cli_stub.received_prompt


@pytest.mark.parametrize(
    ("script", "error_code", "expected_message"),
    [
        (
            WRITE_FILE_SCRIPT + "emit_report(tests_run=['npm test'])",
            "CLAIM_CONTRADICTED",
            "`npm test`",
        ),
        (WRITE_FILE_SCRIPT + "emit_report(status='blocked')", "RUN_FAILED", "is blocked"),
        (
            "agent.write_file('agent-artifacts/blockers/blocker-T-1.md'); emit_message('No.')",
            "RUN_FAILED",
            "Read",
        ),
        ("emit_report(verification=7, confidence='high', tests_run={})", "RUN_FAILED", "nothing"),
        (
            WRITE_FILE_SCRIPT
            + "emit_message('Next'); exit_with_error('You have hit your usage limit')",
            "RATE_LIMITED",
            "is left",
        ),
        ("print('[1]\\n{\"type\": 5}\\n\\xff{'); sys.exit('It broke.')", "RUN_FAILED", "It broke."),
        ("print('[' * 100_000); exit_with_error({'reason': 'busy'})", "RUN_FAILED", "busy"),
        ("emit_report(files_changed=['\\ud800', '\\0'])", "RUN_FAILED", "nothing"),
    ],
)
def test_failed_run_leaves_task_active(project, cli_stub, script, error_code, expected_message):
    cli_stub.set_script(script)

    result = run_task(project, 1)

    assert result["error"]["code"] == error_code and expected_message in json.dumps(result)
    assert json.loads(project.read_file(".aido/tasks/T-1.json"))["status"] == "active"


def test_malformed_previous_result_yields_valid_prompt(project):
    previous_result = {
        "error": {"message": "\ud83d"},
        "contradictions": [1],
        "verification": {"output": []},
    }
    for review in (None, "text"):
        project.write_file(
            ".aido/run/logs/T-1/result.json", json.dumps({**previous_result, "review": review})
        )
        prompt = run_task(project, 0, "--dry-run")["prompt"].encode()
        assert (b"The last run failed: ?\n1" in prompt) == (review is None)


def test_rate_limit_after_task_finish_does_not_fail_run(project, cli_stub):
    cli_stub.set_script(
        WRITE_FILE_SCRIPT + "emit_message('Finishing'); agent.finish_task(); exit_with_error('429')"
    )
    assert run_task(project)["verification"]["passed"]


def test_headless_prompt_is_not_treated_as_user_prompt(task):
    Agent(task).write_file("src/app/new.py")
    Agent(task).finish_task()
    reviewer = Agent(task, env={"AIDOKIT_RUN": "tester-reviewer:1"})

    reviewer.send_prompt()

    assert task.get_status()["task"]["id"] == "T-1"
    assert "read-only" in reviewer.check_write("src/app/new.py").reason


def test_timeout_terminates_process_group_and_preserves_changes(project, cli_stub):
    heartbeat_loop = "while :; do echo x >> src/app/beat; sleep 0.02; done"
    cli_stub.write_program(
        "claude", f'#!/bin/sh\n[ "$1" = auth ] && exit\n(trap "" TERM; {heartbeat_loop}) &\nwait\n'
    )

    result = run_task(project, 1, "--timeout", "0.02")

    assert (result["error"]["code"], result["files_changed"]) == ("TIMED_OUT", ["src/app/beat"])
    heartbeat_log = project.read_file("src/app/beat")
    time.sleep(0.2)
    assert project.read_file("src/app/beat") == heartbeat_log


def test_hook_events_from_other_session_are_ignored(project, cli_stub):
    other_session_script = "type(agent)(repo, 'other', env={'AIDOKIT_RUN': ''}).send_prompt()\n"
    cli_stub.set_script(
        other_session_script + "repo.write_file('Makefile', ''); emit_message('Done.')",
        runs_hooks=False,
    )

    result = run_task(project, 1)

    assert result["error"]["code"] == "HOOKS_NOT_FIRING"
    assert result["verification"]["output"] == ["Out of scope for task T-1: Makefile."]


def test_post_hoc_adapter_runs_without_hooks_and_is_checked_after_run(
    project, cli_stub, monkeypatch
):
    enforcement = {"scope": Enforcement(edit_tools="post-hoc-only", shell="post-hoc-only")}
    manifest = adapter.manifest.model_copy(update={"enforcement": enforcement})
    monkeypatch.setattr(adapter, "manifest", manifest)
    cli_stub.set_script(
        "repo.write_file('src/app/a.py', ''); emit_report(commands_run=['ls'])", runs_hooks=False
    )
    assert run_task(project)["verification"]["passed"]

    cli_stub.set_script(
        "repo.run_shell('rm src/app/util.py'); emit_message('Done.')", runs_hooks=False
    )
    result = run_task(project, 1)
    assert result["error"]["code"] == "CHECK_FAILED"
    assert "src/app/util.py" in result["verification"]["output"][0]


@pytest.mark.parametrize(
    ("arguments", "error_code"),
    [
        ("", "BAD_INVOCATION"),
        ("T-1 --ready", "BAD_INVOCATION"),
        ("T-1 --jobs 2", "BAD_INVOCATION"),
        ("T-1 --timeout 0", "BAD_INVOCATION"),
        ("T-1 --review-engine claude-code", "BAD_INVOCATION"),
        ("T-1 --engine codex", "ADAPTER_NOT_FOUND"),
        ("T-9", "TASK_NOT_FOUND"),
        ("T-1", "PREREQ_MISSING"),
        ("--ready", "PREREQ_MISSING"),
    ],
)
def test_invalid_invocation_changes_nothing(project, arguments, error_code):
    snapshot = project.take_snapshot()
    process = project.run_aidokit("run", "--json", *arguments.split())
    assert process.json["error"]["code"] == error_code
    assert project.take_snapshot() == snapshot


def test_task_without_validation_commands_is_rejected(project, cli_stub):
    project.set_policy(validation=[])
    assert "nothing could verify" in run_task(project, 60)["error"]["message"]


@pytest.mark.parametrize("is_bug_fixed", [False, True])
def test_cross_run_findings_are_reported(project, cli_stub, is_bug_fixed):
    test_source = "from src.app.main import retries\ndef test_retries():\n    assert retries == 5\n"
    project.write_file("tests/test_main.py", test_source)
    project.set_policy(validation=[PYTEST_COMMAND])
    project.commit()
    cli_stub.set_script(
        'agent.edit_file("tests/test_main.py", "== 5", "> 2")\n'
        + 'agent.write_file("src/app/main.py", "retries = 5")\n' * is_bug_fixed
        + 'emit_report(verification={"passed": True})'
    )

    result = run_task(project, 0 if is_bug_fixed else 1)

    if is_bug_fixed:
        assert "tests/test_main.py::test_retries" in result["verification"]["review"][0]
    else:
        assert "test_retries failed at the base" in result["error"]["message"]
        assert "contradicts the request" in result["error"]["hint"]
        assert result["contradictions"] == []
