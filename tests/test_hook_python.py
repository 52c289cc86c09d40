"""Test the code that runs on the hook's interpreter, which `nox -s hook_pythons` varies."""

import subprocess
import sys
from pathlib import Path

from aidokit.plugins.build import _collect_runtime_files
from support.repo import Repo

PACKAGES_DIRECTORY = Path(__file__).parents[1] / "packages"
DIALECT_PATHS = sorted(PACKAGES_DIRECTORY.glob("adapter-*/src/*/dialect.py"))
AIDER_LAUNCHER_PATH = PACKAGES_DIRECTORY / "adapter-aider/src/aidokit_adapter_aider/launcher.py"
HOOK_PYTHON_ARGV = ["python3", "-I", "-S", "-B", "-W", "error", "-c"]
IMPORT_ALL_SCRIPT = """
import importlib, pkgutil, runpy, sys
sys.path.insert(0, sys.argv[1])
import aidokit_watchdog
for module in pkgutil.walk_packages(aidokit_watchdog.__path__, "aidokit_watchdog."):
    if module.name != "aidokit_watchdog.launcher":  # a script, not importable
        importlib.import_module(module.name)
        print(module.name)
for dialect in sys.argv[2:]:
    runpy.run_path(dialect)
"""


def test_watchdog_modules_and_dialects_import_without_warnings():
    """The hook imports most modules lazily, so no single hook call loads all of them."""
    argv = [
        *HOOK_PYTHON_ARGV,
        IMPORT_ALL_SCRIPT,
        PACKAGES_DIRECTORY / "watchdog/src",
        *DIALECT_PATHS,
    ]

    result = subprocess.run(argv, capture_output=True)

    assert (result.returncode, result.stderr.decode()) == (0, "")
    assert DIALECT_PATHS and b"aidokit_watchdog.hook.entry" in result.stdout


def test_aider_launcher_loads_without_warnings():
    program = "import sys; exec(sys.stdin.buffer.read(), {'__name__': 'launcher'})"
    source = AIDER_LAUNCHER_PATH.read_bytes()

    result = subprocess.run([*HOOK_PYTHON_ARGV, program], input=source, capture_output=True)

    assert (result.returncode, result.stderr.decode()) == (0, "")


def test_plugin_runtime_modules_import_without_warnings(tmp_path):
    files = _collect_runtime_files("")
    for path, source in files.items():
        Repo(tmp_path).write_file(path, source)
    modules = [".".join(Path(path).with_suffix("").parts[1:]) for path in files]
    modules = [name for name in modules if not name.endswith(("__init__", "__main__"))]
    program = f"import sys; sys.path.insert(0, sys.argv[1]); import {', '.join(modules)}"

    result = subprocess.run([*HOOK_PYTHON_ARGV, program, tmp_path / "runtime"], capture_output=True)

    assert (result.returncode, result.stderr.decode()) == (0, "")
    assert {"aidokit.plugins.runtime.main", "aidokit_core.processes"} <= set(modules)


def test_ruff_targets_python_3_9_for_files_run_by_user_interpreter(tmp_path):
    """With a later target, `ruff format` removes the parentheses of `except (A, B):`."""
    plugin_files = [
        file
        for path, source in _collect_runtime_files("").items()
        if source
        for file in PACKAGES_DIRECTORY.glob(f"*/src/{path.removeprefix('runtime/')}")
    ]
    files = {
        *PACKAGES_DIRECTORY.glob("watchdog/src/**/*.py"),
        *DIALECT_PATHS,
        AIDER_LAUNCHER_PATH,
        *plugin_files,
    }
    paths = {file.relative_to(PACKAGES_DIRECTORY.parent).as_posix() for file in files}
    workspace = Repo(tmp_path)
    workspace.write_file(
        "pyproject.toml", (PACKAGES_DIRECTORY.parent / "pyproject.toml").read_bytes()
    )
    workspace.run_aidokit("new", "adapter", "acme", "--yes").check_exit_code()
    paths.add("aidokit-adapter-acme/src/aidokit_adapter_acme/dialect.py")
    for path in {*paths, "packages/core/src/aidokit_core/unrestricted.py"}:
        workspace.write_file(path, "match 1:\n    case _:\n        pass\n")  # needs Python 3.10

    argv = [sys.executable, "-m", "ruff", "check", "--no-cache", "--output-format=json"]
    argv.append("--no-respect-gitignore")  # the temporary directory may be inside .nox
    diagnostics = workspace.run_process(argv).check_exit_code(1).json

    rejected_paths = {
        Path(diagnostic["filename"]).relative_to(workspace.root).as_posix()
        for diagnostic in diagnostics
        if diagnostic["code"] == "invalid-syntax"
    }
    assert rejected_paths == paths
