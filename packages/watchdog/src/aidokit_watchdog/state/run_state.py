"""Load and save `.aido/run/state.json`. Every event reads it, so its size is bounded."""

from __future__ import annotations

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.counters import LoopCounters
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.state.task import Grant, Task, TaskRecord
from aidokit_watchdog.system import filesystem

MAX_SESSIONS = 20


class Blocker(JsonRecord):
    """An unresolved violation. Approving it issues its `grants`."""

    KEYS = {
        "id": "id",
        "rule": "rule",
        "message": "trigger",
        "task": "task",
        "grants": "grants",
        "call_fingerprint": "call",
        "session": "session",
        "paths_to_revert": "put_back",
        "worktree": "worktree",
        "branch": "branch",
    }
    NESTED_TYPES = {"grants": Grant}
    OPTIONAL_FIELDS = ("paths_to_revert", "session", "worktree", "branch")

    def __init__(self, id: str = "", rule: str = "agent", message: str = "") -> None:
        self.id = id
        self.rule = rule
        self.message = message
        self.task = ""
        self.grants: list[Grant] = []
        self.call_fingerprint = ""
        """The fingerprint of the tool call. Blockers that share it are approved together."""
        self.session = ""
        """The session that caused it. Empty if a command such as `task finish` opened it."""
        self.paths_to_revert: list[str] = []
        """The paths that the agent was told to revert, and therefore may `undo`."""
        self.worktree = ""
        """The root of the worktree where it occurred, if that shares this checkout's task."""
        self.branch = ""
        """The branch where it occurred. If it has a task, the task's branch applies instead."""

    @property
    def needs_user_action(self) -> bool:
        """Whether the user can approve or answer it. Others, such as role violations, are final."""
        return bool(self.grants) or self.rule == "agent"


class ApprovalPrompt(JsonRecord):
    """The `blockers` that the CLI prompts the user for. If their call runs, they are approved."""

    KEYS = {"blockers": "asked"}
    NESTED_TYPES = {"blockers": Blocker}

    def __init__(self, blockers: list[Blocker] | None = None) -> None:
        self.blockers = blockers or []


class RunState(JsonRecord):
    """The tasks, counters, blockers and grants of one checkout."""

    KEYS = {
        "format_version": "format",
        "tasks": "tasks",
        "stopped_tasks": "parked",
        "excluded_paths": "hidden",
        "last_task_id": "last_task",
        "counters": "counters",
        "intake_sessions": "intake",
        "approval_prompts": "calls",
        "needs_checkpoint": "journal_waits",
        "pinned_settings": "earlier_settings",
        "blockers": "blockers",
        "grants": "grants",
        "observed_violations": "observed",
        "paused_until": "paused_until",
        "created_paths": "created",
        "last_hook_times": "seen",
        "active_roles": "roles",
        "queued_warnings": "unsaid",
        "background_jobs": "jobs",
        "recent_delivery_ids": "deliveries",
    }
    NESTED_TYPES = {
        "tasks": Task,
        "stopped_tasks": TaskRecord,
        "counters": LoopCounters,
        "approval_prompts": ApprovalPrompt,
        "blockers": Blocker,
        "grants": Grant,
    }

    def __init__(self) -> None:
        self.format_version = 1
        self.tasks: dict[str, Task] = {}
        """The tasks by branch, so that leaving a branch suspends its task."""
        self.stopped_tasks: dict[str, TaskRecord] = {}
        """By id, the tasks that were stopped before they were finished."""
        self.excluded_paths: list[str] = []
        """The paths that `git_exclude` has hidden from git."""
        self.last_task_id = ""
        self.counters: dict[str, LoopCounters] = {}
        """By session, the loop counters that apply while no task is active."""
        self.intake_sessions: list[str] = []
        """The sessions that are writing a brief."""
        self.approval_prompts: dict[str, ApprovalPrompt] = {}
        """By call key, the prompts that the user has not confirmed."""
        self.needs_checkpoint = False
        """Whether the journal has a running call. Otherwise a read-only hook need not open it."""
        self.pinned_settings: dict[str, str] = {}
        """By path, the settings text that stays in effect after an agent changed the file."""
        self.blockers: dict[str, Blocker] = {}
        self.grants: list[Grant] = []
        """The grants that are for a single call, or were issued while no task was active."""
        self.observed_violations: list[dict[str, str]] = []
        """The violations that were not enforced because of observe mode or a pause."""
        self.paused_until = 0.0
        self.created_paths: dict[str, float] = {}
        """By path, the time when an agent created a file that the journal does not track."""
        self.last_hook_times: dict[str, float] = {}
        """By CLI, the time when its hook last ran for a tool call."""
        # The remaining fields belong to `hook.normalization`.
        self.active_roles: dict[str, list[str]] = {}
        """By session, the active roles, for CLIs whose tool calls carry no role."""
        self.queued_warnings: dict[str, dict[str, str]] = {}
        """By session and rule, the warnings that the CLI could not yet pass on to the model."""
        self.background_jobs: dict[str, str] = {}
        """By session and job id, the background commands whose result has not arrived."""
        self.recent_delivery_ids: list[str] = []
        """The delivery ids of the latest events, for CLIs that may send an event twice."""

    def get_counters(self, session: str) -> LoopCounters:
        """Return the counters of `session`, or empty ones that are not stored."""
        return self.counters.get(session) or LoopCounters()

    @classmethod
    def load(cls, path: str) -> RunState:
        """Load the state at `path`, empty if it is missing. Raise CORRUPT_STATE if invalid."""
        text = filesystem.read_text(path)
        try:
            state = cls.from_json(fastjson.loads("{}" if text is None else text))
        except (ValueError, TypeError, AttributeError):
            hint = "Run `aidokit task start ID` or `aidokit task stop`; either resets the state."
            raise AidokitError("CORRUPT_STATE", "the state is corrupt", hint, path=path) from None
        for blocker_id, blocker in state.blockers.items():
            blocker.id = blocker_id
        return state

    def save(self, path: str) -> None:
        filesystem.write_atomically(path, fastjson.dumps(self.as_json()))
