"""The `init`, `sync`, `add`, `remove` and `uninstall` commands."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import click

from aidokit.commands.consent import (
    allow_unverified_option,
    confirm_servers,
    confirm_unverified_adapters,
)
from aidokit.output import (
    CommandResult,
    GlobalOptions,
    can_prompt_user,
    define_command,
    parse_names,
    resolve_cli_name,
    resolve_cli_names,
)
lazy from aidokit.commands import apply_plan
lazy from aidokit.verify.trust_policy import VerifyingLoader
lazy from aidokit_core.contract import TIER_LEVELS, Tier
lazy from aidokit_core.errors import AidokitError
lazy from aidokit_core.install import beads, operations
lazy from aidokit_core.install import init as initial
lazy from aidokit_core.install.plan import RESTORE_HINT
lazy from aidokit_core.install.project_config import ProjectConfig, find_root
lazy from aidokit_core.mcp.changes import ServerRequest, describe_server, plan_add_servers
lazy from aidokit_watchdog.service import print_lines

_INIT_USAGE_LINES = [
    "aidokit init               the watchdog and a task workflow, for the whole team",
    "aidokit init --tier guard  the watchdog alone, if you have a workflow already",
    "aidokit init --local       a private trial of either, which git does not see",
]


class _TerminalPrompter:
    """Prompts for the `init` choices in the terminal."""

    def select_adapters(self, offered: Sequence[str], installed: Sequence[str]) -> Sequence[str]:
        print_lines([f"Which agent CLIs does this project use? Any of: {', '.join(offered)}"])
        return resolve_cli_names([click.prompt("CLIs", default=",".join(installed) or None)])

    def confirm_stack(self, name: str, reason: str) -> bool:
        return click.confirm(f"Add the {name} stack pack? ({reason})", default=True)


@define_command("init", "init --adapter NAME --tier starter", is_mutating=True)
@click.argument(
    "directory", required=False, metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path)
)
@click.option("--adapter", multiple=True, metavar="A,B", help="Agent CLIs. Detected by default.")
@click.option("--stack", multiple=True, metavar="S,T", help="Stack packs, or `none`. Detected too.")
@click.option(
    "--tier",
    type=click.Choice(["guard", *TIER_LEVELS]),
    help="How much kit; default standard, and `guard` has none.",
)
@click.option("--local", is_flag=True, help="A private trial: git sees none of it.")
@click.option(
    "--mcp", "servers", multiple=True, metavar="ID,ID", help="MCP servers; see `mcp list`."
)
@click.option(
    "--beads/--no-beads", "with_beads", default=None, help="Mirror the briefs to Beads (`bd`)."
)
@click.option(
    "--brownfield/--no-brownfield",
    default=None,
    help="Leave out the starter docs. The default where there is code.",
)
@allow_unverified_option
def init_project(
    directory: Path | None,
    adapter: tuple[str, ...],
    stack: tuple[str, ...],
    tier: Tier | Literal["guard"] | None,
    local: bool,
    servers: tuple[str, ...],
    with_beads: bool | None,
    brownfield: bool | None,
    allowed: bool,
    options: GlobalOptions,
) -> CommandResult:
    """Install the workflow and its watchdog in a repository."""
    root = directory.resolve() if directory else find_root(Path.cwd())
    tree, loader = operations.open_tree(root, dry_run=options.dry_run), VerifyingLoader(root)
    registry = loader.registry
    stacks = [name for name in parse_names(stack) if name != "none"] if stack else None
    init_options = initial.InitOptions(
        resolve_cli_names(adapter), stacks, tier, brownfield, with_beads, local
    )
    should_init_beads = with_beads and beads.needs_init(root, dry_run=options.dry_run)
    prompter = _TerminalPrompter() if can_prompt_user(options) and not options.yes else None
    if prompter and not (local or tier or ProjectConfig.find(tree)):
        print_lines(_INIT_USAGE_LINES)
    config, detection_lines = initial.resolve_project_config(tree, registry, init_options, prompter)
    server_requests = [ServerRequest(server_id) for server_id in parse_names(servers)]
    plan, added_servers = plan_add_servers(
        tree, registry, config, server_requests, "init", is_interactive=not options.yes
    )
    config = ProjectConfig.load(tree)  # reload: planning drops CLIs that --local cannot set up
    confirm_unverified_adapters(plan, loader, options, is_allowed=allowed)
    if not options.dry_run:
        confirm_servers(added_servers, options)
    plan.next_steps += initial.list_first_steps(plan, registry, config)
    heading = [
        *(f"Detected {line}" for line in detection_lines),
        *initial.format_validation_commands(tree),
        *(f"MCP server {describe_server(server)}" for server in added_servers),
        f"Plan for {root} ({', '.join(config.adapters)}; {config.tier} tier):",
        *([f"  run     bd {' '.join(beads.INIT_ARGUMENTS)}"] if should_init_beads else []),
    ]
    data: dict[str, object] = {
        "adapters": config.adapters,
        "stacks": config.stacks,
        "tier": config.tier,
        "local": local,
    }
    before_apply = partial(beads.initialize_beads, root) if should_init_beads else None
    return apply_plan.confirm_and_apply(plan, heading, options, data, before_apply=before_apply)


@define_command("sync", "sync --apply", is_mutating=True)
@click.option("--apply", is_flag=True, help="Write the changes, and merge your edits.")
@click.option("--check", is_flag=True, help="Exit 1 if anything is out of date. For CI.")
@click.option("--restore", is_flag=True, help="Also restore deleted managed files.")
@allow_unverified_option
def sync_project(
    apply: bool, check: bool, restore: bool, allowed: bool, options: GlobalOptions
) -> CommandResult:
    """Bring the project up to date, keeping your edits."""
    if apply and check:
        raise click.UsageError("--apply and --check exclude each other")
    should_write = apply and not options.dry_run
    tree, loader = (
        apply_plan.open_project_tree(not should_write),
        apply_plan.create_project_loader(),
    )
    plan = operations.plan_sync(tree, loader.registry, restore=restore)
    if should_write:
        confirm_unverified_adapters(plan, loader, options, is_allowed=allowed)
    changed_entries = [entry for entry in plan.entries if entry.status != "identical"]
    lines = [f"{entry.status:<19}  {entry.path}" for entry in changed_entries]
    lines.append(f"{'identical':<19}  {len(plan.entries) - len(changed_entries)} files")
    if should_write:  # --apply implies --yes
        return apply_plan.confirm_and_apply(
            plan, lines, options._replace(yes=True), has_file_list=True
        )
    lines += [entry.diff for entry in changed_entries if entry.diff]
    lines += [f"Note: {note}" for note in plan.notes]
    lines += [f"Conflict: {path}" for path in plan.conflicts]
    hint = (
        apply_plan.RESOLVE_CONFLICT_HINT
        if plan.conflicts and not plan.changes
        else "Run `aidokit sync --apply`."
    )
    if plan.deleted_paths and not plan.is_up_to_date:
        hint = f"Some managed files are missing. {RESTORE_HINT}"
    if check and not plan.is_up_to_date:
        error = AidokitError("CHECK_FAILED", "the project is out of date", hint)
        return CommandResult(plan.as_json(), lines, error)
    lines.append(hint if plan.conflicts or (plan.changes and not check) else "Up to date.")
    return CommandResult(plan.as_json(), lines)


@define_command("adapter", "add adapter NAME", is_mutating=True)
@click.argument("name")
@allow_unverified_option
def add_adapter(name: str, allowed: bool, options: GlobalOptions) -> CommandResult:
    """Set up one more agent CLI in this project."""
    loader, name = apply_plan.create_project_loader(), resolve_cli_name(name)
    plan = operations.plan_add_adapter(
        apply_plan.open_project_tree(options.dry_run), loader.registry, name
    )
    confirm_unverified_adapters(plan, loader, options, is_allowed=allowed)
    return apply_plan.confirm_and_apply(plan, [f"Add {name}:"], options)


@define_command("adapter", "remove adapter NAME", is_mutating=True)
@click.argument("name")
def remove_adapter(name: str, options: GlobalOptions) -> CommandResult:
    """Remove one agent CLI's files, and keep the others working."""
    loader, name = apply_plan.create_project_loader(), resolve_cli_name(name)
    plan = operations.plan_remove_adapter(
        apply_plan.open_project_tree(options.dry_run), loader.registry, name
    )
    return apply_plan.confirm_and_apply(plan, [f"Remove {name}:"], options)


@define_command("uninstall", "uninstall --dry-run", is_mutating=True)
def uninstall_project(options: GlobalOptions) -> CommandResult:
    """Remove aidokit from the project, keeping your own content."""
    plan = operations.plan_uninstall(
        apply_plan.open_project_tree(options.dry_run), dry_run=options.dry_run
    )
    result = apply_plan.confirm_and_apply(plan, ["Uninstall:"], options)
    if not options.dry_run:
        operations.remove_task_exclusions(plan.tree.root)
    return result


add_group = click.Group("add", [add_adapter], help="Add an adapter to this project.")
remove_group = click.Group("remove", [remove_adapter], help="Remove an adapter from this project.")
