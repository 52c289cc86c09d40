"""Test that every stored key survives a round trip. The documents use the released formats."""

import pytest

from aidokit_watchdog.journal.directories import DirectoryCache
from aidokit_watchdog.journal.edit_index import EditIndex
from aidokit_watchdog.journal.legacy_format import LegacyRow, LegacyState
from aidokit_watchdog.journal.legacy_import import ImportCursor
from aidokit_watchdog.journal.location import JournalOwner
from aidokit_watchdog.journal.models import JournalEntry, JournalState
from aidokit_watchdog.journal.private_files import PrivateCache
from aidokit_watchdog.state.lanes import LaneRegistry
from aidokit_watchdog.state.run_state import RunState
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.state.task import TaskRecord
from aidokit_watchdog.tasks.receipt import Receipt

GRANT = {"kind": "call", "value": "rm x", "key": "5e", "given": 9.5, "at": "today", "via": "verb"}
COMMAND_RUN = {
    "command": "pytest",
    "exitCode": 1,
    "passed": True,
    "seconds": 2.5,
    "problem": "timed out",
    "knownFailures": ["test_a"],
}
TASK_RECORD = {
    "format": 1,
    "id": "T-1",
    "title": "Retry",
    "status": "done",
    "brief": "T-1.md",
    "approvedAt": "yesterday",
    "approvedBy": "Test",
    "approvedVia": "command",
    "scope": ["src/**"],
    "mayDelete": ["old.py"],
    "mayBump": ["package.json"],
    "mayDropTests": ["test_old"],
    "validation": ["pytest"],
    "dependsOn": ["T-0"],
    "grants": [GRANT],
    "maintained": ["README.md"],
    "review": "pass",
    "evidence": {"at": "today", "passed": True, "tree": "ab12", "commands": [COMMAND_RUN]},
}
COUNTERS = {
    "tests": {"test_a": {"count": 2, "why": "assert 0", "by": "pytest"}},
    "commands": {"make": {"count": 1, "why": "no rule", "by": "make"}},
    "edits": {"a.py": 3},
    "check_failed": True,
    "edited_since_failure": ["a.py"],
}
TASK = {
    **COUNTERS,
    "record": TASK_RECORD,
    "stage": "review",
    "turn_changed": True,
    "sent_back": True,
    "repairs": 1,
    "worked": {"build": 60.5},
    "last_worked": 7.5,
    "validated": {"/project/a.py": "100644 ab12"},
}
BLOCKER = {
    "id": "scope-1",
    "rule": "scope",
    "trigger": "Out of scope",
    "task": "T-1",
    "grants": [GRANT],
    "call": "5e",
    "session": "one",
    "put_back": ["b.py"],
    "worktree": "/worktree",
}
RUN_STATE = {
    "format": 1,
    "tasks": {"main": TASK},
    "parked": {"T-1": TASK_RECORD},
    "hidden": ["T-1.md"],
    "last_task": "T-1",
    "counters": {"one": COUNTERS},
    "intake": ["two"],
    "calls": {"call-1": {"asked": [BLOCKER]}},
    "journal_waits": True,
    "earlier_settings": {".aido/policy.json": "{}"},
    "blockers": {"scope-1": BLOCKER},
    "grants": [GRANT],
    "observed": [{"rule": "scope"}],
    "paused_until": 8.5,
    "created": {"build": 1.5},
    "seen": {"codex": 2.5},
    "roles": {"one": ["builder"]},
    "unsaid": {"one": {"scope": "Out of scope"}},
    "jobs": {"one 1": "npm start"},
    "deliveries": ["12 34"],
}
LEGACY_ROW = {
    "number": 4,
    "kind": "undo",
    "at": 100,
    "turn": 2,
    "task": "T-1",
    "cli": "codex",
    "role": "builder",
    "text": "turn 2",
    "result": "passed",
    "files": {"a.py": ["", "100644 ab12"]},
    "staged": {"a.py": ["000000 00", "100644 ab12"]},
    "excused": ["b.py"],
    "may_go": ["c.py"],
    "unsure": True,
    "taken": {"a.py": [3]},
    "turns": [2],
    "reverses": 3,
    "stashed_in": 1,
}
LEGACY_STATE = {
    "log_name": "log-2.jsonl",
    "log_size": 900,
    "last_row": 4,
    "last_turn": 2,
    "tree": {
        "is_indexed": True,
        "recent": {"a.py": ["1 2", "100644 ab12"]},
        "new_names": ["A.py"],
        "ignore_rules": "3 4",
        "borrowed_commit": "cd34",
        "is_incomplete": True,
    },
    "git": {
        "head": "cd34",
        "incoming": "MERGE_HEAD ef56",
        "stashes": ["aa", "bb"],
        "agents_stashes": ["bb"],
        "sparse_stamp": "5 6",
        "index_stamp": "7 8",
        "staged": {"a.py": ["000000 00", "100644 ab12"]},
        "merged_files": {"b.py": "100644 cd34"},
        "stashed_files": {"c.py": ["", "", "1"]},
    },
    "calls": {
        "call-1": {
            "session": "one",
            "names": ["a.py"],
            "is_opaque": True,
            "is_overdue": True,
            "excuses_all": True,
            "found_elsewhere": ["b.py"],
            "row": LEGACY_ROW,
        }
    },
    "turns": {"one": {"prompt": "Go on.", "number": 2, "first_row": 1, "shown_until": 3}},
    "task_starts": {"T-1": 1},
    "unfinished_row": 4,
}
IMPORT_CURSOR = {
    "signature": "1 2",
    "lastRow": 4,
    "lastTurn": 2,
    "lastAt": 100,
    "entryOffsets": [[1, 5]],
    "turnOffsets": [[1, 2]],
    "calls": {"call-1": 3},
    "hasBaseline": True,
    "purged": True,
}
OPEN_CALL = {
    "number": 3,
    "status": "overdue",
    "at": 100,
    "session": "one",
    "turn": 2,
    "task": "T-1",
    "role": "builder",
    "command": "make",
    "paths": ["a.py", ".env"],
    "removes": ["a.py"],
    "privatePaths": [".env"],
    "expects": {".env": "ab12"},
    "opaque": True,
    "passive": True,
    "exempt": True,
    "emptyDirectories": ["new"],
    "conflicted": ["b.py"],
    "worktreeViolations": ["c.py"],
    "firstCheckpoint": 4,
    "branch": "main",
    "externalPaths": ["c.py"],
}
GIT_STATE = {
    **LEGACY_STATE["git"],
    "branch": "main",
    "stash_path_samples": {"aa": ["a.py"]},
    "reflog_cursor": 9,
    "nested_states": {"library": {"head": "ef56"}},
    "cached_refs": {"head": "cd34"},
    "ref_signature": "9 10",
}
JOURNAL_ENTRY = {
    "checks": [
        {
            "label": "pytest a",
            "kind": "test",
            "result": "failed",
            "tool": ". pytest",
            "selects": ["a"],
            "stale": True,
            "late": True,
        }
    ],
    "number": 4,
    "kind": "checkpoint",
    "at": 100,
    "turn": 2,
    "task": "T-1",
    "cli": "codex",
    "session": "one",
    "text": "turn 2",
    "result": "passed",
    "files": {"a.py": ["", "100644 ab12"]},
    "privateFiles": {".env": ["100600 cd34", ""]},
    "directories": ["notes/"],
    "staged": {"a.py": ["000000 00", "100644 ab12"]},
    "calls": [OPEN_CALL],
    "confirms": [3],
    "git": GIT_STATE,
    "gitVersions": {"a.py": "100644 ab12"},
    "shelved": {"a.py": 1},
    "exempt": ["b.py"],
    "reverted": {"a.py": [3]},
    "turns": [2],
    "reverses": 3,
}
SESSION = {
    "startedAt": 1.5,
    "lastEventAt": 2.5,
    "inTurn": True,
    "prompt": "Go on.",
    "turn": 2,
    "firstEntry": 1,
    "lastReportedEntry": 3,
}
JOURNAL_STATE = {
    "logName": "log-2.jsonl",
    "logSize": 900,
    "lastEntry": 4,
    "lastTurn": 2,
    "lastCall": 3,
    "index": LEGACY_STATE["tree"],
    "recordsPrivate": True,
    "regenerableNames": {"always": [".next"]},
    "regenerable": ["out/**"],
    "secrets": ["*.key"],
    "scannedAt": 3.5,
    "git": GIT_STATE,
    "calls": {"call-1": OPEN_CALL},
    "sessions": {"one": SESSION},
    "taskStarts": {"T-1": 1},
    "unfinishedEntry": 4,
    "importCursor": IMPORT_CURSOR,
    "prunedAt": 99.5,
    "addedBytes": 512,
}
JOURNAL_OWNER = {"root": "/project", "rootCommit": "ab12", "gitInode": 7, "replaces": "/old"}
PRIVATE_CACHE = {
    "scanned": True,
    "files": {".env": ["1 2", "100600 cd34"]},
    "databaseTurns": {"a.db": 2},
    "oversized": {"uploads": {"uploads": [5, 6000, []]}},
    "repositories": ["library"],
    "retained": ["tmp/a.md"],
}
LANE = {
    "sessions": ["codex:1"],
    "told": {"codex:1": {"marks": {}}},
    "waiting": {"codex": {"via": "hook"}},
    "decisions": ["No new library"],
    "handed_at": 3.5,
}
LANES = {"format": 1, "lanes": {"hotfix": LANE}, "switches": [[4.5, "hotfix"]]}
RECEIPT = {
    "turn": 2,
    "files": ["a.py"],
    "check": "failed",
    "checkCommand": "pytest",
    "checkKinds": ["test"],
    "checkText": "A check FAILED: pytest (tests).",
    "changedTests": ["test_b"],
    "weakenedTests": ["test_a"],
    "privateFiles": [".env"],
    "uncertainFiles": ["b.py"],
    "deletedFiles": [".env"],
    "notices": ["No copy of a.mp4 was kept."],
}
DOCUMENTS = {
    RunState: RUN_STATE,
    TaskRecord: TASK_RECORD,
    LegacyRow: LEGACY_ROW,
    LegacyState: LEGACY_STATE,
    ImportCursor: IMPORT_CURSOR,
    JournalEntry: JOURNAL_ENTRY,
    JournalState: JOURNAL_STATE,
    JournalOwner: JOURNAL_OWNER,
    PrivateCache: PRIVATE_CACHE,
    EditIndex: {
        "lastEntry": 4,
        "sequences": {"a.py": [["one", "", "100644 ab12"]]},
        "sources": {"a.py": {"100644 ab12": "b.py"}},
    },
    DirectoryCache: {
        "modes": {"keys": 0o700},
        "empty": ["notes/"],
        "searchedTurn": 2,
        "searchedAt": 5.5,
        "limitReported": True,
    },
    LaneRegistry: LANES,
    Receipt: RECEIPT,
}


def find_nested_types(record_type):
    nested_types = set(record_type.NESTED_TYPES.values()) - {record_type}
    return {record_type}.union(*map(find_nested_types, nested_types))


@pytest.mark.parametrize("record_type", DOCUMENTS)
def test_document_round_trips_with_every_key(record_type):
    assert record_type.from_json(DOCUMENTS[record_type]).as_json() == DOCUMENTS[record_type]


def test_documents_cover_every_record_type():
    assert set().union(*map(find_nested_types, DOCUMENTS)) == set(JsonRecord.__subclasses__())


@pytest.mark.parametrize("record_type", JsonRecord.__subclasses__())
def test_field_tables_name_exactly_the_attributes(record_type):
    assert record_type.KEYS.keys() == vars(record_type()).keys()
    assert {*record_type.NESTED_TYPES, *record_type.OPTIONAL_FIELDS} <= record_type.KEYS.keys()
