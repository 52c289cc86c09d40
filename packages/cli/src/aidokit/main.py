"""The `aidokit` entry point. A command's module is imported only when the command is used."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn
lazy from difflib import get_close_matches

import click

from aidokit import __version__
lazy from aidokit.commands import (
    adapters,
    audit,
    conformance,
    doctor,
    handoff,
    mcp,
    migrate,
    new,
    plugin,
    prove,
    run,
    setup,
    validate,
    verify,
    watchdog,
)
lazy from aidokit.output import print_error
lazy from aidokit_core.errors import AidokitError
lazy from aidokit_watchdog.service import configure_utf8_output, find_workspace

_COMMAND_LOADERS: frozendict[str, Callable[[], click.Command]] = frozendict(
    init=lambda: setup.init_project,
    sync=lambda: setup.sync_project,
    add=lambda: setup.add_group,
    remove=lambda: setup.remove_group,
    uninstall=lambda: setup.uninstall_project,
    task=lambda: watchdog.build_command("task"),
    status=lambda: watchdog.build_command("status"),
    log=lambda: watchdog.build_command("log"),
    diff=lambda: watchdog.build_command("diff"),
    show=lambda: watchdog.build_command("show"),
    exec=lambda: watchdog.build_command("exec"),
    undo=lambda: watchdog.build_command("undo"),
    redo=lambda: watchdog.build_command("redo"),
    restore=lambda: watchdog.build_command("restore"),
    purge=lambda: watchdog.build_command("purge"),
    approve=lambda: watchdog.build_command("approve"),
    pause=lambda: watchdog.build_command("pause"),
    explain=lambda: watchdog.build_command("explain"),
    check=lambda: watchdog.build_command("check"),
    handoff=lambda: handoff.run_handoff,
    lane=lambda: handoff.lane_group,
    run=lambda: run.run_tasks,
    validate=lambda: validate.validate_files,
    doctor=lambda: doctor.run_doctor,
    prove=lambda: prove.run_prove,
    mcp=lambda: mcp.mcp_group,
    audit=lambda: audit.audit_group,
    migrate=lambda: migrate.migrate_project,
    plugin=lambda: plugin.plugin_group,
    new=lambda: new.new_group,
    adapters=lambda: adapters.adapters_group,
    search=lambda: adapters.search_packages,
    verify=lambda: verify.verify_packages,
    conformance=lambda: conformance.check_conformance,
)
"""The commands, in the order of `--help`. Calling a loader resolves its lazy import."""


class _LazyGroup(click.Group):
    """A click group that loads each command on first use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_LOADERS)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_unknown = args[0] not in _COMMAND_LOADERS and not ctx.resilient_parsing
        if is_unknown and (suggestions := get_close_matches(args[0], _COMMAND_LOADERS, 1)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {suggestions[0]!r}?")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        load_command = _COMMAND_LOADERS.get(cmd_name)
        return load_command() if load_command else None


@click.group(
    "aidokit",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with `aidokit init` in a repository.",
)
@click.version_option(__version__, message="aidokit %(version)s")
def cli() -> None:
    """One enforced workflow for every AI coding CLI."""


@cli.result_callback()
@click.pass_context
def _warn_if_migration_required(ctx: click.Context, exit_status: int) -> int:
    """Warn if the project has an old layout, and return `exit_status` unchanged.

    Commands that need no project also run in such a project.
    """
    try:
        find_workspace(os.getcwd())
    except AidokitError as error:
        if error.code == "MIGRATION_REQUIRED" and ctx.invoked_subcommand != "migrate":
            click.echo(f"Note: {error}. {error.hint}", err=True)
    return exit_status


def main() -> NoReturn:
    """Run the command in `sys.argv`, print any error, and exit with the command's status."""
    # Most objects come from imports and live until exit, so garbage collection rarely frees any.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if sys.platform == "win32":
        configure_utf8_output()
    try:
        # On Windows click would replace a pattern such as "docs/**" by the files that it matches.
        exit_status = cli.main(
            prog_name="aidokit", standalone_mode=False, windows_expand_args=False
        )
    except click.Abort:
        exit_status = 130
    except Exception as error:
        if os.environ.get("AIDOKIT_DEBUG"):
            raise
        exit_status = print_error(error, "--json" in sys.argv)
    sys.exit(exit_status)
