"""The workflow in the files that the CLI reads."""

from collections.abc import Sequence
from pathlib import Path

from aidokit_core import frontmatter, kit
from aidokit_core.adapter import BaseAdapter, hook_command, markdown_file, skill_files
from aidokit_core.contract import (
    AdapterManifest,
    ConfigEntry,
    EmittedFile,
    ProjectContext,
    SkillTemplate,
)

from .dialect import EVENTS

FOLDER = ".contract-2"
SETTINGS = f"{FOLDER}/settings.json"
# With no watchdog to run, this line answers by itself: `refusal` to a payload that holds the
# words of one of `writes`, and `notice` to any other.
HOOK = hook_command(
    "contract-2",
    writes=("before_tool write", "before_tool edit"),
    notice={"notice": "$m"},
    refusal={"decision": "deny", "reason": "$m"},
)
_HEADER, _ = frontmatter.split(Path(__file__).with_name("adapter.md").read_text("utf-8"))


class CliAdapter(BaseAdapter):
    manifest = AdapterManifest.model_validate(_HEADER)

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        entries = tuple(
            ConfigEntry(keys=("hooks", event), value={"command": HOOK}, append=True)
            for event in EVENTS
        )
        return [EmittedFile(path=SETTINGS, kind="entries", entries=entries)]

    def emit_verbs(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return [
            markdown_file(
                f"{FOLDER}/commands/{verb.name}.md",
                {"description": verb.description},
                verb.with_arguments("$ARGUMENTS"),
            )
            for verb in kit.verbs(ctx)
        ]

    def emit_roles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return [
            markdown_file(
                f"{FOLDER}/agents/{role.name}.md",
                {"name": role.name, "description": role.description},
                kit.with_skills(role, ctx),
            )
            for role in kit.roles(ctx)
        ]

    def emit_skills(
        self, ctx: ProjectContext, skills: Sequence[SkillTemplate]
    ) -> Sequence[EmittedFile]:
        return skill_files(f"{FOLDER}/skills", skills)


adapter = CliAdapter()
