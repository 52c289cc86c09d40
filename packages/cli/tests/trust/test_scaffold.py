"""Tests for the `new` command, which scaffolds adapters and skills."""

import json
import sys

import pytest
import yaml

from aidokit_core import frontmatter
from support.doc_examples import read_example
from support.repo import Repo

ADAPTER_GUIDE_NAME = "writing-adapters.md"


@pytest.fixture
def scaffold_adapter(tmp_path, monkeypatch):
    """Yield a function that scaffolds an adapter outside a project and lists it for loading."""

    def scaffold_adapter(name):
        Repo(tmp_path).run_aidokit("new", "adapter", name, "--yes").check_exit_code()
        [package_directory] = tmp_path.glob(f"aidokit-adapter-{name}/src/*")
        module_manifest = {"apiVersion": 1, "modules": [str(package_directory / "adapter.py")]}
        (tmp_path / "listing.json").write_text(json.dumps(module_manifest))
        monkeypatch.setenv("AIDOKIT_ADAPTERS", str(tmp_path / "listing.json"))
        return package_directory

    original_modules = set(sys.modules)
    yield scaffold_adapter
    for name in set(sys.modules) - original_modules:
        if name.startswith(("aidokit_adapter_acme", "aidokit_adapter_no")):
            del sys.modules[name]


def test_scaffolded_adapter_passes_minimum_level_and_init(repo, scaffold_adapter):
    package_directory = scaffold_adapter("no")  # YAML parses an unquoted `no` as false.
    result = repo.run_aidokit("conformance", "no", "--json").check_exit_code()
    assert result.json["verifiedLevel"] == "minimum"
    repo.run_aidokit("validate", package_directory / "adapter.md").check_exit_code()
    repo.run_init("no")
    assert repo.has_path(".no/commands/intake.md")
    repo.run_aidokit("doctor").check_exit_code()


def test_adapter_guide_examples_pass(repo, scaffold_adapter, monkeypatch):
    manifest = scaffold_adapter("acme") / "adapter.md"
    header, body = frontmatter.split(manifest.read_text())
    manifest.write_text(
        frontmatter.join(header | yaml.safe_load(read_example(ADAPTER_GUIDE_NAME, "yaml")), body)
    )
    result = repo.run_aidokit("conformance", "acme", "--json").check_exit_code()
    assert result.json["verifiedLevel"] == "standard"
    exec(read_example(ADAPTER_GUIDE_NAME, "python"), namespace := {})
    namespace["test_a_write_is_read_and_can_be_refused"]()


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(
            ("adapter", name)
            for name in ("My CLI", "../up", "a\n", "", "a" * 65, "codex", "sync", "git")
        ),
        *(("skill", name) for name in ("My Skill", "../up", "intake")),
    ],
)
def test_invalid_name_is_rejected(project, kind, name):
    snapshot = project.take_snapshot()
    project.run_aidokit("new", kind, name, "--yes").check_exit_code(2)
    assert project.take_snapshot() == snapshot


@pytest.mark.parametrize(
    ("kind", "existing_path"),
    [
        ("adapter", "aidokit-adapter-acme"),
        ("adapter", "aidokit-adapter-acme/notes.txt"),
        ("skill", ".aido/skills/acme.md"),
        ("skill", ".aido/skills/acme/SKILL.md"),
    ],
)
def test_new_requires_confirmation_and_does_not_overwrite_files(project, kind, existing_path):
    snapshot = project.take_snapshot()
    assert "acme" in project.run_aidokit("new", kind, "acme", "--dry-run").check_exit_code().stdout
    project.run_aidokit("new", kind, "acme").check_exit_code(40)
    assert project.take_snapshot() == snapshot
    project.write_file(existing_path, "Mine.\n")
    snapshot = project.take_snapshot()
    result = project.run_aidokit("new", kind, "acme", "--yes").check_exit_code(2)
    assert "the path already exists" in result.stderr
    assert project.take_snapshot() == snapshot


def test_sync_emits_scaffolded_skill(project, home):
    Repo(home).run_aidokit("new", "skill", "release-steps", "--yes").check_exit_code(10)
    arguments = ("new", "skill", "release-steps", "--yes", "--json")
    result = project.run_aidokit(*arguments, cwd="src").check_exit_code()
    assert [change["path"] for change in result.json["changes"]] == [
        ".aido/skills/release-steps/SKILL.md"
    ]
    project.run_aidokit("sync", "--apply").check_exit_code()
    assert "# release-steps" in project.read_file(".claude/skills/release-steps/SKILL.md")
