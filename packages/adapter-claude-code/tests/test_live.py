"""Test Claude Code-specific behavior on the real CLI."""

import json
import shutil

import pytest

from aidokit_core.scripted import Delegate, Edit, Say, Shell, Tool, Write
from support.live import run_scenario

pytestmark = pytest.mark.live


def run_claude_code(repo, live_path, steps, **options):
    return run_scenario(repo, "claude-code", live_path, steps, **options)


def test_user_verb_approves_task_and_compliant_calls_are_not_blocked(project, live_path):
    builder_steps = [
        Write("tests/test_more.py", "assert False\n"),
        Shell("python3 tests/test_more.py"),
        Edit("tests/test_more.py", "assert False", "assert True"),
        Shell("python3 tests/test_more.py && git mv src/app/util.py src/app/helpers.py"),
    ]
    finish_step = Shell("python3 .aido/watchdog task finish && git add -A")
    run = run_claude_code(
        project,
        live_path,
        [Delegate("builder", builder_steps), finish_step],
        prompt="/implement-task T-1",
    )

    assert "is done" in run.told[finish_step]
    assert not [text for text in run.told.values() if "aidokit watchdog:" in text]
    assert json.loads(project.read_file(".aido/tasks/T-1.json"))["approvedVia"] == "verb"
    assert project.get_status()["task"]["verification"] == "verified"
    event_log = project.read_file("agent-artifacts/monitoring/events.jsonl")
    # The 2 extra events are `task finish` and the Read call that must precede the edit.
    assert event_log.count('"kind":"before"') == len(builder_steps) + 2, (
        "each event must be evaluated once"
    )


def test_script_is_checked_post_call_and_unverified_stop_is_blocked_once(task, live_path):
    task.write_file("build/tool.sh", "echo x >> Makefile")
    script_step, write_step = Shell("sh build/tool.sh"), Write("src/app/new.py")
    first_stop, second_stop = Say("Done."), Say("Really done.")
    agent_verb_step = Tool("Skill", {"skill": "implement-task", "args": "T-2"})
    task.write_brief("T-2", ["**"])

    run = run_claude_code(
        task, live_path, [script_step, agent_verb_step, write_step, first_stop, second_stop]
    )

    assert "Out of scope for task T-1: Makefile" in run.told[script_step]
    assert "has no evidence" in run.told[first_stop]
    assert "__main__.py" not in run.told[first_stop], "the hook's command was quoted to the model"
    assert second_stop not in run.told
    assert task.get_status()["task"]["id"] == "T-1"


def test_missing_watchdog_blocks_edits_and_allows_reads_and_stop(task, live_path):
    shutil.rmtree(task.root / ".aido/watchdog")
    write_step, read_step = Write("src/app/new.py"), Shell("cat README.md")
    run = run_claude_code(task, live_path, [write_step, read_step])
    assert "cannot start" in run.told[write_step]
    assert "# Sample" in run.told[read_step]
    assert (run.exit_status, len(run.requests)) == (0, 3)


@pytest.mark.parametrize("rules_path", ["CLAUDE.md", "AGENTS.md"])
def test_init_only_inserts_text_and_cli_loads_all_definitions(repo, live_path, rules_path):
    hook = {"hooks": [{"type": "command", "command": "echo ran >> build.log"}]}
    settings = {"permissions": {"deny": ["Bash(wc:*)"]}, "hooks": {"PreToolUse": [hook]}}
    user_files = {
        rules_path: "# Ours\n\nPrices are in cents.",
        ".claude/settings.json": json.dumps(settings, indent=4),
        ".claude/commands/ship.md": "Ship it.\n",
        ".claude/agents/scribe.md": "---\nname: scribe\ndescription: Writes\n---\nWrite.\n",
        ".claude/skills/invoices/SKILL.md": "---\nname: invoices\ndescription: Bills\n---\nBill.\n",
        ".mcp.json": '{"mcpServers": {"theirs": {"command": "true"}}}',
    }
    for path, text in user_files.items():
        repo.write_file(path, text)

    def list_loaded_definitions():
        repo.write_file("build.log", "")
        denied_step = Shell("wc README.md")
        run = run_claude_code(
            repo, live_path, [denied_step], arguments=["--output-format=stream-json", "--verbose"]
        )
        assert "Prices are in cents." in json.dumps(run.requests[0])
        assert "denied" in run.told[denied_step]
        assert repo.read_file("build.log") == "ran\n"
        events = map(json.loads, run.stdout.splitlines())
        init_event = next(event for event in events if event.get("subtype") == "init")
        server_names = [server["name"] for server in init_event["mcp_servers"]]
        return {
            *init_event["slash_commands"],
            *init_event["agents"],
            *init_event["skills"],
            *server_names,
        }

    user_definitions = list_loaded_definitions()
    repo.run_init("claude-code")

    for path, text in user_files.items():
        characters = iter(repo.read_file(path))
        assert all(character in characters for character in text), path
    installed_definitions = {
        path.stem
        for name in ("commands", "agents", "skills")
        for path in (repo.root / ".claude" / name).iterdir()
    }
    assert {"ship", "scribe", "invoices", "theirs"} <= user_definitions
    assert len(installed_definitions) > 30
    assert list_loaded_definitions() >= user_definitions | installed_definitions
