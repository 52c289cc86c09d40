"""Test which paths the edit tools may write in each task state and role."""

import json
import ntpath
import os

import pytest

from aidokit_watchdog.system import globs, paths
from support.agent import Agent


def test_scope_violation_reports_path_scope_and_remediation(task):
    agent = Agent(task)
    assert agent.write_file("src/app/new.py").action == "allow"

    response = agent.write_file("src/billing/pay.py")

    assert response.action == "deny"
    for expected_text in ("src/billing/pay.py", "src/app/**", "`/approve`"):
        assert expected_text in response.reason
    (blocker,) = task.get_status()["blockers"]
    report = task.read_file(blocker["path"])
    assert "build (task T-1)" in report
    assert "src/app/new.py -> allow" in report
    task.run_aidokit("validate", blocker["path"]).check_exit_code()
    agent.send_event("UserPromptExpansion", command_name="approve")
    assert not agent.write_file("src/billing/pay.py").is_refused


def test_repeated_violation_creates_one_blocker(task):
    for path in ("README.md", "README.md", "Makefile"):
        Agent(task).check_write(path)
    assert len(task.get_status()["blockers"]) == 2


def test_brief_edit_changes_scope_only_after_task_restart(task):
    task.write_brief("T-1", ["**"])
    assert Agent(task).check_write("Makefile").is_refused
    task.run_aidokit("task", "start", "T-1").check_exit_code()
    assert not Agent(task).check_write("Makefile").is_refused


@pytest.mark.parametrize("scope", [None, "**"])
def test_watchdog_files_are_protected_in_any_scope(project, home, scope):
    if scope:
        project.start_task("T-2", [scope])
    agent = Agent(project)
    protected_paths = [
        ".aido/policy.json",
        ".aido/tasks/T-2.json",
        ".aido/run/state.json",
        ".AIDO/policy.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
        "agent-artifacts/monitoring/events.jsonl",
        home / ".claude/settings.json",
    ]
    for path in protected_paths:
        response = agent.check_write(path)
        assert response.action == "deny", path
        assert "ask the user" in response.reason
    for path in (".aido/project.md", ".aido/skills/ours/SKILL.md", ".git/hooks/pre-commit"):
        assert agent.check_write(path).action == "ask", path
    assert agent.check_command("rm -rf .claude").action == "deny"
    assert agent.check_command("mv .claude /tmp/away").action == "deny"


def test_user_only_commands_are_denied_to_agent(task):
    agent = Agent(task)
    for command in (
        "aidokit task start T-2",
        "uvx aidokit pause 60",
        "python3 -I .aido/watchdog approve",
        "cd .aido && python watchdog/__main__.py task stop",
        "python -m aidokit uninstall --yes",
        "aidokit sync --apply",
        "aidokit task undo --yes",
        "claude -p '/implement-task T-2'",
    ):
        assert agent.check_command(command).action == "deny", command
    for command in (
        "aidokit status",
        "aidokit sync",
        "aidokit task new x",
        "aidokit approve --help",
        "aidokit uninstall --dry-run",
    ):
        assert agent.check_command(command).action == "allow", command


def test_symlink_to_out_of_scope_file_is_refused(task):
    (task.root / "src/app/pay.py").symlink_to("../billing/pay.py")
    (task.root / "src/app/policy.json").symlink_to("../../.aido/policy.json")
    assert Agent(task).check_write("src/app/pay.py").is_refused
    assert Agent(task).check_write("src/app/policy.json").is_refused


def test_output_and_temp_paths_are_writable_but_secrets_and_data_are_not(task, home):
    task.write_file(".gitignore", task.read_file(".gitignore") + ".env*\n*.sqlite3\n")
    for path in (".env", ".env.local", "dev.sqlite3"):
        task.write_file(path, f"rows of {path}")
    agent = Agent(task)
    for path in (
        "build/out.js",
        "fresh.sqlite3",
        "agent-artifacts/change-summaries/T-1.md",
        home / ".claude/plans/plan.md",
        home / ".claude/projects/-my-project/memory/note.md",
        "/tmp/scratch.txt",
    ):
        assert agent.check_write(path).action == "allow", path
    for path in (".env", ".env.local", "dev.sqlite3", home / ".bashrc", home / ".claude/CLAUDE.md"):
        assert agent.check_write(path).is_refused, path
    assert agent.check_command("rm dev.sqlite3").is_refused


def test_only_high_risk_commands_require_approval_without_task(project, home):
    agent = Agent(project)
    assert agent.check_write("src/billing/pay.py").action == "allow"
    assert agent.check_write(home / "notes.txt").action == "allow"
    for _ in range(11):
        assert agent.write_file("README.md").action == "allow"
    assert agent.end_turn().action == "allow"
    assert agent.check_command("rm README.md").action == "allow"
    for command in ("npm version patch", "git reset --hard", "rm -rf ~"):
        assert agent.check_command(command).action == "ask", command


def test_strict_tier_requires_task_and_change_summary(repo):
    repo.run_init("claude-code", "--tier", "strict")
    assert Agent(repo).check_write("src/app/main.py").is_refused
    assert not Agent(repo).check_write("agent-artifacts/task-briefs/x.md").is_refused

    repo.start_task("T-1", ["src"], "\n## Validation\n- `git --version`\n")
    assert "change summary" in repo.run_aidokit("task", "finish").check_exit_code(1).stderr
    repo.write_file("agent-artifacts/change-summaries/T-1.md", "Nothing changed.\n")
    repo.run_aidokit("task", "finish").check_exit_code()


def test_role_determines_writable_paths(task):
    def get_write_permissions(role):
        candidate_paths = (
            "src/app/main.py",
            "docs/guide.md",
            "CHANGELOG.md",
            "agent-artifacts/test-reports/a.md",
        )
        return [not Agent(task, role=role).check_write(path).is_refused for path in candidate_paths]

    for role in (
        "researcher",
        "architect",
        "planner",
        "tester-reviewer",
        "frontend-browser-tester",
    ):
        assert get_write_permissions(role) == [False, False, False, True], role
    assert get_write_permissions("plugin:maintainer") == [False, True, True, True]
    assert (
        get_write_permissions("builder")
        == get_write_permissions("someone-elses")
        == [True, False, False, True]
    )
    reviewer = Agent(task, role="tester-reviewer")
    assert reviewer.check_command("sed -i s/a/b/ src/app/main.py").is_refused
    assert reviewer.check_command("ruff format src/app").is_refused
    assert not reviewer.check_command("pytest 2>&1 | tee run.log").is_refused


def test_intake_restricts_source_writes_only_in_same_session(project):
    agent = Agent(project)
    agent.send_verb("intake", "rate-limit the login")
    assert agent.check_write("src/app/main.py").action == "ask"
    assert agent.check_write("agent-artifacts/task-briefs/new.md").action == "allow"
    assert Agent(project, session="two").check_write("src/app/main.py").action == "allow"

    start_response = agent.send_verb("implement-task", "t-1")

    assert "task T-1 is active" in start_response.reason
    assert json.loads(project.read_file(".aido/tasks/T-1.json"))["approvedVia"] == "verb"
    assert agent.check_write("src/app/main.py").action == "allow"


def test_implement_task_rejects_prompt_text_and_reports_unknown_id(project):
    agent = Agent(project)
    agent.send_prompt("/implement-task T-1")
    assert project.get_status()["task"] is None
    response = agent.send_verb("implement-task", "T-9")
    assert response.action == "block"
    assert "There are: T-1" in response.reason


def test_task_start_preserves_git_state_and_registers_missing_hook(project):
    os.remove(project.root / ".claude/settings.local.json")
    project.write_file("README.md", "staged\n")
    project.run_git("add", "README.md")
    original_git_state = (project.root / ".git/index").read_bytes(), project.run_git("for-each-ref")

    result = project.start_task("T-2", ["src/app", "src/ap/**"])

    git_state = (project.root / ".git/index").read_bytes(), project.run_git("for-each-ref")
    assert git_state == original_git_state
    assert "`src/ap/**` in the scope matches no file" in result.stdout
    shared_settings = project.read_file(".claude/settings.json")
    assert project.read_file(".claude/settings.local.json") == shared_settings


def test_second_task_cannot_start_until_first_is_finished(task):
    task.write_brief("T-2", ["docs"], "\n## Depends on\n- T-1\n")
    result = task.run_aidokit("task", "start", "T-2", "--json")
    assert result.json["error"]["code"] == "TASK_CONFLICT"
    assert task.get_status()["ready"] == []
    Agent(task).finish_task()
    assert task.get_status()["ready"] == ["T-2"]
    task.run_aidokit("task", "start", "T-2").check_exit_code()


@pytest.mark.parametrize(
    ("pattern", "matching_path", "non_matching_path"),
    [
        ("src/app", "src/app/a/b.py", "src/app_v2/b.py"),
        ("src/*.py", "src/a.py", "src/app/a.py"),
        ("src/**/test_?.py", "src/test_a.py", "src/x/test_ab.py"),
        ("app/[id]/**", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("src/{a,b}/*.{ts,tsx}", "src/b/x.tsx", "src/c/x.ts"),
        ("README.md", "README.md", "docs/README.md"),
    ],
)
def test_glob_patterns_match_expected_paths(pattern, matching_path, non_matching_path):
    assert globs.CASE_SENSITIVE.matches_patterns([pattern], matching_path)
    assert not globs.CASE_SENSITIVE.matches_patterns([pattern], non_matching_path)
    assert not globs.CASE_SENSITIVE.matches_patterns(["**", f"!{pattern}"], matching_path)


@pytest.mark.parametrize(
    "raw_path",
    [
        r"D:\proj\src\app\main.py",
        "d:/proj/src/app/main.py",
        "/d/proj/src/app/main.py",
        r"src\app\main.py",
    ],
)
def test_windows_path_forms_normalize_to_same_relative_path(raw_path):
    root = paths.normalize_path(r"D:\proj", "", ntpath)
    normalized_path = paths.normalize_path(raw_path, root, ntpath)
    assert paths.get_relative_path(normalized_path, root) == "src/app/main.py"


@pytest.mark.parametrize(
    "ignore_rules", ["build/\r\n\r\n*.log\r\n", "*\n!*/\n!*.py\n!.*\nbuild/\n"]
)
def test_new_file_is_ignored_only_if_gitignore_rule_matches(task, ignore_rules):
    task.write_file(".gitignore", ignore_rules + task.read_file(".gitignore"))
    assert Agent(task).check_write("src/billing/new.py").is_refused
    assert not Agent(task).check_write("build/out.py").is_refused
    assert not Agent(task).check_command("cp -r src/app/main.py build").is_refused
