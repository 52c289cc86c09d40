"""Run the migration steps on an overlay tree, then plan the installation and the backup."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aidokit_core.contract import CONTRACT_VERSION
from aidokit_core.errors import AidokitError, build_not_initialized_error
from aidokit_core.install import apply, operations, project_config
from aidokit_core.install.overlay_tree import OverlayTree, get_parent_directories
from aidokit_core.install.plan import InstallPlan
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.migrations import from_1_0
from aidokit_core.migrations.context import MigrationContext
from aidokit_core.registry import Registry
from aidokit_watchdog.service import Git

MIGRATION_STEPS: dict[str, Callable[[MigrationContext], None]] = {"1.0": from_1_0.run_migration}
"""The migration steps, keyed by source version. Each writes the next `contractVersion`."""
BACKUP_DIRECTORY = ".aido/backup"
IGNORED_BACKUP_DIRECTORY = ".aido/run/backup"


@dataclass
class Migration:
    """A planned migration, with its backup directory and the items it did not recognize."""

    plan: InstallPlan
    source_version: str
    """The project's contract version before the migration."""
    backup: str | None = None
    unrecognised: list[str] = field(default_factory=list)


def migrate(
    from_version: str | None = None,
    to_version: str = CONTRACT_VERSION,
    project_root: str | os.PathLike[str] = ".",
    *,
    dry_run: bool = False,
    retire: Sequence[str] = (),
) -> Migration:
    """Migrate the project at `project_root` from `from_version` to `to_version` atomically.

    A project that already has the target layout is not changed. With `dry_run`, nothing is written.
    `retire` has glob patterns of additional legacy files to remove.
    """
    tree = operations.open_tree(Path(project_root).resolve(), dry_run=dry_run)
    migration = plan_migration(tree, Registry.discover(), from_version, to_version, retire)
    if not dry_run:
        apply.execute_plan(migration.plan)
    return migration


def plan_migration(
    tree: OverlayTree,
    registry: Registry,
    from_version: str | None = None,
    to_version: str = CONTRACT_VERSION,
    retire_patterns: Sequence[str] = (),
) -> Migration:
    """Plan the migration of `tree` to `to_version`, including the backup, without writing."""
    if to_version != CONTRACT_VERSION or from_version not in (None, *MIGRATION_STEPS):
        message = f"there is no migration from {from_version or 'this layout'} to {to_version}"
        hint = f"This aidokit goes from {' or '.join(MIGRATION_STEPS)} to {CONTRACT_VERSION}."
        raise AidokitError("BAD_INVOCATION", message, hint)
    source_version = _require_layout(tree)
    if source_version not in MIGRATION_STEPS:
        ProjectConfig.load(tree)  # raises for a newer layout
        return Migration(InstallPlan(tree), source_version)
    if from_version not in (None, source_version):
        message = f"this project has the {source_version} layout, not {from_version}"
        raise AidokitError("MIGRATION_FAILED", message, f"Use --from {source_version}.")
    context = MigrationContext(tree, registry, retire_patterns)
    while (layout := _require_layout(tree)) in MIGRATION_STEPS:
        MIGRATION_STEPS[layout](context)
    plan = _plan_install(context, source_version)
    backup_directory = _plan_backup(plan, source_version)
    plan.next_steps += [
        "Run `aidokit doctor`, review the changes, and commit them.",
        f"Delete {backup_directory}/ once you no longer need it.",
    ]
    return Migration(plan, source_version, backup_directory, context.unrecognized_items)


def _require_layout(tree: OverlayTree) -> str:
    version = project_config.detect_layout(tree)
    if version is None:
        raise build_not_initialized_error()
    return version


def _plan_install(context: MigrationContext, source_version: str) -> InstallPlan:
    tree, config = context.tree, ProjectConfig.load(context.tree)
    # Without a stored config, the installer treats each adapter as new and lists its steps.
    for file in config.emit_files():
        tree.write_file(file.path, None)
    audit_entry = {"action": "layout-change", "from": source_version, "to": CONTRACT_VERSION}
    plan = operations.plan_config_change(
        tree, context.registry, config, "migrate", audit_entries=[audit_entry]
    )
    for finalizer in context.finalizers:
        finalizer()
    plan.notes[:0] = dict.fromkeys(context.notes)
    plan.removable_directories |= get_parent_directories(
        c.path for c in plan.changes if c.after is None
    )
    return plan


def _plan_backup(plan: InstallPlan, source_version: str) -> str:
    """Plan a backup of each file that `plan` modifies or deletes; return the backup directory.

    A git-ignored file is copied to `IGNORED_BACKUP_DIRECTORY`.
    """
    tree = plan.tree
    name = next(
        name
        for name in itertools.chain(
            [source_version], (f"{source_version}-{n}" for n in itertools.count(2))
        )
        if not any(
            os.path.lexists(tree.root / backup_root / name)
            for backup_root in (BACKUP_DIRECTORY, IGNORED_BACKUP_DIRECTORY)
        )
    )
    original_contents = {c.path: c.before for c in plan.changes if c.before is not None}
    ignored_paths = Git(str(tree.root)).find_ignored_paths(original_contents) | plan.local_paths
    for path, content in original_contents.items():
        backup_root = IGNORED_BACKUP_DIRECTORY if path in ignored_paths else BACKUP_DIRECTORY
        backup_path = f"{backup_root}/{name}/{path}"
        tree.write_file(backup_path, content, (tree.root / path).stat().st_mode & 0o777)
    suffix = (
        f", or in {IGNORED_BACKUP_DIRECTORY}/{name}/ if git ignores it"
        if ignored_paths & {*original_contents}
        else ""
    )
    plan.notes.append(
        f"Each file that is changed or deleted is kept in {BACKUP_DIRECTORY}/{name}/{suffix}."
    )
    return f"{BACKUP_DIRECTORY}/{name}"
