"""Call a plugin's tools directly, or serve them over MCP on standard input and output."""

from __future__ import annotations

import json
import sys
from typing import Any

from aidokit.plugins.runtime.handlers import InstalledPlugin, format_failure

_PROTOCOL_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")


def call_tool(
    plugin: InstalledPlugin, name: str, arguments: dict[str, Any], cwd: str
) -> dict[str, Any]:
    """Call the tool `name` with `arguments`, and return an MCP tool result."""
    tool = next((tool for tool in plugin.settings["tools"] if tool["name"] == name), None)
    if tool is None:
        return _build_tool_result(f"There is no tool {name}.", True)
    if missing_keys := [
        key for key in tool["parameters"].get("required", ()) if key not in arguments
    ]:
        return _build_tool_result(f"Missing arguments: {', '.join(missing_keys)}.", True)
    result = plugin.run_handler(
        tool, plugin.build_context("tool", cwd, toolName=name, toolInput=arguments)
    )
    if result.exit_status != 0:
        return _build_tool_result(f"{name} failed: {format_failure(result)}", True)
    return _build_tool_result(result.stdout, False)


def _build_tool_result(text: str, is_error: bool) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def serve_tools(plugin: InstalledPlugin) -> None:
    """Serve the tools of `plugin` over JSON-RPC until standard input closes."""
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            request = dict(json.loads(line))
            if "id" not in request or "method" not in request:
                continue
            response = {"id": request["id"], **_handle_request(plugin, request)}
        except (ValueError, TypeError):
            response = {"id": None, "error": {"code": -32700, "message": "not a JSON-RPC request"}}
        print(json.dumps({"jsonrpc": "2.0", **response}), flush=True)


def _handle_request(plugin: InstalledPlugin, request: dict[str, Any]) -> dict[str, Any]:
    """Return the `result` or `error` member of the response to the JSON-RPC `request`."""
    method, params = request["method"], dict(request.get("params") or {})
    if method == "initialize":
        client_version = params.get("protocolVersion")
        result: dict[str, Any] = {
            "protocolVersion": client_version
            if client_version in _PROTOCOL_VERSIONS
            else _PROTOCOL_VERSIONS[-1],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": plugin.name, "version": plugin.settings["version"]},
        }
        return {"result": result}
    if method == "tools/list":
        tools = [
            {"name": t["name"], "description": t["description"], "inputSchema": t["parameters"]}
            for t in plugin.settings["tools"]
        ]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        name, arguments = params.get("name", ""), params.get("arguments") or {}
        return {"result": call_tool(plugin, name, arguments, plugin.get_project_directory())}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": f"no method {method}"}}
