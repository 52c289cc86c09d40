"""Read the journal of aidokit 0.1.1, and convert its records. Nothing here modifies it."""

from __future__ import annotations

import os
from typing import Any

from aidokit_watchdog import fastjson
from aidokit_watchdog.journal.checkpoint import IndexState
from aidokit_watchdog.journal.models import ENDED, OVERDUE, RUNNING, JournalEntry, OpenCall
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import filesystem

_CHANGE_KINDS = ("agent", "aside", "others")


class LegacyRow(JsonRecord):
    """One line of `log-N.jsonl`.

    An `agent` row has the changes of one call, an `aside` row those of its stash, pop or reset, and
    an `others` row those between calls. The remaining kinds are those of `JournalEntry`.
    """

    KEYS = {
        "number": "number",
        "kind": "kind",
        "timestamp": "at",
        "turn": "turn",
        "task": "task",
        "cli": "cli",
        "role": "role",
        "text": "text",
        "result": "result",
        "files": "files",
        "staged_changes": "staged",
        "exempt_paths": "excused",
        "removed_paths": "may_go",
        "is_author_uncertain": "unsure",
        "reverted_entries": "taken",
        "undone_turns": "turns",
        "undo_entry_number": "reverses",
        "stash_turn": "stashed_in",
    }

    def __init__(self) -> None:
        self.number = self.timestamp = self.turn = self.undo_entry_number = self.stash_turn = 0
        self.kind = self.task = self.cli = self.role = self.text = self.result = ""
        self.files: dict[str, list[str]] = {}
        self.staged_changes: dict[str, list[str]] = {}
        self.exempt_paths: list[str] = []
        self.removed_paths: list[str] = []
        self.is_author_uncertain = False
        self.reverted_entries: dict[str, list[int]] = {}
        self.undone_turns: list[int] = []

    def build_call(self) -> OpenCall:
        """Return a call with this row's turn, task, role and exemptions."""
        call = OpenCall()
        call.started_at, call.turn, call.task = self.timestamp, self.turn, self.task
        call.role, call.removed_paths = self.role, self.removed_paths
        call.conflicted_paths = self.exempt_paths
        return call

    def build_entry(self) -> JournalEntry:
        """Return the equivalent entry. An agent's changes get a call that declares them."""
        entry = JournalEntry("checkpoint" if self.kind in _CHANGE_KINDS else self.kind, self.text)
        entry.number, entry.timestamp = self.number, self.timestamp
        entry.files, entry.staged_changes = self.files, self.staged_changes
        if self.kind not in _CHANGE_KINDS:
            entry.turn, entry.task, entry.cli = self.turn, self.task, self.cli
            entry.result, entry.exempt_paths = self.result, self.exempt_paths
            entry.reverted_entries, entry.undone_turns = self.reverted_entries, self.undone_turns
            entry.undo_entry_number = self.undo_entry_number
        elif self.kind != "others":
            call = self.build_call()
            call.phase, call.paths, entry.calls = ENDED, list(self.files), [call]
            call.has_unknown_effects = self.kind == "aside" or bool(self.staged_changes)
            if self.kind == "aside":
                entry.shelved_paths = dict.fromkeys(self.files, self.stash_turn)
        return entry


class LegacyCall(JsonRecord):
    """An open call. While it is overdue, `row` holds its changes, which `others` rows repeat."""

    KEYS = {
        "session": "session",
        "paths": "names",
        "has_unknown_effects": "is_opaque",
        "is_overdue": "is_overdue",
        "is_exempt": "excuses_all",
        "worktree_violation_paths": "found_elsewhere",
        "row": "row",
    }
    NESTED_TYPES = {"row": LegacyRow}

    def __init__(self) -> None:
        self.session = ""
        self.paths: list[str] = []
        self.has_unknown_effects = self.is_overdue = self.is_exempt = False
        self.worktree_violation_paths: list[str] = []
        self.row = LegacyRow()

    def build_call(self) -> OpenCall:
        """Return the equivalent open call, without a number."""
        call = self.row.build_call()
        call.session, call.paths, call.is_exempt = self.session, self.paths, self.is_exempt
        call.phase = OVERDUE if self.is_overdue else RUNNING
        call.has_unknown_effects = self.has_unknown_effects
        call.worktree_violation_paths = self.worktree_violation_paths
        return call


class LegacyTurn(JsonRecord):
    """The current turn of a session. Its `number` is 0 until it has a row."""

    KEYS = {
        "prompt": "prompt",
        "number": "number",
        "first_row": "first_row",
        "last_reported_row": "shown_until",
    }

    def __init__(self) -> None:
        self.prompt = ""
        self.number = self.first_row = self.last_reported_row = 0


class LegacyState(JsonRecord):
    """The content of `memory.json`."""

    KEYS = {
        "log_name": "log_name",
        "log_size": "log_size",
        "last_row": "last_row",
        "last_turn": "last_turn",
        "index_state": "tree",
        "git_fields": "git",
        "open_calls": "calls",
        "turns": "turns",
        "first_row_by_task": "task_starts",
        "unfinished_row": "unfinished_row",
    }
    NESTED_TYPES = {"index_state": IndexState, "open_calls": LegacyCall, "turns": LegacyTurn}

    def __init__(self) -> None:
        self.log_name = ""
        self.log_size = self.last_row = self.last_turn = self.unfinished_row = 0
        self.index_state = IndexState()
        self.git_fields: dict[str, Any] = {}
        self.open_calls: dict[str, LegacyCall] = {}
        self.turns: dict[str, LegacyTurn] = {}
        self.first_row_by_task: dict[str, int] = {}


def read_legacy_journal(directory: str) -> tuple[LegacyState, list[LegacyRow]]:
    """Return the state and the readable rows of the journal at `directory`, oldest first."""
    try:
        text = filesystem.read_text(f"{directory}/memory.json")
        state = LegacyState.from_json(fastjson.loads(text or ""))
    except (ValueError, TypeError, AttributeError):
        state = LegacyState()
    data = filesystem.read_bytes(f"{directory}/{state.log_name}") if state.log_name else None
    # `memory.json` is corrupt, or a pruning has just renamed the log.
    lines = (_read_newest_log(directory) if data is None else data[: state.log_size]).splitlines()
    rows = []
    for line in lines:
        try:
            rows.append(LegacyRow.from_json(fastjson.loads(line.decode())))
        except (ValueError, TypeError, AttributeError):
            continue  # skip a corrupt line, and read the others
    state.last_row = max((state.last_row, *(row.number for row in rows)))
    state.last_turn = max((state.last_turn, *(row.turn for row in rows)))
    return state, rows


def _read_newest_log(directory: str) -> bytes:
    names = [n for n in os.listdir(directory) if n.startswith("log-") and n.endswith(".jsonl")]
    newest_name = max(names, key=lambda name: (len(name), name), default=None)
    return (newest_name and filesystem.read_bytes(f"{directory}/{newest_name}")) or b""
