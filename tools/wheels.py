"""Discover and build the workspace packages, and create virtual environments to test them in."""

import os
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from support.environment import create_isolated_path

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]


def run_command(*argv: object, expected_code: int = 0, **options: Any) -> str:
    """Run `argv` and return its stdout. Exit if its exit code is not `expected_code`."""
    command = list(map(str, argv))
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    if result.returncode != expected_code:
        sys.exit(f"{' '.join(command)}: exit {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stdout


@dataclass(frozen=True)
class Package:
    directory: Path

    @cached_property
    def project_metadata(self) -> dict[str, Any]:
        return tomllib.loads((self.directory / "pyproject.toml").read_text("utf-8"))["project"]

    @property
    def name(self) -> str:
        return self.project_metadata["name"]

    @cached_property
    def version(self) -> str:
        return WheelBuilder(str(self.directory)).metadata.version

    @property
    def tag(self) -> str:
        return f"{self.name}-v{self.version}"

    @property
    def entry_point_names(self) -> list[str]:
        """The names of the adapters and stack packs that the package registers."""
        return [
            name
            for group in self.project_metadata.get("entry-points", {}).values()
            for name in group
        ]

    def get_requirements(self, *, include_extras: bool = False) -> list[Requirement]:
        extra_groups = (
            self.project_metadata.get("optional-dependencies", {}).values()
            if include_extras
            else ()
        )
        return [
            Requirement(requirement)
            for group in (self.project_metadata["dependencies"], *extra_groups)
            for requirement in group
        ]

    def build_wheel(self, output_directory: Path) -> Path:
        return Path(*WheelBuilder(str(self.directory)).build(directory=str(output_directory)))

    def build_sdist(self, output_directory: Path) -> Path:
        return Path(*SdistBuilder(str(self.directory)).build(directory=str(output_directory)))


def discover_packages(root: Path = REPOSITORY_ROOT) -> dict[str, Package]:
    packages = (Package(path.parent) for path in sorted(root.glob("packages/*/pyproject.toml")))
    return {package.name: package for package in packages}


def resolve_workspace_dependencies(
    package: Package, packages: Mapping[str, Package]
) -> list[Package]:
    """Return `package`, followed by its transitive required dependencies among `packages`."""
    dependencies = (
        packages[requirement.name]
        for requirement in package.get_requirements()
        if requirement.name in packages
    )
    closures = (resolve_workspace_dependencies(dependency, packages) for dependency in dependencies)
    return list(dict.fromkeys([package, *chain.from_iterable(closures)]))


class VirtualEnvironment:
    """A virtual environment whose programs run with an isolated HOME and no agent CLI on PATH."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.home = directory, directory / "home"
        self.scripts_directory = directory / "venv" / ("Scripts" if os.name == "nt" else "bin")
        for subdirectory in (self.home, directory / "tools"):
            subdirectory.mkdir(parents=True)
        run_command(sys.executable, "-m", "venv", "--without-pip", directory / "venv")
        self.variables = {
            **dict.fromkeys(("HOME", "USERPROFILE"), str(self.home)),
            "PATH": create_isolated_path(directory / "tools"),
            "PYTHONUTF8": "1",
            "SYSTEMROOT": os.environ.get("SYSTEMROOT", ""),
        }

    def install_packages(self, *arguments: object) -> None:
        """Run `uv pip install` with `arguments`.

        Pass workspace packages as files: a name could resolve to an unrelated package on an index.
        """
        uv_command = (sys.executable, "-m", "uv")
        run_command(
            *uv_command, "pip", "install", "-q", "--python", self.directory / "venv", *arguments
        )

    def run_program(self, program: str, *arguments: object, expected_code: int = 0) -> str:
        argv = (self.scripts_directory / program, *arguments)
        return run_command(*argv, expected_code=expected_code, cwd=self.home, env=self.variables)

    def check_installed_packages(self, packages: Iterable[Package], *options: str) -> str:
        script = Path(__file__).with_name("check_installed.py")
        return self.run_program(
            "python", "-I", script, *options, *(package.name for package in packages)
        ).strip()

    def create_repository(self, name: str) -> Path:
        run_command("git", "init", "-q", self.directory / name, env=self.variables)
        return self.directory / name
