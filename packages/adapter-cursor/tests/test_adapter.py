"""Test the Cursor adapter against the hook protocol of Cursor's SDK; no test can run Cursor."""

import json

import pytest

from aidokit_adapter_cursor.adapter import HOOK_COMMAND, HOOKS_PATH, adapter
from aidokit_adapter_cursor.health import health
from aidokit_core.contract import MCPInstallSpec, ProjectContext
from support.repo import TASK_SCOPE

USER_HOOK = {"command": "./format.sh"}


def read_hooks(repo):
    return json.loads(repo.read_file(HOOKS_PATH))["hooks"]


def run_hook(repo, tool_name, tool_input):
    """Run the registered `preToolUse` command for `tool_name` and return its JSON reply."""
    [entry] = read_hooks(repo)["preToolUse"]
    payload = {
        "hook_event_name": "preToolUse",
        "cursor_version": "3",
        "conversation_id": "conversation-1",
        "tool_name": tool_name,
        "tool_input": tool_input,
    }
    result = repo.run_process(
        ["sh", "-c", entry["command"]],
        stdin=json.dumps(payload).encode(),
        env={"CURSOR_PROJECT_DIR": str(repo.root)},
    )
    return result.check_exit_code().json


def test_init_and_uninstall_preserve_user_hooks(repo):
    original_text = json.dumps({"version": 1, "hooks": {"stop": [USER_HOOK]}}, indent=2) + "\n"
    repo.write_file(HOOKS_PATH, original_text)

    repo.run_init("cursor")
    assert [entry["command"] for entry in read_hooks(repo)["stop"]] == ["./format.sh", HOOK_COMMAND]

    repo.run_aidokit("uninstall", "--yes").check_exit_code()
    assert repo.read_file(HOOKS_PATH) == original_text


@pytest.mark.bash
@pytest.mark.parametrize("tool_name", ["Write", "Delete"])
def test_hook_denies_out_of_scope_change(repo, tool_name):
    repo.run_init("cursor")
    repo.start_task("T-1", TASK_SCOPE)

    reply = run_hook(repo, tool_name, {"file_path": "src/billing/pay.py", "content": "TAX = 0\n"})

    assert reply["permission"] == "deny"
    assert "src/billing/pay.py" in reply["agent_message"]


@pytest.mark.bash
def test_hook_allows_with_empty_object_because_empty_output_is_failure(repo):
    repo.run_init("cursor")
    repo.start_task("T-1", TASK_SCOPE)
    assert run_hook(repo, "Write", {"file_path": "src/app/new.py", "content": "x = 1\n"}) == {}


@pytest.mark.bash
def test_hook_denies_command_requiring_approval_because_cursor_cannot_prompt(repo):
    repo.run_init("cursor")
    assert run_hook(repo, "Shell", {"command": "npm publish", "cwd": ""})["permission"] == "deny"


def test_health_reports_event_with_missing_hook_and_sync_restores_it(repo):
    repo.run_init("cursor")
    context = ProjectContext(project_root=repo.root, project_name="sample")
    hooks = {**read_hooks(repo), "stop": [USER_HOOK]}
    repo.write_file(HOOKS_PATH, json.dumps({"version": 1, "hooks": hooks}))

    [check] = health(context)
    assert check.severity == "fail" and check.message.endswith("lacks aidokit's hook for stop")

    repo.run_aidokit("sync", "--apply").check_exit_code()
    assert [check.severity for check in health(context)] == ["pass"]


def test_mcp_server_config_uses_cursor_variable_syntax():
    spec = MCPInstallSpec(command="tracker-mcp", env=("TOKEN",))
    assert adapter.build_mcp_server_config(spec)["env"] == {"TOKEN": "${env:TOKEN}"}
