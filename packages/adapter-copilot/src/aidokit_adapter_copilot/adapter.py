"""Emit the workflow files that GitHub Copilot CLI reads.

The CLI loads one skill and one role per name, and those in `.github/` take precedence, so it never
loads the copies that other adapters emit.
"""

from collections.abc import Sequence
from typing import Any

from aidokit_adapter_copilot import hooks
from aidokit_core.adapter import BaseAdapter, Layout, markdown_file, read_manifest
from aidokit_core.contract import EmittedFile, ProjectContext, RoleTemplate, SkillTemplate

TRUST_HINT = "Start `copilot` here, and trust the directory for future sessions when it asks."
# Read-only roles keep `edit` for their reports; the watchdog enforces each role's profile.
_ROLE_TOOLS = ("read", "search", "edit", "execute", "web", "skill")


class CopilotAdapter(BaseAdapter):
    """Adapter for GitHub Copilot CLI."""

    manifest = read_manifest(__file__)
    layout = Layout(
        # Verbs must be model-invocable: with -p, the CLI passes `/verb` to the model unexpanded.
        verbs=".github/skills/{}/SKILL.md",
        verb_header=("name", "description", "argument-hint"),
        roles=".github/agents/{}.agent.md",
        preloads_skills=True,
        personal_files=("/.github/copilot/settings.local.json",),
    )

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return [
            EmittedFile(path=hooks.HOOKS_PATH, content=hooks.render_hooks_file(), kind="generated")
        ]

    def role_header(self, role: RoleTemplate, ctx: ProjectContext) -> dict[str, Any]:
        tools = [*_ROLE_TOOLS, *(f"{server}/*" for server in role.mcp_servers)]
        return super().role_header(role, ctx) | {
            "tools": tools,
            "include-custom-instructions": True,
        }

    def emit_skills(
        self, ctx: ProjectContext, skills: Sequence[SkillTemplate]
    ) -> Sequence[EmittedFile]:
        files = list(super().emit_skills(ctx, skills))
        if "claude-code" in ctx.adapters:  # the CLI also loads that adapter's path rules
            return files
        for skill in skills:
            globs = [t for t in skill.auto_load_triggers if set(t) & set("*/.")]
            if globs:
                path = f".github/instructions/{skill.id}.instructions.md"
                rule_text = f"Use the `{skill.id}` skill before you change this file."
                files.append(markdown_file(path, {"applyTo": ",".join(globs)}, rule_text))
        return files

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        return (f"{TRUST_HINT} Until then it skips the hooks. Each teammate does this once.",)


adapter = CopilotAdapter()
