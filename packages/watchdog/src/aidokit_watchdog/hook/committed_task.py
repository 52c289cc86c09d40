"""Activate an approved and committed task in a cloud agent's fresh clone.

This happens only if AIDOKIT_TASKS_FROM is set, so a teammate who pulls the record is unaffected.
The variable names a branch that agents cannot push to, and the record is read from that branch.
"""

from __future__ import annotations

import os

from aidokit_watchdog.api import Decision
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.hook.context import HookContext
from aidokit_watchdog.state import task_records
from aidokit_watchdog.state.task import TaskRecord
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.tasks import lifecycle

TASKS_FROM_VARIABLE = "AIDOKIT_TASKS_FROM"


def activate_committed_task(context: HookContext, task_id: str) -> Decision | None:
    """Activate the committed task `task_id`, or return None if committed tasks do not apply.

    They apply only before the first tool call in the clone, which could have moved the branch.
    """
    transaction, branch = context.transaction, os.environ.get(TASKS_FROM_VARIABLE, "").strip()
    if not branch or transaction.state.last_task_id or context.find_sessions_with_calls():
        return None
    try:
        record = _load_approved_record(branch, context.workspace, task_id)
    except AidokitError as error:
        # Some CLIs cannot block a prompt. As in intake, the agent may then write only reports.
        transaction.state.intake_sessions = [context.event.session]
        reason = f"no task was activated: {error}. {error.hint}"
        return Decision("warn", "task-start", f"{reason} Change no code, and say so.", reason)
    lifecycle.activate_committed_task(transaction, record)
    notice = f"activated task {record.id}, as approved on {branch}."
    return context.build_task_reminder(notice)


def _load_approved_record(branch: str, workspace: Workspace, task_id: str) -> TaskRecord:
    """Read the record of `task_id` from the remote `branch`. Raise unless its status is active."""
    commit = workspace.git.read_line(
        "rev-parse", "--verify", "-q", f"refs/remotes/{branch}^{{commit}}"
    )
    if not commit:
        message = f"{TASKS_FROM_VARIABLE} is {branch}, and this clone has no such remote branch"
        hint = "Set a branch such as origin/main, and fetch it before the agent starts."
        raise AidokitError("BAD_INVOCATION", message, hint)
    path = task_records.get_record_path(task_id)
    content = workspace.git.read_file_at(commit, path)
    record = task_records.parse_record(filesystem.decode_utf8(content), path) if content else None
    if record is None or record.status != "active" or record.id != task_id:
        status_text = (
            f"is {record.status}" if record and record.id == task_id else "is not approved"
        )
        hint = f"The user runs `aidokit task start {task_id}` and commits {path} to that branch."
        raise AidokitError("NO_ACTIVE_TASK", f"task {task_id} {status_text} on {branch}", hint)
    return record
