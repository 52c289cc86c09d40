"""The Python stack pack."""

from collections.abc import Sequence
from posixpath import join

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.directories import (
    build_validation_commands,
    find_project_directories,
    list_source_files,
)
from aidokit_stackpacks.pack import (
    Pack,
    Trait,
    compute_confidence,
    detect_traits,
    find_existing_names,
)
from aidokit_stackpacks.python import validation
from aidokit_stackpacks.python.project import MANIFEST_NAMES, Project

_LIBRARIES_BY_TRAIT: frozendict[Trait, str] = frozendict(
    {
        "backend": "django flask fastapi starlette litestar sanic quart tornado falcon pyramid",
        "database": "sqlalchemy sqlmodel alembic psycopg psycopg2 psycopg2-binary asyncpg pymongo "
        "peewee tortoise-orm mysqlclient pymysql",
    }
)


def _find_projects(ctx: DetectContext) -> list[Project]:
    return [Project(ctx, directory) for directory in find_project_directories(ctx, *MANIFEST_NAMES)]


class PythonPack(Pack):
    """Stack pack for Python projects and uv workspaces."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        projects = _find_projects(ctx)
        manifests = [
            join(
                project.directory,
                next(n for n in MANIFEST_NAMES if n in ctx.tree[project.directory]),
            )
            for project in projects
        ] or find_existing_names(ctx, "", ".python-version")
        sources = list_source_files(ctx)
        if not manifests and 2 * sum(name.endswith(".py") for name in sources) > len(sources):
            return DetectResult(matched=True, confidence="medium", reason="mostly .py files")
        dependencies = {*project.runtime_dependencies for project in projects}
        is_distributable = any(project.is_distributable for project in projects)
        return compute_confidence(
            ctx,
            manifests,
            (".py",),
            is_distributable=is_distributable,
            traits=detect_traits(dependencies, _LIBRARIES_BY_TRAIT),
        )

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        root_checks = validation.select_checks(Project(ctx, ""))
        commands = build_validation_commands("", root_checks.commands)
        for project in _find_projects(ctx):
            # Tools run at the root cover every directory, except one with a separate environment.
            is_member = project.workspace is not project
            has_separate_env = project.package_manager and not is_member
            if project.directory:
                checks = validation.select_checks(
                    project, () if has_separate_env else root_checks.covered_kinds
                )
                lock_paths = [join(project.workspace.directory, "uv.lock")] if is_member else []
                commands += build_validation_commands(
                    project.directory, checks.commands, lock_paths
                )
        return commands

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        lock_files = dict.fromkeys(
            ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"), ("pyproject.toml",)
        )
        compiled_requirements = {"requirements.txt": ("requirements.in",)}
        return StackPaths(
            lock_files={**lock_files, "Pipfile.lock": ("Pipfile",), **compiled_requirements},
            generated=("**/*_pb2.py", "**/*_pb2.pyi", "**/*_pb2_grpc.py"),
        )


pack = PythonPack()
