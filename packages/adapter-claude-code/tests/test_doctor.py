"""Test doctor's checks of Claude Code settings, and compare them with the real CLI."""

import json

import pytest

from aidokit_adapter_claude_code.health import health
from aidokit_core.contract import ProjectContext
from aidokit_core.scripted import Shell
from support.live import run_scenario

SHARED_SETTINGS_PATH, LOCAL_SETTINGS_PATH = ".claude/settings.json", ".claude/settings.local.json"
# Each case: the prefix of the shared settings, that of the local ones, and whether the hooks run.
SETTINGS_CASES = [
    (
        '\ufeff{"unknown": 1, "env": {"A": 1}, "permissions": {"defaultMode": "default"},',
        None,
        True,
    ),
    ("// note\n{", None, False),
    ('{"env": {"A": "b",},', None, False),
    ('{"model": 5,', None, False),
    ('{"permissions": {"deny": "Bash"},', None, False),
    ('{"permissions": {"ask": "Bash"},', None, False),
    ('{"permissions": {"defaultMode": "nope"},', None, False),
    ('{"disableAllHooks": true,', "{", False),
    ("{", '{"disableAllHooks": true,', False),
    ('{"disableAllHooks": true,', '{"disableAllHooks": false,', True),
]
parametrize_settings = pytest.mark.parametrize(
    ("shared_prefix", "local_prefix", "should_run_hooks"), SETTINGS_CASES
)


def write_settings(project, shared_prefix, local_prefix):
    for path, prefix in (
        (SHARED_SETTINGS_PATH, shared_prefix),
        (LOCAL_SETTINGS_PATH, local_prefix),
    ):
        project.write_file(path, prefix + project.read_file(path)[1:] if prefix else "{}")


def get_severities(project):
    return {
        check.id.partition(".")[2]: check.severity
        for check in health(ProjectContext(project_root=project.root, project_name="sample"))
    }


@parametrize_settings
def test_doctor_fails_when_settings_disable_hooks(
    project, shared_prefix, local_prefix, should_run_hooks
):
    write_settings(project, shared_prefix, local_prefix)
    assert ("fail" not in get_severities(project).values()) == should_run_hooks


@pytest.mark.live
@parametrize_settings
def test_real_cli_runs_hooks_only_when_doctor_passes(
    project, live_path, shared_prefix, local_prefix, should_run_hooks
):
    write_settings(project, shared_prefix, local_prefix)
    run_scenario(project, "claude-code", live_path, [Shell("ls")])
    assert bool(project.get_status()["hooksSeen"]) == should_run_hooks


@pytest.mark.parametrize("mode", ["SIMPLE", "SAFE_MODE", "RESTRICTED"])
def test_doctor_fails_when_environment_variable_disables_hooks(project, home, monkeypatch, mode):
    variable_name = f"CLAUDE_CODE_{mode}"
    for value, severity in (("true", "fail"), ("0", "pass")):
        monkeypatch.setenv(variable_name, value)
        assert get_severities(project)["hooks-enabled"] == severity
    monkeypatch.delenv(variable_name)
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"env": {variable_name: "1"}}))
    assert get_severities(project)["hooks-enabled"] == ("pass" if mode == "RESTRICTED" else "fail")


@pytest.mark.parametrize("config_directory", [None, "elsewhere"])
def test_doctor_reads_user_settings_and_trust_from_config_directory(
    project, home, monkeypatch, config_directory
):
    if config_directory:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / config_directory))
    settings_file = home / (config_directory or ".claude") / "settings.json"
    settings_file.parent.mkdir()
    settings_file.write_text('{"disableAllHooks": true}')
    state_file = home / (config_directory or "") / ".claude.json"
    state_file.write_text("[")
    assert get_severities(project)["hooks-enabled"] == "fail"
    assert get_severities(project)["trust"] == "warn"
    trusted_projects = {project.root.parent.as_posix(): {"hasTrustDialogAccepted": True}}
    state_file.write_text(json.dumps({"projects": trusted_projects}))
    assert get_severities(project)["trust"] == "pass"
