"""The Go stack pack."""

import re
from collections.abc import Sequence
from posixpath import join, normpath

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.checks import ToolPatterns
from aidokit_stackpacks.ci import select_project_checks
from aidokit_stackpacks.directories import (
    build_validation_commands,
    find_project_directories,
    list_files_under,
    list_self_and_ancestors,
)
from aidokit_stackpacks.manifest_fields import get_value
from aidokit_stackpacks.pack import (
    Pack,
    Trait,
    compute_confidence,
    detect_traits,
    find_existing_names,
)
from aidokit_stackpacks.script_analysis import build_tool_pattern

_TOOL_PATTERNS: ToolPatterns = frozendict(
    {
        "format": build_tool_pattern("gofmt|gofumpt|goimports|golangci-lint fmt"),
        "lint": build_tool_pattern("go vet|golangci-lint run|staticcheck|revive"),
        "test": build_tool_pattern("go test|gotestsum|ginkgo"),
    }
)
_LIBRARIES_BY_TRAIT: frozendict[Trait, str] = frozendict(
    {
        "backend": "gin-gonic/gin labstack/echo gofiber/fiber go-chi/chi gorilla/mux grpc",
        "database": "jackc/pgx lib/pq go-sql-driver/mysql mattn/go-sqlite3 jmoiron/sqlx gorm ent",
    }
)
_GENERATED_FILE_GLOBS = (
    "**/*.pb.go",
    "**/*.pb.gw.go",
    "**/*_gen.go",
    "**/*.gen.go",
    "**/zz_generated*.go",
)
_GOLANGCI_CONFIG_NAMES = ".golangci.yml .golangci.yaml .golangci.toml .golangci.json"
_USE_DIRECTIVE_PATTERN = re.compile(
    r"^[ \t]*(?:use\b[ \t(]*)?([^\s()/](?:(?!//)[^\n()])*)", re.MULTILINE
)
_REQUIRE_DIRECTIVE_PATTERN = re.compile(
    r"^(?:require)?[ \t]+[\w.-]+/(\S+?)(?:/v\d+)? +v\S+ *$", re.MULTILINE
)


def _read_go_mod(ctx: DetectContext, directory: str) -> str:
    return ctx.read_file(join(directory, "go.mod")) or ""


def _select_commands(ctx: DetectContext, directory: str) -> list[str]:
    config_paths = (
        join(ancestor, name)
        for ancestor in list_self_and_ancestors(directory)
        for name in _GOLANGCI_CONFIG_NAMES.split()
    )
    has_autofix = any(get_value(ctx.read_manifest(path), "issues", "fix") for path in config_paths)

    def build_command(launcher: str, command: str) -> str | None:
        # gofmt and similar formatters exit 0 on a badly formatted file.
        is_unsupported = re.match(_TOOL_PATTERNS["format"], command) or (
            has_autofix and "golangci" in command
        )
        return None if is_unsupported else launcher + command

    checks = select_project_checks(ctx, directory, _TOOL_PATTERNS, build_command)
    if any(
        find_existing_names(ctx, ancestor, _GOLANGCI_CONFIG_NAMES)
        for ancestor in list_self_and_ancestors(directory)
    ):
        checks.add_candidate(
            "lint", "golangci-lint run --fix=false" if has_autofix else "golangci-lint run"
        )
    checks.add_candidate("lint", "go vet ./...")
    checks.add_candidate("test", "go test ./...")
    prefix = "GOWORK=off " if _is_excluded_from_workspace(ctx, directory) else ""
    return [prefix + command for command in checks.commands]


def _is_excluded_from_workspace(ctx: DetectContext, directory: str) -> bool:
    """Return whether the nearest go.work omits the module in `directory`.

    Go commands fail in such a module unless `GOWORK=off` is set.
    """
    for ancestor in list_self_and_ancestors(directory):
        if (text := ctx.read_file(join(ancestor, "go.work"))) is not None:
            used_modules = (
                normpath(join(ancestor, path.strip('"` \t')))
                for path in _USE_DIRECTIVE_PATTERN.findall(text)
            )
            return normpath(directory) not in used_modules
    return False


def _parse_module_name(go_mod: str) -> str:
    return "".join(re.findall(r"^module +(\S+)", go_mod, re.MULTILINE)[:1])


class GoPack(Pack):
    """Stack pack for Go modules."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        directories = find_project_directories(ctx, "go.mod")
        dependencies = {
            *_REQUIRE_DIRECTIVE_PATTERN.findall(_read_go_mod(ctx, f)) for f in directories
        }
        manifests = [join(directory, "go.mod") for directory in directories]
        # Hugo sites have a go.mod and no Go.
        has_go_files = any(name.endswith(".go") for name in list_files_under(ctx, ""))
        return compute_confidence(
            ctx,
            manifests,
            (".go",),
            is_distributable=has_go_files,
            traits=detect_traits(dependencies, _LIBRARIES_BY_TRAIT),
        )

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        # `./...` stops at the next go.mod, so each module needs separate commands.
        modules = {
            directory: _read_go_mod(ctx, directory)
            for directory in find_project_directories(ctx, "go.mod")
        }
        directories_by_module = {
            _parse_module_name(text): directory for directory, text in modules.items()
        }
        commands = []
        for directory, text in modules.items():
            dependency_globs = [
                join(directories_by_module[word], "**")
                for word in text.split()
                if word in directories_by_module
            ]
            commands += build_validation_commands(
                directory, _select_commands(ctx, directory), dependency_globs
            )
        return commands

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        vendored_modules = [
            directory
            for directory in find_project_directories(ctx, "go.mod")
            if find_existing_names(ctx, directory, "vendor/modules.txt")
        ]
        return StackPaths(
            lock_files={"go.sum": ("go.mod",), "go.work.sum": ("go.work", "go.mod")},
            generated=(
                *_GENERATED_FILE_GLOBS,
                *(join(directory, "vendor/**") for directory in vendored_modules),
            ),
        )


pack = GoPack()
