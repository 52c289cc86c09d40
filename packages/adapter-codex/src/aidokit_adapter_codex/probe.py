"""Simulate Codex's hook payloads and its handling of the replies."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from aidokit_adapter_codex.adapter import HOOK_SETTINGS
from aidokit_adapter_codex.registration import InvalidHooksFileError, read_registered_hooks
from aidokit_core.processes import Finished
from aidokit_core.scripted import Edit, Shell, ToolCall, Write, patch_text
from aidokit_core.scripted.probe import POWERSHELLS, Answer, ClaudeStyleProbe, HookCall, Moment

_REPLY_KEYS = {"systemMessage", "decision", "reason", "hookSpecificOutput"}
_HOOK_OUTPUT_KEYS = {
    "hookEventName",
    "additionalContext",
    "permissionDecision",
    "permissionDecisionReason",
}


class CodexProbe(ClaudeStyleProbe):
    """Probe for Codex's hooks."""

    windows_shells = POWERSHELLS

    def call(self, moment: Moment) -> HookCall | None:
        call, login_shell = super().call(moment), os.environ.get("SHELL", "")
        shells = (
            [login_shell, "/bin/sh"] if login_shell.endswith(("/bash", "/zsh")) else ["/bin/sh"]
        )
        windows_command = HOOK_SETTINGS.handler["commandWindows"]
        return call and replace(call, env={}, posix_shells=shells, windows_command=windows_command)

    def is_registered(self, root: Path, event: str, tool: str) -> bool:
        try:
            matchers = [
                h.matcher
                for h in read_registered_hooks(root / HOOK_SETTINGS.path)
                if h.event == event
            ]
        except InvalidHooksFileError:
            return False
        return any(not (tool and m) or m == "*" or re.fullmatch(m, tool) for m in matchers)

    def tool_call(self, move: Write | Edit | Shell, root: Path) -> ToolCall:
        if isinstance(move, Shell):
            return ToolCall("Bash", {"command": move.command})
        return ToolCall("apply_patch", {"command": patch_text(move, root)})

    def result(self, moment: Moment) -> dict[str, Any]:
        item = {"type": "CommandExecution", "id": moment.call_id, "exit_code": moment.exit_code}
        record = {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}
        path = moment.scratch / "rollout.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record) + "\n", "utf-8")
        return {"tool_response": moment.text, "transcript_path": str(path)}

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        """Interpret the hook output in `finished` as Codex does.

        Codex runs the tool after an "ask" decision, a denial without a reason, or an unknown key.
        """
        try:
            reply = json.loads(finished.stdout) if finished.exit_status == 0 else {}
            hook_output = reply.get("hookSpecificOutput", {})
            has_valid_keys = reply.keys() <= _REPLY_KEYS and hook_output.keys() <= _HOOK_OUTPUT_KEYS
            answer = super().answer(moment, finished)
        except ValueError, AttributeError, KeyError:
            return Answer("allow")
        is_effective = (
            has_valid_keys and answer.reason.strip() and answer.action != "require_approval"
        )
        return answer if is_effective else Answer("allow")


probe = CodexProbe(HOOK_SETTINGS)
