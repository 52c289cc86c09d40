"""Open the journal of a workspace: read-only, or for writing within a transaction."""

from __future__ import annotations

import os

from aidokit_watchdog.journal.attribution import AGENT
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.state.settings import SETTINGS_PATHS, Settings
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.journal.models import JournalEntry
    from aidokit_watchdog.state.transaction import Transaction
    from aidokit_watchdog.state.workspace import Workspace
    from aidokit_watchdog.system.git import Git

_ENTRIES_PER_EDIT_INDEX_UPDATE = 64


def open_journal(git: Git, *, writable: bool, directory: str = "") -> Journal:
    """Return the journal of `git`'s project, with what aidokit 0.1.1 has recorded since.

    `directory` is the journal's, if the caller has already looked it up.
    """
    journal = Journal(git, SETTINGS_PATHS, writable=writable, directory=directory)
    journal.on_save = _update_edit_index_if_due
    signature = filesystem.get_stat_signature(f"{journal.legacy_directory}/memory.json")
    if signature and signature != journal.state.import_cursor.get("signature"):
        from aidokit_watchdog.journal.legacy_import import import_legacy_journal

        import_legacy_journal(journal, signature)
    return journal


def _update_edit_index_if_due(journal: Journal, saved_entries: list[JournalEntry]) -> None:
    if any(entry.number % _ENTRIES_PER_EDIT_INDEX_UPDATE == 0 for entry in saved_entries):
        from aidokit_watchdog.journal.edit_index import update_edit_index

        update_edit_index(journal)


def read_journal(workspace: Workspace) -> Journal:
    """Return the stored journal of `workspace`. Changes to the result are never saved."""
    return open_journal(workspace.git, writable=False)


def scan_journal(workspace: Workspace) -> Journal:
    """Return the journal as it would be after a checkpoint now, without recording one."""
    journal = read_journal(workspace)
    journal.create_checkpoint()
    return journal


def scan_workspace(workspace: Workspace) -> tuple[Snapshot, Journal]:
    """Return a snapshot and `scan_journal`'s result.

    The snapshot pins settings that agents changed.
    """
    journal = scan_journal(workspace)
    pinned_texts = find_original_settings(workspace, journal)
    pinned_texts.update(Snapshot(workspace).state.pinned_settings)
    return Snapshot(workspace, Settings.load(workspace, pinned_texts)), journal


def get_journal(transaction: Transaction) -> Journal:
    """Return the one journal that `transaction` saves. It is read-only if its directory is."""
    if not isinstance(transaction.participant, Journal):
        git = transaction.workspace.git
        directory = _prepare_directory(git)
        transaction.participant = open_journal(git, writable=bool(directory), directory=directory)
    return transaction.participant


def _prepare_directory(git: Git) -> str:
    """Create the journal's directory if necessary, and return it, or "" if it is not writable."""
    try:
        directory = get_journal_directory(git, create=True)
    except OSError as error:
        if filesystem.is_out_of_space(error):
            raise
        return ""
    return directory if os.access(directory, os.W_OK) else ""


def take_checkpoint(transaction: Transaction) -> Journal:
    """Record all changes in the work tree, and return the journal of `transaction`."""
    journal = get_journal(transaction)
    journal.checkpoint_open_calls()
    journal.create_checkpoint()
    transaction.pin_settings(find_original_settings(transaction.workspace, journal))
    return journal


def find_original_settings(workspace: Workspace, journal: Journal) -> dict[str, str]:
    """Return the previous text of each settings file that an agent changed just now."""
    texts: dict[str, str] = {}
    for change in journal.new_changes if workspace.root == workspace.state_root else ():
        for path in change.files.keys() & SETTINGS_PATHS if change.origin == AGENT else ():
            content = journal.store.read_content(change.edits[path].before)
            texts.setdefault(path, filesystem.decode_utf8(content or b"{}"))
    return texts
