"""Evaluate all changes of a task against the rules, including those that no hook evaluated."""

from __future__ import annotations

import os

from aidokit_watchdog.journal.attribution import AGENT, NON_AGENT_ORIGINS
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.rules import diff_checks
from aidokit_watchdog.rules.violation import Violation, merge_violations
from aidokit_watchdog.rules.weakened_tests import SuiteChanges
from aidokit_watchdog.rules.write_permissions import WritePermissions
from aidokit_watchdog.state import task_records
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Task
from aidokit_watchdog.tasks import check_diff


class TaskEvaluation:
    """The agents' changes during `task`, as a `diff` and its static `test_changes`."""

    def __init__(self, snapshot: Snapshot, task: Task, journal: Journal) -> None:
        self.snapshot, self._git = snapshot, journal.git
        self._permissions = WritePermissions(
            snapshot, [task.record], snapshot.get_grants(), "review"
        )
        self._history, self._is_recorded = History.for_task(journal, task.id), True
        if os.path.exists(task_records.get_missed_call_marker_path(snapshot.workspace, task.id)):
            # Any of these changes may belong to the missed call.
            for change in self._history.filter_by_origin(*NON_AGENT_ORIGINS):
                change.origin, change.is_author_uncertain = AGENT, True
            self._is_recorded = task.id in journal.state.first_entry_by_task
        self._history.drop_accepted_changes()
        self.diff = (
            self._history.build_diff(AGENT)
            if self._is_recorded
            else check_diff.build_diff(self._git, check_diff.diff_work_tree(self._git, "HEAD"))
        )
        self.test_changes = diff_checks.compute_review_changes(snapshot, self.diff)

    def find_violations(self) -> list[Violation]:
        """Return the violations of all rules except `weakened-test`."""
        violations = self._evaluate(SuiteChanges())
        # Output that git ignores by now need not be in the scope.
        scope_paths = [v.paths[0] for v in violations if v.rule == "scope"]
        ignored_paths = self._git.find_ignored_paths(scope_paths)
        return merge_violations(
            v for v in violations if v.rule != "scope" or v.paths[0] not in ignored_paths
        )

    def find_weakened_tests(self, test_changes: SuiteChanges) -> list[Violation]:
        """Return a violation for the weakened tests in `test_changes` that are not approved."""
        violations = self._evaluate(test_changes) if test_changes.weakened else []
        return merge_violations(v for v in violations if v.rule == "weakened-test")

    def _evaluate(self, test_changes: SuiteChanges) -> list[Violation]:
        if self.snapshot.settings.policy.is_observe_mode:
            return []
        if self._is_recorded:
            return diff_checks.evaluate_history(
                self._permissions, self._history, self.diff, test_changes
            )
        violations = diff_checks.evaluate_diff(self._permissions, self.diff, (), test_changes)
        # Only the journal can record that the user accepted a change to a protected file.
        return [violation for violation in violations if violation.grant_kind != "accept"]
