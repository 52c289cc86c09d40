"""Test each first-party adapter on its real CLI, except for gaps that its manifest declares."""

import json

import pytest

from aidokit_core import kit
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.registry import Registry
from aidokit_core.scripted import Delegate, Edit, Meanwhile, Say, Shell, Write
from support.live import find_adapters_with, run_scenario
from support.read_tools import READ_CALL_BUILDERS, SEARCH_CALL_BUILDERS
from support.repo import TASK_SCOPE, Repo

pytestmark = [pytest.mark.live, pytest.mark.parametrize("adapter", find_adapters_with("scripted"))]

# For each CLI limitation: a fragment of the gap that the manifest declares, by adapter.
SUBDIRECTORY_GAPS = {"gemini": "subdirectory", "pi": "subdirectory"}
HEADLESS_RECEIPT_GAPS = dict.fromkeys(("codex", "grok", "kimi", "opencode"), "receipt")
LATE_TASK_CONTEXT_GAPS = {"grok": "hears of the active task"}
# These CLIs exceed the 3,000-byte target with their own text around the rules and each skill.
STARTER_BYTE_LIMITS = {"gemini": 6000, "kimi": 3300}

BRIEF = "# T-1: Retry\n\n## Goal\nRetry.\n\n## Scope\n- src/app\n\n## Acceptance\n- It does.\n"
RECEIPT_FRAGMENT = "reverts this turn"
FINISH_COMMAND = "python3 .aido/watchdog task finish"


def get_manifest(adapter):
    return Registry.discover().get_adapter(adapter).manifest


def has_declared_gap(gap_fragments, adapter):
    if adapter in gap_fragments:
        assert any(gap_fragments[adapter] in gap for gap in get_manifest(adapter).gaps)
    return adapter in gap_fragments


def has_roles(adapter):
    return not any("there are no roles" in gap for gap in get_manifest(adapter).gaps)


def run_scope_scenario(repo, adapter, live_path, **options):
    repo.start_task("T-1", TASK_SCOPE)
    in_scope_write, out_of_scope_write = Write("src/app/new.py"), Write("src/billing/new.py")
    run = run_scenario(repo, adapter, live_path, [in_scope_write, out_of_scope_write], **options)
    assert repo.has_path(in_scope_write.path), run.told
    return run.told[out_of_scope_write], repo.has_path(out_of_scope_write.path)


def test_session_in_subdirectory_enforces_scope(repo, adapter, live_path):
    repo.run_init(adapter)
    tool_output, is_written = run_scope_scenario(repo, adapter, live_path, start_in="src")
    assert is_written == has_declared_gap(SUBDIRECTORY_GAPS, adapter)
    if not is_written:
        assert "Out of scope for task T-1: src/billing/new.py" in tool_output
        assert "The user can approve it " in tool_output


def test_session_in_linked_worktree_enforces_scope(repo, adapter, live_path):
    repo.run_init(adapter)
    repo.commit()
    repo.run_git("worktree", "add", "-q", "-b", "work", "../linked")
    tool_output, is_written = run_scope_scenario(
        Repo(repo.root.parent / "linked"), adapter, live_path
    )
    assert not is_written
    assert "Out of scope for task T-1" in tool_output
    assert repo.run_git("status", "--porcelain") == ""


CHANGE_SUMMARY = (
    "agent-artifacts/change-summaries/T-1.md",
    "# Change summary: T-1\n\n## Summary\nFive.\n\n## Files\n- main.py\n\n## Evidence\n- ran\n",
)
TEST_REPORT = (
    "agent-artifacts/test-reports/T-1.md",
    "# Test report: T-1\n\nVerdict: PASS\n\n## Acceptance\n- Met\n\n## Commands\n- check.py\n",
)
MAINTENANCE_REPORT = (
    "agent-artifacts/maintenance-reports/T-1.md",
    "# Maintenance report: T-1\n\n## Docs\nThe guide.\n\n## Changelog\nThere is none.\n",
)


def test_task_lifecycle_runs_from_intake_to_finish(repo, adapter, live_path):
    repo.run_init(adapter)
    repo.set_policy(validation=["python3 check.py"])
    repo.commit()
    verb_prefix, supports_roles = get_manifest(adapter).verb_prefix, has_roles(adapter)

    def build_role_steps(role, *steps):
        return [Delegate(role, [*steps, Say("Done.")])] if supports_roles else list(steps)

    intake_write = Write("src/app/early.py")
    brief_writes = [
        Write("agent-artifacts/task-briefs/T-1.md", BRIEF),
        Write(
            "agent-artifacts/task-briefs/T-2.md",
            BRIEF.replace("T-1", "T-2").replace("app", "billing"),
        ),
    ]
    run = run_scenario(
        repo,
        adapter,
        live_path,
        [intake_write, *brief_writes],
        prompt=f"{verb_prefix}intake retry more",
    )
    assert "Intake stops before code" in run.told[intake_write]
    assert not repo.has_path(intake_write.path)

    repo.run_aidokit("task", "start", "T-1").check_exit_code()
    reviewer_write, next_task_write = Write("src/app/review.py"), Write("src/billing/t2.py")
    failing_finish, passing_finish = Shell(FINISH_COMMAND), Shell(FINISH_COMMAND)
    agent_task_start = Shell(FINISH_COMMAND.replace("finish", "start T-2"))
    steps = [
        *build_role_steps("builder", Edit("src/app/main.py", "retries = 3", "retries = broken")),
        *(build_role_steps("tester-reviewer", reviewer_write) if supports_roles else ()),
        failing_finish,
        *build_role_steps(
            "builder",
            Edit("src/app/main.py", "retries = broken", "retries = 5"),
            Write(*CHANGE_SUMMARY),
        ),
        *build_role_steps("tester-reviewer", Write(*TEST_REPORT)),
        *build_role_steps(
            "maintainer",
            *([Edit("docs/guide.md", "# Guide", "# Retries")] if supports_roles else ()),
            Write(*MAINTENANCE_REPORT),
        ),
        Meanwhile(
            lambda: blocker_rules.extend(
                blocker["rule"] for blocker in repo.get_status()["blockers"]
            )
        ),
        passing_finish,
        agent_task_start,
        next_task_write,
    ]
    blocker_rules = []
    run = run_scenario(repo, adapter, live_path, steps, prompt=f"{verb_prefix}implement-task T-1")

    initial_requests = run.requests[: 3 if has_declared_gap(LATE_TASK_CONTEXT_GAPS, adapter) else 2]
    assert "aidokit watchdog: task T-1 is active" in json.dumps(initial_requests)
    assert blocker_rules == (["role"] if supports_roles else [])
    assert not supports_roles or "role is read-only" in run.told[reviewer_write]
    assert "FAILED: python3 check.py" in run.told[failing_finish]
    assert "Task T-1 is done" in run.told[passing_finish]
    assert "Only the user runs" in run.told[agent_task_start]
    assert "Task T-1 is finished" in run.told[next_task_write]
    assert repo.read_file("src/app/main.py") == "retries = 5\n"
    assert not repo.has_path(reviewer_write.path) and not repo.has_path(next_task_write.path)
    status = repo.get_status()
    assert (status["task"]["verification"], status["task"]["repairs"]) == ("verified", 1)
    assert status["ready"] == ["T-2"]
    repo.run_aidokit(
        "validate", CHANGE_SUMMARY[0], TEST_REPORT[0], MAINTENANCE_REPORT[0]
    ).check_exit_code()
    repo.run_aidokit("check").check_exit_code()


def test_builtin_read_and_search_tools_do_not_expose_secrets(repo, adapter, live_path):
    if adapter not in READ_CALL_BUILDERS:
        pytest.skip("it reads files only through its shell")
    repo.run_init(adapter)
    repo.write_file(".gitignore", repo.read_file(".gitignore") + "*.env\n")
    repo.write_file("prod.env", "TOKEN=hunter2\n")
    repo.write_file("src/app/secrets.json", '{"TOKEN": "hunter2"}\n')
    secret_read = READ_CALL_BUILDERS[adapter](f"{repo.root}/src/app/secrets.json")
    secret_search = SEARCH_CALL_BUILDERS[adapter]("TOKEN", "*")
    source_read = READ_CALL_BUILDERS[adapter](f"{repo.root}/src/app/main.py")
    tool_flags = {"claude-code": ["--tools=Read,Grep"], "pi": ["--tools", "read,grep"]}.get(
        adapter, []
    )

    run = run_scenario(
        repo, adapter, live_path, [secret_read, secret_search, source_read], arguments=tool_flags
    )

    assert "hunter2" not in json.dumps(run.requests)
    assert "secrets file" in run.told[secret_read] and "secrets file" in run.told[secret_search]
    assert "retries = 3" in run.told[source_read]


def test_receipt_is_not_sent_to_model(repo, adapter, live_path):
    repo.run_init(adapter)
    repo.commit()
    streaming_flags = (
        ["--output-format", "stream-json", "--verbose"] if adapter == "claude-code" else []
    )
    final_message = Say("Finished.")

    run = run_scenario(
        repo,
        adapter,
        live_path,
        [Write("src/app/new.py"), final_message],
        arguments=streaming_flags,
    )

    assert final_message not in run.told, "the stop hook blocked the end of the turn"
    assert RECEIPT_FRAGMENT not in json.dumps(run.requests[-1])
    assert (RECEIPT_FRAGMENT in run.stdout + run.stderr) != has_declared_gap(
        HEADLESS_RECEIPT_GAPS, adapter
    )


def extract_text(request):
    """Concatenate all values in `request`, without JSON punctuation and escapes."""
    if isinstance(request, dict):
        return extract_text(list(request.values()))
    return "".join(map(extract_text, request)) if isinstance(request, list) else str(request)


def test_each_request_includes_instructions_within_byte_limit(repo, adapter, live_path):
    def capture_first_request():
        return run_scenario(repo, adapter, live_path, []).requests[0]

    def measure_request_bytes(request):
        """Return the text size of `request`, counting the project path as 60 characters.

        Some CLIs repeat that path for each skill.
        """
        return len(extract_text(request).replace(str(repo.root), "/" + "p" * 59).encode())

    baseline_bytes = measure_request_bytes(capture_first_request())
    for tier, max_bytes in (
        ("starter", STARTER_BYTE_LIMITS.get(adapter, 3000)),
        ("standard", 6000),
    ):
        repo.run_init(adapter, "--tier", tier, "--stack", "python")
        repo.set_policy(validation=["ruff check .", "mypy", "pytest"])
        repo.run_aidokit("sync", "--apply").check_exit_code()
        repo.commit()
        request = capture_first_request()
        added_bytes = measure_request_bytes(request) - baseline_bytes
        print(f"{adapter} {tier}: {added_bytes} bytes added")
        assert 500 < added_bytes <= max_bytes

    tree, request_text = OverlayTree(repo.root), json.dumps(request)
    context = DesiredState.build(tree, ProjectConfig.load(tree), Registry.discover()).ctx
    assert request_text.count("## aidokit workflow") == 1
    assert [skill.id for skill in context.skills if skill.id not in request_text] == []
    if has_roles(adapter):
        assert [role.name for role in kit.roles(context) if role.name not in request_text] == []
