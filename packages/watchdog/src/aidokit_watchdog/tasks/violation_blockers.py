"""Open a blocker for each violation. It stays open until it is approved or resolved."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

from aidokit_watchdog.rules.messages import format_message, format_remediation
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state import blockers, event_log
from aidokit_watchdog.state.run_state import Blocker
from aidokit_watchdog.state.task import Grant
from aidokit_watchdog.state.transaction import Transaction


def open_blockers(
    transaction: Transaction, violations: Iterable[Violation], call_fingerprint: str
) -> list[Blocker]:
    """Store and return a blocker for each of the `violations` of the call `call_fingerprint`."""
    task_id, new_blockers = transaction.task.id if transaction.task else "", []
    for violation in violations:
        grant_kind, subjects = violation.grant_kind, violation.subjects
        identity = "\0".join([task_id, *sorted(subjects), *["afterwards"] * violation.is_post_call])
        blocker_id = f"{violation.rule}-{zlib.crc32(identity.encode('utf-8', 'replace')):08x}"
        blocker = Blocker(
            blocker_id, violation.rule, event_log.truncate_and_mask(format_message(violation))
        )
        blocker.task, blocker.call_fingerprint = task_id, call_fingerprint
        blocker.grants = [Grant(grant_kind, subject) for subject in subjects if grant_kind]
        for grant in blocker.grants if grant_kind == "call" else ():
            grant.call_fingerprint = call_fingerprint
        blocker.paths_to_revert = violation.paths if violation.is_post_call else []
        command = transaction.workspace.format_command(f"approve {blocker_id}", anywhere=True)
        approval_hint = f" The user can approve it with {command}." if blocker.grants else ""
        blockers.write_report(transaction, blocker, format_remediation(violation) + approval_hint)
        new_blockers.append(blocker)
    return new_blockers
