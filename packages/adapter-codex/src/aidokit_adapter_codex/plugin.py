"""Build and install plugins for Codex."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from aidokit_adapter_codex.adapter import EXPLICIT_INVOCATION_POLICY, adapter
from aidokit_core.adapter import markdown_file
from aidokit_core.contract import EmittedFile
from aidokit_core.plugins import Manifest, Native, PluginTarget, Run, Step, json_file


class CodexPlugin(PluginTarget):
    """Plugin target for Codex."""

    events = {
        "sessionStart": Native("SessionStart"),
        "sessionEnd": Native("SessionEnd"),
        "userPromptSubmit": Native("UserPromptSubmit"),
        "preToolUse": Native("PreToolUse"),
        "postToolUse": Native("PostToolUse"),
        "postToolUseFailure": Native("PostToolUse", gap="it fires only for a shell command"),
        "permissionRequest": Native("PermissionRequest"),
        "subagentStart": Native("SubagentStart"),
        "subagentStop": Native("SubagentStop"),
        "preCompact": Native("PreCompact"),
        "postCompact": Native("PostCompact"),
        "stop": Native("Stop"),
    }
    rewrite = {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "allow",
            "updatedInput": "$input",
        }
    }
    lacks = {"agents": "the CLI loads none from a plugin"}
    after_install = "Start `codex` and trust the plugin's hooks. Until then it skips them."

    def emit(self, plugin: Manifest) -> Iterator[EmittedFile]:
        yield json_file(".codex-plugin/plugin.json", self.metadata(plugin))
        marketplace = self.build_marketplace(plugin, {"source": "local", "path": "./"})
        yield json_file(".agents/plugins/marketplace.json", marketplace)
        # Codex has no commands, so each is emitted as a skill. Its arguments remain in the message.
        for command in plugin.commands:
            skill_directory = f"skills/{command.name}"
            fields = {"name": command.name, "description": command.description}
            yield markdown_file(f"{skill_directory}/SKILL.md", fields, command.with_arguments(""))
            yield EmittedFile(
                path=f"{skill_directory}/agents/openai.yaml", content=EXPLICIT_INVOCATION_POLICY
            )
        if hooks := self.build_hook_groups(plugin, "$PLUGIN_ROOT"):
            yield json_file("hooks/hooks.json", {"hooks": hooks})
        # No variable expands to the plugin directory here, so it is each server's `cwd`.
        servers = self.build_server_configs(plugin, ".", cwd=".")
        for server in servers.values():
            if "command" in server:
                server["env_vars"] = [*server.get("env_vars", ()), "PWD"]
        if servers:
            yield json_file(".mcp.json", {"mcpServers": servers})

    def install(self, name: str, folder: Path) -> Sequence[Step]:
        return [
            Run(["codex", "plugin", "marketplace", "add", str(folder)]),
            Run(["codex", "plugin", "add", self.get_plugin_id(name)]),
        ]

    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        return [
            Run(["codex", "plugin", "remove", self.get_plugin_id(name)]),
            Run(["codex", "plugin", "marketplace", "remove", self.get_marketplace_name(name)]),
        ]

    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        listing = json.loads(
            ask("codex", "plugin", "list", "--json", "-m", self.get_marketplace_name(name))
        )
        return any(entry["name"] == name for entry in listing["installed"])


plugin = CodexPlugin(adapter)
