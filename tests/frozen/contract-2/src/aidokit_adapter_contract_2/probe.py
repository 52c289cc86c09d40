"""Plays the CLI's part for `doctor` and `conformance`. Write it from captured payloads."""

import json

from aidokit_core.adapter import read_config
from aidokit_core.processes import Finished
from aidokit_core.scripted import Edit, Shell, Write
from aidokit_core.scripted.probe import Answer, HookCall, Moment

from .adapter import HOOK, SETTINGS
from .dialect import EVENTS


class Probe:
    def call(self, moment: Moment) -> HookCall | None:
        event = next((name for name, kind in EVENTS.items() if kind == moment.kind), None)
        hooks = read_config(moment.root / SETTINGS).get("hooks", {})
        if {"command": HOOK} not in hooks.get(event, ()):
            return None
        payload = {
            "event": event,
            "cwd": str(moment.root),
            "session": moment.session,
            "agent": moment.role,
            "call_id": moment.call_id,
            "text": moment.text,
            **_tool(moment.move),
        }
        if moment.kind == "after":
            payload["exit_code"] = moment.exit_code
        return HookCall(HOOK, payload)

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        reply = json.loads(finished.stdout.strip() or "{}")
        if reply.get("decision") == "deny":
            return Answer("block", reply["reason"])
        return Answer("warn", reply["context"]) if "context" in reply else Answer("allow")


def _tool(move: Write | Edit | Shell | None) -> dict:
    match move:
        case Shell(command):
            return {"tool": "shell", "input": {"command": command}}
        case Write(path, content):
            return {"tool": "write", "input": {"path": path, "content": content}}
        case Edit(path, old, new):
            return {"tool": "edit", "input": {"path": path, "old": old, "new": new}}
    return {}


probe = Probe()
