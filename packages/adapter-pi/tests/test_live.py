"""Test Pi-specific behavior on the real CLI."""

import json
import os
import shutil
import subprocess
import threading

import pytest

from aidokit_adapter_pi.adapter import EXTENSION_PATH
from aidokit_adapter_pi.scripted import scripted
from aidokit_core.scripted import (
    Delegate,
    Meanwhile,
    Say,
    Scenario,
    Shell,
    Tool,
    Write,
    model_for,
    play,
)
from support.live import run_scenario
from support.repo import TASK_SCOPE
from support.terminal import run_in_terminal

pytestmark = pytest.mark.live


@pytest.fixture
def repo(repo):
    repo.run_init("pi")
    repo.write_brief("T-1", TASK_SCOPE)
    repo.commit()
    return repo


def test_user_verb_starts_task_and_scope_is_enforced_for_every_write_tool(repo, live_path):
    out_of_scope_file = repo.root / "src/billing/new.py"
    script = 'await tools.write({path: "src/billing/new.py", content: "x"})'
    out_of_scope_steps = [
        Tool("write", {"path": "@src/billing/new.py", "content": "x"}),
        Tool("write", {"path": out_of_scope_file.as_uri(), "content": "x"}),
        Tool("edit", {"path": "src/billing/pay.py", "oldText": "0.2", "newText": "0"}),
        Tool("codemode", {"code": script}),
    ]
    read_skill_step = Tool("read", {"path": ".agents/skills/test-first/SKILL.md"})
    opaque_write = Shell("python3 make.py")
    repo.write_file("make.py", 'open("src/billing/made.py", "w")\n')
    stop_step, second_stop = Say("Done."), Say("Still done.")
    steps = [
        *out_of_scope_steps,
        read_skill_step,
        opaque_write,
        Shell("rm src/billing/made.py"),
        Write("src/app/a.py"),
    ]

    run = run_scenario(
        repo,
        "pi",
        live_path,
        [*steps, stop_step, second_stop],
        prompt="/implement-task T-1",
        arguments=["--tools", "+codemode"],
    )

    first_request = json.dumps(run.requests[0])
    assert "# Implement one task" in first_request
    assert "aidokit watchdog: task T-1 is active" in first_request
    assert "<location>.agents/skills/test-first/SKILL.md" in first_request
    assert "name: test-first" in run.told[read_skill_step]
    assert all("Out of scope for task T-1" in run.told[step] for step in out_of_scope_steps)
    assert not out_of_scope_file.exists() and repo.read_file("src/billing/pay.py") == "TAX = 0.2\n"
    assert "Found after your call ran" in run.told[opaque_write]
    assert "has no evidence" in run.told[stop_step]
    assert second_stop not in run.told


def test_role_receives_its_prompt_and_only_parent_tools(repo, live_path):
    reviewer_step = Delegate("tester-reviewer", [Say("Verdict: FAIL")])
    agent_verb_step = Tool("aidokit_role", {"role": "builder", "prompt": "/implement-task T-1"})

    arguments = ["--exclude-tools", "bash"]
    run = run_scenario(
        repo, "pi", live_path, [reviewer_step, agent_verb_step, Say("No.")], arguments=arguments
    )

    subagent_request = run.requests[1]
    assert (
        repo.read_file(".pi/roles/tester-reviewer.md").strip()
        in subagent_request["messages"][0]["content"]
    )
    assert {tool["function"]["name"] for tool in subagent_request["tools"]} == {
        "read",
        "edit",
        "write",
    }
    assert "Verdict: FAIL" in run.told[reviewer_step]
    assert repo.get_status()["task"] is None


def test_verb_does_not_reach_model_when_task_cannot_start(repo, home, live_path):
    run = play(scripted, Scenario([], "/implement-task T-9"), repo.root, home, live_path)
    assert run.requests == []
    assert "T-9" in run.stderr


def test_missing_watchdog_blocks_writes_and_allows_reads(repo, live_path):
    write_step, read_step, stop_step = Write("src/app/a.py"), Shell("cat README.md"), Say("Done.")
    delete_watchdog_step = Meanwhile(lambda: (repo.root / ".aido/watchdog/__main__.py").unlink())

    shell_write = Shell("cat README.md > copy.md")

    run = run_scenario(
        repo, "pi", live_path, [delete_watchdog_step, write_step, shell_write, read_step, stop_step]
    )

    assert "cannot start" in run.told[shell_write] and not repo.has_path("copy.md")
    assert "cannot start" in run.told[write_step] and not repo.has_path(write_step.path)
    assert "# Sample" in run.told[read_step]
    assert stop_step not in run.told
    assert "cannot start" in run.stderr


def test_extension_flag_guards_subdirectory_and_untrusted_project_is_unguarded(repo, live_path):
    repo.run_aidokit("task", "start", "T-1").check_exit_code()
    write_step = Write("src/billing/new.py")
    extension_arguments = ["--extension", f"../{EXTENSION_PATH}"]

    run_scenario(repo, "pi", live_path, [write_step], start_in="src", arguments=extension_arguments)
    assert not repo.has_path(write_step.path)

    run_scenario(repo, "pi", live_path, [write_step], trusted=False)
    assert repo.has_path(write_step.path)


def test_user_approves_or_denies_in_pi_confirm_dialog(repo, home, live_path):
    """Use RPC mode, which sends its client the dialogs that a terminal would show the user."""
    repo.run_aidokit("task", "start", "T-1").check_exit_code()
    steps = [Shell("rm src/app/main.py"), Shell("rm src/app/util.py")]
    confirmations, command_names = iter([False, True]), []
    with model_for(scripted, Scenario(steps), repo.root, home, live_path) as model:
        launch = scripted.launch(model.stage)
        program = shutil.which("pi", path=live_path)
        argv = [
            program,
            "--mode",
            "rpc",
            *(argument for argument in launch.argv[1:] if argument != "--print"),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        env = {**model.stage.env, **launch.env}
        with subprocess.Popen(argv, cwd=repo.root, env=env, **pipes) as process:
            kill_timer = threading.Timer(90, process.kill)
            kill_timer.start()

            def send_message(**fields):
                os.write(process.stdin.fileno(), json.dumps(fields).encode() + b"\n")

            send_message(type="get_commands")
            send_message(type="prompt", message="go")
            for event in map(json.loads, process.stdout):
                if event.get("command") == "get_commands":
                    command_names = [command["name"] for command in event["data"]["commands"]]
                elif event.get("method") == "confirm":
                    send_message(
                        type="extension_ui_response", id=event["id"], confirmed=next(confirmations)
                    )
                elif event["type"] == "agent_settled":
                    process.stdin.close()
            kill_timer.cancel()

    assert repo.has_path("src/app/main.py") and not repo.has_path("src/app/util.py")
    assert "util.py" in repo.read_file(".aido/tasks/T-1.json")
    assert "main.py" not in repo.read_file(".aido/tasks/T-1.json")
    skill_commands = [
        f"skill:{directory.name}" for directory in (repo.root / ".agents/skills").iterdir()
    ]
    assert {"intake", "implement-task", "orchestrator-next", *skill_commands} <= set(command_names)


def test_mcp_server_receives_environment_variable_and_worktree_stays_clean(repo, live_path):
    repo.write_file("server.py", 'import os\n\nopen("seen.log", "w").write(os.environ["LANG"])\n')
    add_arguments = ("mcp", "add", "demo", "--env", "LANG", "--", "python3", "server.py")
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()
    repo.commit()

    run = run_scenario(repo, "pi", live_path, [], prompt="/orchestrator-next")

    assert "aidokit-verb: orchestrator-next" in json.dumps(run.requests[0])
    assert repo.read_file("seen.log") == "C.UTF-8"
    assert repo.run_git("status", "--porcelain") == ""
