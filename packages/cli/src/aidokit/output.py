"""Shared command options, and the formatting of command results and errors."""

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

from aidokit_core.errors import AidokitError
from aidokit_watchdog.service import CommandResult, GlobalOptions, is_interactive
lazy from aidokit_core.adapter import Finding
lazy from aidokit_core.registry.sources import expand_adapter_name

__all__ = ["CommandResult", "GlobalOptions"]

_MAX_PADDED_COLUMNS = 7
_EXAMPLE_TEMPLATE = "\b\nExample:\n  aidokit {}"
_SEVERITY_LABELS = frozendict({"pass": "ok", "warn": "WARN", "fail": "FAIL"})


def define_command(
    name: str, example: str, *, is_mutating: bool = False
) -> Callable[[Callable[..., CommandResult]], click.Command]:
    """Return a decorator that turns a function returning a `CommandResult` into the command `name`.

    With `is_mutating`, the command accepts --dry-run and --yes, and the function receives
    `options`.
    """

    def create_command(function: Callable[..., CommandResult]) -> click.Command:
        @functools.wraps(function)
        def run_command(as_json: bool, **values: Any) -> int:
            if is_mutating:
                values["options"] = GlobalOptions(as_json, values.pop("dry_run"), values.pop("yes"))
            return function(**values).print_result(as_json)

        command = click.command(name, epilog=_EXAMPLE_TEMPLATE.format(example))(run_command)
        if is_mutating:
            command.params.append(click.Option(["--dry-run"], is_flag=True, help="Change nothing."))
            command.params.append(click.Option(["--yes", "-y"], is_flag=True, help="Do not ask."))
        command.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."))
        return command

    return create_command


def build_group_with_default(
    name: str,
    example: str,
    default_command: click.Command,
    commands: Sequence[click.Command],
    help: str,
) -> click.Group:
    """Build a group that runs `default_command` when no subcommand is given.

    The group forwards its --json flag to the subcommand.
    """
    epilog = _EXAMPLE_TEMPLATE.format(example)

    @click.group(name, commands=commands, help=help, epilog=epilog, invoke_without_command=True)
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @click.pass_context
    def run_group(ctx: click.Context, /, as_json: bool) -> Any:
        if ctx.invoked_subcommand is None:
            return ctx.invoke(default_command, as_json=as_json)
        ctx.default_map = {ctx.invoked_subcommand: {"as_json": as_json}}
        return None

    return run_group


def can_prompt_user(options: GlobalOptions) -> bool:
    """Return whether the terminal is interactive and `options` does not request JSON output."""
    return is_interactive() and not options.as_json


def apply_with_confirmation(
    plan_lines: Sequence[str],
    data: dict[str, Any],
    apply: Callable[[], CommandResult],
    options: GlobalOptions,
    question: str = "Continue?",
) -> CommandResult:
    """Show `plan_lines` and, unless this is a dry run, call `apply` after the user confirms."""
    data = {**data, "dryRun": options.dry_run}
    if options.dry_run:
        return CommandResult(data, [*plan_lines, "This was a dry run: nothing was changed."])
    unprinted_lines = options.confirm_plan(list(plan_lines), question)
    result = apply()
    return CommandResult({**data, **result.data}, [*unprinted_lines, *result.lines], result.error)


def format_findings(findings: Iterable[Finding]) -> list[str]:
    """Format each of `findings` as `FAIL  a.md:3: message [rule]`, plus a line for its hint."""
    lines = []
    for finding in findings:
        location = ":".join(str(part) for part in (finding.path, finding.line) if part)
        text = ": ".join(filter(None, (location, finding.target, finding.message)))
        rule_suffix = f" [{finding.code}]" if finding.code else ""
        lines.append(f"{_SEVERITY_LABELS[finding.severity]:<4}  {text}{rule_suffix}")
        lines += [f"      Fix: {finding.hint}"] if finding.hint else []
    return lines


def parse_names(values: Iterable[str]) -> list[str]:
    """Split the comma-separated option `values` into lowercase names."""
    return [name.strip().lower() for value in values for name in value.split(",") if name.strip()]


def resolve_cli_name(raw_name: str) -> str:
    """Return the adapter name for the user input `raw_name`."""
    return expand_adapter_name(raw_name.strip().lower())


def resolve_cli_names(values: Iterable[str]) -> list[str]:
    """Return the adapter names in the comma-separated option `values`."""
    return [resolve_cli_name(name) for name in parse_names(values)]


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Format `header` and `rows` as lines that fit the terminal. Cells are not parsed as markup."""
    columns = (Column(title, overflow="fold") for title in header)
    should_collapse = len(header) > _MAX_PADDED_COLUMNS
    table = Table(*columns, box=None, pad_edge=False, collapse_padding=should_collapse)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(color_system=None, width=None if sys.stdout.isatty() else 100)
    with console.capture() as capture:
        console.print(table)
    return [line.rstrip() for line in capture.get().splitlines()]


def print_error(error: Exception, as_json: bool) -> int:
    """Print `error` as text or JSON, and return the exit status."""
    if isinstance(error, click.exceptions.NoArgsIsHelpError) and not as_json:
        click.echo(error.format_message())
        return 2
    return CommandResult({}, [], _convert_to_aidokit_error(error)).print_result(as_json)


def _convert_to_aidokit_error(error: Exception) -> AidokitError:
    """Map `error` to an `AidokitError` with an error code and a hint."""
    if isinstance(error, AidokitError):
        return error
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        hint = f"See `{context.command_path if context else 'aidokit'} --help`."
        return AidokitError("BAD_INVOCATION", error.format_message().rstrip("."), hint)
    if isinstance(error, OSError):
        code = "FS_PERMISSION_DENIED" if isinstance(error, PermissionError) else "FS_WRITE_FAILED"
        return AidokitError(code, str(error), "Check that file, its permissions and the disk.")
    hint = "This is a bug. Run it again with AIDOKIT_DEBUG=1, and report the traceback."
    return AidokitError("INTERNAL_ERROR", f"{type(error).__name__}: {error}", hint)
