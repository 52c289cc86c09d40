"""Tests for the `conformance` command."""

import json

NONCONFORMING_PACK_SOURCE = """
from aidokit_stackpacks.go import pack as go


class PackWithoutSkills(type(go)):
    manifest = go.manifest.model_copy(update={"name": "acme"})

    def suggest_skills(self, ctx):
        return ()


pack = PackWithoutSkills()
"""


def test_conforming_pack_passes_outside_project(repo):
    result = repo.run_aidokit("conformance", "Go", "--level", "standard", "--json")
    report = result.check_exit_code().json
    assert (report["kind"], report["level"]) == ("stack-pack", "standard")
    assert (report["overall"], report["verifiedLevel"]) == ("pass", "strict")


def test_pack_below_declared_level_exits_13_and_prints_fixes(repo, tmp_path, monkeypatch):
    (tmp_path / "acme.py").write_text(NONCONFORMING_PACK_SOURCE)
    module_manifest = {"apiVersion": 1, "modules": [str(tmp_path / "acme.py")]}
    (tmp_path / "listing.json").write_text(json.dumps(module_manifest))
    monkeypatch.setenv("AIDOKIT_ADAPTERS", str(tmp_path / "listing.json"))

    result = repo.run_aidokit("conformance", "acme").check_exit_code(13)

    assert result.stdout.splitlines()[1].split()[:4] == ["acme", "stack-pack", "strict", "none"]
    assert "FAIL stack-pack.skills.at-least-one-skill (MUST)\n" in result.stdout
    assert "  Fix: Suggest a skill" in result.stdout
    assert "acme does not conform at the strict level" in result.stderr


def test_unknown_adapter_name_is_reported(repo):
    assert "there is no adapter 'nope'" in repo.run_aidokit("conformance", "nope").stderr
