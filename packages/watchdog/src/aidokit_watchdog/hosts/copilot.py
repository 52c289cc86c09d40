"""Parse GitHub Copilot CLI's hook payloads and format responses."""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.api import Decision, Event, verb_in
from aidokit_watchdog.claude_style import (
    EVENTS,
    HookTable,
    edit_tool,
    patch_tool,
    read_tool,
    search_tool,
    shell_tool,
)

__all__ = ["CAN_ASK", "EDIT_TOOLS", "SHELL_ESCAPE", "TABLE", "answer", "read"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CAN_ASK = True
"""True, because a non-interactive session denies a call that requires approval."""
SHELL_ESCAPE = "!"
"""The prefix with which the user runs a shell command inside the CLI."""
# The native name of each field in a payload sent to a hook in Claude Code's settings.
_NATIVE_FIELD_NAMES = {
    "session_id": "sessionId",
    "agent_id": "agentId",
    "parent_agent_id": "parentAgentId",
    "agent_type": "agentType",
    "last_assistant_message": "response",
    "tool_input": "toolArgs",
}
_NATIVE_TOOL_NAMES = {
    "Write": "create",
    "Edit": "edit",
    "Bash": "powershell" if os.name == "nt" else "bash",
    "Read": "view",
    "Grep": "grep",
}


def _parse_lsp_call(event: Event, tool_input: Any) -> None:
    """Treat an LSP rename as an MCP call, because it changes files that it does not name."""
    event.mcp_tool = "lsp"


_EDIT_TOOL = edit_tool("path", content="file_text", old="old_str", new="new_str")
EDIT_TOOLS = {
    "create": _EDIT_TOOL,
    "edit": _EDIT_TOOL,
    "str_replace_editor": _EDIT_TOOL,
    "apply_patch": patch_tool("input"),
}
"""The tools that write files."""
TABLE = HookTable(
    events={
        "sessionStart": "session_start",
        "userPromptSubmitted": "prompt",
        "preToolUse": "before",
        "postToolUse": "after",
        "postToolUseFailure": "after",
        "subagentStart": "role_start",
        "subagentStop": "role_stop",
        "agentStop": "stop",
    },
    tools={
        **EDIT_TOOLS,
        "bash": shell_tool(),
        "powershell": shell_tool(powershell=True),
        "lsp": _parse_lsp_call,
    },
    reading_tools={
        "view": read_tool("path"),
        "grep": search_tool("paths"),
        "rg": search_tool("paths"),
    },
    mcp_prefix=None,
    result=lambda payload: (None, ""),  # `_add_result` parses it, with the shell id
)
"""Copilot CLI's hook events and tools."""


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Return the event in `payload`, or None if it needs no evaluation.

    Native payloads omit the event name, so the hook entry passes it in `arguments`.
    """
    if arguments:
        kind = TABLE.events.get(arguments[0])
    else:
        # Only the SubagentStart payload omits its event name.
        kind = EVENTS.get(payload.get("hook_event_name", "SubagentStart"))
        payload = _to_native_payload(payload)
    # A subagent's instructions and its end also arrive as a prompt and a stop.
    if kind is None or (kind in ("prompt", "stop") and payload.get("agentId")):
        return None
    event = Event(
        kind,
        cwd=payload.get("cwd") or "",
        session=payload.get("parentAgentId") or payload.get("sessionId") or "",
        role=payload.get("agentType"),
        text=payload.get("prompt") or payload.get("response") or "",
        again=bool(payload.get("stop_hook_active")),
    )
    if kind in ("before", "after"):
        return _add_tool_call(event, payload)
    if kind == "prompt":
        # The CLI does not identify a prompt's author, so a verb in it grants no approval.
        event.by_person = not event.text.lstrip().startswith("<system_notification>")
        verb = verb_in(event.text) if event.by_person else None
        if verb:
            event.verb, event.text = verb
    return event


def _to_native_payload(payload: dict[str, Any]) -> dict[str, Any]:
    """Convert `payload` from Claude Code's field and tool names to Copilot's."""
    native_payload = {_NATIVE_FIELD_NAMES.get(key, key): value for key, value in payload.items()}
    if tool := payload.get("tool_name"):
        tool_input = payload.get("tool_input") or {}
        is_patch = tool == "Edit" and (isinstance(tool_input, str) or "path" not in tool_input)
        native_payload["toolName"] = (
            "apply_patch" if is_patch else _NATIVE_TOOL_NAMES.get(tool, tool)
        )
        result = (payload.get("tool_result") or {}).get("text_result_for_llm")
        native_payload["toolResult"] = {"textResultForLlm": result}
    return native_payload


def _add_tool_call(event: Event, payload: dict[str, Any]) -> Event | None:
    """Add the tool call in `payload` to `event`. Return None if it needs no evaluation."""
    tool, tool_input = payload["toolName"], payload.get("toolArgs") or {}
    # Some hosts send the arguments as JSON text.
    if isinstance(tool_input, str) and tool_input.lstrip().startswith("{"):
        tool_input = fastjson.loads(tool_input)
    result = (payload.get("toolResult") or {}).get("textResultForLlm") or ""
    if "-" in tool:
        event.mcp_tool, event.mcp_input = tool, tool_input if isinstance(tool_input, dict) else {}
        return event
    if tool in ("read_bash", "read_powershell"):
        _add_result(event, result)
        return None if event.exit_code is None else event
    if tool == "lsp" and tool_input.get("operation") != "rename":
        return None
    if tool == "str_replace_editor" and tool_input.get("command") == "view":
        tool = "view"
    call_event = TABLE.with_call(event, tool, tool_input, payload)
    if event.command is not None:
        _add_result(event, result)
    return call_event


def _add_result(event: Event, result: str) -> None:
    """Set the job, exit code and output of `event` from the tool output `result`.

    The CLI reports every exit as a success. The last line has the shell id and the real exit code.
    """
    output, _, last_line = result.rstrip().rpartition("\n")
    _, id_marker, shell_status = last_line.partition("shellId: ")
    if not (id_marker and last_line.startswith("<")):
        return
    shell_id, exit_marker, status = shell_status.rpartition(" completed with exit code ")
    status = status.rstrip(">")
    if exit_marker and status.lstrip("-").isdigit():
        event.job, event.exit_code, event.text = shell_id, int(status), output
    else:
        event.job = shell_status.partition(" ")[0].rstrip(">")


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Return `decision` as the JSON object to print, or None."""
    if decision.action == "allow":
        # The CLI shows a progress line in its timeline, and does not send it to the model.
        return {"type": "progress", "message": decision.notice} if decision.notice else None
    if decision.action == "warn":
        return {"additionalContext": decision.reason}
    if event.kind == "before":
        return {
            "permissionDecision": "deny" if decision.action == "block" else "ask",
            "permissionDecisionReason": decision.reason,
        }
    return {"decision": "block", "reason": decision.reason}
