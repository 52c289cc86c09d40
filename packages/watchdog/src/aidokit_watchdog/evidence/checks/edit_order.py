"""Determine whether a command line changed the code after one of its checks ran."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.state import is_subpath
from aidokit_watchdog.shell.programs.registry import HANDLER_REGISTRY, READ_ONLY_PROGRAMS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_GIT_WRITING_SUBCOMMANDS = (
    "am",
    "apply",
    "cherry-pick",
    "merge",
    "pull",
    "rebase",
    "reset",
    "revert",
)


def runs_on_temporary_edit(call: Invocation) -> bool:
    """Return whether the line alters the code for `call`, and restores it afterwards.

    Examples are `git stash; pytest; git stash pop`, and a mutation that is reverted from a backup.
    """
    analysis = call.state.analysis
    index = analysis.invocations.index(call)
    earlier_calls, later_calls = analysis.invocations[:index], analysis.invocations[index + 1 :]
    if any(map(_replaces_work_tree, earlier_calls)) and any(map(_replaces_work_tree, later_calls)):
        return True
    edited_paths = {change.path for change in analysis.changes[: call.previous_change_count]}
    return any(
        later.resolve_path(later.argv[-1]) in edited_paths
        for later in later_calls
        if later.name in ("cp", "mv") or _replaces_work_tree(later)
    )


def _replaces_work_tree(call: Invocation) -> bool:
    words = set(call.argv[1:5]) if call.name == "git" else set()
    is_harmless = words & {"list", "show", "drop", "-b", "-c", "--staged"}
    return bool(words & {"stash", "checkout", "switch", "restore"}) and not is_harmless


def is_followed_by_edit(
    call: Invocation, check_calls: Collection[Invocation], changed_paths: Collection[str]
) -> bool:
    """Return whether one of the absolute `changed_paths` changed after `call` ran.

    If programs with unknown effects run both before and after it, the earlier ones are assumed to
    have made the edit. `check_calls` are assumed to edit nothing.
    """
    analysis, count = call.state.analysis, call.previous_change_count
    index = analysis.invocations.index(call)
    later_calls = [c for c in analysis.invocations[index + 1 :] if call not in c.get_call_chain()]
    if not (changed_paths and later_calls):
        return False
    later_changes = analysis.changes[later_calls[0].previous_change_count :]
    if any(change.path in changed_paths for change in later_changes if change.kind != "format"):
        return True
    earlier_calls = [c for c in analysis.invocations[:index] if c not in call.get_call_chain()]
    has_unexplained_path = any(
        not any(is_subpath(path, change.path) for change in analysis.changes[:count])
        for path in changed_paths
    )
    may_edit_before, may_edit_after = (
        any(_may_edit(c) for c in calls if not any(a in check_calls for a in c.get_call_chain()))
        for calls in (earlier_calls, later_calls)
    )
    return has_unexplained_path and may_edit_after and not may_edit_before


def _may_edit(call: Invocation) -> bool:
    """Return whether `call` may change files that its arguments do not name."""
    if call.name == "git":
        return _replaces_work_tree(call) or any(
            w in _GIT_WRITING_SUBCOMMANDS for w in call.argv[1:4]
        )
    if call.name in ("sed", "awk"):
        return any(word.startswith("-i") for word in call.argv)
    handler = HANDLER_REGISTRY.get(call.name, ("",))[0]
    is_builtin = handler.startswith(("builtin.", "echo.", "files."))
    return not (call.is_wrapper or is_builtin or call.name in READ_ONLY_PROGRAMS)
