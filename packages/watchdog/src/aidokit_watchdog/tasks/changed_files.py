"""Determine which files have changed since a task started, and who changed them."""

from __future__ import annotations

from aidokit_watchdog.journal.attribution import AGENT, NON_AGENT_ORIGINS
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.state.workspace import is_project_file


class TaskChanges:
    """The paths that changed during the task `task_id`, by author.

    `external_paths` has only uncommitted changes, so that pulled commits are excluded.
    """

    def __init__(self, journal: Journal, task_id: str) -> None:
        history = History.for_task(journal, task_id)
        self.agent_paths = [path for path in history.get_net_edits(AGENT) if is_project_file(path)]
        non_agent_paths = {
            path
            for change in history.filter_by_origin(*NON_AGENT_ORIGINS)
            for path in change.files
            if is_project_file(path)
        }
        git_status = journal.git.get_status() if non_agent_paths else {}
        self.external_paths = sorted(
            non_agent_paths.intersection(git_status).difference(self.agent_paths)
        )
        self.all_paths = sorted({*self.agent_paths, *non_agent_paths})
        """Includes changes that no hook saw, so that a missing hook cannot skip a validation."""
