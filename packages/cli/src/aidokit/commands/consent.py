"""Prompt for the consent that --yes cannot give: unverified adapters and risky MCP servers."""

from collections import defaultdict
from collections.abc import Sequence

import click

from aidokit.output import GlobalOptions, can_prompt_user
lazy from aidokit.verify import trust_policy
lazy from aidokit_core.contract import SelectedMCP
lazy from aidokit_core.errors import AidokitError
lazy from aidokit_core.install.plan import InstallPlan
lazy from aidokit_core.mcp.changes import describe_server, needs_consent
lazy from aidokit_core.registry import versions

allow_unverified_option = click.option(
    "--allow-unverified",
    "allowed",
    is_flag=True,
    help="At the strict tier: consent to an unverified adapter. It is logged.",
)


def confirm_unverified_adapters(
    plan: InstallPlan,
    loader: trust_policy.VerifyingLoader,
    options: GlobalOptions,
    *,
    is_allowed: bool,
) -> None:
    """Add the verification status of each new adapter to the notes of `plan`.

    At the strict tier, an unverified adapter requires consent: `is_allowed` or a prompt.
    """
    trust_result = trust_policy.verify_new_adapters(plan.tree, loader)
    plan.local_paths.add(trust_policy.VERIFIED_RELEASES_PATH)
    subjects_by_verdict = defaultdict(list)
    for status in trust_result.statuses:
        subject, _, verdict = status.summary_line.partition(": ")
        subjects_by_verdict[verdict].append(subject)
        plan.notes += versions.list_deprecations(loader.registry.get_adapter(status.name).manifest)
    plan.notes += [
        f"{', '.join(subjects)}: {verdict}." for verdict, subjects in subjects_by_verdict.items()
    ]
    pending_statuses = trust_result.pending_consent
    if not pending_statuses:
        return
    lines = [status.summary_line for status in pending_statuses]
    if options.dry_run and not is_allowed:
        plan.notes.append("The strict tier will ask for your consent to an unverified adapter.")
    elif not is_allowed and (options.yes or not can_prompt_user(options)):
        message = f"the strict tier needs your consent to an unverified adapter: {'; '.join(lines)}"
        hint = "Add --allow-unverified, which is logged. --yes does not give this consent."
        raise AidokitError("USER_CANCELLED", message, hint)
    elif not is_allowed:
        question = "Use unverified code at the strict tier? Your answer is logged."
        options.confirm_plan(lines, question)
    trust_policy.record_consent(plan.tree, pending_statuses, "flag" if is_allowed else "prompt")


def confirm_servers(added_servers: Sequence[SelectedMCP], options: GlobalOptions) -> bool:
    """Prompt for each sensitive or custom server in `added_servers`, even with --yes.

    Return whether there was any.
    """
    risky_servers = [server for server in added_servers if needs_consent(server)]
    for selection in risky_servers:
        server = selection.server
        kind = "sensitive" if server.security_sensitive else "custom"
        if not can_prompt_user(options):
            message = (
                f"nothing was changed: {server.id} is a {kind} server, so the user must confirm it"
            )
            hint = "Run this in a terminal, without --json. --yes cannot confirm it."
            raise AidokitError("USER_CANCELLED", message, hint)
        lines = [
            f"{describe_server(selection)}.",
            f"This is a {kind} server. It acts with the privileges of everyone who uses this "
            "project, and the watchdog cannot see what it does.",
        ]
        GlobalOptions().confirm_plan(lines, f"Install {server.id}?")
    return bool(risky_servers)
