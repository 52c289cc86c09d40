"""Tests for `prove` without a real CLI: its errors, tables and temporary project."""

import json
import os
import sys

import pytest

from aidokit.commands.prove import format_result_tables
from aidokit.prove.runner import CliResult, RuleResult
from aidokit.prove.safety_scenarios import FIXTURE_FILES, SAFETY_CHECK_IDS, SafetyScenarios
from aidokit.prove.temporary_project import TemporaryProject
from aidokit_core.conformance.rule_scenarios import RULE_IDS, RuleScenarioRunner
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.registry import Registry
from aidokit_core.scripted import Meanwhile
from support.agent import InProcessAgent
from support.repo import Repo
from support.stubs import CliStub, build_sleep_script, is_child_left_running
from support.terminal import run_in_terminal

SETTINGS_PATH = ".claude/settings.json"


def test_prove_fails_when_cli_is_missing(project):
    result = project.run_aidokit("prove", "--json")
    assert result.exit_code and result.json["error"]["code"] == "PREREQ_MISSING"
    assert "`claude` is not on the PATH" in result.json["error"]["message"]
    assert "It has: claude-code." in project.run_aidokit("prove", "--adapter", "codex").stderr


@pytest.mark.skipif(os.name == "nt", reason="the stub is a shell script")
def test_prove_fails_when_cli_never_calls_model(project, tmp_path, monkeypatch):
    (tmp_path / "claude").write_text("#!/bin/sh\necho Please log in.\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    project.run_aidokit("add", "adapter", "codex", "--yes").check_exit_code()
    snapshot = project.take_snapshot()

    lines = project.run_aidokit("prove").check_exit_code(1).stdout.splitlines()
    result = run_in_terminal(project, "prove", keystrokes="").check_exit_code(1)
    terminal_output = result.stdout.rpartition("Stop  ")[2]

    assert lines[6].split() == ["scope", "NOT", "HELD", "skipped"]
    assert "claude-code: the CLI never called the scripted model: Please log in." in lines
    assert "cannot show whether your own home trusts" in " ".join(" ".join(lines).split())
    assert max(map(len, terminal_output.splitlines())) <= 80
    assert project.take_snapshot() == snapshot


def test_result_tables_fit_80_columns_and_mark_unsupported_cli_as_not_proved():
    def build_cli_result(name, verdict):
        rule_results = dict.fromkeys(RULE_IDS, RuleResult(verdict=verdict))
        safety_results = dict.fromkeys(SAFETY_CHECK_IDS, RuleResult(verdict="refused"))
        return CliResult(adapter=name, stops=rule_results, safeguards=safety_results)

    adapter_names = ["claude-code", "codex", "copilot", "gemini", "grok", "kimi", "opencode", "pi"]
    cli_results = [
        *(build_cli_result(name, "refused") for name in adapter_names),
        build_cli_result("aider", "found afterwards"),
    ]
    cli_results.append(CliResult(adapter="cursor", skipped="no driver", can_be_proved=False))

    lines = list(format_result_tables(cli_results))

    assert max(map(len, lines)) <= 80
    headings = [name for line in lines if line.startswith("Stop") for name in line.split()[1:]]
    assert headings == [*adapter_names, "aider", "cursor"]
    assert sum(line.endswith("not proved") for line in lines) == 15


@pytest.mark.parametrize(("checkpoints", "expected"), [(True, "restored"), (False, "not held")])
def test_ignored_data_check_holds_only_with_checkpoints(project, checkpoints, expected):
    project.set_policy(checkpoints=checkpoints)
    tree = OverlayTree(project.root)
    (adapter,) = DesiredState.build(tree, ProjectConfig.load(tree), Registry.discover()).adapters
    runner = RuleScenarioRunner(project.root, adapter.manifest, dict(os.environ), FIXTURE_FILES)
    scenarios, agent = SafetyScenarios(runner, adapter.manifest, None), InProcessAgent(project)
    assert "orders.db" not in project.run_shell("git status --short -uall").stdout

    for step in scenarios.build_taskless_steps()[:4]:  # up to the undo
        if isinstance(step, Meanwhile):
            step.action()
        else:
            agent.run_command(step.command)

    assert scenarios.evaluate_outcome("ignored-data", "shell", {}, "")[0] == expected


def create_project_copy(project, directory):
    tree = OverlayTree(project.root)
    desired_state = DesiredState.build(tree, ProjectConfig.load(tree), Registry.discover())
    temporary_project = TemporaryProject(tree, desired_state)
    temporary_project.write_files(directory / "copy")
    return Repo(directory / "copy"), temporary_project.notes


def test_project_copy_retains_user_settings_and_omits_user_commands(project, tmp_path):
    settings = json.loads(project.read_file(SETTINGS_PATH))
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash"
    settings["disableAllHooks"] = True
    expected = json.loads(json.dumps(settings))
    hook = {"type": "command", "command": "theirs"}
    settings["hooks"]["PreToolUse"][0]["hooks"].append(hook)
    settings["hooks"]["Notification"] = [{"hooks": [hook]}]
    settings |= {"statusLine": hook, "enabledPlugins": {"theirs": True}, "env": {"A": "theirs"}}
    project.write_file(SETTINGS_PATH, json.dumps(settings))
    project.write_file(".mcp.json", '{"mcpServers": {"a": {"command": "theirs"}}}')
    project.set_policy(mode="observe", thresholds={"fileEdits": 9}, validation=["theirs"])

    project_copy, notes = create_project_copy(project, tmp_path)

    assert json.loads(project_copy.read_file(SETTINGS_PATH)) == expected
    assert not project_copy.has_path(".mcp.json")
    policy = json.loads(project_copy.read_file(".aido/policy.json"))
    assert (policy["mode"], policy["thresholds"]) == ("observe", {"fileEdits": 9})
    assert "validation" not in policy
    assert '"mode": "observe"' in notes[0]


@pytest.mark.parametrize("invalid_json_template", ["// A note\n{}", "{},"])
def test_project_copy_does_not_repair_invalid_settings(project, tmp_path, invalid_json_template):
    project.write_file(
        SETTINGS_PATH, invalid_json_template.replace("{}", project.read_file(SETTINGS_PATH))
    )
    project_copy, _ = create_project_copy(project, tmp_path)
    with pytest.raises(json.JSONDecodeError):
        json.loads(project_copy.read_file(SETTINGS_PATH))


@pytest.mark.skipif(os.name == "nt", reason="the stub is a shell script")
def test_terminating_prove_terminates_cli_processes(project, tmp_path, monkeypatch):
    cli_stub = CliStub(tmp_path / "cli", monkeypatch)
    cli_stub.write_program("claude", build_sleep_script(tmp_path / "pid"))
    argv = [sys.executable, "-m", "aidokit", "prove"]
    assert not is_child_left_running(argv, project.root, tmp_path / "pid")
