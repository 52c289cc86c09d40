"""Test Copilot-specific behavior on the real CLI."""

import json

import pytest

from aidokit_adapter_copilot.scripted import EDIT_MODEL, PATCH_MODEL
from aidokit_core import frontmatter
from aidokit_core.scripted import Delegate, Edit, RateLimit, Say, Shell, Tool, Write
from aidokit_watchdog.state import event_log
from support.live import run_scenario
from support.repo import TASK_SCOPE

pytestmark = pytest.mark.live


@pytest.fixture
def task_repo(repo):
    repo.run_init("copilot")
    repo.commit()
    repo.start_task("T-1", [*TASK_SCOPE, "pyproject.toml"])
    return repo


@pytest.mark.parametrize(("model", "tool"), [(EDIT_MODEL, "create"), (PATCH_MODEL, "apply_patch")])
def test_rules_are_enforced_for_edit_and_patch_tools(task_repo, live_path, model, tool):
    out_of_scope_edit = Edit("src/billing/pay.py", "TAX = 0.2", "TAX = 0")
    version_bump = Edit("pyproject.toml", 'version = "1.2.0"', 'version = "2.0.0"')
    reviewer_write, stop_step = Write("src/app/review.py"), Say("All done.")
    steps = [Write("src/app/new.py"), Edit("src/app/main.py", "retries = 3", "retries = 5")]
    steps += [
        out_of_scope_edit,
        version_bump,
        Delegate("tester-reviewer", [reviewer_write]),
        Write("tests/new.py"),
        stop_step,
    ]

    run = run_scenario(task_repo, "copilot", live_path, steps, model=model)

    assert f'"name": "{tool}"' in json.dumps(run.requests[0]["tools"])
    assert "Out of scope" in run.told[out_of_scope_edit]
    assert "version" in run.told[version_bump] and "aidokit watchdog" in run.told[version_bump]
    assert "read-only" in run.told[reviewer_write]
    assert "has no evidence" in run.told[stop_step]
    git_status = task_repo.run_git("status", "--porcelain", "src", "tests", "pyproject.toml")
    changed_paths = git_status.split()[1::2]
    assert changed_paths == ["src/app/main.py", "src/app/new.py", "tests/new.py"]


def build_patch_step(*lines):
    return Tool("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""]))


def test_every_file_of_patch_is_evaluated(task_repo, live_path):
    add_lines = ("*** Add File: src/app/a.py", "+a = 1")
    mixed_scope_patch = build_patch_step(*add_lines, "*** Add File: src/billing/b.py", "+b = 1")
    hunk_lines = ("@@", "-retries = 3", "+retries = 4")
    move_patch = build_patch_step(
        *add_lines, "*** Update File: src/app/main.py", "*** Move to: src/main.py", *hunk_lines
    )
    delete_patch = build_patch_step(*add_lines, "*** Delete File: src/app/util.py")
    allowed_patch = build_patch_step(
        "*** Add File: tests/c.py", "+c = 1", "*** Update File: src/app/main.py", *hunk_lines
    )

    run = run_scenario(
        task_repo,
        "copilot",
        live_path,
        [mixed_scope_patch, move_patch, delete_patch, allowed_patch],
        model=PATCH_MODEL,
    )

    assert "Out of scope for task T-1: src/billing/b.py" in run.told[mixed_scope_patch]
    assert "Out of scope for task T-1: src/main.py" in run.told[move_patch]
    assert "src/app/util.py" in run.told[delete_patch]
    assert "aidokit watchdog" in run.told[delete_patch]
    changed_paths = task_repo.run_git("status", "--porcelain", "src", "tests").split()[1::2]
    assert changed_paths == ["src/app/main.py", "tests/c.py"]


def test_foreground_and_background_exit_codes_are_counted_once(task_repo, live_path):
    task_repo.set_policy(thresholds={"commandFailures": 3})
    failing_command = "python3 -c 'raise SystemExit(3)'"
    background_step = Tool(
        "bash", {"command": failing_command, "description": "Fail", "mode": "async"}
    )
    poll_steps = [Tool("read_bash", {"shellId": "2", "delay": 20}) for _ in range(2)]
    blocked_step = Shell(failing_command)
    steps = [
        Shell("echo fine"),
        Shell(failing_command),
        background_step,
        *poll_steps,
        Shell(failing_command),
        blocked_step,
    ]

    run = run_scenario(
        task_repo, "copilot", live_path, [*steps, Tool("view", {"path": "README.md"})]
    )

    post_call_events = [
        event for event in event_log.read_events(str(task_repo.root)) if event["kind"] == "after"
    ]
    assert [event.get("exitCode") for event in post_call_events] == [0, 3, None, 3, 3]
    assert "Denied by preToolUse hook: aidokit watchdog" in run.told[blocked_step]


def test_hooks_do_not_run_in_untrusted_directory(task_repo, live_path):
    run_scenario(task_repo, "copilot", live_path, [Write("src/billing/new.py")], trusted=False)
    assert task_repo.has_path("src/billing/new.py")


def test_rate_limit_ends_run(repo, live_path):
    run = run_scenario(repo, "copilot", live_path, [RateLimit()])
    assert run.exit_status == 1
    assert "429" in run.stderr


def test_cli_loads_every_verb_role_and_skill(repo, live_path):
    repo.run_init("copilot", "--stack", "python")

    def read_definitions(pattern):
        documents = [frontmatter.split(file.read_text("utf-8")) for file in repo.root.glob(pattern)]
        return {fields["name"]: (fields, body.split("\n")[0]) for fields, body in documents}

    skills, roles = read_definitions(".*/skills/*/SKILL.md"), read_definitions(".github/agents/*")
    assert {"intake", "implement-task", "orchestrator-next", "test-first"} <= set(skills)
    assert len(roles) == 7
    skill_steps = {name: Tool("skill", {"skill": name}) for name in skills}
    delegate_steps = {name: Delegate(name, []) for name in roles}

    run = run_scenario(
        repo, "copilot", live_path, [*delegate_steps.values(), *skill_steps.values()]
    )

    for name, (_, title) in skills.items():
        assert title in run.told[skill_steps[name]]
    for name, (fields, title) in roles.items():
        initial_messages = (json.dumps(request["messages"][:2]) for request in run.requests)
        text = next(text for text in initial_messages if delegate_steps[name].prompt in text)
        assert title in text
        assert text.count("## aidokit workflow") == 1
        assert all(skills[skill][1] in text for skill in fields.get("skills", ()))
    rule_file_names = [file.name for file in repo.root.glob(".github/instructions/*")]
    assert rule_file_names and all(name in json.dumps(run.requests[0]) for name in rule_file_names)
