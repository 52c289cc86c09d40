"""Build the environment in which a command uses the copy, and installs nothing by itself."""

from __future__ import annotations

import os

from aidokit_watchdog.evidence.copying.path_map import PathMap
from aidokit_watchdog.system import filesystem

_REPOSITORY_VARIABLES = """GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_PREFIX
    GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_NAMESPACE"""
_FIXED_VARIABLES = {
    "UV_NO_SYNC": "1",
    "PIXI_NO_INSTALL": "true",
    "npm_config_yes": "false",
    "pnpm_config_verify_deps_before_run": "false",
    # Bytecode would be written through links, and its cache key has a resolution of one second.
    "PYTHONDONTWRITEBYTECODE": "1",
    # A daemon would outlive the copy, or serve it the work tree's results.
    "NX_DAEMON": "false",
    "TURBO_DAEMON": "false",
    "DISABLE_SPRING": "1",
}


def build_environment(
    path_map: PathMap, project_root: str, startup_directory: str, target_directory: str
) -> dict[str, str | None]:
    """Return the changes to `os.environ` for a command in the copy of `project_root`.

    None removes a variable. `startup_directory` leads PYTHONPATH, and `target_directory` replaces
    a cargo target directory that the copy would share with the work tree.
    """
    env: dict[str, str | None] = {
        name: mapped_value
        for name, value in os.environ.items()
        if (mapped_value := _map_value(path_map, value)) != value
    }
    env.update(dict.fromkeys(_REPOSITORY_VARIABLES.split()), **_FIXED_VARIABLES)
    env["PWD"] = path_map.map_path(project_root)
    python_path = env.get("PYTHONPATH") or os.environ.get("PYTHONPATH")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (startup_directory, python_path)))
    # `mvn install` would replace the work tree's artifacts in the local repository.
    maven_options = env.get("MAVEN_OPTS") or os.environ.get("MAVEN_OPTS", "")
    env["MAVEN_OPTS"] = f"{maven_options} -Dmaven.install.skip=true -Dmaven.deploy.skip=true"
    if _has_shared_cargo_target(path_map):
        env["CARGO_TARGET_DIR"] = env["CARGO_BUILD_BUILD_DIR"] = target_directory
    return env


def _map_value(path_map: PathMap, value: str) -> str:
    """Map the paths in `value`, including list entries that reach a source through a symlink."""
    entries = path_map.map_text(value).split(os.pathsep)
    return os.pathsep.join((os.path.isabs(e) and path_map.map_path(e)) or e for e in entries)


def _has_shared_cargo_target(path_map: PathMap) -> bool:
    """Return whether cargo would overwrite the work tree's artifacts with those of the copy."""
    for name in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"):
        directory = os.environ.get(name, "")
        if os.path.isabs(directory) and not path_map.map_path(directory):
            return True
    cargo_home = os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    directories = (cargo_home, *(f"{source}/.cargo" for source in path_map.destinations))
    configs = (filesystem.read_small_text(f"{d}/config.toml") or "" for d in directories)
    return any("target-dir" in config or "build-dir" in config for config in configs)
