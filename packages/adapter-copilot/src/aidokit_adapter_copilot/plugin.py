"""Build and install plugins for GitHub Copilot CLI."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from aidokit_adapter_copilot.adapter import adapter
from aidokit_core.adapter import markdown_file
from aidokit_core.contract import EmittedFile
from aidokit_core.plugins import Manifest, Native, PluginTarget, Run, Step, json_file


class CopilotPlugin(PluginTarget):
    """Plugin target for GitHub Copilot CLI."""

    events = {
        "sessionStart": Native("sessionStart"),
        "sessionEnd": Native("sessionEnd"),
        "userPromptSubmit": Native("userPromptSubmitted"),
        "preToolUse": Native("preToolUse"),
        "postToolUse": Native("postToolUse"),
        # The CLI reports a failed shell command as a successful tool call.
        "postToolUseFailure": Native("postToolUseFailure", "postToolUse"),
        "permissionRequest": Native("permissionRequest"),
        "subagentStart": Native("subagentStart"),
        "subagentStop": Native("subagentStop"),
        "preCompact": Native("preCompact"),
        "stop": Native("agentStop"),
        "notification": Native("notification"),
    }
    fields = {
        "sessionId": "sessionId",
        "toolName": "toolName",
        "toolInput": "toolArgs",
        "error": "error",
    }
    rewrite = {"modifiedArgs": "$input"}
    agent_tools = {"read": ("read", "search"), "edit": ("edit",), "shell": ("execute",)}

    def emit(self, plugin: Manifest) -> Iterator[EmittedFile]:
        yield json_file("plugin.json", self.metadata(plugin))
        yield json_file(".github/plugin/marketplace.json", self.build_marketplace(plugin, "./"))
        yield from self.emit_command_files(plugin)
        for agent in plugin.agents:
            fields = {**self.build_agent_fields(agent), "include-custom-instructions": True}
            yield markdown_file(f"agents/{agent.name}.agent.md", fields, agent.prompt)
        hooks = {
            event: [
                {
                    "type": "command",
                    "bash": self.build_hook_command("$PLUGIN_ROOT", event),
                    "timeoutSec": s,
                }
            ]
            for event, s in self.get_hook_timeouts(plugin).items()
        }
        if hooks:
            yield json_file("hooks.json", {"version": 1, "hooks": hooks})
        if servers := self.build_server_configs(plugin, "${PLUGIN_ROOT}"):
            yield json_file(".mcp.json", {"mcpServers": servers})

    def install(self, name: str, folder: Path) -> Sequence[Step]:
        return [
            Run(["copilot", "plugin", "marketplace", "add", str(folder)]),
            Run(["copilot", "plugin", "install", self.get_plugin_id(name)]),
        ]

    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        return [
            Run(["copilot", "plugin", "uninstall", self.get_plugin_id(name)]),
            Run(["copilot", "plugin", "marketplace", "remove", self.get_marketplace_name(name)]),
        ]

    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        installed_plugins = json.loads(ask("copilot", "plugin", "list", "--json"))
        return any(
            entry["marketplace"] == self.get_marketplace_name(name) for entry in installed_plugins
        )


plugin = CopilotPlugin(adapter)
