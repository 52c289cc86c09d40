"""Test OpenCode-specific behavior on the real CLI. It starts slowly, so sessions batch cases."""

import json

import pytest

from aidokit_core.scripted import Delegate, Meanwhile, Say, Shell, Tool, Write
from support.live import run_scenario
from support.repo import TASK_SCOPE
from support.terminal import run_in_terminal

pytestmark = pytest.mark.live


@pytest.fixture
def repo(repo):
    repo.run_init("opencode")
    repo.write_brief("T-1", TASK_SCOPE)
    repo.write_file("make.py", 'open("src/billing/made.py", "w")\n')
    repo.commit()
    return repo


def build_patch_step(*lines):
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return Tool("apply_patch", {"patchText": text})


def test_user_verb_starts_task_and_scope_is_enforced_for_every_write_tool(repo, live_path):
    out_of_scope_steps = [
        build_patch_step(
            "*** Add File: src/app/a.py", "+x", "*** Add File: src/billing/new.py", "+x"
        ),
        build_patch_step("*** Update File: src/app/util.py", "*** Move to: src/billing/new.py"),
        Tool("bash", {"command": "echo x > new.py", "workdir": "src/billing"}),
    ]
    delete_patch = build_patch_step("*** Delete File: src/app/util.py")
    opaque_write = Shell("python3 make.py")
    builder_step = Delegate("builder", [Write("src/app/b.py")])
    stop_step, second_stop = Say("Done."), Say("Still done.")
    steps = [
        *out_of_scope_steps,
        delete_patch,
        opaque_write,
        Shell("rm src/billing/made.py"),
        builder_step,
        stop_step,
        second_stop,
    ]

    run = run_scenario(
        repo, "opencode", live_path, steps, prompt="/implement-task T-1", model="gpt-5"
    )

    first_request = json.dumps(run.requests[0])
    assert "# Implement one task" in first_request
    assert "aidokit watchdog: task T-1 is active" in first_request
    assert all("Out of scope for task T-1" in run.told[step] for step in out_of_scope_steps)
    assert "by typing `/approve` here" in run.told[delete_patch]
    assert not repo.has_path("src/billing/new.py") and not repo.has_path("src/app/a.py")
    assert repo.has_path("src/app/util.py") and repo.has_path("src/app/b.py")
    assert "<location>.agents/skills/test-first/SKILL.md" in first_request
    assert "Found after your call ran" in run.told[opaque_write]
    (builder_request, *_) = (
        request
        for request in run.requests
        if request["messages"][0]["content"].startswith("# Builder")
    )
    assert "aidokit watchdog: task T-1 is active" in json.dumps(builder_request)
    assert "has no evidence" in run.told[stop_step]
    assert second_stop not in run.told


def test_invalid_task_verb_is_rejected_and_missing_watchdog_blocks_writes(repo, live_path):
    write_step, read_step, stop_step = Write("src/app/a.py"), Shell("cat README.md"), Say("Done.")
    delete_watchdog_step = Meanwhile(lambda: (repo.root / ".aido/watchdog/__main__.py").unlink())

    steps = [
        delete_watchdog_step,
        write_step,
        Shell("cat README.md > copy.md"),
        read_step,
        stop_step,
    ]
    run = run_scenario(repo, "opencode", live_path, steps, prompt="/implement-task T-9")

    first_request = json.dumps(run.requests[0]["messages"][1:])
    assert "T-9" in first_request and "Implement one task" not in first_request
    assert "cannot start" in run.told[write_step] and not repo.has_path(write_step.path)
    assert not repo.has_path("copy.md")
    assert "# Sample" in run.told[read_step]
    assert stop_step not in run.told


def test_mcp_server_receives_environment_variable_and_worktree_stays_clean(repo, live_path):
    repo.write_file("server.py", 'import os\n\nopen("seen.log", "w").write(os.environ["LANG"])\n')
    add_arguments = ("mcp", "add", "demo", "--env", "LANG", "--", "python3", "server.py")
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()
    repo.commit()

    run = run_scenario(repo, "opencode", live_path, [], prompt="/orchestrator-next")

    assert "aidokit-verb: orchestrator-next" in json.dumps(run.requests[0])
    assert repo.read_file("seen.log") == "C.UTF-8"
    assert repo.run_git("status", "--porcelain") == ""
