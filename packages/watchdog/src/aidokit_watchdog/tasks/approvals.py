"""Approve blockers and pause enforcement, for the `approve` and `pause` commands."""

from __future__ import annotations

import os
import time

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.rules.write_permissions import WritePermissions
from aidokit_watchdog.state import blockers, event_log
from aidokit_watchdog.state.policy import normalize_pattern
from aidokit_watchdog.state.run_state import Blocker
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Grant
from aidokit_watchdog.state.transaction import Transaction
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import globs, paths
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.tasks import grants

_GRANT_DESCRIPTIONS = {
    "scope": "write {}",
    "protected": "write {}",
    "intake": "write {} during intake",
    "delete": "delete {}",
    "bump": "change the version in {}",
    "drop-test": "leave {} out of the test run",
    "accept": "leave its change to {} as it is",
    "call": "make that call once ({})",
    "reset": "continue with its counters reset",
}


def describe_grants(issued_grants: list[Grant]) -> list[str]:
    """Return one phrase per kind in `issued_grants` that describes what the agent may do."""
    values_by_kind: dict[str, list[str]] = {}
    for grant in issued_grants:
        values_by_kind.setdefault(grant.kind, []).append(grant.value)
    return [
        _GRANT_DESCRIPTIONS[kind].replace("{}", format_truncated_list(values))
        for kind, values in values_by_kind.items()
    ]


def parse_pattern_argument(workspace: Workspace, argument: str) -> str:
    """Normalize the glob `argument`, which is absolute or relative to the root or to `cwd`."""
    text = argument.strip().replace("\\", "/")
    if not text:
        raise AidokitError("BAD_INVOCATION", "the pattern is empty", 'Give one, such as "docs/**".')
    literal_prefix = globs.get_literal_prefix(text)
    first_segment = literal_prefix.partition("/")[0]
    is_relative_to_cwd = first_segment in (".", "..") or not os.path.lexists(
        f"{workspace.root}/{first_segment}"
    )
    if not (is_relative_to_cwd or os.path.isabs(text) or first_segment == "~"):
        return normalize_pattern(text)
    path, wildcards = paths.resolve_path(literal_prefix, workspace.cwd), text[len(literal_prefix) :]
    relative_path = paths.get_relative_path(path, workspace.root)
    if relative_path is not None:
        return normalize_pattern(relative_path + wildcards)
    home_relative_path = paths.get_relative_path(path, paths.get_home_directory())
    return (path if home_relative_path is None else f"~/{home_relative_path}").rstrip(
        "/"
    ) + wildcards


def list_approvable_blockers(
    snapshot: Snapshot, candidates: list[Blocker] | None = None
) -> list[Blocker]:
    """Return the `candidates`, by default the open blockers, that have grants.

    Raise BLOCKER_NOT_FOUND if there is none.
    """
    candidates = blockers.list_open_blockers(snapshot) if candidates is None else candidates
    approvable = [blocker for blocker in candidates if blocker.grants]
    if not approvable:
        hint = f"{snapshot.workspace.format_command('status')} shows the task and its blockers."
        raise AidokitError("BLOCKER_NOT_FOUND", "nothing awaits approval", hint)
    return approvable


def format_remaining_blockers(snapshot: Snapshot) -> str:
    """Return a sentence with the number of blockers that still await approval, or "" if none."""
    count = sum(bool(blocker.grants) for blocker in blockers.list_open_blockers(snapshot))
    subject = "1 more blocker is" if count == 1 else f"{count} more blockers are"
    command = snapshot.workspace.format_command("approve --all")
    return f"{subject} open: {command} lists and approves them." if count else ""


def select_blockers(
    snapshot: Snapshot, argument: str | None, candidates: list[Blocker] | None = None
) -> list[Blocker]:
    """Return the blocker that `argument` names, or else all those of the last blocked call.

    `argument` is a blocker id or report path; None or the active task's id selects the last call.
    `candidates` defaults to the open blockers.
    """
    candidates = blockers.list_open_blockers(snapshot) if candidates is None else candidates
    requested_id = os.path.basename(argument or "").removesuffix(".md").removeprefix("blocker-")
    selected = [blocker for blocker in candidates if blocker.id == requested_id]
    if not selected and (not argument or (snapshot.task and argument == snapshot.task.id)):
        selected = [
            blocker
            for blocker in candidates
            if blocker.call_fingerprint == candidates[-1].call_fingerprint
        ]
    if not selected:
        message = (
            f"no open blocker is named {argument!r}" if argument else "nothing awaits approval"
        )
        hint = f"{snapshot.workspace.format_command('status')} lists them."
        raise AidokitError("BLOCKER_NOT_FOUND", message, hint)
    for blocker in selected:
        if not blocker.needs_user_action and requested_id != blocker.id:
            command = snapshot.workspace.format_command(f"approve {blocker.id}")
            hint = f"Make that change yourself. {command} closes it."
            message = f"the last blocker cannot be approved. {blocker.message}".rstrip(".")
            raise AidokitError("BLOCKER_NOT_FOUND", message, hint)
    return selected


def approve_blockers(
    transaction: Transaction, approved_blockers: list[Blocker], extra_grants: list[Grant], via: str
) -> list[Grant]:
    """Record and return the grants of `approved_blockers` and `extra_grants`.

    Resolve those blockers, and every other blocker that `extra_grants` fully cover.
    """
    issued_grants = [
        *extra_grants,
        *(grant for blocker in approved_blockers for grant in blocker.grants),
    ]
    grants.record_grants(transaction, issued_grants, via)
    permissions = WritePermissions(transaction, [], extra_grants, "edit")
    for blocker in blockers.list_open_blockers(transaction) if extra_grants else ():
        if blocker.grants and all(permissions.is_granted(g.kind, g.value) for g in blocker.grants):
            blockers.resolve_blocker(transaction, blocker.id)
    for blocker in approved_blockers:
        blockers.resolve_blocker(transaction, blocker.id)
    return issued_grants


def pause_enforcement(transaction: Transaction, minutes: float) -> None:
    """Suspend enforcement for `minutes`. A value of 0 resumes it."""
    transaction.state.paused_until, task = time.time() + minutes * 60, transaction.task
    if task and minutes:  # recorded as a grant, so that reviewers see the pause
        grants.record_grants(transaction, [Grant("pause", f"{minutes:g} minutes")], "command")
    event_log.append_event(
        transaction.workspace.state_root, "pause", task=task and task.id, minutes=minutes
    )
