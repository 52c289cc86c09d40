"""Tests that run a built plugin as its CLI would, on an interpreter without aidokit."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import plugins
from support.plugins import SPECIAL_CHARACTER_TEXT
from support.repo import Repo
from support.stubs import build_sleep_script, is_child_left_running

RUNTIME_ARGV = ["python3", "-S", "-B", "dist/claude-code/runtime"]
SHELL_TOOL_CALL = {"tool_name": "Bash", "tool_input": {"command": "ls"}}
HANDLERS_SOURCE = """
import asyncio, sys, time

def raise_error(context): raise KeyError("oops")
def exceed_timeout(context): time.sleep(30)
def return_text(context): return "fine"
def return_wrong_type(context): return {"block": "no"}
def exit_with_code_2(context): sys.exit(2)
def add_context(context): return {"additionalContext": "more"}
async def print_and_block(context):
    print("debugging")
    return {"block": True, "reason": context["toolName"] or context["text"]}
"""


def build_plugin(plugin):
    plugin.run_aidokit("plugin", "build", "--target", "claude-code").check_exit_code()
    return plugin


def run_hook(plugin, event="PreToolUse", call=SHELL_TOOL_CALL, env=None):
    """Run the command that `plugin` registers for `event`, and return its flattened response."""
    [group] = json.loads(plugin.read_file("dist/claude-code/hooks/hooks.json"))["hooks"][event]
    payload = json.dumps({"hook_event_name": event, "cwd": str(plugin.root), **call})
    env = {"CLAUDE_PLUGIN_ROOT": str(plugin.root / "dist/claude-code"), **(env or {})}
    argv = [shutil.which("sh"), "-c", group["hooks"][0]["command"]]
    result = plugin.run_process(argv, stdin=payload.encode(), env=env).check_exit_code()
    response = json.loads(result.stdout or "{}")
    return {**response, **response.get("hookSpecificOutput", {})}


def build_plugin_with_hook(create_plugin, event="preToolUse", **handler):
    return build_plugin(create_plugin({"h.py": HANDLERS_SOURCE}, hooks={event: [handler]}))


@pytest.mark.parametrize(
    ("function_name", "expected_message"),
    [
        ("raise_error", "oops"),
        ("exceed_timeout", "timed out"),
        ("return_text", "JSON"),
        ("return_wrong_type", "bool"),
    ],
)
def test_handler_failure_is_reported_and_allows_call(
    create_plugin, function_name, expected_message
):
    timeout = 1 if function_name == "exceed_timeout" else 60
    response = run_hook(
        build_plugin_with_hook(create_plugin, python=f"h.py:{function_name}", timeout=timeout)
    )
    assert expected_message in response["systemMessage"]
    assert "permissionDecision" not in response


@pytest.mark.parametrize(
    ("handler", "reason"),
    [
        ({"command": "no-such-program", "onError": "block"}, "failed"),
        ({"python": "h.py:exit_with_code_2"}, "refused"),
        ({"python": "h.py:print_and_block"}, "Bash"),
        (
            {"command": ["sh", "-c", 'printf %s "$0" >&2; exit 2', SPECIAL_CHARACTER_TEXT]},
            SPECIAL_CHARACTER_TEXT,
        ),
    ],
)
def test_handler_can_block_call(create_plugin, handler, reason):
    response = run_hook(build_plugin_with_hook(create_plugin, **handler))
    assert response["permissionDecision"] == "deny"
    assert reason in response["permissionDecisionReason"]


def test_matcher_accepts_canonical_and_native_tool_names(create_plugin):
    plugin = build_plugin_with_hook(
        create_plugin, python="h.py:print_and_block", matcher="edit|Read"
    )
    calls = [
        {"tool_name": "Read", "tool_input": {}},
        {"tool_name": "Write", "tool_input": {"file_path": "a", "content": ""}},
        {"tool_name": "ReadMore", "tool_input": {}},
        SHELL_TOOL_CALL,
    ]
    reasons = [run_hook(plugin, call=call).get("permissionDecisionReason") for call in calls]
    assert reasons == ["Read", "Write", None, None]


def test_stop_hook_blocks_turn_only_once(create_plugin):
    plugin = build_plugin_with_hook(create_plugin, "stop", python="h.py:print_and_block")
    assert run_hook(plugin, "Stop", {"last_assistant_message": "Bye"})["reason"] == "Bye"
    assert run_hook(plugin, "Stop", {"stop_hook_active": True}) == {}


def test_unsupported_response_field_is_reported(create_plugin):
    plugin = build_plugin_with_hook(create_plugin, "notification", python="h.py:add_context")
    response = run_hook(plugin, "Notification", {})
    assert list(response) == ["systemMessage"] and "additionalContext" in response["systemMessage"]


def test_missing_python_is_reported_to_user(create_plugin):
    plugin = build_plugin_with_hook(create_plugin, python="h.py:print_and_block")
    assert "needs python3" in run_hook(plugin, env={"PATH": str(plugin.root)})["systemMessage"]


@pytest.fixture
def http_server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.received_requests.append(
                (self.path, self.headers["Authorization"], body["command"])
            )
            self.send_response({"/moved": 302, "/broken": 500}.get(self.path, 200))
            self.send_header("Location", "/")
            self.end_headers()
            self.wfile.write(b'{"block": true, "reason": "The server says no."}')

        def do_GET(self):
            self.server.received_requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received_requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "expected_message"), [("/", "says no"), ("/moved", "302"), ("/broken", "500")]
)
def test_http_handler_blocks_on_response_redirect_or_error(
    create_plugin, http_server, path, expected_message
):
    url = f"http://127.0.0.1:{http_server.server_port}{path}"
    plugin = build_plugin_with_hook(
        create_plugin, http=url, headers={"Authorization": "Bearer ${TEAM}"}, onError="block"
    )
    assert expected_message in run_hook(plugin, env={"TEAM": "blue"})["permissionDecisionReason"]
    assert http_server.received_requests == [(path, "Bearer blue", "ls")]


def test_token_is_masked_in_failure_message(create_plugin, http_server):
    url, env = f"http://127.0.0.1:{http_server.server_port}/", {"TEAM": "blue\r\n"}
    plugin = build_plugin_with_hook(
        create_plugin, http=url, headers={"Authorization": "Bearer ${TEAM}"}
    )
    assert "blue" not in json.dumps(run_hook(plugin, env=env))
    assert http_server.received_requests == [("/", "Bearer blue", "ls")]

    plugin = build_plugin_with_hook(
        create_plugin, command=["sh", "-c", "echo No such token: $TEAM >&2; exit 1"]
    )
    assert run_hook(plugin, env=env)["systemMessage"].endswith("No such token: [masked]")


def test_tools_are_served_over_mcp(tmp_path):
    plugin = build_plugin(Repo(plugins.create_example_plugin(tmp_path)))
    requests = [
        {"method": "notifications/initialized"},
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2024-11-05"}},
        {"id": 2, "method": "tools/list"},
        *(
            {
                "id": 3,
                "method": "tools/call",
                "params": {"name": "branch_name", "arguments": arguments},
            }
            for arguments in ({"title": "A b"}, {}, {"title": 1})
        ),
        {"id": 4, "method": "prompts/list"},
    ]
    lines = "".join(f"{json.dumps(request)}\n" for request in requests) + "nonsense\n"

    result = plugin.run_process([*RUNTIME_ARGV, "tools"], stdin=lines.encode()).check_exit_code()

    initialization, tool_list, *call_responses, method_error, parse_error = map(
        json.loads, result.stdout.splitlines()
    )
    assert initialization["result"]["protocolVersion"] == "2024-11-05"
    assert tool_list["result"]["tools"][0]["inputSchema"]["required"] == ["title"]
    assert call_responses[0]["result"]["content"][0]["text"] == "feature/a-b"
    assert [call["result"]["isError"] for call in call_responses] == [False, True, True]
    assert (method_error["error"]["code"], parse_error["error"]["code"]) == (-32601, -32700)


def test_handler_terminates_with_hook_process(create_plugin, tmp_path):
    hooks = {"sessionEnd": [{"command": "./wait.sh"}]}
    plugin = build_plugin(
        create_plugin({"wait.sh": build_sleep_script(tmp_path / "pid")}, hooks=hooks)
    )
    assert not is_child_left_running(
        [*RUNTIME_ARGV, "hook", "SessionEnd"], plugin.root, tmp_path / "pid", b"{}"
    )
