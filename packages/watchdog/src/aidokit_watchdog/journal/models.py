"""Define the journal's stored records: its log entries, and its state between events."""

from __future__ import annotations

import time

from aidokit_watchdog.journal.checkpoint import FileEdit, IndexState
from aidokit_watchdog.journal.git_state import GitState
from aidokit_watchdog.journal.object_store import parse_version, serialize_version
from aidokit_watchdog.state.serialization import JsonRecord

RUNNING, OVERDUE, ENDED = "running", "overdue", "ended"
PASSED, FAILED, UNKNOWN, EMPTY = "passed", "failed", "unknown", "empty"
"""The results of a `CheckRun`. `EMPTY` is a test run that found no tests, or skipped them all."""
MISSING = "missing"


class OpenCall(JsonRecord):
    """A tool call that may change files, between its "before" and "after" events.

    A path is relative to the project's root, or absolute if it is outside the project.
    """

    KEYS = {
        "number": "number",
        "phase": "status",
        "started_at": "at",
        "session": "session",
        "turn": "turn",
        "task": "task",
        "role": "role",
        "command": "command",
        "paths": "paths",
        "removed_paths": "removes",
        "private_paths": "privatePaths",
        "expected_blob_ids": "expects",
        "has_unknown_effects": "opaque",
        "is_passive": "passive",
        "is_exempt": "exempt",
        "empty_directories": "emptyDirectories",
        "conflicted_paths": "conflicted",
        "worktree_violation_paths": "worktreeViolations",
        "first_checkpoint": "firstCheckpoint",
        "branch": "branch",
        "external_paths": "externalPaths",
    }
    OPTIONAL_FIELDS = tuple(KEYS)

    def __init__(self) -> None:
        self.number = 0
        self.phase = RUNNING
        """`OVERDUE` once a later event arrives first: it still runs, or was declined or killed."""
        self.started_at = round(time.time(), 3)
        self.session = ""
        self.turn = 0
        self.task = ""
        self.role = ""
        self.command = ""
        """The command line, truncated and with secrets masked."""
        self.paths: list[str] = []
        """The paths that the call names for writing or deletion."""
        self.removed_paths: list[str] = []
        """The `paths` that it deletes. The rules evaluated these deletions before the call."""
        self.private_paths: list[str] = []
        """The ignored and outside `paths` of a call whose effects are known."""
        self.expected_blob_ids: dict[str, str] = {}
        """The content that the call writes, by path, where its input determines that."""
        self.has_unknown_effects = False
        """Whether the call may change any file, because its effects cannot be determined."""
        self.is_passive = False
        """Whether it runs only checks or servers, which edit no source."""
        self.is_exempt = False
        """Whether enforcement was paused."""
        self.empty_directories: list[str] = []
        """The parents of `paths` that were empty before the call. An undo keeps them."""
        self.conflicted_paths: list[str] = []
        """Paths that had a merge conflict, and are therefore exempt from the rules."""
        self.worktree_violation_paths: list[str] = []
        """Paths that violated a rule in another worktree. Merging them counts as an agent edit."""
        self.first_checkpoint = 0
        """The number of the first checkpoint that lists this call, or 0."""
        self.branch = ""
        """The branch before the call, whose task follows a branch switch."""
        self.external_paths: list[str] = []
        """The paths that others changed before the call, of which the agent is told afterwards."""

    def copy_for_log(self) -> OpenCall:
        """Return a copy without the fields that only the call's "after" event reads."""
        call = OpenCall.from_json(self.as_json())
        call.branch, call.external_paths = "", []
        return call


class CheckRun(JsonRecord):
    """One run of tests, a linter or a build. A command line may contain several."""

    KEYS = {
        "label": "label",
        "kind": "kind",
        "result": "result",
        "tool": "tool",
        "selectors": "selects",
        "is_stale": "stale",
        "is_late": "late",
    }
    OPTIONAL_FIELDS = tuple(KEYS)

    def __init__(self) -> None:
        self.label = ""
        """The check's own command, without the rest of the line."""
        self.kind = ""
        self.result = ""
        self.tool = ""
        """The directory, program and task that identify the check, or "" if it did not start."""
        self.selectors: list[str] = []
        """The paths and the filter options that restrict it."""
        self.is_stale = False
        """Whether the same command line changed the code afterwards."""
        self.is_late = False
        """Whether it only gives the result of an earlier run in the background."""


class JournalEntry(JsonRecord):
    """One entry in the journal's log. It is never modified, and it names no author.

    Its `kind` determines which other fields are used.

    turn        A turn began in `session` of `cli`. `text` is the start of the user's prompt.
    checkpoint  `files` and `private_files` changed while `calls` were open.
    check       The command line `text` ran `checks`. `result` is passed, failed or unknown.
    stop        The watchdog blocked a call, for the reason `text`.
    accept      The user approved the changes to `exempt_paths`.
    undo        `files` were restored. `reverted_entries` lists the reverted entries, by path.
    redo        The undo `undo_entry_number` was reversed, except for `exempt_paths`.
    restore     The user restored `files` to recorded versions.
    notice      A size or age limit applied, or data was damaged. `text` tells the user which.
                Its `result` is `MISSING` if the project's previous journal no longer exists.
    """

    KEYS = {
        "number": "number",
        "kind": "kind",
        "timestamp": "at",
        "turn": "turn",
        "task": "task",
        "cli": "cli",
        "session": "session",
        "text": "text",
        "result": "result",
        "checks": "checks",
        "files": "files",
        "private_files": "privateFiles",
        "directories": "directories",
        "staged_changes": "staged",
        "calls": "calls",
        "confirmed_calls": "confirms",
        "git_state": "git",
        "git_versions": "gitVersions",
        "shelved_paths": "shelved",
        "exempt_paths": "exempt",
        "reverted_entries": "reverted",
        "undone_turns": "turns",
        "undo_entry_number": "reverses",
    }
    NESTED_TYPES = {"calls": OpenCall, "checks": CheckRun, "git_state": GitState}
    OPTIONAL_FIELDS = tuple(KEYS)

    def __init__(self, kind: str = "", text: str = "") -> None:
        self.number = 0
        self.kind = kind
        self.timestamp = int(time.time())
        self.turn = 0
        self.task = ""
        self.cli = ""
        self.session = ""
        self.text = text
        self.result = ""
        self.checks: list[CheckRun] = []
        self.files: dict[str, list[str]] = {}
        """Each file's serialized version before and after, by path."""
        self.private_files: dict[str, list[str]] = {}
        """The same for ignored and outside files, whose content must never reach a model."""
        self.directories: list[str] = []
        """The empty directories that were deleted, or that an undo created. Each ends with "/"."""
        self.staged_changes: dict[str, list[str]] = {}
        """Each file's entry in the user's index before and after, by path."""
        self.calls: list[OpenCall] = []
        self.confirmed_calls: list[int] = []
        """The numbers of the calls that ended here, and that previous checkpoints list."""
        self.git_state: GitState | None = None
        self.git_versions: dict[str, str] = {}
        """The version that a checkout, pull or merge wrote, by path. An edit may follow it."""
        self.shelved_paths: dict[str, int] = {}
        """The paths that a stash or a reset changed. For a pop, the value is the stash's turn."""
        self.exempt_paths: list[str] = []
        self.reverted_entries: dict[str, list[int]] = {}
        self.undone_turns: list[int] = []
        """The turns covered by an `undo` without path arguments. The next undo skips them."""
        self.undo_entry_number = 0

    @property
    def edits(self) -> dict[str, FileEdit]:
        """The parsed `files` and `private_files`, by path."""
        return {**parse_edits(self.files), **parse_edits(self.private_files, is_private=True)}

    def add_edits(self, edits: dict[str, FileEdit]) -> JournalEntry:
        """Add each of `edits` to `files` or `private_files`, and return this entry."""
        for path, edit in edits.items():
            files = self.private_files if edit.is_private else self.files
            files[path] = [serialize_version(edit.before), serialize_version(edit.after)]
        return self


def parse_edits(files: dict[str, list[str]], *, is_private: bool = False) -> dict[str, FileEdit]:
    """Parse the pair of serialized versions of each path in `files`."""
    return {
        path: FileEdit(parse_version(before), parse_version(after), is_private)
        for path, (before, after) in files.items()
    }


class SessionState(JsonRecord):
    """The activity and the current turn of an agent's session."""

    KEYS = {
        "started_at": "startedAt",
        "last_event_at": "lastEventAt",
        "is_in_turn": "inTurn",
        "prompt": "prompt",
        "turn": "turn",
        "first_entry_number": "firstEntry",
        "last_reported_entry": "lastReportedEntry",
    }

    def __init__(self) -> None:
        self.started_at = self.last_event_at = time.time()
        self.is_in_turn = False
        self.prompt = ""
        self.turn = 0
        """The turn number, or 0 until the journal records an entry in the turn."""
        self.first_entry_number = 0
        self.last_reported_entry = 0
        """The number of the last entry that a receipt has reported."""


class JournalState(JsonRecord):
    """The content of `state.json`. Replacing that file atomically commits new log entries."""

    KEYS = {
        "log_name": "logName",
        "log_size": "logSize",
        "last_entry_number": "lastEntry",
        "last_turn_number": "lastTurn",
        "last_call_number": "lastCall",
        "index_state": "index",
        "records_private_files": "recordsPrivate",
        "regenerable_patterns": "regenerable",
        "regenerable_names": "regenerableNames",
        "secret_patterns": "secrets",
        "scanned_at": "scannedAt",
        "git_state": "git",
        "open_calls": "calls",
        "sessions": "sessions",
        "first_entry_by_task": "taskStarts",
        "unfinished_entry_number": "unfinishedEntry",
        "import_cursor": "importCursor",
        "pruned_at": "prunedAt",
        "added_bytes": "addedBytes",
    }
    NESTED_TYPES = {
        "index_state": IndexState,
        "git_state": GitState,
        "open_calls": OpenCall,
        "sessions": SessionState,
    }

    def __init__(self) -> None:
        self.log_name = "log-1.jsonl"
        self.log_size = 0
        self.last_entry_number = 0
        self.last_turn_number = 0
        self.last_call_number = 0
        self.index_state = IndexState()
        self.records_private_files = False
        self.regenerable_patterns: list[str] = []
        """The ignored paths that the project's settings exclude from recording."""
        self.regenerable_names: dict[str, list[str]] = {}
        """The `RegenerableDirectories.pack_names` of the project's settings."""
        self.secret_patterns: list[str] = []
        self.scanned_at = 0.0
        """The time at which the last scan of the private files began."""
        self.git_state = GitState()
        self.open_calls: dict[str, OpenCall] = {}
        self.sessions: dict[str, SessionState] = {}
        self.first_entry_by_task: dict[str, int] = {}
        """The number of the first entry, by task id."""
        self.unfinished_entry_number = 0
        """The number of a logged undo or redo that has not yet written all of its files."""
        self.import_cursor: dict[str, object] = {}
        """How much of the journal of aidokit 0.1.1 has been imported."""
        self.pruned_at = time.time()
        self.added_bytes = 0
