"""Tests for the Beads integration. Set `AIDOKIT_REAL_BD` to a `bd` path to bypass the stub."""

import os
import shutil
from pathlib import Path

import pytest

from support import bd as bd_stub
from support.agent import Agent

REAL_BD_PATH = os.environ.get("AIDOKIT_REAL_BD")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stub is a shell script")
requires_stub = pytest.mark.skipif(
    bool(REAL_BD_PATH), reason="the test injects an error into the stub"
)


@pytest.fixture
def bd_executable(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "bd"
    program.parent.mkdir()
    target = f'"{REAL_BD_PATH}"' if REAL_BD_PATH else f'python3 -I -S "{bd_stub.__file__}"'
    program.write_text(f'#!/bin/sh\nexec {target} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return program


@pytest.fixture
def beads_project(project, bd_executable):
    """Return a project with Beads in which T-2 depends on T-1 and T-3 has no dependency."""
    project.run_init("claude-code", "--beads")
    project.write_brief("T-2", ["docs/**"], "\n## Depends on\n- t-1\n")
    project.write_brief("T-3", ["docs/**"])
    return project


def get_issues(repo):
    issues = repo.run_process(["bd", "list", "--all", "--json"]).check_exit_code().json
    return {issue["title"].partition(":")[0]: issue for issue in issues}


def get_dependency_edges(repo):
    issues = get_issues(repo)
    task_ids = {issue["id"]: task_id for task_id, issue in issues.items()}
    dependencies = (edge for issue in issues.values() for edge in issue.get("dependencies", []))
    return {(task_ids[edge["issue_id"]], task_ids[edge["depends_on_id"]]) for edge in dependencies}


def test_init_does_not_change_commits_index_or_ignore_rules(repo, bd_executable):
    repo.write_file("staged.db", "x")
    repo.run_git("add", "staged.db")
    snapshot, head = repo.take_snapshot(), repo.run_git("rev-parse", "HEAD")
    assert "bd init" in repo.run_init("claude-code", "--beads", "--dry-run").stdout
    repo.run_aidokit("init", "--adapter", "claude-code", "--beads").check_exit_code(40)
    assert repo.take_snapshot() == snapshot

    repo.run_init("claude-code", "--beads")

    assert repo.run_git("rev-parse", "HEAD") == head
    assert repo.run_git("diff", "--cached", "--name-only") == "staged.db\n"
    assert "*.db" not in repo.read_file(".gitignore")
    assert "hooksPath" not in repo.read_file(".git/config")
    assert repo.has_path(".beads")
    assert ".beads" not in repo.run_git("status", "--porcelain")
    assert "Nothing to change" in repo.run_init("claude-code", "--beads").stdout


@requires_stub
@pytest.mark.parametrize("expected_message", ["not on the PATH", "dolt is not installed"])
def test_init_writes_nothing_when_bd_is_unusable(
    repo, bd_executable, monkeypatch, expected_message
):
    monkeypatch.setenv("BD_STUB_MODE", "no-dolt")
    if "PATH" in expected_message:
        bd_executable.unlink()
    snapshot = repo.take_snapshot()
    result = repo.run_aidokit("init", "-y", "--adapter", "claude-code", "--beads")
    result.check_exit_code(10)
    assert expected_message in result.stderr
    assert repo.take_snapshot() == snapshot
    assert not repo.has_path(".git/info/exclude")


def test_legacy_sqlite_database_is_reported_and_preserved(beads_project):
    shutil.rmtree(beads_project.root / ".beads")
    beads_project.write_file(".beads/beads.db", "SQLite format 3")
    result = beads_project.run_aidokit("init", "-y", "--beads").check_exit_code(10)
    assert "SQLite" in result.stderr
    assert "SQLite" in beads_project.run_aidokit("doctor").stdout
    assert beads_project.read_file(".beads/beads.db") == "SQLite format 3"


def test_task_lifecycle_is_mirrored_to_beads(beads_project):
    assert sorted(beads_project.get_status()["ready"]) == ["T-1", "T-3"]
    assert get_dependency_edges(beads_project) == {("T-2", "T-1")}
    beads_project.run_aidokit("task", "start", "T-1").check_exit_code()
    assert get_issues(beads_project)["T-1"]["status"] == "in_progress"
    beads_project.run_shell("python3 .aido/watchdog task finish").check_exit_code()
    assert get_issues(beads_project)["T-1"]["status"] == "closed"
    assert sorted(beads_project.get_status()["ready"]) == ["T-2", "T-3"]
    assert len(beads_project.run_process(["bd", "list", "--all", "--json"]).json) == 3


def test_status_reflects_priorities_and_dependencies_set_in_beads(beads_project, monkeypatch):
    beads_project.get_status()
    issue_ids = {task_id: issue["id"] for task_id, issue in get_issues(beads_project).items()}
    for first_task, second_task, priority in (("T-1", "T-3", 1), ("T-3", "T-1", 0)):
        argv = ["bd", "update", issue_ids[first_task], f"--priority={priority}"]
        beads_project.run_process(argv).check_exit_code()
        assert beads_project.get_status()["ready"] == [first_task, second_task]

    result = beads_project.run_process(["bd", "create", "--title=Get a licence", "--json"])
    unlinked_issue_id = result.check_exit_code().json["id"]
    beads_project.run_process(
        ["bd", "dep", "add", issue_ids["T-3"], unlinked_issue_id]
    ).check_exit_code()
    monkeypatch.setenv("BD_JSON_ENVELOPE", "1")
    output = beads_project.run_aidokit("status").check_exit_code().stdout
    assert f"Waiting: T-3: Work ({issue_ids['T-3']} is not ready in Beads)" in output
    assert f"No brief yet: {unlinked_issue_id}: Get a licence" in output


def test_edited_brief_is_mirrored_again(beads_project):
    beads_project.get_status()
    beads_project.write_brief("T-1", ["docs/**"], "\n## Depends on\n- T-2\n")
    beads_project.write_brief("T-2", ["docs/**"])
    path = "agent-artifacts/task-briefs/T-2.md"
    beads_project.write_file(
        path, beads_project.read_file(path).replace("Work", "--force $(x) café")
    )
    assert "note" not in beads_project.get_status()["beads"]
    assert get_dependency_edges(beads_project) == {("T-1", "T-2")}
    assert get_issues(beads_project)["T-2"]["title"] == "T-2: --force $(x) café"


@pytest.mark.parametrize("script", [None, "echo 'Error: locked' >&2; exit 1", "echo '[1]'"])
def test_task_finishes_without_bd_and_is_mirrored_later(beads_project, bd_executable, script):
    beads_project.run_aidokit("task", "start", "T-1").check_exit_code()
    backup_path = bd_executable.rename(bd_executable.with_name("aside"))
    if script:
        bd_executable.write_text(f"#!/bin/sh\n{script}\n")
        bd_executable.chmod(0o755)

    result = beads_project.run_aidokit("task", "finish").check_exit_code()
    assert "Beads is not up to date" in result.stdout
    status = beads_project.get_status()
    assert status["ready"] == ["T-2", "T-3"]
    assert "from the briefs" in status["beads"]["note"]

    backup_path.replace(bd_executable)
    beads_project.get_status()
    assert get_issues(beads_project)["T-1"]["status"] == "closed"


def test_hook_never_runs_bd(beads_project, bd_executable):
    bd_executable.write_text(f'#!/bin/sh\ntouch "{bd_executable}.ran"\n')
    agent = Agent(beads_project)
    agent.send_event("SessionStart")
    agent.send_verb("implement-task", "T-1")
    assert agent.write_file("src/billing/pay.py").is_refused
    agent.end_turn()
    assert not Path(f"{bd_executable}.ran").exists()
