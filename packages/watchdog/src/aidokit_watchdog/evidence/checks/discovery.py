"""Find the invocations of a command line that check the project's current code."""

from __future__ import annotations

import os

from aidokit_watchdog.evidence.checks import classification
from aidokit_watchdog.evidence.checks.classification import GENERAL
from aidokit_watchdog.evidence.checks.package_scripts import classify_package_script
from aidokit_watchdog.evidence.test_output import runners
from aidokit_watchdog.shell.evaluate.invocation import get_aidokit_arguments
from aidokit_watchdog.shell.evaluate.state import is_subpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.evidence.checks.project_commands import ProjectCommands
    from aidokit_watchdog.shell import CommandAnalysis
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_MAX_CHECKS = 20
_REMOTE_PROGRAMS = ("ssh", "kubectl", "oc", "heroku", "fly", "flyctl", "gcloud")
_FILTER_OPTIONS = """-k -m -t -g -p -run -F -w -C --grep --filter --workspace --package --prefix
    --project --test --testNamePattern --test-name-pattern --tests --ignore --deselect --exclude
    --skip -skip --cwd --dir"""
_SUBSET_FLAGS = ("--lf", "--last-failed", "--onlyChanged", "--changed", "--lib", "--doc", "-short")


class Check:
    """An invocation `call` that runs a check of `kind`. `outcome.resolve_results` sets `result`."""

    def __init__(self, call: Invocation, kind: str) -> None:
        self.call, self.kind, self.result = call, kind, ""
        self.has_started = True
        """False if it failed for a reason other than the code, such as a missing program."""
        self.has_test_results = False
        """Whether its output reports tests that passed or failed."""
        self.alternatives: list[Check] = []
        """The later checks of the line that may have caused the failure instead."""
        words = call.node_path[-1].words if call.node_path else []
        texts = ("".join(part.text for part in word) for word in words)
        self.label = " ".join(f'"{t}"' if " " in t or "|" in t else t for t in texts)
        """The command as written, without redirections. Variables are not expanded."""

    def split_arguments(self) -> tuple[list[str], list[str]]:
        """Return the words that name the tool, and the paths and filters that narrow its run."""
        argv, script = self.call.argv, classification.get_script_path(self.call)
        program, tasks = runners.parse_program_and_tasks(argv)
        tool = [script.rpartition("/")[2] if script else program, *tasks]
        selectors = []
        for previous, word in zip(argv, argv[1:]):
            is_option_value = previous[:1] == "-" and "=" not in previous and "." not in word
            if previous in _FILTER_OPTIONS.split():
                selectors.append(f"{previous}={word}")
            elif word[:1] == "-":
                is_filter = "=" in word and word.partition("=")[0] in _FILTER_OPTIONS.split()
                selectors += [word] if is_filter or word in _SUBSET_FLAGS else []
            elif word not in (*tool, script, "run", "check", "exec", "discover") and (
                "/" in word or not is_option_value
            ):
                selectors.append(word.removeprefix("./").removesuffix("...").rstrip("/."))
        return [word.removesuffix(":fix").removesuffix("-fix") for word in tool], selectors


def find_checks(analysis: CommandAnalysis, root: str, commands: ProjectCommands) -> list[Check]:
    """Return the checks in `analysis` that run on the checkout at `root`, in order."""
    checks: list[Check] = []
    for call in analysis.invocations:
        ancestors = call.get_call_chain()[1:]
        if any(check.call in ancestors for check in checks) or _checks_other_code(call, root):
            continue
        kind = _classify_call(call, commands)
        if kind:
            checks.append(Check(call, kind))
        if len(checks) == _MAX_CHECKS:
            break
    return checks


def is_exec_call(call: Invocation) -> bool:
    """Return whether `call` is `aidokit exec`, which runs its command on another version."""
    return "exec" in (get_aidokit_arguments(call.argv) or ())


def _classify_call(call: Invocation, commands: ProjectCommands) -> str | None:
    if not call.executable or classification.is_informational(call.argv):
        return None
    aidokit_arguments = get_aidokit_arguments(call.argv)
    if aidokit_arguments is not None:
        is_check_run = aidokit_arguments[:1] == ["check"] and "--run" in aidokit_arguments
        return GENERAL if is_check_run or runners.is_task_finish(call.argv) else None
    descendants = (c for c in call.state.analysis.invocations if call in c.get_call_chain()[1:])
    kind = (
        None
        if call.is_wrapper
        else classification.classify_invocation(call) or classify_package_script(call)
    )
    if kind or not (commands.is_validation_command(call) or commands.is_ci_command(call)):
        return kind
    has_known_check = any(
        c.executable and classification.classify_invocation(c) for c in descendants
    )
    return None if has_known_check else GENERAL


def _checks_other_code(call: Invocation, root: str) -> bool:
    """Return whether `call` runs on a remote host, in `aidokit exec`, or outside `root`."""
    for ancestor in call.get_call_chain()[1:]:
        if ancestor.name in _REMOTE_PROGRAMS or is_exec_call(ancestor):
            return True
    if call.cwd is None or any(root in word for word in call.argv):
        return False
    script = (
        classification.get_script_path(call) if classification.is_interpreter(call.name) else ""
    )
    path = (script and call.resolve_path(script)) or call.cwd
    return not (is_subpath(path, root) or is_subpath(os.path.realpath(path), root))
