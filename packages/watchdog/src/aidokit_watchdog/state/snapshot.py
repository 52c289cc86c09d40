"""Read access to the run state and settings of a workspace."""

from __future__ import annotations

import time

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.run_state import RunState
from aidokit_watchdog.state.settings import Settings
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.state.counters import LoopCounters
    from aidokit_watchdog.state.task import Grant, Task
    from aidokit_watchdog.state.workspace import Workspace


class Snapshot:
    """The run state and settings of `workspace`, each read once, on first use. It saves nothing.

    `settings` replaces the workspace's own, such as with those of another commit.
    """

    def __init__(self, workspace: Workspace, settings: Settings | None = None) -> None:
        self.workspace = workspace
        self.branch = Git(workspace.state_root).get_branch()
        self._settings = settings
        self._state: RunState | None = None

    @property
    def state(self) -> RunState:
        if self._state is None:
            self._state = RunState.load(f"{self.workspace.run_directory}/state.json")
        return self._state

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            try:
                pinned_texts = self.state.pinned_settings
            except AidokitError:
                pinned_texts = {}  # the caller that needs the state reports the error
            self._settings = Settings.load(self.workspace, pinned_texts)
        return self._settings

    @property
    def task(self) -> Task | None:
        return self.state.tasks.get(self.branch)

    @property
    def validation_commands(self) -> list[str]:
        """The validation commands of the policy and of the active task."""
        commands = [check.command for check in self.settings.policy.validation_commands]
        return commands + (self.task.record.validation_commands if self.task else [])

    @property
    def is_paused(self) -> bool:
        return time.time() < self.state.paused_until

    @property
    def is_observe_only(self) -> bool:
        return self.settings.policy.is_observe_mode or self.is_paused

    def get_grants(self) -> list[Grant]:
        """Return the unexpired grants, and those of the active task."""
        unexpired_grants = [grant for grant in self.state.grants if not grant.has_expired]
        return unexpired_grants + (self.task.record.grants if self.task else [])

    def get_counters(self, session: str) -> LoopCounters:
        """Return the loop counters of the active task, or with no task those of `session`."""
        return self.task.counters if self.task else self.state.get_counters(session)
