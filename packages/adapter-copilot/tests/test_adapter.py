"""Test the Copilot adapter's init output and `doctor` checks."""

import json
from pathlib import Path

import pytest

from aidokit_adapter_copilot import hooks
from aidokit_adapter_copilot.health import health
from aidokit_core.contract import ProjectContext
from support.repo import Repo


def test_init_prints_trust_step_without_granting_trust(repo, home):
    assert "trust the directory" in " ".join(repo.run_init("copilot").output.split())
    assert not (home / ".copilot").exists()


@pytest.fixture
def trusted_repo(tmp_path, home):
    """Create a repository with the hook file, and trust it in `home` in the CLI's own format."""
    repo = Repo.create(tmp_path / "work/app", {hooks.HOOKS_PATH: hooks.render_hooks_file()})
    trust_json = json.dumps({"trustedFolders": [str(tmp_path / "work")]})
    Repo(home).write_file(
        ".copilot/config.json", f"// This file is managed automatically.\n{trust_json}"
    )
    return repo


def get_findings(root):
    failed_checks = [
        check
        for check in health(ProjectContext(project_root=root, project_name="sample"))
        if check.severity != "pass"
    ]
    assert all(check.hint for check in failed_checks)
    return {check.id.removeprefix("copilot."): check.severity for check in failed_checks}


def test_doctor_passes_trusted_project_and_its_worktree(trusted_repo, home, tmp_path):
    original_snapshot = Repo(home).take_snapshot()
    trusted_repo.run_git("worktree", "add", "-q", tmp_path / "linked")
    assert get_findings(trusted_repo.root) == get_findings(tmp_path / "linked") == {}
    assert Repo(home).take_snapshot() == original_snapshot


def test_doctor_reports_missing_trust(trusted_repo, tmp_path, monkeypatch):
    sibling_repo = Repo.create(tmp_path / "work-2", {hooks.HOOKS_PATH: hooks.render_hooks_file()})
    assert get_findings(sibling_repo.root) == {"trust": "warn"}
    monkeypatch.setenv("COPILOT_HOME", str(tmp_path / "elsewhere"))
    assert get_findings(trusted_repo.root) == {"trust": "warn"}
    monkeypatch.setenv("COPILOT_ALLOW_ALL", "true")
    assert get_findings(trusted_repo.root) == {}


@pytest.mark.parametrize(
    "corrupt_text",
    [
        lambda text: text[:-5],
        lambda text: "\ufeff" + text,
        lambda text: "// ours\n" + text,
        lambda text: "[]",
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace('"version": 1', '"version": 1, "disableAllHooks": true'),
        lambda text: text.replace("create|", ""),
    ],
)
def test_doctor_reports_invalid_hook_file(trusted_repo, corrupt_text):
    trusted_repo.write_file(hooks.HOOKS_PATH, corrupt_text(hooks.render_hooks_file()))
    assert get_findings(trusted_repo.root) == {"hook-file": "fail"}


def test_doctor_reports_project_below_git_root(trusted_repo):
    trusted_repo.write_file(f"service/{hooks.HOOKS_PATH}", hooks.render_hooks_file())
    assert get_findings(trusted_repo.root / "service") == {"hook-file": "fail"}


@pytest.mark.parametrize(
    ("path", "text", "severity"),
    [
        (".github/copilot/settings.local.json", '{"disableAllHooks": true}', "fail"),
        (".claude/settings.json", '{"disableAllHooks": true}', "fail"),
        ("~/.copilot/settings.json", '{"disableAllHooks": true}', "fail"),
        ("~/.copilot/settings.json", '{"disabledHooks": ["abc"]}', "warn"),
    ],
)
def test_doctor_reports_disabled_hooks(trusted_repo, path, text, severity):
    trusted_repo.write_file(Path(path).expanduser(), text)
    assert get_findings(trusted_repo.root) == {"enabled": severity}
