"""Load built-in, stack pack and project skills, which share one file format."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from aidokit_core import frontmatter
from aidokit_core.contract import EmittedFile, RoleName, SkillTemplate, Tier, VerbName
from aidokit_core.contract.base import SLUG_HINT, is_slug
from aidokit_core.errors import AidokitError
from aidokit_core.kit.source_text import find_key_line, read_text
from aidokit_core.kit.template import list_kit_files, read_kit_file

SKILLS_DIRECTORY = ".aido/skills"
# The limit of the Agent Skills format, above which a CLI may silently drop the skill.
_MAX_DESCRIPTION_LENGTH = 1024
_HEADER_KEYS = ("name", "description", "autoLoadTriggers", "preloadedBy", "required")
# Agent Skills keys that third-party skills may have. They are accepted and have no effect.
_IGNORED_KEYS = ("license", "compatibility", "metadata")


@cache
def load_base_skills(tier: Tier) -> tuple[SkillTemplate, ...]:
    """Load the built-in skills for `tier`; the starter tier has only the `required` ones."""
    skills = (
        load_skill(
            read_kit_file(f"skills/{name}"), id=name.removesuffix(".md"), source="core", path=name
        )
        for name in list_kit_files("skills")
    )
    return tuple(skill for skill in skills if skill.required or tier != "starter")


def load_skill(
    text: str,
    *,
    id: str,
    source: Literal["core", "stack-pack", "project"],
    source_pack_id: str | None = None,
    path: str = "",
) -> SkillTemplate:
    """Parse a skill from `text`, Markdown with a YAML header. `path` names the file in errors."""
    _check_id(id, "CONFIG_INVALID", path)
    header, body = frontmatter.split(text, path)
    if header_error := _find_header_error(header):
        key, message, hint = header_error
        line = find_key_line(text, [key])
        raise AidokitError("CONFIG_INVALID", message, hint, path=path, line=line)
    if not body.strip():
        hint = "Write the instructions below the header."
        raise AidokitError("CONFIG_INVALID", "the skill has no text", hint, path=path, line=1)
    return SkillTemplate(
        id=id,
        name=header.get("name") or id,
        description=" ".join(header["description"].split()),
        source=source,
        source_pack_id=source_pack_id,
        content=body.strip() + "\n",
        auto_load_triggers=_coerce_to_tuple(header.get("autoLoadTriggers")),
        preloaded_by=_coerce_to_tuple(header.get("preloadedBy")),
        required=bool(header.get("required")),
    )


def _coerce_to_tuple(value: Any) -> tuple[Any, ...]:
    return () if value is None else tuple(value) if isinstance(value, list) else (value,)


def _find_header_error(header: dict[str, Any]) -> tuple[str, str, str] | None:
    """Return the first invalid key of `header` with an error message and a hint, or None."""
    for key in header:
        if key not in _HEADER_KEYS + _IGNORED_KEYS:
            return str(key), f"unknown header key `{key}`", f"Use only {', '.join(_HEADER_KEYS)}."
    description = header.get("description")
    if not isinstance(description, str) or not description.strip():
        hint = "Open the file with three lines: `---`, `description: Use when ...` and `---`."
        return "description", "the skill has no description", hint
    if len(description) > _MAX_DESCRIPTION_LENGTH:
        message = f"the description is longer than {_MAX_DESCRIPTION_LENGTH} characters"
        return "description", message, "Say only when to use the skill; move the rest below."
    if not isinstance(header.get("name") or "", str):
        return "name", "`name` is not text", "Put it in quotes, or omit it."
    if not isinstance(header.get("required"), bool | None):
        return "required", "`required` is neither true nor false", "Write `true` or `false`."
    if not all(
        isinstance(t, str) and t.strip() for t in _coerce_to_tuple(header.get("autoLoadTriggers"))
    ):
        hint = 'Write a list of quoted globs, such as `["src/**"]`.'
        return "autoLoadTriggers", "a trigger is not text", hint
    for role in _coerce_to_tuple(header.get("preloadedBy")):
        if role not in get_args(RoleName):
            hint = f"Write a list in brackets, from: {', '.join(get_args(RoleName))}."
            return "preloadedBy", f"`{role}` is not a role", hint
    return None


def _check_id(skill_id: str, error_code: str, path: str = "") -> None:
    if not is_slug(skill_id):
        raise AidokitError(
            error_code, f"{skill_id!r} cannot be a skill's name", SLUG_HINT, path=path
        )
    # Several CLIs store verbs and skills in the same directory.
    if skill_id in get_args(VerbName):
        raise AidokitError(
            error_code, f"`{skill_id}` is the name of a verb", "Pick another name.", path=path
        )


def load_project_skills(root: Path) -> tuple[SkillTemplate, ...]:
    """Load the skills under `root`: `.aido/skills/NAME/SKILL.md` with resources, or `NAME.md`."""
    skills_directory = root / SKILLS_DIRECTORY
    skills: dict[str, SkillTemplate] = {}
    for entry in sorted(skills_directory.glob("[!.]*")):
        path = f"{SKILLS_DIRECTORY}/{entry.name}"
        if entry.is_dir():
            if not (files := _read_directory_files(entry, root)):
                continue
            skill = _load_directory_skill(entry.name, files)
        elif entry.suffix.lower() == ".md" and entry.stem.lower() != "readme":
            skill = load_skill(
                _read_project_file(entry, root), id=entry.stem, source="project", path=path
            )
        else:
            continue
        if skills.setdefault(skill.id, skill) is not skill:
            message = f"there are two skills named `{skill.id}`"
            raise AidokitError("CONFIG_INVALID", message, "Rename or remove one.", path=path)
    return tuple(skills[skill_id] for skill_id in sorted(skills))


def _load_directory_skill(skill_id: str, files: dict[str, str]) -> SkillTemplate:
    path = f"{SKILLS_DIRECTORY}/{skill_id}"
    if "SKILL.md" not in files:
        hint = "Name the skill's main file SKILL.md, in capitals."
        raise AidokitError("CONFIG_INVALID", "this directory has no SKILL.md", hint, path=path)
    skill = load_skill(
        files.pop("SKILL.md"), id=skill_id, source="project", path=f"{path}/SKILL.md"
    )
    return skill.model_copy(update={"resources": files})


def _read_directory_files(directory: Path, root: Path) -> dict[str, str]:
    files = {file.relative_to(directory).as_posix(): file for file in directory.rglob("*")}
    return {
        relative_path: _read_project_file(file, root)
        for relative_path, file in sorted(files.items())
        if file.is_file() and not re.search(r"(^|/)(\.|__pycache__/|Thumbs\.db$)|~$", relative_path)
    }


def _read_project_file(file: Path, root: Path) -> str:
    path = file.relative_to(root).as_posix()
    # The content is copied into committed files.
    if not file.resolve().is_relative_to(root.resolve()):
        hint = "Copy the file into the project, so that every clone has it."
        raise AidokitError("CONFIG_INVALID", "this links out of the project", hint, path=path)
    return read_text(file, path)


def emit_skill_template(name: str) -> EmittedFile:
    """Return a starter `SKILL.md` for a new project skill called `name`."""
    _check_id(name, "BAD_INVOCATION")
    content = read_kit_file("new-skill.md").replace("{{name}}", name)
    return EmittedFile(path=f"{SKILLS_DIRECTORY}/{name}/SKILL.md", content=content, kind="starter")
