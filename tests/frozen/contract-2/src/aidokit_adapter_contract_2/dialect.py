"""The CLI's hook payloads and answers. Copied into projects: standard library, Python 3.9."""

from __future__ import annotations

from aidokit_watchdog.api import Decision, Event, replacement, verb_in, whole_file

API_VERSION = 1
CAN_ASK = False
EVENTS = {
    "start": "session_start",
    "prompt": "prompt",
    "before_tool": "before",
    "after_tool": "after",
    "stop": "stop",
}


def read(payload: dict, arguments: list[str], peers: list[str]) -> Event | None:
    if payload["event"] not in EVENTS:
        return None
    event = Event(
        EVENTS[payload["event"]],
        cwd=payload["cwd"],
        session=payload["session"],
        role=payload.get("agent"),
        call_id=payload.get("call_id", ""),
        exit_code=payload.get("exit_code"),
        text=payload.get("text", ""),
    )
    tool, given = payload.get("tool"), payload.get("input", {})
    if event.kind == "prompt":
        event.by_person = True
        event.verb, event.text = verb_in(event.text) or (None, event.text)
    elif tool == "shell":
        event.command = given["command"]
    elif tool == "write":
        event.changes = [whole_file(given["path"], given["content"])]
    elif tool == "edit":
        event.changes = [replacement(given["path"], (given["old"], given["new"]))]
    elif tool:
        return None
    return event


def answer(event: Event, decision: Decision) -> dict | None:
    reply = {"notice": decision.notice} if decision.notice else {}
    if decision.action == "block":
        reply.update(decision="deny", reason=decision.reason)
    elif decision.action == "warn":
        reply.update(context=decision.reason)
    return reply or None
