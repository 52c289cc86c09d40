"""Test the release rules. `nox -s release_rehearsal` tests the subsequent release steps."""

import importlib
from pathlib import Path

import pytest

from aidokit_core.registry import Registry, versions
from support.repo import Repo

CORE_VERSION_RANGE = ">=0.1,<9"


class ReleaseWorkspace(Repo):
    """A repository of minimal packages to which the release rules are applied."""

    def commit_package(
        self,
        package_name,
        version,
        *previous_versions,
        core_specifier=CORE_VERSION_RANGE,
        contract="2.0",
    ):
        dependencies = [] if package_name == "core" else [f"aidokit-core{core_specifier}"]
        files = {
            "pyproject.toml": f'[project]\nname = "aidokit-{package_name}"\nversion = "{version}"\n'
            f"dependencies = {dependencies}\n",
            "CHANGELOG.md": "".join(
                f"## {heading}\n\nWork.\n\n" for heading in (version, *previous_versions)
            ),
            "adapter.md": f"---\ncontractVersion: '{contract}'\n---\n",
            "src/aidokit_core/contract/base.py": f'CONTRACT_VERSION: Final = "{contract}"\n',
        }
        for path, text in files.items():
            self.write_file(f"packages/{package_name}/{path}", text)
        self.commit()

    def format_violations(self, package_name, **manifest):
        packages = importlib.import_module("wheels").discover_packages(self.root)
        base_manifest = Registry.discover().get_adapter("claude-code").manifest
        fields = {"sdk_version": CORE_VERSION_RANGE, **manifest}
        manifests = [] if package_name == "core" else [base_manifest.model_copy(update=fields)]
        release_rules = importlib.import_module("release_rules")
        return "\n".join(
            release_rules.find_violations(packages[f"aidokit-{package_name}"], packages, manifests)
        )


@pytest.fixture
def released_workspace(tmp_path, monkeypatch):
    """A workspace with core and one adapter, each released as 0.1.0."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools")
    project = ReleaseWorkspace.create(tmp_path / "project", {})
    for package_name in ("core", "acme"):
        project.commit_package(package_name, "0.1.0")
    for package_name in ("core", "acme"):
        project.run_git("tag", f"aidokit-{package_name}-v0.1.0")
        assert project.format_violations(package_name) == ""
    return project


def test_version_must_be_new_committed_and_in_changelog(released_workspace):
    released_workspace.commit()
    assert "tag of another commit" in released_workspace.format_violations("acme")
    released_workspace.commit_package("acme", "0.1.1", "0.1.0")
    assert released_workspace.format_violations("acme") == ""
    for text, expected_violation in (
        ("\ufeff## [0.1.1] - 2030-01-01\r\nWork.\r\n", "acme has changes that are not committed"),
        ("## Unreleased\nWork.\n## 0.1.1\nWork.\n", "starts with Unreleased"),
        ("## 0.1.1\n\n## 0.1.0\nWork.\n", "empty section for 0.1.1"),
        ("## 0.1.1\nWork.\n## 0.2.0\nWork.\n", "does not come after 0.2.0"),
    ):
        released_workspace.write_file("packages/acme/CHANGELOG.md", text)
        assert expected_violation in released_workspace.format_violations("acme").splitlines()[-1]
    released_workspace.commit_package("acme", "0.2")
    assert "not of the form" in released_workspace.format_violations("acme")


def test_dependency_range_and_manifest_must_be_compatible_with_core(released_workspace):
    assert "is not its range" in released_workspace.format_violations("acme", sdk_version=">=0.1")
    assert "is newer" in released_workspace.format_violations("acme", spec_version="2.1")
    assert "deprecated" in released_workspace.format_violations("acme", contract_version="1.0")
    for core_specifier, expected_violation in (
        (">=0.1", "a lower and an upper bound"),
        (">=0.2,<0.3", "excludes the current version"),
    ):
        released_workspace.commit_package("acme", "0.2.0", core_specifier=core_specifier)
        assert expected_violation in released_workspace.format_violations("acme")


def test_application_must_pin_exact_core_version(released_workspace):
    def find_application_violations(core_specifier):
        released_workspace.commit_package("cli", "0.1.0", core_specifier=core_specifier)
        path = "packages/cli/pyproject.toml"
        released_workspace.write_file(
            path, released_workspace.read_file(path).replace("aidokit-cli", "aidokit")
        )
        released_workspace.commit()
        packages = importlib.import_module("wheels").discover_packages(released_workspace.root)
        return importlib.import_module("release_rules").find_violations(
            packages["aidokit"], packages, []
        )

    assert find_application_violations("==0.1.0") == []
    for core_specifier in (CORE_VERSION_RANGE, "==0.1.*", "==0.0.9"):
        assert "must be aidokit-core==0.1.0" in find_application_violations(core_specifier)[0]


def test_core_must_pin_exact_watchdog_version(released_workspace):
    def pin_watchdog(specifier):
        released_workspace.commit_package("core", "0.1.1", "0.1.0")
        path, requirement = "packages/core/pyproject.toml", f'["aidokit-watchdog{specifier}"]'
        released_workspace.write_file(
            path, released_workspace.read_file(path).replace("[]", requirement)
        )
        released_workspace.commit()

    released_workspace.commit_package("watchdog", "0.1.0")
    for specifier in (CORE_VERSION_RANGE, "==0.1.*", "==0.0.9"):
        pin_watchdog(specifier)
        assert "must be aidokit-watchdog==0.1.0" in released_workspace.format_violations("core")
    pin_watchdog("==0.1.0")
    assert released_workspace.format_violations("core") == ""

    released_workspace.run_git("tag", "aidokit-watchdog-v0.1.0")
    assert released_workspace.format_violations("core") == ""
    released_workspace.write_file("packages/watchdog/src/aidokit_watchdog/rule.py", "LIMIT = 1\n")
    released_workspace.commit()
    assert "has changed since aidokit-watchdog-v0.1.0" in released_workspace.format_violations(
        "core"
    )


def test_first_release_needs_no_tags_for_previous_changelog_sections(released_workspace):
    released_workspace.run_git("tag", "-d", "aidokit-core-v0.1.0", "aidokit-acme-v0.1.0")
    released_workspace.commit_package("acme", "0.1.2", "0.1.1", "0.1.0", contract="2.1")
    assert released_workspace.format_violations("acme") == ""


@pytest.mark.parametrize("previous_sections", [("0.1.2", "0.1.1", "0.1.0"), ()])
def test_baseline_is_latest_tagged_release(released_workspace, previous_sections):
    released_workspace.commit_package("acme", "0.1.1", "0.1.0", contract="1.0")
    released_workspace.run_git("tag", "aidokit-acme-v0.1.1")
    released_workspace.commit_package("acme", "0.1.3", *previous_sections, contract="2.1")
    released_workspace.run_git("tag", "aidokit-acme-v0.1.2rc1")
    released_workspace.run_git("tag", "aidokit-acme-very-old")
    assert (
        "from 1.0 to 2.1, which requires a minor release"
        in released_workspace.format_violations("acme")
    )


@pytest.mark.parametrize("clone_option", ["--no-tags", "--depth=1"])
def test_unfetched_tags_are_reported(released_workspace, tmp_path, clone_option):
    released_workspace.commit_package("acme", "0.1.1", "0.1.0")
    released_workspace.run_git(
        "clone", "-q", clone_option, released_workspace.root.as_uri(), tmp_path / "clone"
    )
    clone = ReleaseWorkspace(tmp_path / "clone")
    assert "aidokit-acme-v0.1.0 is only on origin" in clone.format_violations("acme")
    clone.run_git("fetch", "-q", "--tags", "origin")
    assert clone.format_violations("acme") == ""
    clone.run_git("remote", "set-url", "origin", tmp_path / "missing")
    assert "may lack tags, and origin is unreachable" in clone.format_violations("acme")


def test_full_clone_passes_with_unreachable_remote(released_workspace, tmp_path):
    released_workspace.run_git("remote", "add", "origin", tmp_path / "missing")
    assert released_workspace.format_violations("acme") == ""


def test_contract_change_requires_matching_version_bump(released_workspace):
    released_workspace.commit_package("acme", "0.1.1", "0.1.0", contract="2.1")
    assert "requires a minor release" in released_workspace.format_violations("acme")
    released_workspace.commit_package("acme", "1.0.0", "0.1.0", contract="2.1")
    assert released_workspace.format_violations("acme") == ""
    released_workspace.run_git("tag", "aidokit-acme-v1.0.0")
    released_workspace.commit_package("acme", "1.1.0", "1.0.0", contract="3.0")
    assert "requires a major release" in released_workspace.format_violations("acme")


def test_core_must_support_previous_contract_during_deprecation(released_workspace, monkeypatch):
    released_workspace.commit_package("core", "1.0.0", "0.1.0")
    assert (
        "contractVersion 1 would end after 0 of 2 releases"
        in released_workspace.format_violations("core")
    )
    released_workspace.run_git("tag", "aidokit-core-v0.3.0")
    released_workspace.commit_package("core", "0.4.0", "0.3.0", "0.2.0", "0.1.0", contract="3.0")
    assert (
        released_workspace.format_violations("core")
        == "contract 2 must stay loadable: add it to SUPERSEDING_RELEASES"
    )
    monkeypatch.setitem(versions.SUPERSEDING_RELEASES["contractVersion"], 2, "0.4")
    assert released_workspace.format_violations("core") == ""


def test_non_reproducible_build_is_rejected(released_workspace, tmp_path):
    build_hook_source = """
import os
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        with open(os.path.join(self.root, "aidokit_acme/__init__.py"), "w") as file:
            file.write(repr(self.root))
"""
    released_workspace.write_file("packages/acme/aidokit_acme/__init__.py", "")
    release = importlib.import_module("release")
    package_directory = released_workspace.root / "packages/acme"
    assert (
        len(
            release.build_reproducible_artifacts(
                release.Package(package_directory), tmp_path / "steady"
            )
        )
        == 2
    )
    released_workspace.write_file("packages/acme/hatch_build.py", build_hook_source)
    released_workspace.write_file("packages/acme/hatch.toml", "[build.hooks.custom]\n")
    with pytest.raises(SystemExit, match="whl is not reproducible"):
        release.build_reproducible_artifacts(
            release.Package(package_directory), tmp_path / "unsteady"
        )
