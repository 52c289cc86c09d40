"""Compute the task list and the output of `status`, including the suggested next step."""

from __future__ import annotations

import os
from typing import Any

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence import fingerprint
from aidokit_watchdog.journal import turns
from aidokit_watchdog.journal.access import scan_workspace
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.state import blockers, event_log, git_exclude, task_records
from aidokit_watchdog.state.run_state import Blocker
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Task
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import INSTALL_LOCK_PATH, Workspace
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.tasks import beads, brief_files, lifecycle, receipt
from aidokit_watchdog.tasks.changed_files import TaskChanges
from aidokit_watchdog.tasks.receipt_message import format_receipt


def list_tasks(snapshot: Snapshot) -> list[dict[str, Any]]:
    """Return a JSON object for each task.

    Its `state` is active, suspended, stopped, cancelled, done, ready, waiting or invalid.
    """
    brief_paths = brief_files.list_brief_paths(snapshot.workspace)
    branch_by_task = {task.id: branch for branch, task in snapshot.state.tasks.items()}
    tasks = []
    for task_id in sorted({*brief_paths, *lifecycle.list_known_task_ids(snapshot)}):
        task: dict[str, Any] = {"id": task_id, "title": task_id, "brief": brief_paths.get(task_id)}
        try:
            task.update(
                _get_task_fields(snapshot, task_id, task["brief"], branch_by_task.get(task_id))
            )
        except AidokitError as error:
            task.update(state="invalid", problem=f"{error}. {error.hint}")
        tasks.append(task)
    done_ids = {task["id"].lower() for task in tasks if task["state"] == "done"}
    for task in tasks:
        unmet_dependencies = [
            dependency
            for dependency in task.get("dependsOn", ())
            if dependency.lower() not in done_ids
        ]
        if task["state"] == "ready" and unmet_dependencies:
            task.update(state="waiting", waitsFor=unmet_dependencies)
    return tasks


def _get_task_fields(
    snapshot: Snapshot, task_id: str, brief_path: str | None, branch: str | None
) -> dict[str, Any]:
    """Return the title, scope, dependencies and state of `task_id`, from its record or brief."""
    state = snapshot.state
    running_record = state.tasks[branch].record if branch else None
    record = (
        running_record
        or state.stopped_tasks.get(task_id)
        or task_records.load_record(snapshot.workspace.root, task_id)
    )
    if record is None or (record.status == "active" and not running_record and brief_path):
        brief = brief_files.read_brief(snapshot.workspace, brief_path or "")
        fields = {"title": brief.title, "scope": brief.scope, "dependsOn": brief.depends_on}
        return {**fields, "state": "ready"}
    fields = {"title": record.title, "scope": record.scope, "dependsOn": record.depends_on}
    status = record.status
    if status == "active":
        status = (
            "stopped"
            if not running_record
            else "active"
            if branch == snapshot.branch
            else "suspended"
        )
    return {**fields, "state": status, **({"branch": branch} if branch else {})}


def refresh_status(workspace: Workspace) -> dict[str, Any]:
    """Update git's exclude file and Beads, and return the data of `status --json`."""
    snapshot, journal = (
        scan_workspace(workspace) if workspace.git.checkout_root else (Snapshot(workspace), None)
    )
    if git_exclude.get_paths_to_exclude(snapshot) != snapshot.state.excluded_paths:
        with WorkspaceLock(workspace) as transaction:
            git_exclude.update_exclude_file(transaction)
    tasks = list_tasks(snapshot)
    beads_status = (
        beads.apply_ready_order(workspace, tasks)
        if snapshot.settings.install_config.uses_beads
        else {}
    )
    return _build_status(snapshot, journal, tasks, beads_status)


def _build_status(
    snapshot: Snapshot,
    journal: Journal | None,
    tasks: list[dict[str, Any]],
    beads_status: dict[str, Any],
) -> dict[str, Any]:
    state, open_blockers = snapshot.state, blockers.list_open_blockers(snapshot)
    task = _describe_task(snapshot, journal, snapshot.task) if snapshot.task and journal else None
    ready_ids = [summary["id"] for summary in tasks if summary["state"] == "ready"]
    return {
        "mode": "observe" if snapshot.settings.policy.is_observe_mode else "enforce",
        "pausedUntil": event_log.format_timestamp(state.paused_until)
        if snapshot.is_paused
        else None,
        "task": task,
        "lastTurn": journal and _describe_last_turn(snapshot, journal),
        "ready": ready_ids,
        "tasks": tasks,
        **({"beads": beads_status} if beads_status else {}),
        "blockers": [
            {
                "id": blocker.id,
                "path": blockers.get_report_name(blocker.id),
                "rule": blocker.rule,
                "task": blocker.task or None,
                "trigger": blocker.message,
            }
            for blocker in open_blockers
        ],
        "settingsHeldBack": list(snapshot.settings.pinned_paths),
        "missingFiles": _find_missing_files(snapshot.workspace.root),
        "observed": state.observed_violations,
        "hooksSeen": {
            cli: event_log.format_timestamp(timestamp)
            for cli, timestamp in state.last_hook_times.items()
        },
        "next": _suggest_next_step(
            snapshot.workspace, task, ready_ids, [b for b in open_blockers if b.needs_user_action]
        ),
    }


def _find_missing_files(root: str) -> list[str]:
    """Return the managed files that are missing under `root`, unless `sync` accepted the deletion.

    Another generator may have emptied their directory.
    """
    try:
        files = fastjson.loads(filesystem.read_text(f"{root}/{INSTALL_LOCK_PATH}") or "{}")["files"]
        managed_paths = [
            p
            for p, entry in files.items()
            if entry["kind"] != "starter" and not entry.get("deleted")
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        return []  # `doctor` and `sync` report a corrupt lock file
    return sorted(path for path in managed_paths if not os.path.exists(f"{root}/{path}"))


def _describe_task(snapshot: Snapshot, journal: Journal, task: Task) -> dict[str, Any]:
    evidence, changes = task.record.evidence, TaskChanges(journal, task.id)
    is_fresh = (
        task.is_finished
        and evidence
        and evidence.code_fingerprint == fingerprint.compute_code_fingerprint(snapshot)
    )
    is_untouched = not (changes.agent_paths or changes.external_paths or evidence)
    return {
        **task.record.as_json(),
        "stage": task.stage,
        "verification": "verified" if is_fresh else "untouched" if is_untouched else "unverified",
        "repairs": task.repair_count,
        "changed": changes.agent_paths,
        "authorUnknown": changes.external_paths,
    }


def _describe_last_turn(snapshot: Snapshot, journal: Journal) -> dict[str, Any] | None:
    """Return the last receipt, for CLIs that cannot display it."""
    turn = turns.find_last_changing_turn(journal)
    latest_turn = next(turns.iterate_turns(journal), None)
    if latest_turn and not latest_turn.status_by_path and latest_turn.check_results:
        failure = receipt.build_receipt(
            snapshot, journal, latest_turn.number, latest_turn.first_entry
        )
        turn = latest_turn if failure else turn
    turn_receipt = turn and receipt.build_receipt(snapshot, journal, turn.number, turn.first_entry)
    return (
        {**turn_receipt.as_json(), "text": format_receipt(turn_receipt, snapshot.workspace)}
        if turn_receipt
        else None
    )


def _suggest_next_step(
    workspace: Workspace,
    task: dict[str, Any] | None,
    ready_ids: list[str],
    open_blockers: list[Blocker],
) -> str:
    if task and open_blockers and task["status"] != "done":
        approve_command = workspace.format_command(f"approve {open_blockers[-1].id}")
        stop_hint = f" For unrelated work, {workspace.format_command('task stop')} stops the task."
        report_path = blockers.get_report_name(open_blockers[-1].id)
        step = f"read {report_path}; {approve_command} approves it."
        return step + (stop_hint if open_blockers[-1].rule == "scope" else "")
    if task and task["verification"] == "verified":
        return f"review and commit the changes, then {workspace.format_command('task stop')}."
    if task:
        return f"implement {task['brief']}, then {workspace.format_command('task finish')}."
    if ready_ids:
        start_command = workspace.format_command(f"task start {ready_ids[0]}")
        return f"read the brief, then approve it: {start_command}."
    new_command = workspace.format_command("task new TITLE")
    return f"work with your agent as usual, or plan a task: {new_command}."
