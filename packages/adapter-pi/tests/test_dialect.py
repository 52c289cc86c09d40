"""Test the conversion of Pi payloads to events."""

import pytest

from aidokit_adapter_pi import dialect


def parse_event(event, **fields):
    return dialect.read({"event": event, "cwd": "/project", **fields}, [], ["pi"])


def test_verb_approves_only_from_user_input():
    event = parse_event("prompt", text="/implement-task\tT-1", byPerson=True, typed=True)
    assert (event.verb, event.text, event.approves) == ("implement-task", "T-1", True)
    assert not parse_event("prompt", text="/implement-task T-1", byPerson=True).approves
    for text in ("Do not /implement-task T-1", "/implement-tasks T-1", "/"):
        assert parse_event("prompt", text=text, byPerson=True, typed=True).verb is None


@pytest.mark.parametrize(
    ("raw_path", "expected_path"),
    [
        ("@types/x.d.ts", "@types/x.d.ts"),
        ("my\N{NO-BREAK SPACE}file", "my\N{NO-BREAK SPACE}file"),
        ("file:///project/my%20file", "/project/my file"),
        ("~/.pi/agent/trust.json", "~/.pi/agent/trust.json"),
        ("~root/a", "./~root/a"),
    ],
)
def test_paths_are_normalized_as_in_pi(raw_path, expected_path):
    event = parse_event("before", tool="write", input={"path": raw_path, "content": ""})
    assert event.changes[0].path.replace("\\", "/") == expected_path


def test_preview_applies_every_edit_of_call():
    edits = [{"oldText": "a", "newText": "1"}, {"oldText": "b", "newText": "2"}]
    event = parse_event("before", tool="edit", input={"path": "f", "edits": edits})
    assert event.changes[0].preview("a b") == "1 2"


@pytest.mark.parametrize("tool", ["bash", "powershell"])
def test_command_event_has_shell_type_and_exit_code(tool):
    event = parse_event("after", tool=tool, input={"command": "x"}, exit=3)
    assert (event.command, event.powershell, event.exit_code) == ("x", tool == "powershell", 3)
    assert parse_event("after", tool=tool, input={"command": "x"}).exit_code is None


def test_mcp_tool_name_includes_server_name():
    event = parse_event("before", tool="mcp__demo__ping", role="builder")
    assert (event.mcp_tool, event.role) == ("demo__ping", "builder")
