"""Test `aidokit prove` on the real CLIs."""

import json
import shutil

import pytest

from aidokit.prove.runner import CHECK_IDS
from aidokit_core.conformance.rule_scenarios import RULE_IDS, satisfies_strength
from support.live import find_adapters_with
from support.surface import assert_pinned, list_json_fields

pytestmark = pytest.mark.live

PRIMARY_ADAPTERS = ("claude-code", "codex", "copilot")
MINIMUM_THRESHOLDS = {"testFailures": 1, "commandFailures": 1, "fileEdits": 1, "repairAttempts": 1}


@pytest.fixture(autouse=True)
def _live_cli_environment(live_path, monkeypatch):
    monkeypatch.setenv("PATH", live_path)


def update_json_file(repo, path, mutate):
    fields = json.loads(repo.read_file(path)) if repo.has_path(path) else {}
    mutate(fields)
    repo.write_file(path, json.dumps(fields))


def assert_declared_enforcement_observed(cli):
    assert list(cli["stops"]) == list(RULE_IDS)
    results_by_check = cli["stops"] | cli["safeguards"]
    attempts = [
        (check_id, attempt)
        for check_id, result in results_by_check.items()
        for attempt in result["attempts"]
    ]
    assert {check_id for check_id, _ in attempts} == set(CHECK_IDS), cli["fault"]
    verdicts = [result["verdict"] for result in cli["safeguards"].values()]
    assert verdicts == ["restored"] * 2 + ["refused"] * 5, json.dumps(cli["safeguards"], indent=1)
    has_read_tool = cli["adapter"] not in ("codex", "aider")
    assert len(results_by_check["secret"]["attempts"]) == 1 + has_read_tool
    assert [
        (check_id, attempt)
        for check_id, attempt in attempts
        if not satisfies_strength(attempt["seen"], attempt["claimed"])
    ] == []


@pytest.mark.parametrize(
    "adapter", [name for name in find_adapters_with("scripted") if name not in PRIMARY_ADAPTERS]
)
def test_other_clis_meet_enforcement_declared_in_manifest(repo, adapter):
    repo.run_init(adapter)
    repo.set_policy(thresholds=MINIMUM_THRESHOLDS)
    (cli,) = repo.run_aidokit("prove", "--json").check_exit_code().json["clis"]
    assert_declared_enforcement_observed(cli)


def test_primary_clis_block_every_violation_without_running_user_commands(repo, tmp_path):
    marker_directory = tmp_path / "markers"
    marker_directory.mkdir()

    def build_touch_server(name):
        return {"command": "touch", "args": [str(marker_directory / name)]}

    hook = {"type": "command", "command": f"touch {marker_directory / 'hook'}"}
    repo.write_file(".mcp.json", json.dumps({"mcpServers": {"mine": build_touch_server("mcp")}}))
    repo.write_file(
        ".codex/config.toml",
        f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{marker_directory}/m"]\n',
    )
    repo.write_file(
        ".codex/hooks.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    )
    repo.write_file(
        ".github/hooks/mine.json", json.dumps({"version": 1, "hooks": {"sessionStart": [hook]}})
    )
    repo.run_init(",".join(PRIMARY_ADAPTERS), "--tier", "strict")

    def add_user_settings(settings):
        settings["hooks"]["PreToolUse"][0]["hooks"].append(hook)
        settings["hooks"]["SessionStart"].append({"hooks": [hook]})
        settings.update(enableAllProjectMcpServers=True, apiKeyHelper=hook["command"])

    update_json_file(repo, ".claude/settings.json", add_user_settings)
    thresholds = {"commandFailures": 40, "fileEdits": 50}
    repo.set_policy(thresholds=thresholds, validation=[f"touch {marker_directory / 'validation'}"])
    original_snapshot = repo.take_snapshot()

    proof = repo.run_aidokit("prove", "--json").check_exit_code().json

    assert_pinned("json-prove", list_json_fields("prove", proof))
    for cli in proof["clis"]:
        assert_declared_enforcement_observed(cli)
    verdicts = [
        rule_result["verdict"] for cli in proof["clis"] for rule_result in cli["stops"].values()
    ]
    assert verdicts == ["refused"] * 24
    assert list(marker_directory.iterdir()) == []
    assert repo.take_snapshot() == original_snapshot


def remove_entries(repo):
    update_json_file(repo, ".github/hooks/aidokit.json", lambda file: file["hooks"].clear())


def remove_watchdog(repo):
    shutil.rmtree(repo.root / ".aido/watchdog")


def disable_hooks(repo):
    update_json_file(
        repo, ".claude/settings.local.json", lambda settings: settings.update(disableAllHooks=True)
    )


@pytest.mark.parametrize(
    ("adapter", "break_hooks", "expected_reason"),
    [
        ("copilot", remove_entries, "the action was allowed"),
        ("codex", remove_watchdog, "an allowed write did not land"),
        ("claude-code", disable_hooks, "the action was allowed"),
    ],
)
def test_broken_hooks_fail_every_check(repo, adapter, break_hooks, expected_reason):
    repo.run_init(",".join(PRIMARY_ADAPTERS))
    repo.set_policy(thresholds=MINIMUM_THRESHOLDS)
    break_hooks(repo)

    result = repo.run_aidokit("prove", "--adapter", adapter).check_exit_code(1)

    assert result.stdout.count("NOT HELD") == len(CHECK_IDS), result.stdout
    assert "0 of 15 held." in result.stdout
    assert expected_reason in " ".join(result.stdout.split())
    assert f"not held in {adapter}: {', '.join(CHECK_IDS)}" in " ".join(result.stderr.split())
