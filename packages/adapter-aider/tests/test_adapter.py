"""Test Aider's dialect, manifest and launcher without the real CLI."""

import os
import sys
import sysconfig
from pathlib import Path

import pytest

from aidokit_adapter_aider import dialect, launcher
from aidokit_adapter_aider.adapter import adapter
from support.terminal import run_in_terminal


def parse_event(kind, **fields):
    return dialect.read({"kind": kind, "cwd": "/project", **fields}, [], ["aider"])


def test_preview_applies_all_blocks_of_file_and_appends_on_empty_search():
    [change] = parse_event("before", files={"a.txt": [["one\n", "1\n"], ["", "three\n"]]}).changes
    assert change.preview("one\ntwo\n") == "1\ntwo\nthree\n"


def test_verb_does_not_approve_unless_launcher_reports_user_input():
    event = parse_event("prompt", text="/implement-task T-1")
    assert (event.verb, event.text, event.approves) == ("implement-task", "T-1", False)


def test_manifest_targets_aider_version_required_by_launcher():
    assert adapter.manifest.cli_target == f"Aider =={launcher.AIDER_VERSION}"


def test_init_doctor_and_manifest_warn_that_aider_without_launcher_is_unguarded(repo):
    for output in (
        repo.run_init("aider").stdout,
        repo.run_aidokit("doctor").stdout,
        adapter.manifest.gaps[0],
    ):
        assert "Plain `aider` is unguarded" in " ".join(output.split())
        assert "aidokit-aider" in output and "Start `aider`" not in " ".join(output.split())


def test_mcp_add_configures_other_clis_when_aider_is_installed(repo):
    repo.run_init("aider,claude-code")
    add_arguments = ("mcp", "add", "demo", "--", "python3", "server.py")
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()
    assert "server.py" in repo.read_file(".mcp.json")


@pytest.fixture
def run_launcher(repo, tmp_path):
    """Return a function that runs `aidokit-aider` against an empty `aider` package of `version`."""

    def run_with_version(version):
        site_directory = tmp_path / "site"
        (site_directory / f"aider_chat-{version}.dist-info").mkdir(parents=True)
        metadata = f"Name: aider-chat\nVersion: {version}\n"
        (site_directory / f"aider_chat-{version}.dist-info/METADATA").write_text(metadata)
        if version:
            (site_directory / "aider").write_text(f"#!{sys.executable}\n")
            (site_directory / "aider").chmod(0o755)
        env = {
            "PATH": f"{site_directory}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(site_directory),
        }
        return repo.run_process([Path(sysconfig.get_path("scripts"), "aidokit-aider")], env=env)

    return run_with_version


@pytest.mark.parametrize(
    ("version", "adapters", "expected_error"),
    [
        ("", "aider", "Cannot find `aider`"),
        ("0.87.0", "aider", f"only Aider {launcher.AIDER_VERSION}, and found 0.87.0"),
        (launcher.AIDER_VERSION, "", "cannot start for Aider here"),
        (launcher.AIDER_VERSION, "codex", "cannot start for Aider here"),
    ],
)
def test_launcher_exits_with_error_when_it_cannot_guard_aider(
    repo, run_launcher, version, adapters, expected_error
):
    if adapters:
        repo.run_init(adapters)
    assert expected_error in run_launcher(version).check_exit_code(1).stderr


def test_find_aider_python_resolves_symlink_and_shell_wrapper(tmp_path):
    install_directory, symlink_directory = tmp_path / "my tools/bin", tmp_path / "bin"
    install_directory.mkdir(parents=True)
    symlink_directory.mkdir()
    for name in ("aider", "python"):
        (install_directory / name).write_text("#!/bin/sh\n")
        (install_directory / name).chmod(0o755)
    (symlink_directory / "aider").symlink_to(install_directory / "aider")
    assert launcher.find_aider_python(str(symlink_directory)) == str(install_directory / "python")
