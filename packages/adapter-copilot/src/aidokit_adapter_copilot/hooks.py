"""Build the hooks file that registers the watchdog with Copilot."""

import json
from functools import cache
from typing import Any, Literal

from aidokit_adapter_copilot.dialect import EDIT_TOOLS, TABLE
from aidokit_core.adapter import hook_command

HOOKS_PATH = ".github/hooks/aidokit.json"
HOOK_EVENTS = tuple(TABLE.events)
_VSCODE_EDIT_TOOLS = (
    *("create_file", "replace_string_in_file", "multi_replace_string_in_file"),
    *("insert_edit_into_file", "apply_patch", "edit_notebook_file"),
)
_WRITE_CALL_MARKERS = (
    *(f"toolName {tool}" for tool in (*EDIT_TOOLS, "bash", "powershell")),
    *(f"tool_name {tool}" for tool in _VSCODE_EDIT_TOOLS),  # VS Code reads this file too
)


@cache
def render_hooks_file() -> str:
    """Return the JSON text of the file at `HOOKS_PATH`."""
    hooks = {event: [build_hook_entry(event)] for event in HOOK_EVENTS}
    return json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"


def build_hook_entry(event: str) -> dict[str, Any]:
    """Build the entry that runs the watchdog for `event`, in bash and in PowerShell."""
    tools_pattern = TABLE.build_tool_matcher(event)
    if event == "postToolUse":  # these tools return the result of a background command
        tools_pattern += "|read_bash|read_powershell"
    # An MCP tool is named SERVER-TOOL, and no built-in tool name contains a hyphen.
    matcher = {"matcher": f"{tools_pattern}|.+-.+"} if tools_pattern else {}
    commands = {
        "bash": _build_hook_command(event, "posix"),
        "powershell": _build_hook_command(event, "powershell"),
    }
    # The CLI allows a call whose hook times out, so the timeout is deliberately long.
    return {"type": "command", **matcher, **commands, "timeoutSec": 120}


def _build_hook_command(event: str, shell: Literal["posix", "powershell"]) -> str:
    notice = {"additionalContext": "$m", "systemMessage": "$m"}
    denial = {"permissionDecision": "deny", "permissionDecisionReason": "$m"}
    # The CLI reads only a top-level denial, and VS Code only a nested one.
    refusal = {**denial, "hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
    return hook_command(
        "copilot",
        start="${COPILOT_PROJECT_DIR:-$PWD}",
        arguments=event,
        writes=_WRITE_CALL_MARKERS if event == "preToolUse" else (),
        notice=notice,
        refusal=refusal if event == "preToolUse" else {},
        shell=shell,
    )
