"""Find the tasks that a Python project defines for hatch, pdm, poe, nox and tox."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from aidokit_stackpacks.checks import Task, expand_task, is_check_name
from aidokit_stackpacks.manifest_fields import get_strings, get_table, get_value
from aidokit_stackpacks.python.project import Project
from aidokit_stackpacks.script_analysis import split_commands
from aidokit_stackpacks.task_runners import expand_shell_scripts


def find_script_tasks(project: Project) -> Iterator[Task]:
    """Yield the check tasks that `project` defines for pdm, poe and hatch."""
    yield from _build_script_tasks(
        project, "pdm run ", get_table(project.get_tool_settings("pdm", "scripts"))
    )
    yield from _build_script_tasks(
        project,
        project.build_run_command("poe") + " ",
        get_table(project.get_tool_settings("poe", "tasks")),
    )
    envs = get_table(project.read_manifest("hatch.toml"), "envs") or get_table(
        project.get_tool_settings("hatch", "envs")
    )
    for env in sorted(envs, key=lambda name: name != "default"):
        scripts = get_table(envs[env], "scripts")
        if env == "default":
            yield from _build_script_tasks(project, "hatch run ", scripts)
        elif is_check_name(env):
            # In `hatch run types:check`, the environment name identifies the kind of check.
            for task in _build_script_tasks(
                project, f"hatch run {env}:", scripts, extra_names=("run", "all")
            ):
                yield task
                yield Task(env, task.command, task.steps)
    if "hatch-test" in envs:
        yield Task("test", "hatch test", ("pytest",))
    if "hatch-static-analysis" in envs:
        yield Task("lint", "hatch fmt --check", ("ruff check --no-fix", "ruff format --check"))


def find_session_tasks(project: Project) -> Iterator[Task]:
    """Yield the check tasks among the nox sessions and tox environments of `project`."""
    yield from _find_nox_tasks(project)
    for env, commands in _read_tox_environments(project).items():
        if is_check_name(env) or env == "py":
            steps = expand_shell_scripts(project.ctx, project.directory, split_commands(commands))
            yield Task(
                "test" if env == "py" else env, project.build_run_command(f"tox -e {env}"), steps
            )


def _build_script_tasks(
    project: Project, prefix: str, scripts: dict[str, Any], extra_names: tuple[str, ...] = ()
) -> Iterator[Task]:
    """Yield a task, run as `prefix` + name, for each check and `extra_names` entry in `scripts`."""

    def get_body(name: str) -> str:
        hooks = (scripts.get(key) for key in (f"pre_{name}", name, f"post_{name}"))
        return "\n".join(_extract_script_text(script) for script in hooks)

    def find_callees(step: str) -> list[str]:
        first_word = re.sub(r"^(?:pdm run|pdm|hatch run|poe) ", "", step).split()[0]
        return [first_word] if first_word in scripts else []

    for name in scripts:
        if is_check_name(name) or name in extra_names:
            steps = [
                step
                for step in expand_task(name, get_body, find_callees)
                if step not in scripts or step == get_body(step).strip()
            ]
            yield Task(
                name, prefix + name, expand_shell_scripts(project.ctx, project.directory, steps)
            )


def _extract_script_text(script: object) -> str:
    if isinstance(script, list):
        return "\n".join(map(_extract_script_text, script))
    if isinstance(script, dict):
        nested_scripts = (
            script.get(key) for key in ("shell", "composite", "sequence", "ref", "deps")
        )
        return "\n".join(
            [" ".join(get_strings(script, "cmd")), *map(_extract_script_text, nested_scripts)]
        )
    # hatch writes default arguments as {args:--fix}.
    return re.sub(r"\{args:([^{}]*)\}", r"\1", script) if isinstance(script, str) else ""


def _read_tox_environments(project: Project) -> dict[str, str]:
    """Return the commands of each tox environment of `project`, by name.

    The base environment is named `py`, which selects the current interpreter.
    """
    ini_commands = {
        name.partition(":")[2] or "py": section.get("commands", "")
        for name, section in project.read_manifest("tox.ini").items()
        if name.partition(":")[0] == "testenv"
    }
    config = project.read_manifest("tox.toml") or get_table(project.get_tool_settings("tox"))
    envs = {"py": config.get("env_run_base"), **get_table(config, "env")}
    toml_commands = {
        name: "\n".join(" ".join(get_strings(command)) for command in commands)
        for name, env in envs.items()
        if isinstance(commands := get_value(env, "commands"), list)
    }
    return {
        name: re.sub(r"\{posargs:([^{}]*)\}", r"\1", commands)
        for name, commands in (ini_commands or toml_commands).items()
    }


def _find_nox_tasks(project: Project) -> Iterator[Task]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(project.read_text("noxfile.py"))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}

    def get_body(name: str) -> str:
        lines = []
        for call in (node for node in ast.walk(functions[name]) if isinstance(node, ast.Call)):
            if isinstance(call.func, ast.Name) and call.func.id in functions:
                lines.append(f"call {call.func.id}")
            elif isinstance(call.func, ast.Attribute) and call.func.attr in ("run", "notify"):
                words = " ".join([*_find_string_literals(arg) for arg in call.args])
                lines.append(f"call {words}" if call.func.attr == "notify" else words)
        # Flags often reach `run` through a variable.
        flags = [
            word for word in _find_string_literals(functions[name]) if word.startswith("--fix")
        ]
        return "\n".join([*lines, *(f"with {flag}" for flag in flags)])

    def find_callees(step: str) -> list[str]:
        return [name] if (name := step.removeprefix("call ")) != step and name in functions else []

    for function in functions.values():
        name = _get_session_name(function)
        if name and is_check_name(name):
            steps = [
                step
                for step in expand_task(function.name, get_body, find_callees)
                if not step.startswith("call ")
            ]
            yield Task(name, project.build_run_command(f"nox -s {name}"), tuple(steps))


def _get_session_name(function: ast.FunctionDef) -> str | None:
    for decorator in function.decorator_list:
        call = decorator if isinstance(decorator, ast.Call) else None
        target = call.func if call else decorator
        if getattr(target, "attr", getattr(target, "id", "")) == "session":
            names = (k.value for k in (call.keywords if call else []) if k.arg == "name")
            return next(("".join(_find_string_literals(name)) for name in names), function.name)
    return None


def _find_string_literals(node: ast.AST) -> list[str]:
    return [n.value for n in ast.walk(node) if isinstance(n, ast.Constant) and type(n.value) is str]
