"""Handlers for aidokit's commands that run other commands: `exec` and `check --validation`."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments
from aidokit_watchdog.shell.evaluate.state import AnalysisState, is_subpath
from aidokit_watchdog.system import paths


def handle_exec(call: Invocation) -> bool:
    """Analyze the command of `exec`, which runs in a temporary copy of the checkout.

    It reads the same files as in the work tree, but changes only those outside the copy. So it is
    analyzed twice: in the work tree for its invocations, and in the copy for its changes.
    """
    options = ParsedArguments(call.words, _list_abbreviations("--at"))
    if options.has_option("-h --help"):
        return True
    state = call.state.create_detached(is_remote=False)
    state.is_in_copy = True
    _run_in_state(call, state, call.cwd, options.operands)
    call.state.analysis.copy_commands += state.analysis.commands + state.analysis.copy_commands
    if not call.state.is_remote:
        _record_outside_effects(call, options.operands)
    return False


def _record_outside_effects(call: Invocation, argv: list[str]) -> None:
    """Record the effects that `argv` has outside the copy, for example through absolute paths."""
    state = call.state.create_detached(is_remote=False)
    state.analysis.invocations = []
    cwd = call.cwd or state.cwd
    checkout_root = paths.find_checkout_root(cwd) or cwd
    copy_directory = paths.normalize_path("aidokit-copy-0", state.temp_directory)
    copy_root = f"{copy_directory}/tree/{os.path.basename(checkout_root)}"
    state.cloned_repositories.add(copy_directory)
    _run_in_state(call, state, copy_root + cwd[len(checkout_root) :], argv)
    analysis = call.state.analysis
    for change in state.analysis.changes:
        if not is_subpath(change.path, copy_directory):
            call.state.append_change(
                change.kind,
                change.path,
                source=change.source,
                selects=change.selects,
                preview=change.preview,
            )
    analysis.destructive_effects += state.analysis.destructive_effects
    analysis.version_bump_directories += state.analysis.version_bump_directories
    for invocation in state.analysis.invocations:
        if invocation.name == "git" and not is_subpath(invocation.cwd or "", copy_directory):
            invocation.output_target = ""  # the first analysis has traced its output
            analysis.invocations.append(invocation)


def _run_in_state(call: Invocation, state: AnalysisState, cwd: str | None, argv: list[str]) -> None:
    shell = call.shell.create_shell(state)
    shell.cwd, shell.variables = cwd, dict(call.shell.variables)
    shell.run_program(argv, call.stdin)
    call.state.step_count = state.step_count


def handle_check(call: Invocation) -> bool:
    """Analyze each `--validation` script of `check`, which runs in the project's root."""
    option_names = _list_abbreviations("--validation")
    for script in ParsedArguments(call.words, option_names).get_values(option_names):
        root = call.cwd and (
            paths.find_ancestor_with(call.cwd, ".aido/watchdog")
            or paths.find_checkout_root(call.cwd)
        )
        call.shell.fork(root or call.cwd).run_script(script)
    return False


def _list_abbreviations(option: str) -> str:
    """Return the space-separated prefixes that argparse accepts for the long `option`."""
    return " ".join(option[:length] for length in range(3, len(option) + 1))
