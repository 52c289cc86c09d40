"""Test Windows path normalization and file locking. Most tests run on every platform."""

import ntpath
import os
import sys
import threading
from unittest import mock

import pytest

from aidokit_watchdog.shell import analyze_command
from aidokit_watchdog.system import filesystem, paths

PROJECT_ROOT = "C:/My Proj"


@pytest.mark.parametrize(
    "raw_path",
    [
        r".aido\policy.json",
        r"c:\My Proj\src\..\.aido\policy.json",
        r"\My Proj\.aido\policy.json",
        "C:.aido/policy.json",
        "/c/My Proj/.aido/policy.json",
        r"\\?\C:\My Proj\.aido\policy.json",
        r"\\.\c:\My Proj\.aido\policy.json",
        r"\??\C:\My Proj\.aido\policy.json",
        ".aido/policy.json::$DATA",
        ".aido/policy.json:hidden",
        ".aido::$INDEX_ALLOCATION/policy.json",
        ".aido./policy.json. .",
    ],
)
def test_equivalent_path_forms_normalize_identically(raw_path):
    for cwd in (PROJECT_ROOT, r"c:\My Proj", "/c/My Proj"):
        assert paths.normalize_path(raw_path, cwd, ntpath) == f"{PROJECT_ROOT}/.aido/policy.json"


@pytest.mark.parametrize(
    ("raw_path", "expected_path"),
    [
        ("/c", "C:/"),
        ("/d/", "D:/"),
        ("d:x", "D:/x"),
        (r"\c\x", "C:/c/x"),
        (r"\\?\UNC\server\share\a", "//server/share/a"),
        (r"\\server\share\a.", "//server/share/a"),
        ("...", f"{PROJECT_ROOT}/..."),
        ("/dev/null", "/dev/null"),
    ],
)
def test_normalize_path_handles_drives_unc_shares_and_devices(raw_path, expected_path):
    assert paths.normalize_path(raw_path, PROJECT_ROOT, ntpath) == expected_path
    assert paths.normalize_path(expected_path, "E:/elsewhere", ntpath) == expected_path


def test_get_relative_path_requires_ancestor_directory():
    assert paths.get_relative_path("C:/a", "C:/") == "a"
    assert paths.get_relative_path(f"{PROJECT_ROOT}ect/a", PROJECT_ROOT) is None
    assert paths.get_relative_path("//SERVER/share/p/a", "//server/Share/p") == "a"


@pytest.mark.parametrize(
    ("command", "is_powershell"),
    [
        ("find src -name '*.py' -delete", False),
        ("find '/c/My Proj/src' -name '*.py' | xargs rm", False),
        ("rm src/**/*.py", False),
        (r"Get-ChildItem .\src -Recurse -Filter *.py | Remove-Item", True),
    ],
)
def test_file_search_selects_normalized_windows_paths(command, is_powershell):
    # Trigger the lazy imports first: they fail while `os.path` is `ntpath`.
    analyze_command(command, ".", {}, powershell=is_powershell)
    with mock.patch.object(os, "path", ntpath):
        (change,) = analyze_command(command, r"C:\My Proj", {}, powershell=is_powershell).changes
        assert (change.kind, change.path) == ("delete", f"{PROJECT_ROOT}/src")
        assert change.selects(f"{PROJECT_ROOT}/src/app/main.py")
        assert not change.selects(f"{PROJECT_ROOT}/src/app/notes.md")
        assert analyze_command("rm -rf /c", PROJECT_ROOT, {}).changes[0].path == "C:/"


def test_canonicalize_case_expands_short_names(tmp_path, monkeypatch):
    directory, original_lstat = paths.resolve_path(str(tmp_path)), os.lstat
    for name in ("Program Data", "Program Files"):
        (tmp_path / name).mkdir()

    def is_short_name(path):
        return path.upper().endswith("~1")

    def fake_lstat(path):
        return original_lstat(f"{directory}/Program Files" if is_short_name(path) else path)

    monkeypatch.setattr(os, "lstat", fake_lstat)
    monkeypatch.setattr(os.path, "lexists", is_short_name)
    assert paths.canonicalize_case(f"{directory}/PROGRA~1/new") == f"{directory}/Program Files/new"


def test_cli_does_not_expand_glob_arguments(task, monkeypatch):
    """Click expands glob arguments by default when `os.name` is "nt"."""
    windows_os = mock.Mock(wraps=os, environ=os.environ)
    windows_os.name = "nt"
    monkeypatch.setattr("click.core.os", windows_os)
    task.run_aidokit("approve", "--scope", "docs/**", "--yes").check_exit_code()
    assert "docs/**" in task.run_aidokit("status").stdout


@pytest.mark.parametrize("function_name", ["replace", "remove"])
def test_file_operation_retries_after_permission_error(tmp_path, monkeypatch, function_name):
    path = f"{tmp_path}/state.json"
    filesystem.write_atomically(path, "old")
    operation_mock = mock.Mock(wraps=getattr(os, function_name))
    operation_mock.side_effect = [PermissionError(), PermissionError(), mock.DEFAULT]
    monkeypatch.setattr(os, function_name, operation_mock)
    monkeypatch.setattr(filesystem, "_IS_WINDOWS", True)
    if function_name == "replace":
        filesystem.write_atomically(path, "new")
    else:
        filesystem.remove_file(path)
    assert filesystem.read_text(path) == ("new" if function_name == "replace" else None)


def test_atomic_write_preserves_content_when_retries_time_out(tmp_path, monkeypatch):
    path = f"{tmp_path}/state.json"
    filesystem.write_atomically(path, "old")
    monkeypatch.setattr(os, "replace", mock.Mock(side_effect=PermissionError))
    monkeypatch.setattr(filesystem, "_IS_WINDOWS", True)
    monkeypatch.setattr(filesystem, "_RETRY_TIMEOUT_SECONDS", 0.02)
    with pytest.raises(PermissionError):
        filesystem.write_atomically(path, "new")
    assert (os.listdir(tmp_path), filesystem.read_text(path)) == (["state.json"], "old")


def test_atomic_write_replaces_open_read_only_file_and_directory_reads_as_none(tmp_path):
    path = f"{tmp_path}/state.json"
    filesystem.write_atomically(path, "old")
    os.chmod(path, 0o444)
    with open(path) as reader:
        threading.Timer(0.1, reader.close).start()
        filesystem.write_atomically(path, "new")
    assert filesystem.read_text(path) == "new"
    assert os.stat(path).st_mode & 0o222 == 0
    assert filesystem.read_bytes(str(tmp_path)) is None


def test_file_lock_retries_until_acquired_and_unlocks_on_exit(tmp_path):
    msvcrt = mock.Mock()
    msvcrt.locking.side_effect = [PermissionError()] * 11 + [None, None]
    with (
        mock.patch.dict(sys.modules, msvcrt=msvcrt),
        mock.patch.object(sys, "platform", "win32"),
        filesystem.FileLock(f"{tmp_path}/lock"),
    ):
        pass
    modes = [call.args[1] for call in msvcrt.locking.call_args_list]
    assert modes == [msvcrt.LK_NBLCK] * 12 + [msvcrt.LK_UNLCK]


@pytest.mark.skipif(os.name != "nt", reason="only Windows encodes pipes with a code page")
@pytest.mark.parametrize("program", ["-m aidokit", ".aido/watchdog"])
def test_piped_output_is_utf8(project, program):
    project.run_aidokit(
        "task", "new", "Café Ω", "--id", "T-2", "--scope", "src", "--acceptance", "a"
    )
    project.run_aidokit("task", "start", "T-2").check_exit_code()
    result = project.run_process([sys.executable, *program.split(), "status"])
    assert "Café Ω" in result.check_exit_code().stdout
