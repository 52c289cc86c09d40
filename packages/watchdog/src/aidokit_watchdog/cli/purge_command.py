"""Implement `purge`: print a plan, confirm it, and delete the stored content."""

from __future__ import annotations

from collections.abc import Sequence

from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.access import scan_journal, take_checkpoint
from aidokit_watchdog.journal.purge import PurgePlan
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.versions import to_journal_path
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system.formatting import format_truncated_list

_MAX_LISTED_FILES = 200


def run_purge(workspace: Workspace, options: GlobalOptions, paths: Sequence[str]) -> CommandResult:
    """Delete every stored version of the files at or below `paths`, by default of all files."""

    def build_plan(journal: Journal) -> PurgePlan:
        return PurgePlan(journal, [to_journal_path(journal, path, workspace.cwd) for path in paths])

    is_plan_printed = False
    if options.dry_run or not options.yes:
        journal = scan_journal(workspace)
        preview = build_plan(journal)
        if options.dry_run:
            return _build_result(journal, preview, _format_plan(preview))
        # An empty plan is applied too: it deletes the objects that no path refers to any more.
        if is_plan_printed := bool(preview.version_counts):
            options.confirm_plan(_format_plan(preview), "Delete them? This cannot be undone.")
    with WorkspaceLock(workspace) as transaction:
        journal = take_checkpoint(transaction)
        if not journal.store.is_writable:
            message, hint = "the journal cannot be written", "Run this outside the sandbox."
            raise AidokitError("FS_PERMISSION_DENIED", message, hint)
        journal.save()
        plan = build_plan(journal)
        plan.apply()
    lines = [] if is_plan_printed else _format_plan(plan)
    return _build_result(journal, plan, [*lines, "Done."] if plan.version_counts else lines)


def _format_plan(plan: PurgePlan) -> list[str]:
    if not plan.version_counts:
        return ["The journal lists no stored version to delete."]
    steps = [
        f"  delete  {path} ({count} version{'s' * (count != 1)})".replace("\n", "\\n")
        for path, count in plan.version_counts.items()
    ]
    if len(steps) > _MAX_LISTED_FILES:
        remaining_count = len(steps) - _MAX_LISTED_FILES
        steps[_MAX_LISTED_FILES:] = [f"  and {remaining_count} more; --json lists them all"]
    lines = ["Purge from the journal (your files and git's history do not change):", *steps]
    if plan.duplicate_paths:
        lines.append(
            f"Listed for having the same content: {format_truncated_list(plan.duplicate_paths)}."
        )
    if plan.existing_paths:
        lines.append(
            "A file that still exists is recorded again at the next checkpoint, so remove the "
            f"secret from it first: {format_truncated_list(plan.existing_paths)}."
        )
    return lines


def _build_result(journal: Journal, plan: PurgePlan, lines: list[str]) -> CommandResult:
    legacy_directory = journal.legacy_directory if plan.has_legacy_copy() else None
    if legacy_directory:
        lines.append(
            "The journal of aidokit 0.1.1 still holds a copy, and is never modified. "
            f"Run `aidokit sync`, then delete {legacy_directory}."
        )
    data = {
        "files": [{"path": path, "versions": count} for path, count in plan.version_counts.items()],
        "recordedAgain": plan.existing_paths,
        "legacyJournal": legacy_directory,
    }
    return CommandResult(data, lines)
