"""Select one command for each kind of check from the tasks that a project defines."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from aidokit_stackpacks.script_analysis import (
    find_run_once_flag,
    has_side_effects,
    is_ci_only,
    split_commands,
)

type CheckKind = Literal["format", "lint", "types", "build", "test"]
type ToolPatterns = Mapping[CheckKind, str]
"""For each check kind, a regular expression that matches a stack's commands for it."""

# Check kinds in execution order (fastest first), with conventional task names by priority.
TASK_NAMES_BY_KIND: dict[CheckKind, str] = {
    "format": "formatcheck checkformat fmtcheck checkfmt prettiercheck checkprettier lintformat "
    "lintprettier checkformatting testformat formatting format fmt prettier",
    "lint": "lint lintcheck checklint lintci linting style stylecheck clippy vet eslint lintjs "
    "ruff flake8 testlint check",
    "types": "typecheck checktypes typescheck checktype types typing type mypy pyright tsc "
    "linttypes testtypes testtypescript check",
    "build": "build",
    "test": "test tests testunit unittest unittests unit testci testrun pytest check",
}
# Conventional names of a task that runs several kinds of check, in priority order.
_AGGREGATE_TASK_NAMES = (
    "checkci",
    "cicheck",
    "ci",
    "check",
    "checkall",
    "checks",
    "verify",
    "validate",
)
_CHECK_VARIANT_PATTERN = re.compile(r"(?:ci|check|test|lint|typecheck|verify)(?:[-_:.][a-z0-9]+)+")
_NON_CHECK_NAME_PATTERN = re.compile(
    r"deploy|publish|release|fix|update|e2e|integration|bench|fuzz|watch"
)
_MAX_STEPS = 500


class Task(NamedTuple):
    """A script, target or session: the `command` that starts it and the `steps` that it runs."""

    name: str
    command: str
    steps: tuple[str, ...]
    kind: CheckKind | None = None
    """The check kind that the runner's naming convention implies, if any."""

    def detect_check_kinds(self, tool_patterns: ToolPatterns) -> set[CheckKind]:
        """Return the check kinds whose pattern in `tool_patterns` matches a step, plus `kind`."""
        kinds = {
            kind
            for kind, pattern in tool_patterns.items()
            if any(re.search(pattern, step) for step in self.steps)
        }
        return kinds | {self.kind} if self.kind else kinds

    @property
    def is_check_only(self) -> bool:
        """Whether every step terminates and has no side effects."""
        return not any(has_side_effects(step) or find_run_once_flag(step) for step in self.steps)

    @property
    def is_locally_runnable(self) -> bool:
        """Whether the task is check-only and has no step that is specific to CI."""
        return self.is_check_only and not any(map(is_ci_only, self.steps))


def expand_task(
    name: str, get_body: Callable[[str], str], find_callees: Callable[[str], Iterable[str]]
) -> list[str]:
    """Return the commands of task `name`, followed by those of the tasks that it calls.

    `get_body` returns a task's script, and `find_callees` the tasks that a command invokes.
    """
    names, steps = [name], []
    for task_name in names:
        for step in split_commands(get_body(task_name)):
            steps.append(step)
            names += (callee for callee in dict.fromkeys(find_callees(step)) if callee not in names)
            if len(steps) > _MAX_STEPS:
                return []  # a partially expanded task cannot be classified
    return steps


def normalize_task_name(name: str) -> str:
    """Lowercase `name` and strip separators, so that `format:check` equals `format_check`."""
    return re.sub(r"[-_:.]", "", name.lower())


def is_check_name(name: str) -> bool:
    """Return whether a task named `name` may be selected. Such a name is safe in any shell."""
    if _CHECK_VARIANT_PATTERN.fullmatch(name):
        return not _NON_CHECK_NAME_PATTERN.search(name)
    conventional_names = [*_AGGREGATE_TASK_NAMES, *" ".join(TASK_NAMES_BY_KIND.values()).split()]
    return name[:1].isalpha() and normalize_task_name(name) in conventional_names


class CheckSelector:
    """Selects at most one command per check kind; the first candidate for a kind is kept.

    Add CI's commands first, then the project's tasks, then direct tool invocations.
    """

    def __init__(
        self, tool_patterns: ToolPatterns, covered_kinds: Iterable[CheckKind] = ()
    ) -> None:
        self._tool_patterns = tool_patterns
        self._commands_by_kind: dict[CheckKind, str] = {}
        self.covered_kinds = set(covered_kinds)

    def add_ci_candidates(self, tasks: Iterable[Task]) -> None:
        """Select from `tasks`, preferring those that cover more kinds, then shorter commands."""
        candidates = [
            (task, task.detect_check_kinds(self._tool_patterns))
            for task in tasks
            if task.is_locally_runnable
        ]
        candidates.sort(key=lambda pair: (-len(pair[1]), len(pair[0].command)))
        # If CI splits the test suite across commands, no single command represents it.
        test_commands = [
            set(task.command.split()) for task, kinds in candidates if kinds == {"test"}
        ]
        is_split = not all(test_commands[0] <= other for other in test_commands)
        for task, kinds in candidates:
            if not (is_split and kinds == {"test"}):
                self._select_task(task, kinds)

    def add_task_candidates(self, tasks: Iterable[Task]) -> None:
        """Select from `tasks` by conventional name, starting with the aggregate tasks."""
        candidates = [
            (task, task.detect_check_kinds(self._tool_patterns))
            for task in tasks
            if task.is_check_only
        ]
        for name in _AGGREGATE_TASK_NAMES:
            for task, kinds in candidates:
                is_aggregate = normalize_task_name(task.name) == name and len(kinds) > 1
                if is_aggregate and task.is_locally_runnable and not kinds & self.covered_kinds:
                    self._select_task(task, kinds)
        # Tests go first: a test script often runs the linters too.
        for kind in ("test", "lint", "types", "format", "build"):
            for name in TASK_NAMES_BY_KIND[kind].split():
                for task, kinds in candidates:
                    if (
                        normalize_task_name(task.name) == name
                        and kind in kinds - self.covered_kinds
                    ):
                        self._commands_by_kind[kind] = task.command
                        self.covered_kinds |= kinds

    def _select_task(self, task: Task, kinds: set[CheckKind]) -> None:
        if new_kinds := [kind for kind in TASK_NAMES_BY_KIND if kind in kinds - self.covered_kinds]:
            self._commands_by_kind[new_kinds[-1]] = task.command
            self.covered_kinds |= kinds

    def add_candidate(self, kind: CheckKind, command: str) -> None:
        """Select `command` for `kind`, unless that kind is already covered."""
        if kind not in self.covered_kinds:
            self._commands_by_kind[kind] = command
            self.covered_kinds.add(kind)

    @property
    def commands(self) -> list[str]:
        """The selected commands, in execution order."""
        return [
            self._commands_by_kind[kind]
            for kind in TASK_NAMES_BY_KIND
            if kind in self._commands_by_kind
        ]
