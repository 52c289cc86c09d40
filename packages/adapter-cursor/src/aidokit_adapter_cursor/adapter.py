"""Emit the workflow files that Cursor reads."""

from collections.abc import Sequence
from typing import Any

from aidokit_adapter_cursor.dialect import TABLE
from aidokit_core.adapter import BaseAdapter, Layout, hook_command, read_manifest
from aidokit_core.contract import ConfigEntry, EmittedFile, MCPInstallSpec, ProjectContext

HOOKS_PATH = ".cursor/hooks.json"
HOOK_COMMAND = hook_command(
    "cursor",
    start="${CURSOR_PROJECT_DIR:-$PWD}",
    writes=("preToolUse Write", "preToolUse Delete"),
    notice={"additional_context": "$m"},
    refusal={"permission": "deny", "user_message": "$m", "agent_message": "$m"},
)


def build_hook_entry(event: str) -> dict[str, Any]:
    """Build the `hooks.json` entry that runs the watchdog for `event`."""
    tools_pattern = TABLE.build_tool_matcher(event)
    return {
        "command": HOOK_COMMAND,
        **({"matcher": f"^({tools_pattern})$"} if tools_pattern else {}),
        "timeout": 60,
    }


class CursorAdapter(BaseAdapter):
    """Adapter for Cursor."""

    manifest = read_manifest(__file__)
    layout = Layout(
        verbs=".cursor/commands/{}.md",
        arguments="(what the user typed after the command)",  # Cursor expands no placeholder
        roles=".cursor/agents/{}.md",
    )

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        hooks = (
            ConfigEntry(keys=("hooks", event), value=build_hook_entry(event), append=True)
            for event in TABLE.events
        )
        entries = (ConfigEntry(keys=("version",), value=1), *hooks)
        return [EmittedFile(path=HOOKS_PATH, kind="entries", entries=entries)]

    def build_mcp_server_config(self, spec: MCPInstallSpec) -> dict[str, Any]:
        """Build the server entry for `spec`, with variables in Cursor's `${env:NAME}` syntax."""
        config = super().build_mcp_server_config(spec)
        for key in config.keys() & {"env", "headers"}:
            config[key] = {name: text.replace("${", "${env:") for name, text in config[key].items()}
        return config

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        return (
            "Trust this workspace in Cursor. The hooks are untested in the real Cursor, "
            "so run `aidokit check` in CI as well.",
        )


adapter = CursorAdapter()
