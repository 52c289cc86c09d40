"""Build the receipt that the user sees at the end of a turn."""

from __future__ import annotations

from aidokit_watchdog.evidence.checks.classification import GENERAL, TEST
from aidokit_watchdog.journal.attribution import AGENT, TURN_ORIGINS, ChangeSet
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.journal.models import FAILED, PASSED, CheckRun, JournalEntry
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.journal.turns import TurnSummary, summarize_turns
from aidokit_watchdog.rules import diff_checks
from aidokit_watchdog.state import event_log
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import is_project_file
from aidokit_watchdog.tasks.receipt_checks import CheckSummary


class Receipt(JsonRecord):
    """The changed files, check result and changed tests of one turn."""

    KEYS = {
        "turn": "turn",
        "files": "files",
        "check_result": "check",
        "check_command": "checkCommand",
        "check_kinds": "checkKinds",
        "check_message": "checkText",
        "changed_tests": "changedTests",
        "weakened_tests": "weakenedTests",
        "private_files": "privateFiles",
        "uncertain_files": "uncertainFiles",
        "deleted_files": "deletedFiles",
        "notices": "notices",
    }

    def __init__(self) -> None:
        self.turn = 0
        self.files: list[str] = []
        self.check_result = "none"
        """The worst result since the last code change: passed, failed, unknown or none."""
        self.check_command = ""
        self.check_kinds: list[str] = []
        """What ran since then: test, general, build or lint."""
        self.check_message = ""
        self.changed_tests: list[str] = []
        """The existing tests that the turn changed, other than `weakened_tests`."""
        self.weakened_tests: list[str] = []
        self.private_files: list[str] = []
        """The ignored and outside files that the agent changed."""
        self.uncertain_files: list[str] = []
        """The files that changed only during a check, a server or an interrupted call."""
        self.deleted_files: list[str] = []
        """The files of these three lists that were deleted."""
        self.notices: list[str] = []


def build_receipt(
    snapshot: Snapshot, journal: Journal, turn_number: int, first_entry_number: int = 0
) -> Receipt | None:
    """Return the receipt for `turn_number`, or None without a change, failure or notice.

    The journal is read from `first_entry_number` onward.
    """
    history = History(journal, first_entry_number)
    receipt = Receipt()
    receipt.turn = turn_number
    notices = (e.text for e in history.filter_by_kind("notice") if e.turn in (0, turn_number))
    receipt.notices = list(dict.fromkeys(notices))
    for turn in summarize_turns(history, turn_number.__eq__):
        history.changes = turn.changes
        _add_changes(receipt, snapshot, history, turn)
        _add_checks(receipt, snapshot, history)
    is_empty = not (receipt.files or receipt.private_files or receipt.uncertain_files)
    return None if is_empty and not receipt.notices and receipt.check_result != FAILED else receipt


def _add_changes(receipt: Receipt, snapshot: Snapshot, history: History, turn: TurnSummary) -> None:
    """Add the files and changed tests of `turn`, whose changes are those of `history`."""
    diff = history.build_diff(*TURN_ORIGINS)
    for path in filter(is_project_file, turn.list_reportable_paths()):
        if path not in turn.private_paths and path not in diff.status_by_path:
            continue  # someone has reverted it by hand
        if path in turn.uncertain_paths:
            receipt.uncertain_files.append(path)
        elif path in turn.private_paths:
            receipt.private_files.append(path)
        else:
            receipt.files.append(path)
    receipt.deleted_files = [
        path
        for path in (*receipt.files, *receipt.private_files, *receipt.uncertain_files)
        if turn.status_by_path[path] == "D"
    ]
    if any(change.origin != AGENT for change in history.changes):
        diff = history.build_diff(AGENT)
    test_changes = diff_checks.compute_test_changes(snapshot, diff)
    weakened = {f"{c.path}::{c.test_name}": c.description for c in test_changes.weakened}
    receipt.weakened_tests = [f"{test} {description}" for test, description in weakened.items()]
    changed_tests = (f"{c.path}::{c.test_name}" for c in test_changes.assertions_changed)
    receipt.changed_tests = [test for test in dict.fromkeys(changed_tests) if test not in weakened]


def _add_checks(receipt: Receipt, snapshot: Snapshot, history: History) -> None:
    """Add the result of the checks that followed the last code change in `history`."""
    edits = (change for change in history.changes if not _is_check_output(change))
    code_edits = (edit for edit in edits if any(map(snapshot.settings.is_code, edit.files)))
    last_change_number = max((edit.number for edit in code_edits), default=0)
    entries = [entry for entry in history.filter_by_kind("check") if entry.turn == receipt.turn]
    summary = CheckSummary(entries, last_change_number)
    if receipt.files and summary.worst_run is None:
        summary = CheckSummary(
            _find_unlogged_finish(snapshot, history) or entries, last_change_number
        )
    receipt.check_result, receipt.check_command = summary.result, summary.command
    receipt.check_kinds = summary.kinds
    receipt.check_message = summary.format_message(has_changes=bool(receipt.files))


def _is_check_output(change: ChangeSet) -> bool:
    """Return whether a check wrote `change` as a by-product, such as a coverage file."""
    is_fixer = any(text in change.call.command for text in ("fix", "--write", "format"))
    return change.is_author_uncertain and change.call.is_passive and not is_fixer


def _find_unlogged_finish(snapshot: Snapshot, history: History) -> list[JournalEntry]:
    """Return an entry for a `task finish` that the user ran after the changes in `history`."""
    task = snapshot.task
    evidence = task.record.evidence if task and task.is_finished else None
    last_change_time = max(change.timestamp for change in history.changes if change.files)
    if not evidence or evidence.timestamp < event_log.format_timestamp(last_change_time):
        return []
    entry, run = JournalEntry("check", "task finish"), CheckRun()
    run.label = run.tool = entry.text
    run.kind, run.result = TEST if evidence.has_run_tests else GENERAL, PASSED
    entry.number, entry.checks = history.journal.state.last_entry_number, [run]
    return [entry]
