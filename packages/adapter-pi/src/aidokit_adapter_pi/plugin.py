"""Build and install plugins for Pi, as packages with one extension."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from aidokit_adapter_pi.adapter import adapter
from aidokit_core.contract import EmittedFile
from aidokit_core.plugins import Manifest, Native, PluginTarget, Run, Step, entry_file, json_file


class PiPlugin(PluginTarget):
    """Plugin target for Pi."""

    events = {
        "sessionStart": Native("session_start"),
        "sessionEnd": Native("session_shutdown"),
        "userPromptSubmit": Native("input"),
        "preToolUse": Native("tool_call"),
        "postToolUse": Native("tool_result"),
        "postToolUseFailure": Native("tool_result"),
        "preCompact": Native("session_before_compact"),
        "postCompact": Native("session_compact"),
        "stop": Native("agent_before_settle"),
    }
    fields = {"sessionId": "session", "toolName": "tool", "toolInput": "input", "error": "error"}
    rewrite = {"input": "$input"}
    lacks = {"agents": "the CLI has no subagents"}

    def emit(self, plugin: Manifest) -> Iterator[EmittedFile]:
        paths = {name: [f"./{name}"] for name in ("extensions", "skills", "prompts", "themes")}
        yield json_file("package.json", {**self.metadata(plugin), "type": "module", "pi": paths})
        yield entry_file(plugin, f"extensions/{plugin.name}", __package__)
        yield json_file(
            "mcp.json", self.build_server_configs(plugin, "${PLUGIN_ROOT}", serves_tools=False)
        )
        yield from self.emit_command_files(plugin, "prompts")

    def install(self, name: str, folder: Path) -> Sequence[Step]:
        return [Run(["pi", "install", str(folder)])]

    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        return [Run(["pi", "remove", str(folder)])]

    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        return str(folder) in map(str.strip, ask("pi", "list").splitlines())


plugin = PiPlugin(adapter)
