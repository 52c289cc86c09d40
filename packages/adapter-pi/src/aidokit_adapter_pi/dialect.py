"""Parse the Pi extension's payloads and format the replies.

This file is copied into projects, so it uses only the standard library.
"""

from __future__ import annotations

from aidokit_watchdog.api import VERBS, Decision, Event
from aidokit_watchdog.claude_style import edit_tool, read_tool, search_tool, shell_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

API_VERSION = 1
CAN_ASK = True  # in a non-interactive session, Pi's confirmation dialog declines
APPROVE_VERB = "/approve"

_EDIT_TOOL_PARSER = edit_tool("path", old="oldText", new="newText")
_TOOL_PARSERS = {
    "write": _EDIT_TOOL_PARSER,
    "edit": _EDIT_TOOL_PARSER,
    "bash": shell_tool(),
    "powershell": shell_tool(powershell=True),
    "read": read_tool("path"),
    "grep": search_tool(default_mode="content"),
}


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Convert the extension's `payload` to an `Event`."""
    event = Event(
        payload["event"],
        cwd=payload.get("cwd") or "",
        session=payload.get("session") or "",
        role=payload.get("role"),
        call_id=payload.get("call") or "",
        text=payload.get("text") or "",
        by_person=bool(payload.get("byPerson")),
        again=bool(payload.get("again")),
    )
    if event.kind == "prompt" and event.text.startswith("/"):
        first_word, *verb_arguments = event.text.split(None, 1)
        if first_word[1:] in VERBS:
            event.verb, event.text = first_word[1:], "".join(verb_arguments)
            event.approves = bool(payload.get("typed"))
    elif event.kind in ("before", "after"):
        tool, tool_input = payload["tool"], payload.get("input") or {}
        if tool in _TOOL_PARSERS:
            path_field = (
                {"path": _normalize_file_path(tool_input["path"])} if tool_input.get("path") else {}
            )
            _TOOL_PARSERS[tool](event, {**tool_input, **path_field})
            event.exit_code = payload.get("exit")
        else:  # an MCP tool or another extension's tool, with unknown effects
            event.mcp_tool, event.mcp_input = tool.removeprefix("mcp__"), tool_input
    return event


def _normalize_file_path(path: str) -> str:
    """Return `path` as Pi interprets it.

    Pi accepts a file URL, and expands `~` only alone or before a path separator.
    """
    if path.startswith("file://"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        return url2pathname(urlsplit(path).path)
    is_home = path == "~" or path.startswith(("~/", "~\\"))
    return f"./{path}" if path.startswith("~") and not is_home else path


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Serialize `decision` for the extension."""
    return {"action": decision.action, "reason": decision.reason, "notice": decision.notice}
