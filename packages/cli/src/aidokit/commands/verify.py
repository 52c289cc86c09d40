"""The `verify` command."""

from pathlib import Path

import click

from aidokit.output import CommandResult, define_command, format_findings
lazy from aidokit.commands import apply_plan
lazy from aidokit.verify.report import verify_project, verify_targets
lazy from aidokit.verify.verification import PackageVerifier
lazy from aidokit_core.registry.publisher import Publisher

_EXISTING_FILE_TYPE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FINDING_FIELDS = ("code", "message", "hint", "path", "line")


@define_command("verify", "verify NAME")
@click.argument("targets", nargs=-1, metavar="[WHEEL | NAME]...")
@click.option(
    "--signature",
    type=_EXISTING_FILE_TYPE,
    help="A bundle or attestation. By default, beside WHEEL.",
)
@click.option(
    "--wheel", type=_EXISTING_FILE_TYPE, help="The wheel of NAME. By default, from the index."
)
@click.option("--identity", metavar="URI", help="The expected signer, in place of the pinned one.")
@click.option("--issuer", metavar="URL", help="The OIDC issuer that vouches for --identity.")
@click.option(
    "--trust-root", type=_EXISTING_FILE_TYPE, help="By default, sigstore's production root."
)
@click.option("--index-url", metavar="URL", help="A simple API. By default your index, or PyPI.")
@click.option("--offline", is_flag=True, help="Fetch nothing.")
def verify_packages(
    targets: tuple[str, ...],
    signature: Path | None,
    wheel: Path | None,
    identity: str | None,
    issuer: str | None,
    trust_root: Path | None,
    index_url: str | None,
    offline: bool,
) -> CommandResult:
    """Check the signature of a wheel or an installed adapter.

    With no argument: this project's adapters, and at the strict tier its emitted files.
    """
    if (identity, issuer) != (None, None) and not (identity and issuer):
        raise click.UsageError("--identity and --issuer go together, and neither may be empty")
    if (signature or wheel) and len(targets) != 1:
        raise click.UsageError("--signature and --wheel need exactly one WHEEL or NAME")
    publisher = Publisher(identity, issuer) if identity and issuer else None
    verifier = PackageVerifier(publisher, trust_root, index_url, offline, signature)
    report = (
        verify_targets(verifier, targets, wheel)
        if targets
        else verify_project(verifier, apply_plan.open_project_tree(dry_run=True))
    )
    lines = [status.summary_line for status in report.statuses] or ["No adapter is installed."]
    lines += format_findings(report.findings)
    if report.has_checked_files and not report.findings:
        lines.append("The emitted files match .aido/lock.json, and no secret was found in them.")
    data = {
        "packages": [status.as_json() for status in report.statuses],
        "findings": [
            {key: value for key in _FINDING_FIELDS if (value := getattr(finding, key)) is not None}
            for finding in report.findings
        ],
    }
    return CommandResult(data, lines, report.failure)
