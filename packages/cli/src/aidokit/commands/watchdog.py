"""The watchdog's commands, built from its `COMMAND_SPECS`."""

import os
from functools import cache
from pathlib import Path

import click

from aidokit.output import CommandResult, define_command
from aidokit_core import __version__
from aidokit_core.errors import AidokitError
from aidokit_watchdog.service import Settings, Snapshot, command_specs, find_workspace
lazy from aidokit_core.install.detected_settings import detect_settings
lazy from aidokit_core.registry import Registry


def _detect_settings(root: str) -> Settings:
    return detect_settings(Path(root), Registry.discover())


def _build_click_command(spec: command_specs.CommandSpec) -> click.Command:
    """Build a click command that runs `spec` and warns if the project has another version."""

    def run_command(**_: object) -> CommandResult:
        handler_options = {"detect_settings": _detect_settings} if spec.name == "check" else {}
        result = spec.run(os.getcwd(), click.get_current_context().params, **handler_options)
        try:
            workspace = find_workspace(os.getcwd())
        except AidokitError:
            return result  # `check --run` and the journal's commands need no `.aido/`
        version = Snapshot(workspace).settings.install_config.version
        if version != __version__:
            note = f"Note: this project was set up by aidokit {version}, and this is {__version__}."
            click.echo(note, err=True)
        return result

    decorator = define_command(spec.name.split()[-1], spec.example, is_mutating=spec.is_mutating)
    command = decorator(run_command)
    command.help = spec.help
    command.params[:0] = map(_build_click_parameter, spec.parameters)
    return command


def _build_click_parameter(parameter: command_specs.ParameterSpec) -> click.Parameter:
    name, metavar, help_text, arity = parameter
    if arity == "0":
        return click.Option([name], help=help_text, is_flag=True)
    if name.startswith("-"):
        return click.Option([name], metavar=metavar, help=help_text, multiple=arity == "*")
    is_required = arity in ("1", "+")
    return click.Argument(
        [name],
        metavar=metavar if is_required else f"[{metavar}]",
        required=is_required,
        nargs=-1 if arity in ("*", "+") else 1,
    )


@cache
def build_command(name: str) -> click.Command:
    """Build the watchdog command `name`, or the `task` group."""
    if name == "task":
        subcommands = [
            _build_click_command(spec)
            for spec in command_specs.COMMAND_SPECS
            if spec.name.startswith("task ")
        ]
        return click.Group(name, subcommands, help="Write, start and close tasks.")
    return _build_click_command(
        next(spec for spec in command_specs.COMMAND_SPECS if spec.name == name)
    )
