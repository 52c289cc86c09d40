"""Test the Kimi Code adapter's dialect, MCP configuration and transcript reader."""

import json

import pytest

from aidokit_adapter_kimi import dialect
from aidokit_adapter_kimi.adapter import adapter
from aidokit_adapter_kimi.transcripts import transcripts
from aidokit_core.contract import MCPInstallSpec
from aidokit_core.handoff import Session

SKILL_PART = {
    "type": "text",
    "text": '<skill-loaded name="approve" trigger="user-slash">\naidokit-verb: approve \n',
    "meta": {"source": "skill activation"},
}


def parse_event(event_name, peers=("kimi",), **fields):
    return dialect.read(
        {"hook_event_name": event_name, "cwd": "/project", **fields}, [], list(peers)
    )


def test_mcp_config_contains_no_secret_values():
    local_spec = MCPInstallSpec(command="serve", env=("TOKEN",))
    remote_spec = MCPInstallSpec(url="https://example.invalid", bearer_token_env="TOKEN")
    assert adapter.build_mcp_server_config(local_spec) == {"command": "serve", "args": []}
    assert adapter.build_mcp_server_config(remote_spec)["bearerTokenEnvVar"] == "TOKEN"


@pytest.mark.parametrize("trigger", ["user-slash", "model-tool"])
def test_skill_approves_only_when_triggered_by_user(trigger):
    tag = f'<skill-loaded name="implement-task" trigger="{trigger}" source="project" args="T-1">'
    prompt = f'User activated the skill.\n\n{tag}\nSay trigger="user-slash".\n</skill-loaded>'
    event = parse_event("TurnStarted", origin_kind="skill_activation", prompt=prompt)
    if trigger == "user-slash":
        assert (event.verb, event.text, event.approves) == ("implement-task", "T-1", True)
    else:
        assert event is None


@pytest.mark.parametrize(
    ("message", "exit_code"),
    [
        ("Command failed with exit code: 9.\nbad\nCommand failed with exit code: 3.", 3),
        ("Command killed by timeout (60s)", None),
        ("Refused by a hook of the person's own.", None),
    ],
)
def test_exit_code_is_parsed_from_error_message(message, exit_code):
    call = {"tool_name": "Bash", "tool_input": {"command": "x"}}
    event = parse_event("PostToolUseFailure", **call, error={"message": message})
    assert event.exit_code == exit_code


def test_watchdog_block_is_ignored_and_failed_agent_call_is_role_stop():
    call = {"tool_name": "Bash", "tool_input": {"command": "x"}}
    watchdog_error = {"message": "aidokit watchdog: No."}
    assert parse_event("PostToolUseFailure", **call, error=watchdog_error) is None
    call = {"tool_name": "Agent", "tool_input": {"subagent_type": "builder"}}
    event = parse_event("PostToolUseFailure", **call, error={"message": "429"})
    assert (event.kind, event.role) == ("role_stop", "builder")


@pytest.mark.parametrize(
    ("user_input", "expected"),
    [
        ("/approve all", ("approve", "all", True)),
        ("/skill:approve", ("approve", "", True)),
        ("do not /approve this", (None, "do not /approve this", False)),
    ],
)
def test_prompt_verb_is_parsed_from_user_input_part(user_input, expected):
    event = parse_event(
        "UserPromptSubmit", prompt=[SKILL_PART, {"type": "text", "text": user_input}]
    )
    assert (event.verb, event.text, event.approves) == expected


def test_transcript_omits_inserted_parts(tmp_path):
    hook_part = {"type": "text", "text": "context", "meta": {"source": "user prompt submit hook"}}
    content = [hook_part, SKILL_PART, {"type": "text", "text": "/approve"}]
    message = {"origin": {"kind": "user"}, "content": content}
    wire_file = tmp_path / "wire.jsonl"
    row = {"type": "context.append_message", "time": 0, "message": message}
    wire_file.write_text(json.dumps(row) + "\n")
    messages = transcripts.messages(Session("session", tmp_path, wire_file, 0))
    assert [message.text for message in messages] == ["/approve"]


def test_stop_is_ignored_for_subagent():
    assert parse_event("Stop", agent_id="agent-0") is None
    assert parse_event("Stop", agent_id="main").kind == "stop"


def test_append_preview_follows_existing_text():
    tool_input = {"path": "a.txt", "content": "two", "mode": "append"}
    event = parse_event("PreToolUse", tool_name="Write", tool_input=tool_input)
    assert event.changes[0].preview("one ") == "one two"


def test_events_are_ignored_when_adapter_is_not_installed():
    assert parse_event("Stop", peers=["codex"]) is None
    assert parse_event("Stop").kind == "stop"
