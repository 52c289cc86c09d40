"""The `doctor` command."""

from collections import Counter
from pathlib import Path

import click

from aidokit.output import CommandResult, define_command, format_findings
lazy from aidokit.doctor import run_doctor_checks
lazy from aidokit.verify.trust_policy import VerifyingLoader
lazy from aidokit_core.adapter import Finding
lazy from aidokit_core.errors import AidokitError
lazy from aidokit_core.install.project_config import find_root


@define_command("doctor", "doctor --strict")
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
def run_doctor(strict: bool) -> CommandResult:
    """Check that the watchdog works here, and suggest fixes."""
    root = find_root(Path.cwd())
    checks = run_doctor_checks(root, VerifyingLoader(root).registry)
    lines = format_findings(
        Finding("pass", f"{check.label} ({check.message})")
        if check.severity == "pass"
        else Finding(check.severity, f"{check.label}. Found: {check.message}", check.hint, check.id)
        for check in checks
    )
    counts = Counter(check.severity for check in checks)
    data = {"checks": [check.as_json() for check in checks]}
    lines += ["", f"{counts['pass']} passed, {counts['warn']} warned, {counts['fail']} failed."]
    severities = ("fail", "warn") if strict else ("fail",)
    if failed_ids := [check.id for check in checks if check.severity in severities]:
        message, hint = (
            f"these checks did not pass: {', '.join(failed_ids)}",
            "Follow the fixes above.",
        )
        return CommandResult(data, lines, AidokitError("CHECK_FAILED", message, hint))
    return CommandResult(data, lines)
