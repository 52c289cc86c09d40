"""Parse the OpenCode plugin's payloads and format the replies.

This file is copied into projects, so it uses only the standard library.
"""

from __future__ import annotations

import os

from aidokit_watchdog.api import (
    VERBS,
    Change,
    Decision,
    Event,
    patch_changes,
    replacement,
    whole_file,
)
from aidokit_watchdog.claude_style import read_tool, search_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

API_VERSION = 1
CAN_ASK = False  # OpenCode never calls a plugin's `permission.ask`
APPROVE_VERB = "/approve"

_READ_TOOL_PARSERS = {
    "read": read_tool("filePath"),
    "grep": search_tool(glob="include", default_mode="content"),
}


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Convert the plugin's `payload` to an `Event`."""
    event = Event(payload["event"], cwd=payload.get("cwd") or "", text=payload.get("text") or "")
    event.session, event.role = payload.get("session") or "", payload.get("role")
    if event.kind in ("before", "after"):
        _add_tool_call(event, payload)
    elif event.kind == "prompt":
        event.by_person = bool(payload.get("byPerson"))
        if payload.get("command") in VERBS:
            # `opencode run` quotes an argument that contains a space.
            event.verb, event.text, event.approves = payload["command"], event.text.strip('"'), True
    else:
        event.again = bool(payload.get("again"))
    return event


def _add_tool_call(event: Event, payload: dict[str, Any]) -> None:
    tool, tool_input = payload["tool"], payload.get("input") or {}
    event.call_id = payload.get("call") or ""
    if tool == "bash":
        event.command, event.exit_code = tool_input.get("command", ""), payload.get("exit")
        event.powershell = _is_powershell(payload.get("shell") or "")
        if tool_input.get("workdir"):
            event.cwd = os.path.join(event.cwd, tool_input["workdir"])
    elif tool == "apply_patch":
        event.changes = patch_changes(tool_input.get("patchText", ""))
    elif tool in ("write", "edit"):
        event.changes = [_build_change(tool_input)] if tool_input.get("filePath") else []
    elif tool in _READ_TOOL_PARSERS:
        _READ_TOOL_PARSERS[tool](event, tool_input)
    else:  # an MCP tool (SERVER_TOOL) or another plugin's tool, with unknown effects
        event.mcp_tool, event.mcp_input = tool, tool_input


def _build_change(tool_input: dict[str, Any]) -> Change:
    """Build the `Change` for the `tool_input` of a `write` or `edit` call.

    `tool_input` is unvalidated: OpenCode validates it only after the hook.
    """
    path = tool_input["filePath"]
    path = f"./{path}" if path.startswith("~") else path  # OpenCode does not expand `~`
    if not tool_input.get("oldString"):
        return whole_file(path, tool_input.get("content") or tool_input.get("newString") or "")
    edit = (tool_input["oldString"], tool_input.get("newString") or "")
    return replacement(path, edit, everywhere=bool(tool_input.get("replaceAll")))


def _is_powershell(shell: str) -> bool:
    """Return whether `shell` is PowerShell. The tool is named `bash` for every shell."""
    name = os.path.basename(shell).lower()
    return name.startswith(("pwsh", "powershell")) if name else os.name == "nt"


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Serialize `decision` on `event` for the plugin."""
    # The terminal highlights a blocked call, but does not show the reason.
    is_blocked = event.kind == "before" and decision.action == "block"
    notice = decision.notice or (decision.reason if is_blocked else "")
    return {"action": decision.action, "reason": decision.reason, "notice": notice}
