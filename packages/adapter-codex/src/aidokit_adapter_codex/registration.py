"""Parse `hooks.json` with Codex's validation, which is stricter than aidokit's merge."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aidokit_adapter_codex.adapter import HOOK_SETTINGS

_UNHOOKED_EVENTS = (
    "PreModelRequest",
    "PostModelRequest",
    "PermissionRequest",
    "PreCompact",
    "PostCompact",
    "Interrupt",
    "SessionEnd",
)
_HANDLER_TYPES = ("command", "mcp_tool", "prompt", "agent")


class InvalidHooksFileError(ValueError):
    """Raised for a hooks file that Codex would ignore entirely."""


@dataclass(frozen=True)
class RegisteredHook:
    """An aidokit hook entry in `hooks.json`."""

    event: str
    matcher: str | None
    handler: dict[str, Any]
    state_key: str
    """The hook's key under `[hooks.state]` in the user's settings."""

    @property
    def trust_hash(self) -> str:
        """The hash that Codex stores as `trusted_hash`. It covers only this platform's command."""
        handler = dict(self.handler)
        windows_command = handler.pop("commandWindows")
        if sys.platform == "win32":
            handler["command"] = windows_command
        identity = {
            "event_name": _convert_to_snake_case(self.event),
            **({"matcher": self.matcher} if self.matcher is not None else {}),
            "hooks": [{"timeout": 600, "async": False, **handler}],
        }
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def read_registered_hooks(path: Path) -> list[RegisteredHook]:
    """Return aidokit's hooks in the file at `path`.

    Raises `InvalidHooksFileError` if Codex would ignore the file.
    """
    if not path.is_file():
        return []
    try:
        document = json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise InvalidHooksFileError(f"it is not plain JSON ({error})") from None
    try:
        if unknown_keys := sorted(document.keys() - {"hooks", "description"}):
            raise InvalidHooksFileError(f"it has the top-level key `{unknown_keys[0]}`")
        groups_by_event = document.get("hooks", {})
        return [
            hook
            for event in (*HOOK_SETTINGS.table.events, *_UNHOOKED_EVENTS)
            for hook in _find_managed_hooks(path, event, groups_by_event)
        ]
    except AttributeError, KeyError, TypeError:
        raise InvalidHooksFileError(
            "an event is not a list of hook groups, or a hook lacks a field"
        ) from None


def _find_managed_hooks(
    path: Path, event: str, groups_by_event: dict[str, Any]
) -> Iterator[RegisteredHook]:
    """Validate the hooks for `event` in `groups_by_event`, and yield those of aidokit."""
    for group_index, group in enumerate(groups_by_event.get(event, ())):
        for handler_index, handler in enumerate(group.get("hooks", ())):
            if handler["type"] not in _HANDLER_TYPES:
                raise InvalidHooksFileError(
                    f"a {event} hook has the unknown type `{handler['type']}`"
                )
            if not isinstance(handler.get("timeout") or 0, int):
                raise InvalidHooksFileError(f"a {event} hook's timeout is not an integer")
            is_managed = (
                handler["type"] == "command" and handler["command"] == HOOK_SETTINGS.command
            )
            if (
                is_managed
                and handler.get("commandWindows") == HOOK_SETTINGS.handler["commandWindows"]
            ):
                state_key = f"{path}:{_convert_to_snake_case(event)}:{group_index}:{handler_index}"
                yield RegisteredHook(event, group.get("matcher"), handler, state_key)


def _convert_to_snake_case(event: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", event).lower()
