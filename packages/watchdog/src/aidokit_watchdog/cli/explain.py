"""Implement `explain`: evaluate a shell command without running it."""

from __future__ import annotations

from aidokit_watchdog.api import Event
from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.rules.command_matching import PatternViolation
from aidokit_watchdog.rules.messages import format_explanations
from aidokit_watchdog.rules.secrets.commands import NETWORK_PROGRAMS
from aidokit_watchdog.rules.tool_call import ToolCall, evaluate_call
from aidokit_watchdog.rules.write_permissions import PROFILE_BY_ROLE
from aidokit_watchdog.shell.evaluate.invocation import Invocation
from aidokit_watchdog.state.policy import POLICY_PATH
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import paths


def run_explain(
    workspace: Workspace, options: GlobalOptions, command: str, role: str | None
) -> CommandResult:
    """Report the decision that the shell `command` would get now, when run as `role`."""
    if role is not None and role not in PROFILE_BY_ROLE:
        hint = f"Use one of: {', '.join(PROFILE_BY_ROLE)}."
        raise AidokitError("BAD_INVOCATION", f"there is no role {role!r}", hint)
    snapshot = Snapshot(workspace)
    call = ToolCall(snapshot, Event("before", cwd=workspace.cwd, command=command, role=role))
    violations, analysis = evaluate_call(call).violations, call.analysis
    assert analysis is not None
    if violations:
        reason = format_explanations(violations)
    elif analysis.is_read_only and any(map(_uses_network, analysis.invocations)):
        reason = "It changes no local file, but it uses the network."
    elif analysis.is_read_only:
        reason = "It only reads."
    else:
        post_call_note = " What it changes is checked afterwards." if snapshot.task else ""
        reason = f"Static analysis found no violation.{post_call_note}"
    changes = [
        {
            "kind": change.kind,
            "path": paths.get_relative_path(change.path, workspace.root) or change.path,
        }
        for change in analysis.changes
    ]
    pattern_violations = [
        violation for violation in violations if isinstance(violation, PatternViolation)
    ]
    data = {
        "decision": violations[0].action if violations else "allow",
        "rule": violations[0].rule if violations else None,
        "reason": reason,
        "enforced": not snapshot.is_observe_only,
        "changes": changes,
        "rows": [
            {"row": violation.pattern_text, "allow": violation.allow_entry}
            for violation in pattern_violations
        ],
    }
    lines = [
        f"Decision: {data['decision']}",
        f"Rule: {data['rule'] or 'none'}",
        f"Reason: {reason}",
    ]
    lines += [f"  {change['kind']} {change['path']}" for change in changes[:20]]
    for violation in pattern_violations:
        lines.append(f"Pattern: {violation.pattern_text}")
        entry = violation.allow_entry
        lines.append(f'  To always allow it, add "{entry}" to commands.allow in {POLICY_PATH}.')
    if not data["enforced"]:
        lines.append("The watchdog is paused or in observe mode, so it would let this run.")
    return CommandResult(data, lines)


def _uses_network(invocation: Invocation) -> bool:
    return invocation.name in NETWORK_PROGRAMS or str(invocation.output_target).startswith(
        ("/dev/tcp/", "/dev/udp/")
    )
