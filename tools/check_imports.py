"""Run import-linter with contracts generated from the packages in packages/."""

import sys
import tempfile
from pathlib import Path

import tomlkit
from importlinter.cli import lint_imports

PACKAGES_DIRECTORY = Path(__file__).parents[1] / "packages"
ROOT_PACKAGES = sorted(path.parent.name for path in PACKAGES_DIRECTORY.glob("*/src/*/__init__.py"))
ADAPTER_PACKAGES = [name for name in ROOT_PACKAGES if name.startswith("aidokit_adapter_")]
TOP_LAYER_PACKAGES = [
    name for name in ROOT_PACKAGES if name not in ("aidokit_core", "aidokit_watchdog")
]
CORE_PYPROJECT = tomlkit.parse(
    (PACKAGES_DIRECTORY / "core/pyproject.toml").read_text("utf-8")
).unwrap()
PUBLIC_CORE_MODULES = {name.split(".")[1] for name in CORE_PYPROJECT["tool"]["aidokit"]["public"]}
CORE_MODULES = {
    path.stem
    for path in (PACKAGES_DIRECTORY / "core/src/aidokit_core").glob("[a-z]*")
    if path.suffix in ("", ".py")
}
PRIVATE_WATCHDOG_MODULES = {
    path.stem
    for path in (PACKAGES_DIRECTORY / "watchdog/src/aidokit_watchdog").glob("[a-z]*")
    if path.suffix in ("", ".py")
} - {"api", "claude_style", "errors", "fastjson", "service", "user_level"}
THIRD_PARTY_LIBRARIES = [
    "click",
    "markdown_it",
    "packaging",
    "pathspec",
    "psutil",
    "pydantic",
    "pypi_simple",
    "rich",
    "tomlkit",
    "yaml",
]
# Top to bottom. Names on one line may not import each other.
LAYERS = {
    "aidokit": [
        "__main__ | pre_commit_hook",
        "main",
        "commands",
        "output | doctor | plugins | prove | run | scaffold | search | validate",
        "handoff | verify",
    ],
    "aidokit_core": [
        "conformance | migrations",
        "mcp",
        "install",
        "artifacts | static_checks | registry | stacks",
        "handoff | headless | plugins | scripted",
        "adapter",
        "kit | merge",
        "contract",
        "frontmatter",
        "errors | processes | secret_detection",
    ],
    "aidokit_watchdog": [
        "launcher",
        "service",
        "loader",
        "cli",
        "user_level",
        "hook",
        "migrations | undo",
        "tasks",
        "rules",
        "evidence",
        "shell",
        "journal",
        "state",
        "system",
        "hosts",
        "(claude_style)",
        "api",
        "errors | fastjson | patches",
    ],
    "aidokit_watchdog.shell": ["programs", "evaluate", "syntax"],
}
APPLICATION_LOGIC_PACKAGES = sorted(
    {path.parent.name for path in PACKAGES_DIRECTORY.glob("cli/src/aidokit/*/__init__.py")}
    - {"commands"}
)

contracts = [
    {
        "name": "Imports point to core only",
        "type": "layers",
        "layers": [" | ".join(TOP_LAYER_PACKAGES), "aidokit_core", "aidokit_watchdog"],
    },
    {
        "name": "The watchdog and the dialects need no library",
        "type": "forbidden",
        "source_modules": ["aidokit_watchdog", *(f"{name}.dialect" for name in ADAPTER_PACKAGES)],
        "forbidden_modules": ["aidokit_core", *THIRD_PARTY_LIBRARIES],
    },
    {
        "name": "First-party adapters import only the public modules of core",
        "type": "forbidden",
        "source_modules": ADAPTER_PACKAGES,
        "forbidden_modules": [
            f"aidokit_core.{name}" for name in sorted(CORE_MODULES - PUBLIC_CORE_MODULES)
        ],
        "allow_indirect_imports": True,
    },
    *(
        {
            "name": f"Imports point down the layers of {package}",
            "type": "layers",
            "containers": [package],
            "layers": layers,
            "exhaustive": True,
        }
        for package, layers in LAYERS.items()
    ),
    {
        "name": "No cycle among the modules of a package",
        "type": "acyclic_siblings",
        "ancestors": ROOT_PACKAGES,
        # For annotations only: an Invocation refers to its AnalysisState, which lists every
        # Invocation. The rules need both concrete types, so a Protocol cannot replace either.
        "ignored_imports": [
            "aidokit_watchdog.shell.evaluate.state -> aidokit_watchdog.shell.evaluate.invocation"
        ],
    },
    {
        "name": "Core and the application use the watchdog through its service module",
        "type": "forbidden",
        "source_modules": ["aidokit", "aidokit_core"],
        "forbidden_modules": [
            f"aidokit_watchdog.{name}" for name in sorted(PRIVATE_WATCHDOG_MODULES)
        ],
        # A built plugin runs on Python 3.9, and contains only the modules that these import.
        "ignored_imports": [
            "aidokit.plugins.runtime.* -> aidokit_watchdog.system.*",
            "aidokit_core.processes -> aidokit_watchdog.system.*",
        ],
        "allow_indirect_imports": True,
    },
    {
        "name": "Rules cannot reach the lock, or the modules that store their results",
        "type": "forbidden",
        "source_modules": ["aidokit_watchdog.rules"],
        "forbidden_modules": [
            f"aidokit_watchdog.state.{name}"
            for name in ("transaction", "blockers", "task_records", "git_exclude", "lanes")
        ],
        "allow_indirect_imports": True,
    },
    {
        "name": "Only the commands and their output modules use click and rich",
        "type": "forbidden",
        "source_modules": [
            "aidokit_core",
            *(f"aidokit.{name}" for name in APPLICATION_LOGIC_PACKAGES),
        ],
        "forbidden_modules": ["click", "rich"],
    },
    {
        "name": "Core and the application take the error type from aidokit_core.errors",
        "type": "forbidden",
        "source_modules": ["aidokit", "aidokit_core"],
        "forbidden_modules": ["aidokit_watchdog.errors"],
        "ignored_imports": ["aidokit_core.errors -> aidokit_watchdog.errors"],
        "allow_indirect_imports": True,
    },
]
settings = {
    "root_packages": ROOT_PACKAGES,
    "include_external_packages": True,
    "contracts": contracts,
}
with tempfile.TemporaryDirectory() as directory:
    config_path = Path(directory, "imports.toml")
    config_path.write_text(tomlkit.dumps({"tool": {"importlinter": settings}}), "utf-8")
    sys.exit(lint_imports(config_filename=str(config_path), no_cache=True))
