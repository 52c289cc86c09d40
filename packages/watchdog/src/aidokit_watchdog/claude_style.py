"""Build a dialect from a table of a CLI's events and tools.

The defaults are Claude Code's.

The hook registration and the probe's event names derive from the same table, so all three agree.
"""

from __future__ import annotations

import os

from aidokit_watchdog import api
from aidokit_watchdog.api import Change, Decision, Event, Search, UnknownPayloadError

__all__ = [
    "EVENTS",
    "HookTable",
    "edit_tool",
    "patch_tool",
    "read_tool",
    "search_tool",
    "shell_tool",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from aidokit_watchdog.api import EventKind

    ToolParser = Callable[[Event, Any], None]
    ResultParser = Callable[[dict[str, Any]], "tuple[int | None, str]"]

EVENTS: dict[str, EventKind] = {
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "SubagentStart": "role_start",
    "SubagentStop": "role_stop",
    "Stop": "stop",
}
"""Claude Code's names for the events that the watchdog needs."""


def shell_tool(
    command: str = "command", *, folder: str = "", powershell: bool = False
) -> ToolParser:
    """Return the parser for a tool that runs a command.

    `command` and `folder` name the tool's arguments for the command and the working directory.
    """

    def parse_call(event: Event, tool_input: Any) -> None:
        event.command, event.powershell = tool_input.get(command, ""), powershell
        if tool_input.get(folder):
            event.cwd = os.path.join(event.cwd, tool_input[folder])

    return parse_call


def edit_tool(
    path: str = "file_path",
    *,
    content: str = "content",
    old: str = "old_string",
    new: str = "new_string",
    everywhere: str = "replace_all",
) -> ToolParser:
    """Return the parser for a tool that writes a file or replaces text in one.

    Each parameter names one of the tool's arguments. Multiple replacements may be passed in a list
    argument named `edits`.
    """

    def parse_call(event: Event, tool_input: Any) -> None:
        edits = [
            (e[old], e.get(new) or "") for e in tool_input.get("edits", [tool_input]) if old in e
        ]
        if edits:
            change = api.replacement(
                tool_input[path], *edits, everywhere=bool(tool_input.get(everywhere))
            )
        elif content in tool_input:
            change = api.whole_file(tool_input[path], tool_input[content])
        else:
            change = Change("write", tool_input[path])
        event.changes = [change]

    return parse_call


def patch_tool(patch: str) -> ToolParser:
    """Return the parser for a tool that applies a `*** Begin Patch` text.

    The text is either the tool's entire input or the argument named by `patch`.
    """

    def parse_call(event: Event, tool_input: Any) -> None:
        event.changes = api.patch_changes(
            tool_input if isinstance(tool_input, str) else tool_input[patch]
        )

    return parse_call


def read_tool(path: str = "file_path") -> ToolParser:
    """Return the parser for a tool that reads the file or files in the argument named by `path`."""

    def parse_call(event: Event, tool_input: Any) -> None:
        event.reads = _to_string_list(tool_input.get(path))

    return parse_call


def search_tool(
    path: str = "path", *, glob: str = "glob", default_mode: str = "files_with_matches"
) -> ToolParser:
    """Return the parser for a search tool based on ripgrep.

    `path` and `glob` name its arguments. It prints lines only if its `output_mode`, which defaults
    to `default_mode`, is `content`.
    """

    def parse_call(event: Event, tool_input: Any) -> None:
        if (tool_input.get("output_mode") or default_mode) == "content":
            event.reads = _to_string_list(tool_input.get(path)) or ["."]
            event.search = Search(
                str(tool_input.get("pattern") or ""),
                globs=_to_string_list(tool_input.get(glob)),
                literal=bool(tool_input.get("literal")),
                ignore_case=bool(tool_input.get("-i") or tool_input.get("ignoreCase")),
            )

    return parse_call


def _to_string_list(value: object) -> list[str]:
    return [v for v in (value if isinstance(value, list) else [value]) if v and isinstance(v, str)]


def _get_string(payload: dict[str, Any], key: str) -> str:
    value = payload.get(key)
    return value if isinstance(value, str) else ""


def _parse_claude_result(payload: dict[str, Any]) -> tuple[int | None, str]:
    """Return the exit code and the output in `payload`.

    A failed command reports its exit code only in the first line of `error`.
    """
    if "error" in payload:
        first_line, _, error_output = str(payload["error"]).partition("\n")
        status = first_line.removeprefix("Exit code ").strip()
        return (int(status), error_output) if status.isdigit() else (None, error_output)
    response = payload.get("tool_response")
    if not isinstance(response, dict):
        return 0, str(response or "")
    is_unfinished = response.get("interrupted") or response.get("backgroundTaskId")
    output = f"{response.get('stdout', '')}\n{response.get('stderr', '')}"
    return None if is_unfinished else 0, output


class HookTable:
    """A CLI's hook events and tools.

    tools          The parser of each tool that writes files or runs a command, by tool name. It
                   takes the `Event` and the call's arguments, and populates the event.
    reading_tools  The parsers of tools that read files. These are hooked only before the call.
    events         The event kind for each of the CLI's event names.
    mcp_prefix     The prefix of MCP tool names; None if the CLI uses none.
    also_hooked    Patterns of more tools to hook, which the dialect's own `read` handles.
    result         Takes the payload of a finished command, and returns its exit code and output.
    can_ask        The dialect's `CAN_ASK`.
    """

    def __init__(
        self,
        *,
        tools: Mapping[str, ToolParser],
        reading_tools: Mapping[str, ToolParser] | None = None,
        events: Mapping[str, EventKind] = EVENTS,
        mcp_prefix: str | None = "mcp__",
        also_hooked: Sequence[str] = (),
        result: ResultParser = _parse_claude_result,
        can_ask: bool = False,
    ) -> None:
        self.tools = tools
        self.reading_tools = reading_tools or {}
        self.events = events
        self.mcp_prefix = mcp_prefix
        self.also_hooked = also_hooked
        self.result = result
        self.can_ask = can_ask

    def get_event_name(self, kind: EventKind) -> str:
        """Return the CLI's first event name for `kind`, or "" if it has none."""
        return next((name for name in self.events if self.events[name] == kind), "")

    def build_tool_matcher(self, event: str) -> str:
        """Return the tool matcher for `event`, such as `a|b|mcp__.*`, or "" if it has no tool."""
        kind = self.events[event]
        if kind not in ("before", "after"):
            return ""
        read_tools = list(self.reading_tools) if kind == "before" else []
        mcp_patterns = [f"{self.mcp_prefix}.*"] if self.mcp_prefix else []
        return "|".join([*self.tools, *read_tools, *self.also_hooked, *mcp_patterns])

    def has_tool(self, tool: str) -> bool:
        """Return whether `tool` is in the table or has the MCP prefix."""
        is_mcp_tool = bool(self.mcp_prefix and tool.startswith(self.mcp_prefix))
        return is_mcp_tool or tool in self.tools or tool in self.reading_tools

    def require_tool(self, tool: str) -> None:
        """Raise `UnknownPayloadError` if `tool` is unknown.

        Use it for a CLI that honors matchers, and so sends only the tools in the table.
        """
        if not self.has_tool(tool):
            raise UnknownPayloadError(f"the tool {tool!r:.60}")

    def read(self, payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
        """Implement a dialect's `read`: parse `payload`, including the verb in a user's prompt."""
        event = self.event(payload)
        if event and event.by_person:
            event.verb, event.text = api.verb_in(event.text) or (None, event.text)
        return event

    def event(self, payload: dict[str, Any]) -> Event | None:
        """Parse `payload`, which has Claude Code's field names. Return None to skip it."""
        event_name = payload["hook_event_name"]
        if event_name not in self.events:
            raise UnknownPayloadError(f"the event {event_name!r:.60}")
        event = Event(
            self.events[event_name],
            cwd=_get_string(payload, "cwd"),
            session=_get_string(payload, "session_id"),
            role=_get_string(payload, "agent_type") or None,
            call_id=_get_string(payload, "tool_use_id"),
            text=_get_string(payload, "prompt") or _get_string(payload, "last_assistant_message"),
            again=bool(payload.get("stop_hook_active")),
            native=event_name,
        )
        # A prompt event also fires for an agent's instructions to its subagent.
        event.by_person = event.kind == "prompt" and not (event.role or payload.get("agent_id"))
        if event.kind in ("before", "after"):
            return self.with_call(event, payload["tool_name"], payload.get("tool_input"), payload)
        return event

    def with_call(
        self, event: Event, tool: str, given: Any, payload: dict[str, Any]
    ) -> Event | None:
        """Add the call of `tool` with the arguments `given`, and its result, to `event`.

        Return `event`, or None if the call needs no evaluation.
        """
        given = given or {}
        if tool in self.tools:
            self.tools[tool](event, given)
        elif tool in self.reading_tools and event.kind == "before":
            self.reading_tools[tool](event, given)
            return event if event.reads else None
        elif self.mcp_prefix and tool.startswith(self.mcp_prefix):
            event.mcp_tool = tool[len(self.mcp_prefix) :]
            event.mcp_input = given if isinstance(given, dict) else {}
        else:
            return None
        if event.kind == "after" and event.command is not None:
            event.exit_code, event.text = self.result(payload)
            response = payload.get("tool_response")
            if isinstance(response, dict):
                event.job = _get_string(response, "backgroundTaskId")
        elif event.changes and payload.get("error"):
            event.exit_code = 1
        return event

    def answer(self, event: Event, decision: Decision) -> dict[str, Any] | None:
        """Implement a dialect's `answer`: return `decision` in Claude Code's format."""
        response: dict[str, Any] = {"systemMessage": decision.notice} if decision.notice else {}
        event_fields = {"hookEventName": event.native or "PreToolUse"}
        reason = decision.reason.strip() or "aidokit watchdog: refused."  # some CLIs need a reason
        if decision.action == "warn":
            if event.kind not in ("stop", "role_stop"):
                response["hookSpecificOutput"] = {
                    **event_fields,
                    "additionalContext": decision.reason,
                }
        elif decision.action != "allow" and event.kind == "before":
            should_ask = self.can_ask and decision.action == "require_approval"
            response["hookSpecificOutput"] = {
                **event_fields,
                "permissionDecision": "ask" if should_ask else "deny",
                "permissionDecisionReason": reason,
            }
        elif decision.action == "block":
            response.update(decision="block", reason=reason)
        return response or None
