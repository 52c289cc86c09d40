"""A pytest plugin that skips a test when the host lacks a feature that the test uses.

On Windows it detects Git Bash, symlinks, file modes, shebang scripts and POSIX-only standard
library modules. On macOS it detects GNU `sed -i`, `timeout` and `truncate`. For any other
requirement, mark the test `bash`, `posix` or `linux`.
"""

import os
import shutil
import signal
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from aidokit_watchdog.evidence.validation import find_bash
from support.environment import MISSING_GNU_TOOL_MARKER

IS_WINDOWS = os.name == "nt"
BASH_PATH = find_bash(IS_WINDOWS)
_MARKER_AVAILABILITY = {
    "posix": not IS_WINDOWS,
    "linux": sys.platform == "linux",
    "bash": bool(BASH_PATH),
}
_POSIX_MODULES = ("fcntl", "pty", "pwd", "resource", "termios")


def pytest_runtest_setup(item):
    for marker, is_available in _MARKER_AVAILABILITY.items():
        if item.get_closest_marker(marker) and not is_available:
            pytest.skip(f"needs {marker}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    marker_file = Path(item.funcargs.get("home", ""), MISSING_GNU_TOOL_MARKER)
    try:
        return (yield)
    except (AttributeError, ImportError) as error:
        is_posix = error.name in _POSIX_MODULES or getattr(error, "obj", None) in (os, signal)
        *_, (raising_frame, _) = traceback.walk_tb(error.__traceback__)
        if IS_WINDOWS and is_posix and _is_test_frame(raising_frame):
            pytest.skip(f"needs {error.name}")
        raise
    finally:
        if marker_file.exists():
            pytest.skip(f"needs GNU {marker_file.read_text().strip()}")


def _is_test_frame(frame):
    """Return whether the nearest caller outside the standard library is test code.

    A missing feature in aidokit or pytest must fail the test instead of skipping it.
    """
    while frame.f_globals["__name__"].partition(".")[0] in sys.stdlib_module_names:
        frame = frame.f_back
    return not frame.f_globals["__name__"].startswith(("aidokit", "_pytest"))


def pytest_configure(config):
    if IS_WINDOWS:
        monkeypatch = pytest.MonkeyPatch()
        config.add_cleanup(monkeypatch.undo)
        monkeypatch.setattr(
            subprocess.Popen, "__init__", _wrap_popen_init(subprocess.Popen.__init__)
        )
        monkeypatch.setattr(os, "symlink", _wrap_symlink(os.symlink))
        monkeypatch.setattr(Path, "chmod", _wrap_chmod(Path.chmod))


def _wrap_popen_init(original_init):
    """Wrap `Popen.__init__` to resolve shells to Git Bash, and `python3` through PATH.

    By default Windows resolves `bash` to WSL, and `python3` to the Microsoft Store stub.
    """

    def init_process(process, args, *extra_args, **kwargs):
        if isinstance(args, list) and args[0] in (None, "sh", "bash", "/bin/sh"):
            args = [BASH_PATH or pytest.skip("needs Git Bash"), *args[1:]]
        elif isinstance(args, list) and args[0] == "python3":
            args = [shutil.which("python3"), *args[1:]]
        original_init(process, args, *extra_args, **kwargs)

    return init_process


def _wrap_symlink(symlink):
    def create_symlink(target, path, *extra_args, **kwargs):
        try:
            symlink(target, path, *extra_args, **kwargs)
        finally:
            if not os.path.islink(path) and _is_test_frame(sys._getframe(1)):
                pytest.skip("needs symlinks")

    return create_symlink


def _wrap_chmod(chmod):
    """Wrap `chmod` to skip a test that sets a mode which Windows cannot represent.

    Windows stores only the read-only flag, and does not execute shebang scripts.
    """

    def change_mode(path, mode, **kwargs):
        if mode not in (0o444, 0o644, 0o666) and _is_test_frame(sys._getframe(1)):
            pytest.skip("needs POSIX file modes")
        chmod(path, mode, **kwargs)

    return change_mode
