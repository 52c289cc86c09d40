"""Read a Python project's dependencies and tools, and build the commands that run them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from posixpath import join
from typing import Any

from aidokit_core.contract import DetectContext
from aidokit_stackpacks.directories import list_self_and_ancestors
from aidokit_stackpacks.manifest_fields import get_list, get_strings, get_table, get_value
from aidokit_stackpacks.pack import find_existing_names

MANIFEST_NAMES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt")
LOCK_FILES_BY_MANAGER = {
    "uv": "uv.lock",
    "poetry": "poetry.lock",
    "pdm": "pdm.lock",
    "pipenv": "Pipfile.lock",
}
_CONFIG_FILES_BY_TOOL = frozendict(
    ruff="ruff.toml .ruff.toml",
    mypy="mypy.ini .mypy.ini",
    pyright="pyrightconfig.json",
    pytest="pytest.ini pytest.toml conftest.py tests/conftest.py",
    flake8=".flake8",
    ty="ty.toml",
)


def _parse_requirement_names(requirements: Iterable[str]) -> set[str]:
    matches = (re.match(r"\s*([A-Za-z0-9][\w.-]*)", line) for line in requirements)
    names = {re.sub(r"[_.]", "-", match[1].lower()) for match in matches if match}
    # pytest plugins depend on pytest.
    return names | {"pytest"} if any(name.startswith("pytest-") for name in names) else names


@dataclass(frozen=True)
class Project:
    """The Python project in `directory`, which is relative to the repository root."""

    ctx: DetectContext
    directory: str

    def read_manifest(self, name: str) -> dict[str, Any]:
        return self.ctx.read_manifest(join(self.directory, name))

    def read_text(self, name: str) -> str:
        return self.ctx.read_file(join(self.directory, name)) or ""

    def has_any_path(self, names: str) -> bool:
        """Return whether any of the space-separated `names` exists in the project."""
        return bool(find_existing_names(self.ctx, self.directory, names))

    def get_tool_settings(self, *keys: str) -> Any:
        """Return the value at `keys` under `[tool]` in pyproject.toml, or None."""
        return get_value(self.read_manifest("pyproject.toml"), "tool", *keys)

    @property
    def is_distributable(self) -> bool:
        """Whether the project is a package or an application, not only tools or their settings."""
        return bool(
            {"project", "build-system"} & self.read_manifest("pyproject.toml").keys()
            or self.get_tool_settings("poetry")
            or self.workspace_members
            or self.has_any_path("setup.py Pipfile manage.py")
            or (self.has_any_path("requirements.txt") and self.has_any_path("app.py main.py app"))
        )

    @cached_property
    def workspace_members(self) -> list[str]:
        """The directories of the members of this project's uv workspace."""
        workspace = self.get_tool_settings("uv", "workspace")
        globs = get_strings(workspace, "members") + [
            f"!{g}" for g in get_strings(workspace, "exclude")
        ]
        return self.ctx.workspace_members(self.directory, globs, "pyproject.toml")

    @cached_property
    def workspace(self) -> Project:
        """The root of the uv workspace that contains this project, or else the project itself."""
        ancestors = (
            Project(self.ctx, directory)
            for directory in list_self_and_ancestors(self.directory)[1:]
        )
        return next(
            (project for project in ancestors if self.directory in project.workspace_members), self
        )

    @cached_property
    def package_manager(self) -> str | None:
        """The package manager that a lock file or a `[tool]` table indicates, or None."""
        root = self.workspace
        locked_managers = [
            name
            for name, lock_file in LOCK_FILES_BY_MANAGER.items()
            if root.has_any_path(lock_file)
        ]
        # [tool.pdm.build] and [tool.uv.build-backend] only set up a build backend.
        backend_keys = {"build", "version", "build-backend", "pip"}
        configured_managers = [
            name
            for name in LOCK_FILES_BY_MANAGER
            if get_table(root.get_tool_settings(name)).keys() - backend_keys
        ]
        return next(
            iter(locked_managers + configured_managers),
            "pipenv" if self.has_any_path("Pipfile") else None,
        )

    @cached_property
    def dependency_groups(self) -> dict[str, set[str]]:
        """Dependency names by the `uv run` option that installs them; `""` means no option."""
        pyproject = self.read_manifest("pyproject.toml")
        groups = {"": _parse_requirement_names(get_strings(pyproject, "project", "dependencies"))}
        groups[""] |= _parse_requirement_names(
            get_strings(self.get_tool_settings("uv", "dev-dependencies"))
        )
        default_groups = get_strings(self.get_tool_settings("uv", "default-groups")) or ["dev"]
        declared_groups = get_table(pyproject, "dependency-groups")
        for name in declared_groups:
            option = (
                "" if name in default_groups or default_groups == ["all"] else f"--group {name}"
            )
            groups.setdefault(option, set()).update(
                _parse_requirement_names(_expand_dependency_group(declared_groups, name))
            )
        for name, extra in get_table(pyproject, "project", "optional-dependencies").items():
            groups[f"--extra {name}"] = _parse_requirement_names(get_strings(extra))
        return groups

    @cached_property
    def runtime_dependencies(self) -> set[str]:
        return _parse_requirement_names(
            [
                *get_strings(self.read_manifest("pyproject.toml"), "project", "dependencies"),
                *get_table(self.get_tool_settings("poetry", "dependencies")),
                *get_table(self.read_manifest("Pipfile"), "packages"),
                *self.read_text("requirements.txt").splitlines(),
                *self.read_text("requirements/base.txt").splitlines(),
            ]
        )

    @cached_property
    def dependencies(self) -> set[str]:
        poetry = self.get_tool_settings("poetry")
        lines = [
            *get_table(poetry, "dev-dependencies"),
            *get_table(self.read_manifest("Pipfile"), "dev-packages"),
        ]
        for group in get_table(poetry, "group").values():
            lines += get_table(group, "dependencies")
        for group in get_table(self.get_tool_settings("pdm", "dev-dependencies")).values():
            lines += get_strings(group)
        for directory in (self.directory, join(self.directory, "requirements")):
            for name in self.ctx.tree.get(directory, ()):
                if name.endswith((".txt", ".in")) and "requirements" in join(directory, name):
                    lines += (self.ctx.read_file(join(directory, name)) or "").splitlines()
        for section in ("options", "options.extras_require"):
            lines += "\n".join(
                get_table(self.read_manifest("setup.cfg"), section).values()
            ).splitlines()
        lines += re.findall(
            r"""["']([\w.-]+)(?:["']\s*[,\]]| ?[<>=~!\[])""", self.read_text("setup.py")
        )
        return _parse_requirement_names(lines).union(
            self.runtime_dependencies, *self.dependency_groups.values()
        )

    def find_pre_commit_revision(self, tool: str) -> str | None:
        """Return the revision at which pre-commit installs `tool`, or None."""
        for repo in get_list(self.ctx.read_manifest(".pre-commit-config.yaml"), "repos"):
            for hook in get_list(repo, "hooks") if get_value(repo, "rev") else []:
                if get_value(hook, "id") in (tool, f"{tool}-check", f"{tool}-format"):
                    return str(get_value(repo, "rev"))
        return None

    def uses_tool(self, tool: str) -> bool:
        """Return whether the project depends on or configures `tool`."""
        if tool in self.dependencies:
            return True
        # pre-commit installs tools in isolated environments, and only uv can fetch one per run.
        if self.find_pre_commit_revision(tool) is not None:
            return self.package_manager == "uv"
        return (
            self.get_tool_settings(tool) is not None
            or bool(
                {tool, f"tool:{tool}"}
                & {*self.read_manifest("setup.cfg"), *self.read_manifest("tox.ini")}
            )
            or self.has_any_path(_CONFIG_FILES_BY_TOOL.get(tool, ""))
        )

    @property
    def ruff_settings(self) -> dict[str, Any]:
        settings = (
            self.read_manifest(".ruff.toml")
            or self.read_manifest("ruff.toml")
            or get_table(self.get_tool_settings("ruff"))
        )
        return settings or (self.workspace.ruff_settings if self.workspace is not self else {})

    def build_run_command(self, command: str) -> str:
        """Return `command`, prefixed so that it runs in the project's environment."""
        if self.package_manager != "uv":
            return f"{self.package_manager} run {command}" if self.package_manager else command
        # Without --frozen, uv may rewrite the lock file.
        frozen_flag = "--frozen" if self.workspace.has_any_path("uv.lock") else ""
        members_flag = "--all-packages" if self.workspace_members else ""
        words = ["uv run", frozen_flag, members_flag, self._select_uv_option(command), command]
        return " ".join(filter(None, words))

    def _select_uv_option(self, command: str) -> str:
        """Return the `uv run` option that installs the tool of `command`, if it needs one."""
        tool = command.removeprefix("python -m ").split()[0]
        for option, names in self.dependency_groups.items():
            if tool in names and re.fullmatch(r"(--\w+ \w[\w.-]*)?", option):
                return option
        if (
            tool in ("python", "unittest", "bash", "sh")
            or tool in self.workspace.dependency_groups[""]
        ):
            return ""
        # Linter versions report different errors, so pin the version that pre-commit runs.
        version = re.fullmatch(r"v?(\d+(?:\.\d+)+)", self.find_pre_commit_revision(tool) or "")
        return f"--with {tool}=={version[1]}" if version else f"--with {tool}"


def _expand_dependency_group(groups: dict[str, Any], name: str) -> list[str]:
    """Return the requirements of the group `name` in `groups`, and of the groups it includes."""
    names, requirements = [name], []
    for group_name in names:
        requirements += get_strings(groups, group_name)
        for item in get_list(groups, group_name):
            names += (other for other in get_strings(item, "include-group") if other not in names)
    return requirements
