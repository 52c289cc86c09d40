"""Emit the workflow files that Pi reads."""

from collections.abc import Sequence
from typing import Any

from aidokit_core import kit
from aidokit_core.adapter import BaseAdapter, Layout, plugin_file, read_manifest
from aidokit_core.contract import (
    EmittedFile,
    MCPInstallSpec,
    ProjectContext,
)

EXTENSION_PATH = ".pi/extensions/aidokit.ts"


class PiAdapter(BaseAdapter):
    """Adapter for Pi, which calls the watchdog from a TypeScript extension."""

    manifest = read_manifest(__file__)
    layout = Layout(verbs=".pi/prompts/{}.md", verb_header=("description", "argument-hint"))

    def build_plugin_file(self) -> EmittedFile:
        return plugin_file(self.manifest.name, EXTENSION_PATH, __package__)

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return [self.build_plugin_file()]

    def emit_roles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        # aidokit's extension, not Pi, reads this directory.
        return [
            EmittedFile(path=f".pi/roles/{role.name}.md", content=kit.with_skills(role, ctx))
            for role in kit.roles(ctx)
        ]

    def build_mcp_server_config(self, spec: MCPInstallSpec) -> dict[str, Any]:
        # Otherwise the model can call the tools only from a script.
        return {**super().build_mcp_server_config(spec), "exposure": "direct"}

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        return (
            "Start `pi` here and trust the project when it asks; until then Pi is not guarded. "
            "Always start it in this directory: in a subdirectory it loads no hooks.",
        )


adapter = PiAdapter()
