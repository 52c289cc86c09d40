"""Test the Gemini adapter's settings and `doctor` checks."""

import json

import pytest

from aidokit_adapter_gemini import trust
from aidokit_adapter_gemini.health import health
from aidokit_core.contract import ProjectContext


def get_findings(repo, needs_agents_md=False):
    rules_paths = {"gemini": "AGENTS.md"} if needs_agents_md else {}
    checks = health(
        ProjectContext(project_root=repo.root, project_name="sample", rules_paths=rules_paths)
    )
    return {check.id: check for check in checks if check.severity != "pass"}


def write_json(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def test_doctor_reads_trust_and_role_acknowledgments(repo, home):
    assert "trust the directory" in repo.run_init("gemini").output
    assert set(get_findings(repo)) == {"gemini.trust", "gemini.roles"}
    assert list(home.iterdir()) == []

    write_json(
        home / trust.TRUSTED_DIRECTORIES_PATH, {str(repo.root.parent / "other"): "TRUST_PARENT"}
    )
    write_json(
        home / trust.ACKNOWLEDGED_AGENTS_PATH,
        {str(repo.root): trust.compute_role_hashes(repo.root)},
    )
    assert get_findings(repo) == {}

    repo.write_file(
        ".gemini/agents/builder.md", repo.read_file(".gemini/agents/builder.md") + "More.\n"
    )
    write_json(
        home / trust.TRUSTED_DIRECTORIES_PATH, {"/": "TRUST_FOLDER", str(repo.root): "DO_NOT_TRUST"}
    )
    findings = get_findings(repo)
    assert findings["gemini.roles"].message.endswith(": builder")
    assert "not trusted" in findings["gemini.trust"].message


def test_doctor_reads_trust_environment_variables(repo, home, monkeypatch):
    write_json(home / "moved.json", {str(repo.root): "TRUST_FOLDER"})
    monkeypatch.setenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH", str(home / "moved.json"))
    assert "gemini.trust" not in get_findings(repo)
    for name, value in ("GEMINI_CLI_TRUST_WORKSPACE", "false"), ("GEMINI_RESTRICTED_MODE", "true"):
        monkeypatch.setenv(name, value)
        assert name in get_findings(repo)["gemini.trust"].hint


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ('{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        ('// mine\n{"hooksConfig": {"disabled": ["aidokit"]}}', "hooksConfig.disabled"),
        ('{"hooksConfig": ', "settings.json"),
    ],
)
def test_doctor_reports_setting_that_disables_hooks(repo, home, text, expected_text):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(text)
    check = get_findings(repo)["gemini.enabled"]
    assert check.severity == "fail"
    assert expected_text in check.message
    assert check.hint


def test_user_context_file_list_is_preserved_and_checked(repo):
    repo.write_file("AGENTS.md", "# Ours\n")
    repo.write_file(".gemini/settings.json", '{"context": {"fileName": "CONTEXT.md"}}')
    repo.run_init("gemini")
    assert json.loads(repo.read_file(".gemini/settings.json"))["context"] == {
        "fileName": "CONTEXT.md"
    }
    assert 'Add "AGENTS.md"' in get_findings(repo, needs_agents_md=True)["gemini.rules"].hint


def test_doctor_reports_context_file_list_that_omits_gemini_md(repo):
    repo.write_file(".gemini/settings.json", '{"context": {"fileName": "CONTEXT.md"}}')
    repo.run_init("gemini")
    checks = {check["id"]: check for check in repo.run_aidokit("doctor", "--json").json["checks"]}
    assert 'Add "GEMINI.md"' in checks["gemini.rules"]["hint"]
