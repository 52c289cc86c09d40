"""Record the permissions that the user grants."""

from __future__ import annotations

import time

from aidokit_watchdog.journal.access import get_journal
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.state import event_log, task_records
from aidokit_watchdog.state.task import Grant
from aidokit_watchdog.state.transaction import Transaction


def record_grants(transaction: Transaction, grants: list[Grant], via: str) -> None:
    """Store and apply `grants`, which the user approved through `via`.

    A path grant lasts for the active task, or for an hour without one. A call grant is single-use.
    """
    task, state, now = transaction.task, transaction.state, event_log.format_timestamp()
    state.grants = [grant for grant in state.grants if not grant.has_expired]
    for grant in grants:
        if grant.kind == "call" or task is None:
            state.grants.append(Grant.from_json({**grant.as_json(), "given": time.time()}))
        if task:
            recorded_grant = Grant(grant.kind, grant.value)
            recorded_grant.timestamp, recorded_grant.approved_via = now, via
            task.record.grants.append(recorded_grant)
    if any(grant.kind == "reset" for grant in grants):
        state.counters = {}
        if task:
            task.reset_counters()
    _accept_changes(transaction, [grant.value for grant in grants if grant.kind == "accept"])
    if task:
        task_records.save_record(transaction, task.record)
    logged_grants = [{"kind": grant.kind, "value": grant.value} for grant in grants[:50]]
    event_log.append_event(
        transaction.workspace.state_root,
        "approve",
        task=task and task.id,
        via=via,
        grants=logged_grants,
    )


def _accept_changes(transaction: Transaction, paths: list[str]) -> None:
    """Let the existing changes to the protected `paths` take effect. They remain protected."""
    if paths:
        get_journal(transaction).append_entry(JournalEntry("accept")).exempt_paths = paths
    transaction.unpin_settings(paths)
