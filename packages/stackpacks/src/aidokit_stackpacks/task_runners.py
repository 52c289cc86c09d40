"""Find the Makefile targets, justfile recipes and shell scripts that are named after a check."""

import re
from collections.abc import Callable, Iterator
from posixpath import join

from aidokit_core.contract import DetectContext
from aidokit_stackpacks.checks import Task, expand_task, is_check_name
from aidokit_stackpacks.script_analysis import build_tool_pattern, split_commands

_FILE_NAMES_BY_RUNNER = frozendict(
    just=("justfile", "Justfile", ".justfile"),
    make=("GNUmakefile", "Makefile", "makefile"),
)
_ASSIGNMENT_PATTERN = re.compile(r"(?:export +)?([\w.-]+)\s*[:?+]{0,2}=\s*(.*)")
_RULE_PATTERN = re.compile(r"@?([^\s:#][^:#]*)::?(?!=)([^#]*)")
_VARIABLE_PATTERN = re.compile(r"\$[({]([\w.-]+)[)}]|\{\{ *([\w-]+) *\}\}")
_INCLUDE_PATTERN = re.compile(
    r"^-?(?:include|import\??) +['\"]?(\w[\w./-]*)['\"]? *$", re.MULTILINE
)
_LANGUAGE_NAME_PATTERN = "(?:python|py|go|rust|rs|js|ts|backend|frontend)"
_LANGUAGE_AFFIX_PATTERN = re.compile(f"^{_LANGUAGE_NAME_PATTERN}[-_]|[-_]{_LANGUAGE_NAME_PATTERN}$")
_SHELL_SCRIPT_PATTERN = re.compile(
    r"(?:(?:ba)?sh +)?(?:\./)?(\w[\w-]*(?:/[\w-]+)*(?:\.sh)?)(?: |$)"
)


def find_runner_tasks(
    ctx: DetectContext, directory: str, wrap_command: Callable[[str], str] = str
) -> list[Task]:
    """Return the check tasks that make, just and shell scripts define in `directory`.

    `wrap_command` makes a shell script's command run in the project's environment.
    """
    tasks = []
    for runner, names in _FILE_NAMES_BY_RUNNER.items():
        name = next((name for name in names if name in ctx.tree.get(directory, ())), None)
        if name:
            text = ctx.read_file(join(directory, name)) or ""
            included_texts = [
                ctx.read_file(join(directory, p)) or "" for p in _INCLUDE_PATTERN.findall(text)[:20]
            ]
            recipes, parameterized_names = _parse_recipes(
                "\n".join([text, *included_texts]), runner
            )
            # The shortest first, so that `test` wins over `test-go`.
            for target in sorted(recipes.keys() - parameterized_names, key=lambda t: (len(t), t)):
                task_name = _LANGUAGE_AFFIX_PATTERN.sub("", target)
                if is_check_name(task_name):
                    steps = _expand_target(ctx, directory, runner, recipes, target)
                    tasks.append(Task(task_name, f"{runner} {target}", steps))
    return [*tasks, *_find_shell_script_tasks(ctx, directory, wrap_command)]


def _find_shell_script_tasks(
    ctx: DetectContext, directory: str, wrap_command: Callable[[str], str]
) -> Iterator[Task]:
    for subdirectory in ("scripts", "script", "bin", "ci", ""):
        for name in ctx.tree.get(join(directory, subdirectory).rstrip("/"), ()):
            path, task_name = join(subdirectory, name), name.removesuffix(".sh")
            text = (ctx.read_file(join(directory, path)) or "") if is_check_name(task_name) else ""
            shebang = re.match(r"#!.*\b(bash|sh)\b( -\w*e)?", text)
            # Without -e, a script passes whenever its last command does.
            if shebang and (
                shebang[2] or re.search(r"^set (?:-\w*e|-o errexit)", text, re.MULTILINE)
            ):
                command = wrap_command(f"{shebang[1]}{' -e' if shebang[2] else ''} {path}")
                yield Task(
                    task_name, command, expand_shell_scripts(ctx, directory, [f"./{path}"])[1:]
                )


def expand_shell_scripts(ctx: DetectContext, directory: str, steps: list[str]) -> tuple[str, ...]:
    """Return `steps`, plus the commands of the shell scripts in `directory` that they run."""
    expanded_steps = list(steps)
    visited_paths: set[str] = set()
    for step in expanded_steps:
        match = _SHELL_SCRIPT_PATTERN.match(step)
        if match and match[1] not in visited_paths and len(visited_paths) < 200:
            visited_paths.add(match[1])
            text = ctx.read_file(join(directory, match[1])) or ""
            if match[1].endswith(".sh") or re.match(r"#!.*sh\b", text):
                expanded_steps += split_commands(text)
    return tuple(expanded_steps)


def _expand_target(
    ctx: DetectContext, directory: str, runner: str, recipes: dict[str, str], target: str
) -> tuple[str, ...]:
    """Return the commands that `target` runs, including its prerequisites and shell scripts."""

    def find_callees(step: str) -> list[str]:
        words = (
            re.findall(r"[\w./%-]+", step) if re.search(build_tool_pattern(runner), step) else []
        )
        return [word for word in words if word in recipes]

    steps = expand_task(target, recipes.__getitem__, find_callees)
    # A call is not itself a check, even when its target is named after a tool.
    return expand_shell_scripts(
        ctx, directory, [s for s in steps if not s.startswith(f"{runner} ")]
    )


def _parse_recipes(text: str, runner: str) -> tuple[dict[str, str], set[str]]:
    """Parse `text` into each recipe's body by name, and the names that require arguments.

    A recipe's prerequisites appear in its body as an invocation of `runner`.
    """
    variables = {"MAKE": "make"}
    recipes: dict[str, list[str]] = {}
    parameterized_names: set[str] = set()
    current_targets: list[str] = []
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("\t" if runner == "make" else ("\t", " ")):
            for name in current_targets:
                recipes[name].append(line)
        elif assignment := _ASSIGNMENT_PATTERN.match(line.strip()):
            prefix = variables.get(assignment[1], "") if "+=" in line else ""
            variables[assignment[1]] = f"{prefix} {assignment[2].strip(chr(34) + chr(39))}".strip()
        elif rule := _RULE_PATTERN.match(line):
            current_targets = rule[1].split()
            if runner == "just":
                current_targets, parameters = (
                    current_targets[:1],
                    re.sub(r"\".*?\"|'.*?'", "", rule[1]).split()[1:],
                )
                if any("=" not in p and not p.startswith("*") for p in parameters):
                    parameterized_names.update(current_targets)
            for name in current_targets:
                recipes.setdefault(name, []).append(f"{runner} {rule[2].replace('&&', ' ')}")
    return {
        name: _substitute_variables("\n".join(lines), variables) for name, lines in recipes.items()
    }, parameterized_names


def _substitute_variables(text: str, variables: dict[str, str]) -> str:
    def resolve_variable(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        # An unset $(PYTEST) most likely names the tool.
        return variables.get(name, name.lower().replace("_", "-"))[:500]

    for _ in range(3):
        text = _VARIABLE_PATTERN.sub(resolve_variable, text[:100_000])
    return text
