"""Tests of the watchdog launcher and its source bundle in every bytecode cache state."""

import compileall
import os
import random
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.agent import Agent
from support.repo import Repo

SOURCE_PATH = ".aido/watchdog/source.txt"
CACHE_DIRECTORY = ".aido/watchdog/__pycache__"


def is_guarded(repo):
    agent = Agent(repo)
    response = agent.check_write(".aido/policy.json")
    return ".aido/policy.json" in response.reason and not agent.check_command("ls").is_refused


def extract_released_project(tmp_path):
    with tarfile.open(Path(__file__).parents[4] / "tests/surface/projects/2.0.tar.xz") as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    return Repo(tmp_path / "stored")


def get_cache_path(repo):
    (cache_path,) = (repo.root / CACHE_DIRECTORY).glob("source.*")
    return cache_path


def test_launcher_is_only_python_file_and_cache_is_ignored(project):
    assert is_guarded(project) and get_cache_path(project)
    assert project.run_git("ls-files", ".*/*.py").split() == [".aido/watchdog/__main__.py"]
    assert project.run_git("status", "--short") == ""


def test_first_call_compiles_only_imported_modules_and_second_reuses_cache(project):
    project.run_git("clean", "-fdxq")
    Agent(project).check_command("ls")
    initial_stat = get_cache_path(project).stat()
    assert b"aidokit_watchdog/hook/entry.py" in get_cache_path(project).read_bytes()
    assert b"aidokit_watchdog/cli/main.py" not in get_cache_path(project).read_bytes()
    Agent(project).check_command("ls")
    assert get_cache_path(project).stat().st_ino == initial_stat.st_ino


def test_corrupt_cache_is_ignored_and_rebuilt(project):
    assert is_guarded(project)
    valid_bytes, random_generator = get_cache_path(project).read_bytes(), random.Random(1)
    flipped_bytes = bytearray(valid_bytes)
    for index in random_generator.sample(range(len(valid_bytes) // 2, len(valid_bytes)), 20):
        flipped_bytes[index] ^= 0xFF
    for corrupt_bytes in (
        b"",
        valid_bytes[:40],
        valid_bytes[: len(valid_bytes) // 2],
        bytes(len(valid_bytes)),
        flipped_bytes,
    ):
        get_cache_path(project).write_bytes(corrupt_bytes)
        assert is_guarded(project)
    assert get_cache_path(project).stat().st_size > len(valid_bytes) // 4


def test_launcher_runs_when_cache_is_not_writable(project):
    shutil.rmtree(project.root / CACHE_DIRECTORY, ignore_errors=True)
    project.write_file(CACHE_DIRECTORY, "in the way")
    assert is_guarded(project)


def test_concurrent_hooks_all_respond_and_leave_one_cache(project):
    project.run_git("clean", "-fdxq")
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_guarded, [project] * 4))
    assert get_cache_path(project)


def test_crlf_checkout_runs_and_is_up_to_date(project):
    project.write_file(SOURCE_PATH, project.read_file(SOURCE_PATH).replace("\n", "\r\n"))
    assert is_guarded(project)
    project.run_aidokit("sync", "--check").check_exit_code()


@pytest.mark.posix  # Windows has no equivalent of ctime, which a program cannot set.
def test_edit_with_same_size_and_mtime_invalidates_cache_and_reports_line(project):
    project.run_shell("python3 .aido/watchdog status").check_exit_code()
    original_stat, heading = (
        (project.root / SOURCE_PATH).stat(),
        "#### module aidokit_watchdog/errors.py\n",
    )
    prefix, _, suffix = project.read_file(SOURCE_PATH).partition(heading)
    first_line, _, suffix = suffix.partition("\n")
    project.write_file(
        SOURCE_PATH, prefix + heading + first_line + "\n" + suffix.replace("class ", "clas  ", 1)
    )
    os.utime(project.root / SOURCE_PATH, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))

    stderr = project.run_shell("python3 .aido/watchdog status").check_exit_code(1).stderr

    line_number = suffix.partition("class ")[0].count("\n") + 2
    assert f'"aidokit_watchdog/errors.py", line {line_number}' in stderr
    for command in ("sync --check", "doctor"):
        output = " ".join(project.run_aidokit(*command.split()).check_exit_code(1).stdout.split())
        assert f"{SOURCE_PATH}: it is not the watchdog of the installed release" in output


def test_adding_adapter_does_not_report_watchdog_mismatch(project):
    result = project.run_aidokit("add", "adapter", "pi", "--yes").check_exit_code()
    assert "is not the watchdog" not in result.stdout


@pytest.mark.parametrize("has_bytecode", [False, True])
def test_sync_replaces_legacy_module_files_with_bundle(tmp_path, has_bytecode):
    repo = extract_released_project(tmp_path)
    if has_bytecode:
        # The stored 0.1.0 watchdog cannot start on Python 3.15, so its bytecode is compiled here.
        package_directory = repo.root / ".aido/watchdog/aidokit_watchdog"
        compileall.compile_dir(package_directory, quiet=1)
        assert list(package_directory.glob("*/__pycache__/*.pyc"))

    repo.run_aidokit("sync", "--apply").check_exit_code()

    remaining_names = {path.name for path in (repo.root / ".aido/watchdog").iterdir()} - {
        "__pycache__"
    }
    assert remaining_names == {"__main__.py", "setup.json", "source.txt"}
    assert is_guarded(repo)


def test_uninstall_preserves_only_backups_of_previous_changes(tmp_path):
    repo = extract_released_project(tmp_path)
    repo.write_file(".aido/run/undone/1/notes.txt", "Mine.\n")
    assert repo.has_path(".aido/run/tasks")

    output = repo.run_aidokit("uninstall", "--yes").check_exit_code().stdout

    assert repo.journal_directory.as_posix() in output
    assert repo.read_file(".aido/run/undone/1/notes.txt") == "Mine.\n"
    repo.run_init("claude-code")
    assert "retries = 5" in repo.run_aidokit("diff", "--json").check_exit_code().json["patch"]
