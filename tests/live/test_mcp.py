"""Test that each real CLI can call a server from `mcp add`, except from roles outside its scope."""

import pytest

from aidokit_core.registry import Registry
from aidokit_core.scripted import Delegate, Tool
from support.live import find_adapters_with, run_scenario
from support.terminal import run_in_terminal

MCP_ADAPTERS = [
    name
    for name in find_adapters_with("scripted")
    if Registry.discover().get_adapter(name).manifest.mcp_files
]
pytestmark = [pytest.mark.live, pytest.mark.parametrize("adapter", MCP_ADAPTERS)]

SERVER_SOURCE = """
import json, sys

for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    reply = {"error": {"code": -32601, "message": "no such method"}}
    if method == "initialize":
        server_metadata = {
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "demo", "version": "1"},
        }
        reply = {"result": {"protocolVersion": params["protocolVersion"], **server_metadata}}
    elif method == "tools/list":
        schema = {"type": "object", "properties": {"who": {"type": "string"}}}
        tool = {"name": "ping", "description": "Answers.", "inputSchema": schema}
        reply = {"result": {"tools": [{**tool, "annotations": {"readOnlyHint": True}}]}}
    elif method == "tools/call":
        with open("calls.log", "a") as log:
            print(params["arguments"]["who"], file=log)
        reply = {"result": {"content": [{"type": "text", "text": "pong"}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def test_only_roles_in_scope_can_call_mcp_server(repo, adapter, live_path):
    repo.write_file("server.py", SERVER_SOURCE)
    repo.run_init(adapter)
    add_arguments = (
        "mcp",
        "add",
        "team-docs",
        "--role",
        "researcher",
        "--",
        "python3",
        "server.py",
    )
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()
    main_call, researcher_call, builder_call = (
        Tool("ping", {"who": caller}, server="team-docs")
        for caller in ("main", "researcher", "builder")
    )

    steps = [
        main_call,
        Delegate("researcher", [researcher_call]),
        Delegate("builder", [builder_call]),
    ]
    run = run_scenario(repo, adapter, live_path, steps)

    assert "pong" in run.told[main_call]
    assert "pong" in run.told[researcher_call]
    assert "pong" not in run.told[builder_call]
    assert repo.read_file("calls.log").split() == ["main", "researcher"]
