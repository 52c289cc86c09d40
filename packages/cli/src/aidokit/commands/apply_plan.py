"""Show, confirm and apply an install plan, for every command that changes the setup."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from aidokit.output import CommandResult, GlobalOptions, apply_with_confirmation
lazy from aidokit.verify.trust_policy import VerifyingLoader
lazy from aidokit_core.errors import AidokitError
lazy from aidokit_core.install import apply, operations
lazy from aidokit_core.install.overlay_tree import OverlayTree
lazy from aidokit_core.install.plan import CONFLICT_SUFFIX, InstallPlan
lazy from aidokit_core.install.project_config import find_root

RESOLVE_CONFLICT_HINT = (
    f"Merge the changes from the {CONFLICT_SUFFIX} file next to it, then delete that file."
)
_MIN_FILES_TO_COLLAPSE = 3


def open_project_tree(dry_run: bool) -> OverlayTree:
    """Open an `OverlayTree` on the project that contains the working directory."""
    return operations.open_tree(find_root(Path.cwd()), dry_run=dry_run)


def create_project_loader() -> VerifyingLoader:
    """Create a `VerifyingLoader` for the project that contains the working directory."""
    return VerifyingLoader(find_root(Path.cwd()))


def _format_file_changes(plan: InstallPlan, *, should_list_all: bool) -> list[str]:
    """Format the file changes in `plan`, one per line.

    Created and deleted files are summarized by directory unless `should_list_all` is set.
    """
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for change in plan.changes:
        parts = change.path.split("/")
        is_shared = parts[0].startswith(".") and parts[0] != ".aido"
        directory = "/".join(parts[: 2 if is_shared else 1])
        is_ungrouped = should_list_all or change.action == "modify"
        groups[change.action, change.path if is_ungrouped else directory].append(change.path)
    lines = []
    for (action, directory), paths in groups.items():
        labels = (
            paths if len(paths) < _MIN_FILES_TO_COLLAPSE else [f"{directory}/ ({len(paths)} files)"]
        )
        lines += [f"  {action}  {path}" for path in labels]
    return lines


def confirm_and_apply(
    plan: InstallPlan,
    heading: Sequence[str],
    options: GlobalOptions,
    data: dict[str, Any] | None = None,
    *,
    before_apply: Callable[[], None] | None = None,
    has_file_list: bool = False,
) -> CommandResult:
    """Show `heading` and `plan`, and apply the plan after the user confirms.

    `before_apply` runs first; if it raises, the plan is not applied. `has_file_list` means that
    `heading` already lists the changed files.
    """
    file_lines = (
        [] if has_file_list else _format_file_changes(plan, should_list_all=options.dry_run)
    )
    lines = [*heading, *file_lines]
    lines += [f"  run     {' '.join([c.command, *(c.args or ())])}" for c in plan.commands]
    lines += [f"Note: {note}" for note in plan.notes]
    fields = {**plan.as_json(), **(data or {})}
    if not (plan.changes or plan.commands or before_apply):
        if not options.dry_run:
            apply.execute_plan(plan)  # restore a local setup's missing .git/info/exclude lines
        lines += ["Nothing to change.", *_format_next_steps(plan)]
        return CommandResult(
            {**fields, "dryRun": options.dry_run}, lines, build_conflict_error(plan)
        )
    lines += [f"Conflict: {path}" for path in plan.conflicts if options.dry_run]

    def apply_changes() -> CommandResult:
        if before_apply:
            before_apply()
        apply.execute_plan(plan)
        return CommandResult({}, ["Done.", *_format_next_steps(plan)], build_conflict_error(plan))

    return apply_with_confirmation(lines, fields, apply_changes, options)


def _format_next_steps(plan: InstallPlan) -> list[str]:
    steps = [f"  {number}. {step}" for number, step in enumerate(plan.next_steps, 1)]
    return ["", "Next:", *steps] if steps else []


def build_conflict_error(plan: InstallPlan) -> AidokitError | None:
    """Return a SYNC_CONFLICT error if `plan` has conflicts, otherwise None."""
    if not plan.conflicts:
        return None
    message = f"your edits conflict with aidokit's in {', '.join(plan.conflicts)}; yours are kept"
    return AidokitError("SYNC_CONFLICT", message, RESOLVE_CONFLICT_HINT)
