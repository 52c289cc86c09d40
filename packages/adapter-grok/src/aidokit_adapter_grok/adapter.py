"""Emit the workflow files that Grok Build reads."""

from collections.abc import Sequence

from aidokit_adapter_grok.dialect import TABLE
from aidokit_core import kit
from aidokit_core.adapter import (
    BaseAdapter,
    HookSettings,
    Layout,
    claude_style_command,
    read_manifest,
)
from aidokit_core.contract import EmittedFile, ProjectContext

TRUST_HINT = "Start `grok --trust` here once."
HOOK_SETTINGS = HookSettings(
    ".grok/hooks/aidokit.json",
    TABLE,
    claude_style_command(
        "grok", edit_tools=("write", "search_replace"), start="${GROK_WORKSPACE_ROOT:-$PWD}"
    ),
)


class GrokAdapter(BaseAdapter):
    """Adapter for Grok Build."""

    manifest = read_manifest(__file__)
    hooks = HOOK_SETTINGS
    mcp_table = "mcp_servers"
    layout = Layout(
        verbs=".grok/commands/{}.md",
        verb_header=("description", "argument-hint"),
        verb_settings={"disable-model-invocation": True},
        roles=".grok/agents/{}.md",
    )

    def emit_roles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        # The CLI describes neither the roles nor the `subagent_type` argument to the model.
        role_names = ", ".join(role.name for role in kit.roles(ctx))
        rule = (
            f"To start a role, give `spawn_subagent` its name as `subagent_type`: {role_names}.\n"
        )
        rule_files = (
            [EmittedFile(path=".grok/rules/aidokit-roles.md", content=rule)] if role_names else []
        )
        return [*super().emit_roles(ctx), *rule_files]

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        return (f"{TRUST_HINT} Until then it skips the hooks. Each teammate does this.",)


adapter = GrokAdapter()
