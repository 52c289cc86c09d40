"""Test that projects archived by each release, with a task in progress, load without data loss.

The archives in `projects/` are immutable. `support.frozen_projects` creates a new one.
"""

import json
import os
import shutil

import pytest

from support.agent import Agent
from support.frozen_projects import (
    ARCHIVE_DIRECTORY,
    PYTEST_FAILURE_OUTPUT,
    ROLE_PATH,
    USER_FILES,
    archive_project,
    extract_project,
    query_project,
    undo_all_turns,
)
from support.repo import TASK_SCOPE, Repo

RECORDED_OUTPUT_PATHS = sorted(ARCHIVE_DIRECTORY.glob("*.json"))

if archive_name := os.environ.get("AIDOKIT_FREEZE"):

    def test_freeze_creates_archive(repo):
        assert archive_project(repo, archive_name).exists()


def drop_added_fields(value, expected):
    """Return the JSON `value` without the fields that `expected` lacks. List items all remain."""
    if isinstance(value, dict) and isinstance(expected, dict):
        return {k: drop_added_fields(v, expected[k]) for k, v in value.items() if k in expected}
    if isinstance(value, list) and isinstance(expected, list) and len(value) == len(expected):
        return list(map(drop_added_fields, value, expected, strict=True))
    return value


@pytest.fixture(params=sorted(ARCHIVE_DIRECTORY.glob("*.tar.xz")), ids=lambda path: path.name)
def archived_project(request, tmp_path):
    return extract_project(request.param, tmp_path / "stored")


@pytest.mark.parametrize("outputs_path", RECORDED_OUTPUT_PATHS, ids=lambda path: path.stem)
@pytest.mark.parametrize("is_synced", [False, True], ids=["as-stored", "after-sync"])
def test_queries_and_undo_match_recorded_outputs(outputs_path, is_synced, tmp_path):
    expected = json.loads(outputs_path.read_text("utf-8"))
    repo = extract_project(outputs_path.with_suffix(".tar.xz"), tmp_path / "stored")
    if is_synced:
        repo.run_aidokit("sync", "--apply").check_exit_code()

    assert drop_added_fields(query_project(repo), expected["queries"]) == expected["queries"]
    assert undo_all_turns(repo) == expected["undoSteps"]


def test_active_task_continues_after_upgrade(archived_project):
    original_status = archived_project.get_status()
    assert original_status["task"]["scope"] == list(TASK_SCOPE)
    assert original_status["task"]["changed"] == ["src/app/main.py", "src/app/new.py"]
    assert [(task["id"], task["state"]) for task in original_status["tasks"]][:2] == [
        ("T-0", "done"),
        ("T-1", "active"),
    ]

    archived_project.run_aidokit("sync", "--apply").check_exit_code()

    assert "model: large" in archived_project.read_file(ROLE_PATH)
    assert "Deploy on Mondays." in archived_project.read_file("AGENTS.md")
    assert "context7" in archived_project.read_file(".codex/config.toml")
    assert "hotfix" in archived_project.run_aidokit("lane").check_exit_code().stdout
    assert (
        archived_project.run_aidokit("audit", "export", "--json").check_exit_code().json["faults"]
        == []
    )
    agent = Agent(archived_project)
    assert not agent.check_write("Makefile").is_refused
    assert agent.check_write("README.md").is_refused
    archived_project.run_aidokit("approve", original_status["blockers"][0]["id"]).check_exit_code()
    assert not agent.check_write("src/billing/pay.py").is_refused
    agent.simulate_command("pytest", 1, PYTEST_FAILURE_OUTPUT)
    assert agent.check_command("pytest").is_refused
    archived_project.run_aidokit("task", "finish").check_exit_code()


def test_doctor_accepts_hooks_of_previous_release(archived_project):
    checks = archived_project.run_aidokit("doctor", "--json").json["checks"]
    failed_check_ids = {check["id"] for check in checks if check["severity"] == "fail"}
    assert failed_check_ids.isdisjoint(
        {"claude-code.hook", "claude-code.settings", "codex.hooks-file"}
    )


def test_undo_reverts_changes_recorded_between_upgrade_and_sync(archived_project):
    archived_project.run_aidokit("approve", "--scope", "docs").check_exit_code()
    archived_project.run_aidokit("undo", "src/app/new.py", "--yes").check_exit_code()
    Agent(archived_project).write_file("src/app/later.py")
    archived_project.run_aidokit("sync", "--apply").check_exit_code()
    archived_project.run_aidokit("task", "undo", "--yes").check_exit_code()
    assert archived_project.run_git("status", "--short", "src") == ""


def test_undo_and_uninstall_restore_original_files(archived_project):
    archived_project.run_aidokit("task", "undo", "--yes").check_exit_code()
    assert archived_project.run_git("status", "--short", "src") == ""

    archived_project.run_aidokit("uninstall", "--yes").check_exit_code()
    assert {path: archived_project.read_file(path) for path in USER_FILES} == USER_FILES


def test_pulled_upgrade_continues_task_without_duplicate_hooks(archived_project, tmp_path):
    teammate_repo = Repo(shutil.copytree(archived_project.root, tmp_path / "mate"))
    archived_project.run_aidokit("sync", "--apply").check_exit_code()
    archived_project.run_git("add", "-A", "--", ":!src", ":!agent-artifacts", ":!.aido/tasks")
    archived_project.run_git("commit", "--allow-empty", "-qm", "Upgrade")
    teammate_repo.run_git("pull", "-q", archived_project.root)

    agent = Agent(teammate_repo)
    agent.send_event("SessionStart")

    hook_groups = json.loads(teammate_repo.read_file(".claude/settings.local.json"))["hooks"][
        "PreToolUse"
    ]
    assert [group["hooks"][0]["command"] for group in hook_groups] == [agent.hook_command]
    assert agent.check_write("README.md").is_refused
    teammate_repo.run_shell("python3 .aido/watchdog task undo --yes").check_exit_code()
    assert teammate_repo.run_git("status", "--short", "src") == ""
