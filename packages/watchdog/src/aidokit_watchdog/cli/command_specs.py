"""Define the commands as data, for both front ends: `aidokit` and `python3 .aido/watchdog`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from aidokit_watchdog.cli import (
    approval_commands,
    diff_commands,
    log_commands,
    status_commands,
    task_commands,
    undo_commands,
)
from aidokit_watchdog.cli.check_command import run_check
from aidokit_watchdog.cli.exec_command import run_exec
from aidokit_watchdog.cli.explain import run_explain
from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.purge_command import run_purge
from aidokit_watchdog.cli.result import CommandResult
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.lookup import get_journal_directory
from aidokit_watchdog.migrations import migrate_stored_data
from aidokit_watchdog.state.discovery import find_workspace, select_shared_state
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import paths
from aidokit_watchdog.tasks import beads, status

_JOURNAL_COMMANDS = ("log", "diff", "show", "undo", "redo", "restore", "purge")


class ParameterSpec(NamedTuple):
    """A positional argument, or an option if `name` starts with dashes.

    `arity` is `1`, `?`, `*`, `+`, or `0` for a flag.
    """

    name: str
    metavar: str
    help: str = ""
    arity: str = "?"

    @property
    def key(self) -> str:
        return self.name.lstrip("-").replace("-", "_")


class CommandSpec(NamedTuple):
    """A command's name, handler, help text and parameters."""

    name: str
    handler: Callable[..., CommandResult]
    help: str
    example: str
    parameters: tuple[ParameterSpec, ...] = ()
    is_mutating: bool = False

    def run(
        self, start_directory: str, arguments: dict[str, Any], **handler_options: Any
    ) -> CommandResult:
        """Run the handler in the project that contains `start_directory`.

        `arguments` has each parameter by its key, plus `as_json`, `dry_run` and `yes`.
        `handler_options` are further keyword arguments for the handler.
        """
        is_setup_optional = self.name == "exec" or bool(arguments.get("run"))
        workspace = _find_project(start_directory, self.name, is_setup_optional)
        if self.name != "task start":  # `task start` gives a worktree a separate task
            workspace = select_shared_state(workspace)
        migrate_stored_data(workspace)
        options = GlobalOptions(*(bool(arguments.get(flag)) for flag in GlobalOptions._fields))
        values = {parameter.key: arguments[parameter.key] for parameter in self.parameters}
        result = self.handler(workspace, options, **values, **handler_options)
        if self.is_mutating:
            result.data["dryRun"] = options.dry_run
        if self.is_mutating and self.name.startswith("task ") and not options.dry_run:
            result.lines += _sync_beads(workspace)
        return result


def run_task_start(workspace: Workspace, task_id: str) -> CommandResult:
    """Run `task start` for `task_id` without parsing a command line."""
    migrate_stored_data(workspace)
    result = task_commands.run_task_start(workspace, GlobalOptions(), task_id)
    result.lines += _sync_beads(workspace)
    return result


def _find_project(start_directory: str, command_name: str, is_setup_optional: bool) -> Workspace:
    """Return the workspace at `start_directory`, or the git checkout if `is_setup_optional`.

    A journal command needs no setup either: `undo` can restore `.aido/` if it was deleted.
    """
    try:
        return find_workspace(start_directory)
    except AidokitError:
        cwd = paths.resolve_path(start_directory)
        workspace = Workspace(paths.find_checkout_root(cwd) or start_directory, cwd=cwd)
        if not is_setup_optional and (
            command_name not in _JOURNAL_COMMANDS
            or not os.path.isdir(get_journal_directory(workspace.git))
        ):
            raise
    return workspace


def _sync_beads(workspace: Workspace) -> list[str]:
    """Sync the tasks to Beads and return notes. Never fails, since the command has succeeded."""
    snapshot = Snapshot(workspace)
    try:
        uses_beads = snapshot.settings.install_config.uses_beads
        return beads.sync_tasks(workspace, status.list_tasks(snapshot)) if uses_beads else []
    except AidokitError:
        return []  # `status` reports the corrupt configuration or state


_FORCE_PARAMETER = ParameterSpec(
    "--force", "", "Overwrite other edits too. The journal keeps a copy.", "0"
)
_REVISION_PARAMETER = ParameterSpec(
    "--at",
    "REVISION",
    "An id from `log PATH`, or a turn for the state before it. By default the previous version.",
)

COMMAND_SPECS = (
    CommandSpec(
        "task new",
        task_commands.run_task_new,
        "Write a brief for a new task.",
        'task new "Limit logins" --scope src/app --acceptance "6th gets 429"',
        (
            ParameterSpec("title", "TITLE", arity="1"),
            ParameterSpec("--id", "ID", "The task's id. By default it is made from the title."),
            ParameterSpec(
                "--goal", "TEXT", "What should be true afterwards. By default the title."
            ),
            ParameterSpec("--scope", "GLOB", "Files that the agent may change. Repeatable.", "*"),
            ParameterSpec("--acceptance", "TEXT", "Something that must hold. Repeatable.", "*"),
            ParameterSpec(
                "--validation", "COMMAND", "Runs in place of the policy's commands.", "*"
            ),
            ParameterSpec("--may-delete", "GLOB", "Files that the agent may delete.", "*"),
            ParameterSpec("--may-bump", "GLOB", "Manifests whose version it may change.", "*"),
            ParameterSpec(
                "--may-drop-tests", "TEST", "Tests or test files that it may remove.", "*"
            ),
            ParameterSpec("--depends-on", "ID", "A task that comes first. Repeatable.", "*"),
        ),
        is_mutating=True,
    ),
    CommandSpec(
        "task list", status_commands.run_task_list, "List the tasks and their state.", "task list"
    ),
    CommandSpec(
        "task start",
        task_commands.run_task_start,
        "Approve a brief: freeze its scope and begin guarding.",
        "task start T-001",
        (ParameterSpec("task_id", "ID", arity="1"),),
        is_mutating=True,
    ),
    CommandSpec(
        "task finish",
        task_commands.run_task_finish,
        "Run the validation commands; if they pass, the task is done.",
        "task finish",
        (ParameterSpec("task_id", "ID"),),
        is_mutating=True,
    ),
    CommandSpec(
        "task stop",
        task_commands.run_task_stop,
        "Stop a task, or close a finished one. Its changes stay.",
        "task stop",
        (ParameterSpec("task_id", "ID"),),
        is_mutating=True,
    ),
    CommandSpec(
        "task cancel",
        task_commands.run_task_cancel,
        "Cancel a task permanently. Its changes stay.",
        "task cancel T-001",
        (ParameterSpec("task_id", "ID"),),
        is_mutating=True,
    ),
    CommandSpec(
        "task undo",
        undo_commands.run_task_undo,
        "Revert all changes that agents made in a task.",
        "task undo --dry-run",
        (ParameterSpec("task_id", "ID"), _FORCE_PARAMETER),
        is_mutating=True,
    ),
    CommandSpec(
        "status",
        status_commands.run_status,
        "Show the task, blockers and what to do next.",
        "status",
    ),
    CommandSpec(
        "log",
        log_commands.run_log,
        "Show the agents' recent turns, or the versions of a file.",
        "log --since 2h src/app",
        (
            ParameterSpec("paths", "PATH...", arity="*"),
            ParameterSpec("--all", "", "Every turn, and the changes outside turns.", "0"),
            ParameterSpec("--since", "WHEN", "From a turn, a date, or a duration such as 2h."),
            ParameterSpec("--task", "ID", "Only this task's turns."),
            ParameterSpec(
                "--limit", "N", f"How many turns; {log_commands.DEFAULT_TURN_LIMIT} by default."
            ),
        ),
    ),
    CommandSpec(
        "diff",
        diff_commands.run_diff,
        "Show an agent's changes in a turn, by default the last.",
        "diff 12 -- src/app",
        (
            ParameterSpec("turn", "TURN"),
            ParameterSpec("paths", "PATH...", arity="*"),
            ParameterSpec("--stat", "", "Show line counts instead of the patch.", "0"),
        ),
    ),
    CommandSpec(
        "show",
        diff_commands.run_show,
        "Print a recorded version of a file.",
        "show src/app/main.py --at c12",
        (ParameterSpec("path", "PATH", arity="1"), _REVISION_PARAMETER),
    ),
    CommandSpec(
        "exec",
        run_exec,
        "Run a command in a temporary copy of an earlier state.",
        "exec --at HEAD -- pytest -x",
        (
            ParameterSpec(
                "--at", "REVISION", "A checkpoint id, a turn number or a git revision. Required."
            ),
            ParameterSpec("argv", "COMMAND...", arity="+"),
        ),
    ),
    CommandSpec(
        "undo",
        undo_commands.run_undo,
        "Revert an agent's last turn, and keep your own edits.",
        "undo --since 12 src/app",
        (
            ParameterSpec("paths", "PATH...", arity="*"),
            ParameterSpec("--turn", "TURN", "Revert only this turn."),
            ParameterSpec("--since", "TURN", "Revert this turn and every later one."),
            ParameterSpec("--session", "ID", "Revert every turn of this session."),
            _FORCE_PARAMETER,
        ),
        is_mutating=True,
    ),
    CommandSpec(
        "redo",
        undo_commands.run_redo,
        "Reverse the last undo.",
        "redo",
        (_FORCE_PARAMETER,),
        is_mutating=True,
    ),
    CommandSpec(
        "restore",
        undo_commands.run_restore,
        "Put files back at a recorded version, whoever changed them.",
        "restore .env --at c12",
        (ParameterSpec("paths", "PATH...", arity="+"), _REVISION_PARAMETER),
        is_mutating=True,
    ),
    CommandSpec(
        "purge",
        run_purge,
        "Delete stored versions of files, such as a secret.",
        "purge .env",
        (ParameterSpec("paths", "PATH...", arity="*"),),
        is_mutating=True,
    ),
    CommandSpec(
        "approve",
        approval_commands.run_approve,
        "Approve the last blocker, or widen the active task.",
        'approve --scope "docs/**"',
        (
            ParameterSpec("blocker", "BLOCKER"),
            ParameterSpec("--all", "", "List every open blocker, and approve them all.", "0"),
            ParameterSpec("--scope", "GLOB", "Let the agent write these files.", "*"),
            ParameterSpec("--delete", "GLOB", "Let the agent delete these files.", "*"),
            ParameterSpec("--bump", "GLOB", "Let the agent change these manifests' version.", "*"),
        ),
        is_mutating=True,
    ),
    CommandSpec(
        "pause",
        approval_commands.run_pause,
        "Pause enforcement (15 minutes; 0 resumes).",
        "pause 30",
        (ParameterSpec("minutes", "MINUTES"),),
        is_mutating=True,
    ),
    CommandSpec(
        "explain",
        run_explain,
        "Show what the watchdog would do with a shell command.",
        'explain "rm -rf docs"',
        (
            ParameterSpec("command", "COMMAND", arity="1"),
            ParameterSpec("--role", "ROLE", "Evaluate it for this role."),
        ),
    ),
    CommandSpec(
        "check",
        run_check,
        "Check uncommitted changes, or a branch, against the rules.",
        "check --base origin/main --run",
        (
            ParameterSpec("--task", "ID", "The task to check against; by default the active one."),
            ParameterSpec("--base", "REF", "Check the diff from this branch, with its policy."),
            ParameterSpec("--run", "", "Run the validation, and the base's tests too.", "0"),
            ParameterSpec(
                "--validation", "COMMAND", "With --run, the command to run. Repeatable.", "*"
            ),
            ParameterSpec(
                "--format",
                "FORMAT",
                "text, markdown, github (annotations) or github-actions (also the job's summary).",
            ),
        ),
    ),
)
