"""Select the validation commands of `check --run` for a project that has no setup."""

from __future__ import annotations

import re

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.missing_programs import find_missing_program
from aidokit_watchdog.evidence.side_classification import SideClassifier, is_dependency_file
from aidokit_watchdog.evidence.temporary_copy import TemporaryCopy
from aidokit_watchdog.state.policy import Policy, ValidationCommand
from aidokit_watchdog.tasks.check import DiffReview, SettingsDetector
from aidokit_watchdog.tasks.check_findings import CheckFinding
from aidokit_watchdog.tasks.validation_selection import select_checks

_TEST_COMMAND_PATTERN = re.compile(r"test|spec")


def select_detected_checks(
    review: DiffReview, detect_settings: SettingsDetector
) -> list[ValidationCommand]:
    """Return the detected commands that are installed, and add a note to `review` for the others.

    Nobody chose them, so a missing program is no fault of the branch. But a branch cannot remove
    a test command: if the base has more of them, the base's run too.
    """
    checks = _select_for_diff(review, review.snapshot.settings.policy)
    commands = {check.command for check in checks}
    base_tests = [
        check
        for check in _detect_base_checks(review, detect_settings)
        if _TEST_COMMAND_PATTERN.search(check.command)
    ]
    if len(base_tests) > len(list(filter(_TEST_COMMAND_PATTERN.search, commands))):
        checks = [*checks, *(check for check in base_tests if check.command not in commands)]
    installed_checks = []
    for check in checks:
        if program := find_missing_program(check.command, review.snapshot.workspace.root):
            template = "The detected command {} did not run, because {} is not installed."
            arguments = (check.command, program)
            review.notes.append(CheckFinding("not-installed", "", template, arguments))
        else:
            installed_checks.append(check)
    return installed_checks


def _detect_base_checks(
    review: DiffReview, detect_settings: SettingsDetector
) -> list[ValidationCommand]:
    """Return the commands of the base, or [] if no manifest or task file differs from it."""
    classifier, changed_paths = SideClassifier((), ()), list(review.diff.status_by_path)
    if not any(is_dependency_file(p) or classifier.is_settings_file(p) for p in changed_paths):
        return []
    try:
        with TemporaryCopy(review.snapshot.workspace.git) as copy:
            copy.write_files(review.diff.read_originals(changed_paths))
            return _select_for_diff(review, detect_settings(copy.root).policy)
    except AidokitError as error:
        template = "The base's test commands are unknown: {}."
        review.notes.append(CheckFinding("detection", "", template, (error.message,)))
        return []


def _select_for_diff(review: DiffReview, policy: Policy) -> list[ValidationCommand]:
    matcher = review.snapshot.workspace.git.matcher
    return select_checks(policy, (), review.diff.status_by_path, matcher)
