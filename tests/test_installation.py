"""Test each installation method in the README, from a copy of the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.doc_examples import read_example
from support.environment import ORIGINAL_ENVIRONMENT
from support.repo import Repo

pytestmark = pytest.mark.install
CHECKOUT_ROOT = Path(__file__).parents[1]
SCRIPTS_DIRECTORY_NAME = "Scripts" if os.name == "nt" else "bin"
UV_ARGV = (sys.executable, "-m", "uv")


def run_command(*argv, cwd=None, **env):
    """Run `argv` and return its stdout.

    It uses the original environment, which configures the package index, plus `env`.
    """
    environment = {**ORIGINAL_ENVIRONMENT, **{name: str(value) for name, value in env.items()}}
    result = subprocess.run(argv, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def checkout_copy(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clone")
    for name in run_command(
        "git", "ls-files", "-co", "--exclude-standard", cwd=CHECKOUT_ROOT
    ).splitlines():
        if (CHECKOUT_ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT_ROOT / name, directory / name)
    identity_options = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for command in (("init", "-q"), ("add", "."), (*identity_options, "commit", "-qm", "Copy")):
        run_command("git", *command, cwd=directory)
    return directory


def create_virtualenv(tmp_path):
    run_command(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv" / SCRIPTS_DIRECTORY_NAME


def is_installation_functional(repo, directory):
    program = str(directory / "aidokit")
    repo.run_process([program, "init", "--adapter", "claude-code", "--yes"]).check_exit_code()
    stdout = repo.run_process([program, "explain", "npm publish"]).check_exit_code().stdout
    return "require_approval" in stdout


@pytest.mark.parametrize("source", ["directory", "git"])
def test_pip_install_is_functional(checkout_copy, repo, tmp_path, source):
    scripts_directory = create_virtualenv(tmp_path)
    requirement = "." if source == "directory" else f"git+{checkout_copy.as_uri()}"
    run_command(
        scripts_directory / "pip", "install", "-q", "--no-compile", requirement, cwd=checkout_copy
    )
    assert is_installation_functional(repo, scripts_directory)


@pytest.mark.parametrize("source", ["directory", "git"])
def test_uv_tool_install_is_functional(checkout_copy, repo, tmp_path, source):
    requirement = "." if source == "directory" else f"git+{checkout_copy.as_uri()}"
    uv_directories = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    run_command(
        *UV_ARGV,
        "tool",
        "install",
        "--python",
        sys.executable,
        requirement,
        cwd=checkout_copy,
        **uv_directories,
    )
    assert is_installation_functional(repo, tmp_path / "bin")


def test_wheel_install_suggests_working_command_for_missing_adapter(checkout_copy, repo, tmp_path):
    for package in ("watchdog", "core", "cli", "stackpacks", "adapter-claude-code"):
        run_command(
            *UV_ARGV,
            "build",
            "-q",
            "--wheel",
            "-o",
            checkout_copy / "dist",
            checkout_copy / "packages" / package,
        )
    scripts_directory = create_virtualenv(tmp_path)
    run_command(
        scripts_directory / "pip",
        "install",
        "-q",
        "--no-compile",
        *(checkout_copy / "dist").glob("*.whl"),
    )
    assert is_installation_functional(repo, scripts_directory)

    add_argv = [str(scripts_directory / "aidokit"), "add", "adapter", "codex", "--yes"]
    failed_result = repo.run_process(add_argv).check_exit_code(11)
    command = failed_result.stderr.partition("Run: ")[2].strip()
    run_command(*(shlex.split(command) if os.name == "posix" else [command]))
    repo.run_process(add_argv).check_exit_code()


def test_adapter_guide_builds_installs_and_uses_new_adapter(checkout_copy, tmp_path):
    scripts_directory = create_virtualenv(tmp_path)
    package_directories = (
        checkout_copy / "packages" / name for name in ("watchdog", "core", "cli", "stackpacks")
    )
    run_command(
        *UV_ARGV, "pip", "install", "-q", "--python", scripts_directory.parent, *package_directories
    )
    for line in read_example("writing-adapters.md", "sh").splitlines():
        program, *arguments = shlex.split(line)
        if program == "python":  # the only step that needs the configured package index
            run_command(scripts_directory / program, *arguments, cwd=tmp_path)
        else:
            executable = shutil.which(
                program, path=f"{scripts_directory}{os.pathsep}{os.environ['PATH']}"
            )
            Repo(tmp_path).run_process([executable, *arguments]).check_exit_code()
    watchdog_source = (tmp_path / "trial/.aido/watchdog/source.txt").read_bytes()
    assert b"aidokit_dialects/acme.py" in watchdog_source
    assert (tmp_path / "aidokit-adapter-acme/tests/test_conformance.py").is_file()
