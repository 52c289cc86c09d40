"""Register the hooks in git-ignored settings files, which a fresh clone lacks."""

from __future__ import annotations

import json
import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.system import filesystem, jsonc, paths
from aidokit_watchdog.system.json_editing import ABSENT, JsonDocument

LOCK_PATH = ".aido/run/lock.json"
"""This checkout's part of the installer's lock, in the same format."""


def register_hooks(transaction: Transaction, *, only_outdated: bool = False) -> list[str]:
    """Add the hook entries to each local settings file. Return a note for each failure.

    With `only_outdated`, change only the files that have entries of a previous release.
    """
    notes = []
    for relative_path in transaction.settings.install_config.local_settings_entries:
        try:
            _register_hooks_in_file(transaction, relative_path, only_outdated)
        except AidokitError as error:
            notes.append(f"sessions in a subdirectory may be unguarded. {error}. {error.hint}")
    return notes


def _register_hooks_in_file(
    transaction: Transaction, relative_path: str, only_outdated: bool
) -> None:
    root = transaction.workspace.root
    path, lock_path = paths.resolve_path(relative_path, root), f"{root}/{LOCK_PATH}"
    if paths.get_relative_path(path, root) is None:
        raise AidokitError(
            "CONFIG_INVALID", "it links out of the project", "Unlink it.", path=relative_path
        )
    lock = jsonc.parse_object(filesystem.read_text(lock_path) or '{"files": {}}', LOCK_PATH).value
    default_record = {"kind": "entries", "owners": [], "created": not os.path.exists(path)}
    record = lock["files"].setdefault(relative_path, default_record)
    original_text = (filesystem.read_bytes(path) or b"").decode("utf-8", "surrogateescape")
    document = JsonDocument(original_text, relative_path, record.setdefault("undo", {}))
    desired_entries = transaction.settings.install_config.local_settings_entries[relative_path]
    outdated_entries = [
        e for e in record.get("entries", []) if e["append"] and e not in desired_entries
    ]
    if only_outdated and not outdated_entries:
        return
    for entry in outdated_entries:
        current_value = document.get(entry["keys"])
        if isinstance(current_value, list) and entry["value"] in current_value:
            document.remove(entry["keys"], entry["value"], True)
        record["entries"].remove(entry)
    for entry in desired_entries:
        current_value = document.get(entry["keys"])
        is_listed = isinstance(current_value, list) and entry["value"] in current_value
        if current_value is ABSENT or (entry["append"] and not is_listed):
            document.add(entry["keys"], entry["value"], entry["append"])
            if entry not in record.setdefault("entries", []):
                record["entries"].append(entry)
    if document.text != original_text:
        filesystem.write_atomically(lock_path, json.dumps(lock, indent=2) + "\n")
        filesystem.write_atomically(path, document.text.encode("utf-8", "surrogateescape"))
