"""Parse the hook payloads of VS Code's agent and format responses, following Copilot Chat."""

from __future__ import annotations

import os

from aidokit_watchdog.api import Change, Decision, Event, Search, replacement
from aidokit_watchdog.claude_style import HookTable, edit_tool, patch_tool, read_tool, shell_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CAN_ASK = False
_READ_ONLY_TOOLS = """file_search list_dir semantic_search get_errors get_changed_files
    get_terminal_output manage_todo_list fetch_webpage runSubagent search_subagent tool_search"""


def _parse_multi_replace_call(event: Event, tool_input: Any) -> None:
    edits: dict[str, list[tuple[str, str]]] = {}
    for edit in tool_input["replacements"]:
        edits.setdefault(edit["filePath"], []).append((edit["oldString"], edit["newString"]))
    event.changes = [replacement(path, *pairs) for path, pairs in edits.items()]


def _parse_mkdir_call(event: Event, tool_input: Any) -> None:
    event.changes = [Change("mkdir", tool_input["dirPath"])]


def _parse_search_call(event: Event, tool_input: Any) -> None:
    event.reads = ["."]
    event.search = Search(
        tool_input["query"],
        globs=[tool_input["includePattern"]] if tool_input.get("includePattern") else [],
        ignored="all" if tool_input.get("includeIgnoredFiles") else "none",
        literal=not tool_input.get("isRegexp"),
        ignore_case=True,
    )


_EDIT_TOOL_NAMES = (
    "create_file",
    "replace_string_in_file",
    "insert_edit_into_file",
    "edit_notebook_file",
)
TABLE = HookTable(
    tools={
        **dict.fromkeys(_EDIT_TOOL_NAMES, edit_tool("filePath", old="oldString", new="newString")),
        "multi_replace_string_in_file": _parse_multi_replace_call,
        "apply_patch": patch_tool("input"),
        "create_directory": _parse_mkdir_call,
        "run_in_terminal": shell_tool(powershell=os.name == "nt"),
    },
    reading_tools={"read_file": read_tool("filePath"), "grep_search": _parse_search_call},
    result=lambda payload: (None, ""),  # a result is only the text that the model reads
)


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Return the event in `payload`, or None if it needs no evaluation."""
    tool = payload.get("tool_name")
    if tool in _READ_ONLY_TOOLS.split():
        return None
    if tool and not TABLE.has_tool(tool):
        # VS Code ignores matchers and any extension can add a tool, so treat it as an MCP tool.
        payload = {**payload, "tool_name": f"mcp__{tool.removeprefix('mcp_')}"}
    return TABLE.read(payload, arguments, peers)


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Return `decision` as the JSON object to print, or None."""
    response = TABLE.answer(event, decision)
    if response and "decision" in response and event.kind in ("stop", "role_stop"):
        decision_fields = {key: response.pop(key) for key in ("decision", "reason")}
        response["hookSpecificOutput"] = {"hookEventName": event.native, **decision_fields}
    return response
