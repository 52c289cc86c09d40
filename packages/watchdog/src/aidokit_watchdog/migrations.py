"""Migrate data stored by a previous release. Each entry point does so before it reads any."""

from __future__ import annotations

import os

from aidokit_watchdog.state.transaction import WorkspaceLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.state.workspace import Workspace


def migrate_stored_data(workspace: Workspace) -> None:
    """Import the task ledgers of aidokit 0.1.0 into the journal, if it can be written."""
    ledger_directory = f"{workspace.root}/.aido/run/tasks"
    if not os.path.isdir(ledger_directory) or not os.access(
        workspace.git.get_git_directory() or "", os.W_OK
    ):
        return
    from aidokit_watchdog.journal import access, ledger_migration

    with WorkspaceLock(workspace) as transaction:
        if os.path.isdir(ledger_directory):  # another process may have migrated it
            ledger_migration.migrate_ledgers(access.get_journal(transaction), ledger_directory)
