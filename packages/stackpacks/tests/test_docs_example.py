"""Test the example pack and the skill list in `docs/stack-packs.md`."""

import json
import re
from pathlib import Path

import pytest

from aidokit_core.contract import RunnerDefinition, StackPack
from aidokit_core.contract.stackpack import LanguageTests
from aidokit_core.install.core_files import serialize_stack_config
from aidokit_core.stacks import detect_stacks, merge_contributions
from aidokit_watchdog.state.install_config import InstallConfig
from support.runner_project import RunnerProject, get_statuses

DOCS_PAGE = Path(__file__).parents[3] / "docs/stack-packs.md"


@pytest.fixture
def example_namespace():
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", DOCS_PAGE.read_text("utf-8"), re.DOTALL)[1], namespace)
    return namespace


def test_example_pack_works_with_built_in_packs(example_namespace, packs, create_context):
    example_pack = example_namespace["pack"]
    assert isinstance(example_pack, StackPack)

    ctx = create_context({"mix.exs": '{:credo, "~> 1.7"}'})
    assert [pack for pack, _ in detect_stacks([*packs.values(), example_pack], ctx)] == [
        example_pack
    ]
    contributions = merge_contributions([example_pack], ctx)
    assert [check.command for check in contributions.validation_commands] == [
        "mix credo",
        "mix test",
    ]
    assert [skill.id for skill in contributions.skills] == ["elixir-conventions"]
    assert [language.as_json() for language in contributions.test_languages] == [
        example_namespace["TESTS"]
    ]


@pytest.mark.parametrize(
    ("invalid_fields", "message"),
    [
        ({"assertion": "("}, "valid regular expression"),
        ({"definition": "test"}, "need a group"),
        ({"comment": "(#).*"}, "no flags or groups"),
        ({"blocks": "call", "opens": None}, "need `opens`"),
        ({"marks": [["top", "skip", "x"]]}, "'head'"),
        ({"settings": [{"files": ["a"], "excludes": "x"}]}, "value>"),
        ({"asertion": "x"}, "asertion"),
    ],
)
def test_invalid_test_language_is_rejected(invalid_fields, message, example_namespace):
    with pytest.raises(ValueError, match=message):
        LanguageTests.model_validate(example_namespace["TESTS"] | invalid_fields)


@pytest.fixture
def example_runner():
    return json.loads(re.findall(r"```json\n(.*?)```", DOCS_PAGE.read_text("utf-8"), re.DOTALL)[-1])


@pytest.fixture
def install_runner(example_namespace, create_context):
    """Return a function that passes a runner from a pack's manifest to the install config."""

    def install_runner(fields):
        pack = example_namespace["pack"]
        pack.manifest = pack.manifest.model_validate(
            pack.manifest.as_json() | {"testRunners": [fields]}
        )
        config = serialize_stack_config(merge_contributions([pack], create_context({})))
        return InstallConfig.parse(json.dumps(config)).test_runners

    return install_runner


@pytest.mark.runners
@pytest.mark.posix
def test_example_runner_reports_real_deno_tests(example_runner, install_runner, tmp_path):
    project = RunnerProject(tmp_path)
    project.env["DENO_NO_UPDATE_CHECK"] = "1"
    source = "Deno.test('adds', () => {}); Deno.test('rounds', () => { throw 1; });"
    project.write_files({"a.test.js": source})
    result = project.run_validation("deno test", extra_runners=install_runner(example_runner))
    assert get_statuses(result) == {"a.test.js::adds": "passed", "a.test.js::rounds": "failed"}


@pytest.mark.bash
def test_pack_runner_reports_through_variable_and_line_pattern(install_runner, tmp_path):
    runner = {
        "name": "shell",
        "format": "lines",
        "pattern": r"^(?P<failed>not )?ok (?P<path>\S+) (?P<name>\w+)(?P<skipped> SKIP)?$",
        "variables": {"RESULTS": "{directory}/reports/results"},
    }
    project = RunnerProject(tmp_path)
    project.write_files({"results": "ok t/a adds\nnot ok t/a rounds\nok t/b waits SKIP\n"})
    result = project.run_validation('cp results "$RESULTS"', extra_runners=install_runner(runner))
    assert get_statuses(result) == {
        "t/a::adds": "passed",
        "t/a::rounds": "failed",
        "t/b::waits": "skipped",
    }


@pytest.mark.parametrize(
    ("invalid_fields", "message"),
    [
        ({"format": "tap"}, "'junit'"),
        ({"format": "lines", "pattern": "ok"}, "groups `name` and `failed`"),
        ({"files": {"../a": ""}}, "relative path"),
        ({"shims": {"../a": ""}}, "should match pattern"),
        ({"variables": {"A=B": ""}}, "should match pattern"),
        ({"projectReports": ["a.xml"]}, "needs `buildFiles`"),
    ],
)
def test_invalid_runner_is_rejected(invalid_fields, message, example_runner):
    with pytest.raises(ValueError, match=message):
        RunnerDefinition.model_validate(example_runner | invalid_fields)


def test_docs_page_lists_every_skill(packs, create_context):
    for skill in merge_contributions(packs.values(), create_context({})).skills:
        assert f"`{skill.id}`" in DOCS_PAGE.read_text("utf-8")
