"""Provide the command line of the committed watchdog, which needs no aidokit installation."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any, NoReturn

from aidokit_watchdog.cli.command_specs import COMMAND_SPECS, CommandSpec
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.cli.terminal import configure_utf8_output
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.system import paths

_PROGRAM_NAME = "python3 .aido/watchdog"


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise AidokitError("BAD_INVOCATION", message, f"See `{self.prog} --help`.")


def main(root: str, arguments: list[str]) -> int:
    """Run the command in `arguments` and return its exit status. `root` is the fallback project."""
    if sys.platform == "win32":
        configure_utf8_output()
    parser = _ArgumentParser(prog=_PROGRAM_NAME, description="The watchdog's commands.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    task_parser = subparsers.add_parser("task", help="Write, start and close tasks.")
    groups = {"": subparsers, "task": task_parser.add_subparsers(required=True, metavar="COMMAND")}
    for command in COMMAND_SPECS:
        group, _, name = command.name.rpartition(" ")
        example = f"Example: {_PROGRAM_NAME} {command.example}"
        command_parser = groups[group].add_parser(
            name, help=command.help, description=command.help, epilog=example
        )
        _add_arguments(command_parser, command)
    try:
        values = _parse_arguments(parser, arguments)
        # Prefer the working directory, so that CI can run the base branch's copy on a checkout.
        project_root = paths.find_ancestor_with(paths.resolve_path("."), ".aido/watchdog")
        result: CommandResult = values["chosen"].run("." if project_root else root, values)
    except AidokitError as error:
        result = CommandResult({}, [], error)
    except OSError as error:
        hint = "Check the file's permissions and the free space."
        result = CommandResult({}, [], AidokitError("FS_WRITE_FAILED", str(error), hint))
    except KeyboardInterrupt:
        return 130
    try:
        own_arguments = arguments[: arguments.index("--")] if "--" in arguments else arguments
        return result.print_result("--json" in own_arguments)
    except BrokenPipeError:  # as in `| head`; redirect stdout, or the flush at exit fails too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return result.error.exit_status if result.error else 0


def _parse_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> dict[str, Any]:
    """Parse `arguments`. Unlike argparse, accept paths after an option that follows an operand."""
    namespace, extras = parser.parse_known_args(arguments)
    values = vars(namespace)
    separator_index = extras.index("--") if "--" in extras else len(extras)
    if extras and ("paths" not in values or any(w[:1] == "-" for w in extras[:separator_index])):
        parser.error(f"unrecognized arguments: {' '.join(extras)}")
    if extras:
        values["paths"] += extras[:separator_index] + extras[separator_index + 1 :]
    return values


def _add_arguments(parser: argparse.ArgumentParser, command: CommandSpec) -> None:
    parser.set_defaults(chosen=command)
    for name, metavar, help_text, arity in command.parameters:
        if not name.startswith("-"):
            parser.add_argument(name, metavar=metavar, nargs=None if arity == "1" else arity)
        elif arity == "0":
            parser.add_argument(name, help=help_text, action="store_true")
        elif arity == "*":
            parser.add_argument(name, metavar=metavar, help=help_text, action="append", default=[])
        else:
            parser.add_argument(name, metavar=metavar, help=help_text)
    parser.add_argument("--json", dest="as_json", action="store_true", help="Print JSON.")
    if command.is_mutating:
        parser.add_argument("--dry-run", action="store_true", help="Change nothing.")
        parser.add_argument("--yes", "-y", action="store_true", help="Do not ask.")
