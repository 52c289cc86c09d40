"""Test Copilot payloads against the dialect and the registered hook command."""

import json
import shutil

import pytest

from aidokit_adapter_copilot import dialect, hooks
from support.imports import trace_hook_imports
from support.repo import TASK_SCOPE


@pytest.fixture
def task_repo(repo):
    repo.run_init("copilot")
    repo.start_task("T-1", TASK_SCOPE)
    return repo


def send_event(repo, event, **fields):
    payload = json.dumps({"sessionId": "one", "timestamp": 1, "cwd": str(repo.root), **fields})
    command = json.loads(repo.read_file(hooks.HOOKS_PATH))["hooks"][event][0]["bash"]
    env = {"COPILOT_PROJECT_DIR": str(repo.root)}
    result = repo.run_process(
        ["bash", "-c", command], stdin=payload.encode(), env=env
    ).check_exit_code()
    return json.loads(result.stdout or "{}")


def get_permission_decision(repo, tool, tool_arguments):
    reply = send_event(repo, "preToolUse", toolName=tool, toolArgs=tool_arguments)
    return reply.get("permissionDecision")


def test_hook_files_and_settings_are_protected_and_plan_file_is_writable(task_repo, home):
    task_repo.start_task("T-1", ["**"])
    protected_paths = [".github/hooks/mine.json", ".github/copilot/settings.local.json"]
    protected_paths += [".claude/settings.json", f"{home}/.copilot/config.json"]
    for path in protected_paths:
        tool_arguments = {"path": path, "file_text": "{}"}
        assert get_permission_decision(task_repo, "create", tool_arguments) == "deny", path
    plan_path = f"{home}/.copilot/session-state/one/plan.md"
    tool_arguments = {"path": plan_path, "file_text": "x"}
    assert get_permission_decision(task_repo, "create", tool_arguments) is None
    version_bump = {"path": "pyproject.toml", "old_str": "1.2.0", "new_str": "2.0.0"}
    assert get_permission_decision(task_repo, "edit", version_bump) == "ask"


def test_missing_watchdog_blocks_writes_and_allows_reads(task_repo):
    shutil.rmtree(task_repo.root / ".aido/watchdog")
    assert get_permission_decision(task_repo, "apply_patch", "*** Begin Patch\n") == "deny"
    assert get_permission_decision(task_repo, "bash", {"command": "ls"}) is None
    assert list(send_event(task_repo, "agentStop")) == ["additionalContext", "systemMessage"]


@pytest.mark.posix  # on Windows, git is started by `subprocess`, which imports `re`
def test_edit_imports_neither_json_nor_re(task_repo):
    call = {"cwd": str(task_repo.root), "toolName": "create"}
    call["toolArgs"] = {"path": "src/app/new.py", "file_text": "x"}
    payload = json.dumps(call).encode()
    _, imported_modules = trace_hook_imports(task_repo, ["copilot", "preToolUse"], payload)
    assert "aidokit_dialects.copilot" in imported_modules
    assert not imported_modules & {"json", "re"}


def parse_event(event, **payload):
    return dialect.read(payload, [event], ["copilot"])


EXPANDED_VERB_PROMPT = (
    'The user explicitly invoked the "/implement-task" skill.\n'
    '<skill-context name="implement-task">\nText.\n\naidokit-verb: implement-task T-1\n'
    "</skill-context>"
)


@pytest.mark.parametrize("prompt", ["/implement-task T-1", EXPANDED_VERB_PROMPT])
def test_verb_is_parsed_without_approving(prompt):
    event = parse_event("userPromptSubmitted", prompt=prompt)
    assert (event.verb, event.text, event.approves) == ("implement-task", "T-1", False)


def test_subagent_and_notification_prompts_are_not_attributed_to_user():
    assert parse_event("userPromptSubmitted", prompt="/intake x", agentId="a") is None
    assert parse_event("agentStop", agentId="a") is None
    assert not parse_event("userPromptSubmitted", prompt="<system_notification>\nDone").by_person
    assert parse_event("userPromptSubmitted", prompt="/intakes are slow").verb is None


@pytest.mark.parametrize("event", ["agentStop", "subagentStop"])
@pytest.mark.parametrize("payload", [{}, {"cwd": None, "response": None, "toolName": 3}])
def test_stop_event_is_parsed_despite_missing_or_invalid_fields(event, payload):
    assert parse_event(event, **payload).kind.endswith("stop")


@pytest.mark.parametrize(
    ("result_text", "job_id", "exit_code"),
    [
        ("out\n<shellId: 0 completed with exit code 3>", "0", 3),
        (
            "<shellId: 9 completed with exit code 1>\n<shellId: a completed with exit code 0>",
            "a",
            0,
        ),
        ("<command started in background with shellId: s>", "s", None),
        ("so far\n<command with shellId: 2 is still running after 30 seconds. Wait.>", "2", None),
        ("completed with exit code 1", "", None),
    ],
)
def test_exit_code_is_parsed_from_last_line(result_text, job_id, exit_code):
    call = {"toolName": "bash", "toolArgs": {"command": "make"}}
    event = parse_event("postToolUse", **call, toolResult={"textResultForLlm": result_text})
    assert (event.job, event.exit_code) == (job_id, exit_code)
