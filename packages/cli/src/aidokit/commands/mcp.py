"""The `mcp list`, `mcp add` and `mcp remove` commands."""

import sys

import click

from aidokit.output import (
    CommandResult,
    GlobalOptions,
    can_prompt_user,
    define_command,
    format_table,
    parse_names,
)
lazy from aidokit.commands import apply_plan
lazy from aidokit.commands.consent import confirm_servers
lazy from aidokit_core.install.project_config import ProjectConfig
lazy from aidokit_core.mcp.catalog import ListedServer, list_server_states
lazy from aidokit_core.mcp.changes import (
    ServerRequest,
    describe_server,
    lacks_command,
    plan_add_servers,
    plan_remove_server,
)
lazy from aidokit_core.mcp.custom import build_custom_spec


@define_command("list", "mcp list")
def list_servers() -> CommandResult:
    """List the catalog's servers, and which are suggested or installed."""
    servers = list_server_states(
        apply_plan.open_project_tree(dry_run=True), apply_plan.create_project_loader().registry
    )
    rows = [(s.id, s.state, _format_purpose(s), ", ".join(s.roles)) for s in servers]
    lines = format_table(("Server", "State", "What for", "Roles"), rows)
    data = {"servers": [server.as_json() for server in servers]}
    return CommandResult(data, [*lines, "", "Install one with `aidokit mcp add ID`."])


def _format_purpose(server: ListedServer) -> str:
    note = server.reason or ("sensitive" if server.security_sensitive else "")
    text = server.purpose or f"Your own, in {', '.join(server.files)}"
    return f"{text} ({note})" if note else text


@define_command(
    "add", "mcp add team-docs --role researcher --env DOCS_TOKEN -- npx docs-mcp", is_mutating=True
)
@click.argument("server_id", metavar="ID")
@click.argument("words", nargs=-1, metavar="[-- COMMAND ARGS...]")
@click.option("--role", multiple=True, metavar="ROLE", help="A role that may call it. Repeatable.")
@click.option("--custom-url", metavar="URL", help="A remote server of your own.")
@click.option("--bearer-token-env", metavar="NAME", help="The variable with that server's token.")
@click.option("--command", "line", metavar="COMMAND", help="A local server of your own.")
@click.option("--env", multiple=True, metavar="NAME", help="A variable for it. Repeatable.")
def add_server(
    server_id: str,
    words: tuple[str, ...],
    role: tuple[str, ...],
    custom_url: str | None,
    bearer_token_env: str | None,
    line: str | None,
    env: tuple[str, ...],
    options: GlobalOptions,
) -> CommandResult:
    """Add a server to this project, or change which roles may call one."""
    if words and "--" not in sys.argv:  # a second id must not be parsed as a command
        raise click.UsageError("name one server at a time, and put `--` before a command")
    tree, server_id = apply_plan.open_project_tree(options.dry_run), server_id.strip().lower()
    config = ProjectConfig.load(tree)
    needs_command = not (custom_url or line or words) and lacks_command(config, server_id)
    if needs_command and can_prompt_user(options):
        line = click.prompt(f"The command that starts your {server_id} server")
    spec = build_custom_spec(custom_url, line, words, env, bearer_token_env)
    request = ServerRequest(server_id, parse_names(role), spec)
    plan, added_servers = plan_add_servers(
        tree,
        apply_plan.create_project_loader().registry,
        config,
        [request],
        "mcp-add",
        is_interactive=not options.yes,
    )
    is_confirmed = not options.dry_run and confirm_servers(added_servers, options)
    heading = [] if is_confirmed else [f"{describe_server(server)}:" for server in added_servers]
    data = {"added": [server.as_json() for server in added_servers]}
    return apply_plan.confirm_and_apply(
        plan, heading, options._replace(yes=options.yes or is_confirmed), data
    )


@define_command("remove", "mcp remove context7", is_mutating=True)
@click.argument("server_id", metavar="ID")
def remove_server(server_id: str, options: GlobalOptions) -> CommandResult:
    """Remove a server that aidokit installed."""
    tree = apply_plan.open_project_tree(options.dry_run)
    plan = plan_remove_server(tree, apply_plan.create_project_loader().registry, server_id.lower())
    return apply_plan.confirm_and_apply(plan, [f"Remove {server_id}:"], options)


mcp_group = click.Group(
    "mcp", [list_servers, add_server, remove_server], help="Manage the project's MCP servers."
)
