"""Hook registration in a settings file that uses Claude Code's format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aidokit_core.contract import ConfigEntry, EmittedFile
from aidokit_watchdog.claude_style import HookTable


@dataclass(frozen=True)
class HookSettings:
    """A JSON file that lists hooks as `{"hooks": {EVENT: [{"matcher": ..., "hooks": [...]}]}}`."""

    path: str
    table: HookTable
    """The dialect's hook table, which defines the events and their matchers."""
    command: str
    """The hook's shell command, built by `hook_command` or `claude_style_command`."""
    handler: Mapping[str, Any] = field(default_factory=lambda: {"timeout": 60})
    """The fields of each handler, other than `type` and `command`."""
    handler_before_calls: Mapping[str, Any] = field(default_factory=dict)
    """Additional fields for the handler that runs before a tool call."""

    def file(self) -> EmittedFile:
        """Return the entries that append aidokit's hook group for each event to the file."""
        entries = tuple(
            ConfigEntry(keys=("hooks", event), value=self._build_hook_group(event), append=True)
            for event in self.table.events
        )
        return EmittedFile(path=self.path, kind="entries", entries=entries)

    def is_registered(self, settings: Mapping[str, Any], event: str, tool: str) -> bool:
        """Return whether the parsed `settings` register `command` for `event` and `tool`."""
        return any(
            handler.get("command") == self.command
            for group in settings.get("hooks", {}).get(event, ())
            if group.get("matcher", "*") == "*" or re.search(group["matcher"], tool)
            for handler in group.get("hooks", ())
        )

    def _build_hook_group(self, event: str) -> dict[str, Any]:
        handler = {"type": "command", "command": self.command, **self.handler}
        if self.table.events[event] == "before":
            handler |= self.handler_before_calls
        pattern = self.table.build_tool_matcher(event)
        return {**({"matcher": f"^({pattern})$"} if pattern else {}), "hooks": [handler]}
