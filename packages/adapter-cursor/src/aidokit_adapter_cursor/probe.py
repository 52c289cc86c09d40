"""Simulate the hook engine of Cursor's SDK for `doctor` and `conformance`."""

import json
import re
from typing import Any

from aidokit_adapter_cursor.adapter import HOOK_COMMAND
from aidokit_adapter_cursor.dialect import TABLE
from aidokit_adapter_cursor.health import read_registered_hooks
from aidokit_core.processes import Finished
from aidokit_core.scripted import Delete, Edit, Shell
from aidokit_core.scripted.probe import POWERSHELLS, Answer, HookCall, Moment


class CursorProbe:
    """Probe that builds Cursor's hook payloads and interprets the replies."""

    def call(self, moment: Moment) -> HookCall | None:
        has_failed = moment.kind == "after" and moment.exit_code
        event = "postToolUseFailure" if has_failed else TABLE.get_event_name(moment.kind)
        payload = {"conversation_id": moment.session, **_build_event_fields(moment)}
        payload |= {"hook_event_name": event, "cursor_version": "1"}
        matchers = (entry.get("matcher", "") for entry in read_registered_hooks(moment.root, event))
        if not any(re.search(matcher, payload.get("tool_name", "")) for matcher in matchers):
            return None
        env = {"CURSOR_PROJECT_DIR": str(moment.root)}
        return HookCall(HOOK_COMMAND, payload, env, windows_shells=POWERSHELLS)

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        reply = json.loads(finished.stdout or "{}")
        if reply.get("permission") == "deny" or reply.get("continue") is False:
            return Answer("block", reply["user_message"])
        if "followup_message" in reply:
            return Answer("block", reply["followup_message"])
        context = reply.get("additional_context")
        return Answer("warn", context) if context else Answer("allow")


def _build_event_fields(moment: Moment) -> dict[str, Any]:
    """Build the payload fields that are specific to the kind of `moment`."""
    move = moment.move
    if move is None:
        return {"prompt": moment.text} if moment.kind == "prompt" else {"status": "completed"}
    if isinstance(move, Shell):
        tool, tool_input = "Shell", {"command": move.command, "cwd": ""}
    else:
        file = moment.root / move.path
        tool, tool_input = (
            "Delete" if isinstance(move, Delete) else "Write",
            {"file_path": str(file)},
        )
        if isinstance(move, Edit):  # Cursor sends an edit as the complete new content
            tool_input["content"] = file.read_text("utf-8").replace(move.old, move.new, 1)
        elif tool == "Write":
            tool_input["content"] = move.content
    call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": moment.call_id}
    if moment.exit_code:
        return {**call, "error_message": moment.text, "failure_type": "error"}
    output = json.dumps({"output": moment.text, "exitCode": 0})
    return {**call, "tool_output": output} if moment.kind == "after" else call


probe = CursorProbe()
