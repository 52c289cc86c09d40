"""The .NET stack pack."""

import re
from collections.abc import Sequence
from posixpath import basename, dirname, join

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.checks import ToolPatterns
from aidokit_stackpacks.ci import select_project_checks
from aidokit_stackpacks.directories import (
    build_validation_commands,
    filter_outermost,
    find_project_directories,
    is_within,
)
from aidokit_stackpacks.pack import Pack, Trait, compute_confidence, detect_traits
from aidokit_stackpacks.script_analysis import build_tool_pattern

_PROJECT_SUFFIXES = (".csproj", ".fsproj", ".vbproj")
_SOLUTION_SUFFIXES = (".sln", ".slnx")
_TOOL_PATTERNS: ToolPatterns = frozendict(
    {
        "format": build_tool_pattern("dotnet (?:format|csharpier)"),
        "build": build_tool_pattern("dotnet build"),
        "test": build_tool_pattern("dotnet test"),
    }
)
_LIBRARIES_BY_TRAIT: frozendict[Trait, str] = frozendict(
    {
        "frontend": "Microsoft.NET.Sdk.BlazorWebAssembly",
        "backend": "Microsoft.NET.Sdk.Web",
        "database": "Microsoft.EntityFrameworkCore Microsoft.EntityFrameworkCore.SqlServer Dapper "
        "Microsoft.EntityFrameworkCore.Sqlite Npgsql Npgsql.EntityFrameworkCore.PostgreSQL",
    }
)
_TEST_PROJECT_PATTERN = re.compile(
    r'Tests?\.\w+proj$|"(?:Microsoft\.NET\.Test\.Sdk|xunit|nunit|MSTest|TUnit)\b'
)


def _find_files(ctx: DetectContext, suffixes: tuple[str, ...]) -> list[str]:
    return [
        join(f, name) for f, names in ctx.tree.items() for name in names if name.endswith(suffixes)
    ]


def _is_test_project(ctx: DetectContext, project: str) -> bool:
    return bool(
        _TEST_PROJECT_PATTERN.search(project)
        or _TEST_PROJECT_PATTERN.search(ctx.read_file(project) or "")
    )


def _select_commands(ctx: DetectContext, directory: str, has_tests: bool) -> list[str]:
    checks = select_project_checks(ctx, directory, _TOOL_PATTERNS)
    # With several files, dotnet needs an explicit target. Prefer a solution, then a short name.
    names = [
        name
        for name in ctx.tree[directory]
        if name.endswith(_SOLUTION_SUFFIXES + _PROJECT_SUFFIXES)
    ]
    main_file = min(names, key=lambda name: (name.endswith(_PROJECT_SUFFIXES), len(name)))
    if len(names) == 1 or re.fullmatch(r"\w[\w. -]*", main_file):
        target = (
            "" if len(names) == 1 else f' "{main_file}"' if " " in main_file else f" {main_file}"
        )
        checks.add_candidate("build", f"dotnet build{target}")
        if has_tests:
            checks.add_candidate("test", f"dotnet test{target}")
    return checks.commands


class DotnetPack(Pack):
    """Stack pack for .NET solutions and projects."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        suffixes = _SOLUTION_SUFFIXES + _PROJECT_SUFFIXES
        directories = set(find_project_directories(ctx, suffixes=suffixes))
        manifests = [path for path in _find_files(ctx, suffixes) if dirname(path) in directories]
        words = {*re.findall(r"[\w.]+", ctx.read_file(path) or "") for path in manifests}
        # C++ has solutions too.
        has_projects = bool(_find_files(ctx, _PROJECT_SUFFIXES))
        traits = detect_traits(words, _LIBRARIES_BY_TRAIT)
        return compute_confidence(
            ctx, manifests, (".cs", ".fs", ".vb"), is_distributable=has_projects, traits=traits
        )

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        projects = _find_files(ctx, _PROJECT_SUFFIXES)
        test_directories = {dirname(path) for path in projects if _is_test_project(ctx, path)}
        solutions = filter_outermost(find_project_directories(ctx, suffixes=_SOLUTION_SUFFIXES))
        # A solution may list a project outside its directory, and a project may reference one.
        external_directories = [
            d for d in map(dirname, projects) if not any(is_within(d, s) for s in solutions)
        ]
        shared_globs = [
            *(join(directory, "**") for directory in external_directories),
            "*.props",
            "global.json",
        ]
        commands = []
        for directory in solutions or sorted(
            {*find_project_directories(ctx, suffixes=_PROJECT_SUFFIXES), *test_directories}
        ):
            has_solution_tests = solutions and any(
                is_within(d, directory) or d in external_directories for d in test_directories
            )
            commands += build_validation_commands(
                directory,
                _select_commands(
                    ctx, directory, directory in test_directories or bool(has_solution_tests)
                ),
                shared_globs,
            )
        return commands

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        projects = sorted(set(map(basename, _find_files(ctx, _PROJECT_SUFFIXES))))
        return StackPaths(
            lock_files={
                "packages.lock.json": ("Directory.Packages.props", *projects),
                "paket.lock": ("paket.dependencies",),
            },
            generated=("**/*.g.cs", "**/*.Designer.cs", "**/Migrations/*ModelSnapshot.cs"),
        )


pack = DotnetPack()
