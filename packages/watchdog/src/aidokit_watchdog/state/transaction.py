"""Write access to the run state of a workspace, which only its lock provides."""

from __future__ import annotations

from aidokit_watchdog.state.counters import LoopCounters
from aidokit_watchdog.state.run_state import MAX_SESSIONS
from aidokit_watchdog.state.serialization import evict_oldest
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Protocol

    from aidokit_watchdog.state.settings import Settings
    from aidokit_watchdog.state.workspace import Workspace

    class Participant(Protocol):
        """Data that is saved when a transaction commits, before the run state."""

        def save(self) -> None: ...


class Transaction(Snapshot):
    """A snapshot that is taken under the lock, and saved if the `with` block raises nothing.

    Every function that changes the run state or the journal takes one.
    """

    def __init__(self, lock: WorkspaceLock, settings: Settings | None) -> None:
        if not lock.is_acquired:
            raise RuntimeError("a Transaction requires an acquired WorkspaceLock")
        super().__init__(lock.workspace, settings)
        self.participant: Participant | None = None

    def update_counters(self, session: str) -> LoopCounters:
        """Return `get_counters(session)`, stored so that changes to it are saved."""
        if self.task:
            return self.task.counters
        by_session = self.state.counters
        counters = by_session[session] = by_session.pop(session, LoopCounters())
        evict_oldest(by_session, MAX_SESSIONS)
        return counters

    def pin_settings(self, original_texts: Mapping[str, str]) -> None:
        """Keep `original_texts`, by path, in effect until the files are restored or approved."""
        if original_texts:
            self.state.pinned_settings = {**original_texts, **self.state.pinned_settings}
            self._settings = None

    def unpin_settings(self, paths: list[str]) -> None:
        """Let the settings files at `paths` take effect as they are on disk."""
        for path in paths:
            self.state.pinned_settings.pop(path, None)
            self._settings = None

    def commit(self) -> None:
        """Save the participant, then the run state without the pins of restored files."""
        if self.participant:
            self.participant.save()
        state, workspace = self.state, self.workspace
        state.pinned_settings = {
            path: text
            for path, text in state.pinned_settings.items()
            if text != filesystem.read_text(f"{workspace.state_root}/{path}")
        }
        state.save(f"{workspace.run_directory}/state.json")


class WorkspaceLock:
    """A context manager that excludes other processes from `workspace` and gives a Transaction."""

    def __init__(self, workspace: Workspace, settings: Settings | None = None) -> None:
        self.workspace = workspace
        self.is_acquired = False
        self._settings = settings
        self._file_lock = filesystem.FileLock(f"{workspace.run_directory}/lock")

    def __enter__(self) -> Transaction:
        self._file_lock.__enter__()
        self.is_acquired = True
        try:
            self._transaction = Transaction(self, self._settings)
        except BaseException:
            self._release()
            raise
        return self._transaction

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self._transaction.commit()
        finally:
            self._release()

    def _release(self) -> None:
        self.is_acquired = False
        self._file_lock.__exit__()
