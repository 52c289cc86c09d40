"""Manage the blocker reports, one file per cause. A blocker is open until its report is moved."""

from __future__ import annotations

import os
import time

from aidokit_watchdog.state import event_log
from aidokit_watchdog.state.run_state import Blocker
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem

BLOCKERS_DIRECTORY = "agent-artifacts/blockers"
MAX_OPEN_BLOCKERS = 40
_RECENT_ACTION_COUNT = 10
_EXPIRY_SECONDS = 24 * 3600


def write_report(transaction: Transaction, blocker: Blocker, next_step: str) -> None:
    """Store `blocker` and write its report. Resolve the oldest ones beyond `MAX_OPEN_BLOCKERS`."""
    task, stored_blockers = transaction.task, transaction.state.blockers
    stored_blockers.pop(blocker.id, None)
    stored_blockers[blocker.id], blocker.branch = blocker, transaction.branch
    for oldest_id in list(stored_blockers)[:-MAX_OPEN_BLOCKERS]:
        resolve_blocker(transaction, oldest_id)
    stage = f"{task.stage} (task {task.id})" if task else "no task is active"
    sections = {
        "Stage": stage,
        "Trigger": f"{blocker.rule}: {blocker.message}",
        "Last 10 actions": _format_recent_actions(transaction.workspace.state_root),
        "Next step": next_step,
    }
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items())
    try:
        filesystem.write_atomically(
            get_report_path(transaction.workspace, blocker.id), f"# Blocker: {blocker.id}\n{body}"
        )
    except OSError as error:
        if not filesystem.is_out_of_space(error):
            raise


def get_report_name(blocker_id: str) -> str:
    """Return the report path of `blocker_id`, relative to the state root."""
    return f"{BLOCKERS_DIRECTORY}/blocker-{blocker_id}.md"


def get_report_path(workspace: Workspace, blocker_id: str) -> str:
    """Return the absolute report path of `blocker_id`."""
    return f"{workspace.state_root}/{get_report_name(blocker_id)}"


def resolve_blocker(transaction: Transaction, blocker_id: str) -> None:
    """Remove `blocker_id` from the run state, and move its report to `resolved/`."""
    transaction.state.blockers.pop(blocker_id, None)
    path = get_report_path(transaction.workspace, blocker_id)
    if os.path.isfile(path):
        resolved_directory = f"{transaction.workspace.state_root}/{BLOCKERS_DIRECTORY}/resolved"
        os.makedirs(resolved_directory, exist_ok=True)
        filesystem.replace_file(path, f"{resolved_directory}/blocker-{blocker_id}.md")


def resolve_task_blockers(
    transaction: Transaction, task_id: str, rules: tuple[str, ...] = ()
) -> None:
    """Resolve the blockers of `task_id`: those for `rules`, or all if `rules` is empty."""
    for blocker_id, blocker in list(transaction.state.blockers.items()):
        if blocker.task == task_id and (not rules or blocker.rule in rules):
            resolve_blocker(transaction, blocker_id)
    if task_id and not rules:
        resolve_blocker(transaction, task_id)  # the report that the agent wrote


def resolve_orphaned_blockers(transaction: Transaction) -> None:
    """Resolve the blockers whose branch was deleted."""
    for blocker in _find_orphaned_blockers(transaction, _list_reported_blockers(transaction)):
        resolve_blocker(transaction, blocker.id)


def list_open_blockers(snapshot: Snapshot) -> list[Blocker]:
    """Return the blockers that agents wrote, then the watchdog's unexpired ones, oldest first.

    Those of a task on another branch are suspended with it, and are omitted.
    """
    task_ids = ("", snapshot.task.id if snapshot.task else "")
    candidates = [
        blocker
        for blocker in _list_reported_blockers(snapshot)
        if blocker.task in task_ids and not _has_expired(snapshot, blocker)
    ]
    orphaned_blockers = _find_orphaned_blockers(snapshot, candidates)
    return [blocker for blocker in candidates if blocker not in orphaned_blockers]


def _list_reported_blockers(snapshot: Snapshot) -> list[Blocker]:
    """Return a blocker for each unresolved report: first the agents', then the watchdog's."""
    directory = f"{snapshot.workspace.state_root}/{BLOCKERS_DIRECTORY}"
    file_names = sorted(os.listdir(directory)) if os.path.isdir(directory) else []
    report_ids = [n[8:-3] for n in file_names if n.startswith("blocker-") and n.endswith(".md")]
    stored = snapshot.state.blockers
    agent_blockers = [
        Blocker(b, message="written by the agent") for b in report_ids if b not in stored
    ]
    task_ids = {task.id for task in snapshot.state.tasks.values()}
    for blocker in agent_blockers:  # an agent names the report after its task
        blocker.task = blocker.id if blocker.id in task_ids else ""
    return agent_blockers + [blocker for blocker in stored.values() if blocker.id in report_ids]


def _find_orphaned_blockers(snapshot: Snapshot, candidates: list[Blocker]) -> list[Blocker]:
    """Return the `candidates` of a deleted branch, unless their changes are in the work tree."""
    branch_by_task = {task.id: branch for branch, task in snapshot.state.tasks.items()}
    refs = {
        blocker: f"refs/heads/{branch}"
        for blocker in candidates
        if (branch := branch_by_task.get(blocker.task, blocker.branch))
        not in ("", "HEAD", snapshot.branch)
    }
    if not refs:
        return []
    git = snapshot.workspace.git
    existing_refs = git.read_line("for-each-ref", "--format=%(refname)", *set(refs.values()))
    if existing_refs is None:
        return []
    orphaned_blockers = [b for b, ref in refs.items() if ref not in existing_refs.splitlines()]
    if not any(blocker.paths_to_revert for blocker in orphaned_blockers):
        return orphaned_blockers
    changed_paths = {*git.get_status(), *snapshot.state.pinned_settings}
    return [b for b in orphaned_blockers if changed_paths.isdisjoint(b.paths_to_revert)]


def _has_expired(snapshot: Snapshot, blocker: Blocker) -> bool:
    """Return whether `blocker` is for a blocked call outside a task, and is over a day old.

    Nothing else resolves such a blocker, and a later `approve` must not allow its call.
    """
    is_post_call = blocker.paths_to_revert or any(
        grant.kind == "accept" for grant in blocker.grants
    )
    if blocker.task or is_post_call or blocker.rule == "agent":
        return False
    report_path = get_report_path(snapshot.workspace, blocker.id)
    return time.time() - os.path.getmtime(report_path) > _EXPIRY_SECONDS


def _format_recent_actions(root: str) -> str:
    """Format the latest tool calls in the event log under `root` as a Markdown code block."""
    lines: list[str] = []
    for event in event_log.read_events(root, 64_000):
        if event.get("kind") == "before":
            edited_paths = event.get("paths", ())
            action = event.get("command") or event.get("tool") or "edit " + " ".join(edited_paths)
            decision = event.get("decision", "allow")
            lines.append(f"{event.get('at')} {event.get('role', 'agent')}: {action} -> {decision}")
        elif event.get("kind") == "after" and event.get("exitCode") and lines:
            lines[-1] += f", exit {event['exitCode']}"
    # Indented, so that nothing in a command can be read as Markdown.
    return "\n".join(f"    {line}" for line in lines[-_RECENT_ACTION_COUNT:]) or "None recorded."
