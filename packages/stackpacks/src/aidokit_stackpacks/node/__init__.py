"""Provide the detection logic that the node-ts, node-js and react packs share."""

from collections.abc import Sequence

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.node import validation
from aidokit_stackpacks.node.package import (
    COMPONENT_SUFFIXES,
    JAVASCRIPT_SUFFIXES,
    MANAGERS_BY_LOCK_FILE,
    TYPESCRIPT_SUFFIXES,
    Package,
    find_projects,
)
from aidokit_stackpacks.pack import Pack, Trait, compute_confidence, detect_traits

_LIBRARIES_BY_TRAIT: frozendict[Trait, str] = frozendict(
    {
        "frontend": "react-dom next vue nuxt svelte solid-js preact lit @angular/core",
        "backend": "express fastify koa hono @nestjs/core @hapi/hapi @apollo/server",
        "database": "pg postgres mysql2 mongodb mongoose @prisma/client drizzle-orm typeorm knex "
        "sequelize better-sqlite3",
    }
)


def compute_package_confidence(ctx: DetectContext, packages: Sequence[Package]) -> DetectResult:
    """Compute the detection result for `packages`, with traits from their dependencies."""
    # Ignore a library's dev dependencies, which often include a server or framework for tests.
    dependencies = {
        name
        for package in packages
        for member in (package, *package.workspace_members)
        if member.directory in ctx.tree
        for name in member.dependencies
        if member.manifest.get("private") or name not in member.dev_dependencies
    }
    return compute_confidence(
        ctx,
        [package.manifest_path for package in packages],
        TYPESCRIPT_SUFFIXES + JAVASCRIPT_SUFFIXES + COMPONENT_SUFFIXES,
        is_distributable=any(package.is_distributable for package in packages),
        traits=detect_traits(dependencies, _LIBRARIES_BY_TRAIT),
    )


class NodePack(Pack):
    """Base class of the Node.js packs, which match the projects with the same `is_typescript`."""

    is_typescript: bool

    def _find_matching_projects(self, ctx: DetectContext) -> list[Package]:
        return [
            project for project in find_projects(ctx) if project.is_typescript == self.is_typescript
        ]

    def detect(self, ctx: DetectContext) -> DetectResult:
        return compute_package_confidence(ctx, self._find_matching_projects(ctx))

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        # If no project matches, the user selected this pack manually, so use every project.
        projects = self._find_matching_projects(ctx) or find_projects(ctx)
        return [*validation.build_project_commands(project) for project in projects]

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        lock_files: dict[str, tuple[str, ...]] = dict.fromkeys(
            MANAGERS_BY_LOCK_FILE, ("package.json",)
        )
        lock_files["pnpm-lock.yaml"] += ("pnpm-workspace.yaml",)
        return StackPaths(
            lock_files=lock_files,
            generated=(
                "**/*.gen.ts",
                "**/*.generated.ts",
                "**/__generated__/**",
                "**/next-env.d.ts",
            ),
            ignore_files=(".prettierignore",) if _uses_prettier(Package(ctx, "")) else (),
        )


def _uses_prettier(root: Package) -> bool:
    return (
        bool({"prettier", "oxfmt"} & {*root.dependencies, *root.manifest})
        or any("prettier" in script for script in root.scripts.values())
        or any(n.startswith((".prettier", "prettier.config.")) for n in root.ctx.tree.get("", ()))
    )
