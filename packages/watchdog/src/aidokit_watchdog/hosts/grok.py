"""Parse Grok Build's hook payloads and format responses."""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.api import Decision, Event, verb_in
from aidokit_watchdog.claude_style import HookTable, edit_tool, read_tool, search_tool, shell_tool
from aidokit_watchdog.errors import AidokitError

__all__ = ["APPROVE_VERB", "CAN_ASK", "TABLE", "answer", "read"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CAN_ASK = False
"""False, because a headless session with --always-approve runs a call that needs approval."""
APPROVE_VERB = "/approve"
"""The command with which the user approves a blocked call."""
_UUID_LENGTH = 36
_MAX_DENIAL_LENGTH = 256


def _parse_result(payload: dict[str, Any]) -> tuple[int | None, str]:
    """Return the exit code and the output in `payload`. A background command has no exit code."""
    response = payload.get("tool_response")
    if not isinstance(response, dict) or response.get("timed_out"):
        return None, ""
    return response.get("exit_code"), response.get("output_for_prompt", "").partition("\n")[2]


TABLE = HookTable(
    tools={
        **dict.fromkeys(("write", "search_replace", "hashline_edit"), edit_tool()),
        # On Windows its shell is PowerShell, unless GROK_SHELL names another.
        **dict.fromkeys(
            ("run_terminal_command", "monitor"),
            shell_tool(powershell=os.name == "nt" and "bash" not in os.getenv("GROK_SHELL", "")),
        ),
    },
    reading_tools={
        **dict.fromkeys(("read_file", "hashline_read"), read_tool("target_file")),
        **dict.fromkeys(("grep", "hashline_grep"), search_tool(default_mode="content")),
    },
    also_hooked=(".+__.+",),  # an MCP tool is called SERVER__TOOL
    result=_parse_result,
)
"""Grok Build's hook events and tools."""


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Return the event in `payload`, or None if it needs no evaluation."""
    if payload.get("reason") == "shutdown":  # a last `Stop`, after the turn has ended
        return None
    tool, tool_input = payload.get("tool_name", ""), payload.get("tool_input")
    if isinstance(tool_input, str):
        tool_input = _parse_truncated_arguments(tool_input, tool, payload["hook_event_name"])
    elif tool_input and "__" in tool:
        tool_input = tool_input.get("tool_input")
    if tool and "__" not in tool:
        TABLE.require_tool(tool)
    event = TABLE.event(
        {
            **payload,
            "tool_name": f"mcp__{tool}" if "__" in tool else tool,
            "tool_input": tool_input,
            "agent_type": payload.get("subagentType"),
            "last_assistant_message": payload.get("lastAssistantMessage"),
            "stop_hook_active": payload.get("stopHookActive") or payload.get("backgroundTasks"),
        }
    )
    if event is None or (event.kind == "prompt" and event.role):
        return None
    if event.role and payload.get("transcript_path"):
        event.session = _find_parent_session(payload["transcript_path"]) or event.session
    event.muted = event.native not in ("PreToolUse", "PostToolUse")
    event.terse = event.kind == "before"
    if event.kind == "prompt":
        # The id of a CLI-generated prompt has a prefix, such as `scheduler-fired-`.
        prompt_id = payload.get("promptId", "")
        event.by_person = event.approves = len(prompt_id) == _UUID_LENGTH and prompt_id[8] == "-"
        if event.by_person:
            event.verb, event.text = verb_in(event.text) or (None, event.text)
    return event


def _parse_truncated_arguments(truncated_json: str, tool: str, event_name: str) -> Any:
    """Recover `file_path` from `truncated_json`, the start of arguments that exceed 128 KiB."""
    import re

    if match := re.match(r'\{"file_path":"(?:[^"\\]|\\.)*"', truncated_json):
        return fastjson.loads(match[0] + "}")
    if "__" in tool or event_name != "PreToolUse":
        return {}
    hint = "Split it into smaller calls."
    raise AidokitError("INPUT_TOO_LARGE", "Grok cuts off a call that is over 128 KiB", hint)


def _find_parent_session(transcript_path: str) -> str:
    """Return the id of the parent of the subagent session at `transcript_path`, or "".

    No payload has it, but the parent's directory lists its subagents. Newer sessions sort last.
    """
    sessions_directory, session_id = os.path.split(os.path.dirname(transcript_path))
    session_ids = (
        sorted(os.listdir(sessions_directory), reverse=True)
        if os.path.isdir(sessions_directory)
        else []
    )
    return next(
        (
            parent_id
            for parent_id in session_ids
            if os.path.isdir(f"{sessions_directory}/{parent_id}/subagents/{session_id}")
        ),
        "",
    )


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Return `decision` as the JSON object to print, or None.

    A long denial is shortened in the middle, because the CLI would truncate its last sentence,
    which says how the user can approve the call.
    """
    reason, max_length = decision.reason, _MAX_DENIAL_LENGTH
    if event.kind == "before" and decision.action == "block" and len(reason) > max_length:
        suffix = "\u2026 " + reason.rpartition(". ")[2][-max_length // 2 :]
        reason = reason[: max_length - len(suffix)] + suffix
    return TABLE.answer(event, Decision(decision.action, decision.rule, reason, decision.notice))
