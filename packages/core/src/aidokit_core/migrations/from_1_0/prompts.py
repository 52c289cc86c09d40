"""Replace the 1.0 verbs, roles and formats with the current ones, and reapply user edits."""

from functools import partial
from typing import get_args

from aidokit_core import frontmatter
from aidokit_core.contract import RoleName
from aidokit_core.errors import AidokitError
from aidokit_core.merge.text import is_text
from aidokit_core.migrations.context import MigrationContext
from aidokit_core.migrations.from_1_0 import edits
from aidokit_core.migrations.from_1_0.cli_directory import LegacyCliDirectory, get_stem
from aidokit_core.migrations.layout import LegacyLayout

_ADDITIONS_HEADING = "\n## This project's additions\n\n"
_FORMAT_RENAMES = frozendict(
    {
        "test-report": "test-report",
        "change-summary": "change-summary",
        "maintenance-report": "maintenance-report",
        "blocker-report": "blocker",
        "task-brief": "task-brief",
    }
)
_SCHEMA_NAMES = (*_FORMAT_RENAMES, "blocker", "adapter-manifest", "stack-pack-manifest")
_ARTIFACT_DIRECTORIES = (
    "task-briefs change-summaries test-reports maintenance-reports blockers digests monitoring"
)


def replace_prompts(context: MigrationContext, cli_directory: LegacyCliDirectory) -> None:
    """Replace the 1.0 verb, role, format and schema files in `cli_directory`."""
    layout = cli_directory.layout
    for path in cli_directory.list_verb_files():
        _replace_file(context, path, layout.verb_file.format(get_stem(path)), layout)
    for path in cli_directory.list_files_in(*layout.role_folders, stems=get_args(RoleName)):
        _replace_file(context, path, layout.role_file.format(get_stem(path)), layout)
    for path in cli_directory.list_files_in(layout.style_folder, stems=_FORMAT_RENAMES):
        _replace_file(context, path, f".aido/formats/{_FORMAT_RENAMES[get_stem(path)]}.md", layout)
    for path in cli_directory.list_files_in(layout.schema_folder, stems=_SCHEMA_NAMES):
        if path.endswith(".json"):
            _replace_file(context, path, None, layout)


def replace_readmes(context: MigrationContext) -> None:
    """Delete the unedited 1.0 README files under `agent-artifacts/`."""
    for path in (f"agent-artifacts/{name}/README.md" for name in _ARTIFACT_DIRECTORIES.split()):
        is_present = (
            context.tree.find_real_path(path) == path and context.tree.read_text(path) is not None
        )
        if is_present and not edits.find_user_edits(context.tree, path):  # retain an edited file
            context.tree.write_file(path, None)
    context.notes.append(
        "Edits to 1.0's verbs, roles and formats are carried over where git shows them. One made "
        "before the file's first commit, or before a shallow clone's, is only in the backup."
    )


def _replace_file(
    context: MigrationContext, old_path: str, new_path: str | None, layout: LegacyLayout
) -> None:
    """Delete `old_path`, and schedule its user edits to be applied to `new_path`."""
    user_edits = edits.find_user_edits(context.tree, old_path)
    if user_edits and context.is_git_ignored(old_path):
        context.notes.append(f"{old_path}: git ignores it, so your edits are only in the backup.")
    elif user_edits:
        if new_path and not is_text(user_edits.added_text):
            raise AidokitError(
                "MIGRATION_FAILED", "not UTF-8 text", "Save it as UTF-8.", path=old_path
            )
        context.finalizers.append(
            partial(_apply_user_edits, context, old_path, new_path, user_edits, layout)
        )
    context.tree.write_file(old_path, None)


def _apply_user_edits(
    context: MigrationContext,
    old_path: str,
    new_path: str | None,
    user_edits: edits.UserEdits,
    layout: LegacyLayout,
) -> None:
    """Apply `user_edits` to the file at `new_path`.

    They are not recorded in the lock, so later syncs preserve them as user edits.
    """
    is_managed = any(
        change.path == context.tree.find_real_path(new_path or "")
        for change in context.tree.list_changes()
    )
    text = context.tree.read_text(new_path) if new_path and is_managed else None
    # Header fields are CLI-specific, so they are applied only if the path is unchanged.
    fields = user_edits.header_fields if old_path == new_path else {}
    if new_path is None or text is None or not (fields or user_edits.added_text):
        context.notes.append(f"{old_path}: your edits have no equivalent in 2.0. See the backup.")
        return
    if fields:
        header, body = frontmatter.split(text)
        text = frontmatter.join({**header, **fields}, body)
    if user_edits.added_text:
        text = layout.amended(new_path, text, f"{_ADDITIONS_HEADING}{user_edits.added_text}\n")
    context.tree.write_file(new_path, text)
    omitted_suffix = (
        f", except {', '.join(map(str, user_edits.header_fields))}"
        if user_edits.header_fields != fields
        else ""
    )
    destination = "its new version" if old_path == new_path else new_path
    context.notes.append(f"{old_path}: what you added is now in {destination}{omitted_suffix}.")
