"""Build and install plugins as Gemini CLI extensions."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import tomlkit

from aidokit_adapter_gemini.adapter import adapter
from aidokit_core.adapter import markdown_file
from aidokit_core.contract import EmittedFile
from aidokit_core.plugins import Manifest, Native, PluginTarget, Run, Step, json_file


class GeminiPlugin(PluginTarget):
    """Plugin target for Gemini CLI."""

    events = {
        # Context from SessionStart would keep a headless command from expanding.
        "sessionStart": Native("SessionStart", ignores=["additionalContext"]),
        "sessionEnd": Native("SessionEnd"),
        "userPromptSubmit": Native("BeforeAgent"),
        "preToolUse": Native("BeforeTool", ignores=["additionalContext"]),
        "postToolUse": Native("AfterTool"),
        "postToolUseFailure": Native("AfterTool"),
        "subagentStart": Native("BeforeTool", ignores=["additionalContext"]),
        "subagentStop": Native("AfterTool", ignores=["block"]),
        "preCompact": Native("PreCompress", gap="it fires before every request to the model"),
        "stop": Native("AfterAgent"),
        "notification": Native("Notification"),
    }
    fields = {**PluginTarget.fields, "error": "tool_response.error"}
    rewrite = {"hookSpecificOutput": {"tool_input": "$input"}}
    # An agent whose prompt contains `${name}` does not start.
    prompt_syntax = {"commands": r"[!@](?=\{)", "agents": r"\$(?=\{\w+\})"}
    agent_tools = {
        "read": ("read_file", "list_directory", "glob", "grep_search"),
        "edit": ("write_file", "replace"),
        "shell": ("run_shell_command",),
    }

    def emit(self, plugin: Manifest) -> Iterator[EmittedFile]:
        metadata = {
            "name": plugin.name,
            "version": plugin.version,
            "description": plugin.description,
        }
        servers = self.build_server_configs(plugin, "${extensionPath}")
        yield json_file("gemini-extension.json", {**metadata, "mcpServers": servers})
        for command in plugin.commands:
            fields = {"description": command.description}
            text = tomlkit.dumps({**fields, "prompt": command.with_arguments("{{args}}")})
            yield EmittedFile(path=f"commands/{command.name}.toml", content=text)
        for agent in plugin.agents:
            yield markdown_file(
                f"agents/{agent.name}.md", self.build_agent_fields(agent), agent.prompt
            )
        # The CLI would substitute the path without quoting. It leaves `${name-}` to the shell.
        hooks = self.build_hook_groups(plugin, "${PLUGIN_ROOT-}")
        for [group] in hooks.values():
            [hook] = group["hooks"]
            hook |= {"name": plugin.name, "env": {"PLUGIN_ROOT": "${extensionPath}"}}
            hook["timeout"] *= 1000
        if hooks:
            yield json_file("hooks/hooks.json", {"hooks": hooks})

    def install(self, name: str, folder: Path) -> Sequence[Step]:
        # The user has already confirmed. Trust applies only to this command, run in `folder`.
        argv = ["gemini", "extensions", "install", str(folder), "--consent", "--skip-settings"]
        return [Run(argv, {"GEMINI_CLI_TRUST_WORKSPACE": "true"})]

    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        return [Run(["gemini", "extensions", "uninstall", name], only_if_listed=True)]

    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        extensions = json.loads(ask("gemini", "extensions", "list", "--output-format", "json"))
        return any(
            entry.get("installMetadata", {}).get("source") == str(folder) for entry in extensions
        )


plugin = GeminiPlugin(adapter)
