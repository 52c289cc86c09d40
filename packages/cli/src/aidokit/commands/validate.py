"""The `validate` command."""

import click

from aidokit.output import CommandResult, define_command, format_findings
lazy from aidokit.validate import files as validation
lazy from aidokit_core.errors import AidokitError


@define_command("validate", "validate .aido/policy.json agent-artifacts")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
def validate_files(files: tuple[str, ...]) -> CommandResult:
    """Check briefs, reports, the policy, skills and manifests."""
    findings = validation.validate_paths(files)
    json_findings = [
        {"file": f.path, "line": f.line, "message": f.message, "fix": f.hint} for f in findings
    ]
    if not findings:
        return CommandResult({"findings": json_findings}, ["Valid."])
    count_text = "one problem" if len(findings) == 1 else f"{len(findings)} problems"
    failure = AidokitError("VALIDATION_FAILED", f"found {count_text}", "Follow the fixes above.")
    return CommandResult({"findings": json_findings}, format_findings(findings), failure)
