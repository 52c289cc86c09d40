"""`check --run`: run the validation and the cross-run, and add their results to the review."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from aidokit_watchdog.state.event_log import truncate_and_mask
from aidokit_watchdog.state.policy import ValidationCommand
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.tasks import validation_selection
from aidokit_watchdog.tasks.check import DiffReview, SettingsDetector
from aidokit_watchdog.tasks.check_findings import CheckFinding
from aidokit_watchdog.tasks.detected_checks import select_detected_checks
from aidokit_watchdog.tasks.verification import build_command_run, verify_changes

VALIDATION_RULE_ID = "validation-failed"
_GIT_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def verify_review(
    review: DiffReview,
    commands: Sequence[str],
    detect_settings: SettingsDetector | None,
    on_output: Callable[[str], None] | None,
) -> None:
    """Run `commands`, by default those of the tasks or the policy, and complete `review`."""
    # In a git hook, these would point a test's own git commands at the commit in progress.
    for variable in _GIT_HOOK_VARIABLES:
        os.environ.pop(variable, None)
    if checks := _select_checks(review, commands, detect_settings):
        _run_checks(review, checks, on_output)
    review.findings += review.find_weakened_tests()


def _run_checks(
    review: DiffReview, checks: list[ValidationCommand], on_output: Callable[[str], None] | None
) -> None:
    hashes_before = _hash_modified_code(review.snapshot)
    review.verification = verification = verify_changes(
        review.snapshot, review.diff, checks, review.test_changes, on_output
    )
    review.test_changes = verification.test_changes
    for run in (run for run in map(build_command_run, verification.results) if not run.passed):
        template, arguments = "The command {} failed: {}.", (run.command, run.failure_reason)
        review.findings.append(CheckFinding(VALIDATION_RULE_ID, "", template, arguments))
    if verification.passed and verification.cross_run_reason:
        reason = truncate_and_mask(verification.cross_run_reason)
        review.notes.append(CheckFinding("cross-run", "", "{}", (reason,)))
    differences = hashes_before.items() ^ _hash_modified_code(review.snapshot).items()
    if changed_paths := sorted({path for path, _ in differences}):
        template = "The validation changed tracked files, so it may have tested other code: {}."
        path_list = format_truncated_list(changed_paths)
        review.notes.append(CheckFinding("changed-code", changed_paths[0], template, (path_list,)))


def _hash_modified_code(snapshot: Snapshot) -> dict[str, int]:
    """Return a hash of each tracked code file that differs from the index, unless generated."""
    git, settings = snapshot.workspace.git, snapshot.settings
    return {
        path: hash(filesystem.read_bytes(f"{git.root}/{path}"))
        for path in git.diff_revisions("--ignore-submodules")
        if settings.is_code(path)
        and not git.matcher.matches_patterns(settings.policy.generated_patterns, path)
    }


def _select_checks(
    review: DiffReview, commands: Sequence[str], detect_settings: SettingsDetector | None
) -> list[ValidationCommand]:
    policy, matcher = review.snapshot.settings.policy, review.snapshot.workspace.git.matcher
    if commands:
        return validation_selection.build_checks(policy, commands)
    if detect_settings and not (review.is_set_up or review.tasks):
        return select_detected_checks(review, detect_settings)
    changed_paths = review.diff.status_by_path
    return validation_selection.select_checks(policy, review.tasks, changed_paths, matcher)
