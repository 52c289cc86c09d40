"""Evaluate a `Diff` against the path, scope, deletion, version-bump and weakened-test rules.

Called by the post-call hook, `task finish` and `check`, for changes that are already on disk.
"""

from __future__ import annotations

from aidokit_watchdog.journal.attribution import AGENT
from aidokit_watchdog.rules import kinds, version_bump
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state.policy import normalize_pattern
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import is_project_file
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    from aidokit_watchdog.journal.diff import Diff
    from aidokit_watchdog.journal.history import History
    from aidokit_watchdog.rules.weakened_tests import ChangedTest, SuiteChanges
    from aidokit_watchdog.rules.write_permissions import WritePermissions


def evaluate_diff(
    permissions: WritePermissions,
    diff: Diff,
    approved_deletions: Collection[str] = (),
    test_changes: SuiteChanges | None = None,
) -> list[Violation]:
    """Return the violations of `diff`. Without a task, only protected paths are checked.

    `approved_deletions` are paths whose deletion is allowed. Pass `test_changes` if the result of
    `compute_test_changes` is already available.
    """
    status_by_path, violations = diff.status_by_path, []
    manifest_paths = [
        path for path in status_by_path if permissions.records and version_bump.is_manifest(path)
    ]
    manifests = diff.read_contents(manifest_paths)
    for path in filter(is_project_file, status_by_path):
        violation = permissions.check_protected_path(path)
        if violation and violation.grant_kind is None:
            # No grant allows this change in advance, but the user can accept it afterwards.
            violation = violation.replace(grant_kind="accept")
        if violation or not permissions.records:
            violations += [violation] if violation else []
            continue
        if status_by_path[path] == "D":
            if permissions.is_granted("delete", path) or permissions.is_generated(path):
                continue
            if path not in approved_deletions and path not in diff.renames:
                violations.append(Violation(kinds.DELETION, path))
                continue
        elif path in manifests and not permissions.is_granted("bump", path):
            old_text, new_text = (
                filesystem.decode_utf8(content or b"") for content in manifests[path]
            )
            violations += (
                [Violation(kinds.VERSION_BUMP, path)]
                if version_bump.is_version_changed(path, old_text, new_text)
                else []
            )
        violations += filter(None, [permissions.check_scope(path)])
    # A file's deletion violation also covers the tests in that file.
    deleted_paths = {
        violation.subjects[0] for violation in violations if violation.rule == "deletion"
    }
    test_violations = (
        check_weakened_tests(permissions, diff, test_changes) if permissions.records else ()
    )
    return violations + [
        violation for violation in test_violations if violation.paths[0] not in deleted_paths
    ]


def evaluate_history(
    permissions: WritePermissions,
    history: History,
    diff: Diff | None = None,
    test_changes: SuiteChanges | None = None,
) -> list[Violation]:
    """Return the violations of the agent changes in `history` that have not been reverted.

    Pass their `diff` and `test_changes` if those are already available.
    """
    history.drop_accepted_changes()
    approved_deletions = {
        path for change in history.filter_by_origin(AGENT) for path in change.call.removed_paths
    }
    violations, exempt_paths = (
        evaluate_diff(
            permissions, diff or history.build_diff(AGENT), approved_deletions, test_changes
        ),
        history.get_exempt_paths(),
    )
    confirmed_paths = history.get_confirmed_paths()
    return [
        violation.replace(is_post_call=violation.paths[0] in confirmed_paths)
        for violation in violations
        if violation.paths[0] not in exempt_paths
    ]


def compute_test_changes(
    snapshot: Snapshot, diff: Diff, *, is_weakened_only: bool = False
) -> SuiteChanges:
    """Return the tests that `diff` adds, weakens or changes, or only those that it weakens."""
    from aidokit_watchdog.rules import weakened_tests

    languages = snapshot.settings.install_config.test_languages
    project_paths = list(filter(is_project_file, diff.status_by_path))
    test_paths = set(weakened_tests.filter_test_related(project_paths, languages))
    if not is_weakened_only:
        test_paths.update(filter(weakened_tests.is_test_data, project_paths))
    if not test_paths:
        return weakened_tests.SuiteChanges()
    return weakened_tests.compare_test_files(
        diff.read_contents(test_paths),
        languages,
        lambda path: filesystem.read_bytes(f"{snapshot.workspace.root}/{path}"),
        is_weakened_only=is_weakened_only,
    )


def compute_review_changes(snapshot: Snapshot, diff: Diff) -> SuiteChanges:
    """Return `compute_test_changes`, with a warning for each added line that relaxes a check.

    This reads every changed file, so it is for `task finish` and `check`, and not for a hook.
    """
    from aidokit_watchdog.rules.weakened_tests import added_lines, ignored_imports

    changes = compute_test_changes(snapshot, diff)
    matcher, generated = snapshot.workspace.git.matcher, snapshot.settings.policy.generated_patterns
    paths = [
        path
        for path in filter(added_lines.is_scanned, diff.status_by_path)
        if is_project_file(path) and not matcher.matches_patterns(generated, path)
    ]
    line_diffs = {
        path: added_lines.LineDiff(*contents)
        for path, contents in diff.read_contents(paths).items()
    }
    changes.warnings += added_lines.find_relaxed_checks(line_diffs)
    changes.warnings += ignored_imports.find_ignored_imports(snapshot, line_diffs)
    changes.warnings.sort(key=lambda change: (change.path, change.line))
    _clear_secret_excerpts(snapshot, [*changes.assertions_changed, *changes.warnings])
    return changes


def _clear_secret_excerpts(snapshot: Snapshot, changes: list[ChangedTest]) -> None:
    """Remove the source text from the `changes` in secrets files, since a model reads it."""
    from aidokit_watchdog.rules.secrets.files import filter_secret_files

    paths = {f"{snapshot.workspace.root}/{change.path}" for change in changes}
    secret_paths = set(filter_secret_files(snapshot, paths))
    for change in changes:
        if change.path in secret_paths:
            change.before = change.after = ""


def is_test_removal_allowed(permissions: WritePermissions, change: ChangedTest, diff: Diff) -> bool:
    """Return whether the user approved dropping the test in `change`, or deleting its file."""
    from aidokit_watchdog.evidence.test_output.runners import is_known_failure

    test_id = f"{change.path}::{change.test_name}"
    allowed_tests = [entry for record in permissions.records for entry in record.may_drop_tests]
    return (
        permissions.is_granted("drop-test", test_id)
        or permissions.matcher.matches_patterns(map(normalize_pattern, allowed_tests), change.path)
        or is_known_failure(test_id, allowed_tests)
        or (
            diff.status_by_path.get(change.path) == "D"
            and permissions.is_granted("delete", change.path)
        )
    )


def check_weakened_tests(
    permissions: WritePermissions, diff: Diff, test_changes: SuiteChanges | None
) -> Iterator[Violation]:
    from aidokit_watchdog.rules.weakened_tests.changes import (
        NOT_REPLACED_DESCRIPTION,
        STILL_FAILS_DESCRIPTION,
    )

    if test_changes is None:
        test_changes = compute_test_changes(permissions.snapshot, diff, is_weakened_only=True)
    for change in test_changes.weakened:
        if not is_test_removal_allowed(permissions, change, diff):
            subject = f"{change.path}::{change.test_name}"
            is_failing = change.description in (STILL_FAILS_DESCRIPTION, NOT_REPLACED_DESCRIPTION)
            kind = kinds.HIDDEN_FAILURE if is_failing else kinds.WEAKENED_TEST
            yield Violation(kind, subject, description=change.description)
