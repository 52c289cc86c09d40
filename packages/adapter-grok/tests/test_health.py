"""Test the Grok checks of `doctor`."""

import json

import pytest

from aidokit_adapter_grok.adapter import HOOK_SETTINGS
from aidokit_adapter_grok.health import health
from aidokit_core.contract import ProjectContext
from support.repo import Repo


def get_findings(root):
    checks = health(ProjectContext(project_root=root, project_name="sample"))
    return {check.id: check.severity for check in checks if check.severity != "pass"}


def write_trust(home, decisions):
    tables = (
        f"[folders.{json.dumps(str(path))}]\ntrusted = {json.dumps(is_trusted)}\n"
        for path, is_trusted in decisions.items()
    )
    Repo(home).write_file(".grok/trusted_folders.toml", "".join(tables))


@pytest.fixture
def trusted_repo(repo, home):
    repo.run_init("grok")
    write_trust(home, {repo.root.parent: True})
    assert get_findings(repo.root) == {}
    return repo


def test_nearest_trust_decision_takes_precedence(trusted_repo, home):
    write_trust(home, {trusted_repo.root.parent: True, trusted_repo.root: False})
    assert get_findings(trusted_repo.root) == {"grok.trust": "warn"}


def test_doctor_fails_when_hook_is_disabled(trusted_repo, home):
    Repo(home).write_file(".grok/disabled-hooks", "project/aidokit:pre_tool_use[0].hooks[0]\n")
    assert get_findings(trusted_repo.root) == {"grok.enabled": "fail"}


def test_doctor_fails_when_hook_file_lacks_managed_entries(trusted_repo):
    trusted_repo.write_file(HOOK_SETTINGS.path, '{"hooks": {}}')
    assert get_findings(trusted_repo.root) == {"grok.hook-file": "fail"}
