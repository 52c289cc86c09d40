"""Test the Codex checks of `doctor`."""

import json

import pytest
import tomlkit

from aidokit_adapter_codex.adapter import adapter
from aidokit_adapter_codex.registration import read_registered_hooks
from aidokit_core.contract import ProjectContext
from support.repo import Repo

HOOKS_PATH = ".codex/hooks.json"


@pytest.fixture
def user_home(home):
    (home / ".codex").mkdir()
    return Repo(home)


@pytest.fixture
def trusted_repo(repo, user_home):
    repo.run_init("codex")
    write_trust(repo, user_home)
    return repo


def write_trust(repo, user_home, trust_level="trusted", **extra_fields):
    hook_state = {
        hook.state_key: {"trusted_hash": hook.trust_hash, **extra_fields}
        for hook in read_registered_hooks(repo.root / HOOKS_PATH)
    }
    settings = {
        "projects": {str(repo.root): {"trust_level": trust_level}},
        "hooks": {"state": hook_state},
    }
    user_home.write_file(".codex/config.toml", tomlkit.dumps(settings))


def get_findings(root):
    checks = adapter.doctor(ProjectContext(project_root=root, project_name="sample"))
    failed_checks = [
        check for check in checks if check.severity != "pass" and check.id != "codex.cli"
    ]
    assert all(check.hint for check in failed_checks)
    return {
        check.id.removeprefix("codex."): f"{check.message} {check.hint}" for check in failed_checks
    }


def update_hooks(repo, mutate_config):
    config = json.loads(repo.read_file(HOOKS_PATH))
    mutate_config(config)
    repo.write_file(HOOKS_PATH, json.dumps(config))


def test_init_grants_no_trust_and_doctor_does_not_modify_home(repo, user_home):
    user_home.write_file(".codex/config.toml", 'model = "mine"\n')
    original_snapshot = user_home.take_snapshot()

    assert "trust the hooks" in " ".join(repo.run_init("codex").output.split())

    assert get_findings(repo.root).keys() == {"folder-trust", "hook-trust"}
    assert user_home.take_snapshot() == original_snapshot


def test_doctor_skips_trust_checks_without_codex_home(repo):
    repo.run_init("codex")

    assert get_findings(repo.root) == {}


def test_doctor_reads_trust_from_codex_home(trusted_repo, user_home, tmp_path, monkeypatch):
    assert get_findings(trusted_repo.root) == {}
    write_trust(trusted_repo, user_home, enabled=False)
    assert "disabled: PreToolUse" in get_findings(trusted_repo.root)["hook-trust"]
    write_trust(trusted_repo, user_home, trust_level="untrusted")
    assert "Remove its entry" in get_findings(trusted_repo.root)["folder-trust"]

    (tmp_path / "config.toml").write_text("projects = 3\n")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    assert "not trusted: PreToolUse" in get_findings(trusted_repo.root)["hook-trust"]


def test_doctor_reports_modified_or_moved_hook_as_untrusted(trusted_repo):
    update_hooks(
        trusted_repo, lambda config: config["hooks"]["Stop"][0]["hooks"][0].update(timeout=5)
    )
    update_hooks(
        trusted_repo, lambda config: config["hooks"]["PreToolUse"].insert(0, {"hooks": []})
    )

    message = get_findings(trusted_repo.root)["hook-trust"]

    assert "not trusted: PreToolUse; modified or moved since trusted: Stop" in message


def test_doctor_reports_hooks_file_that_codex_rejects(trusted_repo):
    valid_text = trusted_repo.read_file(HOOKS_PATH)

    def add_user_hook(**handler):
        user_hooks = {"SessionEnd": [{"hooks": [{"command": "true", **handler}]}]}
        return json.dumps({"hooks": {**json.loads(valid_text)["hooks"], **user_hooks}})

    for text, expected_text in {
        "\ufeff" + valid_text: "not plain JSON",
        "// mine\n" + valid_text: "not plain JSON",
        '{"$schema": "x",' + valid_text[1:]: "`$schema`",
        "[]": "ignores all",
        add_user_hook(): "lacks a field",
        add_user_hook(type="http"): "`http`",
        add_user_hook(type="command", timeout="3"): "not an integer",
        valid_text.replace('"Stop"', '"Stopp"'): "for Stop ",
        valid_text.replace('"timeout"', '"async": true, "timeout"', 1): "for PreToolUse ",
    }.items():
        trusted_repo.write_file(HOOKS_PATH, text)
        assert expected_text in get_findings(trusted_repo.root)["hooks-file"]
    trusted_repo.write_file(HOOKS_PATH, add_user_hook(type="command"))
    assert get_findings(trusted_repo.root) == {}


def test_doctor_reports_disabled_hooks_and_invalid_settings(trusted_repo, user_home):
    config_path = ".codex/config.toml"
    user_home.write_file(config_path, "features.hooks = false\n" + user_home.read_file(config_path))
    assert str(user_home.root) in get_findings(trusted_repo.root)["hooks-enabled"]

    trusted_repo.write_file(config_path, "features.hooks = true\n")
    assert get_findings(trusted_repo.root) == {}

    trusted_repo.write_file(config_path, "[features\n")
    assert "line 1" in get_findings(trusted_repo.root)["settings"]


def test_doctor_checks_main_checkout_for_linked_worktree(trusted_repo, tmp_path):
    trusted_repo.commit()
    trusted_repo.run_git("worktree", "add", "-q", tmp_path / "linked")
    assert get_findings(tmp_path / "linked") == {}

    (trusted_repo.root / HOOKS_PATH).unlink()
    assert str(trusted_repo.root) in get_findings(tmp_path / "linked")["hooks-file"]


def test_doctor_reports_truncated_or_overridden_rules(trusted_repo):
    trusted_repo.write_file("AGENTS.md", "Be kind.\n" * 4000 + trusted_repo.read_file("AGENTS.md"))
    assert "only the first 32,768" in get_findings(trusted_repo.root)["rules"]

    trusted_repo.write_file(".codex/config.toml", "project_doc_max_bytes = 65536\n")
    assert get_findings(trusted_repo.root) == {}

    trusted_repo.write_file("AGENTS.override.md", "Mine.\n")
    assert "hides AGENTS.md" in get_findings(trusted_repo.root)["rules"]


def get_rules_check(repo):
    checks = repo.run_aidokit("doctor", "--json").json["checks"]
    return next((check for check in checks if check["id"] == "codex.rules"), None)


def test_rules_check_skips_guard_tier_and_reports_deleted_block(repo):
    repo.run_init("codex", "--tier", "guard")
    assert get_rules_check(repo) is None

    repo.run_init("codex", "--tier", "starter")
    repo.write_file("AGENTS.md", "Only mine.\n")
    assert get_rules_check(repo)["message"] == "aidokit's rules are not in AGENTS.md"


def test_doctor_reports_fallback_filenames_that_omit_rules_file(repo):
    repo.write_file("CLAUDE.md", "Mine.\n")
    repo.write_file(".codex/config.toml", 'project_doc_fallback_filenames = ["TEAM.md"]\n')
    repo.run_init("codex")
    assert 'Add "CLAUDE.md"' in get_rules_check(repo)["hint"]
