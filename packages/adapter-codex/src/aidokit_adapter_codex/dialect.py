"""Parse Codex's hook payloads and format the replies.

This file is copied into projects, so it uses only the standard library.
"""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.api import VERBS, Event
from aidokit_watchdog.claude_style import EVENTS, HookTable, patch_tool, shell_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

API_VERSION = 1
CAN_ASK = False  # Codex treats an "ask" reply as "allow"
APPROVE_VERB = "$approve"  # needs no skill file, because the hook receives the raw prompt

# The command's record is nearly always the last line. It includes the output, so it can be long.
_TRANSCRIPT_TAIL_SIZES = (1 << 16, 1 << 23)


def _parse_command_result(payload: dict[str, Any]) -> tuple[int | None, str]:
    """Return the exit code, if known, and the output of the command in `payload`."""
    transcript_path, call_id, output = (
        value if isinstance(value, str) else ""
        for value in map(payload.get, ("transcript_path", "tool_use_id", "tool_response"))
    )
    return _find_exit_code(transcript_path, call_id), output


# Codex reads and searches files through its shell.
TABLE = HookTable(
    events={name: kind for name, kind in EVENTS.items() if name != "PostToolUseFailure"},
    tools={"apply_patch": patch_tool("command"), "Bash": shell_tool(powershell=os.name == "nt")},
    result=_parse_command_result,
)
answer = TABLE.answer


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Convert the hook `payload` to an `Event`, or return None to ignore it."""
    event = TABLE.event(payload)
    if event and event.by_person:
        _add_verb(event)
    elif event and payload.get("tool_name") == "apply_patch" and payload.get("parent_tool_use_id"):
        # A patch in a shell call is reported twice. The parent call was already evaluated, and
        # this event carries its result.
        event.call_id = payload["parent_tool_use_id"]
        return None if event.kind == "before" else event
    return event


def _add_verb(event: Event) -> None:
    """Set `event.verb` from the first `$verb` in `event.text`.

    Codex loads a skill named anywhere in the message, but only a leading verb is an approval.
    """
    text, start = event.text.strip(), -1
    while (start := text.find("$", start + 1)) >= 0:
        end = start + 1
        while end < len(text) and (text[end].isalnum() or text[end] in "-_:"):
            end += 1
        verb = text[start + 1 : end].rstrip(":").rpartition(":")[2]  # without a plugin's prefix
        # Elsewhere in a message, `$approve` is more likely a variable name.
        if verb in VERBS and (verb != "approve" or text[:end] == APPROVE_VERB):
            arguments = text[end:]
            if arguments.startswith("]("):  # a menu selection is sent as [$verb](path)
                arguments = arguments.partition("SKILL.md)")[2]
            event.verb, event.text = verb, arguments.strip()
            event.approves = text[:start] in ("", "[")
            return


def _find_exit_code(transcript_path: str, call_id: str) -> int | None:
    """Return the exit code of `call_id` from `transcript_path`, or None.

    The hook payload does not include it.
    """
    encoded_id = fastjson.dumps(call_id).encode()
    try:
        with open(transcript_path, "rb") as file:
            file_size = file.seek(0, os.SEEK_END)
            for tail_size in _TRANSCRIPT_TAIL_SIZES:
                file.seek(max(file_size - tail_size, 0))
                for line in reversed(file.read(tail_size).split(b"\n")):
                    item = _parse_transcript_item(line) if encoded_id in line else {}
                    if item.get("id") == call_id and isinstance(item.get("exit_code"), int):
                        return int(item["exit_code"])
    except OSError:
        pass
    return None


def _parse_transcript_item(line: bytes) -> dict[str, Any]:
    try:
        return dict(fastjson.loads(line.decode())["payload"]["item"])
    except (ValueError, KeyError, TypeError):
        return {}  # another record type, or a truncated line
