"""Classify a `package.json` script by its commands, where its name does not identify a check."""

from __future__ import annotations

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.checks import classification
from aidokit_watchdog.evidence.checks.classification import GENERAL, LINT, TEST
from aidokit_watchdog.evidence.test_output import runners
from aidokit_watchdog.shell import analyze_command
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import Invocation


def classify_package_script(call: Invocation) -> str | None:
    """Return the kind of check that the script of `call` runs, if it has tests or lint."""
    program, tasks = runners.parse_program_and_tasks(call.argv)
    if program not in ("bun", "npm", "pnpm", "yarn") or not tasks or call.cwd is None:
        return None
    if classification.has_maintenance_word(classification.split_name(tasks[0])):
        return None
    try:
        manifest = fastjson.loads(filesystem.read_small_text(f"{call.cwd}/package.json") or "")
        script = str(manifest["scripts"][tasks[0]])
        calls = analyze_command(script, call.cwd, {}).invocations
    except (ValueError, LookupError, TypeError, AidokitError):
        return None
    kinds = {classification.classify_invocation(c) for c in calls if c.executable} - {None}
    if kinds.isdisjoint((TEST, LINT)):
        return None
    return kinds.pop() if len(kinds) == 1 else GENERAL
