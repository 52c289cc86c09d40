"""Build and install plugins for Claude Code.

Each plugin includes a single-entry marketplace, which installation requires.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from aidokit_adapter_claude_code.adapter import adapter
from aidokit_core.adapter import markdown_file
from aidokit_core.contract import EmittedFile
from aidokit_core.plugins import EventName, Manifest, Native, PluginTarget, Run, Step, json_file

_INLINE_SHELL_PATTERN = r"(?<!\S)!(?=`)|```(?=!)"


class ClaudePlugin(PluginTarget):
    """Plugin target for Claude Code."""

    events = {name: Native(name[0].upper() + name[1:]) for name in get_args(EventName)} | {
        "fileChanged": Native("FileChanged", gap="it fires only for files that the CLI watches")
    }
    rewrite = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": "$input"}}
    prompt_syntax = {"skills": _INLINE_SHELL_PATTERN, "commands": _INLINE_SHELL_PATTERN}
    agent_tools = {
        "read": ("Read", "Grep", "Glob"),
        "edit": ("Write", "Edit", "NotebookEdit"),
        "shell": ("Bash",),
    }

    def emit(self, plugin: Manifest) -> Iterator[EmittedFile]:
        yield json_file(".claude-plugin/plugin.json", self.metadata(plugin))
        yield json_file(".claude-plugin/marketplace.json", self.build_marketplace(plugin, "./"))
        yield from self.emit_command_files(plugin)
        for agent in plugin.agents:
            yield markdown_file(
                f"agents/{agent.name}.md", self.build_agent_fields(agent), agent.prompt
            )
        if hooks := self.build_hook_groups(plugin, "$CLAUDE_PLUGIN_ROOT"):
            yield json_file("hooks/hooks.json", {"hooks": hooks})
        if servers := self.build_server_configs(plugin, "${CLAUDE_PLUGIN_ROOT}"):
            yield json_file(".mcp.json", {"mcpServers": servers})

    def install(self, name: str, folder: Path) -> Sequence[Step]:
        return [
            Run(["claude", "plugin", "marketplace", "add", str(folder)]),
            Run(["claude", "plugin", "install", self.get_plugin_id(name)]),
        ]

    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        return [Run(["claude", "plugin", "marketplace", "remove", self.get_marketplace_name(name)])]

    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        installed_plugins = json.loads(ask("claude", "plugin", "list", "--json"))
        return any(entry["id"] == self.get_plugin_id(name) for entry in installed_plugins)


plugin = ClaudePlugin(adapter)
