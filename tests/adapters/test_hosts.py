"""Test hosts: agents that run the hook of another CLI.

The Grok and Copilot payloads were captured from the real CLIs, which tests/live/ also runs. The
Cursor and VS Code payloads are derived from their source code.
"""

import json
import re
import sys

import pytest

from aidokit_adapter_claude_code.dialect import TABLE as CLAUDE_HOOK_TABLE
from aidokit_watchdog.api import Decision, Event
from aidokit_watchdog.hosts import cursor, grok, vscode
from aidokit_watchdog.state import event_log
from support.repo import TASK_SCOPE

TIMESTAMP = "2026-01-01T00:00:00.000Z"
PAYLOAD_FIELDS_BY_HOST = {
    "grok": {"hookEventName": "pre_tool_use", "workspaceRoot": "/", "timestamp": TIMESTAMP},
    "cursor": {"hook_event_name": "preToolUse", "cursor_version": "3", "conversation_id": "s"},
    "vscode": {"timestamp": TIMESTAMP},
}
WRITE_CALL_BUILDERS = {
    "grok": lambda path: ("write", {"file_path": path, "content": "x"}),
    "cursor": lambda path: ("Write", {"file_path": path, "content": "x"}),
    "vscode": lambda path: ("create_file", {"filePath": path, "content": "x"}),
}


def build_payload(host, tool, tool_input, **extra_fields):
    payload = {
        "hook_event_name": "PreToolUse",
        "session_id": "s",
        **PAYLOAD_FIELDS_BY_HOST.get(host, {}),
    }
    return {**payload, "tool_name": tool, "tool_input": tool_input, **extra_fields}


def send_payload(repo, adapter, payload):
    arguments = ["preToolUse"] if adapter == "copilot" else []
    argv = [sys.executable, "-I", "-S", ".aido/watchdog/__main__.py", "hook", adapter, *arguments]
    stdout = repo.run_process(argv, stdin=json.dumps(payload).encode()).check_exit_code().stdout
    return json.loads(stdout) if stdout else None


def get_denial_reason(host, response):
    """Return the reason if `response` is a denial in the format of `host`, otherwise False."""
    if host == "cursor":
        return response.get("permission") == "deny" and response["user_message"]
    hook_output = (response or {}).get("hookSpecificOutput", {})
    return (
        hook_output.get("permissionDecision") == "deny" and hook_output["permissionDecisionReason"]
    )


def read_exit_codes(repo):
    events = event_log.read_events(str(repo.root))
    return [event["exitCode"] for event in events if "exitCode" in event]


def get_doctor_result(repo, check_id):
    checks = repo.run_aidokit("doctor", "--json").json["checks"]
    return next(
        (check["severity"], check["message"]) for check in checks if check["id"] == check_id
    )


@pytest.mark.parametrize(
    ("host", "adapters"),
    [
        ("grok", "claude-code"),
        ("grok", "cursor"),
        ("grok", "claude-code,cursor,grok"),
        ("cursor", "claude-code"),
        ("cursor", "claude-code,cursor"),
        ("vscode", "claude-code"),
        ("vscode", "copilot"),
        ("vscode", "claude-code,copilot"),
    ],
)
def test_one_hook_evaluates_call_and_logs_host_name(repo, host, adapters):
    repo.run_init(adapters)
    repo.start_task("T-1", TASK_SCOPE)
    out_of_scope_payload, in_scope_payload = (
        build_payload(host, *WRITE_CALL_BUILDERS[host](f"src/{directory}/new.py"))
        for directory in ("billing", "app")
    )

    denial_reasons = [
        get_denial_reason(host, send_payload(repo, hook, out_of_scope_payload))
        for hook in adapters.split(",")
    ]

    (reason,) = filter(None, denial_reasons)
    assert "Out of scope for task T-1" in reason
    assert not any(
        get_denial_reason(host, send_payload(repo, hook, in_scope_payload))
        for hook in adapters.split(",")
    )
    evaluating_clis = [
        event["cli"] for event in event_log.read_events(str(repo.root)) if event["kind"] == "before"
    ]
    assert evaluating_clis == [host, host]
    assert list(repo.get_status()["hooksSeen"]) == [host]


def test_approval_command_for_host_without_verb_works_in_subdirectory(repo):
    repo.run_init("claude-code")
    repo.start_task("T-1", TASK_SCOPE)
    out_of_scope_payload = build_payload(
        "cursor", *WRITE_CALL_BUILDERS["cursor"]("src/billing/pay.py")
    )
    reason = get_denial_reason("cursor", send_payload(repo, "claude-code", out_of_scope_payload))

    repo.run_shell(reason.split("`")[-2], cwd="src/billing").check_exit_code()

    assert not get_denial_reason("cursor", send_payload(repo, "claude-code", out_of_scope_payload))


def test_duplicate_call_from_both_claude_settings_files_counts_once(repo):
    repo.run_init("claude-code")
    failure_fields = {"hook_event_name": "postToolUseFailure", "failure_type": "error"}
    failure_payload = build_payload(
        "cursor", "Shell", {"command": "make"}, error_message="no", **failure_fields
    )

    for call_id in ("one", "one", "two"):
        send_payload(repo, "claude-code", {**failure_payload, "tool_use_id": call_id})

    assert read_exit_codes(repo) == [1, 1]


def test_doctor_counts_only_tool_events_and_reports_unproved_hosts(repo):
    repo.run_init("claude-code")
    send_payload(repo, "claude-code", {"hook_event_name": "UserPromptSubmit", "prompt": "hello"})
    send_payload(repo, "claude-code", build_payload("grok", *WRITE_CALL_BUILDERS["grok"]("a.py")))
    assert get_doctor_result(repo, "claude-code.fired")[0] == "warn"
    assert get_doctor_result(repo, "hosts") == (
        "pass",
        "grok is guarded through the claude-code hook",
    )

    send_payload(repo, "claude-code", build_payload("claude-code", "Bash", {"command": "ls"}))
    send_payload(
        repo, "claude-code", build_payload("cursor", *WRITE_CALL_BUILDERS["cursor"]("a.py"))
    )
    assert get_doctor_result(repo, "claude-code.fired")[0] == "pass"
    severity, message = get_doctor_result(repo, "hosts")
    assert severity == "warn" and "cursor is not proved" in message


def test_doctor_reports_cursor_hook_as_not_proved(repo):
    repo.run_init("cursor")
    severity, message = get_doctor_result(repo, "cursor.hook")
    assert severity == "warn" and "not proved" in message
    assert "refused" not in repo.run_aidokit("doctor").stdout


@pytest.mark.parametrize(
    "payload",
    [build_payload("new", "exec", {"command": "rm -r src"}), {"hook_event_name": "before_tool"}],
)
def test_unknown_payload_produces_warning(repo, payload):
    repo.run_init("claude-code")

    response = send_payload(repo, "claude-code", payload)

    assert "not guarded" in response["systemMessage"]
    assert "not guarded" in response["hookSpecificOutput"]["additionalContext"]
    assert (
        get_doctor_result(repo, "hosts")[0]
        == get_doctor_result(repo, "claude-code.fired")[0]
        == "warn"
    )


@pytest.mark.parametrize(
    "tool", ["monitor", "files__write", "Delete", "MCP:write_file", "files-write", "lsp"]
)
def test_claude_matcher_includes_tool_names_of_other_hosts(tool):
    assert re.fullmatch(CLAUDE_HOOK_TABLE.build_tool_matcher("PreToolUse"), tool)


@pytest.mark.parametrize(
    ("host", "tool", "tool_input", "expected"),
    [
        (grok, "monitor", {"command": "ls"}, {"command": "ls"}),
        (
            grok,
            "files__write",
            {"tool_name": "files__write", "tool_input": {"path": "a"}},
            {"mcp_tool": "files__write", "mcp_input": {"path": "a"}},
        ),
        (grok, "write", '{"file_path":"a \\",","content":"xx', {"changes": [("write", 'a ",')]}),
        (cursor, "Delete", {"file_path": "a"}, {"changes": [("delete", "a")]}),
        (cursor, "Shell", {"command": "ls", "cwd": "/p/src"}, {"command": "ls", "cwd": "/p/src"}),
        (cursor, "Grep", {"pattern": "KEY", "file_path": ".env"}, {"reads": [".env"]}),
        (cursor, "MCP:write_file", {"path": "a"}, {"mcp_input": {"path": "a"}}),
        (vscode, "run_in_terminal", {"command": "ls"}, {"command": "ls"}),
        (vscode, "read_file", {"filePath": ".env"}, {"reads": [".env"]}),
        (vscode, "grep_search", {"query": "KEY"}, {"reads": ["."]}),
        (vscode, "vscode_renameSymbol", {}, {"mcp_tool": "vscode_renameSymbol"}),
        (
            vscode,
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": p, "oldString": "1", "newString": "2"} for p in "aba"]},
            {"changes": [("write", "a"), ("write", "b")]},
        ),
    ],
)
def test_tool_call_is_parsed_into_event(host, tool, tool_input, expected):
    event = host.read(build_payload(host.__name__.rpartition(".")[2], tool, tool_input), [], [])
    event_fields = {
        **vars(event),
        "changes": [(change.kind, change.path) for change in event.changes],
    }
    assert {key: event_fields[key] for key in expected} == expected


def test_blocked_stop_uses_host_response_format():
    stop_event, decision = (
        Event("stop", cwd="", native="Stop"),
        Decision("block", reason="No evidence."),
    )
    assert cursor.answer(stop_event, decision) == {"followup_message": "No evidence."}
    hook_output = {"hookEventName": "Stop", "decision": "block", "reason": "No evidence."}
    assert vscode.answer(stop_event, decision) == {"hookSpecificOutput": hook_output}


@pytest.mark.parametrize("prompt_id", ["scheduler-fired-1", "task-completed-1", ""])
def test_grok_generated_prompt_does_not_approve(prompt_id):
    payload = {"hook_event_name": "UserPromptSubmit", "prompt": "/approve", "promptId": prompt_id}
    event = grok.read(payload, [], [])
    assert not (event.approves or event.by_person or event.verb)


def test_grok_denial_is_truncated_to_limit_and_retains_start_and_last_sentence():
    reason = f"Out of scope. The scope is {'src/, ' * 80}docs. The user can approve it."
    response = grok.answer(Event("before", cwd=""), Decision("block", reason=reason))
    truncated_reason = get_denial_reason("grok", response)
    assert len(truncated_reason) == 256
    assert truncated_reason.startswith("Out of scope.")
    assert truncated_reason.endswith("… The user can approve it.")
