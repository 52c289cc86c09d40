"""Test the conversion of Gemini payloads to events, and of decisions to replies."""

import tomllib

import pytest

from aidokit_adapter_gemini import dialect
from aidokit_adapter_gemini.adapter import adapter
from aidokit_core.contract import ProjectContext
from aidokit_watchdog.api import Decision


def parse_event(event_name, cwd="/project", **fields):
    return dialect.read({"hook_event_name": event_name, "cwd": str(cwd), **fields}, [], ["gemini"])


@pytest.mark.parametrize(
    ("result", "exit_code", "output"),
    [
        ("Output: ok\nProcess Group PGID: 7", 0, "ok"),
        ("Output: bad\nExit Code: 3\nBackground PIDs: 8\nProcess Group PGID: 7", 3, "bad"),
        ("Output: Exit Code: 9\nfine\nProcess Group PGID: 7", 0, "Exit Code: 9\nfine"),
        ("Output: half\nSignal: 9\nProcess Group PGID: 7", None, "half"),
        ("Command moved to background (PID: 7).", None, "Command moved to background (PID: 7)."),
    ],
)
def test_exit_code_is_parsed_from_result_text(result, exit_code, output):
    wrapped_result = f'<untrusted_context source="shell">\n{result}\n</untrusted_context>'
    for content in (result, wrapped_result, [{"text": wrapped_result}]):
        call = {"tool_name": "run_shell_command", "tool_input": {"command": "x"}}
        event = parse_event("AfterTool", **call, tool_response={"llmContent": content})
        assert (event.exit_code, event.text) == (exit_code, output)


def test_verb_approves_only_when_prompt_is_expanded_command(tmp_path):
    files = adapter.emit_verbs(ProjectContext(project_root=tmp_path, project_name="sample"))
    intake_template, implement_template = (
        tomllib.loads(file.content)["prompt"] for file in files[:2]
    )
    expanded_prompt = implement_template.replace("{{args}}", "T-1")

    event = parse_event("BeforeAgent", prompt=expanded_prompt)
    assert (event.verb, event.text, event.approves) == ("implement-task", "T-1", True)
    assert not parse_event("BeforeAgent", prompt=f"What does this do?\n{expanded_prompt}").approves
    nested_prompt = intake_template.replace("{{args}}", f"\n{expanded_prompt}")
    assert parse_event("BeforeAgent", prompt=nested_prompt).verb == "intake"


def test_paths_are_resolved_as_in_cli(tmp_path):
    def resolve_path(file_path):
        tool_input = {"file_path": file_path, "content": ""}
        event = parse_event("BeforeTool", tmp_path, tool_name="write_file", tool_input=tool_input)
        return event.changes[0].path

    (tmp_path / "@types").mkdir()
    assert resolve_path("@src/a.py") == "src/a.py"
    assert resolve_path("@types/a.ts") == "@types/a.ts"


def test_block_reason_is_displayed_to_user():
    event = parse_event("BeforeTool", tool_name="run_shell_command", tool_input={"command": "x"})
    reply = dialect.answer(event, Decision("block", "scope", "Out of scope."))
    assert reply["systemMessage"] == reply["reason"] == "Out of scope."


def test_session_start_adds_no_context_and_repeated_stop_is_flagged():
    assert dialect.answer(parse_event("SessionStart"), Decision("warn", "fault", "Broken.")) is None
    assert dialect.read({"hook_event_name": "AfterAgent", "stop_hook_active": True}, [], []).again
