"""Test the Pi adapter's `doctor` checks and transcript reader."""

import json
from pathlib import Path

import pytest

from aidokit_adapter_pi.adapter import EXTENSION_PATH, adapter
from aidokit_adapter_pi.health import health
from aidokit_adapter_pi.transcripts import transcripts
from aidokit_core.contract import ProjectContext


def get_failed_check_ids(repo):
    return {
        check.id
        for check in health(ProjectContext(project_root=repo.root, project_name="sample"))
        if check.severity != "pass"
    }


def test_init_prints_trust_step_and_doctor_uses_nearest_trust_decision(repo, home):
    assert "trust the project" in " ".join(repo.run_init("pi").output.split())
    assert list(home.iterdir()) == []
    assert get_failed_check_ids(repo) == set(), "no check may fail for a user without Pi"
    user_directory = home / ".pi/agent"
    user_directory.mkdir(parents=True)
    root, parent = str(repo.root), str(repo.root.parent)

    for trust_decisions, default_trust, is_trusted in [
        ({}, "ask", False),
        ({}, "always", True),
        ({parent: True, root: None}, "ask", True),
        ({parent: True, root: False}, "always", False),
    ]:
        (user_directory / "trust.json").write_text(json.dumps(trust_decisions))
        (user_directory / "settings.json").write_text(
            json.dumps({"defaultProjectTrust": default_trust})
        )
        assert get_failed_check_ids(repo) == (set() if is_trusted else {"pi.trust"}), (
            trust_decisions
        )

    result = repo.run_aidokit("doctor", "--json")
    assert result.exit_code and "skips aidokit's hooks" in json.dumps(result.json)


@pytest.mark.parametrize(
    ("entries", "is_disabled"),
    [
        (["!other.ts", "./mine.ts"], False),
        (["!*.ts"], True),
        (["!*.ts", "+extensions/aidokit.ts"], False),
        (["+extensions/aidokit.ts", "-./extensions/aidokit.ts"], True),
    ],
)
def test_doctor_reports_setting_that_excludes_extension(repo, entries, is_disabled):
    repo.write_file(EXTENSION_PATH, adapter.build_plugin_file().content)
    repo.write_file(".pi/settings.json", json.dumps({"extensions": entries}))
    assert get_failed_check_ids(repo) == ({"pi.enabled"} if is_disabled else set())


def test_doctor_reports_missing_extension_and_invalid_settings(repo):
    repo.write_file(".pi/settings.json", '{"extensions": ')
    assert get_failed_check_ids(repo) == {"pi.plugin", "pi.enabled"}


@pytest.mark.parametrize("settings_path", [".pi/settings.json", "~/.pi/agent/settings.json"])
def test_sessions_are_read_from_configured_directory(repo, settings_path):
    repo.write_file(Path(settings_path).expanduser(), '{"sessionDir": "chats"}')
    repo.write_file("chats/1_a.jsonl", json.dumps({"id": "a", "cwd": str(repo.root)}) + "\n")
    assert [session.id for session in transcripts.sessions(repo.root)] == ["a"]
