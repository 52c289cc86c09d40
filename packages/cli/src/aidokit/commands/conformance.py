"""The `conformance` command."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from aidokit.output import (
    CommandResult,
    define_command,
    format_table,
    resolve_cli_name,
)
lazy from aidokit.commands.apply_plan import create_project_loader
lazy from aidokit_core.conformance import Report, run_conformance_by_name
lazy from aidokit_core.errors import AidokitError


@define_command("conformance", "conformance python --level standard")
@click.argument("name", metavar="ADAPTER")
@click.option(
    "--level",
    type=click.Choice(["minimum", "standard", "strict"]),
    help="The level to check. By default, the one that it claims.",
)
def check_conformance(name: str, level: Any) -> CommandResult:
    """Check an adapter or a stack pack against the contract."""
    report = run_conformance_by_name(
        create_project_loader().registry, resolve_cli_name(name), level
    )
    message = f"{report.name} does not conform at the {report.level} level"
    failure = AidokitError("CONFORMANCE_FAILED", message, "Follow the fixes above.")
    data = {"verifiedLevel": None, **report.as_json()}
    return CommandResult(
        data, format_conformance_summary([report]), failure if report.failures else None
    )


def format_conformance_summary(reports: Sequence[Report]) -> list[str]:
    """Format one table row for each of `reports`, followed by their warnings and failures."""
    rows, findings = [], []
    for report in reports:
        counts = Counter(result.status for result in report.results)
        levels = (report.claimed_level, report.verified_level or "none")
        count_cells = (str(counts["pass"]), str(counts["warn"]), str(counts["fail"]))
        rows.append((report.name, report.kind, *levels, *count_cells))
        findings += [f"\n{report.name}: {finding}" for finding in report.format_findings()]
    header = ("Name", "Kind", "Claims", "Verified", "Passed", "Warned", "Failed")
    return format_table(header, rows) + findings
