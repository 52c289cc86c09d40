"""Emit the workflow files that Gemini CLI reads."""

from collections.abc import Sequence
from typing import Any

from aidokit_adapter_gemini.dialect import TABLE, VERB_MARKER
from aidokit_core import kit
from aidokit_core.adapter import (
    BaseAdapter,
    HookSettings,
    Layout,
    hook_command,
    markdown_file,
    read_manifest,
)
from aidokit_core.contract import (
    ConfigEntry,
    EmittedFile,
    ProjectContext,
    RoleTemplate,
    SkillTemplate,
    VerbTemplate,
)

SETTINGS_PATH = ".gemini/settings.json"
_HOOK_COMMAND = hook_command(
    "gemini",
    writes=("BeforeTool write_file", "BeforeTool replace"),
    notice={"systemMessage": "$m"},
    refusal={"decision": "deny", "reason": "$m"},
)
HOOK_SETTINGS = HookSettings(
    SETTINGS_PATH,
    TABLE,
    _HOOK_COMMAND,
    {"name": "aidokit", "timeout": 60_000},  # milliseconds
)
# An unknown `${name}` in a role's prompt terminates the role.
_LAYOUT = Layout(verbs=".gemini/commands/{}.toml", roles=".gemini/agents/{}.md", placeholder="${")
# The CLI's default limits, 30 turns and 10 minutes, would stop a builder prematurely.
_ROLE_LIMITS = {"max_turns": 200, "timeout_mins": 60}
# Every request lists the project's files, and these would displace the user's files.
# The model cannot read an ignored file, so only files that it never needs are ignored.
_IGNORE_PATTERNS = """\
/.aido/watchdog/
/.aido/schemas/
/.aido/.gitattributes
/.aido/audit.jsonl
/.aido/conformance-snapshot.json
/.aido/lock.json
/.aido/state.json
/agent-artifacts/*/README.md
"""
_INDEX_SKILL_NAME = "aidokit-skills"


class GeminiAdapter(BaseAdapter):
    """Adapter for Gemini CLI."""

    manifest = read_manifest(__file__)
    layout = _LAYOUT

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        entries = HOOK_SETTINGS.file().entries
        if _needs_agents_md(ctx):
            entries += (
                ConfigEntry(keys=("context", "fileName"), value=["GEMINI.md", "AGENTS.md"]),
            )
        entries += tuple(
            ConfigEntry(keys=("skills", "disabled"), value=skill.id, append=True)
            for skill in _select_indexed_skills(ctx, ctx.skills)
        )
        prompt_patterns = "".join(
            f"/{f.path}\n" for f in (*self.emit_verbs(ctx), *self.emit_roles(ctx))
        )
        ignore_file = EmittedFile(
            path=".geminiignore", kind="block", content=_IGNORE_PATTERNS + prompt_patterns
        )
        if ctx.local:
            ignore_file = self._build_local_ignore_file(ctx, ignore_file.content)
            keys = ("context", "fileFiltering", "customIgnoreFilePaths")
            entries += (ConfigEntry(keys=keys, value=ignore_file.path, append=True),)
        return [EmittedFile(path=SETTINGS_PATH, kind="entries", entries=entries), ignore_file]

    def _build_local_ignore_file(self, ctx: ProjectContext, patterns: str) -> EmittedFile:
        """Build an ignore file that makes aidokit's files readable and then lists `patterns`.

        The CLI refuses to read git-ignored files, which in a local setup include all of aidokit's.
        The file is separate because the team may have committed `.geminiignore`.
        """
        skill_paths = (file.path for file in self.emit_skills(ctx, ctx.skills))
        negated_patterns = "".join(
            f"!/{path}\n" for path in (".aido/", "agent-artifacts/", *skill_paths)
        )
        return EmittedFile(path=".gemini/aidokit.ignore", content=negated_patterns + patterns)

    def emit_skills(
        self, ctx: ProjectContext, skills: Sequence[SkillTemplate]
    ) -> Sequence[EmittedFile]:
        indexed_skills = _select_indexed_skills(ctx, skills)
        return [
            *super().emit_skills(ctx, skills),
            *([_build_skill_index_file(indexed_skills)] if indexed_skills else []),
        ]

    def emit_verbs(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return [_build_command_file(verb) for verb in kit.verbs(ctx)]

    def role_header(self, role: RoleTemplate, ctx: ProjectContext) -> dict[str, Any]:
        # Without `tools` a role has every tool; the watchdog enforces its profile and servers.
        return super().role_header(role, ctx) | _ROLE_LIMITS

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        roles_clause = " and the new agents" if kit.roles(ctx) else ""
        return (
            f"Start `gemini` in the project's root, and trust the directory{roles_clause}. "
            "It runs no hook until then, and none when started in a subdirectory.",
        )


def _needs_agents_md(ctx: ProjectContext) -> bool:
    """Return whether the rules are in AGENTS.md and load only if the settings name that file."""
    return ctx.rules_paths.get("gemini") == "AGENTS.md" and "gemini" not in ctx.rules_imported_by


def _select_indexed_skills(
    ctx: ProjectContext, skills: Sequence[SkillTemplate]
) -> list[SkillTemplate]:
    """Return those of `skills` that go in the index skill instead of the CLI's skill list.

    Each listed skill adds about 280 bytes to every request. The starter tier has few skills and the
    strict tier has no budget. Required skills and project skills remain listed.
    """
    optional_skills = [
        skill for skill in skills if skill.source != "project" and not skill.required
    ]
    return optional_skills if ctx.tier == "standard" else []


def _build_skill_index_file(skills: Sequence[SkillTemplate]) -> EmittedFile:
    names = ", ".join(skill.id for skill in skills)
    fields = {"name": _INDEX_SKILL_NAME, "description": f"Use to open any of these skills: {names}"}
    lines = (
        f"- `{_LAYOUT.skills}/{skill.id}/SKILL.md`: {' '.join(skill.description.split())}"
        for skill in skills
    )
    body = "\n".join(["Read the file of each skill that fits your work, and follow it.\n", *lines])
    return markdown_file(f".gemini/skills/{_INDEX_SKILL_NAME}/SKILL.md", fields, body)


def _build_command_file(verb: VerbTemplate) -> EmittedFile:
    import tomlkit

    # The hook receives only the expanded prompt, and identifies the verb by this first line.
    prompt = f"{VERB_MARKER}{verb.name}\n\n{verb.with_arguments('{{args}}').strip()}\n"
    fields = {"description": verb.description, "prompt": tomlkit.string(prompt, multiline=True)}
    return EmittedFile(path=_LAYOUT.verbs.format(verb.name), content=tomlkit.dumps(fields))


adapter = GeminiAdapter()
