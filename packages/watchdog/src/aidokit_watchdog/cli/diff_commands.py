"""Implement the `diff` and `show` commands, which print recorded content."""

from __future__ import annotations

import base64
import os
import subprocess
from collections.abc import Sequence

from aidokit_watchdog.cli.log_commands import serialize_turn_files
from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal import turns, versions
from aidokit_watchdog.journal.access import scan_journal
from aidokit_watchdog.journal.patch import Patch
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.rules.secrets.edits import drop_secret_edits
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem


def run_diff(
    workspace: Workspace, options: GlobalOptions, turn: str | None, paths: Sequence[str], stat: bool
) -> CommandResult:
    """Show the patch of `turn` at `paths`, by default of the last turn that changed them."""
    if turn is not None and not turn.lstrip("#").isdecimal():
        paths, turn = [turn, *paths], None  # both argument parsers discard `--`
    journal = scan_journal(workspace)
    summary = _select_turn(journal, turn, versions.to_journal_paths(journal, paths, workspace.cwd))
    if summary is None or not summary.status_by_path:
        message = f"Turn {turn} changed no file" if turn else "No turn has a change to show"
        location = f" at {', '.join(paths)}" if paths else ""
        return CommandResult({"turn": None, "files": [], "patch": ""}, [f"{message}{location}."])
    edits = drop_secret_edits(Snapshot(workspace), journal.store, summary.get_net_edits())
    edits = {path: edits[path] for path in summary.status_by_path if path in edits}
    with Patch(journal.store, edits, borrows_blobs=options.as_json) as patch:
        if options.as_json:
            files = serialize_turn_files(summary, patch.count_lines())
            text = "" if stat else filesystem.decode_utf8(patch.render_diff())
            return CommandResult({"turn": summary.number, "files": files, "patch": text}, [])
        # git inherits the terminal, so that it can start its pager.
        command = patch.build_diff_command(*(["--stat"] if stat else []))
        subprocess.run(command, env=patch.environment, check=False)
    notes = [f"Too large, or no longer stored: {path}" for path in patch.unstored_paths]
    notes += [
        f"Private or secret, so not shown: {path} ({turns.STATUS_LABELS[status]})"
        for path, status in summary.status_by_path.items()
        if path not in edits
    ]
    return CommandResult({}, notes)


def _select_turn(journal: Journal, turn: str | None, paths: list[str]) -> turns.TurnSummary | None:
    """Return `turn`, or the last turn that changed `paths`, restricted to `paths`."""
    if turn is not None:
        summary = turns.find_turn(journal, int(turn.lstrip("#")))
        return summary and summary.filter_by_paths(paths)
    if not paths:
        return turns.find_last_changing_turn(journal)
    summaries = (summary.filter_by_paths(paths) for summary in turns.iterate_turns(journal))
    summary = next((summary for summary in summaries if summary.status_by_path), None)
    if not (summary or any(os.path.lexists(journal.store.get_absolute_path(p)) for p in paths)):
        hint = "`aidokit log` lists the turns, each with its number and its files."
        raise AidokitError("BAD_INVOCATION", f"the journal has no turn or file {paths[0]!r}", hint)
    return summary


def run_show(
    workspace: Workspace, options: GlobalOptions, path: str, at: str | None
) -> CommandResult:
    """Print the exact bytes of `path` at the revision `at`, by default its previous version."""
    journal = scan_journal(workspace)
    journal_path = versions.to_journal_path(journal, path, workspace.cwd)
    recorded_version = versions.find_version(journal, journal_path, at)
    content = versions.read_version_content(journal, journal_path, recorded_version)
    if not options.as_json:
        return CommandResult({}, [], raw_output=content)
    data = {
        "path": journal_path,
        "checkpoint": versions.get_stable_id(journal, recorded_version),
        "contentBase64": base64.b64encode(content).decode(),
    }
    return CommandResult(data, [])
