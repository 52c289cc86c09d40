"""Identify the CI commands that are checks and that the user can run locally."""

import re
from collections.abc import Callable, Iterable, Iterator
from operator import add

from aidokit_core.contract import DetectContext
from aidokit_stackpacks.checks import CheckSelector, Task, ToolPatterns
from aidokit_stackpacks.script_analysis import find_run_once_flag
from aidokit_stackpacks.task_runners import find_runner_tasks
from aidokit_stackpacks.workflows import find_ci_commands

type CommandBuilder = Callable[[str, str], str | None]
"""Converts a CI command's launcher prefix and remainder to a local command, or returns None."""

_LAUNCHER_PATTERN = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv) run (?:--(?:group|extra|with) \S+ |--(?!python)[\w=-]* )*"
    r"|python3? (?:-m )?|coverage run -m |(?:ba)?sh (?:-e )?|bundle exec |npx |bunx "
    r"|(?:pnpm|yarn) (?:exec |run )?|\./|bin/)*"
)
_NODE_SCRIPT_PATTERN = re.compile(
    r"(?!bun (?:test|build)$)(?:npm|pnpm|yarn|bun)(?: run| run-script)? ([\w:.-]+)"
    r"(?:(?: --)? --(?:run|single-run|watch\w*=false))?"
)
# These flags write a report into the work tree, or depend on a previous step's build.
_CI_ONLY_FLAG_PATTERN = re.compile(
    r" (?:--?(?:cov|cov-report|cov-fail-under|coverprofile|covermode|coverpkg|junit-?xml|junitfile"
    r"|logger|collect|results-directory|outputFile|output-file|report-log)"
    r'(?:[ =:](?!-)(?:[^\s"]|"[^"]*")+)?'
    r"|--(?:coverage|cov-)\S*|--no-restore|--no-build|--scan|(?:-f|--(?:output-)?format)[ =]github"
    r")(?!\S)"
)
# These arguments run part of the suite, need another toolchain, write a file or cannot fail.
_UNSUPPORTED_ARGUMENT_PATTERN = re.compile(
    r" (?:\+\S+|(?:--(?:doc|examples?|lib|bins?|package|target|manifest-path|no-default-features"
    r"|no-run|shard|filter|collect-only|exit-zero|install-types|out|framework)"
    r"|-k|-run|-bench|-fuzz|-o)(?![\w-]))|cargo .* (?:-p|--test) |e2e|integration| /|\.\./"
)
_SUBDIRECTORY_PATTERN = re.compile(r" [\w.]+/\w")
_EXCLUSION_PATTERN = re.compile(r'"not [^"]*"|--(?:ignore|exclude)[ =]\S+')


def select_project_checks(
    ctx: DetectContext,
    directory: str,
    tool_patterns: ToolPatterns,
    build_command: CommandBuilder = add,
    extra_tasks: Iterable[Task] = (),
) -> CheckSelector:
    """Select the checks for `directory` from CI, then from runner tasks and `extra_tasks`."""
    tasks = [*find_runner_tasks(ctx, directory), *extra_tasks]
    checks = CheckSelector(tool_patterns)
    checks.add_ci_candidates(find_ci_tasks(ctx, directory, tool_patterns, tasks, build_command))
    checks.add_task_candidates(tasks)
    return checks


def find_ci_tasks(
    ctx: DetectContext,
    directory: str,
    tool_patterns: ToolPatterns,
    project_tasks: Iterable[Task],
    build_command: CommandBuilder,
) -> list[Task]:
    """Return the tasks that CI runs in `directory`: `project_tasks` and `tool_patterns` matches.

    `build_command` converts each match to a local command. Any other command is omitted, because
    its effects are unknown.
    """
    tasks_by_invocation = {_normalize_invocation(task.command): task for task in project_tasks}
    ci_tasks = []
    for command in _split_make_targets(find_ci_commands(ctx, directory)):
        launcher, program = _split_launcher(_CI_ONLY_FLAG_PATTERN.sub("", command))
        launcher = launcher.replace("coverage run -m ", "python -m ")
        if task := tasks_by_invocation.get(_normalize_invocation(command)):
            ci_tasks.append(task)
        elif any(re.match(pattern, program) for pattern in tool_patterns.values()):
            program = " ".join(filter(None, [program, find_run_once_flag(program)]))
            filtered_command = _EXCLUSION_PATTERN.sub("", program)
            # The rest of the suite may run in a step that could not be parsed.
            is_partial_suite = re.match(
                tool_patterns["test"], program
            ) and _SUBDIRECTORY_PATTERN.search(filtered_command)
            if not (
                is_partial_suite or _UNSUPPORTED_ARGUMENT_PATTERN.search(filtered_command)
            ) and (local_command := build_command(launcher, program)):
                ci_tasks.append(Task("", local_command, (program,)))
    return list(dict.fromkeys(ci_tasks))


def _split_make_targets(commands: Iterable[str]) -> Iterator[str]:
    """Yield `commands`, with each multi-target `make` command split into one per target."""
    for command in commands:
        runner, *targets = command.split()
        if runner == "make" and not re.search("=| -[Cf]| --(?:directory|file)", command):
            yield from (f"make {target}" for target in targets)
        else:
            yield command


def _split_launcher(command: str) -> tuple[str, str]:
    """Split `command` into its launcher prefix, such as `uv run `, and the remainder."""
    program = _LAUNCHER_PATTERN.sub("", command, count=1)
    return command.removesuffix(program), program


def _normalize_invocation(command: str) -> str:
    """Return a canonical form of `command`, so that `npm test` equals `npm run test`."""
    if script := _NODE_SCRIPT_PATTERN.fullmatch(command):
        return f"script {script[1]}"
    return (
        _split_launcher(command)[1].replace("tox run ", "tox ").replace("nox --session ", "nox -s ")
    )
