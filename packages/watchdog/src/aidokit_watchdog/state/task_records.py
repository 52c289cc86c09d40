"""Read and write the task records, one `.aido/tasks/ID.json` per task."""

from __future__ import annotations

import json
import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.task import TaskRecord
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem, jsonc

RECORDS_DIRECTORY = ".aido/tasks"


def get_record_path(task_id: str) -> str:
    return f"{RECORDS_DIRECTORY}/{task_id}.json"


def get_missed_call_marker_path(workspace: Workspace, task_id: str) -> str:
    """Return the path of the marker for a call of `task_id` that the journal missed.

    The marker is an empty file, so that it can be created on a full disk.
    """
    return f"{workspace.run_directory}/unrecorded-{task_id}"


def parse_record(text: str, path: str) -> TaskRecord:
    """Parse the record `text`. Raise CORRUPT_STATE, naming `path`, if it is invalid."""
    fields = jsonc.parse_object(text, path, "CORRUPT_STATE").value
    try:
        if fields["id"] and fields["scope"] is not None:
            return TaskRecord.from_json(fields)
    except (KeyError, TypeError, AttributeError):
        pass
    hint = "Restore it from git, or delete it and start the task again."
    raise AidokitError("CORRUPT_STATE", "not a task record", hint, path=path)


def load_record(root: str, task_id: str) -> TaskRecord | None:
    """Load the record of `task_id` under `root`, or return None if it does not exist."""
    text = filesystem.read_text(f"{root}/{get_record_path(task_id)}")
    return None if text is None else parse_record(text, get_record_path(task_id))


def list_task_ids(root: str) -> list[str]:
    """Return the sorted ids of the task records under `root`."""
    directory = f"{root}/{RECORDS_DIRECTORY}"
    file_names = os.listdir(directory) if os.path.isdir(directory) else []
    return sorted(name[:-5] for name in file_names if name.endswith(".json"))


def save_record(transaction: Transaction, record: TaskRecord) -> None:
    """Write `record` to the state root, and to a task-sharing worktree once it has evidence."""
    text = json.dumps(record.as_json(), indent=2, ensure_ascii=False) + "\n"
    workspace = transaction.workspace
    for root in {workspace.state_root, workspace.root if record.evidence else workspace.state_root}:
        filesystem.write_atomically(f"{root}/{get_record_path(record.id)}", text)
