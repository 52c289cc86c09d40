"""Test Codex payloads against the dialect and the registered hook command."""

import json
import os

import pytest

from aidokit_adapter_codex import dialect
from aidokit_adapter_codex.probe import probe
from aidokit_core.processes import Finished
from aidokit_core.scripted import Shell, Write
from aidokit_core.scripted.probe import Moment, run_hook
from aidokit_watchdog.api import Decision, Event
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from support.imports import trace_hook_imports
from support.repo import TASK_SCOPE


def parse_event(event, **fields):
    return dialect.read({"hook_event_name": event, "cwd": "/project", **fields}, [], [])


def build_patch_input(path):
    return {"command": f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"}


def format_completed_item(call_id, exit_code, output=""):
    item = {"id": call_id, "aggregated_output": output, "exit_code": exit_code}
    return json.dumps({"payload": {"item": item}}, ensure_ascii=False) + "\n"


def read_exit_code(transcript_path):
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "call_1"}
    call["transcript_path"] = transcript_path and str(transcript_path)
    return parse_event("PostToolUse", **call).exit_code


@pytest.fixture
def task_repo(repo):
    repo.run_init("codex")
    repo.start_task("T-1", TASK_SCOPE)
    return repo


def send_event(repo, event, **fields):
    hook_groups = json.loads(repo.read_file(".codex/hooks.json"))["hooks"][event]
    command = hook_groups[0]["hooks"][0]["command"]
    payload = {"session_id": "s", "cwd": str(repo.root), "hook_event_name": event, **fields}
    result = repo.run_process(
        ["sh", "-c", command], stdin=json.dumps(payload).encode()
    ).check_exit_code()
    return json.loads(result.stdout or "{}")


@pytest.mark.parametrize(
    ("prompt", "verb", "text", "should_approve"),
    [
        ("$implement-task T-1", "implement-task", "T-1", True),
        ("\n $aidokit:implement-task: T-1 now", "implement-task", "T-1 now", True),
        ("[$implement-task](/a (b)/SKILL.md) T-1", "implement-task", "T-1", True),
        ("Do not run $implement-task T-1 yet", "implement-task", "T-1 yet", False),
        ("It costs $5. $intake cheaper", "intake", "cheaper", False),
        ("$implement-tasks T-1", None, "$implement-tasks T-1", False),
        ("/implement-task T-1 $", None, "/implement-task T-1 $", False),
    ],
)
def test_verb_approves_only_at_start_of_prompt(prompt, verb, text, should_approve):
    event = parse_event("UserPromptSubmit", prompt=prompt)

    assert (event.verb, event.text, event.approves) == (verb, text, should_approve)
    assert event.by_person


def test_subagent_prompt_is_not_attributed_to_user():
    event = parse_event("UserPromptSubmit", prompt="$implement-task T-1", agent_id="a1")

    assert (event.verb, event.approves, event.by_person) == (None, False, False)


@pytest.mark.parametrize(
    ("text", "exit_code"),
    [
        (
            format_completed_item("call_1", 3)
            + format_completed_item("call_12", 0)
            + '{"id": "call_1", "cut',
            3,
        ),
        (format_completed_item("call_1", 0, format_completed_item("call_1", 7)), 0),
        (format_completed_item("call_1", 2, "é\u2028" * 200_000), 2),
        (format_completed_item("call_1", None), None),
        (format_completed_item("call_2", 1), None),
        (format_completed_item("call_1", 1) + "{}\n" * 3_000_000, None),
    ],
    ids=["among others", "quoted", "long output", "still running", "absent", "before the tail"],
)
def test_exit_code_is_read_from_transcript_tail(tmp_path, text, exit_code):
    (tmp_path / "rollout.jsonl").write_text(text, "utf-8")

    assert read_exit_code(tmp_path / "rollout.jsonl") == exit_code


def test_exit_code_is_unknown_without_transcript(tmp_path):
    assert [read_exit_code(path) for path in (None, tmp_path, tmp_path / "gone")] == [None] * 3


@pytest.mark.parametrize("event_name", ["Stop", "SubagentStop"])
@pytest.mark.parametrize("invalid_value", [None, 3, [], {"a": 1}])
def test_stop_event_is_parsed_despite_invalid_field_values(event_name, invalid_value):
    keys = ("cwd", "session_id", "agent_type", "last_assistant_message", "stop_hook_active")

    event = parse_event(event_name, **dict.fromkeys(keys, invalid_value))

    assert event.kind.endswith("stop")
    assert (event.cwd, event.text, event.role) == ("", "", None)


@pytest.mark.parametrize("action", ["block", "require_approval"])
def test_block_and_approval_request_are_serialized_as_deny_with_reason(action, tmp_path):
    reply = dialect.answer(Event("before", cwd=""), Decision(action, notice="for the person"))

    moment = Moment("before", tmp_path, tmp_path)
    assert probe.answer(moment, Finished(0, json.dumps(reply), "")).action == "block"
    for malformed_reply in ({**reply, "rule": "scope"}, {"decision": "block"}, [reply]):
        assert probe.answer(moment, Finished(0, json.dumps(malformed_reply), "")).action == "allow"


def test_patch_in_shell_call_counts_as_one_edit(task_repo):
    patch_call = {"tool_name": "apply_patch", "tool_input": build_patch_input("src/app/new.py")}
    command = f"apply_patch <<'EOF'\n{patch_call['tool_input']['command']}EOF"
    replies = []
    for index in range(5):
        with WorkspaceLock(Workspace(str(task_repo.root))) as transaction:
            transaction.task.counters.record_failed_check()
        shell_call = {"tool_name": "Bash", "tool_input": {"command": command}}
        call_ids = {"tool_use_id": f"inner-{index}", "parent_tool_use_id": f"call-{index}"}
        replies.append(
            send_event(task_repo, "PreToolUse", **shell_call, tool_use_id=f"call-{index}")
        )
        assert send_event(task_repo, "PreToolUse", **patch_call, **call_ids) == {}
        task_repo.write_file("src/app/new.py", f"x = {index}\n")
        assert send_event(task_repo, "PostToolUse", **patch_call, **call_ids) == {}

    assert [bool(reply) for reply in replies] == [False] * 4 + [True]
    assert "has no evidence" in send_event(task_repo, "Stop")["reason"]
    assert list(send_event(task_repo, "Stop", stop_hook_active=True)) == ["systemMessage"]


def test_deletion_is_blocked_until_user_approves(task_repo, tmp_path):
    moment = Moment("before", task_repo.root, tmp_path, Shell("rm src/app/util.py"))

    blocked_reply = run_hook(probe, moment, os.environ)
    task_repo.run_aidokit("approve").check_exit_code()

    assert blocked_reply.action == "block"
    assert "approve" in blocked_reply.reason
    assert run_hook(probe, moment, os.environ).action == "allow"


def test_probe_finds_no_hook_in_file_that_codex_rejects(task_repo, tmp_path):
    moment = Moment("before", task_repo.root, tmp_path, Write("src/billing/new.py"))
    assert run_hook(probe, moment, os.environ).action == "block"

    task_repo.write_file(
        ".codex/hooks.json", "// mine\n" + task_repo.read_file(".codex/hooks.json")
    )

    assert run_hook(probe, moment, os.environ) is None


@pytest.mark.posix  # on Windows, git is started by `subprocess`, which imports `re`
def test_common_calls_import_neither_re_nor_json(task_repo, tmp_path):
    (tmp_path / "rollout.jsonl").write_text(format_completed_item("call_1", 0))
    shell_call = {"tool_name": "Bash", "tool_input": {"command": "ls src"}}
    for event, call in [
        (
            "PreToolUse",
            {"tool_name": "apply_patch", "tool_input": build_patch_input("src/app/new.py")},
        ),
        ("PreToolUse", shell_call),
        ("PostToolUse", {**shell_call, "transcript_path": str(tmp_path / "rollout.jsonl")}),
    ]:
        payload = {"hook_event_name": event, "tool_use_id": "call_1", **call}
        _, imported_modules = trace_hook_imports(task_repo, ["codex"], json.dumps(payload).encode())
        assert "aidokit_dialects.codex" in imported_modules
        assert not imported_modules & {"re", "json"}
