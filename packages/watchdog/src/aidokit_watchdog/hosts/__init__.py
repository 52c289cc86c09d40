"""Provide the dialects of the agents that also run hooks registered for another CLI.

They are here, not in their adapters, so that each host is supported with any installed adapter.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOK_ADAPTERS_BY_HOST = {
    "copilot": ("copilot", "claude-code"),
    "cursor": ("cursor", "claude-code"),
    "grok": ("grok", "claude-code", "cursor"),
    "vscode": ("copilot", "claude-code"),
}
"""The adapters whose hooks each host runs. The first installed one evaluates its events."""
UNVERIFIED_HOSTS = ("cursor", "vscode")
"""The hosts whose dialects follow the vendor's source but are untested with the real agent."""
UNKNOWN_HOST = "unknown"
"""The host name that is recorded for a payload that no dialect recognizes."""


def detect_host(payload: dict[str, Any], adapter: str) -> str:
    """Return the host that sent `payload` to the hook of `adapter`."""
    if "hookEventName" in payload and "workspaceRoot" in payload:
        host = "grok"
    elif "cursor_version" in payload:
        host = "cursor"
    elif "timestamp" not in payload or "permission_mode" in payload:
        host = adapter
    elif adapter == "claude-code" and "COPILOT_PROJECT_DIR" in os.environ:
        host = "copilot"  # a `claude` started inside it has the variable too, but no timestamp
    else:
        has_claude_tool_name = str(payload.get("tool_name", ""))[:1].isupper()
        host = "vscode" if "hook_event_name" in payload and not has_claude_tool_name else adapter
    return host if adapter in HOOK_ADAPTERS_BY_HOST.get(host, ()) else adapter


def select_adapter(host: str, installed_adapters: list[str]) -> str | None:
    """Return the adapter in `installed_adapters` whose hook evaluates the events of `host`.

    The hooks of the other adapters allow those events without evaluation.
    """
    return next(
        (
            adapter
            for adapter in HOOK_ADAPTERS_BY_HOST.get(host, ())
            if adapter in installed_adapters
        ),
        None,
    )
