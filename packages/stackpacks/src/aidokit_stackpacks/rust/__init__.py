"""The Rust stack pack."""

import re
from collections.abc import Sequence
from posixpath import join

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.checks import ToolPatterns
from aidokit_stackpacks.ci import select_project_checks
from aidokit_stackpacks.directories import (
    build_validation_commands,
    find_project_directories,
    is_within,
    list_self_and_ancestors,
)
from aidokit_stackpacks.manifest_fields import get_strings, get_table, get_value
from aidokit_stackpacks.pack import (
    Pack,
    Trait,
    compute_confidence,
    detect_traits,
    find_existing_names,
)

_CARGO_PATTERN = r"\bcargo(?: \+\S+)? "
_TOOL_PATTERNS: ToolPatterns = frozendict(
    {
        "format": _CARGO_PATTERN + r"fmt\b",
        "lint": _CARGO_PATTERN + r"clippy\b",
        "test": _CARGO_PATTERN + r"(?:test|nextest run)\b",
    }
)
_LIBRARIES_BY_TRAIT: frozendict[Trait, str] = frozendict(
    {
        "frontend": "yew leptos dioxus",
        "backend": "axum actix-web rocket warp poem tonic",
        "database": "sqlx diesel sea-orm rusqlite tokio-postgres mongodb",
    }
)


def _find_cargo_roots(ctx: DetectContext) -> list[str]:
    """Return the directories of the crates and workspaces that no enclosing workspace includes."""

    def is_workspace_root(directory: str) -> bool:
        return "workspace" in ctx.read_manifest(join(directory, "Cargo.toml"))

    def is_excluded_by(ancestor: str, directory: str) -> bool:
        paths = get_strings(ctx.read_manifest(join(ancestor, "Cargo.toml")), "workspace", "exclude")
        return any(is_within(directory, join(ancestor, path).rstrip("/")) for path in paths)

    return [
        directory
        for directory in find_project_directories(ctx, "Cargo.toml")
        if is_workspace_root(directory)
        or not any(
            is_workspace_root(ancestor) and not is_excluded_by(ancestor, directory)
            for ancestor in list_self_and_ancestors(directory)[1:]
        )
    ]


def _read_automation_files(ctx: DetectContext) -> str:
    """Return the text of the CI, hook and task files, which shows the optional tools in use."""
    paths = [".gitlab-ci.yml", ".pre-commit-config.yaml", "Makefile", "justfile", "Justfile"]
    paths += [f".github/workflows/{name}" for name in ctx.list_files(".github/workflows")[:50]]
    return "\n".join(ctx.read_file(path) or "" for path in paths)


def _select_commands(ctx: DetectContext, directory: str, automation_text: str) -> list[str]:
    manifest = ctx.read_manifest(join(directory, "Cargo.toml"))
    workspace_flag = (
        " --workspace" if "workspace" in manifest and not _has_default_members(manifest) else ""
    )

    def build_command(launcher: str, command: str) -> str | None:
        # CI may test a workspace's other crates in separate steps.
        omits_members = workspace_flag and not re.search(r" --(?:workspace|all)(?!\S)", command)
        if omits_members and re.match(_TOOL_PATTERNS["test"], command):
            return re.sub(_TOOL_PATTERNS["test"], r"\g<0> --workspace", command, count=1)
        return command

    checks = select_project_checks(ctx, directory, _TOOL_PATTERNS, build_command)
    formatter_match = re.search(_TOOL_PATTERNS["format"] + "|rustfmt", automation_text)
    nightly_match = re.search(r"cargo \+nightly\S* fmt", automation_text)
    if not nightly_match and (
        formatter_match or find_existing_names(ctx, directory, "rustfmt.toml .rustfmt.toml")
    ):
        checks.add_candidate("format", "cargo fmt --all --check")
    clippy_lints = get_value(manifest, "lints", "clippy") or get_value(
        manifest, "workspace", "lints", "clippy"
    )
    if (
        clippy_lints
        or "clippy" in automation_text
        or find_existing_names(ctx, directory, "clippy.toml .clippy.toml")
    ):
        denies_warnings = re.search(r"(?:-D|--deny)[ =]?warnings", automation_text)
        checks.add_candidate(
            "lint", f"cargo clippy{workspace_flag}{' -- -D warnings' if denies_warnings else ''}"
        )
    checks.add_candidate("test", f"cargo test{workspace_flag}")
    return checks.commands


def _has_default_members(manifest: object) -> bool:
    return "default-members" in get_table(manifest, "workspace")


class RustPack(Pack):
    """Stack pack for Cargo crates and workspaces."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        manifests = [
            join(directory, "Cargo.toml")
            for directory in find_project_directories(ctx, "Cargo.toml")
        ]
        dependencies = {*get_table(ctx.read_manifest(path), "dependencies") for path in manifests}
        return compute_confidence(
            ctx,
            manifests,
            (".rs",),
            is_distributable=True,
            traits=detect_traits(dependencies, _LIBRARIES_BY_TRAIT),
        )

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        automation_text = _read_automation_files(ctx)
        return [
            *build_validation_commands(directory, _select_commands(ctx, directory, automation_text))
            for directory in _find_cargo_roots(ctx)
        ]

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        return StackPaths(lock_files={"Cargo.lock": ("Cargo.toml",)})


pack = RustPack()
