"""Convert the flat 1.0 skill files, which no CLI loads, to project skills for every CLI."""

import os
import re
from typing import Any

from aidokit_core import frontmatter, kit
from aidokit_core.errors import AidokitError
from aidokit_core.kit.skill_files import SKILLS_DIRECTORY
from aidokit_core.merge.text import is_text
from aidokit_core.migrations.context import MigrationContext
from aidokit_core.migrations.from_1_0 import edits
from aidokit_core.migrations.from_1_0.cli_directory import LegacyCliDirectory

_MAX_DESCRIPTION_LENGTH = 200


def migrate_skills(context: MigrationContext, cli_directory: LegacyCliDirectory) -> None:
    """Move the skill files of `cli_directory` to `SKILLS_DIRECTORY`.

    All are moved, because 1.0 skills cannot be distinguished from user-written ones.
    """
    tree, moved_count = context.tree, 0
    for path in cli_directory.list_files_in(cli_directory.layout.skill_folder):
        name, suffix = os.path.splitext(path.rpartition("/")[2].lower())
        text = tree.read_text(path)
        if (
            text is None
            or suffix != ".md"
            or name == "readme"
            or path in cli_directory.retired_paths
        ):
            continue
        if context.is_git_ignored(path):
            context.notes.append(
                f"{path}: git ignores it. To share it, move it to {SKILLS_DIRECTORY}/."
            )
            continue
        skill_id = "-".join(re.findall(r"[a-z0-9]+", name))
        new_path = f"{SKILLS_DIRECTORY}/{skill_id}.md"
        try:
            converted_text = _convert_skill(text, skill_id)
        except AidokitError as error:
            context.notes.append(f"{path}: it is not moved: {error}.")
            continue
        if (
            tree.read_text(new_path) not in (None, converted_text)
            or (tree.root / SKILLS_DIRECTORY / skill_id).exists()
        ):
            context.notes.append(f"{path}: it is not moved: another skill is named {skill_id}.")
            continue
        tree.write_file(new_path, converted_text)
        tree.write_file(path, None)
        moved_count += 1
    if moved_count:
        context.notes.append(
            f"{cli_directory.join_path(cli_directory.layout.skill_folder)}/: "
            f"the skills ({moved_count}) are yours now, in {SKILLS_DIRECTORY}/. "
            "Delete those that you do not want, and run `aidokit sync --apply`."
        )


def _convert_skill(text: str, skill_id: str) -> str:
    """Convert the skill `text` to 2.0, moving invalid header fields under `metadata`."""
    if not is_text(text):
        raise AidokitError("CONFIG_INVALID", "not UTF-8 text")
    legacy_header, body = edits.split_frontmatter(text)
    title = next((line.strip("# \t") for line in body.splitlines() if re.search(r"\w", line)), "")
    header: dict[str, Any] = {"description": title[:_MAX_DESCRIPTION_LENGTH] or skill_id}
    kit.load_skill(frontmatter.join(header, body), id=skill_id, source="project")
    invalid_fields = {}
    for key, value in legacy_header.items():
        try:
            candidate_text = frontmatter.join({**header, key: value}, body)
            kit.load_skill(candidate_text, id=skill_id, source="project")
            header[key] = value
        except AidokitError:
            invalid_fields[key] = value
    if invalid_fields:
        header["metadata"] = (
            {**invalid_fields, "metadata": header["metadata"]}
            if "metadata" in header
            else invalid_fields
        )
    return frontmatter.join(header, body)
