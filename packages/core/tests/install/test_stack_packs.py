"""Tests of the files that `init` generates from stack pack contributions."""

import json

from aidokit_core.contract import LanguageTests, ProjectContext
from aidokit_core.install import core_files
from aidokit_core.stacks import PackContributions
from support.live import ADAPTER_NAMES
from support.repo import Repo

MAVEN_WORKFLOW = "on: push\njobs:\n  build:\n    steps:\n    - run: mvn -B verify\n"
ZIG_TEST_LANGUAGE = {
    "suffixes": [".zig"],
    "files": ["**/*.zig"],
    "comment": "//.*",
    "string": '"[^"]*"',
    "blocks": "braces",
    "definition": 'test (?P<name>"_*")',
    "assertion": "expect",
    "alsoRun": {"files": ["t/**"], "manifest": "build.zig", "mentions": ["addTest"]},
}


def test_maven_project_gets_ci_command_and_complete_skill(tmp_path):
    files = {
        "pom.xml": "<project/>",
        "src/main/java/A.java": "",
        ".github/workflows/a.yml": MAVEN_WORKFLOW,
    }
    repo = Repo.create(tmp_path / "shop", files)

    repo.run_aidokit("init", "--adapter", ADAPTER_NAMES[0], "--yes").check_exit_code()

    assert json.loads(repo.read_file(".aido/policy.json"))["validation"] == ["mvn -B verify"]
    skill_texts = [path.read_text("utf-8") for path in repo.root.rglob("jvm-conventions/SKILL.md")]
    assert skill_texts
    assert "REVIEW REQUIRED" not in "".join(skill_texts)


def test_pack_test_language_is_written_to_install_config_unchanged(tmp_path):
    ctx = ProjectContext(project_root=tmp_path, project_name="a")
    contributions = PackContributions(
        test_languages=(LanguageTests.model_validate(ZIG_TEST_LANGUAGE),)
    )
    files = core_files.emit_core_files(ctx, ctx.tier, [], contributions, [])
    (setup_file,) = (file for file in files if file.path.endswith("setup.json"))
    assert json.loads(setup_file.content)["testLanguages"] == [ZIG_TEST_LANGUAGE]
