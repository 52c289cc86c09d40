"""The paths and file formats of a CLI's verbs, roles and skills."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from aidokit_core import frontmatter
from aidokit_core.contract import EmittedFile, SkillTemplate, VerbTemplate


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The paths of a CLI's prompt files. In a path, `{}` is the verb's or role's name."""

    verbs: str
    roles: str | None = None
    """The path template for roles, or None for a CLI that has no subagents."""
    skills: str = ".agents/skills"
    """The directory that contains each skill as `NAME/SKILL.md`."""
    verb_header: Sequence[Literal["name", "description", "argument-hint"]] = ("description",)
    """The verb fields to write to the YAML front matter."""
    verb_settings: Mapping[str, object] = field(default_factory=dict)
    """Additional front matter fields, identical for every verb."""
    arguments: str = "$ARGUMENTS"
    """The placeholder that the CLI replaces with a verb's arguments."""
    preloads_skills: bool = False
    """Whether a role's front matter can list `skills`. If not, they are inlined in its prompt."""
    placeholder: str | None = None
    """Text that the CLI would try to substitute in a role's prompt; see `kit.with_skills`."""
    personal_files: Sequence[str] = ()
    """Patterns for `.gitignore`, anchored to the project's root."""

    def verb_file(self, verb: VerbTemplate) -> EmittedFile:
        """Render `verb` as a Markdown file with YAML front matter."""
        verb_fields = {
            "name": verb.name,
            "description": verb.description,
            "argument-hint": verb.argument_hint,
        }
        header: dict[str, object] = {key: verb_fields[key] for key in self.verb_header}
        header.update(self.verb_settings)
        return markdown_file(
            self.verbs.format(verb.name), header, verb.with_arguments(self.arguments)
        )


def markdown_file(path: str, fields: Mapping[str, Any], body: str) -> EmittedFile:
    """Return a file at `path` with the non-empty `fields` as YAML front matter, then `body`."""
    return EmittedFile(path=path, content=frontmatter.join(fields, body))


def skill_files(folder: str, skills: Iterable[SkillTemplate]) -> list[EmittedFile]:
    """Return `NAME/SKILL.md` and the resource files under `folder` for each of `skills`.

    The output is identical for every adapter, so that adapters can share a directory.
    """
    files = []
    for skill in skills:
        metadata = {
            "source": ":".join(filter(None, (skill.source, skill.source_pack_id))),
            "autoLoadTriggers": " ".join(skill.auto_load_triggers),
            "preloadedBy": " ".join(skill.preloaded_by),
        }
        fields = {
            "name": skill.id,
            "description": skill.description,
            "metadata": {key: value for key, value in metadata.items() if value},
        }
        files.append(markdown_file(f"{folder}/{skill.id}/SKILL.md", fields, skill.content))
        files += [
            EmittedFile(path=f"{folder}/{skill.id}/{name}", content=text)
            for name, text in skill.resources.items()
        ]
    return files
