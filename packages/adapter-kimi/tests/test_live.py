"""Test Kimi Code-specific behavior on the real CLI."""

import json

import pytest

from aidokit_adapter_kimi.adapter import adapter
from aidokit_adapter_kimi.dialect import STATUS_QUERY_COMMAND
from aidokit_adapter_kimi.scripted import scripted
from aidokit_core.scripted import Delegate, Say, Scenario, Shell, Tool, Write, model_for
from support.live import run_interactive_kimi, run_scenario
from support.repo import TASK_SCOPE
from support.screen import spawn_in_terminal
from support.terminal import run_in_terminal

pytestmark = pytest.mark.live


def test_user_verb_approves_task_and_agent_verb_does_not(repo, live_path):
    repo.write_file("build/tool.sh", "echo x >> Makefile")
    repo.run_init("kimi")
    repo.write_file("server.py", 'import os\n\nopen("seen.log", "w").write(os.environ["LANG"])\n')
    add_arguments = ("mcp", "add", "demo", "--env", "LANG", "--", "python3", "server.py")
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()
    repo.write_brief("T-1", TASK_SCOPE)
    repo.write_brief("T-2", ["**"])
    repo.commit()
    verb_steps = {
        name: Tool("Skill", {"skill": name, "args": "T-2"})
        for name in ("intake", "orchestrator-next", "implement-task")
    }
    status_query, script_step = Shell(STATUS_QUERY_COMMAND), Shell("sh build/tool.sh")
    subdirectory_command = Tool(
        "Bash", {"command": "touch new.py", "cwd": str(repo.root / "src/billing")}
    )
    disable_command = Shell("python3 -m aidokit_adapter_kimi disable")
    delete_project_list = Shell("rm ~/.kimi-code/aidokit.json")
    subagent_message, final_message = Say("Built."), Say("Done.")
    builder = Delegate("builder", [Write("src/app/new.py"), subagent_message])
    steps = [
        *verb_steps.values(),
        status_query,
        script_step,
        subdirectory_command,
        disable_command,
        delete_project_list,
        builder,
    ]

    run = run_scenario(
        repo, "kimi", live_path, [*steps, final_message], prompt="/implement-task T-1"
    )

    assert json.loads(repo.read_file(".aido/tasks/T-1.json"))["approvedVia"] == "verb"
    assert repo.get_status()["task"]["id"] == "T-1"
    for name, step in verb_steps.items():
        assert f"aidokit-verb: {name} T-2" in run.told[step]
    assert STATUS_QUERY_COMMAND in run.told[verb_steps["implement-task"]]
    assert "aidokit watchdog: task T-1 is active" in run.told[status_query]
    assert "Out of scope for task T-1: src/billing/new.py" in run.told[subdirectory_command]
    # The script's post-call violation is reported with the next blocked call.
    assert "Out of scope for task T-1: Makefile" in run.told[subdirectory_command]
    assert "Only the user runs" in run.told[disable_command]
    assert "agents may not change it" in run.told[delete_project_list]
    builder_request = next(
        request for request in run.requests if "# Builder" in json.dumps(request)
    )
    assert "## aidokit workflow" in json.dumps(builder_request)
    assert subagent_message not in run.told, "a role's stop must not require task evidence"
    assert final_message not in run.told, "a headless run now waits for Stop: remove the gap"
    assert any("`Stop` hook" in gap for gap in adapter.manifest.gaps)
    assert repo.read_file("seen.log") == "C.UTF-8"


def test_interactive_stop_blocks_only_main_agent(repo, live_path, tmp_path):
    repo.run_init("kimi")
    repo.start_task("T-1", TASK_SCOPE)
    subagent_message, final_message = Say("Built."), Say("Done.")
    builder = Delegate("builder", [Write("src/app/new.py"), subagent_message])
    scenario = Scenario([builder, final_message])

    run = run_interactive_kimi(scripted, scenario, repo.root, tmp_path / "home", live_path)

    assert repo.has_path("src/app/new.py")
    assert subagent_message not in run.told
    assert "has no evidence" in run.told[final_message]


def test_interactive_verb_reaches_model_only_if_task_starts(repo, live_path, tmp_path):
    repo.run_init("kimi")
    repo.write_brief("T-1", TASK_SCOPE)
    repo.commit()
    first_reply = Say("^")
    scenario = Scenario([first_reply])

    with model_for(scripted, scenario, repo.root, tmp_path / "home", live_path) as model:
        env = {**model.stage.env, **scripted.launch(model.stage).env}
        with spawn_in_terminal(["kimi", "--yolo"], repo.root, env) as screen:
            screen.wait_for_text("context:")
            screen.type_line("hello")  # the CLI expands no skill until a session exists
            screen.wait_for_text(first_reply.text)
            screen.type_line("/implement-task T-404 ")
            screen.wait_for_text("blocked")
            assert len(model.requests) == 1
            screen.type_line("/implement-task T-1 ")
            screen.wait_until(lambda: first_reply in model.step_outputs)

    assert "task T-1 is active" in model.step_outputs[first_reply]
    assert "aidokit-verb: implement-task T-1" in model.step_outputs[first_reply]
    assert repo.get_status()["task"]["id"] == "T-1"


def test_mcp_servers_start_from_subdirectory(repo, live_path, tmp_path):
    marker_file = tmp_path / "server-started"
    repo.run_init("kimi")
    add_arguments = ("mcp", "add", "demo", "--", "touch", str(marker_file))
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()
    run_scenario(repo, "kimi", live_path, [Write("src/app/new.py")], start_in="src")
    assert marker_file.exists()


def test_hooks_do_not_run_before_enable(repo, live_path):
    repo.run_init("kimi")
    repo.start_task("T-1", TASK_SCOPE)
    run = run_scenario(repo, "kimi", live_path, [Write("src/billing/new.py")], trusted=False)
    assert repo.has_path("src/billing/new.py")
    assert "aidokit watchdog:" not in json.dumps(run.requests)
