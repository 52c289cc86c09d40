"""Run a project's hook entries as their CLIs do, with a chosen set of Python interpreters."""

import os
import shutil
import sys

from aidokit_core.registry import Registry
from aidokit_core.scripted.probe import Moment, run_hook
from support.repo import SAMPLE_FILES, TASK_SCOPE, Repo

SHELL_HOOK_ADAPTERS = ["claude-code", "codex", "copilot", "gemini"]
REAL_PYTHON_SCRIPT = f'exec "{os.path.realpath(sys.executable)}" "$@"'
STORE_STUB_SCRIPT = "echo 'Python was not found; install it from the Microsoft Store' >&2; exit 49"


def create_special_character_project(tmp_path, adapters):
    """Create a project with an active task, in a directory named with shell metacharacters."""
    repo = Repo.create(tmp_path / "Zoë's café [2] $x", SAMPLE_FILES)
    repo.run_init(adapters)
    repo.start_task("T-1", (*TASK_SCOPE, "docs/été.md"))
    return repo


def build_search_path(directory, source_path, **interpreter_scripts):
    """Create `directory` with the shells and utilities of `source_path`, and return it as a PATH.

    `interpreter_scripts` maps the name of each Python on that PATH to a shell command.
    """
    directory.mkdir()
    for name in ("sh", "bash", "git", "pwsh", "dirname", "readlink"):
        if program := shutil.which(name, path=source_path):
            (directory / name).symlink_to(program)
    for name, shell_command in interpreter_scripts.items():
        (directory / name).write_text(f"#!/bin/sh\n{shell_command}\n")
        (directory / name).chmod(0o755)
    return str(directory)


def get_probe(adapter):
    return Registry.discover().get_adapter(adapter).extension("probe")


def run_hook_entry(repo, adapter, step, search_path, platform="linux"):
    """Run the pre-call hook of `adapter` for `step`, or its stop hook if `step` is None."""
    moment = Moment("before" if step else "stop", repo.root, repo.root.parent, step)
    return run_hook(get_probe(adapter), moment, {**os.environ, "PATH": search_path}, platform)
