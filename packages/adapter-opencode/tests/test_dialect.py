"""Test the conversion of OpenCode payloads to events, and of decisions to replies."""

from pathlib import Path

import pytest

from aidokit_adapter_opencode import dialect
from aidokit_watchdog.api import Decision


def parse_event(event, **fields):
    return dialect.read({"event": event, "cwd": "/project", **fields}, [], ["opencode"])


def parse_change(tool, **tool_input):
    return parse_event("before", tool=tool, input=tool_input).changes[0]


def test_verb_approves_only_from_user_command():
    event = parse_event("prompt", command="implement-task", text='"T-1 with care"', byPerson=True)
    assert (event.verb, event.text, event.approves) == ("implement-task", "T-1 with care", True)
    assert not parse_event("prompt", text="/implement-task T-1", byPerson=True).approves
    assert parse_event("prompt", command="review", text="T-1", byPerson=True).verb is None


def test_block_reason_is_displayed_to_user():
    event = parse_event("before", tool="bash", input={"command": "x"})
    assert dialect.answer(event, Decision("block", "scope", "No."))["notice"] == "No."
    assert dialect.answer(event, Decision("warn", "edit-loop", "Slow down."))["notice"] == ""


def test_edit_previews_match_opencode_semantics():
    assert parse_change("write", filePath="a", content="new").preview("old") == "new"
    assert parse_change("edit", filePath="a", oldString="", newString="new").preview("old") == "new"
    edit_input = {"filePath": "a", "oldString": "1", "newString": "2"}
    assert parse_change("edit", **edit_input).preview("1 1") == "2 1"
    assert parse_change("edit", **edit_input, replaceAll=True).preview("1 1") == "2 2"
    assert parse_change("write", filePath="~/a", content="").path == "./~/a"


def test_patch_reports_every_changed_file():
    lines = ["*** Delete File: a", "*** Update File: b", "*** Move to: c"]
    patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    changes = parse_event("before", tool="apply_patch", input={"patchText": patch}).changes
    assert {("delete", "a", None), ("move", "c", "b")} <= {
        (file_change.kind, file_change.path, file_change.source) for file_change in changes
    }


@pytest.mark.parametrize(("shell", "is_powershell"), [("/bin/zsh", False), ("/opt/pwsh", True)])
def test_command_event_has_cwd_shell_type_and_exit_code(shell, is_powershell):
    event = parse_event(
        "after", tool="bash", input={"command": "x", "workdir": "a"}, exit=3, shell=shell
    )
    assert Path(event.cwd) == Path("/project/a")
    assert event.powershell == is_powershell
    assert event.exit_code == 3


@pytest.mark.parametrize("tool", ["bash", "write", "edit", "apply_patch"])
def test_call_without_arguments_yields_empty_event(tool):
    event = parse_event("before", tool=tool, input=None)
    assert not (event.changes or event.command or event.mcp_tool)


def test_unknown_tool_is_treated_as_mcp_tool():
    event = parse_event("before", tool="demo_ping", role="builder")
    assert (event.mcp_tool, event.role) == ("demo_ping", "builder")
