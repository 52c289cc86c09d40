"""Migrate the ledgers in `.aido/run/tasks/`, which aidokit 0.1.0 stored for `task undo`."""

from __future__ import annotations

import os
import stat
import time
import zlib
from typing import Any

from aidokit_watchdog import fastjson
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.models import ENDED, JournalEntry, OpenCall
from aidokit_watchdog.journal.object_store import SYMLINK_MODE, FileVersion
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system import filesystem

_UNKNOWN_VERSION = FileVersion(0o100644, "~unknown")


def migrate_ledgers(journal: Journal, directory: str) -> None:
    """Import each ledger in `directory` as one turn, then move `directory` into `undone/`."""
    journal.create_checkpoint()
    for task_id in sorted(
        os.listdir(directory), key=lambda n: os.path.getmtime(f"{directory}/{n}")
    ):
        try:
            ledger = fastjson.loads(
                filesystem.read_text(f"{directory}/{task_id}/ledger.json") or "{}"
            )
        except ValueError:
            continue  # `task undo` could not parse it either; its file copies are retained
        _migrate_ledger(journal, task_id, f"{directory}/{task_id}/copies", ledger)
    journal.save()
    backup_directory = f"{os.path.dirname(directory)}/undone"
    os.makedirs(backup_directory, exist_ok=True)
    os.replace(directory, f"{backup_directory}/before-the-journal-{time.time_ns()}")


def _migrate_ledger(
    journal: Journal, task_id: str, copies_directory: str, ledger: dict[str, Any]
) -> None:
    """Append the changes in `ledger` to `journal`, as one turn of `task_id`."""
    store, root = journal.store, journal.git.root
    agent_entry, external_entry = JournalEntry("checkpoint"), JournalEntry("checkpoint")
    call = OpenCall()
    for path, record in ledger.get("agent", {}).items():
        if record.get("changed"):
            current = store.add_file(f"{root}/{path}")
            has_external_changes = record.get("mixed") or not _matches_ledger_signature(
                journal, current, record["left"]
            )
            before = _load_version(journal, copies_directory, path, record["before"])
            agent_entry.add_edits(
                {path: FileEdit(before, _UNKNOWN_VERSION if has_external_changes else current)}
            )
            call.conflicted_paths += [] if record.get("violation") else [path]
    for path, record in ledger.get("others", {}).items():
        if not record["baseline"]:
            external_entry.add_edits(
                {path: FileEdit(_UNKNOWN_VERSION, store.add_file(f"{root}/{path}"))}
            )
    journal.state.first_entry_by_task.setdefault(task_id, journal.state.last_entry_number + 1)
    journal.start_turn("upgrade", f"Task {task_id}, before the upgrade")
    call.task, call.turn = task_id, journal.get_or_create_turn("upgrade", "")
    call.phase, call.paths, agent_entry.calls = ENDED, list(agent_entry.files), [call]
    journal.append_entry(agent_entry)
    journal.append_entry(external_entry)


def _matches_ledger_signature(
    journal: Journal, current: FileVersion | None, signature: str
) -> bool:
    """Return whether the version `current` matches the ledger's `signature`.

    A signature is a size and a checksum for a small file, and a size and an mtime for others.
    """
    if current is None or "@" in signature:
        return (
            signature == "absent"
            if current is None
            else current.mode == SYMLINK_MODE or current.blob_id == f"~{signature}"
        )
    content = journal.store.read_content(current) or b""
    return signature == f"{len(content)}-{zlib.crc32(content):x}"


def _load_version(
    journal: Journal, copies_directory: str, path: str, reference: str
) -> FileVersion | None:
    """Return the version of `path` that the ledger's `reference` identifies."""
    kind, _, key = reference.partition(":")
    if kind == "copy":
        mode, content = key.partition("-")[0], filesystem.read_bytes(f"{copies_directory}/{key}")
    elif kind == "git":
        mode = (journal.git.read_line("ls-tree", key, "--", f":(literal){path}") or "100644")[:6]
        content = journal.git.read_file_at(key, path)
    else:
        return None if kind == "absent" else _UNKNOWN_VERSION
    if content is None:
        return _UNKNOWN_VERSION
    return FileVersion(
        SYMLINK_MODE if stat.S_ISLNK(int(mode, 8)) else int(mode, 8),
        journal.store.add_blob(content),
    )
