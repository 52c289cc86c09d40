"""Build and install plugins for Kimi Code.

The CLI installs plugins only through its `/plugins` dialog, so this module edits the list of
installed plugins directly.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from aidokit_adapter_kimi.adapter import adapter
from aidokit_adapter_kimi.user_hook import get_kimi_home
from aidokit_core.adapter import markdown_file, read_config
from aidokit_core.contract import EmittedFile
from aidokit_core.errors import AidokitError
from aidokit_core.plugins import ListEdit, Manifest, Native, PluginTarget, Step, json_file

_MAX_TIMEOUT_SECONDS = 600


class KimiPlugin(PluginTarget):
    """Plugin target for Kimi Code."""

    events = {
        "sessionStart": Native("SessionStart", ignores=["additionalContext"]),
        "sessionEnd": Native("SessionEnd", gap="it does not fire after a headless run"),
        "userPromptSubmit": Native("UserPromptSubmit"),
        "preToolUse": Native("PreToolUse", ignores=["additionalContext", "modifiedInput"]),
        "postToolUse": Native("PostToolUse", ignores=["additionalContext"]),
        "postToolUseFailure": Native(
            "PostToolUseFailure", ignores=["additionalContext"], gap="a refused call fires it too"
        ),
        "permissionRequest": Native("PermissionRequest"),
        "subagentStart": Native("SubagentStart", ignores=["additionalContext"]),
        "subagentStop": Native("SubagentStop", ignores=["block"]),
        "preCompact": Native("PreCompact"),
        "postCompact": Native("PostCompact"),
        "stop": Native("Stop", gap="it does not fire in a headless run"),
        "stopFailure": Native("StopFailure"),
        "notification": Native("Notification"),
    }
    agent_tools = {"read": ("Read", "Grep", "Glob"), "edit": ("Write", "Edit"), "shell": ("Bash",)}

    def emit(self, plugin: Manifest) -> Iterator[EmittedFile]:
        hooks = [
            {
                "event": event,
                "command": self.build_hook_command("$KIMI_PLUGIN_ROOT", event),
                "timeout": min(seconds, _MAX_TIMEOUT_SECONDS),
            }
            for event, seconds in self.get_hook_timeouts(plugin).items()
        ]
        paths = {name: f"./{name}/" for name in ("skills", "commands") if getattr(plugin, name)}
        # A server starts in the plugin's directory.
        components = {**paths, "hooks": hooks, "mcpServers": self.build_server_configs(plugin, ".")}
        yield json_file("kimi.plugin.json", self.metadata(plugin) | components)
        yield from self.emit_command_files(plugin)
        for agent in plugin.agents:
            body = f"${{base_prompt}}\n\n{agent.prompt}"
            yield markdown_file(f"agents/{agent.name}.md", self.build_agent_fields(agent), body)

    def install(self, name: str, folder: Path) -> Sequence[Step]:
        if any(
            entry.get("id") == name and entry.get("root") != str(folder)
            for entry in _read_installed_plugins()
        ):
            message = f"Kimi Code has another plugin named {name}"
            raise AidokitError("PLUGIN_INSTALL_FAILED", message, "Remove it with /plugins first.")
        return [
            _build_plugin_list_edit(
                folder, {"id": name, "root": str(folder), "source": "local-path"}
            )
        ]

    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        return [_build_plugin_list_edit(folder, None)]

    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        return any(entry.get("root") == str(folder) for entry in _read_installed_plugins())


def _get_plugin_list_path() -> Path:
    return Path(get_kimi_home(), "plugins/installed.json")


def _read_installed_plugins() -> list[dict[str, Any]]:
    return [
        e for e in read_config(_get_plugin_list_path()).get("plugins") or () if isinstance(e, dict)
    ]


def _build_plugin_list_edit(directory: Path, record: dict[str, Any] | None) -> ListEdit:
    """Build the edit that replaces the entry for `directory` with `record`, or removes it."""
    return ListEdit(
        _get_plugin_list_path(),
        "plugins",
        drop=lambda entry: isinstance(entry, dict) and entry.get("root") == str(directory),
        add=record and {**record, "enabled": True},
        new_file='{\n  "version": 1,\n  "plugins": []\n}\n',
    )


plugin = KimiPlugin(adapter)
