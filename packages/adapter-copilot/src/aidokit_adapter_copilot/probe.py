"""Simulate GitHub Copilot CLI's hook payloads and its handling of the replies."""

import json
import re
from pathlib import Path
from typing import Any

from aidokit_adapter_copilot import hooks
from aidokit_adapter_copilot.dialect import TABLE
from aidokit_core.processes import Finished
from aidokit_core.scripted import Delete, Edit, Shell, patch_text
from aidokit_core.scripted.probe import POWERSHELLS, Answer, HookCall, Moment


class CopilotProbe:
    """Probe for Copilot's hooks."""

    def call(self, moment: Moment) -> HookCall | None:
        event, payload = TABLE.get_event_name(moment.kind), _build_payload(moment)
        expected_entry = hooks.build_hook_entry(event)
        for entry in read_registered_hooks(moment.root, event):
            tool_match = re.fullmatch(entry.get("matcher", ".*"), payload.get("toolName", ""))
            if tool_match and all(
                entry.get(shell) == expected_entry[shell] for shell in ("bash", "powershell")
            ):
                env = dict.fromkeys(("COPILOT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), str(moment.root))
                env["COPILOT_CLI"] = "1"
                return HookCall(
                    expected_entry["bash"],
                    payload,
                    env,
                    ["bash"],
                    POWERSHELLS,
                    expected_entry["powershell"],
                )
        return None

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        reply = json.loads(finished.stdout) if finished.stdout.startswith("{") else {}
        if moment.kind == "before":
            reason = reply.get("permissionDecisionReason", "")
            if finished.exit_status or reply.get("permissionDecision") == "deny":
                return Answer("block", reason)
            if reply.get("permissionDecision") == "ask":
                return Answer("require_approval", reason)
        elif reply.get("decision") == "block":
            return Answer("block", reply["reason"])
        context = reply.get("additionalContext")
        return Answer("warn", context) if context else Answer("allow")


def read_registered_hooks(root: Path, event: str) -> list[dict[str, Any]]:
    """Return the entries for `event` in aidokit's hooks file under `root`.

    The list is empty if the CLI would skip the file.
    """
    try:  # the CLI accepts neither a comment nor a byte order mark
        document = json.loads((root / hooks.HOOKS_PATH).read_text("utf-8"))
        is_skipped = document.get("version", 1) != 1 or document.get("disableAllHooks")
        return [] if is_skipped else [dict(entry) for entry in document["hooks"][event]]
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return []


def _build_payload(moment: Moment) -> dict[str, Any]:
    payload: dict[str, Any] = {"sessionId": moment.session, "timestamp": 0, "cwd": str(moment.root)}
    if moment.role:
        payload |= {"agentId": "agent-1", "agentType": moment.role, "parentAgentId": moment.session}
    move = moment.move
    if move is None:
        fields_by_kind = {"prompt": {"prompt": moment.text}, "role_stop": {"response": moment.text}}
        return payload | fields_by_kind.get(moment.kind, {})
    result, path = moment.text, "" if isinstance(move, Shell) else str(moment.root / move.path)
    tool_input: dict[str, str] | str
    if isinstance(move, Shell):
        tool, tool_input = "bash", {"command": move.command, "description": "Run a command"}
        result += f"\n<shellId: 0 completed with exit code {moment.exit_code}>"
    elif isinstance(move, Edit):
        tool, tool_input = "edit", {"path": path, "old_str": move.old, "new_str": move.new}
    elif isinstance(move, Delete):
        tool, tool_input = "apply_patch", patch_text(move, moment.root)
    else:
        tool, tool_input = "create", {"path": path, "file_text": move.content}
    payload |= {"toolName": tool, "toolArgs": tool_input}
    if moment.role:
        payload["sessionId"] = payload["agentId"]
    if moment.kind == "after":
        payload["toolResult"] = {"resultType": "success", "textResultForLlm": result}
    return payload


probe = CopilotProbe()
