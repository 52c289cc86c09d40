"""Tests for `plugin init` and `plugin build`."""

import json
import shutil
import sys
import tomllib

import pytest
from jsonschema import Draft202012Validator

from aidokit_core import frontmatter
from aidokit_core.artifacts.schemas import render_schema
from aidokit_core.plugins.manifest import Manifest
from support import plugins
from support.live import find_adapters_with
from support.plugins import SPECIAL_CHARACTER_TEXT
from support.repo import Repo
from support.third_party import build_adapter_source, extract_wheel, make_wheel

SKILL_TEXT = "---\ndescription: Use it.\nlicense: MIT\n---\nDo it.\n"


def test_new_plugin_builds_for_every_cli_without_warnings(tmp_path):
    workspace = Repo(tmp_path)
    workspace.run_aidokit("plugin", "init", "first", "--dry-run").check_exit_code()
    assert workspace.take_snapshot() == {}
    workspace.run_aidokit("plugin", "init", "first").check_exit_code()

    report = workspace.run_aidokit("plugin", "build", "--json", cwd="first").check_exit_code().json

    assert report["summary"]["warnings"] == 0
    target_names = sorted(path.name for path in (tmp_path / "first/dist").iterdir())
    assert target_names == find_adapters_with("plugin")
    result = workspace.run_aidokit("plugin", "init", "first").check_exit_code(2)
    assert "already exists" in result.stderr
    result = workspace.run_aidokit("plugin", "init", "../Up").check_exit_code(2)
    assert "lower-case" in result.stderr


def test_published_schema_matches_model_and_accepts_example_plugins(tmp_path):
    text = plugins.PLUGIN_DOCS_PATH.with_name("aidokit-plugin.schema.json").read_text("utf-8")
    assert text == render_schema(Manifest), "run nox -s generate"
    schema = Draft202012Validator(json.loads(text))
    example = tomllib.loads(
        (plugins.create_example_plugin(tmp_path) / "aidokit-plugin.toml").read_text()
    )
    schema.validate(example)
    schema.validate(
        json.loads((plugins.create_full_plugin(tmp_path) / "aidokit-plugin.json").read_text())
    )
    assert not schema.is_valid({**example, "hooks": {"onTuesday": []}})


def test_build_output_is_identical_for_equivalent_manifests(tmp_path):
    reference_plugin = Repo(plugins.create_example_plugin(tmp_path / "clean"))
    text = reference_plugin.read_file("aidokit-plugin.toml")
    manifest_variants = {
        "windows/aidokit-plugin.toml": "\ufeff" + text.replace("\n", "\r\n"),
        "table/aidokit-plugin.toml": text.replace("[[hooks.preToolUse]]", "[hooks.preToolUse]"),
        "json/aidokit-plugin.json": json.dumps(tomllib.loads(text), sort_keys=True),
        "typed/aidokit-plugin.json": f"// Mine\n{json.dumps(tomllib.loads(text))[:-1]},}}",
    }
    reference_plugin.run_aidokit("plugin", "build").check_exit_code()
    for path, manifest_text in manifest_variants.items():
        variant_plugin = Repo(tmp_path / path.partition("/")[0])
        variant_plugin.write_file(path.partition("/")[2], manifest_text)
        shutil.copy(reference_plugin.root / "handlers.py", variant_plugin.root)
        variant_plugin.run_aidokit("plugin", "build").check_exit_code()
        expected = Repo(reference_plugin.root / "dist").take_snapshot()
        assert Repo(variant_plugin.root / "dist").take_snapshot() == expected, path


def test_special_characters_appear_only_in_data_values(tmp_path):
    plugin = Repo(plugins.create_full_plugin(tmp_path))
    plugin.run_aidokit("plugin", "build").check_exit_code()
    matching_targets = set()
    for file in (tmp_path / "dist").rglob("*.*"):
        text = file.read_text("utf-8") if file.is_file() else ""
        if "ran-1" not in text:
            continue
        parsers = {".json": json.loads, ".toml": tomllib.loads, ".md": frontmatter.split}
        values = list(iter_leaf_values(parsers[file.suffix](text)))
        # One target escapes `${x}`, because its CLI would expand it.
        values = [value.replace("$ {x}", "${x}") for value in values]
        assert all(SPECIAL_CHARACTER_TEXT in value for value in values if "ran-1" in value), file
        assert not any("python3" in value and "ran-1" in value for value in values), file
        matching_targets.add(file.relative_to(tmp_path / "dist").parts[0])
    assert sorted(matching_targets) == find_adapters_with("plugin")


def iter_leaf_values(value):
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_leaf_values(item)
    else:
        yield str(value)


def test_build_copies_included_files_unchanged(create_plugin):
    files = {
        "skills/tidy/SKILL.md": SKILL_TEXT,
        "skills/tidy/run.sh": "#!/bin/sh\n",
        "src/hook.sh": "#!/bin/sh\n",
        "src/.env": "PRIVATE=1",
        "data/words.txt": "a\r\n",
        "notes.txt": "not needed",
        "native/pi/extensions/own.ts": "export default () => {};\n",
        "native/pi/package.json": "{}",
    }
    hooks = {"sessionEnd": [{"command": "./src/hook.sh"}]}
    plugin = create_plugin(files, skills=[{"path": "skills/tidy"}], hooks=hooks, include=["data"])

    result = plugin.run_aidokit("plugin", "build", "--target", "pi", "--json").check_exit_code()

    bundled_paths = [path for path in result.json["targets"]["pi"] if path.startswith("files/")]
    assert bundled_paths == ["files/data/words.txt", "files/src/hook.sh"]
    assert plugin.read_file("dist/pi/files/data/words.txt") == "a\r\n"
    assert (plugin.root / "dist/pi/skills/tidy/run.sh").stat().st_mode & 0o100
    header, _ = frontmatter.split(plugin.read_file("dist/pi/skills/tidy/SKILL.md"))
    assert header == {"name": "tidy", "description": "Use it.", "license": "MIT"}
    assert plugin.has_path("dist/pi/extensions/own.ts")
    assert plugin.has_path("dist/pi/extensions/demo.ts")
    assert plugin.read_file("dist/pi/package.json") == "{}"
    assert result.json["rules"]["native-files"]["status"] == "warn"


def test_build_overwrites_only_generated_output_without_confirmation(create_plugin):
    plugin = create_plugin({"dist/pi/mine.txt": "mine"}, targets=["pi"], emitLanguage="javascript")
    snapshot = plugin.take_snapshot()
    plugin.run_aidokit("plugin", "build", "--dry-run").check_exit_code()
    plugin.run_aidokit("plugin", "build").check_exit_code(40)
    assert plugin.take_snapshot() == snapshot

    plugin.run_aidokit("plugin", "build", "--yes").check_exit_code()
    assert plugin.has_path("dist/pi/extensions/demo.js")
    create_plugin(targets=["pi"]).run_aidokit("plugin", "build").check_exit_code()
    assert [path.name for path in (plugin.root / "dist/pi/extensions").iterdir()] == ["demo.ts"]


def test_user_changes_in_build_output_require_confirmation(create_plugin):
    plugin = create_plugin(targets=["pi"])
    plugin.run_aidokit("plugin", "build").check_exit_code()
    output_repo = Repo(plugin.root / "dist/pi")
    output_repo.run_git("init", "-q")
    output_repo.commit("Release")
    plugin.run_aidokit("plugin", "build").check_exit_code()
    assert "Release" in output_repo.run_git("log")

    output_repo.write_file("README.md", "Mine.")
    output_repo.write_file("package.json", "{}")
    snapshot = plugin.take_snapshot()
    result = plugin.run_aidokit("plugin", "build").check_exit_code(40)
    assert "README.md, package.json" in result.stdout
    assert plugin.take_snapshot() == snapshot


def test_init_does_not_write_through_dangling_symlink(tmp_path):
    (tmp_path / "aidokit-plugin.toml").symlink_to("elsewhere")
    result = Repo(tmp_path).run_aidokit("plugin", "init", "first", "--folder", ".", "--yes")
    result.check_exit_code(2)
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("symlink_path", ["src/out", "src/loop"])
def test_build_rejects_external_or_cyclic_symlink(create_plugin, tmp_path, symlink_path):
    plugin = create_plugin({"src/a.txt": ""}, include=["src"])
    (plugin.root / symlink_path).symlink_to(
        tmp_path if symlink_path == "src/out" else plugin.root / "src"
    )
    assert symlink_path in plugin.run_aidokit("plugin", "build").check_exit_code(2).stderr
    assert not plugin.has_path("dist")


_CUSTOM_TARGET_SOURCE = """
from aidokit_core.plugins import Native, PluginTarget, json_file
from outside_acme import adapter

class Acme(PluginTarget):
    events = {"preToolUse": Native("PreToolUse")}
    lacks = {"tools": "it has no MCP"}
    install = remove = has = None

    def emit(self, plugin):
        yield json_file("acme.json", self.build_hook_groups(plugin, "$ACME_ROOT"))

plugin = Acme(adapter)
"""


def test_third_party_adapter_is_build_target(tmp_path):
    site_directory, source = tmp_path / "site", build_adapter_source(tmp_path / "marker")
    extract_wheel(make_wheel(tmp_path / "wheels", "acme-adapter", "acme", source), site_directory)
    plugins.write_files(site_directory, {"outside_acme/plugin.py": _CUSTOM_TARGET_SOURCE})
    plugin = Repo.create(tmp_path / "example", {})
    plugins.create_example_plugin(plugin.root)
    env = {"PYTHONPATH": str(site_directory)}
    aidokit_argv = [sys.executable, "-m", "aidokit"]
    plugin.run_process(
        [*aidokit_argv, "adapters", "trust", "acme-adapter", "--yes"], env=env
    ).check_exit_code()

    result = plugin.run_process(
        [*aidokit_argv, "plugin", "build", "--target", "acme"], env=env
    ).check_exit_code()

    assert "acme: tools are left out: it has no MCP." in result.stdout
    [group] = json.loads(plugin.read_file("dist/acme/acme.json"))["PreToolUse"]
    tool_call = {"tool_name": "Bash", "tool_input": {"command": "git push -f"}}
    payload = json.dumps({"hook_event_name": "PreToolUse", **tool_call}).encode()
    hook_command, hook_env = group["hooks"][0]["command"], {"ACME_ROOT": "dist/acme"}
    hook_result = plugin.run_process(["sh", "-c", hook_command], stdin=payload, env=hook_env)
    assert "Forced pushes" in hook_result.stdout
