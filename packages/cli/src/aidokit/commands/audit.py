"""The `audit export` command."""

from pathlib import Path

import click

from aidokit.output import CommandResult, GlobalOptions, define_command
lazy from aidokit_core.install import audit as audit_log
lazy from aidokit_core.install.overlay_tree import OverlayTree
lazy from aidokit_core.install.project_config import ProjectConfig, find_root


@define_command("export", "audit export --format csv --output audit.csv", is_mutating=True)
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv"], case_sensitive=False),
    help="By default csv for an --output that ends in .csv, and otherwise jsonl.",
)
@click.option(
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new file. By default, standard output.",
)
def export_audit_log(
    form: str | None, output: Path | None, options: GlobalOptions
) -> CommandResult:
    """Export the log of installs, syncs and consents."""
    tree = OverlayTree(find_root(Path.cwd()))
    ProjectConfig.load(tree)
    log = audit_log.read_log(tree)
    is_csv = form == "csv" if form else bool(output and output.suffix.lower() == ".csv")
    text = (audit_log.format_csv if is_csv else audit_log.format_jsonl)(log.entries)
    issues = [{"line": issue.line_number, "problem": issue.message} for issue in log.issues]
    data = {"entries": log.entries, "faults": issues}
    for issue in () if options.as_json else log.issues:
        click.echo(f"Note: {audit_log.AUDIT_LOG_PATH}: {issue}.", err=True)
    if output is None or str(output) == "-":
        if not options.as_json:
            click.echo(text, nl=False)
        return CommandResult(data, [])
    audit_log.check_destination(tree, output)
    if not options.dry_run:
        audit_log.write_export(output, text, is_csv=is_csv)
    line = (
        f"{'Would write' if options.dry_run else 'Wrote'} {output} (entries: {len(log.entries)})."
    )
    return CommandResult({**data, "output": str(output), "dryRun": options.dry_run}, [line])


audit_group = click.Group("audit", [export_audit_log], help="Export the audit log.")
