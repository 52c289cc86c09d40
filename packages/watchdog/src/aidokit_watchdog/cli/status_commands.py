"""Implement the `status` and `task list` commands."""

from __future__ import annotations

import time
from typing import Any

from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.tasks import status as task_status

_LISTED_STATES = ("ready", "waiting", "suspended", "stopped", "invalid")


def run_task_list(workspace: Workspace, options: GlobalOptions) -> CommandResult:
    """List every task with its state."""
    tasks = task_status.list_tasks(Snapshot(workspace))
    id_width = max((len(task["id"]) for task in tasks), default=0)
    lines = [
        f"{task['state']:<9}  {task['id']:<{id_width}}  {_format_task_summary(task)}"
        for task in tasks
    ]
    empty_message = f"No tasks yet. Write one: {workspace.format_command('task new TITLE')}"
    return CommandResult({"tasks": tasks}, lines or [empty_message])


def _format_task_summary(task: dict[str, Any]) -> str:
    if task["state"] == "waiting" and not task["waitsFor"]:
        return f"{task['title']} ({task['beadsId']} is not ready in Beads)"
    if task["state"] == "waiting":
        return f"{task['title']} (after {', '.join(task['waitsFor'])})"
    if task["state"] == "suspended":
        return f"{task['title']} (on branch {task['branch']})"
    return str(task.get("problem", task["title"]))


def run_status(workspace: Workspace, options: GlobalOptions) -> CommandResult:
    """Show the active task, the blockers, the other open tasks and the next step."""
    data = task_status.refresh_status(workspace)
    lines = _format_active_task(data["task"]) if data["task"] else ["No task is active."]
    if data["lastTurn"]:
        lines.append(f"Last turn: {data['lastTurn']['text']}")
    if data["pausedUntil"]:
        end_time = time.localtime(Snapshot(workspace).state.paused_until)
        lines.append(f"Paused until {time.strftime('%H:%M', end_time)}.")
    if data["mode"] == "observe":
        lines.append("Observe mode: nothing is blocked.")
    for path in data["settingsHeldBack"]:
        lines.append(f"An agent's call changed {path}, so its previous text stays in effect.")
    if data["missingFiles"]:
        lines.append(
            f"Some of aidokit's files are missing: {format_truncated_list(data['missingFiles'])}. "
            "`aidokit sync --apply --restore` restores them."
        )
    lines += [f"Would have stopped: {violation['trigger']}" for violation in data["observed"][-10:]]
    lines += [f"Blocker {blocker['id']}: {blocker['trigger']}" for blocker in data["blockers"]]
    listed_tasks = [task for task in data["tasks"] if task["state"] in _LISTED_STATES]
    lines += [
        f"{task['state'].capitalize()}: {task['id']}: {_format_task_summary(task)}"
        for task in listed_tasks
    ]
    beads_status = data.get("beads", {})
    lines += [
        f"No brief yet: {i['id']}: {i['title']}" for i in beads_status.get("withoutBrief", ())
    ]
    lines += [f"Note: {beads_status['note']}"] if "note" in beads_status else []
    return CommandResult(data, [*lines, f"Next: {data['next']}"])


def _format_active_task(task: dict[str, Any]) -> list[str]:
    state = "finished" if task["status"] == "done" else f"active, {task['stage']} stage"
    lines = [
        f"Task {task['id']}: {task['title']}",
        f"  State: {state}; work {task['verification']}",
    ]
    items_by_label = {
        "Scope": task["scope"],
        "Granted": [f"{grant['kind']} {grant['value']}" for grant in task["grants"]],
        "Changed by the agent": task["changed"],
        "Changed by you or another program": task["authorUnknown"],
    }
    return lines + [
        f"  {label}: {format_truncated_list(items)}"
        for label, items in items_by_label.items()
        if items
    ]
