"""Implement the `check` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from aidokit_watchdog.cli import check_formats
from aidokit_watchdog.cli.check_json import serialize_review
from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.cli.terminal import print_progress
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.workspace import INSTALL_LOCK_PATH, Workspace
from aidokit_watchdog.system import paths
from aidokit_watchdog.tasks.check import PROTECTION_RULE_IDS, DiffReview, SettingsDetector
from aidokit_watchdog.tasks.check_run import VALIDATION_RULE_ID, verify_review

_REPORT_FORMATTERS = {
    "text": check_formats.render_text,
    "markdown": check_formats.render_markdown,
    "github": check_formats.render_github_annotations,
    "github-actions": check_formats.render_github_annotations,
}
_APPROVE_FLAG_BY_RULE = {"scope": "--scope", "deletion": "--delete", "version-bump": "--bump"}


def run_check(
    workspace: Workspace,
    options: GlobalOptions,
    task: str | None,
    base: str | None,
    run: bool,
    validation: Sequence[str],
    format: str | None,
    detect_settings: SettingsDetector | None = None,
) -> CommandResult:
    """Evaluate the changes since `base` against `task`, and render the report in `format`.

    With `run`, also run the `validation` commands, or the configured ones, and the cross-run.
    """
    render = _REPORT_FORMATTERS.get(format or "text")
    if render is None:
        hint = f"Use one of: {', '.join(_REPORT_FORMATTERS)}."
        raise AidokitError("BAD_INVOCATION", f"there is no format {format!r}", hint)
    if validation and not run:
        raise AidokitError("BAD_INVOCATION", "--validation needs --run", "Add --run.")
    if not all(command.strip() for command in validation):
        hint = "Give a command, or omit the option."
        raise AidokitError("BAD_INVOCATION", "the value of --validation is empty", hint)
    if base or run:
        workspace = _select_checkout(workspace, is_setup_optional=run)
    review = DiffReview(workspace, task, base, will_run=run, detect_settings=detect_settings)
    if run:
        is_streaming = sys.stderr.isatty() and not options.as_json
        verify_review(review, validation, detect_settings, print_progress if is_streaming else None)
    if format == "github-actions":
        _append_to_runner_file("GITHUB_STEP_SUMMARY", check_formats.render_markdown(review))
        _append_to_runner_file("GITHUB_OUTPUT", [f"result={review.result}"])
    # A multi-line string is not wrapped to the terminal width.
    lines = render(review) if render is check_formats.render_text else ["\n".join(render(review))]
    if not review.has_failed:
        return CommandResult(serialize_review(review), lines)
    hint = " ".join(
        dict.fromkeys(_get_remediation(review, finding.rule) for finding in review.findings)
    )
    error = AidokitError("CHECK_FAILED", "the changes did not pass the check", hint)
    return CommandResult(serialize_review(review), lines, error)


def _select_checkout(workspace: Workspace, *, is_setup_optional: bool) -> Workspace:
    """Return the working directory's checkout if `workspace` is not the one to evaluate.

    CI runs the base branch's watchdog from a temporary directory, possibly on a branch that has no
    watchdog. And a checkout without a setup may be nested in a project.
    """
    cwd = paths.resolve_path(".")
    checkout_root = paths.find_checkout_root(cwd)
    if checkout_root is None:
        return workspace
    if paths.get_relative_path(cwd, workspace.root) is None:
        is_other_checkout = not os.path.exists(f"{workspace.root}/{INSTALL_LOCK_PATH}")
    else:
        is_other_checkout = is_setup_optional and checkout_root != workspace.git.checkout_root
    return Workspace(checkout_root, cwd=cwd) if is_other_checkout else workspace


def _append_to_runner_file(variable: str, lines: list[str]) -> None:
    """Append `lines` to the file that GitHub Actions names in the environment `variable`."""
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)


def _get_remediation(review: DiffReview, rule: str) -> str:
    """Return the hint that resolves a finding of `rule`."""
    format_command = review.snapshot.workspace.format_command
    bypass = "merge past this check" if review.base else "commit with `--no-verify`"
    if rule == VALIDATION_RULE_ID:
        return "Make the validation commands pass."
    if rule in PROTECTION_RULE_IDS:
        return f"Restore the protected files, or have the user review the change and {bypass}."
    if rule == "weakened-test" and review.will_run:
        approval = "allows it under `## May drop tests` in a task's brief"
        return (
            "Restore the test and fix the code. If the test itself is wrong, "
            f"the user {approval if review.is_set_up else f'can {bypass}'}."
        )
    if rule in ("unfinished-task", "stale-evidence"):
        alternative = (
            f", or {format_command('task cancel ID')}" if rule == "unfinished-task" else ""
        )
        commands = (
            f"{format_command('task start ID')} and {format_command('task finish')}{alternative}"
        )
        return f"Run {commands}, then commit the task's record."
    if review.base and review.snapshot.settings.policy.requires_task:
        return "The policy has `review.requireTask`: do this in a task that allows it, or undo it."
    if rule in _APPROVE_FLAG_BY_RULE and review.snapshot.task:
        approve_command = format_command(f"approve {_APPROVE_FLAG_BY_RULE[rule]} PATH")
        return f"Revert it, or the user approves it with {approve_command}."
    start_command = format_command("task start ID")
    return f"Revert it, or the user adds it to the brief and runs {start_command}."
