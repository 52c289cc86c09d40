"""Select the validation commands that `task finish` and `check --run` execute."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from aidokit_watchdog.state.policy import Policy, ValidationCommand
from aidokit_watchdog.state.task import TaskRecord
from aidokit_watchdog.system.globs import PathMatcher


def select_checks(
    policy: Policy,
    records: Sequence[TaskRecord],
    changed_paths: Collection[str],
    matcher: PathMatcher,
) -> list[ValidationCommand]:
    """Return the commands of the task `records`, and those of `policy` for `changed_paths`.

    If every task has its own commands, they replace the policy's, except those marked `always`.
    """
    checks = [
        check
        for check in policy.validation_commands
        if not check.paths
        or any(matcher.matches_patterns(check.paths, path) for path in changed_paths)
    ]
    if records and all(record.validation_commands for record in records):
        checks = [check for check in checks if check.is_always_run]
    elif not checks:  # evidence requires a command, so all of them run if none matches
        checks = policy.validation_commands
    task_commands = [command for record in records for command in record.validation_commands]
    policy_checks = [check for check in checks if check.command not in task_commands]
    return policy_checks + build_checks(policy, task_commands)


def build_checks(policy: Policy, commands: Sequence[str]) -> list[ValidationCommand]:
    """Return the distinct `commands`, each with all known failures of `policy`."""
    return [
        ValidationCommand({"command": command, "knownFailures": policy.known_failures})
        for command in dict.fromkeys(commands)
    ]
