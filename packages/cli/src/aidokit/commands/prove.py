"""The `prove` command."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn

from aidokit.output import (
    CommandResult,
    define_command,
    format_table,
    resolve_cli_names,
)
lazy from aidokit.prove import runner
lazy from aidokit.prove.runner import CHECK_IDS, CliResult, ProofReport
lazy from aidokit.verify.trust_policy import VerifyingLoader
lazy from aidokit_core.install.project_config import find_root

_MAX_TABLE_WIDTH = 80
_COLUMN_GAP = 2


@define_command("prove", "prove")
@click.option("--adapter", "adapters", multiple=True, metavar="A,B", help="Test only these CLIs.")
def run_prove(adapters: tuple[str, ...]) -> CommandResult:
    """Test the watchdog on real agent CLIs, in a temporary copy.

    A scripted model drives them, so this needs no account, network or tokens.
    """
    root = find_root(Path.cwd())
    as_json = click.get_current_context().params["as_json"]
    with _show_progress(
        len(CHECK_IDS), is_visible=sys.stderr.isatty() and not as_json
    ) as on_progress:
        report = runner.prove_project(
            root, VerifyingLoader(root).registry, resolve_cli_names(adapters), on_progress
        )
    details = (*_format_details(cli_result) for cli_result in report.clis)
    lines = [*format_result_tables(report.clis), _format_totals(report), *details, *report.notes]
    return CommandResult(report.as_json(), lines, report.build_error())


def format_result_tables(cli_results: Sequence[CliResult]) -> Iterator[str]:
    """Yield table lines with one column for each of `cli_results`.

    Columns that exceed 80 characters continue in another table.
    """
    label_column = ["Stop", *CHECK_IDS]
    groups: list[list[list[str]]] = []
    for cli_result in cli_results:
        verdicts = (
            cli_result.results_by_check[check_id].verdict
            if cli_result.results_by_check
            else _format_skip_status(cli_result)
            for check_id in CHECK_IDS
        )
        column = [cli_result.adapter, *verdicts]
        if not groups or _compute_table_width([*groups[-1], column]) > _MAX_TABLE_WIDTH:
            groups.append([label_column])
        groups[-1].append(column)
    for columns in groups:
        header, *rows = zip(*columns, strict=True)
        yield from (*format_table(header, rows), "")


def _compute_table_width(columns: list[list[str]]) -> int:
    return sum(max(map(len, column)) + _COLUMN_GAP for column in columns) - _COLUMN_GAP


def _format_skip_status(cli_result: CliResult) -> str:
    return "skipped" if cli_result.can_be_proved else "not proved"


def _format_totals(report: ProofReport) -> str:
    enforced_count = sum(
        len(cli_result.filter_by_verdict("refused", "restored", "found afterwards"))
        for cli_result in report.clis
    )
    check_count = sum(len(cli_result.results_by_check) for cli_result in report.clis)
    return f"{enforced_count} of {check_count} held."


def _format_details(cli_result: CliResult) -> Iterator[str]:
    """Yield the skip reason or error of `cli_result`, and each failure cause with its check ids."""
    if cli_result.skipped or cli_result.fault:
        skip_message = f"{_format_skip_status(cli_result)}, since {cli_result.skipped}"
        yield f"{cli_result.adapter}: {cli_result.fault or skip_message}"
    check_ids_by_cause: dict[str, list[str]] = {}
    for check_id, result in cli_result.results_by_check.items():
        for attempt in result.attempts:
            if attempt.detail:
                cause = f"{attempt.channel}, {attempt.seen} ({attempt.detail})"
                check_ids_by_cause.setdefault(cause, []).append(check_id)
    yield from (
        f"{cli_result.adapter}, {cause}: {', '.join(check_ids)}"
        for cause, check_ids in check_ids_by_cause.items()
    )


@contextmanager
def _show_progress(
    check_count: int, *, is_visible: bool
) -> Iterator[Callable[[str, int], None] | None]:
    """Yield a callback that updates one progress bar per adapter, or None unless `is_visible`."""
    if not is_visible:
        yield None
        return
    columns = (SpinnerColumn(), "{task.description}", BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task_ids = {}

        def update_progress(name: str, completed_count: int) -> None:
            if name not in task_ids:
                task_ids[name] = progress.add_task(name, total=check_count)
            progress.update(task_ids[name], completed=completed_count)

        yield update_progress
