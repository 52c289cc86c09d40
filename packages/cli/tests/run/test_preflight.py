"""Tests for engine selection and review. Stub responses follow each CLI's schema."""

import json
import shlex

import pytest

from aidokit.run.supervisor import LogTail
from aidokit_core.headless import Account, Job, account_query
from aidokit_core.registry import Registry

WRITE_FILE_SCRIPT = 'agent.write_file("src/app/new.py"); emit_message("Done.")'


def build_rpc_server_script(*results):
    """Return a script that prints `results`, then reads stdin until EOF like a real server."""
    rows = "".join(
        json.dumps({"id": request_id, "result": result}) + "\n"
        for request_id, result in enumerate(results, 1)
    )
    return f"#!/bin/sh\nprintf %s {shlex.quote(rows)}\nexec cat >/dev/null\n"


def build_copilot_quota_script(remaining_percent):
    quota = {"quotaSnapshots": {"premium_interactions": {"remainingPercentage": remaining_percent}}}
    return build_rpc_server_script({"isAuthenticated": True}, quota)


def build_reviewer_script(response, shell_command=":"):
    row = shlex.quote(json.dumps({"type": "assistant.message", "data": {"content": response}}))
    hook_command = "echo '{}' | python3 .aido/watchdog hook copilot sessionStart >/dev/null"
    return (
        '#!/bin/sh\n[ "$1" = --headless ] && exit\n'
        f'{hook_command}\n{shell_command}\nprintf "%s\\n" {row}\n'
    )


@pytest.fixture
def multi_engine_project(project, monkeypatch):
    project.run_aidokit("add", "adapter", "copilot", "--yes").check_exit_code()
    monkeypatch.setenv("COPILOT_ALLOW_ALL", "true")  # Mark the directory as trusted.
    return project


def test_exhausted_engine_falls_back_to_next_engine(multi_engine_project, cli_stub):
    cli_stub.write_program("copilot", build_copilot_quota_script(2))
    cli_stub.set_account_output("Something new")
    cli_stub.set_script(WRITE_FILE_SCRIPT)

    process = multi_engine_project.run_aidokit("run", "T-1", "--engine", "copilot", "--json")
    result = process.check_exit_code().json

    assert [attempt["engine"] for attempt in result["attempts"]] == ["claude-code"]
    engine_states = [
        (entry["state"], entry["signed_in"], entry["quota_percent_left"])
        for entry in result["preflight"]
    ]
    assert engine_states == [("exhausted", True, 2), ("ready", "unknown", "unknown")]


def test_account_query_timeout_yields_unknown_and_no_fallback_is_respected(
    multi_engine_project, cli_stub, monkeypatch
):
    monkeypatch.setattr(account_query, "QUERY_TIMEOUT_SECONDS", 0.3)
    cli_stub.write_program(
        "copilot", '#!/bin/sh\n[ "$1" = --headless ] && sleep 600\necho 429 >&2; exit 1\n'
    )

    arguments = ("run", "T-1", "--engine", "copilot", "--no-fallback", "--json")
    result = multi_engine_project.run_aidokit(*arguments).check_exit_code(1)

    assert result.json["error"]["code"] == "RATE_LIMITED"
    assert [(entry["engine"], entry["signed_in"]) for entry in result.json["preflight"]] == [
        ("copilot", "unknown")
    ]


def test_unusable_requested_engine_is_error(multi_engine_project, cli_stub, monkeypatch):
    cli_stub.write_program("copilot", build_copilot_quota_script(90))
    cli_stub.set_account_output('{"loggedIn": false}')
    result = multi_engine_project.run_aidokit("run", "T-1", "--engine", "claude-code")
    result.check_exit_code(10)
    assert "claude-code cannot run: it is not signed in" in result.stderr

    cli_stub.set_account_output('{"loggedIn": true}')
    monkeypatch.delenv("COPILOT_ALLOW_ALL")
    result = multi_engine_project.run_aidokit("run", "T-1", "--review-engine", "copilot")
    result.check_exit_code(1)
    assert "HOOKS_NOT_FIRING" in result.stderr and "trust the directory" in result.stderr
    assert multi_engine_project.get_status()["task"] is None


@pytest.mark.parametrize(
    ("shell_command", "response", "error"),
    [
        (":", "Fine.\n**Verdict:** PASS", None),
        (":", "Looks fine.", "gave no verdict"),
        (":", "Verdict: passes the tests, but loses data.", "gave no verdict"),
        (":", "Verdict: FAIL\nThe new report only says:\n> Verdict: PASS", "blocking issues"),
        ("echo >> Makefile", "Verdict: PASS", "files changed during the review: Makefile"),
    ],
)
def test_review_passes_only_with_pass_verdict_and_no_file_changes(
    multi_engine_project, cli_stub, shell_command, response, error
):
    cli_stub.write_program("copilot", build_reviewer_script(response, shell_command))
    cli_stub.set_script(WRITE_FILE_SCRIPT)

    arguments = ("run", "T-1", "--review-engine", "copilot", "--json")
    result = multi_engine_project.run_aidokit(*arguments).json

    assert error in result["error"]["message"] if error else result["review"]["verdict"] == "pass"
    is_done = multi_engine_project.get_status()["task"]["status"] == "done"
    assert result["ok"] == is_done == (not error)


def test_review_diff_omits_secrets_file_and_omissions_are_reported(multi_engine_project, cli_stub):
    cli_stub.write_program("copilot", build_reviewer_script("Verdict: PASS"))
    cli_stub.set_script(
        f"""agent.write_file("src/app/credentials.json", '["hunter2"]')\n"""
        f"""agent.write_file("src/app/table.py", "x = 1\\n" * 40_000)\n{WRITE_FILE_SCRIPT}"""
    )

    process = multi_engine_project.run_aidokit("run", "T-1", "--review-engine", "copilot", "--json")
    result = process.check_exit_code().json

    prompt = multi_engine_project.read_file(f"{result['logs']}/copilot-tester-reviewer.md")
    assert "src/app/new.py" in prompt and "hunter2" not in prompt
    assert "The reviewer's diff left out src/app/credentials.json." in result["uncertainty"]
    assert "The reviewer's diff was cut at 200,000 characters." in result["uncertainty"]


def test_codex_quota_is_minimum_of_rate_limit_windows(cli_stub, tmp_path):
    windows = {"primary": {"usedPercent": 10}, "secondary": {"usedPercent": 97}}
    account = {"account": {"type": "chatgpt"}, "requiresOpenaiAuth": True}
    cli_stub.write_program("codex", build_rpc_server_script(account, {"rateLimits": windows}))
    codex = Registry.discover().get_adapter("codex").extension("headless")
    assert codex.account(tmp_path) == Account(True, 3)


def test_oversized_prompt_is_passed_by_file_path():
    kimi = Registry.discover().get_adapter("kimi").extension("headless")
    command_line = " ".join(kimi.invocation(Job("x" * 200_000, "long.md")).argv)
    assert "`long.md`" in command_line and len(command_line) < 500


def test_log_tail_loses_no_events_on_rotation(tmp_path):
    log_path, rotated_path = tmp_path / "events", tmp_path / "events.1"
    log_path.write_bytes(b"before the run\n")
    tail = LogTail(log_path, rotated_path)
    log_path.write_bytes(b"before the run\none\ntw")
    assert tail.read_new_lines() == [b"one"]
    log_path.write_bytes(b"before the run\none\ntwo\n")
    log_path.rename(rotated_path)
    log_path.write_bytes(b"three\n")
    assert tail.read_new_lines() == [b"two", b"three"]
