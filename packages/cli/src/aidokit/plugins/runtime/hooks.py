"""Handle one CLI event: parse it with the dialect, run the handlers, and build the response."""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
from typing import Any

from aidokit.plugins.runtime.handlers import InstalledPlugin, format_failure
from aidokit_core.processes import Finished
from aidokit_watchdog.api import Decision, Event

_EVENT_KINDS: dict[str, Any] = {
    "sessionStart": "session_start",
    "userPromptSubmit": "prompt",
    "preToolUse": "before",
    "postToolUse": "after",
    "postToolUseFailure": "after",
    "subagentStart": "role_start",
    "subagentStop": "role_stop",
    "stop": "stop",
}
"""The dialect event kind for each plugin event that dialects support."""
_RESPONSE_FIELD_TYPES = {
    "block": bool,
    "reason": str,
    "additionalContext": str,
    "modifiedInput": dict,
}


class _HandlerResponses:
    """The accumulated handler responses. No handler runs after one has blocked."""

    def __init__(self) -> None:
        self.block_reason = ""
        self.additional_contexts: list[str] = []
        self.notices: list[str] = []
        self.modified_input: dict[str, Any] | None = None

    def build_decision(self) -> Decision:
        notice = "\n".join(self.notices)
        if self.block_reason:
            return Decision("block", reason=self.block_reason, notice=notice)
        return Decision(
            "warn" if self.additional_contexts else "allow",
            "",
            "\n".join(self.additional_contexts),
            notice,
        )


def handle_event(
    plugin: InstalledPlugin, native_name: str, payload: dict[str, Any]
) -> dict[str, Any] | None:
    """Run the handlers for the CLI event `native_name`, and return the CLI's response or None."""
    dialect = importlib.import_module("aidokit_dialect")
    events = {
        name: e for name, e in plugin.settings["events"].items() if native_name in e["native"]
    }
    kind = next((_EVENT_KINDS[name] for name in events if name in _EVENT_KINDS), None)
    try:
        event = dialect.read(payload, [native_name], [plugin.settings["target"]]) if kind else None
    except (LookupError, TypeError, AttributeError):
        event = None  # a call with malformed arguments must still reach its handlers
    if event is None and kind not in (None, "before", "after"):
        return None  # the dialect treats it as a duplicate of another event
    # A dialect returns None for the tools and events that the watchdog ignores.
    event = event or Event(kind or "after", cwd=payload.get("cwd") or "", native=native_name)
    responses = _HandlerResponses()
    for name, entry in events.items():
        context = _build_handler_context(plugin, name, event, payload)
        for handler in entry["handlers"] if _is_event_triggered(name, event, context) else ():
            if not responses.block_reason and _matches_tool(handler.get("matcher"), context):
                _invoke_handler(plugin, handler, context, entry["answers"], responses)
    if event.again and event.kind.endswith("stop"):
        responses.block_reason = ""  # some CLIs would block the stop in an infinite loop
    sys.stderr.writelines(f"{notice}\n" for notice in responses.notices)
    response: dict[str, Any] | None = None
    if responses.block_reason or responses.additional_contexts or responses.notices:
        response = dialect.answer(event, responses.build_decision())
    if responses.modified_input is not None and not responses.block_reason:
        response = _merge_rewrite_template(
            response or {}, plugin.settings["rewrite"], responses.modified_input
        )
    return response


def _build_handler_context(
    plugin: InstalledPlugin, event_name: str, event: Event, payload: dict[str, Any]
) -> dict[str, Any]:
    """Build the handler context for `event_name` from `event` and `payload`."""
    fields = {
        key: _get_nested_value(payload, path) for key, path in plugin.settings["fields"].items()
    }
    cwd = os.path.abspath(event.cwd)
    changed_paths = (
        path for change in event.changes for path in (change.source, change.path) if path
    )
    text = f"/{event.verb} {event.text}" if event.verb else event.text
    tool_input, error = fields.get("toolInput"), fields.get("error")
    if isinstance(error, dict):
        error = error.get("message")
    return plugin.build_context(
        event_name,
        cwd,
        sessionId=event.session or fields.get("sessionId"),
        agentName=event.role,
        tool="shell" if event.command is not None else "edit" if event.changes else None,
        toolName=fields.get("toolName"),
        toolInput=tool_input
        if isinstance(tool_input, dict) or tool_input is None
        else {"input": tool_input},
        command=event.command,
        paths=[os.path.normpath(os.path.join(cwd, path)) for path in changed_paths],
        prompt=text if event_name == "userPromptSubmit" else None,
        text=None if event_name == "userPromptSubmit" else text,
        exitCode=event.exit_code,
        error=error or (f"Exit code {event.exit_code}" if event.exit_code else None),
        native=payload,
    )


def _get_nested_value(value: Any, path: str) -> Any:
    """Return the item of `value` at the dotted `path`, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _is_event_triggered(event_name: str, event: Event, context: dict[str, Any]) -> bool:
    """Return whether `event` triggers the plugin event `event_name`; it may trigger several."""
    if event_name.startswith("postToolUse"):
        return bool(context["error"]) == (event_name == "postToolUseFailure")
    if event_name.startswith("subagent"):
        return bool(event.kind == _EVENT_KINDS[event_name])
    return event_name != "userPromptSubmit" or event.by_person


def _matches_tool(matcher: str | None, context: dict[str, Any]) -> bool:
    names = filter(None, (context["tool"], context["toolName"]))
    return not matcher or any(re.fullmatch(matcher, name) for name in names)


def _invoke_handler(
    plugin: InstalledPlugin,
    handler: dict[str, Any],
    context: dict[str, Any],
    supported_fields: list[str],
    responses: _HandlerResponses,
) -> None:
    """Run `handler`, and merge the `supported_fields` of its response into `responses`."""
    hook_label = f"The {plugin.name} plugin's {context['event']} hook"
    try:
        response = _parse_response(plugin.run_handler(handler, context))
    except (ValueError, RecursionError) as error:
        responses.notices.append(f"{hook_label} failed: {error}")
        response = {"block": handler["onError"] == "block", "reason": responses.notices[-1]}
    if ignored_fields := [
        key for key, value in response.items() if value and key not in (*supported_fields, "reason")
    ]:
        responses.notices.append(
            f"{hook_label} answered {', '.join(ignored_fields)}, which has no effect here."
        )
    response = {
        key: value for key, value in response.items() if value and key not in ignored_fields
    }
    if response.get("block"):
        responses.block_reason = response.get("reason", "").strip() or f"{hook_label} refused."
    if "additionalContext" in response:
        responses.additional_contexts.append(response["additionalContext"])
    if "modifiedInput" in response:
        responses.modified_input = context["toolInput"] = {
            **context["toolInput"],
            **response["modifiedInput"],
        }
        if context["tool"] == "shell":
            context["command"] = responses.modified_input.get("command", "")


def _parse_response(result: Finished) -> dict[str, Any]:
    """Parse the handler response in `result`. Raise `ValueError` if it failed or is invalid."""
    if result.exit_status == 2:
        return {"block": True, "reason": result.stderr}
    if result.exit_status != 0:
        raise ValueError(format_failure(result))
    text = result.stdout.removeprefix("\ufeff").strip() or "{}"
    if not text.startswith("{"):
        raise ValueError("its response is not a JSON object")
    response: dict[str, Any] = json.loads(text)
    for key, expected_type in _RESPONSE_FIELD_TYPES.items():
        if response.get(key) is not None and not isinstance(response[key], expected_type):
            raise ValueError(f"`{key}` must be a {expected_type.__name__}")
    return response


def _merge_rewrite_template(
    response: dict[str, Any], template: dict[str, Any], modified_input: Any
) -> dict[str, Any]:
    """Merge `template` into `response`, replacing "$input" with `modified_input`."""
    for key, value in template.items():
        is_nested = isinstance(value, dict)
        resolved_value = modified_input if value == "$input" else value
        response[key] = (
            _merge_rewrite_template(response.get(key, {}), value, modified_input)
            if is_nested
            else resolved_value
        )
    return response
