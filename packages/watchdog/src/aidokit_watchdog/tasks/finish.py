"""`task finish`: evaluate a task's changes, run its validation commands and store the evidence."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence import fingerprint
from aidokit_watchdog.evidence.missing_programs import find_missing_program
from aidokit_watchdog.journal.access import find_original_settings, scan_journal
from aidokit_watchdog.journal.object_store import serialize_version
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.rules import kinds, messages
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state import blockers, event_log, task_records
from aidokit_watchdog.state.policy import ValidationCommand
from aidokit_watchdog.state.settings import Settings
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Evidence, Task
from aidokit_watchdog.state.transaction import Transaction, WorkspaceLock
from aidokit_watchdog.state.workspace import REPORTS_DIRECTORY, Workspace, is_project_file
from aidokit_watchdog.system import filesystem, formatting
from aidokit_watchdog.tasks import digest, lifecycle
from aidokit_watchdog.tasks.changed_files import TaskChanges
from aidokit_watchdog.tasks.task_evaluation import TaskEvaluation
from aidokit_watchdog.tasks.validation_selection import select_checks
from aidokit_watchdog.tasks.verification import Verification, build_command_run, verify_changes
from aidokit_watchdog.tasks.violation_blockers import open_blockers

_FINISH_FINGERPRINT = "task finish"


@dataclass(frozen=True)
class FinishPlan:
    """The validation `checks` to run for a task, and the `journal` from before they run."""

    workspace: Workspace
    settings: Settings
    task_id: str
    checks: list[ValidationCommand]
    changes: TaskChanges
    evaluation: TaskEvaluation
    journal: Journal


@dataclass(frozen=True)
class FinishResult:
    """The outcome of a plan.

    `concurrent_paths` are the code files that changed while it ran, and `violations` the weakened
    tests that the cross-run did not refute.
    """

    task: Task
    evidence: Evidence
    verification: Verification
    violations: list[Violation]
    concurrent_paths: list[str]
    digest_path: str
    missing_programs: list[str]
    """The programs that are not installed, if that explains every failed command."""


def prepare_finish(workspace: Workspace, task_id: str | None, *, dry_run: bool) -> FinishPlan:
    """Return the plan that validates the active task, which must be `task_id` if that is given.

    Raise TASK_NOT_FINISHED if its changes violate a rule. Unless `dry_run`, that opens blockers.
    Weakened tests are evaluated later, with the results of the cross-run.
    """
    with WorkspaceLock(workspace) as transaction:
        task = lifecycle.require_active_task(transaction, task_id)
        journal = _scan_and_pin_settings(transaction)
        changes, settings = TaskChanges(journal, task.id), transaction.settings
        evaluation = TaskEvaluation(transaction, task, journal)
        violations = evaluation.find_violations()
        if violations and not dry_run:
            _replace_blockers(transaction, task, violations)
    if violations:
        raise _build_violation_error(workspace, violations)
    summary_path = f"{REPORTS_DIRECTORY}/change-summaries/{task.id}.md"
    if settings.install_config.is_strict and not os.path.isfile(f"{workspace.root}/{summary_path}"):
        message = "the strict tier needs a change summary for each task"
        raise AidokitError("TASK_NOT_FINISHED", message, f"Write {summary_path}.")
    checks = select_checks(settings.policy, [task.record], changes.all_paths, workspace.git.matcher)
    if not checks:
        hint = (
            f"The user adds `## Validation` to {task.record.brief_path} and restarts the task, "
            'or adds "validation" to .aido/policy.json.'
        )
        raise AidokitError("TASK_NOT_FINISHED", "there is no validation command to run", hint)
    return FinishPlan(workspace, settings, task.id, checks, changes, evaluation, journal)


def run_validation(plan: FinishPlan, on_output: Callable[[str], None] | None) -> FinishResult:
    """Run the checks of `plan`, pass their output to `on_output`, and store the evidence.

    The lock is released while they run, so that a slow suite blocks no hook.
    """
    workspace, evaluation, evidence = plan.workspace, plan.evaluation, Evidence()
    verification = verify_changes(
        evaluation.snapshot, evaluation.diff, plan.checks, evaluation.test_changes, on_output
    )
    violations = (
        evaluation.find_weakened_tests(verification.test_changes) if verification.passed else []
    )
    evidence.commands = list(map(build_command_run, verification.results))
    evidence.cross_run_status = verification.cross_run_status
    missing_programs = _find_missing_programs(workspace, verification)
    with WorkspaceLock(workspace, plan.settings) as transaction:
        task = lifecycle.require_active_task(transaction, plan.task_id)
        evidence.timestamp, evidence.code_fingerprint = (
            event_log.format_timestamp(),
            fingerprint.compute_code_fingerprint(transaction),
        )
        journal = _scan_and_pin_settings(transaction)
        changed_paths = _find_changed_paths(transaction, plan.journal, journal)
        concurrent_paths = list(filter(plan.settings.is_code, changed_paths))
        task.allow_documentation(set(changed_paths).difference(concurrent_paths))
        evidence.passed = verification.passed and not (concurrent_paths or violations)
        if violations:
            _replace_blockers(transaction, task, violations)
        versions = _get_unrecorded_versions(journal)
        tested_paths = versions.keys() - workspace.git.find_ignored_paths(versions)
        task.record_evidence(evidence, {f"{workspace.root}/{p}": versions[p] for p in tested_paths})
        if missing_programs:
            task.waive_repair()
        task_records.save_record(transaction, task.record)
        commands = [command.as_json() for command in evidence.commands]
        event_log.append_event(
            workspace.state_root,
            "task_finish",
            task=task.id,
            passed=evidence.passed,
            commands=commands,
        )
        digest_path = ""
        if evidence.passed:
            blockers.resolve_task_blockers(transaction, task.id)
            filesystem.remove_file(task_records.get_missed_call_marker_path(workspace, task.id))
            digest_path = digest.write_digest(
                workspace,
                task,
                evidence,
                plan.changes.agent_paths,
                list_review_points(plan, verification),
            )
    return FinishResult(
        task, evidence, verification, violations, concurrent_paths, digest_path, missing_programs
    )


def _find_missing_programs(workspace: Workspace, verification: Verification) -> list[str]:
    programs = {
        find_missing_program(result.command, workspace.root)
        for result in verification.results
        if not result.passed
    }
    return sorted(programs) if all(programs) else []


def list_review_points(plan: FinishPlan, verification: Verification) -> list[str]:
    """Return a sentence for each result of `verification` that the user should review."""
    points = [] if plan.changes.all_paths else ["No file changed during this task."]
    points += filter(None, [verification.cross_run_reason])
    return points + [
        f"{change.path}::{change.test_name} {change.description}."
        for change in verification.test_changes.list_review_items()
    ]


def build_validation_error(plan: FinishPlan, result: FinishResult) -> AidokitError:
    """Return the error for a `result` whose evidence did not pass."""
    if result.violations:
        return _build_violation_error(plan.workspace, result.violations)
    if result.concurrent_paths and result.verification.passed:
        listed_paths = formatting.format_truncated_list(result.concurrent_paths)
        message = f"files changed while validation ran: {listed_paths}"
        hint = "Run this again. If the commands always write those files, have git ignore them."
        return AidokitError("TASK_NOT_FINISHED", message, hint)
    if result.missing_programs:
        message = f"validation needs {', '.join(result.missing_programs)}, which is not installed"
        hint = "Install it or activate the project's environment, or write a blocker and stop."
        return AidokitError("TASK_NOT_FINISHED", message, hint)
    remaining_attempts = max(plan.settings.policy.max_repair_attempts - result.task.repair_count, 0)
    hint = (
        f"Repair it and run this again ({remaining_attempts} attempts left), "
        "or write a blocker and stop."
    )
    return AidokitError("TASK_NOT_FINISHED", f"validation of task {result.task.id} failed", hint)


def _scan_and_pin_settings(transaction: Transaction) -> Journal:
    """Scan without a checkpoint, because some sandboxes make git's directory read-only."""
    journal = scan_journal(transaction.workspace)
    transaction.pin_settings(find_original_settings(transaction.workspace, journal))
    return journal


def _replace_blockers(transaction: Transaction, task: Task, violations: list[Violation]) -> None:
    """Replace the post-call and `task finish` blockers of `task` with those for `violations`."""
    for blocker in list(transaction.state.blockers.values()):
        if blocker.task == task.id and (
            blocker.paths_to_revert or blocker.call_fingerprint == _FINISH_FINGERPRINT
        ):
            blockers.resolve_blocker(transaction, blocker.id)
    open_blockers(transaction, violations, _FINISH_FINGERPRINT)


def _build_violation_error(workspace: Workspace, violations: list[Violation]) -> AidokitError:
    hints = [messages.format_remediation(v) for v in violations if v.rule == "weakened-test"][:1]
    if not all(v.is_post_call or v.kind is kinds.HIDDEN_FAILURE for v in violations):
        hints.append(messages.UNCERTAIN_AUTHOR_HINT)
    hint = " ".join(hints or ["Revert them."])
    hint += f" The user can approve it with {workspace.format_command('approve')}."
    message = messages.format_messages(violations).rstrip(".")
    return AidokitError("TASK_NOT_FINISHED", message, hint)


def _get_unrecorded_versions(journal: Journal) -> dict[str, str]:
    """Return the version of each file that has changed since the last stored checkpoint."""
    return {path: pair[1] for entry in journal.new_entries for path, pair in entry.files.items()}


def _find_changed_paths(snapshot: Snapshot, before: Journal, after: Journal) -> list[str]:
    """Return the project files that differ between the scans `before` and `after`."""
    workspace, settings = snapshot.workspace, snapshot.settings
    versions = _get_unrecorded_versions(before)
    # Hooks may have recorded some of the changes between the scans.
    for entry in after.read_entries(before.state.last_entry_number - len(before.new_entries) + 1):
        versions.update({p: pair[0] for p, pair in entry.files.items() if p not in versions})
    changed_paths = {
        path
        for path in versions
        if is_project_file(path)
        and not workspace.git.matcher.matches_patterns(settings.policy.generated_patterns, path)
        and serialize_version(after.store.add_file(f"{workspace.root}/{path}")) != versions[path]
    }
    return sorted(changed_paths - workspace.git.find_ignored_paths(changed_paths))
