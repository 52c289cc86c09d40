"""Reads have no side effects, and every write goes through the lock or through `Task`."""

import ast
from pathlib import Path

import pytest

import aidokit_watchdog
from aidokit_watchdog.api import Event
from aidokit_watchdog.journal.access import scan_workspace
from aidokit_watchdog.rules.tool_call import ToolCall, evaluate_call
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.task import Task
from aidokit_watchdog.state.transaction import Transaction, WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent

SOURCE_DIRECTORY = Path(aidokit_watchdog.__file__).parent
COMMANDS = (
    "echo 1 > ~/new.txt; touch data.sqlite",
    "rm -rf src docs",
    "git reset --hard",
    "git checkout -- src/app/main.py",
    "git stash drop",
    "git clean -fdx",
    "cat .env",
    "pytest",
)


def read_all_files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_evaluating_calls_and_scanning_change_no_file_and_no_state(task):
    task.write_file("docs/guide.md", "Stashed.\n")
    task.run_git("stash", "push", "-q", "docs")
    Agent(task).write_file("src/app/main.py")
    task.write_file("src/app/main.py", "x = 1\ny = 2\n")
    task.write_file(".env", "TOKEN=1\n")
    workspace = Workspace(str(task.root))
    snapshot = Snapshot(workspace)
    original_files, original_state = read_all_files(task.root), repr(snapshot.state.as_json())

    events = [Event("before", cwd=workspace.root, command=command) for command in COMMANDS]
    calls = [ToolCall(snapshot, event) for event in events]
    rules = {violation.rule for call in calls for violation in evaluate_call(call).violations}
    scan_workspace(workspace)

    assert {"destructive", "deletion", "secret"} <= rules
    assert repr(snapshot.state.as_json()) == original_state
    assert read_all_files(task.root) == original_files


def test_workspace_is_immutable(tmp_path):
    with pytest.raises(AttributeError, match="immutable"):
        Workspace(str(tmp_path)).cwd = "/"


def test_transaction_requires_acquired_lock(tmp_path):
    with pytest.raises(RuntimeError, match="acquired"):
        Transaction(WorkspaceLock(Workspace(str(tmp_path))), None)


def test_transaction_is_saved_only_without_exception(project):
    workspace = Workspace(str(project.root))
    with WorkspaceLock(workspace) as transaction:
        transaction.state.paused_until = 1.0
    with pytest.raises(KeyError), WorkspaceLock(workspace) as transaction:
        transaction.state.paused_until = 2.0
        raise KeyError

    assert Snapshot(workspace).state.paused_until == 1.0


def find_assigned_attributes(path):
    """Return each attribute that the module at `path` assigns on an object other than `self`."""
    return {
        node.attr
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) != "self"
    }


def test_only_task_module_assigns_task_status_and_flags():
    protected_attributes = {"status", "evidence", *Task.KEYS} - {"counters"}
    assignments = {
        f"{path.name}: {attribute}"
        for path in SOURCE_DIRECTORY.rglob("*.py")
        if path != SOURCE_DIRECTORY / "state/task.py"
        for attribute in find_assigned_attributes(path) & protected_attributes
    }

    assert assignments == set()
