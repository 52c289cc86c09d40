"""Migrate a project from the 1.0 layout to 2.0.

1.0 did not record the files that it wrote, so a file is treated as managed only if 1.0 is known to
have used its name. All other files are retained and reported.
"""

from collections import defaultdict
from collections.abc import Sequence

from aidokit_core.errors import AidokitError
from aidokit_core.install import beads, project_config
from aidokit_core.merge.text import normalize_text
from aidokit_core.migrations.context import MigrationContext
from aidokit_core.migrations.from_1_0 import config, hooks, prompts, servers, skills
from aidokit_core.migrations.from_1_0.cli_directory import LegacyCliDirectory
from aidokit_core.static_checks.snapshot import SNAPSHOT_PATH
from aidokit_watchdog.service import blockers, brief, policy


def run_migration(context: MigrationContext) -> None:
    """Convert `context.tree` from the 1.0 layout to 2.0."""
    tree = context.tree
    legacy_config = config.LegacyConfig.read(tree)
    directories_by_adapter = LegacyCliDirectory.find_all(context, legacy_config.pop_adapter_names())
    new_config = legacy_config.build_project_config(context, list(directories_by_adapter))
    cli_directories = [
        cli_directory for cli_directory in directories_by_adapter.values() if cli_directory
    ]
    _check_retire_patterns(context, cli_directories)
    for cli_directory in cli_directories:
        prompts.replace_prompts(context, cli_directory)
        skills.migrate_skills(context, cli_directory)
        hooks.remove_legacy_hooks(context, cli_directory)
    prompts.replace_readmes(context)
    history = legacy_config.migrate_history(context)
    new_config = new_config.replace_mcps(
        servers.migrate_servers(
            context, legacy_config, new_config.adapters, cli_directories, history
        )
    )
    for file in legacy_config.attach_unrecognized_fields(context, new_config).emit_files():
        tree.write_file(file.path, file.content)
    tree.write_file(SNAPSHOT_PATH, None)
    _discard_invalid_policy(context)
    _check_briefs(context)
    _check_tasks(context)
    _report_unrecognized_files(context, cli_directories)
    _report_stale_rules(context, new_config.adapters, cli_directories)


def _check_retire_patterns(
    context: MigrationContext, cli_directories: list[LegacyCliDirectory]
) -> None:
    for pattern in context.retire_patterns:
        if not any(cli_directory.find_matching_files(pattern) for cli_directory in cli_directories):
            hint = "Name a file that --dry-run lists as not recognised, from the project root."
            raise AidokitError("BAD_INVOCATION", f"--retire {pattern} matches no file", hint)


def _discard_invalid_policy(context: MigrationContext) -> None:
    text = context.tree.read_text(context.tree.resolve_project_path(policy.POLICY_PATH))
    try:
        policy.parse_policy(normalize_text(text or "{}"))
    except AidokitError as error:
        context.tree.write_file(policy.POLICY_PATH, None)
        context.unrecognized_items.append(policy.POLICY_PATH)
        context.notes.append(f"{error}. A new one is written; take what you need from the backup.")


def _check_briefs(context: MigrationContext) -> None:
    for file in sorted((context.tree.root / brief.BRIEFS_DIRECTORY).glob("*.md")):
        path = f"{brief.BRIEFS_DIRECTORY}/{file.name}"
        try:
            if file.stem.lower() != "readme":
                brief.parse_brief(context.tree.read_text(path) or "", path)
        except AidokitError as error:
            context.notes.append(f"{error}. It is kept, but cannot start yet. {error.hint}")


def _check_tasks(context: MigrationContext) -> None:
    root = context.tree.root
    context.notes.append("No task is active afterwards: approve one with `aidokit task start ID`.")
    if any((root / blockers.BLOCKERS_DIRECTORY).glob("blocker-*.md")):
        context.notes.append(
            f"{blockers.BLOCKERS_DIRECTORY}/: `status` lists each report until you delete it."
        )
    if beads.is_sqlite(root):
        context.notes.append(f".beads/ is kept, but {beads.SQLITE_MESSAGE}. {beads.SQLITE_HINT}")


def _report_unrecognized_files(
    context: MigrationContext, cli_directories: list[LegacyCliDirectory]
) -> None:
    managed_paths = (
        project_config.CONFIG_PATH,
        project_config.STATE_PATH,
        SNAPSHOT_PATH,
        policy.POLICY_PATH,
    )
    names = sorted(file.name for file in (context.tree.root / ".aido").iterdir())
    context.report_unrecognized(
        ".aido/", [n for n in names if f".aido/{n}" not in managed_paths], "Left in place."
    )
    for cli_directory in cli_directories:
        names_by_directory = defaultdict(list)
        for path in cli_directory.list_unhandled_paths():
            directory, _, name = path.rpartition("/")
            names_by_directory[f"{directory}/"].append(name)
        explanation = "Left in place" + (
            "." if cli_directory.layout.is_read else "; the CLI does not read it."
        )
        for directory, names in names_by_directory.items():
            context.report_unrecognized(directory, names, explanation)


def _report_stale_rules(
    context: MigrationContext, adapters: Sequence[str], cli_directories: list[LegacyCliDirectory]
) -> None:
    """Add a note for rules file lines that reference directories with deleted files.

    The rules file belongs to the user, so the text that 1.0 wrote there is not removed.
    """
    removed_directories = {
        c.path.rpartition("/")[0] for c in context.tree.list_changes() if c.after is None
    }
    removed_directories = {
        f
        for f in removed_directories
        for cli_directory in cli_directories
        if f.startswith(f"{cli_directory.directory}/")
    }
    for source in (*context.registry.get_adapter(name).manifest.rules_files for name in adapters):
        lines = (context.tree.read_text(source.path) or "").splitlines()
        line_numbers = [
            str(n) for n, line in enumerate(lines, 1) if any(f in line for f in removed_directories)
        ]
        if line_numbers:
            location = f"{source.path}:{','.join(line_numbers)}"
            context.notes.append(
                f"{location}: your text is kept, but may name files that were removed."
            )
