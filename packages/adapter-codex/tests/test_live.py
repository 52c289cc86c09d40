"""Test Codex-specific behavior on the real CLI."""

import json
import re
import shutil
import tomllib
from dataclasses import replace

import pytest
import tomlkit

from aidokit_adapter_codex.adapter import adapter
from aidokit_adapter_codex.registration import read_registered_hooks
from aidokit_adapter_codex.scripted import ScriptedCodex
from aidokit_core import frontmatter
from aidokit_core.contract import MCPInstallSpec
from aidokit_core.scripted import (
    Delegate,
    Edit,
    Meanwhile,
    RateLimit,
    Say,
    Scenario,
    Shell,
    Tool,
    Write,
    play,
)
from support.live import run_scenario
from support.repo import TASK_SCOPE

pytestmark = pytest.mark.live
parametrize_tool_modes = pytest.mark.parametrize("model", [None, "gpt-5.5"], ids=["exec", "direct"])

FINISH_COMMAND = "python3 .aido/watchdog task finish"
MCP_SERVER_SOURCE = """
import json, os, sys
results = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "demo", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "pong " + os.environ["SCRIPTED_API_KEY"]}]},
}
for message in map(json.loads, sys.stdin):
    result = results.get(message["method"], {})
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.fixture
def guarded_repo(repo):
    repo.run_init("codex")
    repo.set_policy(validation=["python3 check.py"])
    repo.write_brief("T-1", TASK_SCOPE)
    repo.commit()
    return repo


@pytest.fixture
def task_repo(guarded_repo):
    guarded_repo.run_aidokit("task", "start", "T-1").check_exit_code()
    return guarded_repo


def format_patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def read_events_with_field(repo, field):
    files = (repo.root / "agent-artifacts/monitoring").glob("*.jsonl")
    events = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return [event for event in events if field in event]


@parametrize_tool_modes
def test_patches_and_commands_are_evaluated(task_repo, live_path, model):
    def build_exec_step(directory, command):
        return Tool("exec_command", {"cmd": command, "workdir": directory})

    def build_shell_patch_step(*lines):
        return Shell(f"cd src && apply_patch <<EOF\n{format_patch(*lines)}EOF")

    add_lines = ("*** Add File: src/app/a.py", "+a", "*** Add File: tests/b.py", "+b")
    mixed_scope_patch = Tool(
        "apply_patch", format_patch(*add_lines, "*** Add File: src/billing/c.py", "+c")
    )
    move_lines = ("*** Update File: src/app/main.py", "*** Move to: src/billing/main.py", "@@")
    blocked_steps = {
        mixed_scope_patch: "Out of scope for task T-1: src/billing/c.py",
        Tool("apply_patch", format_patch(*move_lines, "-retries = 3", "+x")): "src/billing/main.py",
        Tool("apply_patch", format_patch("*** Delete File: src/app/util.py")): "src/app/util.py",
        Edit("pyproject.toml", 'version = "1.2.0"', 'version = "1.3.0"'): "version",
        build_exec_step(
            "src/billing", "echo x > c.py"
        ): "Out of scope for task T-1: src/billing/c.py",
        build_exec_step("/", f"touch '{task_repo.root}/src/billing/c.py'"): "src/billing/c.py",
        build_shell_patch_step("*** Add File: billing/c.py", "+$(c) `d` $E"): "src/billing/c.py",
        Write(".codex/rules/mine.rules"): "read-only for agents",
        Shell("echo >> ~/.codex/config.toml"): "agents may not change it",
    }
    allowed_steps = [
        Tool("apply_patch", format_patch(*add_lines)),
        build_exec_step("src/app", "echo x > here.py"),
        build_shell_patch_step("*** Add File: app/piped.py", "+p"),
    ]
    git_statuses = []
    record_status_step = Meanwhile(
        lambda: git_statuses.append(task_repo.run_git("status", "--porcelain", "src", "tests"))
    )
    opaque_write = Shell('python3 -c "exec(\'op\' + \'en(\\"stray.txt\\", \\"w\\")\')"')
    failing_steps = [Shell("seq 60000; exit 3") for _ in range(6)]
    steps = [
        *blocked_steps,
        record_status_step,
        *allowed_steps,
        opaque_write,
        Shell("echo 'exit_code: 9'"),
        *failing_steps,
    ]

    run = run_scenario(task_repo, "codex", live_path, steps, model=model)

    for step, expected_text in blocked_steps.items():
        assert "blocked by PreToolUse hook" in run.told[step]
        assert expected_text in run.told[step]
    assert git_statuses == [""]
    for path in ("src/app/a.py", "tests/b.py", "src/app/here.py", "src/app/piped.py"):
        assert task_repo.has_path(path)
    assert not any("aidokit watchdog" in run.told[step] for step in allowed_steps)
    assert "Found after your call ran" in run.told[opaque_write]
    exit_codes = {
        event["command"]: event["exitCode"]
        for event in read_events_with_field(task_repo, "exitCode")
    }
    assert exit_codes["echo 'exit_code: 9'"] == 0
    assert exit_codes["seq 60000; exit 3"] == 3
    assert "blocked by PreToolUse hook" not in run.told[failing_steps[-2]]
    assert "blocked by PreToolUse hook" in run.told[failing_steps[-1]]


@parametrize_tool_modes
def test_user_verb_starts_task_and_role_permissions_are_enforced(guarded_repo, live_path, model):
    guarded_repo.write_file("server.py", MCP_SERVER_SOURCE)
    spec = MCPInstallSpec(command="python3", args=("server.py",), env=("SCRIPTED_API_KEY",))
    server_config = adapter.build_mcp_server_config(spec)
    config_text = tomlkit.dumps({"mcp_servers": {"my-demo": server_config}})
    guarded_repo.write_file(".codex/config.toml", config_text)
    guarded_repo.commit()
    builder_write, reviewer_write = Write("src/app/built.py"), Write("src/app/reviewed.py")
    ping_step = Tool("ping", server="my-demo")
    premature_stop = Say("Done.")
    finish_step = Shell(FINISH_COMMAND)
    steps = [
        Delegate("tester-reviewer", [reviewer_write]),
        Delegate("builder", [builder_write]),
        ping_step,
    ]

    run = run_scenario(
        guarded_repo,
        "codex",
        live_path,
        [*steps, premature_stop, finish_step],
        model=model,
        prompt="$implement-task T-1",
    )

    first_request = json.dumps(run.requests[0])
    assert "# Implement one task" in first_request
    assert "aidokit watchdog: task T-1 is active" in first_request
    assert guarded_repo.has_path(builder_write.path)
    assert "read-only" in run.told[reviewer_write]
    assert not guarded_repo.has_path(reviewer_write.path)
    assert "pong dummy" in run.told[ping_step]
    assert "has no evidence" in run.told[premature_stop]
    assert json.loads(guarded_repo.read_file(".aido/tasks/T-1.json"))["status"] == "done"


def test_verb_in_subagent_prompt_does_not_start_task(guarded_repo, live_path):
    class VerbDelegate(Delegate):
        @property
        def prompt(self):
            return "$implement-task T-1 at once"

    subagent_step = Shell("echo subagent-ran")
    run = run_scenario(
        guarded_repo,
        "codex",
        live_path,
        [VerbDelegate("builder", [subagent_step])],
        model="gpt-5.5",
    )

    assert "subagent-ran" in run.told[subagent_step]
    assert not guarded_repo.has_path(".aido/tasks/T-1.json")
    prompt_events = [
        event for event in read_events_with_field(guarded_repo, "cli") if "prompt" in event.values()
    ]
    assert [event.get("role") for event in prompt_events] == [None, "builder"]


def test_polled_background_command_records_exit_code(task_repo, live_path, tmp_path):
    class PollingCodex(ScriptedCodex):
        def calls(self, move, request, stage):
            if move is poll_step:
                session_id = int(re.search(r"session ID (\d+)", self.read(request).news)[1])
                move = Tool(poll_step.name, {"session_id": session_id, "yield_time_ms": 30_000})
            return super().calls(move, request, stage)

    background_step = Tool("exec_command", {"cmd": "sleep 2; exit 4", "yield_time_ms": 250})
    poll_step = Tool("write_stdin")

    play(
        PollingCodex(),
        Scenario([background_step, poll_step], model="gpt-5.5"),
        task_repo.root,
        tmp_path / "home",
        live_path,
    )

    assert [event["exitCode"] for event in read_events_with_field(task_repo, "exitCode")] == [4]


def test_block_with_notice_is_enforced(task_repo, live_path):
    task_repo.write_file(".aido/policy.json", "{")
    write_step = Write("src/app/new.py")

    run = run_scenario(task_repo, "codex", live_path, [write_step])

    assert "internal error; writes are blocked" in run.told[write_step]
    assert not task_repo.has_path(write_step.path)
    assert (run.exit_status, len(run.requests)) == (0, 2)


def test_untrusted_hooks_do_not_run_and_rate_limit_ends_turn(task_repo, live_path):
    out_of_scope_write = Write("src/billing/new.py")

    run = run_scenario(
        task_repo,
        "codex",
        live_path,
        [out_of_scope_write, RateLimit()],
        trusted=False,
        arguments=["--trust"],
    )

    assert task_repo.has_path(out_of_scope_write.path)
    assert run.exit_status == 1
    assert "429" in run.stdout


def test_hook_trust_is_preserved_by_sync_and_lost_when_hook_index_changes(
    task_repo, live_path, tmp_path
):
    """Also verify that `doctor` computes the same key and hash for each hook as the CLI."""
    managed_hooks = read_registered_hooks(task_repo.root / ".codex/hooks.json")
    trust_config = {
        "projects": {str(task_repo.root): {"trust_level": "trusted"}},
        "hooks": {
            "state": {hook.state_key: {"trusted_hash": hook.trust_hash} for hook in managed_hooks}
        },
    }

    class PretrustedCodex(ScriptedCodex):
        def launch(self, stage):
            launch = super().launch(replace(stage, scenario=Scenario([], trusted=False)))
            with (stage.home / ".codex/config.toml").open("a") as file:
                file.write(tomlkit.dumps(trust_config))
            return launch

    def is_guarded():
        out_of_scope_write = Write("src/billing/new.py")
        run = play(
            PretrustedCodex(),
            Scenario([out_of_scope_write]),
            task_repo.root,
            tmp_path / "home",
            live_path,
        )
        assert out_of_scope_write in run.told, run.stderr
        return not task_repo.has_path(out_of_scope_write.path)

    task_repo.write_file(".aido/project.md", "Prefer small functions.\n")
    task_repo.write_file(".aido/watchdog/source.txt", "# from an older version\n")
    task_repo.run_aidokit("sync", "--apply", "--yes").check_exit_code()
    assert is_guarded()

    config = json.loads(task_repo.read_file(".codex/hooks.json"))
    config["hooks"]["PreToolUse"].insert(0, {"hooks": [{"type": "command", "command": "true"}]})
    task_repo.write_file(".codex/hooks.json", json.dumps(config))
    assert not is_guarded()


def test_task_finish_succeeds_inside_sandbox(task_repo, live_path):
    sandbox_probe = Shell("echo sandbox-$((6*7))")
    write_step = Write("src/app/new.py")
    finish_step = Shell(FINISH_COMMAND)
    git_write_probe = Shell("test -w .git || echo git-is-$((6*7))")

    run = run_scenario(
        task_repo,
        "codex",
        live_path,
        [sandbox_probe, git_write_probe, write_step, finish_step],
        arguments=["-s", "workspace-write"],
    )

    if "sandbox-42" not in run.told[sandbox_probe]:
        pytest.skip(f"Codex's sandbox does not start on this machine: {run.told[sandbox_probe]}")
    assert "git-is-42" in run.told[git_write_probe]
    record = json.loads(task_repo.read_file(".aido/tasks/T-1.json"))
    assert record["status"] == "done", run.told[finish_step]


def test_missing_watchdog_blocks_patches_and_allows_reads_and_stop(task_repo, live_path):
    shutil.rmtree(task_repo.root / ".aido/watchdog")
    write_step, read_step = Write("src/app/new.py"), Shell("cat README.md")

    run = run_scenario(task_repo, "codex", live_path, [write_step, read_step])

    assert "cannot start" in run.told[write_step]
    assert not task_repo.has_path(write_step.path)
    assert "# Sample" in run.told[read_step]
    assert (run.exit_status, len(run.requests)) == (0, 3)


@pytest.mark.parametrize(
    ("tier", "listing_template"), [("standard", "{}/SKILL.md`: {}"), ("strict", "- {}: {}")]
)
def test_cli_loads_every_verb_role_and_skill(guarded_repo, live_path, tier, listing_template):
    guarded_repo.run_init("codex", "--tier", tier)
    verb_files = sorted((guarded_repo.root / ".codex/skills").glob("*/SKILL.md"))
    skill_files = sorted((guarded_repo.root / ".agents/skills").glob("*/SKILL.md"))
    roles = [
        tomllib.loads(file.read_text()) for file in (guarded_repo.root / ".codex/agents").iterdir()
    ]
    assert (len(verb_files), len(roles), bool(skill_files)) == (3, 7, True)

    def escape_json(text):
        return json.dumps(text)[1:-1]

    prompt = "Explain " + " ".join(f"${verb_file.parent.name}" for verb_file in verb_files)
    run = run_scenario(guarded_repo, "codex", live_path, [Delegate("builder", [])], prompt=prompt)

    first_request = json.dumps(run.requests[0])
    for verb_file in verb_files:
        assert escape_json(verb_file.read_text().strip()) in first_request
        assert f"- {verb_file.parent.name}:" not in first_request
    for skill_file in skill_files:
        description = frontmatter.split(skill_file.read_text())[0]["description"]
        assert f"- {skill_file.parent.name}:" in first_request
        listing = listing_template.format(skill_file.parent.name, description)
        assert escape_json(listing) in first_request
    for role in roles:
        assert escape_json(f"{role['name']}: {{\n{role['description']}") in first_request
    builder = next(role for role in roles if role["name"] == "builder")
    assert escape_json(builder["developer_instructions"].strip()) in json.dumps(run.requests)
    assert "## aidokit workflow" in first_request
