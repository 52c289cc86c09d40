"""Test each wheel at its minimum dependency versions, and frozen adapters on current core."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wheels import (
    REPOSITORY_ROOT,
    Package,
    VirtualEnvironment,
    discover_packages,
    resolve_workspace_dependencies,
)

PACKAGES = discover_packages()
FROZEN_ADAPTERS = [
    Package(path.parent) for path in sorted(REPOSITORY_ROOT.glob("tests/frozen/*/pyproject.toml"))
]


def check_minimum_versions(
    package: Package, wheels: dict[str, Path], scratch_directory: Path
) -> str:
    environment = VirtualEnvironment(scratch_directory / package.name)
    workspace_packages = resolve_workspace_dependencies(package, PACKAGES)
    requirements = [
        requirement
        for dependency in workspace_packages
        for requirement in dependency.get_requirements(include_extras=dependency is package)
    ]
    libraries = [requirement for requirement in requirements if requirement.name not in PACKAGES]
    # `lowest-direct` applies only to the requirements on uv's command line.
    workspace_wheels = (wheels[dependency.name] for dependency in workspace_packages)
    environment.install_packages("--resolution", "lowest-direct", *workspace_wheels, *libraries)
    names = sorted({requirement.name for requirement in libraries})
    version_script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    minimum_versions = zip(
        names, environment.run_program("python", "-c", version_script, *names).split(), strict=True
    )
    versions = ", ".join(map(" ".join, minimum_versions)) or "the standard library"
    lines = [environment.check_installed_packages([package], "--quick"), f"  on {versions}"]
    if package.name == "aidokit":
        environment.run_program("aidokit", "--help")
        lines += [
            check_frozen_adapter(frozen_adapter, wheels[frozen_adapter.name], environment)
            for frozen_adapter in FROZEN_ADAPTERS
        ]
    return "\n".join(lines)


def check_frozen_adapter(
    frozen_adapter: Package, wheel: Path, environment: VirtualEnvironment
) -> str:
    environment.install_packages(wheel)
    environment.run_program("aidokit", "adapters", "trust", frozen_adapter.name, "--yes")
    [name] = frozen_adapter.entry_point_names
    environment.run_program(
        "aidokit", "init", environment.create_repository(name), "--adapter", name, "--yes"
    )
    report = json.loads(environment.run_program("aidokit", "conformance", name, "--json"))
    return f"{frozen_adapter.name}: loads, runs init, and conforms at {report['verifiedLevel']}"


if __name__ == "__main__":
    if not FROZEN_ADAPTERS:
        sys.exit("There is no frozen adapter in tests/frozen.")
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(2) as pool:
        wheel_paths = {
            package.name: package.build_wheel(Path(directory, "wheels"))
            for package in (*PACKAGES.values(), *FROZEN_ADAPTERS)
        }
        slowest_first = sorted(PACKAGES.values(), key=lambda package: package.name != "aidokit")
        for lines in pool.map(
            lambda package: check_minimum_versions(package, wheel_paths, Path(directory)),
            slowest_first,
        ):
            print(lines, flush=True)
