"""The `migrate` command."""

import click

from aidokit.commands.consent import allow_unverified_option, confirm_unverified_adapters
from aidokit.output import CommandResult, GlobalOptions, define_command
lazy from aidokit.commands import apply_plan
lazy from aidokit_core.contract import CONTRACT_VERSION
lazy from aidokit_core.migrations.chain import plan_migration


@define_command("migrate", "migrate --from 1.0 --to 2.0 --dry-run", is_mutating=True)
@click.option("--from", "source", metavar="VERSION", help="The project's layout. Detected.")
@click.option(
    "--to",
    "target",
    metavar="VERSION",
    default=lambda: CONTRACT_VERSION,
    help="By default, the newest.",
)
@click.option(
    "--retire",
    multiple=True,
    metavar="GLOB",
    help="More files of the old layout to remove, with their hooks. Repeatable.",
)
@allow_unverified_option
def migrate_project(
    source: str | None, target: str, retire: tuple[str, ...], allowed: bool, options: GlobalOptions
) -> CommandResult:
    """Migrate a project from an older layout to the current one."""
    tree, loader = apply_plan.open_project_tree(options.dry_run), apply_plan.create_project_loader()
    migration = plan_migration(tree, loader.registry, source, target, retire)
    heading = f"This project has the {target} layout."
    if migration.backup:
        heading = f"Migrate from {migration.source_version} to {target}:"
        confirm_unverified_adapters(migration.plan, loader, options, is_allowed=allowed)
    data = {
        "from": migration.source_version,
        "to": target,
        "backup": migration.backup,
        "unrecognised": migration.unrecognised,
    }
    return apply_plan.confirm_and_apply(migration.plan, [heading], options, data)
