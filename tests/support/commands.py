"""Enumerate the commands of the `aidokit` CLI."""

import click

from aidokit.main import cli


def collect_commands(group=cli, prefix=""):
    """Return the invocable commands under `group`, keyed by their space-separated command path."""
    commands = {}
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        is_group = isinstance(command, click.Group)
        if not is_group or command.invoke_without_command:
            commands[prefix + name] = command
        if is_group:
            commands |= collect_commands(command, f"{prefix}{name} ")
    return commands
