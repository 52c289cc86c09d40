"""Select the validation commands for one Python project."""

import re
from collections.abc import Iterable
from functools import partial
from posixpath import join, relpath

from aidokit_stackpacks.checks import CheckKind, CheckSelector, Task, ToolPatterns
from aidokit_stackpacks.ci import find_ci_tasks
from aidokit_stackpacks.directories import is_within, list_files_under
from aidokit_stackpacks.manifest_fields import get_table
from aidokit_stackpacks.python.project import MANIFEST_NAMES, Project
from aidokit_stackpacks.python.runners import find_script_tasks, find_session_tasks
from aidokit_stackpacks.script_analysis import build_tool_pattern
from aidokit_stackpacks.task_runners import find_runner_tasks

_RUFF_CHECK_PATTERN = build_tool_pattern("ruff") + "(?! format)"
_TOOL_PATTERNS: ToolPatterns = frozendict(
    {
        "format": build_tool_pattern("black|ruff format|yapf"),
        "lint": _RUFF_CHECK_PATTERN
        + "|"
        + build_tool_pattern("flake8|pylint|pyflakes|pycodestyle"),
        "types": build_tool_pattern("mypy|pyright|basedpyright|ty check|pyrefly check"),
        "test": build_tool_pattern(
            r"pytest|py\.test|unittest|manage\.py test|django test|stestr|nose2"
        ),
    }
)


def select_checks(project: Project, covered_kinds: Iterable[CheckKind] = ()) -> CheckSelector:
    """Select the checks of `project` for the kinds that are not in `covered_kinds`."""
    checks = CheckSelector(_TOOL_PATTERNS, covered_kinds)
    tasks = [
        *find_runner_tasks(project.ctx, project.directory, project.build_run_command),
        *find_script_tasks(project),
    ]
    sessions = _exclude_ruff_autofix_tasks(project, find_session_tasks(project))
    if project.has_any_path(" ".join(MANIFEST_NAMES)):
        build_command = partial(_build_local_command, project)
        ci_tasks = find_ci_tasks(
            project.ctx, project.directory, _TOOL_PATTERNS, [*tasks, *sessions], build_command
        )
        checks.add_ci_candidates(_exclude_ruff_autofix_tasks(project, ci_tasks))
    checks.add_task_candidates(_exclude_ruff_autofix_tasks(project, tasks))
    # A managed environment already contains its tools; nox and tox would build another.
    if project.package_manager:
        _add_tool_candidates(project, checks, allowed_tools=project.dependencies)
    checks.add_task_candidates(sessions)
    _add_tool_candidates(project, checks)
    return checks


def _build_local_command(project: Project, launcher: str, command: str) -> str | None:
    """Return the CI `command` as run in the environment of `project`, or None if unavailable.

    CI installs its tools in a previous step, so locally that environment must supply them.
    """
    tool = command.split()[0]
    if tool == "manage.py":
        return project.build_run_command(f"python {command}")
    if tool in ("unittest", "django"):
        return project.build_run_command(f"python -m {command}")
    if project.package_manager == "uv" and re.match(r"uv run .*--(?:all-|extra|group)", launcher):
        is_lock_preserved = re.search(
            "--(?:frozen|locked)", launcher
        ) or not project.workspace.has_any_path("uv.lock")
        return (
            launcher if is_lock_preserved else launcher.replace("run", "run --frozen", 1)
        ) + command
    if not project.uses_tool(tool) and project.package_manager not in (None, "uv"):
        return None
    # `python -m pytest` also puts the current directory on the import path.
    return project.build_run_command(f"python -m {command}" if "-m " in launcher else command)


def _is_ruff_autofix_enabled(project: Project) -> bool:
    return bool(project.ruff_settings.get("fix") or project.ruff_settings.get("fix-only"))


def _exclude_ruff_autofix_tasks(project: Project, tasks: Iterable[Task]) -> list[Task]:
    """Return `tasks` without those in which ruff would modify files.

    With `fix = true` in the settings of `project`, a plain `ruff check` applies fixes.
    """
    fixing_pattern = re.compile(_RUFF_CHECK_PATTERN + "(?!.*(?:--no-fix|--diff))")
    has_autofix = _is_ruff_autofix_enabled(project)
    return [
        task for task in tasks if not (has_autofix and any(map(fixing_pattern.search, task.steps)))
    ]


def _add_tool_candidates(
    project: Project, checks: CheckSelector, allowed_tools: set[str] | None = None
) -> None:
    """Add to `checks` a direct invocation of each tool that `project` uses.

    If `allowed_tools` is given, exactly the tools in it count as used.
    """

    def uses_tool(name: str) -> bool:
        return project.uses_tool(name) if allowed_tools is None else name in allowed_tools

    # Many projects lint with ruff and format with something else, or with nothing.
    formatter = "ruff format" if _uses_ruff_formatter(project) else "black"
    if uses_tool(formatter.split()[0]):
        checks.add_candidate("format", project.build_run_command(f"{formatter} --check ."))
    if uses_tool("ruff"):
        no_fix_flag = " --no-fix" if _is_ruff_autofix_enabled(project) else ""
        checks.add_candidate("lint", project.build_run_command(f"ruff check{no_fix_flag} ."))
    elif uses_tool("flake8"):
        checks.add_candidate("lint", project.build_run_command("flake8"))
    for name, command in [
        ("mypy", f"mypy {_select_mypy_target(project)}".strip()),
        ("basedpyright", "basedpyright"),
        ("pyright", "pyright"),
        ("ty", "ty check"),
    ]:
        if uses_tool(name):
            checks.add_candidate("types", project.build_run_command(command))
    # pytest exits 5 when it finds no test.
    names = list_files_under(project.ctx, project.directory)
    if any(re.fullmatch(r"test.*\.py|.*_test\.py", name) for name in names):
        if uses_tool("pytest"):
            checks.add_candidate("test", project.build_run_command("pytest"))
        elif allowed_tools is None:
            _add_default_test_candidates(project, checks)


def _add_default_test_candidates(project: Project, checks: CheckSelector) -> None:
    if project.has_any_path("manage.py"):
        checks.add_candidate("test", project.build_run_command("python manage.py test"))
        return
    for directory in ("tests", "test", ""):
        names = project.ctx.tree.get(join(project.directory, directory).rstrip("/"), ())
        test_files = [name for name in names if re.fullmatch(r"test.*\.py", name)]
        text = "".join(project.read_text(join(directory, name)) for name in test_files[:10])
        if re.search(r"^(?:import|from) pytest\b", text, re.MULTILINE):
            checks.add_candidate("test", project.build_run_command("pytest"))
        elif "TestCase" in text:
            discover_arguments = (
                f" discover -s {directory}" if directory and "__init__.py" not in names else ""
            )
            checks.add_candidate(
                "test", project.build_run_command(f"python -m unittest{discover_arguments}")
            )


def _uses_ruff_formatter(project: Project) -> bool:
    ctx = project.ctx
    names = ["pyproject.toml", "Makefile", "justfile", "tox.ini", "noxfile.py", "CONTRIBUTING.md"]
    paths = [".pre-commit-config.yaml", *(join(project.directory, name) for name in names)]
    for directory in (".github/workflows", join(project.directory, "scripts")):
        paths += (join(directory, name) for name in ctx.list_files(directory)[:50])
    return "format" in project.ruff_settings or any(
        re.search(r"ruff\W{1,4}format", ctx.read_file(path) or "") for path in paths
    )


def _select_mypy_target(project: Project) -> str:
    settings = get_table(project.get_tool_settings("mypy"))
    for name in ("setup.cfg", "mypy.ini"):
        settings = get_table(project.read_manifest(name), "mypy") or settings
    if {"files", "packages", "modules"} & settings.keys():
        return ""
    if project.has_any_path("src"):
        return "src"
    packages = [
        name
        for directory in project.ctx.folders_with("__init__.py")
        if (name := directory.removeprefix(join(project.directory, ""))).isidentifier()
        and directory == join(project.directory, name)
        and name not in ("test", "tests", "testing", "scripts", "benchmarks")
    ]
    sources = [
        path
        for directory in project.ctx.folders_with("pyproject.toml")
        if is_within(directory, project.directory) and join(directory, "src") in project.ctx.tree
        if re.fullmatch(
            r"\w[\w/-]*", path := relpath(join(directory, "src"), project.directory or ".")
        )
    ]
    return " ".join(packages or sources) or "."
