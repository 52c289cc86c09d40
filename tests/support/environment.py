"""Isolate the test environment: a temporary HOME, and a PATH with only allowlisted programs."""

import os
import shutil
import sys
import venv
from pathlib import Path

_ALLOWED_PROGRAMS = """
awk basename bash cat chmod cmp cp cut date dd diff dirname env expr false find getconf git grep
gzip head id install kill ldd ln locale ls mkdir mktemp mv patch perl printf ps pwd readlink
realpath rm rmdir sed seq sh sleep sort stat stty tail tar tee test timeout touch tr true
truncate tty uname uniq unlink wc which whoami xargs
"""
_SYSTEM_VARIABLES = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP")
_PRESERVED_VARIABLE_PREFIXES = (
    "AIDOKIT_",
    "PYTEST_CURRENT_TEST",
    "PYTEST_XDIST_",
    "HYPOTHESIS_",
    *_SYSTEM_VARIABLES,
)
MISSING_GNU_TOOL_MARKER = "no-gnu-tool"
"""The file in a test's HOME that records a GNU tool which the test ran and the host lacks."""
ORIGINAL_ENVIRONMENT = dict(os.environ)
"""The environment at import time, for tests that need the host's package index or programs."""


def create_isolated_path(directory):
    """Populate `directory` with the allowlisted programs, and return the PATH value for them."""
    program_paths = {
        name: shutil.which(name, path=ORIGINAL_ENVIRONMENT["PATH"])
        for name in _ALLOWED_PROGRAMS.split()
    }
    python = os.path.realpath(ORIGINAL_ENVIRONMENT.get("AIDOKIT_HOOK_PYTHON", sys.executable))
    # On Windows, symlinks require a privilege, and programs load files from their own directory.
    if os.name == "nt":
        venv.create(directory)  # its python.exe is a launcher, which works under any name
        python3 = shutil.copy(
            Path(directory, "Scripts/python.exe"), Path(directory, "Scripts/python3.exe")
        )
        programs = filter(
            None, [python3, program_paths["git"], program_paths["sh"], program_paths["sed"]]
        )
        return os.pathsep.join(dict.fromkeys(map(os.path.dirname, programs)))
    if sys.platform != "linux":
        for name in ("sed", "timeout", "truncate"):
            program_paths[name] = _resolve_gnu_tool(directory, name, program_paths[name])
    for name, program in {**program_paths, "python3": python}.items():
        if program:
            Path(directory, name).symlink_to(program)
    return str(directory)


def _resolve_gnu_tool(directory, name, native_path):
    """Return Homebrew's GNU build of `name`, or a script that causes the test to be skipped.

    For `sed`, the script delegates to `native_path` unless the first argument is `-i`.
    """
    if program := shutil.which(f"g{name}", path=ORIGINAL_ENVIRONMENT["PATH"]):
        return program
    fallback_line = f'[ "$1" = -i ] || exec {native_path} "$@"' if name == "sed" else ""
    script = Path(directory, f"no-gnu-{name}")
    script.write_text(
        f'#!/bin/sh\n{fallback_line}\necho {name} > "$HOME/{MISSING_GNU_TOOL_MARKER}"\nexit 1\n'
    )
    script.chmod(0o755)
    return script


def isolate_environment(monkeypatch, home, path):
    for name in list(os.environ):
        if not name.startswith(_PRESERVED_VARIABLE_PREFIXES) or name == "AIDOKIT_ADAPTERS":
            monkeypatch.delenv(name)
    git_identity = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
    }
    variables = {"HOME": home, "USERPROFILE": home, "PATH": path, "LANG": "C.UTF-8"}
    variables["AIDOKIT_OFFLINE"] = "1"  # prevents `search` from querying a real index
    for name, value in {**variables, **git_identity, "GIT_CONFIG_NOSYSTEM": "1"}.items():
        monkeypatch.setenv(name, str(value))
