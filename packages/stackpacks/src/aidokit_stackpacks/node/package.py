"""Read a package.json's dependencies, workspace members and package manager."""

import re
from dataclasses import dataclass
from functools import cached_property
from posixpath import join
from typing import Any

from aidokit_core.contract import DetectContext
from aidokit_stackpacks.directories import (
    find_project_directories,
    list_files_under,
    list_self_and_ancestors,
)
from aidokit_stackpacks.manifest_fields import get_strings, get_table
from aidokit_stackpacks.pack import find_existing_names

MANAGERS_BY_LOCK_FILE = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
TYPESCRIPT_SUFFIXES = (".ts", ".tsx", ".mts", ".cts")
JAVASCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs")
COMPONENT_SUFFIXES = (".vue", ".svelte")
_DECLARATION_FILE_PATTERN = re.compile(r"[.-]d\.[cm]?ts$")


@dataclass(frozen=True)
class Package:
    """The Node.js package in `directory`, which is relative to the project root."""

    ctx: DetectContext
    directory: str

    @property
    def manifest_path(self) -> str:
        return join(self.directory, "package.json")

    @property
    def manifest(self) -> dict[str, Any]:
        return self.ctx.read_manifest(self.manifest_path)

    @cached_property
    def scripts(self) -> dict[str, str]:
        return {k: v for k, v in get_table(self.manifest, "scripts").items() if isinstance(v, str)}

    @cached_property
    def dependencies(self) -> set[str]:
        keys = ("dependencies", "devDependencies", "peerDependencies")
        return {*get_table(self.manifest, key) for key in keys}

    @property
    def dev_dependencies(self) -> set[str]:
        """The dependencies that only development needs."""
        runtime_dependencies = get_table(self.manifest, "dependencies") | get_table(
            self.manifest, "peerDependencies"
        )
        return self.dependencies - runtime_dependencies.keys()

    @property
    def is_distributable(self) -> bool:
        """Whether the package is a library or an application, not only a list of tools."""
        # `npm init` writes "main" whether or not there is such a file.
        main_paths = (join(self.directory, path) for path in get_strings(self.manifest, "main"))
        return bool(
            {"exports", "bin", "module", "files"} & self.manifest.keys()
            or {"start", "dev", "build"} & self.scripts.keys()
            or any(map(self.ctx.file_exists, main_paths))
            or self.workspace_members
        )

    @cached_property
    def workspace_members(self) -> list[Package]:
        globs = [
            *get_strings(self.manifest, "workspaces"),
            *get_strings(self.manifest, "workspaces", "packages"),
            *get_strings(
                self.ctx.read_manifest(join(self.directory, "pnpm-workspace.yaml")), "packages"
            ),
            *get_strings(self.ctx.read_manifest(join(self.directory, "lerna.json")), "packages"),
        ]
        directories = self.ctx.workspace_members(self.directory, globs, "package.json")
        return [Package(self.ctx, directory) for directory in directories]

    @cached_property
    def package_manager(self) -> str:
        """The package manager that the nearest manifest or lock file indicates, or else npm."""
        for directory in list_self_and_ancestors(self.directory):
            manifest = self.ctx.read_manifest(join(directory, "package.json"))
            candidates = [
                name.partition("@")[0] for name in get_strings(manifest, "packageManager")
            ]
            candidates += get_strings(manifest, "devEngines", "packageManager", "name")
            candidates += [
                MANAGERS_BY_LOCK_FILE[lock]
                for lock in find_existing_names(
                    self.ctx, directory, " ".join(MANAGERS_BY_LOCK_FILE)
                )
            ]
            candidates += [
                "pnpm" for _ in find_existing_names(self.ctx, directory, "pnpm-workspace.yaml")
            ]
            if manager := next(
                (name for name in candidates if name in MANAGERS_BY_LOCK_FILE.values()), None
            ):
                return manager
        return "npm"

    @cached_property
    def is_typescript(self) -> bool:
        """Whether the package's source files are TypeScript.

        False for JavaScript that only includes type declarations or is only checked by tsc.
        """
        names = list_files_under(self.ctx, self.directory)
        if not any(name.startswith("tsconfig") and name.endswith(".json") for name in names):
            return False
        source_names = [
            name for name in names if ".config." not in name and not name.startswith(".")
        ]
        typescript_count = sum(
            name.endswith(TYPESCRIPT_SUFFIXES) and not _DECLARATION_FILE_PATTERN.search(name)
            for name in source_names
        )
        javascript_count = sum(name.endswith(JAVASCRIPT_SUFFIXES) for name in source_names)
        return 4 * typescript_count >= javascript_count


def find_packages(ctx: DetectContext) -> list[Package]:
    """Return a `Package` for each project directory in `ctx` that has a package.json."""
    return [Package(ctx, directory) for directory in find_project_directories(ctx, "package.json")]


def find_projects(ctx: DetectContext) -> list[Package]:
    """Return the standalone packages and the workspace roots in `ctx`."""
    projects: list[Package] = []
    member_directories: set[str] = set()
    for package in find_packages(ctx):
        if package.directory not in member_directories:
            projects.append(package)
        member_directories.update(member.directory for member in package.workspace_members)
    return projects
