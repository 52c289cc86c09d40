"""Parse Kimi Code's hook payloads and format the replies. Uses only the standard library."""

from __future__ import annotations

from aidokit_watchdog.api import VERBS, Change, Decision, Event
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
CAN_ASK = False
APPROVE_VERB = "/approve"
STATUS_QUERY_COMMAND = "echo aidokit-roll-call"
"""The command with which a model-invoked verb, which fires no prompt hook, queries the task state.

The hook denies the command and returns the state as the reason.
"""

_EXIT_CODE_PREFIX = "Command failed with exit code: "
_INSERTED_PART_SOURCES = ("skill activation", "user prompt submit hook")


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Convert the hook `payload` to an `Event`, or return None to ignore it."""
    # The user-level hook remains installed after this adapter is removed from the project.
    if peers and "kimi" not in peers:
        return None
    event_name, error_message = payload["hook_event_name"], _get_error_message(payload)
    if event_name == "Stop" and payload.get("agent_id", "main") != "main":
        return None  # duplicates SubagentStop, whose hook runs concurrently and may finish first
    if error_message and error_message.startswith("aidokit watchdog:"):
        return None  # the CLI reports the watchdog's denial as a failure, although nothing ran
    if error_message is not None and payload.get("tool_name") == "Agent":
        # A role that fails sends no SubagentStop.
        role = (payload.get("tool_input") or {}).get("subagent_type")
        payload = {**payload, "hook_event_name": "SubagentStop", "agent_name": role}
    event = TABLE.event(payload)
    if event is None:
        return None
    event.role, event.brackets = payload.get("agent_name"), True
    event.call_id, event.muted = payload.get("tool_call_id") or "", event_name != "UserPromptSubmit"
    if event_name == "UserPromptSubmit":
        _add_prompt(event, payload["prompt"])
    elif event_name == "TurnStarted":
        return _add_skill_invocation(event, payload)
    elif event.kind == "role_stop":
        event.text = payload.get("response") or ""
    elif event.kind == "before" and (event.command or "").strip() == STATUS_QUERY_COMMAND:
        event.kind, event.command = "session_start", None
        event.muted, event.native = False, STATUS_QUERY_COMMAND
    return event


def extract_user_text(parts: list[dict[str, Any]]) -> str:
    """Join the text in `parts`, omitting the skill bodies and hook output that the CLI inserts."""
    return "\n".join(
        part["text"]
        for part in parts
        if "text" in part and (part.get("meta") or {}).get("source") not in _INSERTED_PART_SOURCES
    )


def _add_prompt(event: Event, parts: list[dict[str, Any]]) -> None:
    """Set the text and verb of `event` from the prompt's `parts`.

    Only a leading verb counts, although the CLI also activates a skill named mid-sentence.
    """
    event.text, event.by_person = extract_user_text(parts), True
    first_word, *arguments = event.text.split(None, 1) or [""]
    verb = first_word[1:].removeprefix("skill:")
    if first_word.startswith("/") and verb in VERBS:
        event.verb, event.text, event.approves = verb, "".join(arguments), True


def _add_skill_invocation(event: Event, payload: dict[str, Any]) -> Event | None:
    """Complete `event` from the `<skill-loaded>` tag, or return None unless the user invoked it.

    The CLI generates the tag and escapes its values, so its `trigger` attribute is reliable.
    """
    tag_parts = (
        (payload.get("prompt") or "").partition("<skill-loaded")[2].partition(">")[0].split('"')
    )
    attributes = {key.strip(" ="): value for key, value in zip(tag_parts[::2], tag_parts[1::2])}
    if (
        payload.get("origin_kind") != "skill_activation"
        or attributes.get("trigger") != "user-slash"
    ):
        return None
    event.text, event.by_person = "", True
    if attributes.get("name") in VERBS:
        event.verb, event.text, event.approves = (
            attributes["name"],
            attributes.get("args", ""),
            True,
        )
    return event


def _add_write(event: Event, tool_input: dict[str, Any]) -> None:
    edit_tool("path")(event, tool_input)
    if tool_input.get("mode") == "append":
        event.changes = [
            Change("write", tool_input["path"], preview=lambda text: text + tool_input["content"])
        ]


def _add_search(event: Event, tool_input: dict[str, Any]) -> None:
    search_tool()(event, tool_input)
    if event.search:
        event.search.ignored = "all" if tool_input.get("include_ignored") else "none"


def _get_error_message(payload: dict[str, Any]) -> str | None:
    message: str | None = (payload.get("error") or {}).get("message")
    return message


def _parse_command_result(payload: dict[str, Any]) -> tuple[int | None, str]:
    """Return the exit code, if known, and the output of the command in `payload`.

    A failed command's exit code appears only in the error message, after the output. A timeout or a
    denial has no exit code.
    """
    error_message = _get_error_message(payload)
    if error_message is None:
        is_running = payload["tool_input"].get("run_in_background")
        return (None, "") if is_running else (0, payload.get("tool_output") or "")
    output, separator, suffix = error_message.rpartition(_EXIT_CODE_PREFIX)
    exit_code = suffix.partition(".")[0]
    return (
        (int(exit_code), output) if separator and exit_code.isdecimal() else (None, error_message)
    )


TABLE = HookTable(
    events={**EVENTS, "TurnStarted": "prompt"},
    tools={"Write": _add_write, "Edit": edit_tool("path"), "Bash": shell_tool(folder="cwd")},
    reading_tools={"Read": read_tool("path"), "Grep": _add_search},
    result=_parse_command_result,
)


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Format `decision` as the CLI's hook reply for `event`, or return None for no output."""
    if decision.action in ("block", "require_approval") or event.native == STATUS_QUERY_COMMAND:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": decision.reason}
        return {"hookSpecificOutput": denial}
    return {"message": decision.reason} if decision.action == "warn" and not event.muted else None
