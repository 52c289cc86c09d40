"""A grant covers only the paths or command shown to the user, and only for the stated time."""

import json

from aidokit_watchdog.api import Event
from aidokit_watchdog.hook.context import AgentHost
from aidokit_watchdog.hook.dispatcher import dispatch_event
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent


def test_path_grant_covers_only_approved_path_in_any_location(task, home):
    agent = Agent(task)
    assert agent.write_file(".aido/project.md", approve=True).action == "ask"
    assert agent.check_write(".aido/project.md").action == "allow"

    assert agent.check_write(home / "notes.txt").is_refused
    task.run_aidokit("approve").check_exit_code()
    assert not agent.check_write(home / "notes.txt").is_refused
    assert agent.check_write(home / "b").is_refused

    agent.send_verb("intake", "another thing")
    assert agent.write_file("src/app/main.py", approve=True).action == "ask"
    assert agent.check_write("src/app/main.py").action == "allow"
    assert agent.check_write("src/app/util.py").action == "ask"


def test_command_grant_is_single_use_and_expires_after_one_hour(task):
    agent = Agent(task)
    task.set_policy(commands={"ask": ["echo deploy"]})
    assert agent.run_command("echo deploy", approve=True).output == "deploy\n"
    assert agent.check_command("echo deploy").action == "ask"

    task.run_aidokit("approve").check_exit_code()
    state = json.loads(task.read_file(".aido/run/state.json"))
    state["grants"][0]["given"] -= 3601
    task.write_file(".aido/run/state.json", json.dumps(state))

    assert agent.check_command("echo deploy").action == "ask"


def test_approving_one_blocker_leaves_other_blockers_of_command_open(task):
    task.write_file("README.md", "The person's own.\n")
    command = "git reset --hard; touch Makefile"
    Agent(task).check_command(command)
    blocker_ids = {blocker["rule"]: blocker["id"] for blocker in task.get_status()["blockers"]}

    task.run_aidokit("approve", blocker_ids["destructive"]).check_exit_code()
    assert "Out of scope" in Agent(task).check_command(command).reason

    task.run_aidokit("approve", "--scope", "Make*").check_exit_code()
    assert task.get_status()["blockers"] == []


def test_failure_event_of_denied_call_creates_no_grant(task):
    agent = Agent(task)
    call_fields = {
        "tool_name": "Bash",
        "tool_input": {"command": "touch Makefile"},
        "tool_use_id": "a",
    }
    assert agent.send_event("PreToolUse", **call_fields).action == "deny"
    agent.send_event("PostToolUseFailure", **call_fields, error="Refused by a hook.")
    assert agent.check_write("Makefile").is_refused


def test_implement_task_does_not_start_task_when_prompt_author_is_unknown(project):
    event = Event("prompt", cwd=str(project.root), verb="implement-task", text="T-1")
    with WorkspaceLock(Workspace(str(project.root))) as locked_workspace:
        decision = dispatch_event(locked_workspace, event, AgentHost("any", can_ask=False))
    assert "no task is active" in decision.reason


def test_role_permissions_do_not_transfer_to_other_roles(project):
    project.start_task("T-2", ["src"], "\n## May bump\n- package.json\n")
    assert not Agent(project, role="maintainer").write_file("docs/guide.md").is_refused
    assert Agent(project, role="builder").check_write("docs/guide.md").is_refused
    reason = Agent(project, role="researcher").check_command("npm version minor").reason
    assert "read-only" in reason


def test_dry_run_modifies_no_files(task):
    Agent(task).write_file("src/app/new.py")
    Agent(task).send_prompt()
    snapshot = task.take_snapshot()
    for command in ("pause", "task stop", "task finish", "task start T-1", "task undo --yes"):
        task.run_aidokit(*command.split(), "--dry-run").check_exit_code()
        assert task.take_snapshot() == snapshot, command
