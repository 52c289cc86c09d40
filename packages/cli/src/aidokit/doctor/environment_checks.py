"""Check that this machine has the programs that the project's setup requires."""

import os
import re
import shutil
from pathlib import Path

from aidokit.doctor.project_loader import LazyProject
from aidokit_core.adapter import Finding
from aidokit_core.install.beads import SQLITE_HINT, SQLITE_MESSAGE, is_sqlite
from aidokit_core.mcp.changes import find_unmet_requirements
from aidokit_core.processes import run_group

# The hook entry tries each of these.
_INTERPRETER_COMMANDS = (("python3",), ("python",), ("py", "-3"))
_MIN_PYTHON_VERSION = (3, 9)


def check_interpreter(project: LazyProject) -> Finding:
    """Check that a Python interpreter of at least `_MIN_PYTHON_VERSION` is on the PATH."""
    rejections = []
    for name, *flags in _INTERPRETER_COMMANDS:
        program = shutil.which(name)
        if program is None:
            continue
        argv = [program, *flags, "-I", "-S", "-c", "import sys; print(sys.version)"]
        try:
            version = re.match(
                r"(\d+)\.(\d+)\S*", run_group(argv, project.root, os.environ, seconds=30).stdout
            )
        except OSError:
            version = None
        if version and (int(version[1]), int(version[2])) >= _MIN_PYTHON_VERSION:
            return Finding("pass", f"{version[0]}, at {program}")
        rejections.append(f"{program} {f'is {version[0]}' if version else 'does not start'}")
    message = "; ".join(rejections) or "none of python3, python and py is on the PATH"
    return Finding("fail", message, "Put Python 3.9 or later on the PATH of your agent CLI.")


def check_git(project: LazyProject) -> Finding:
    """Check that `project` is in a git repository that git accepts."""
    repository = project.snapshot.workspace.git
    checkout_root = repository.read_line("rev-parse", "--show-toplevel")
    if repository.checkout_root is None:
        return Finding(
            "fail", "this is not a git repository, so tasks and undo do not work", "Run `git init`."
        )
    if checkout_root is None:
        return Finding("fail", "git rejects this repository", "Run `git status` to see why.")
    return Finding("pass", checkout_root)


def check_mcp_servers(project: LazyProject) -> Finding | None:
    """Check that each MCP server of `project` is configured and has its requirements met."""
    servers = project.config.state.mcps
    adapter_names = [
        name for name in project.adapter_names if servers and name in project.registry.adapters
    ]
    for adapter in map(project.registry.get_adapter, adapter_names):
        installed_ids = {server.id for server in adapter.list_installed_mcps(project.ctx)}
        missing_ids = [mcp.server.id for mcp in servers if mcp.server.id not in installed_ids]
        if missing_ids and adapter.manifest.mcp_files:
            name = adapter.manifest.name
            if project.ctx.local and name not in project.ctx.mcp_paths:
                message = f"a private setup cannot add to {name}'s list of servers"
                return Finding("warn", message, "Share it with `aidokit init`.")
            message = f"{name}'s settings no longer have {', '.join(missing_ids)}"
            hint = (
                f"Run `aidokit mcp add {missing_ids[0]}`, or `aidokit mcp remove {missing_ids[0]}`."
            )
            return Finding("warn", message, hint)
    unmet_requirements = [*find_unmet_requirements(server) for server in servers]
    if unmet_requirements:
        return Finding(
            "warn", " ".join(unmet_requirements), "Provide that, or run `aidokit mcp remove ID`."
        )
    return Finding("pass", ", ".join(mcp.server.id for mcp in servers)) if servers else None


def check_beads(project: LazyProject) -> Finding | None:
    """Check that `bd` and its database exist, if Beads is enabled.

    `bd` is not run, because even a query may start a database server.
    """
    if not project.config.beads_enabled:
        return None
    if is_sqlite(project.root):
        return Finding("warn", f".beads/: {SQLITE_MESSAGE}", SQLITE_HINT)
    program, git_directory = (
        shutil.which("bd"),
        project.snapshot.workspace.git.get_common_directory(),
    )
    checkouts = [project.root, *([Path(git_directory).parent] if git_directory else [])]
    if program and (os.environ.get("BEADS_DIR") or any((c / ".beads").is_dir() for c in checkouts)):
        return Finding("pass", program)
    problem = "there is no .beads/" if program else "`bd` is not on the PATH"
    hint = f"{'Run' if program else 'Install Beads, and run'} `aidokit init --beads`."
    return Finding("warn", f"{problem}, so `status` orders tasks by their briefs alone", hint)
