"""Simulate Gemini CLI's hook payloads and its handling of the replies."""

import json
from pathlib import Path
from typing import Any

from aidokit_adapter_gemini.adapter import HOOK_SETTINGS
from aidokit_adapter_gemini.health import find_hook_disabling_key
from aidokit_adapter_gemini.scripted import TOOL_NAMES
from aidokit_core.adapter import read_config
from aidokit_core.processes import Finished
from aidokit_core.scripted.probe import POWERSHELLS, Answer, ClaudeStyleProbe, Moment

# A role starts and stops as a call of the tool `invoke_agent`.
_ROLE_EVENTS = {"role_start": "BeforeTool", "role_stop": "AfterTool"}


class GeminiProbe(ClaudeStyleProbe):
    """Probe for Gemini CLI's hooks."""

    posix_shells = ("bash",)
    windows_shells = POWERSHELLS

    def is_registered(self, root: Path, event: str, tool: str) -> bool:
        settings = read_config(root / HOOK_SETTINGS.path)
        return not find_hook_disabling_key(settings) and HOOK_SETTINGS.is_registered(
            settings, event, tool
        )

    def payload(self, moment: Moment) -> dict[str, Any]:
        payload: dict[str, Any] = {
            "session_id": moment.session,
            "cwd": str(moment.root),
            "hook_event_name": _ROLE_EVENTS.get(moment.kind)
            or HOOK_SETTINGS.table.get_event_name(moment.kind),
        }
        if moment.kind in _ROLE_EVENTS:
            payload |= {"tool_name": "invoke_agent", "tool_input": {"agent_name": moment.role}}
            result = f"Subagent '{moment.role}' finished.\nResult:\n{moment.text}"
        elif moment.move is not None:
            call = TOOL_NAMES.call(moment.move, moment.root)
            payload |= {"tool_name": call.name, "tool_input": call.input}
            exit_code_line = f"Exit Code: {moment.exit_code}\n" if moment.exit_code else ""
            result = f"Output: {moment.text}\n{exit_code_line}Process Group PGID: 1"
        else:
            return {
                **payload,
                "prompt" if moment.kind == "prompt" else "prompt_response": moment.text,
            }
        if payload["hook_event_name"] == "AfterTool":
            llm_content = f"<untrusted_context>\n{result}\n</untrusted_context>"
            payload["tool_response"] = {"llmContent": llm_content}
        return payload

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        text = finished.stdout.strip() or finished.stderr.strip()
        try:
            reply = json.loads(text)
        except ValueError:
            is_blocked = text and finished.exit_status not in (0, 1, None)
            return Answer("block", text) if is_blocked else Answer("allow")
        if reply.get("decision") in ("deny", "block"):
            return Answer("block", reply["reason"])
        context = reply.get("hookSpecificOutput", {}).get("additionalContext")
        accepts_context = moment.kind not in ("before", "role_start", "stop")
        return Answer("warn", context) if context and accepts_context else Answer("allow")


probe = GeminiProbe(HOOK_SETTINGS)
