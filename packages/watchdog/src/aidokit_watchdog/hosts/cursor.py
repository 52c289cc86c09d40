"""Parse Cursor's hook payloads and format responses, following the hook engine in its SDK."""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.api import Change, Decision, Event
from aidokit_watchdog.claude_style import HookTable, edit_tool, read_tool, search_tool, shell_tool

__all__ = ["CAN_ASK", "EMPTY_ANSWER", "TABLE", "answer", "read"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CAN_ASK = False
"""False, because `preToolUse` allows a call when a hook requests approval."""
EMPTY_ANSWER: dict[str, Any] = {}
"""The default response. Cursor treats a hook with no output as failed."""


def _parse_delete_call(event: Event, tool_input: Any) -> None:
    event.changes = [Change("delete", tool_input["file_path"])]


def _parse_result(payload: dict[str, Any]) -> tuple[int | None, str]:
    """Return the exit code and the output in `payload`. A failure reports only the output."""
    if "error_message" in payload:
        has_exited = payload.get("failure_type") == "error" and not payload.get("is_interrupt")
        return 1 if has_exited else None, payload["error_message"]
    output = payload.get("tool_output") or ""
    result = fastjson.loads(output) if output.startswith("{") else {}
    return result.get("exitCode"), result.get("output") or result.get("stdout") or ""


TABLE = HookTable(
    events={
        "preToolUse": "before",
        "postToolUse": "after",
        "postToolUseFailure": "after",
        "sessionStart": "session_start",
        "beforeSubmitPrompt": "prompt",
        "subagentStop": "role_stop",
        "stop": "stop",
    },
    tools={
        "Write": edit_tool(),
        "Delete": _parse_delete_call,
        "Shell": shell_tool(folder="cwd", powershell=os.name == "nt"),
    },
    reading_tools={"Read": read_tool(), "Grep": search_tool("file_path", default_mode="content")},
    mcp_prefix="MCP:",
    result=_parse_result,
)
"""Cursor's hook events and tools."""


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Return the event in `payload`, or None if it needs no evaluation."""
    if payload.get("failure_type") == "permission_denied":  # the call never ran
        return None
    if "tool_name" in payload:
        TABLE.require_tool(payload["tool_name"])
    is_aborted = payload.get("status") in ("aborted", "error")
    claude_fields = {
        "cwd": "",  # the hook starts in the workspace, and a shell call has its own `cwd`
        "session_id": payload.get("conversation_id"),
        "agent_type": payload.get("subagent_type"),
        "last_assistant_message": payload.get("summary"),
        "stop_hook_active": payload.get("loop_count") or is_aborted,
        "error": payload.get("error_message"),
    }
    return TABLE.read({**payload, **claude_fields}, arguments, peers)


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Return `decision` as the JSON object to print, or None."""
    reason = decision.reason
    if decision.action == "allow":
        return None
    if decision.action == "warn":
        return {"additional_context": reason}
    if event.kind == "before":
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    if event.kind == "prompt":
        return {"continue": False, "user_message": reason}
    return {"followup_message": reason}
