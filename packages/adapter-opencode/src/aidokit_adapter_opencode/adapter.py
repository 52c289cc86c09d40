"""Emit the workflow files that OpenCode reads."""

from collections.abc import Sequence
from typing import Any

from aidokit_core.adapter import BaseAdapter, Layout, plugin_file, read_manifest
from aidokit_core.contract import (
    ConfigEntry,
    EmittedFile,
    MCPInstallSpec,
    ProjectContext,
    RoleTemplate,
)

PLUGIN_PATH = ".opencode/plugins/aidokit.ts"
SETTINGS_PATH = ".opencode/opencode.json"
_SCHEMA_ENTRY = ConfigEntry(keys=("$schema",), value="https://opencode.ai/config.json")


class OpenCodeAdapter(BaseAdapter):
    """Adapter for OpenCode, which calls the watchdog from a TypeScript plugin."""

    manifest = read_manifest(__file__)
    layout = Layout(verbs=".opencode/commands/{}.md", roles=".opencode/agents/{}.md")
    mcp_table = "mcp"

    def build_plugin_file(self) -> EmittedFile:
        return plugin_file(self.manifest.name, PLUGIN_PATH, __package__)

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        # OpenCode would otherwise rewrite the MCP settings file to add `$schema`.
        schema = EmittedFile(path=SETTINGS_PATH, kind="entries", entries=(_SCHEMA_ENTRY,))
        return [self.build_plugin_file(), schema] if ctx.mcps else [self.build_plugin_file()]

    def role_header(self, role: RoleTemplate, ctx: ProjectContext) -> dict[str, Any]:
        # The watchdog enforces paths, because OpenCode's patterns match nothing outside git.
        denied_servers = [m.server.id for m in ctx.mcps if m.server.id not in role.mcp_servers]
        permissions = {f"{server}_*": "deny" for server in denied_servers}
        return {
            "description": role.description,
            "mode": "subagent",
            "permission": permissions or None,
        }

    def build_mcp_server_config(self, spec: MCPInstallSpec) -> dict[str, Any]:
        if spec.url is not None:
            token_variable = spec.bearer_token_env
            auth_fields = {
                "headers": {"Authorization": f"Bearer {{env:{token_variable}}}"},
                "oauth": False,
            }
            return {"type": "remote", "url": spec.url, **(auth_fields if token_variable else {})}
        env = {"environment": {name: f"{{env:{name}}}" for name in spec.env}} if spec.env else {}
        return {"type": "local", "command": [spec.command, *spec.args], **env}


adapter = OpenCodeAdapter()
