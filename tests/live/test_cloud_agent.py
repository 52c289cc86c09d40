"""Test the Copilot cloud agent by means of Copilot CLI, which sends the same payloads."""

from dataclasses import replace

import pytest

from aidokit_adapter_copilot.scripted import ScriptedCopilot
from aidokit_core.scripted import Scenario, Shell, Write, play
from support.repo import TASK_SCOPE, Repo

pytestmark = pytest.mark.live


class CloudCopilot(ScriptedCopilot):
    def launch(self, stage):
        launch = super().launch(stage)
        return replace(launch, env={**launch.env, "AIDOKIT_TASKS_FROM": "origin/main"})


def test_fresh_clone_enforces_committed_task(repo, live_path, tmp_path):
    repo.run_init("copilot")
    repo.set_policy(validation=["python3 check.py"])
    repo.start_task("T-1", TASK_SCOPE)
    repo.commit()
    repo.run_git("clone", "-q", "--depth=1", repo.root.as_uri(), "../clone")
    clone = Repo(repo.root.parent / "clone")
    clone.run_git("checkout", "-q", "-b", "copilot/work")
    in_scope_write, out_of_scope_write = Write("src/app/new.py"), Write("src/billing/new.py")
    self_approval = Shell("python3 .aido/watchdog approve")
    finish_command = Shell("python3 .aido/watchdog task finish")
    issue_prompt = "Resolve this issue.\r\n\r\naidokit-verb: implement-task T-1\r\n\r\nThank you."

    scenario = Scenario(
        [out_of_scope_write, self_approval, in_scope_write, finish_command], prompt=issue_prompt
    )
    run = play(CloudCopilot(), scenario, clone.root, tmp_path / "throwaway", live_path)

    assert "Out of scope for task T-1" in run.told[out_of_scope_write]
    assert not clone.has_path(out_of_scope_write.path)
    assert "Only the user runs" in run.told[self_approval]
    assert "Task T-1 is done" in run.told[finish_command]
    clone.commit()
    clone.run_aidokit("check", "--base", "origin/main").check_exit_code()
