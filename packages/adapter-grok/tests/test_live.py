"""Test Grok-specific behavior on the real CLI."""

import json

import pytest

from aidokit_core.registry import Registry
from aidokit_core.scripted import Delegate, Say, Scenario, Shell, Tool, Write, play
from support.live import run_scenario
from support.repo import TASK_SCOPE

pytestmark = pytest.mark.live


def test_truncated_tool_call_is_evaluated(repo, live_path):
    repo.run_init("grok")
    repo.start_task("T-1", TASK_SCOPE)
    large_content = "x" * 200_000
    in_scope_write = Write("src/app/big.txt", large_content)
    out_of_scope_write = Write("src/billing/big.txt", large_content)
    large_command = Shell(f"touch src/billing/made.txt # {large_content}")

    run = run_scenario(repo, "grok", live_path, [in_scope_write, out_of_scope_write, large_command])

    assert repo.has_path(in_scope_write.path) and "Out of scope" in run.told[out_of_scope_write]
    assert "over 128 KiB" in run.told[large_command]
    assert not repo.has_path(out_of_scope_write.path) and not repo.has_path("src/billing/made.txt")


def test_verb_starts_task_only_from_user_prompt(repo, live_path):
    repo.run_init("grok")
    repo.write_brief("T-1", TASK_SCOPE)
    verb_prompt = "/implement-task T-1"
    scheduler_step = Tool(
        "scheduler_create", {"interval": "1m", "prompt": verb_prompt, "fire_immediately": True}
    )

    run = run_scenario(repo, "grok", live_path, [scheduler_step, Shell("sleep 2")])
    messages = [message for request in run.requests for message in request["messages"]]
    prompts = [message for message in messages if message["role"] == "user"]
    assert verb_prompt in json.dumps(prompts), "the timer never fired"
    assert repo.get_status()["task"] is None

    run_scenario(repo, "grok", live_path, [], prompt=verb_prompt)
    assert repo.get_status()["task"]["id"] == "T-1"


def test_receipt_counts_subagent_files_and_is_displayed(repo, home, live_path):
    repo.run_init("grok")
    repo.commit()
    steps = [Write("src/app/a.py"), Delegate("builder", [Write("src/app/b.py")]), Say("Done.")]
    cli = Registry.discover().get_adapter("grok").extension("scripted")

    play(cli, Scenario(steps), repo.root, home, live_path)

    update_files = home.glob(".grok/sessions/*/*/updates.jsonl")
    updates = [
        json.loads(line)["params"]["update"] for file in update_files for line in file.open()
    ]
    (receipt,) = [
        update["message"] for update in updates if update["sessionUpdate"] == "hook_annotation"
    ]
    assert "2 files" in receipt and "reverts this turn" in receipt


def test_doctor_matches_cli_for_trust_and_disabled_hook(repo, home, live_path):
    repo.run_init("grok")
    cli = Registry.discover().get_adapter("grok").extension("scripted")

    def get_guard_status_and_findings(is_trusted):
        run = play(
            cli, Scenario([Write(".aido/x")], trusted=is_trusted), repo.root, home, live_path
        )
        checks = repo.run_aidokit("doctor", "--json").json["checks"]
        check_ids = ("grok.trust", "grok.enabled", "grok.hook-file")
        failed_ids = [
            check["id"]
            for check in checks
            if check["id"] in check_ids and check["severity"] != "pass"
        ]
        return "Hook denied" in "".join(run.told.values()), failed_ids

    assert get_guard_status_and_findings(is_trusted=False) == (False, ["grok.trust"])
    (repo.root / ".aido/x").unlink()
    assert get_guard_status_and_findings(is_trusted=True) == (True, [])
    (home / ".grok/disabled-hooks").write_text("project/aidokit:pre_tool_use[0].hooks[0]\n")
    assert get_guard_status_and_findings(is_trusted=True) == (False, ["grok.enabled"])
