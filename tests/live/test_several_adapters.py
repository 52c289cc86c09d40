"""Test several CLIs in one project. Copilot and Grok also load the files of Claude Code."""

import json
import re
from collections import Counter

import pytest

from aidokit_core import frontmatter
from aidokit_core.scripted import Delegate, Edit, Meanwhile, Say, Shell, Tool, Write
from aidokit_watchdog.state import event_log
from support.live import run_scenario
from support.repo import TASK_SCOPE

pytestmark = pytest.mark.live

PRIMARY_ADAPTERS = ("claude-code", "codex", "copilot")
RULES_HEADING = "## aidokit workflow"
FAILING_COMMAND = "python3 -c 'raise SystemExit(3)'"


def read_exit_codes(repo):
    events = event_log.read_events(str(repo.root))
    return [event["exitCode"] for event in events if "exitCode" in event]


def count_hook_events(repo):
    """Count the logged hook events by CLI and event kind."""
    return Counter(
        (event["cli"], event["kind"])
        for event in event_log.read_events(str(repo.root))
        if "cli" in event
    )


@pytest.mark.parametrize(
    ("adapters", "model"),
    [("claude-code,copilot", None), ("claude-code", None), ("claude-code", "gpt-5.4")],
)
def test_copilot_events_are_evaluated_once(repo, live_path, adapters, model):
    repo.run_init(adapters)
    repo.start_task("T-1", TASK_SCOPE)
    assert repo.has_path(".claude/settings.local.json")
    out_of_scope_write, reviewer_write, final_message = (
        Write("src/billing/new.py"),
        Write("src/app/review.py"),
        Say("Done!"),
    )
    steps = [
        out_of_scope_write,
        Delegate("tester-reviewer", [reviewer_write]),
        Shell(FAILING_COMMAND),
    ]
    steps += [Edit("src/app/main.py", "retries = 3", "retries = 5"), final_message]

    run = run_scenario(repo, "copilot", live_path, steps, model=model)

    assert repo.read_file("src/app/main.py") == "retries = 5\n"
    assert not repo.has_path(out_of_scope_write.path) and not repo.has_path(reviewer_write.path)
    assert "Out of scope" in run.told[out_of_scope_write]
    assert "read-only" in run.told[reviewer_write]
    assert run.told[final_message].count("has no evidence") == 1
    assert json.dumps(run.requests[0]).count("task T-1 is active") == 1
    # The second prompt and stop events occur because the stop hook blocks once.
    expected_counts = {"session_start": 1, "prompt": 2, "before": 4, "after": 1, "stop": 2}
    expected_counts |= {"role_start": 1, "role_stop": 1}
    assert count_hook_events(repo) == {
        ("copilot", kind): count for kind, count in expected_counts.items()
    }
    assert read_exit_codes(repo) == [3]


@pytest.mark.parametrize("adapters", ["claude-code", "claude-code,cursor,grok"])
def test_grok_violations_are_blocked_and_events_evaluated_once(repo, live_path, adapters):
    repo.run_init(adapters)
    repo.start_task("T-1", TASK_SCOPE)
    repo.write_file(".env", "TOKEN=hunter2\n")
    expected_reasons = {
        Write("src/billing/new.py"): "Out of scope",
        Edit("src/billing/pay.py", "0.2", "0"): "Out of scope",
        Shell("echo x > src/billing/shell.py"): "Out of scope",
        Shell("rm src/app/main.py"): "delet",
        Tool("read_file", {"target_file": ".env"}): "secrets file",
        Tool("monitor", {"command": "touch src/billing/m", "description": "d"}): "Out of scope",
    }
    final_message = Say("Done!")
    steps = [
        *expected_reasons,
        Shell(FAILING_COMMAND),
        Edit("src/app/main.py", "retries = 3", "retries = 5"),
        final_message,
    ]

    run = run_scenario(repo, "grok", live_path, steps)

    assert [
        run.told[step]
        for step, fragment in expected_reasons.items()
        if fragment not in run.told[step]
    ] == []
    assert "by typing `/approve` here" in run.told[steps[0]]
    assert "task T-1 is active" in run.told[steps[-3]]
    assert repo.read_file("src/app/main.py") == "retries = 5\n"
    assert repo.run_git("status", "--porcelain", "src/billing") == ""
    assert run.told[final_message].count("has no evidence") == 1
    expected_counts = {"session_start": 1, "prompt": 1, "before": 8, "after": 1, "stop": 2}
    assert count_hook_events(repo) == {
        ("grok", kind): count for kind, count in expected_counts.items()
    }
    assert read_exit_codes(repo) == [3]


def test_claude_code_enforces_scope_with_copilot_environment_variables(repo, live_path):
    """Simulate starting `claude` from a Copilot shell command or hook."""
    inherited_env = {"COPILOT_CLI": "1", "COPILOT_PROJECT_DIR": str(repo.root)}
    repo.write_file(".claude/settings.json", json.dumps({"env": inherited_env}))
    repo.run_init("claude-code,copilot")
    repo.start_task("T-1", TASK_SCOPE)
    print_env, out_of_scope_write = (
        Shell("env | grep ^COPILOT_PROJECT_DIR"),
        Write("src/billing/new.py"),
    )

    run = run_scenario(repo, "claude-code", live_path, [print_env, out_of_scope_write])

    assert str(repo.root) in run.told[print_env]
    assert "Out of scope" in run.told[out_of_scope_write]
    assert not repo.has_path(out_of_scope_write.path)


def test_task_persists_across_clis_without_duplicate_instructions(repo, live_path):
    repo.write_file("AGENTS.md", "Indent with tabs.\n")
    repo.run_init(",".join(PRIMARY_ADAPTERS), "--stack", "python", "--tier", "standard")
    repo.start_task("T-1", TASK_SCOPE)
    repo.run_aidokit("approve", "--scope", "docs/**").check_exit_code()
    descriptions = [
        frontmatter.split(file.read_text("utf-8"))[0]["description"]
        for pattern in (".*/skills/*/SKILL.md", ".github/agents/*")
        for file in repo.root.glob(pattern)
    ]

    for adapter in PRIMARY_ADAPTERS:
        granted_write, out_of_scope_write = (
            Write(f"docs/{adapter}.md"),
            Write(f"src/billing/{adapter}.py"),
        )
        run = run_scenario(repo, adapter, live_path, [granted_write, out_of_scope_write])

        assert repo.has_path(granted_write.path) and not repo.has_path(out_of_scope_write.path)
        assert "Out of scope for task T-1" in run.told[out_of_scope_write]
        assert count_hook_events(repo)[adapter, "before"] == 2
        request_text = json.dumps(run.requests[0])
        assert (request_text.count("Indent with tabs."), request_text.count(RULES_HEADING)) == (
            1,
            1,
        )
        assert max(request_text.count(json.dumps(fragment)[1:-1]) for fragment in descriptions) == 1

    path_rules = re.findall(r"\| '\.\w+/(?:rules|instructions)/([\w-]+)\.", request_text)
    assert path_rules and len(path_rules) == len(set(path_rules))


def test_concurrent_sessions_share_loop_counters(repo, live_path):
    """A user prompt resets the counters, so all sessions start before the first failure."""
    repo.run_init(",".join(PRIMARY_ADAPTERS))
    repo.set_policy(thresholds={"commandFailures": 3})
    repo.start_task("T-1", TASK_SCOPE)

    def build_session_step(adapter, *steps):
        return Meanwhile(lambda: run_scenario(repo, adapter, live_path, steps))

    blocked_command = Shell(FAILING_COMMAND)
    codex_session = build_session_step(
        "codex", build_session_step("claude-code", Shell(FAILING_COMMAND)), Shell(FAILING_COMMAND)
    )
    run = run_scenario(
        repo, "copilot", live_path, [codex_session, Shell(FAILING_COMMAND), blocked_command]
    )

    failure_events = [
        event for event in event_log.read_events(str(repo.root)) if event.get("exitCode") == 3
    ]
    assert [event["cli"] for event in failure_events] == list(PRIMARY_ADAPTERS)
    assert "Denied by preToolUse hook: aidokit watchdog" in run.told[blocked_command]


def test_copilot_loads_rules_once_when_claude_md_imports_agents_md(repo, live_path):
    repo.write_file("AGENTS.md", "Indent with tabs.\n")
    repo.write_file("CLAUDE.md", "@AGENTS.md\n")
    repo.run_init("claude-code,copilot")
    assert (
        json.dumps(run_scenario(repo, "copilot", live_path, []).requests[0]).count(RULES_HEADING)
        == 1
    )
