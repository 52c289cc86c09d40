"""The `new adapter` and `new skill` commands."""

from pathlib import Path

import click

from aidokit.output import CommandResult, GlobalOptions, define_command
lazy from aidokit import scaffold
lazy from aidokit.commands import apply_plan
lazy from aidokit_core.install import operations


@define_command("adapter", "new adapter my-cli", is_mutating=True)
@click.argument("name")
def create_adapter(name: str, options: GlobalOptions) -> CommandResult:
    """Create an adapter project in a new subdirectory."""
    plan = scaffold.plan_adapter(operations.open_tree(Path.cwd(), dry_run=options.dry_run), name)
    return apply_plan.confirm_and_apply(plan, [f"New adapter {name}:"], options)


@define_command("skill", "new skill release-steps", is_mutating=True)
@click.argument("name")
def create_skill(name: str, options: GlobalOptions) -> CommandResult:
    """Create a team skill in .aido/skills."""
    plan = scaffold.plan_skill(apply_plan.open_project_tree(options.dry_run), name)
    return apply_plan.confirm_and_apply(plan, [f"New skill {name}:"], options)


new_group = click.Group("new", [create_adapter, create_skill], help="Create an adapter or a skill.")
