"""Build and install plugins for OpenCode, as packages whose code extends the settings."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from aidokit_adapter_opencode.adapter import adapter
from aidokit_core.adapter import home_folder, read_config
from aidokit_core.contract import EmittedFile
from aidokit_core.plugins import (
    Agent,
    ListEdit,
    Manifest,
    Native,
    PluginTarget,
    Run,
    Step,
    entry_file,
    json_file,
)


class OpenCodePlugin(PluginTarget):
    """Plugin target for OpenCode."""

    events = {
        "sessionStart": Native("session.start"),
        "sessionEnd": Native("dispose"),
        "userPromptSubmit": Native("chat.message"),
        "preToolUse": Native("tool.execute.before"),
        "postToolUse": Native("tool.execute.after"),
        "postToolUseFailure": Native("tool.execute.after"),
        "permissionRequest": Native("permission.asked"),
        "subagentStart": Native("subagent.start"),
        "subagentStop": Native("subagent.idle", ignores=["block"]),
        "preCompact": Native("experimental.session.compacting"),
        "postCompact": Native("session.compacted"),
        "stop": Native("session.idle", ignores=["block"]),
        "stopFailure": Native("session.error"),
    }
    fields = {"sessionId": "session", "toolName": "tool", "toolInput": "input", "error": "error"}
    rewrite = {"input": "$input"}
    prompt_syntax = {"skills": "!(?=`)", "commands": "!(?=`)"}
    agent_tools = {"read": ("read", "glob", "grep", "list"), "edit": ("edit",), "shell": ("bash",)}

    def emit(self, plugin: Manifest) -> Iterator[EmittedFile]:
        entry = entry_file(plugin, "src/server", __package__)
        exports = {"type": "module", "exports": {"./server": f"./{entry.path}"}}
        commands = {
            c.name: {"description": c.description, "template": c.with_arguments("$ARGUMENTS")}
            for c in plugin.commands
        }
        agents = {agent.name: self._build_agent_config(agent) for agent in plugin.agents}
        yield entry
        yield json_file("package.json", self.metadata(plugin) | exports)
        yield json_file("prompts.json", {"command": commands, "agent": agents})
        yield json_file(
            "mcp.json", self.build_server_configs(plugin, "${PLUGIN_ROOT}", serves_tools=False)
        )

    def _build_agent_config(self, agent: Agent) -> dict[str, Any]:
        # Denials only: an "allow" would override the user's "ask" and "deny" settings.
        allowed_tools = self.build_agent_fields(agent)["tools"]
        all_tools = [*(t for tools in self.agent_tools.values() for t in tools), *_UNMAPPED_TOOLS]
        permissions = {
            name: "deny" for name in all_tools if allowed_tools and name not in allowed_tools
        }
        fields = {"description": agent.description, "prompt": agent.prompt}
        return {**fields, "mode": "subagent", "permission": permissions}

    def install(self, name: str, folder: Path) -> Sequence[Step]:
        return [Run(["opencode", "plugin", str(folder), "--global"])]

    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        """Return the edits that remove `folder` from the user's settings files.

        The CLI has no command to remove or list plugins.
        """
        return [
            ListEdit(file, "plugin", lambda entry: entry == str(folder))
            for file in _find_settings_with_plugin(folder)
        ]

    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        return bool(_find_settings_with_plugin(folder))


_UNMAPPED_TOOLS = ("task", "skill", "webfetch", "websearch")


def _find_settings_with_plugin(directory: Path) -> list[Path]:
    home = home_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    files = (home / name for name in ("opencode.jsonc", "opencode.json", "config.json"))
    return [file for file in files if str(directory) in (read_config(file).get("plugin") or ())]


plugin = OpenCodePlugin(adapter)
