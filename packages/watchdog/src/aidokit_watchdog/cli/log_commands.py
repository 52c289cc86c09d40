"""Implement the `log` command, which lists the agents' turns and the versions of files."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, takewhile
from typing import Any

from aidokit_watchdog.cli import log_history
from aidokit_watchdog.cli.log_history import TimedRecord
from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.cli.since_option import parse_since
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.access import scan_journal
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.journal.patch import Patch
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.turns import STATUS_LABELS, TurnSummary, iterate_turns
from aidokit_watchdog.journal.versions import to_journal_paths
from aidokit_watchdog.rules.secrets.edits import drop_secret_edits
from aidokit_watchdog.state.event_log import format_timestamp
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.tasks import brief_files, lifecycle

DEFAULT_TURN_LIMIT = 10
_MAX_ROWS_PER_KIND = 8
_SESSION_PREFIX_LENGTH = 13
"""The length of the timestamp in a version 7 UUID. `undo --session` accepts a prefix."""
_RESULT_LABELS = {"passed": "passed", "failed": "FAILED", "unknown": "ran"}
_ATTRIBUTION_LABELS = {
    None: "before the next change",
    "declared": "by the agent",
    "concurrent": "during a command",
    "git": "by git",
    "external": "outside any tool call",
}

LineCounts = dict[str, tuple[int, int]]
"""The numbers of added and removed lines, by path."""


class _LogQuery:
    """The filters of one `log` command, and the parts of the journal that match them."""

    def __init__(
        self, snapshot: Snapshot, paths: Sequence[str], since: str | None, task: str | None
    ) -> None:
        self.journal = journal = scan_journal(snapshot.workspace)
        self.paths = to_journal_paths(journal, paths, snapshot.workspace.cwd)
        self._first_entry, self._start_time = parse_since(journal, since)
        self._task_id = ""
        if task:
            task_ids = {
                *lifecycle.list_known_task_ids(snapshot),
                *journal.state.first_entry_by_task,
            }
            self._task_id = brief_files.resolve_task_id(task, sorted(task_ids), "started task")

    def _is_in_range(self, entry_number: int, timestamp: int) -> bool:
        return entry_number >= self._first_entry and timestamp >= self._start_time

    def iterate_turns(self) -> Iterator[TurnSummary]:
        for turn in iterate_turns(self.journal):
            if not self._is_in_range(turn.first_entry, turn.timestamp):
                return
            if self._task_id in ("", turn.task) and (
                not self.paths or turn.filter_by_paths(self.paths).has_changes
            ):
                yield turn

    def list_notices(self, first_entry: int) -> list[TimedRecord]:
        entries = takewhile(
            lambda e: e.number >= first_entry and self._is_in_range(e.number, e.timestamp),
            self.journal.iterate_entries(),
        )
        return [
            (entry, {"at": format_timestamp(entry.timestamp), "text": entry.text})
            for entry in entries
            if entry.kind == "notice"
        ]

    def list_other_changes(self, first_entry: int) -> list[TimedRecord]:
        history = History(self.journal, max(first_entry, self._first_entry))
        return self._filter_by_time(
            log_history.serialize_changes_outside_turns(history, self.paths)
        )

    def list_versions(self) -> list[TimedRecord]:
        return self._filter_by_time(log_history.serialize_versions(self.journal, self.paths))

    def _filter_by_time(self, records: list[TimedRecord]) -> list[TimedRecord]:
        return [(e, fields) for e, fields in records if self._is_in_range(e.number, e.timestamp)]


def run_log(
    workspace: Workspace,
    options: GlobalOptions,
    paths: Sequence[str],
    all: bool,
    since: str | None,
    task: str | None,
    limit: str | None,
) -> CommandResult:
    """List the latest `limit` turns that match `paths`, `since` and `task`."""
    if limit is not None and not limit.isdecimal():
        raise AidokitError("BAD_INVOCATION", f"--limit cannot be {limit!r}", "Give a number.")
    snapshot = Snapshot(workspace)
    query = _LogQuery(snapshot, paths, since, task)
    turn_limit = int(limit[:18]) if limit else None if all or since else DEFAULT_TURN_LIMIT
    matching_turns = query.iterate_turns()
    turns = list(islice(matching_turns, turn_limit))
    omitted_turn = next(matching_turns, None)
    first_entry = omitted_turn.first_entry if omitted_turn else 0
    line_counts = _count_lines(snapshot, query.journal, turns)
    records = {"notices": query.list_notices(first_entry)}
    if all:
        records["changes"] = query.list_other_changes(first_entry)
    if paths:
        records["versions"] = query.list_versions()
    data = {name: [fields for _, fields in items] for name, items in records.items()}
    serialized_turns = [_serialize_turn(turn, line_counts[turn.number]) for turn in turns]
    lines = _format_log(workspace, turns, line_counts, records)
    if omitted_turn:
        lines.append("There are older turns; --limit or --all shows more.")
    elif not (turns or data.get("changes") or data.get("versions")):
        is_filtered = paths or since
        lines += get_journal_disabled_notes(snapshot) or [
            "Nothing in the journal matches."
            if is_filtered
            else "No agent has changed a file, run a check or been stopped."
        ]
    return CommandResult({"turns": serialized_turns, **data}, lines)


def _count_lines(
    snapshot: Snapshot, journal: Journal, turns: list[TurnSummary]
) -> dict[int, LineCounts]:
    """Return the line counts of each of `turns`, by number, from a single git diff."""
    edits = {
        f"{turn.number}/{path}": edit
        for turn in turns
        for path, edit in drop_secret_edits(snapshot, journal.store, turn.get_net_edits()).items()
        if path in turn.status_by_path
    }
    counts_by_turn: dict[int, LineCounts] = {turn.number: {} for turn in turns}
    if edits:
        with Patch(journal.store, edits, borrows_blobs=True) as patch:
            for key, counts in patch.count_lines().items():
                number, _, path = key.partition("/")
                counts_by_turn[int(number)][path] = counts
    return counts_by_turn


def get_journal_disabled_notes(snapshot: Snapshot) -> list[str]:
    """Return a note if the policy disables the journal, to explain why it is empty."""
    is_disabled = not (snapshot.task or snapshot.settings.policy.checkpoints_enabled)
    return (
        ['The policy has "checkpoints": false, so only tasks are recorded.'] if is_disabled else []
    )


def _format_log(
    workspace: Workspace,
    turns: list[TurnSummary],
    line_counts: dict[int, LineCounts],
    records: dict[str, list[TimedRecord]],
) -> list[str]:
    """Format `turns`, notices and other changes as one timeline, followed by the versions."""
    blocks = [(turn.first_entry, _format_turn(turn, line_counts[turn.number])) for turn in turns]
    blocks += [
        (entry.number, [f"Notice  {format_local_time(entry.timestamp)}: {entry.text}"])
        for entry, _ in records["notices"]
    ]
    for entry, change in records.get("changes", ()):
        title = f"Changed {_describe_origin(change)}  {format_local_time(entry.timestamp)}"
        rows = [(file["change"], file["path"]) for file in change["files"]]
        blocks.append((entry.number, [title, *_format_rows(rows)]))
    blocks.sort(key=lambda block: -block[0])
    lines = [line for _, block in blocks for line in (*block, "")]
    for path, versions in groupby(records.get("versions", ()), lambda record: record[1]["path"]):
        lines += [f"Versions of {path}", *map(_format_version, versions), ""]
    if records.get("versions"):
        lines.append(
            f"{workspace.format_command('show PATH --at ID')} prints a version, and "
            f"{workspace.format_command('restore PATH --at ID')} restores it."
        )
    if any(turn.status_by_path for turn in turns):
        lines.append(f"{workspace.format_command('diff TURN')} shows a turn's changes.")
    return lines


def _describe_origin(change: dict[str, Any]) -> str:
    return _ATTRIBUTION_LABELS.get(change["attribution"], f"by {change['attribution']}")


def _format_version(record: TimedRecord) -> str:
    entry, version = record
    action = "written" if version["attribution"] else "as it was"
    if not version["exists"]:
        action = "deleted" if version["attribution"] else "absent"
    details = [
        f"{action} {_describe_origin(version)}",
        version["turn"] and f"turn {version['turn']}",
        "content not stored" if version["exists"] and not version["stored"] else None,
        version["command"],
    ]
    time_text = format_local_time(entry.timestamp)
    return truncate_to_terminal_width(
        f"  {version['checkpoint']:<8} {time_text}  {', '.join(filter(None, details))}"
    )


def _format_turn(turn: TurnSummary, line_counts: LineCounts) -> list[str]:
    directories = turn.is_undone_by_directory
    undone_paths = {*turn.undone_paths, *filter(directories.get, directories)}
    is_undone = turn.has_changes and undone_paths.issuperset((*turn.status_by_path, *directories))
    details = [
        format_local_time(turn.timestamp),
        turn.cli,
        turn.branch and f"on {turn.branch}",
        turn.task and f"task {turn.task}",
        line_counts and "+{} -{}".format(*_sum_line_counts(line_counts)),
        is_undone and "undone",
        turn.session and f"session {turn.session[:_SESSION_PREFIX_LENGTH]}",
    ]
    lines = [f"Turn {turn.number}  " + ", ".join(str(detail) for detail in details if detail)]
    lines += [truncate_to_terminal_width(f'  "{turn.prompt}"')] if turn.prompt else []
    status_by_path = {**turn.status_by_path, **dict.fromkeys(directories, "D")}
    file_rows = [
        (
            label,
            path
            + " (perhaps not by the agent)" * (path in turn.uncertain_paths)
            + " (undone)" * (path in undone_paths and not is_undone),
        )
        for status, label in STATUS_LABELS.items()
        for path in status_by_path
        if status_by_path[path] == status
    ]
    check_rows = [
        (_RESULT_LABELS[result], command) for command, result in turn.check_results.items()
    ]
    for rows in (file_rows, check_rows, [("stopped", text) for text in turn.violations]):
        lines += _format_rows(rows)
    return lines


def _format_rows(rows: list[tuple[str, str]]) -> list[str]:
    lines = [
        truncate_to_terminal_width(f"  {label:<8} {text}")
        for label, text in rows[:_MAX_ROWS_PER_KIND]
    ]
    omitted_count = len(rows) - len(lines)
    return [*lines, f"  {'':<8} and {omitted_count} more"] if omitted_count else lines


def _sum_line_counts(line_counts: LineCounts) -> tuple[int, int]:
    counts = line_counts.values()
    return sum(added for added, _ in counts), sum(removed for _, removed in counts)


def format_local_time(timestamp: int) -> str:
    """Format the Unix `timestamp` in local time, with "today" in place of the current date."""
    is_today = time.localtime(timestamp)[:3] == time.localtime()[:3]
    return time.strftime("today %H:%M" if is_today else "%a %d %b %H:%M", time.localtime(timestamp))


def truncate_to_terminal_width(line: str) -> str:
    """Fit `line` to the terminal by eliding its middle, which preserves a trailing file name."""
    width, line = shutil.get_terminal_size().columns, line.replace("\n", "\\n")
    half_width = (width - 3) // 2
    return line if len(line) <= width else f"{line[:half_width]}...{line[-half_width:]}"


def _serialize_turn(turn: TurnSummary, line_counts: LineCounts) -> dict[str, Any]:
    added_count, removed_count = _sum_line_counts(line_counts)
    return {
        "turn": turn.number,
        "at": format_timestamp(turn.timestamp),
        "cli": turn.cli,
        "session": turn.session or None,
        "branch": turn.branch or None,
        "task": turn.task or None,
        "prompt": turn.prompt,
        "linesAdded": added_count,
        "linesRemoved": removed_count,
        "files": serialize_turn_files(turn, line_counts),
        "directories": sorted(turn.is_undone_by_directory),
        "checks": [{"command": c, "result": result} for c, result in turn.check_results.items()],
        "stops": turn.violations,
    }


def serialize_turn_files(turn: TurnSummary, line_counts: LineCounts) -> list[dict[str, Any]]:
    """Return a JSON object for each file of `turn`. Counts missing from `line_counts` are null."""
    undone_paths = set(turn.undone_paths)
    return [
        {
            "path": path,
            "change": STATUS_LABELS[status],
            "undone": path in undone_paths,
            "attribution": turn.attribution_by_path[path],
            "uncertain": path in turn.uncertain_paths,
            "private": path in turn.private_paths,
            **dict(zip(("linesAdded", "linesRemoved"), line_counts.get(path, (None, None)))),
        }
        for path, status in turn.status_by_path.items()
    ]
