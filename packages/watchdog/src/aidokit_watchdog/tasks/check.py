"""Evaluate the rules over a git diff, for `check` in a pre-commit hook or a pull request."""

from __future__ import annotations

import os
from collections.abc import Callable

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence import fingerprint
from aidokit_watchdog.journal.access import scan_workspace
from aidokit_watchdog.rules import diff_checks
from aidokit_watchdog.rules.messages import format_template
from aidokit_watchdog.rules.weakened_tests import SuiteChanges
from aidokit_watchdog.rules.write_permissions import WritePermissions
from aidokit_watchdog.state import policy, task_records
from aidokit_watchdog.state.install_config import INSTALL_CONFIG_PATH
from aidokit_watchdog.state.settings import Settings
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import TaskRecord
from aidokit_watchdog.state.workspace import INSTALL_LOCK_PATH, Workspace, is_project_file
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.tasks import brief_files, check_diff, check_findings
from aidokit_watchdog.tasks.changed_files import TaskChanges
from aidokit_watchdog.tasks.check_findings import CheckFinding, build_task_finding
from aidokit_watchdog.tasks.verification import INCONCLUSIVE, UNSUPPORTED, Verification

PROTECTION_RULE_IDS = ("self-protection", "protected-path")

SettingsDetector = Callable[[str], Settings]
"""Returns the settings for a project root that has no setup."""


class DiffReview:
    """The evaluation of the uncommitted changes, or of all changes since `base`.

    `findings` fail the check. `advisories` and `notes` are informational, for the reviewer.
    With `will_run`, `check_run.verify_review` must follow: it judges the weakened tests.
    """

    def __init__(
        self,
        workspace: Workspace,
        task_argument: str | None,
        base: str | None,
        *,
        will_run: bool,
        detect_settings: SettingsDetector | None,
    ) -> None:
        self.findings: list[CheckFinding] = []
        self.advisories: list[CheckFinding] = []
        self.notes: list[CheckFinding] = []
        self.verification: Verification | None = None
        self.base, self.will_run = base, will_run
        git, base_commit = workspace.git, _find_base_commit(workspace, base)
        install_config = git.read_file_at(base or base_commit, INSTALL_CONFIG_PATH)
        has_local_setup = any(
            os.path.exists(f"{workspace.state_root}/{path}")
            for path in (INSTALL_CONFIG_PATH, INSTALL_LOCK_PATH)
        )
        self.is_set_up = bool(install_config) or has_local_setup
        snapshot, journal = Snapshot(workspace), None
        # A pull request must not be evaluated by its own policy.
        if install_config and (base or not has_local_setup):
            policy_text = git.read_file_at(base or base_commit, policy.POLICY_PATH) or b"{}"
            settings = Settings(*map(filesystem.decode_utf8, (install_config, policy_text)))
            snapshot = Snapshot(workspace, settings)
        elif will_run and not self.is_set_up:
            settings = detect_settings(workspace.root) if detect_settings else Settings("{}", "{}")
            snapshot = Snapshot(workspace, settings)
        elif not base and snapshot.task:
            snapshot, journal = scan_workspace(workspace)
        self.snapshot = snapshot
        entries = check_diff.diff_work_tree(git, base_commit)
        # A change that brings its own policy cannot switch off the verdict of `--run`.
        has_own_policy = policy.POLICY_PATH in entries and not (base and install_config)
        self.is_enforced = not snapshot.settings.policy.is_observe_mode or (
            will_run and has_own_policy
        )
        self.installation_files = check_diff.find_installation_files(
            snapshot, base_commit, entries, is_first_install=install_config is None
        )
        self.tasks = self._select_tasks(task_argument, entries)
        # With no task, an empty record makes the rules report every change as unapproved.
        grants = [grant for record in self.tasks for grant in record.grants]
        records = self.tasks or [TaskRecord()]
        self._permissions = WritePermissions(snapshot, records, grants, "review")
        self._skipped_paths = set(self.installation_files)
        if base:
            self._is_strict = snapshot.settings.policy.requires_task or any(
                map(self._is_in_progress, self.tasks)
            )
        else:
            self._is_strict = bool(task_argument) or not all(map(is_finished, self.tasks))
            if journal and snapshot.task:  # skip changes that predate the task
                changes = TaskChanges(journal, snapshot.task.id)
                self._skipped_paths |= entries.keys() - changes.all_paths
        self._evaluate_changes(entries, base_commit)
        self.is_evidence_fresh = self._compare_evidence()
        if base:
            self._check_task_records()
        if self.installation_files:
            template = "aidokit's own setup changes, which `aidokit sync --check` can verify: {}."
            file_list = format_truncated_list(self.installation_files)
            self.notes.append(
                CheckFinding("set-up", self.installation_files[0], template, (file_list,))
            )

    @property
    def has_failed(self) -> bool:
        """Whether the check fails. In observe mode only a failed validation command does that."""
        has_failed_command = bool(self.verification and not self.verification.passed)
        return has_failed_command or (self.is_enforced and bool(self.findings))

    @property
    def is_validated(self) -> bool:
        """Whether validation ran on the current code: now, or without `--run` in `task finish`."""
        return bool(self.verification if self.will_run else self.is_evidence_fresh)

    @property
    def result(self) -> str:
        """One of failed, review, unverified and passed."""
        if self.has_failed:
            return "failed"
        if self.findings or self.list_review_points():
            return "review"
        return "passed" if self.is_validated else "unverified"

    def list_review_points(self) -> list[CheckFinding]:
        """Return everything that a reviewer should read, other than the `findings`."""
        test_points = check_findings.list_test_review_points(
            self.test_changes, (*self.findings, *self.advisories)
        )
        return [*self.notes, *self.advisories, *test_points]

    def _select_tasks(
        self, task_argument: str | None, entries: check_diff.DiffEntries
    ) -> list[TaskRecord]:
        """Return the record of `task_argument`, the records in the diff, or the active task's."""
        snapshot, brief_paths = self.snapshot, brief_files.list_brief_paths(self.snapshot.workspace)
        recorded_ids = task_records.list_task_ids(snapshot.workspace.root)
        if task_argument:
            task_id = brief_files.resolve_task_id(
                task_argument, sorted({*brief_paths, *recorded_ids})
            )
            approved_record = task_records.load_record(snapshot.workspace.root, task_id)
            tasks = [
                approved_record
                or brief_files.read_brief(snapshot.workspace, brief_paths[task_id]).to_record()
            ]
        elif self.base:
            changed_ids = [
                task_id
                for task_id in recorded_ids
                if task_records.get_record_path(task_id) in entries
            ]
            tasks = [
                r
                for task_id in changed_ids
                if (r := task_records.load_record(snapshot.workspace.root, task_id))
            ]
            for task_id, path in brief_paths.items():
                if path in entries and task_id not in recorded_ids:
                    template = "Brief {} has no record: it is unapproved, or that is not committed."
                    self.notes.append(CheckFinding("unapproved", path, template, (task_id,)))
        else:
            tasks = [snapshot.task.record] if snapshot.task else []
        tracked_by_path = snapshot.workspace.git.list_files(
            [task_records.get_record_path(record.id) for record in tasks]
        )
        for path in (path for path in tracked_by_path if not tracked_by_path[path]):
            template = "Reviewers will not see the task until you `git add` its record, {}."
            self.notes.append(CheckFinding("uncommitted-record", path, template, (path,)))
        for record in (record for record in tasks if record.status == "cancelled"):
            self.notes.append(
                build_task_finding(record, "cancelled", "was cancelled, and covers no work.")
            )
        return [record for record in tasks if record.status != "cancelled"]

    def _evaluate_changes(self, entries: check_diff.DiffEntries, base_commit: str) -> None:
        """Evaluate `entries` and any differing staged versions into `findings` and `advisories`."""
        git, findings = self.snapshot.workspace.git, {}
        diffs = [entries]
        if not self.base:
            # A commit uses the index, which may differ from the working tree.
            unstaged, staged = (
                git.read_diff_entries("diff-files"),
                git.read_diff_entries("diff", "--cached", base_commit),
            )
            if unstaged.keys() & staged.keys() and not git.find_conflicted_paths([""]):
                diffs.insert(0, {**entries, **staged})
            diffs = [check_diff.exclude_merged_files(git, diff_entries) for diff_entries in diffs]
        for diff_entries in diffs:
            project_entries = {
                n: diff_entries[n]
                for n in diff_entries
                if is_project_file(n) and n not in self._skipped_paths
            }
            self.diff = check_diff.build_diff(git, project_entries)
            self.test_changes = diff_checks.compute_review_changes(self.snapshot, self.diff)
            findings.update(dict.fromkeys(self._collect_findings()))
        for finding in findings:
            if self._is_strict or finding.rule in PROTECTION_RULE_IDS:
                self.findings.append(finding)
            elif self.tasks or finding.rule != "scope":
                self.advisories.append(finding)

    def _collect_findings(self) -> list[CheckFinding]:
        """Return one finding for each rule violation in `self.diff`."""
        task_ids, findings = " and ".join(record.id for record in self.tasks), []
        for violation in diff_checks.evaluate_diff(
            self._permissions, self.diff, test_changes=SuiteChanges()
        ):
            [subject] = violation.subjects
            if violation.rule != "scope":
                template, arguments = format_template(violation), [subject]
            elif task_ids:
                template, arguments = "Out of scope for task {}: {}.", [task_ids, subject]
            else:
                template, arguments = "No task covers {}.", [subject]
            findings.append(CheckFinding(violation.rule, subject, template, tuple(arguments)))
        if self.will_run:
            return findings
        # A file's deletion finding also covers the tests in that file.
        deleted_paths = {finding.path for finding in findings if finding.rule == "deletion"}
        return findings + [f for f in self.find_weakened_tests() if f.path not in deleted_paths]

    def find_weakened_tests(self) -> list[CheckFinding]:
        """Return a finding for each weakened test in `self.test_changes` that no task allows."""
        changes = {check_findings.format_test_id(c): c for c in self.test_changes.weakened}
        return [
            check_findings.build_violation_finding(changes[violation.subjects[0]], violation)
            for violation in diff_checks.check_weakened_tests(
                self._permissions, self.diff, self.test_changes
            )
        ]

    def _is_in_progress(self, record: TaskRecord) -> bool:
        """Return whether `--run` judges `record`, this checkout's task, as `task finish` would."""
        task = self.snapshot.task if self.will_run else None
        return bool(task and task.id == record.id and not is_finished(record))

    def _compare_evidence(self) -> bool | None:
        """Return whether a finished task tested the current code, or None if none has finished."""
        fingerprints = [
            r.evidence.code_fingerprint for r in self.tasks if r.evidence and is_finished(r)
        ]
        # Of several consecutive tasks, only the last can have tested the current code.
        return (
            fingerprint.compute_code_fingerprint(self.snapshot) in fingerprints
            if fingerprints
            else None
        )

    def _check_task_records(self) -> None:
        """Add the findings and notes about the status and the evidence of each task."""
        active_policy = self.snapshot.settings.policy
        for record in self.tasks:
            if self._is_in_progress(record):
                template = "is active: run `task finish` and commit its record before you push."
                self.notes.append(build_task_finding(record, "unfinished-task", template))
            elif not is_finished(record):
                template = "is unverified: `task finish` has not passed."
                self.findings.append(build_task_finding(record, "unfinished-task", template))
            if record.review_verdict == "fail":
                self.notes.append(build_task_finding(record, "review", "failed its last review."))
            cross_run_status = record.evidence.cross_run_status if record.evidence else ""
            if cross_run_status in (INCONCLUSIVE, UNSUPPORTED) and not self.will_run:
                template = f"changed tests, and its cross-run was {cross_run_status}."
                self.notes.append(build_task_finding(record, "cross-run", template))
            task_commands = record.validation_commands if record.approved_at else []
            if task_commands and any(
                not c.is_always_run and c.command not in task_commands
                for c in active_policy.validation_commands
            ):
                template = "has validation of its own, in place of the policy's."
                self.notes.append(build_task_finding(record, "validation", template))
        if self.is_evidence_fresh is False:
            _, task_id = max(
                (r.evidence.timestamp, r.id) for r in self.tasks if r.evidence and is_finished(r)
            )
            template = "The code has changed since the evidence of task {}."
            path = task_records.get_record_path(task_id)
            finding = CheckFinding("stale-evidence", path, template, (task_id,))
            if active_policy.requires_fresh_evidence:
                self.findings.append(finding)
            elif not self.will_run:
                self.notes.append(finding)


def is_finished(record: TaskRecord) -> bool:
    """Return whether `record` is done and has passing evidence."""
    return record.status == "done" and bool(record.evidence and record.evidence.passed)


def _find_base_commit(workspace: Workspace, base: str | None) -> str:
    """Return the merge base of `base` and HEAD, or HEAD itself if `base` is None."""
    git = workspace.git
    if base is None:  # before the first commit, the empty tree
        return (
            git.get_head()
            or git.run_checked("hash-object", "-t", "tree", "--stdin").decode().strip()
        )
    base_commit = git.read_line("merge-base", "--end-of-options", base, "HEAD")
    if not base_commit:
        hint = "Fetch that branch with its history; in CI, use `fetch-depth: 0`."
        raise AidokitError("GIT_FAILED", f"HEAD has no history in common with {base!r}", hint)
    return base_commit
