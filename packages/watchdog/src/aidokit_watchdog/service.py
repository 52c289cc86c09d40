"""Expose the watchdog to aidokit-core and the `aidokit` command, which import only this module.

It defines the operations that they run on a workspace, and exports the types that they need.
"""

from __future__ import annotations

# On Python 3.15, a caller loads only the modules that it uses.
__lazy_modules__ = [
    "aidokit_watchdog",
    "aidokit_watchdog.cli",
    "aidokit_watchdog.cli.options",
    "aidokit_watchdog.cli.result",
    "aidokit_watchdog.cli.terminal",
    "aidokit_watchdog.errors",
    "aidokit_watchdog.evidence",
    "aidokit_watchdog.evidence.test_output.runners",
    "aidokit_watchdog.hook.dispatcher",
    "aidokit_watchdog.hook.normalization",
    "aidokit_watchdog.journal",
    "aidokit_watchdog.journal.history",
    "aidokit_watchdog.journal.integrity",
    "aidokit_watchdog.journal.patch",
    "aidokit_watchdog.journal.location",
    "aidokit_watchdog.journal.lookup",
    "aidokit_watchdog.loader",
    "aidokit_watchdog.migrations",
    "aidokit_watchdog.rules",
    "aidokit_watchdog.rules.messages",
    "aidokit_watchdog.rules.secrets",
    "aidokit_watchdog.rules.secrets.edits",
    "aidokit_watchdog.rules.violation",
    "aidokit_watchdog.rules.write_permissions",
    "aidokit_watchdog.state",
    "aidokit_watchdog.state.discovery",
    "aidokit_watchdog.state.event_log",
    "aidokit_watchdog.state.install_config",
    "aidokit_watchdog.state.lanes",
    "aidokit_watchdog.state.policy_schema",
    "aidokit_watchdog.state.run_state",
    "aidokit_watchdog.state.settings",
    "aidokit_watchdog.state.snapshot",
    "aidokit_watchdog.state.task",
    "aidokit_watchdog.state.transaction",
    "aidokit_watchdog.state.workspace",
    "aidokit_watchdog.system",
    "aidokit_watchdog.system.git",
    "aidokit_watchdog.system.json_editing",
    "aidokit_watchdog.system.paths",
    "aidokit_watchdog.system.secrets",
    "aidokit_watchdog.tasks",
    "aidokit_watchdog.tasks.brief",
    "aidokit_watchdog.tasks.changed_files",
    "aidokit_watchdog.tasks.review_verdict",
    "aidokit_watchdog.tasks.status",
]

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

from aidokit_watchdog import __version__, hosts, shell
from aidokit_watchdog.cli import command_specs
from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.cli.terminal import (
    configure_utf8_output,
    escape_for_terminal,
    is_interactive,
    print_lines,
)
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence import validation
from aidokit_watchdog.evidence.test_output.runners import is_test_command
from aidokit_watchdog.hook.dispatcher import MESSAGE_PREFIX
from aidokit_watchdog.hook.normalization import RUN_VARIABLE
from aidokit_watchdog.journal import access, attribution
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.journal.integrity import IntegrityReport
from aidokit_watchdog.journal.location import find_missing_journal
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.journal.patch import Patch
from aidokit_watchdog.loader import MODULE_MARKER
from aidokit_watchdog.migrations import migrate_stored_data
from aidokit_watchdog.rules import diff_checks, messages
from aidokit_watchdog.rules.secrets import files
from aidokit_watchdog.rules.secrets.edits import drop_secret_edits
from aidokit_watchdog.rules.violation import merge_violations
from aidokit_watchdog.rules.write_permissions import WritePermissions
from aidokit_watchdog.state import blockers, event_log, git_exclude, policy, task_records
from aidokit_watchdog.state import task_records as state_task_records
from aidokit_watchdog.state.discovery import find_workspace
from aidokit_watchdog.state.event_log import MAX_EXCERPT_LENGTH, format_timestamp, truncate_and_mask
from aidokit_watchdog.state.install_config import INSTALL_CONFIG_PATH
from aidokit_watchdog.state.lanes import (
    DEFAULT_LANE,
    HANDOFF_DIRECTORY,
    LANES_PATH,
    Lane,
    LaneRegistry,
)
from aidokit_watchdog.state.policy_schema import POLICY_SCHEMA
from aidokit_watchdog.state.run_state import RunState
from aidokit_watchdog.state.settings import Settings
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Task
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import (
    INSTALL_LOCK_PATH,
    REPORTS_DIRECTORY,
    Workspace,
    is_project_file,
)
from aidokit_watchdog.system import filesystem, globs, jsonc, paths, process_groups, secrets
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.system.git import Git, escape_ignore_pattern
from aidokit_watchdog.system.json_editing import ABSENT, JsonDocument
from aidokit_watchdog.system.paths import find_ancestor_with, find_checkout_root
from aidokit_watchdog.system.secrets import MASK_TEXT, find_secrets, mask_secrets
from aidokit_watchdog.tasks import (
    beads,
    brief,
    brief_files,
    lifecycle,
    local_settings,
    review_verdict,
    status,
)
from aidokit_watchdog.tasks.brief import Brief
from aidokit_watchdog.tasks.changed_files import TaskChanges
from aidokit_watchdog.tasks.review_verdict import VERDICT_PATTERN, find_verdict_lines, parse_verdict
from aidokit_watchdog.tasks.status import refresh_status

__all__ = [
    "ABSENT",
    "DEFAULT_LANE",
    "HANDOFF_DIRECTORY",
    "INSTALL_CONFIG_PATH",
    "INSTALL_LOCK_PATH",
    "LANES_PATH",
    "MASK_TEXT",
    "MAX_EXCERPT_LENGTH",
    "MESSAGE_PREFIX",
    "MODULE_MARKER",
    "POLICY_SCHEMA",
    "REPORTS_DIRECTORY",
    "RUN_VARIABLE",
    "VERDICT_PATTERN",
    "Brief",
    "CommandResult",
    "Git",
    "GlobalOptions",
    "IntegrityReport",
    "JsonDocument",
    "Lane",
    "LaneRegistry",
    "RunState",
    "Settings",
    "Snapshot",
    "Task",
    "Workspace",
    "__version__",
    "beads",
    "blockers",
    "brief",
    "brief_files",
    "build_finish_argv",
    "build_review_patch",
    "clear_git_excludes",
    "command_specs",
    "configure_utf8_output",
    "escape_for_terminal",
    "escape_ignore_pattern",
    "event_log",
    "examine_journal",
    "filesystem",
    "find_agent_paths",
    "find_ancestor_with",
    "find_changed_paths",
    "find_checkout_root",
    "find_missing_journal",
    "find_secret_paths",
    "find_secrets",
    "find_unobserved_violations",
    "find_verdict_lines",
    "find_workspace",
    "format_timestamp",
    "format_truncated_list",
    "get_task_start",
    "globs",
    "hosts",
    "is_interactive",
    "is_project_file",
    "is_test_command",
    "jsonc",
    "lifecycle",
    "local_settings",
    "mask_secrets",
    "parse_verdict",
    "paths",
    "policy",
    "prepare_uninstall",
    "print_lines",
    "process_groups",
    "read_snapshot",
    "record_review",
    "refresh_status",
    "reopen_finished_task",
    "secrets",
    "set_pause_deadline",
    "shell",
    "start_scenario_task",
    "start_task",
    "status",
    "take_checkpoint",
    "task_records",
    "truncate_and_mask",
    "update_active_task",
    "validation",
]


def read_snapshot(root: os.PathLike[str] | str) -> Snapshot:
    """Return the current run state and settings of the project at `root`."""
    return Snapshot(Workspace(os.fspath(root)))


def start_task(workspace: Workspace, task_id: str) -> list[str]:
    """Approve and start `task_id`, as `task start` does. Return the lines for the user."""
    return command_specs.run_task_start(workspace, task_id).lines


def start_scenario_task(workspace: Workspace, task_id: str) -> None:
    """Start `task_id` in a temporary project, in place of any active task."""
    # With the real install configuration, starting a task would restore missing hook entries.
    settings = Settings("{}", Snapshot(workspace).settings.policy_text)
    with WorkspaceLock(workspace, settings) as transaction:
        transaction.state.tasks.clear()
        lifecycle.start_task(transaction, task_id, "command")


def update_active_task(workspace: Workspace, update: Callable[[Task], None]) -> None:
    """Call `update` with the active task, if there is one, and save the run state."""
    with WorkspaceLock(workspace) as transaction:
        if transaction.task:
            update(transaction.task)


def reopen_finished_task(workspace: Workspace) -> None:
    """Withdraw the evidence of the active task, if it is finished."""
    with WorkspaceLock(workspace) as transaction:
        if transaction.task and transaction.task.is_finished:
            transaction.task.reopen()
            state_task_records.save_record(transaction, transaction.task.record)


def record_review(workspace: Workspace, report: str) -> None:
    """Store the verdict in the review `report` with the active task."""
    with WorkspaceLock(workspace) as transaction:
        review_verdict.record_verdict(transaction, report)


def set_pause_deadline(workspace: Workspace, timestamp: float) -> None:
    """Pause enforcement until `timestamp`, without logging an event."""
    with WorkspaceLock(workspace) as transaction:
        transaction.state.paused_until = timestamp


def build_finish_argv(task_id: str) -> list[str]:
    """Return a command that runs `task finish --json` for `task_id` in its working directory.

    It uses the installed watchdog, because an unguarded agent could change the project's copy.
    """
    program = "import sys, aidokit_watchdog.cli.main as f; sys.exit(f.main('.', sys.argv[1:]))"
    return [sys.executable, "-P", "-c", program, "task", "finish", "--json", "--", task_id]


def take_checkpoint(workspace: Workspace) -> int:
    """Record the work tree, and return the number of the next journal entry."""
    with WorkspaceLock(workspace) as transaction:
        return access.take_checkpoint(transaction).state.last_entry_number + 1


def get_task_start(workspace: Workspace, task_id: str) -> int:
    """Return the number of the first journal entry of the started task `task_id`."""
    return access.read_journal(workspace).state.first_entry_by_task[task_id]


def find_agent_paths(workspace: Workspace, task_id: str) -> list[str]:
    """Return the project files that agents have changed in the task `task_id`."""
    return TaskChanges(access.scan_journal(workspace), task_id).agent_paths


def find_changed_paths(workspace: Workspace, first_entry: int) -> list[str]:
    """Return the project files that anyone has changed since the journal entry `first_entry`."""
    history = History(access.scan_journal(workspace), first_entry)
    return list(filter(is_project_file, history.get_net_edits(*attribution.NON_GIT_ORIGINS)))


def find_unobserved_violations(workspace: Workspace, first_entry: int) -> list[str]:
    """Return a message for each rule that changes since `first_entry` violate, unseen by hooks."""
    snapshot, history = Snapshot(workspace), History(access.scan_journal(workspace), first_entry)
    task_records = [lifecycle.require_active_task(snapshot).record]
    permissions = WritePermissions(snapshot, task_records, snapshot.get_grants(), "command")
    if snapshot.settings.policy.is_observe_mode:
        return []
    agent_changes = history.filter_by_origin(attribution.AGENT)
    observed_paths = {path for change in agent_changes for path in change.files}
    violations = diff_checks.evaluate_diff(
        permissions, history.build_diff(*attribution.NON_AGENT_ORIGINS)
    )
    unobserved = (v for v in violations if v.paths[0] not in observed_paths)
    return list(map(messages.format_message, merge_violations(unobserved)))


def find_secret_paths(workspace: Workspace, paths: Iterable[str]) -> list[str]:
    """Return the relative `paths` that the `secret` rule protects."""
    snapshot, root = Snapshot(workspace), workspace.root
    return [path for path in paths if any(files.filter_secret_files(snapshot, [f"{root}/{path}"]))]


def build_review_patch(workspace: Workspace, first_entry: int) -> tuple[str, list[str]]:
    """Return the diff since `first_entry`, and the secret or oversized files that it omits."""
    history = History(access.scan_journal(workspace), first_entry)
    edits = {
        p: e
        for p, e in history.get_net_edits(*attribution.NON_GIT_ORIGINS).items()
        if is_project_file(p)
    }
    # An edit ends at the current content, which may have become private since it was recorded.
    omitted = {path for change in history.changes for path in change.private_files} & edits.keys()
    omitted.update(find_secret_paths(workspace, edits))
    omitted.update(
        edits.keys() - drop_secret_edits(Snapshot(workspace), history.journal.store, edits).keys()
    )
    included_edits = {path: edit for path, edit in edits.items() if path not in omitted}
    with Patch(history.journal.store, included_edits) as patch:
        return filesystem.decode_utf8(patch.render_diff("--stat")), sorted(
            {*omitted, *patch.unstored_paths}
        )


def examine_journal(workspace: Workspace) -> IntegrityReport | None:
    """Return the report on the journal of `workspace`, or None if it has none."""
    has_journal = os.path.isdir(get_journal_directory(workspace.git))
    return IntegrityReport(access.read_journal(workspace)) if has_journal else None


def prepare_uninstall(workspace: Workspace, *, dry_run: bool) -> str | None:
    """Move an earlier release's undo data into the journal. Return its directory, if it exists."""
    if workspace.git.checkout_root is None:
        return None
    if not dry_run:
        with suppress(AidokitError, OSError):  # the uninstaller then keeps the old files
            migrate_stored_data(workspace)
    directory = get_journal_directory(workspace.git)
    return directory if os.path.isdir(directory) else None


def clear_git_excludes(workspace: Workspace) -> None:
    """Remove the lines that hide inactive tasks from `.git/info/exclude`, after an uninstall."""
    git_exclude.write_excludes(workspace.git, [])
