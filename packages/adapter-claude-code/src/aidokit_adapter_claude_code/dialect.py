"""Parse Claude Code's hook payloads and format the replies.

This file is copied into projects, so it uses only the standard library.
"""

from __future__ import annotations

from aidokit_watchdog.api import VERBS, Event
from aidokit_watchdog.claude_style import (
    EVENTS,
    HookTable,
    edit_tool,
    read_tool,
    search_tool,
    shell_tool,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

API_VERSION = 1
CAN_ASK = True
APPROVE_VERB = "/approve"

TABLE = HookTable(
    events={**EVENTS, "UserPromptExpansion": "prompt"},
    tools={
        **dict.fromkeys(("Write", "Edit", "MultiEdit"), edit_tool()),
        "NotebookEdit": edit_tool("notebook_path"),
        **dict.fromkeys(("Bash", "Monitor"), shell_tool()),
        "PowerShell": shell_tool(powershell=True),
    },
    reading_tools={"Read": read_tool(), "Grep": search_tool()},
    # The agents in `aidokit_watchdog.hosts` run this hook too, and have no Claude Code name for
    # these: Grok's second shell and MCP tools, Cursor's deletion and MCP tools, and Copilot's.
    also_hooked=("monitor", ".+__.+", "Delete", "MCP:.+", "lsp", "read_bash", ".+-.+"),
    can_ask=CAN_ASK,
)


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Convert the hook `payload` to an `Event`, or return None to ignore it."""
    if "tool_name" in payload:
        TABLE.require_tool(payload["tool_name"])
    event = TABLE.event(payload)
    if event is None:
        return None
    event.again = event.again or bool(payload.get("background_tasks"))
    if event.native == "UserPromptSubmit":
        # This event also fires for a subagent's completion notification.
        event.by_person = not event.text.lstrip().startswith("<task-notification>")
    elif event.native == "UserPromptExpansion":
        # Fires after the prompt of a user-entered command, never for a model-invoked one.
        verb = (payload.get("command_name") or "").rpartition(":")[2]
        if verb not in VERBS:
            return None
        event.verb, event.text = verb, payload.get("command_args") or ""
        event.by_person, event.approves = False, "agent_id" not in payload
    return event


answer = TABLE.answer
