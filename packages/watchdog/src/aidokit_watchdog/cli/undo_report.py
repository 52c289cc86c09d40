"""Format the plan of an undo, a redo or a restore, and the error that it ends with."""

from __future__ import annotations

import os
import shlex
from typing import Any

from aidokit_watchdog.cli.log_commands import (
    format_local_time,
    get_journal_disabled_notes,
    truncate_to_terminal_width,
)
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.models import MISSING
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.undo.plan import UndoPlan

_MAX_LISTED_LINES = 200


def quote_argument(argument: str) -> str:
    """Quote `argument` for the platform's shell, if it needs that."""
    quoted = shlex.quote(argument)
    return f'"{argument}"' if os.name == "nt" and quoted != argument else quoted


def quote_path(path: str) -> str:
    """Quote `path` for the shell, so that it is not parsed as an option."""
    return quote_argument(f"./{path}" if path.startswith("-") else path)


def format_plan(workspace: Workspace, plan: UndoPlan) -> list[str]:
    """Return the lines that describe `plan`."""
    if plan.is_empty:
        return _format_empty_plan(workspace, plan)
    lines = [
        f"Skipping turn {turn}: its changes are already reverted."
        for turn in plan.skipped_turns[:_MAX_LISTED_LINES]
    ]
    lines.append(f"{plan.kind.capitalize()} of {plan.title}:")
    for turn in (entry for entry in plan.turns if entry.turn in plan.covered_turns):
        origin = ", ".join(filter(None, (format_local_time(turn.timestamp), turn.cli)))
        lines.append(truncate_to_terminal_width(f"  {origin}" + (turn.text and f': "{turn.text}"')))
    notes = {path: f" ({note})" for path, note in plan.notes.items()}
    steps = [
        f"  {'restore' if edit.after else 'remove '}  {path}{notes.get(path, '')}"
        for path, edit in plan.file_edits.items()
    ]
    directory_verb = "remove " if plan.kind == "redo" else "restore"
    steps += [f"  {directory_verb}  {path}" for path in sorted(plan.directories)]
    index_verb = "unstage" if plan.kind == "undo" else "stage  "
    lines += _truncate_lines(steps + [f"  {index_verb}  {path}" for path in plan.staged_changes])
    for label, reasons in (
        ("leave   ", _describe_left_paths(workspace, plan)),
        ("skip    ", plan.failures),
        ("conflict", plan.conflicts),
    ):
        lines += _truncate_lines(
            [f"  {label} {path} ({reason})" for path, reason in reasons.items()]
        )
    return lines if plan.has_writes or plan.conflicts else [*lines, "Nothing here is reverted."]


def _format_empty_plan(workspace: Workspace, plan: UndoPlan) -> list[str]:
    if plan.kind == "restore":
        return [f"The files already match {plan.title}."]
    if plan.kind == "undo":
        return ["Nothing to revert.", *get_journal_disabled_notes(Snapshot(workspace))]
    if plan.undo_entry:
        return [f"Reversing the undo of {plan.title} changes no file."]
    return ["There is no undo to reverse."]


def _truncate_lines(lines: list[str]) -> list[str]:
    listed_lines = [line.replace("\n", "\\n") for line in lines[:_MAX_LISTED_LINES]]
    omitted_count = len(lines) - len(listed_lines)
    return listed_lines + [f"  and {omitted_count} more; --json lists them all"] * bool(
        omitted_count
    )


def _describe_left_paths(workspace: Workspace, plan: UndoPlan) -> dict[str, str]:
    """Return the reason for each left path, with the command that reverts it."""
    reasons = dict(plan.left_paths)
    for path, turn in plan.restore_turns.items():
        argument = path
        if not os.path.isabs(path):
            argument = os.path.relpath(f"{workspace.root}/{path}", workspace.cwd)
        command = workspace.format_command(f"restore {quote_path(argument)} --at {turn}")
        reasons[path] += f"; {command} reverts it"
    return reasons


def serialize_plan(workspace: Workspace, plan: UndoPlan) -> dict[str, Any]:
    """Return the `--json` fields of `plan`. `leave` includes the `failures`."""
    return {
        "turns": [] if plan.is_empty else plan.covered_turns,
        "restore": [path for path, edit in plan.file_edits.items() if edit.after],
        "remove": [path for path, edit in plan.file_edits.items() if not edit.after],
        "directories": sorted(plan.directories),
        "index": list(plan.staged_changes),
        "leave": _serialize_reasons({**_describe_left_paths(workspace, plan), **plan.failures}),
        "conflicts": _serialize_reasons(plan.conflicts),
        "failures": _serialize_reasons(plan.failures),
    }


def _serialize_reasons(reasons: dict[str, str]) -> list[dict[str, str]]:
    return [{"path": path, "reason": reason} for path, reason in reasons.items()]


def build_conflict_error(workspace: Workspace, plan: UndoPlan, command: str) -> AidokitError:
    """Return the error for the conflicts of `plan`. `command` selects the same changes again."""
    force_command = workspace.format_command(f"{command} --force")
    if plan.other_branch:
        message = f"{plan.title} has changes on the branch {plan.other_branch}, not on this one"
        hint = (
            f"Switch to {plan.other_branch}, or name another turn with --turn. "
            f"{force_command} applies it to this branch."
        )
        return AidokitError("UNDO_CONFLICT", f"{message}, so nothing was changed", hint)
    hints = [
        f"{force_command} overwrites the conflicting files, and the journal keeps their content.",
        f"{workspace.format_command('restore PATH --at REVISION')} restores any recorded version.",
    ]
    if command.startswith("undo"):
        hints.insert(0, f"{workspace.format_command(f'{command} PATH...')} reverts only those.")
    message = f"nothing was changed, because of a conflict in {_summarize_paths(plan.conflicts)}"
    return AidokitError("UNDO_CONFLICT", message, " ".join(hints))


def build_failure_error(plan: UndoPlan) -> AidokitError:
    """Return the error for the files that `plan` skips."""
    hint = "`log PATH` lists a file's other versions, and `restore PATH --at REVISION` writes one."
    if plan.has_unwritable_paths and plan.kind != "redo":
        hint = "Make the files writable, and run the command again."
    message = f"the {plan.kind} is incomplete: it skips {_summarize_paths(plan.failures)}"
    return AidokitError("UNDO_INCOMPLETE", message, hint)


def build_missing_journal_error(plan: UndoPlan) -> AidokitError | None:
    """Return an error if the empty `plan` may be empty because a previous journal was deleted."""
    notice = next((e for e in plan.journal.iterate_entries() if e.result == MISSING), None)
    message = "no recorded change is left to revert, but an earlier journal is missing"
    return AidokitError("UNDO_INCOMPLETE", message, notice.text) if notice else None


def _summarize_paths(reasons: dict[str, str]) -> str:
    first_path, *other_paths = reasons
    return f"{first_path} and {len(other_paths)} more" if other_paths else first_path
