"""Nox sessions for all checks and tools. `python noxfile.py --list` lists them."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 15):
    sys.exit(f"noxfile.py needs Python 3.15 or later; {sys.executable} is {sys.version.split()[0]}")

REPOSITORY_ROOT = Path(__file__).resolve().parent
NOX_REQUIREMENT, UV_REQUIREMENT = "nox>=2026.12.24", "uv>=0.14.1"

try:
    import nox
    import uv
except ModuleNotFoundError:
    # nox or uv is missing: install both into a virtual environment, and rerun this file there.
    bootstrap_directory = REPOSITORY_ROOT / ".nox" / "bootstrap"
    python = bootstrap_directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    requirements = [NOX_REQUIREMENT, UV_REQUIREMENT]
    stamp_file, stamp = bootstrap_directory / "ready", "\n".join([sys.version, *requirements])
    if not stamp_file.exists() or stamp_file.read_text("utf-8") != stamp:
        venv.create(bootstrap_directory, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        stamp_file.write_text(stamp, "utf-8")
    sys.exit(subprocess.run([python, __file__, *sys.argv[1:]]).returncode)

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"
# nox would reuse an environment that another version of Python created.
nox.options.envdir = str(REPOSITORY_ROOT / ".nox" / sys.implementation.cache_tag)
nox.options.sessions = ["lint", "tests"]

PACKAGE_DIRECTORIES = sorted(
    path.parent for path in REPOSITORY_ROOT.glob("packages/*/pyproject.toml")
)
SOURCE_DIRECTORIES = sorted(
    path.parent for path in REPOSITORY_ROOT.glob("packages/*/src/*/__init__.py")
)
DEPENDENCY_GROUPS = nox.project.load_toml(REPOSITORY_ROOT / "pyproject.toml")["dependency-groups"]
DEPENDENCY_GROUPS["test"] = nox.project.load_toml(REPOSITORY_ROOT / "tests/pyproject.toml")[
    "project"
]["dependencies"]


def install_editables(session: nox.Session, *groups: str) -> None:
    """Install every package in editable mode, the `verify` extra, and the dependency `groups`."""
    cli_metadata = nox.project.load_toml(REPOSITORY_ROOT / "packages/cli/pyproject.toml")["project"]
    extras = cli_metadata["optional-dependencies"]["verify"]
    editables = [argument for package in PACKAGE_DIRECTORIES for argument in ("-e", str(package))]
    session.install(
        *editables, *extras, *(item for group in groups for item in DEPENDENCY_GROUPS[group])
    )


def run_pytest_offline(session: nox.Session, *arguments: str, **env: str) -> None:
    command = ["python", "-m", "pytest", *arguments, *session.posargs]
    session.run("python", "tools/loopback_only.py", *command, env=env)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy, the import contracts, and zizmor on the workflows and the action."""
    install_editables(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", *map(str, SOURCE_DIRECTORIES))
    session.run("python", "tools/check_imports.py")
    session.run("zizmor", "--offline", ".github", "action.yml")


@nox.session
def generate(session: nox.Session) -> None:
    """Regenerate the schemas and the docs, and pin additions to the public API."""
    install_editables(session, "test")
    session.run("python", "-m", "aidokit_core.artifacts.schemas")
    session.run("python", "tools/write_docs.py")
    session.run("pytest", "tests/surface", env={"AIDOKIT_PIN": "1"})


@nox.session
def docs(session: nox.Session) -> None:
    """Build the documentation into site/. Fail on an outdated page or a broken link."""
    install_editables(session, "docs")
    session.run("python", "tools/write_docs.py", "--check")
    session.run("mkdocs", "build", "--strict")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests that need no agent CLI and no network."""
    install_editables(session, "test")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session
def live(session: nox.Session) -> None:
    """Test the pinned agent CLIs with a scripted model, and check the emitted TypeScript."""
    install_editables(session, "test")
    path = session.run("python", "tools/npm_tools.py", "checkers", silent=True, stderr=None)
    session.run("python", "tools/check_typescript.py", str(path).strip())
    path = session.run("python", "tools/npm_tools.py", "agents", silent=True, stderr=None)
    pwsh = session.run("python", "tools/powershell.py", silent=True, stderr=None)
    aider_install_command = ("python", "tools/install_aider.py", uv.find_uv_bin())
    aider = session.run(*aider_install_command, silent=True, stderr=None)
    path = os.pathsep.join(str(directories).strip() for directories in (path, pwsh, aider))
    run_pytest_offline(session, "-m", "live", "-n", "auto", AIDOKIT_LIVE_PATH=path)


@nox.session
def runners(session: nox.Session) -> None:
    """Test the results per test with each real runner. Needs micromamba, and Debian or Ubuntu."""
    install_editables(session, "test")
    installers = (("tools/npm_tools.py", "runners"), ("tools/install_runners.py",))
    paths = (
        session.run("python", *arguments, silent=True, stderr=None) for arguments in installers
    )
    env = {"AIDOKIT_RUNNER_PATH": os.pathsep.join(str(path).strip() for path in paths)}
    arguments = ("-m", "runners", "-n", "auto", "--dist", "loadgroup", *session.posargs)
    session.run("pytest", *arguments, env=env)


@nox.session
@nox.parametrize("spec", ["python=3.9", "python>=3.15"], ids=["oldest", "newest"])
def hook_pythons(session: nox.Session, spec: str) -> None:
    """Run the hook tests with a conda-forge Python as the hook interpreter. Needs micromamba."""
    install_editables(session, "test")
    prefix = Path(session.create_tmp(), "python").resolve()
    shutil.rmtree(prefix, ignore_errors=True)  # so that "newest" follows new releases
    create_command = ["micromamba", "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge"]
    session.run(*create_command, spec, external=True)
    watchdog_tests = sorted(REPOSITORY_ROOT.glob("packages/watchdog/tests/**/test_*.py"))
    files = [str(file) for file in watchdog_tests if "Agent" in file.read_text("utf-8")]
    files += ["tests/test_hook_python.py", "packages/cli/tests/plugins/test_runtime.py"]
    env = {"AIDOKIT_HOOK_PYTHON": str(prefix / "bin" / "python")}
    session.run("pytest", "-n", "auto", *files, *session.posargs, env=env)


@nox.session(name="install")
def installation(session: nox.Session) -> None:
    """Test each documented installation method, outside the checkout."""
    install_editables(session, "test")
    session.install(UV_REQUIREMENT)
    session.run("pytest", "-m", "install", "-n", "auto", *session.posargs)


@nox.session
def hatch_projects(session: nox.Session) -> None:
    """Check that `hatch test` works in each package, and that its sdist contains no tests."""
    session.install(*DEPENDENCY_GROUPS["hatch"])
    session.run("python", "tools/check_hatch_projects.py", *session.posargs)


def install_wheels(session: nox.Session, *groups: str) -> None:
    """Build and install the wheel of every package, and install the dependency `groups`."""
    wheel_directory = Path(session.create_tmp(), "wheels")
    shutil.rmtree(wheel_directory, ignore_errors=True)
    for package in PACKAGE_DIRECTORIES:
        session.run(
            uv.find_uv_bin(),
            "build",
            "-q",
            "--wheel",
            "-o",
            wheel_directory,
            package,
            external=True,
        )
    requirements = (item for group in groups for item in DEPENDENCY_GROUPS[group])
    session.install(
        "--reinstall", "--compile-bytecode", *map(str, wheel_directory.glob("*.whl")), *requirements
    )


@nox.session
def conformance(session: nox.Session) -> None:
    """Check each adapter and stack pack, installed from its wheel, at its declared level."""
    install_wheels(session)
    session.run("python", "tools/conformance.py", *session.posargs)


@nox.session
def migrations(session: nox.Session) -> None:
    """Run each migration step on its fixtures, followed by `doctor`."""
    install_editables(session, "test")
    session.run("pytest", "packages/core/tests/migrations", *session.posargs)


def run_release_tool(session: nox.Session, name: str) -> None:
    install_editables(session, "release")
    session.run("python", f"tools/{name}.py", *session.posargs, env={"PYTHONPATH": "tests"})


@nox.session
def release(session: nox.Session) -> None:
    """Check, build, sign and verify `-- PACKAGE` into dist/, without uploading it."""
    run_release_tool(session, "release")


@nox.session
def release_rehearsal(session: nox.Session) -> None:
    """Simulate a release with a certificate authority, a log and an index on loopback."""
    run_release_tool(session, "release_dry_run")


@nox.session
def compat(session: nox.Session) -> None:
    """Test each wheel at its minimum dependency versions, and frozen adapters on current core."""
    run_release_tool(session, "compat")


@nox.session
def demo(session: nox.Session) -> None:
    """Create a sample repository in which the hook allows one write and blocks another."""
    install_editables(session)
    session.run("python", "tools/demo.py")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure CPU time and peak memory, interleaved with comparable tools in one run."""
    install_wheels(session)
    session.run("python", "tools/bench_handoff.py")
    session.run("python", "tools/bench_journal.py")
    path = session.run("python", "tools/npm_tools.py", "peers", silent=True, stderr=None)
    session.run("python", "tools/bench.py", str(path).strip(), *session.posargs)


if __name__ == "__main__":
    nox.main()
