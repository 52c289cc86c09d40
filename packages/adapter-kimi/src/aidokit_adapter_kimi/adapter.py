"""Emit the workflow files that Kimi Code reads."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from aidokit_adapter_kimi import hooks
from aidokit_adapter_kimi.dialect import STATUS_QUERY_COMMAND
from aidokit_adapter_kimi.registration import HookRegistration
from aidokit_adapter_kimi.user_hook import get_kimi_home
from aidokit_core import kit
from aidokit_core.adapter import BaseAdapter, Layout, read_manifest
from aidokit_core.contract import (
    EmittedFile,
    MCPInstallSpec,
    ProjectContext,
    RoleTemplate,
    VerbTemplate,
)
from aidokit_core.errors import AidokitError


class KimiAdapter(BaseAdapter):
    """Adapter for Kimi Code, whose hooks are registered in the user's config."""

    manifest = read_manifest(__file__)
    layout = Layout(
        # The model may invoke verbs, as headless runs do not expand them. That is not an approval.
        verbs=".kimi-code/skills/{}/SKILL.md",
        verb_header=("name", "description"),
        roles=".kimi-code/agents/{}.md",
        placeholder="${",
    )

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return ()  # the CLI reads no hooks from a project: see `manual_steps`

    def emit_verbs(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        user_only_layout = replace(self.layout, verb_settings={"disable-model-invocation": True})
        files = [self.layout.verb_file(_prepend_status_query(verb)) for verb in kit.verbs(ctx)]
        return [*files, user_only_layout.verb_file(kit.approve_verb(ctx))]

    def role_header(self, role: RoleTemplate, ctx: ProjectContext) -> dict[str, Any]:
        denied_tools = [
            f"mcp__{m.server.id}__*" for m in ctx.mcps if m.server.id not in role.mcp_servers
        ]
        return super().role_header(role, ctx) | {
            "disallowedTools": ["Agent", "AgentSwarm", *denied_tools]
        }

    def role_prompt(self, role: RoleTemplate, ctx: ProjectContext) -> str:
        # Without the base prompt a role would see neither the rules nor the list of skills.
        return "${base_prompt}\n\n" + super().role_prompt(role, ctx)

    def build_mcp_server_config(self, spec: MCPInstallSpec) -> dict[str, Any]:
        if spec.url is not None:
            token_variable = spec.bearer_token_env
            return {
                "url": spec.url,
                **({"bearerTokenEnvVar": token_variable} if token_variable else {}),
            }
        # A server inherits the CLI's environment, and `env` could only hold the secret itself.
        return {"command": spec.command, "args": list(spec.args)}

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        command = hooks.format_setup_command("enable")
        return (
            f"Kimi Code is unguarded until you run `{command}` in the project. "
            "That adds a hook to your Kimi config; `disable` removes it.",
        )

    def get_steps_to_repeat(self, ctx: ProjectContext, changed: Collection[str]) -> Sequence[str]:
        try:
            managed_hooks = list(
                filter(hooks.is_managed_hook, HookRegistration(Path(get_kimi_home())).read_hooks())
            )
        except AidokitError:
            return []  # `doctor` reports the error in the user's config
        command = hooks.format_setup_command("enable")
        step = f"Your Kimi Code hook is out of date. Run `{command}` in the project."
        return (
            [step]
            if managed_hooks
            and any(entry not in managed_hooks for entry in hooks.build_hook_entries())
            else []
        )


def _prepend_status_query(verb: VerbTemplate) -> VerbTemplate:
    """Prepend the `STATUS_QUERY_COMMAND` instruction if `verb` is `implement-task`."""
    if verb.name != "implement-task":
        return verb
    preamble = resources.files(__package__).joinpath("roll-call.md").read_text("utf-8")
    content = f"{preamble.replace('{{command}}', STATUS_QUERY_COMMAND)}\n{verb.content}"
    return verb.model_copy(update={"content": content})


adapter = KimiAdapter()
