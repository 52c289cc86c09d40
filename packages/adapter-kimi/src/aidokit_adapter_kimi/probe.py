"""Simulate Kimi Code's hook payloads and its handling of the replies."""

import json
import re
from typing import Any

from aidokit_adapter_kimi.dialect import TABLE
from aidokit_adapter_kimi.registration import HookRegistration, apply_edits
from aidokit_adapter_kimi.scripted import TOOL_NAMES
from aidokit_core.processes import Finished
from aidokit_core.scripted.probe import Answer, HookCall, Moment


class KimiProbe:
    """Probe for Kimi Code's hooks."""

    def call(self, moment: Moment) -> HookCall | None:
        """Enable the hook in a scratch home directory, and build its call for `moment`.

        `health` checks the user's real home directory.
        """
        home, payload = moment.scratch / "kimi-home", _build_payload(moment)
        registration = HookRegistration(home)
        if not registration.has_project(moment.root):
            apply_edits(registration.plan_enable(moment.root))
        for hook in registration.read_hooks():
            tool_match = re.search(hook.get("matcher", ""), payload.get("tool_name", ""))
            if tool_match and hook["event"] == payload["hook_event_name"]:
                env = {"KIMI_CODE_HOME": str(home)}
                return HookCall(hook["command"], payload, env, windows_shells=["cmd"])
        return None

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        if moment.kind not in ("prompt", "before", "stop"):
            return Answer("allow")
        if finished.exit_status == 2:
            return Answer("block", finished.stderr)
        is_json = finished.exit_status == 0 and finished.stdout.startswith("{")
        reply = json.loads(finished.stdout) if is_json else {}
        hook_output = reply.get("hookSpecificOutput", {})
        if hook_output.get("permissionDecision") == "deny":
            return Answer("block", hook_output["permissionDecisionReason"])
        has_context = moment.kind == "prompt" and "message" in reply
        return Answer("warn", reply["message"]) if has_context else Answer("allow")


def _build_payload(moment: Moment) -> dict[str, Any]:
    payload: dict[str, Any] = {
        "hook_event_name": TABLE.get_event_name(moment.kind),
        "session_id": moment.session,
        "cwd": str(moment.root),
    }
    if moment.kind == "prompt":
        return {**payload, "prompt": [{"type": "text", "text": moment.text}]}
    if moment.kind in ("role_start", "role_stop"):
        return {**payload, "agent_name": moment.role, "response": moment.text}
    if moment.move is None:
        return payload
    call = TOOL_NAMES.call(moment.move, moment.root)
    payload |= {"tool_name": call.name, "tool_input": call.input, "tool_call_id": moment.call_id}
    if moment.kind == "after" and moment.exit_code:
        message = f"{moment.text}\nCommand failed with exit code: {moment.exit_code}."
        return {**payload, "hook_event_name": "PostToolUseFailure", "error": {"message": message}}
    return {**payload, "tool_output": moment.text[:2000]} if moment.kind == "after" else payload


probe = KimiProbe()
