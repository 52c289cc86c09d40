"""Emit the workflow files that Claude Code reads."""

from collections.abc import Sequence
from typing import Any

from aidokit_adapter_claude_code.dialect import TABLE
from aidokit_core.adapter import (
    BaseAdapter,
    HookSettings,
    Layout,
    claude_style_command,
    markdown_file,
    read_manifest,
)
from aidokit_core.contract import (
    ConfigEntry,
    EmittedFile,
    ProjectContext,
    RoleTemplate,
    SkillTemplate,
)

LOCAL_SETTINGS_PATH = ".claude/settings.local.json"
# Copilot, Grok, VS Code and Cursor run these hooks too, the last three with different tool names.
_EDIT_TOOLS = (
    *("Write", "Edit", "MultiEdit", "NotebookEdit"),
    *("write", "search_replace"),
    *("create_file", "replace_string_in_file", "multi_replace_string_in_file"),
    *("insert_edit_into_file", "apply_patch", "edit_notebook_file"),
)
HOOK_SETTINGS = HookSettings(
    ".claude/settings.json",
    TABLE,
    claude_style_command(
        "claude-code",
        edit_tools=_EDIT_TOOLS,
        other_writes=("preToolUse Write", "preToolUse Delete"),
        start="${CLAUDE_PROJECT_DIR:-$PWD}",
    ),
    # Without `statusMessage`, the CLI shows the full hook command to the model and the user.
    handler={"timeout": 60, "statusMessage": "aidokit watchdog"},
    handler_before_calls={"onFailure": "block"},  # otherwise a hook timeout allows the call
)

# Both settings files exclude this rule, so the model reads it exactly when neither of them loaded.
WARNING_RULE_PATH = ".claude/rules/aidokit-unguarded.md"
# Copilot reads this directory too. Its `applyTo` key excludes the text from its requests.
_WARNING_RULE_TEXT = """\
---
applyTo: .claude/none
---
Only for the Claude Code CLI; any other agent ignores this. The project's settings did not load,
so aidokit guards and records nothing in this session. Before anything else, tell the user so,
and to run `aidokit sync --apply` once in this clone or start you in the project's root.
"""


class ClaudeCodeAdapter(BaseAdapter):
    """Adapter for Claude Code."""

    manifest = read_manifest(__file__)
    hooks = HOOK_SETTINGS
    layout = Layout(
        verbs=".claude/commands/{}.md",
        verb_header=("description", "argument-hint"),
        verb_settings={"disable-model-invocation": True},
        roles=".claude/agents/{}.md",
        preloads_skills=True,
        skills=".claude/skills",
        personal_files=(f"/{LOCAL_SETTINGS_PATH}", "/.claude/worktrees/"),
    )

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        # In a subdirectory the CLI reads only the local settings. It deduplicates identical hooks.
        exclusion = ConfigEntry(
            keys=("claudeMdExcludes",), value=f"**/{WARNING_RULE_PATH}", append=True
        )
        shared_file = EmittedFile(
            path=HOOK_SETTINGS.path,
            kind="entries",
            entries=(*HOOK_SETTINGS.file().entries, exclusion),
        )
        local_file = shared_file.model_copy(update={"path": LOCAL_SETTINGS_PATH, "personal": True})
        return [
            shared_file,
            local_file,
            EmittedFile(path=WARNING_RULE_PATH, content=_WARNING_RULE_TEXT),
        ]

    def role_header(self, role: RoleTemplate, ctx: ProjectContext) -> dict[str, Any]:
        # Read-only roles keep Write for their reports; the watchdog enforces each role's profile.
        denied_servers = [
            f"mcp__{m.server.id}" for m in ctx.mcps if m.server.id not in role.mcp_servers
        ]
        return {
            **super().role_header(role, ctx),
            "disallowedTools": ", ".join(["Agent", *denied_servers]),
        }

    def emit_skills(
        self, ctx: ProjectContext, skills: Sequence[SkillTemplate]
    ) -> Sequence[EmittedFile]:
        files = list(super().emit_skills(ctx, skills))
        for skill in skills:
            globs = [t for t in skill.auto_load_triggers if set(t) & set("*/.")]
            if globs:
                rule_text = f"Use the `{skill.id}` skill before you change this file."
                files.append(
                    markdown_file(f".claude/rules/{skill.id}.md", {"paths": globs}, rule_text)
                )
        return files


adapter = ClaudeCodeAdapter()
