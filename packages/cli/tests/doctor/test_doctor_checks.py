"""Tests for the checks of the `doctor` command."""

import json
import os
import shutil

import pytest

from aidokit.doctor import run_doctor_checks
from aidokit.doctor.check_runner import ASSUMES_DEFAULTS, CheckRunner
from aidokit_core.adapter import Finding
from aidokit_core.registry import Registry
from support.agent import Agent

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stub programs are shell scripts")
SETTINGS_PATH, LOCAL_SETTINGS_PATH = ".claude/settings.json", ".claude/settings.local.json"


def write_script(directory, name, text):
    (directory / name).write_text(f"#!/bin/sh\n{text}\n")
    (directory / name).chmod(0o755)


@pytest.fixture
def bin_directory(tmp_path, monkeypatch):
    directory = tmp_path / "bin"
    directory.mkdir()
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")
    return directory


@pytest.fixture
def configured_project(project, bin_directory, home):
    """Return a synced, trusted project whose hook has run once, so that every check passes."""
    write_script(bin_directory, "claude", "echo 9.9.9")
    trusted_projects = {str(project.root): {"hasTrustDialogAccepted": True}}
    (home / ".claude.json").write_text(json.dumps({"projects": trusted_projects}))
    project.run_aidokit("sync", "--apply").check_exit_code()
    Agent(project).send_event("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    return project


def get_findings(repo, registry=None):
    """Return the checks that do not pass in `repo` by id, and assert that each has a hint."""
    findings = {
        check.id: check for check in run_doctor_checks(repo.root, registry or Registry.discover())
    }
    findings = {check_id: check for check_id, check in findings.items() if check.severity != "pass"}
    assert all(check.hint for check in findings.values())
    return findings


def get_severities(repo):
    return {check_id: check.severity for check_id, check in get_findings(repo).items()}


def replace_in_file(repo, path, old_text, new_text):
    assert old_text in repo.read_file(path)
    repo.write_file(path, repo.read_file(path).replace(old_text, new_text, 1))


def test_doctor_passes_on_configured_project_and_writes_nothing(configured_project, home):
    snapshot = configured_project.take_snapshot()
    result = configured_project.run_aidokit("doctor", "--strict", cwd="src").check_exit_code()
    assert "last at 20" in result.stdout
    changed_paths = {
        path
        for path, content in configured_project.take_snapshot().items()
        if snapshot.get(path) != content
    }
    assert all("__pycache__" in path for path in changed_paths)
    assert [path.name for path in home.iterdir()] == [".claude.json"]


def test_hook_that_has_never_run_is_warning(repo):
    repo.run_aidokit("doctor").check_exit_code(10)
    repo.run_init("claude-code")
    checks = repo.run_aidokit("doctor", "--json").check_exit_code().json["checks"]
    warning_ids = {check["id"] for check in checks if check["severity"] == "warn"}
    assert warning_ids == {"claude-code.fired", "claude-code.cli", "claude-code.trust"}
    result = repo.run_aidokit("doctor", "--strict").check_exit_code(1)
    assert "not yet in this checkout" in result.stdout


def test_fallback_refusal_fails_hook_check(configured_project, bin_directory):
    write_script(bin_directory, "python3", "exit 9")
    findings = get_findings(configured_project)
    assert list(findings) == ["python", "claude-code.hook"]
    assert "cannot start" in findings["claude-code.hook"].message


@pytest.mark.parametrize(
    ("decision", "expected_message"),
    [
        ("Decision()", "lets an agent write"),
        ("Decision('block', '', '.aido/doctor-rehearsal.txt')", "read-only"),
    ],
)
def test_incorrect_hook_decision_fails_until_sync(configured_project, decision, expected_message):
    replace_in_file(
        configured_project,
        ".aido/watchdog/source.txt",
        "return _evaluate_dry_run(workspace, event)",
        f"return {decision}",
    )
    assert expected_message in configured_project.run_aidokit("doctor").check_exit_code(1).stdout
    configured_project.run_aidokit("sync", "--apply").check_exit_code()
    assert not get_findings(configured_project)


def test_removed_hooks_are_reported_and_restored_by_sync(configured_project):
    configured_project.write_file(SETTINGS_PATH, "{}")
    (configured_project.root / LOCAL_SETTINGS_PATH).unlink()
    assert get_severities(configured_project) == {
        "files": "warn",
        "claude-code.hook": "fail",
        "claude-code.settings": "fail",
        "claude-code.personal": "warn",
    }
    configured_project.run_aidokit("sync", "--apply").check_exit_code()
    assert not get_findings(configured_project)


@pytest.mark.parametrize(
    ("builtin_finding", "adapter_severity", "expected_source"),
    [
        (Finding("warn", "builtin"), "pass", "builtin"),
        (Finding("warn", "builtin"), "warn", "builtin"),
        (Finding("warn", "builtin"), "fail", "adapter"),
        (Finding("warn", "builtin", code=ASSUMES_DEFAULTS), "pass", "adapter"),
    ],
)
def test_adapter_result_precedence(builtin_finding, adapter_severity, expected_source):
    runner = CheckRunner()
    runner.run_check("acme.rules", "rules", lambda: builtin_finding)
    result = Finding(adapter_severity, "adapter").as_check("acme.rules", "rules")
    runner.run_check_group("acme.checks", "checks", lambda: [result])
    assert [check.message for check in runner.checks] == [expected_source]


def test_multiple_failures_are_reported_independently(configured_project):
    for path in (".aido/policy.json", ".aido/run/state.json", ".aido/state.json"):
        configured_project.write_file(path, "{")
    configured_project.write_file(".aido/audit.jsonl", "{\n")
    configured_project.write_file(".aido-staging/journal.new", "")
    replace_in_file(configured_project, LOCAL_SETTINGS_PATH, "{", '{"disableAllHooks": true,')
    severities = get_severities(configured_project)
    failed_ids = ("interrupted", "selections", "policy", "state", "claude-code.hooks-enabled")
    assert {severities[check_id] for check_id in failed_ids} == {"fail"}
    assert severities["audit"] == "warn"
    assert configured_project.has_path(".aido-staging")


def test_reduced_enforcement_is_warning(configured_project):
    configured_project.run_aidokit("pause").check_exit_code()
    assert "paused until" in get_findings(configured_project)["mode"].message
    configured_project.set_policy(mode="observe")
    configured_project.run_git("rm", "-rq", "--cached", ".claude/agents")
    configured_project.write_file(".git/info/exclude", ".claude/\n")
    replace_in_file(
        configured_project, ".aido/lock.json", '"aidokitVersion": "', '"aidokitVersion": "9'
    )
    replace_in_file(configured_project, ".aido/conformance-snapshot.json", '"strict"', '"minimum"')
    findings = get_findings(configured_project)
    assert {check.severity for check in findings.values()} == {"warn"}
    assert "observe" in findings["mode"].message
    assert "Upgrade" in findings["version"].hint
    assert "level was minimum and is strict" in findings["claude-code.conformance"].message


def test_conflict_fails_and_ignored_files_warn(configured_project):
    configured_project.run_git("rm", "-rq", "--cached", ".claude/agents")
    configured_project.write_file(".git/info/exclude", ".claude/\n")
    replace_in_file(configured_project, "CLAUDE.md", "python3 check.py", "mine")
    configured_project.set_policy(validation=["make"])
    assert get_severities(configured_project) == {"files": "fail", "ignored": "warn"}


def test_shadowed_rules_file_is_reported_until_sync(repo):
    repo.write_file("AGENTS.md", "Mine.\n")
    repo.run_init("claude-code")
    repo.write_file("CLAUDE.md", "Mine too.\n")
    message = get_findings(repo)["claude-code.rules"].message
    assert "CLAUDE.md hides aidokit's rules in AGENTS.md" in message
    repo.run_aidokit("sync", "--apply").check_exit_code()
    assert "claude-code.rules" not in get_findings(repo)


def test_adapter_exception_and_truncated_rules_are_reported(configured_project, monkeypatch):
    adapter = Registry.discover().get_adapter("claude-code")
    rules_files = [
        file.model_copy(update={"max_bytes": 100}) for file in adapter.manifest.rules_files
    ]
    manifest = adapter.manifest.model_copy(update={"rules_files": tuple(rules_files)})
    monkeypatch.setattr(type(adapter), "manifest", manifest)
    monkeypatch.setattr(type(adapter), "doctor", lambda *_: 1 / 0)
    monkeypatch.setattr(type(adapter), "emit_verbs", lambda *_: [])
    findings = get_findings(configured_project)
    assert "the CLI reads 100" in findings["claude-code.rules"].message
    assert "ZeroDivisionError" in findings["claude-code.checks"].message
    assert findings["claude-code.conformance"].severity == "fail"


def test_missing_git_repository_programs_and_adapter_are_reported(
    configured_project, bin_directory
):
    configured_project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    replace_in_file(
        configured_project, ".aido/adapter.md", "beadsEnabled: false", "beadsEnabled: true"
    )
    shutil.rmtree(configured_project.root / ".git")
    findings = get_findings(configured_project, Registry({}, Registry.discover().stack_packs))
    assert findings["git"].hint == "Run `git init`."
    assert "`npx`" in findings["mcp"].message
    assert "`bd` is not on the PATH" in findings["beads"].message
    assert findings["claude-code.adapter"].severity == "warn"
