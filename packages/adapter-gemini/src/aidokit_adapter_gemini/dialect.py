"""Parse Gemini CLI's hook payloads and format the replies.

This file is copied into projects, so it uses only the standard library.
"""

from __future__ import annotations

import os

from aidokit_watchdog.api import Decision, Event, Search, replacement, whole_file
from aidokit_watchdog.claude_style import HookTable, shell_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

API_VERSION = 1
CAN_ASK = False
# No APPROVE_VERB: a hook's follow-up prompt is indistinguishable from a user-entered command.
SHELL_ESCAPE = "!"
VERB_MARKER = "aidokit-verb: "

# Context from SessionStart would keep a headless command from expanding.
_CONTEXT_EVENTS = ("BeforeAgent", "AfterTool")
_OUTPUT_TRAILER_PREFIXES = ("</untrusted_context>", "Process Group PGID: ", "Background PIDs: ")


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Convert the hook `payload` to an `Event`, or return None to ignore it."""
    event = TABLE.event(payload)
    if event is None:
        return None
    event.muted = payload["hook_event_name"] not in _CONTEXT_EVENTS
    if event.kind == "prompt":
        _add_prompt(event, event.text)
    elif event.kind == "stop":
        event.text = ""  # this payload repeats the prompt
    elif event.kind == "role_stop":
        event.text = _extract_response_text(payload).partition("\nResult:\n")[2]
    elif mcp_context := payload.get("mcp_context"):
        event.mcp_tool = f"{mcp_context['server_name']}_{mcp_context['tool_name']}"
    return event


def _add_prompt(event: Event, prompt: str) -> None:
    """Set `event.verb` if `prompt` starts with `VERB_MARKER`.

    The CLI sends commands expanded. A prompt that only quotes one does not start with the marker.
    """
    first_line = prompt.lstrip().partition("\n")[0].strip()
    if first_line.startswith(VERB_MARKER):
        _, separator, arguments = prompt.lstrip().partition(f"\n{first_line}")
        event.verb, event.text = first_line.removeprefix(VERB_MARKER), arguments.strip()
        event.approves = bool(separator)


def _add_write(event: Event, tool_input: dict[str, Any]) -> None:
    event.changes = [
        whole_file(_normalize_file_path(event.cwd, tool_input), tool_input.get("content") or "")
    ]


def _add_role(event: Event, tool_input: dict[str, Any]) -> None:
    event.kind = "role_start" if event.kind == "before" else "role_stop"
    event.role, event.brackets = tool_input.get("agent_name"), True


def _add_read(event: Event, tool_input: dict[str, Any]) -> None:
    event.reads = [_normalize_file_path(event.cwd, tool_input)]


def _add_search(event: Event, tool_input: dict[str, Any]) -> None:
    if not tool_input.get("names_only"):
        event.reads = [tool_input.get("dir_path") or "."]
        globs = [tool_input["include_pattern"]] if tool_input.get("include_pattern") else []
        event.search = Search(
            tool_input.get("pattern") or "", globs=globs, ignored="none", ignore_case=True
        )


def _normalize_file_path(cwd: str, tool_input: dict[str, Any]) -> str:
    """Return the `file_path` of `tool_input` as the CLI interprets it.

    The CLI strips a leading `@`, unless a file or directory in `cwd` has that name.
    """
    path: str = tool_input["file_path"].replace("\0", "")
    if path.startswith("@") and not os.path.exists(os.path.join(cwd, path.partition("/")[0])):
        return path[1:].lstrip("/\\")
    return path


def _add_replacement(event: Event, tool_input: dict[str, Any]) -> None:
    path, edit = (
        _normalize_file_path(event.cwd, tool_input),
        (tool_input["old_string"], tool_input["new_string"]),
    )
    event.changes = [replacement(path, edit, everywhere=bool(tool_input.get("allow_multiple")))]
    directories = (event.cwd, os.environ.get("GEMINI_PLANS_DIR", event.cwd))
    exists = any(os.path.exists(os.path.join(directory, path)) for directory in directories)
    if event.kind == "before" and edit[0] and not exists and not os.path.isabs(path):
        # The CLI would search other directories for that name, and edit an unchecked file.
        event.native = {"tool_input": {**tool_input, "file_path": os.path.join(event.cwd, path)}}


def _extract_response_text(payload: dict[str, Any]) -> str:
    content = (payload.get("tool_response") or {}).get("llmContent") or ""
    parts = content if isinstance(content, list) else [content]
    return "\n".join(part if isinstance(part, str) else part.get("text", "") for part in parts)


def _parse_command_result(payload: dict[str, Any]) -> tuple[int | None, str]:
    """Return the exit code, if known, and the output of the command in `payload`.

    The CLI appends the exit code as a line after the output, and omits the line for 0.
    """
    text = _extract_response_text(payload)
    text = text.partition("\n")[2] if text.startswith("<untrusted_context") else text
    lines = text.removeprefix("Output: ").rstrip().split("\n")
    while lines and lines[-1].startswith(_OUTPUT_TRAILER_PREFIXES):
        lines.pop()
    has_signal = bool(lines) and lines[-1].startswith("Signal: ")
    if has_signal:
        lines.pop()
    label, _, status = lines[-1].partition(": ") if lines else ("", "", "")
    if label == "Exit Code" and status.isdecimal():
        return int(status), "\n".join(lines[:-1])
    # A command that was cancelled, or went to the background, has no "Output:".
    return 0 if text.startswith("Output: ") and not has_signal else None, "\n".join(lines)


TABLE = HookTable(
    events={
        "BeforeTool": "before",
        "AfterTool": "after",
        "SessionStart": "session_start",
        "BeforeAgent": "prompt",
        "AfterAgent": "stop",
    },
    tools={
        "write_file": _add_write,
        "replace": _add_replacement,
        "run_shell_command": shell_tool(folder="dir_path"),
        "invoke_agent": _add_role,
    },
    reading_tools={"read_file": _add_read, "grep_search": _add_search},
    mcp_prefix="mcp_",
    result=_parse_command_result,
)


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Format `decision` as the CLI's hook reply for `event`, or return None for no output."""
    reply: dict[str, Any] = {"systemMessage": decision.notice} if decision.notice else {}
    if decision.action in ("block", "require_approval"):
        reply.update(decision="deny", reason=decision.reason)
        if event.kind == "before":  # the terminal does not otherwise show a denied call
            reply.setdefault("systemMessage", decision.reason)
    elif decision.action == "warn" and not event.muted:
        reply["hookSpecificOutput"] = {"additionalContext": decision.reason}
    elif isinstance(event.native, dict):
        reply["hookSpecificOutput"] = event.native
    return reply or None
