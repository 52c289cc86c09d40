"""Tests for the rules of `plugin lint` and for manifest loading errors."""

import json

import pytest

from support import plugins
from support.repo import Repo

PLUGIN_FILES = {
    "h.py": "def go(c): ...\n",
    "e.py": "def go(c): eval(c)\n",
    "bad.py": "def (",
    "x.txt": "",
}
PROMPT_FIELDS = {"name": "a", "description": "Does it.", "prompt": "Do it."}
FAKE_GITHUB_TOKEN = "ghp_" + "a1" * 18


def build_hook_fields(event="sessionEnd", **handler):
    return {"hooks": {event: [handler]}}


@pytest.mark.parametrize(
    ("fields", "rule", "expected_status"),
    [
        ({"name": "Not_Kebab"}, "naming", "fail"),
        ({"name": "../up"}, "naming", "fail"),
        ({"name": "demo\n"}, "naming", "fail"),
        ({"name": "a" * 65}, "naming", "fail"),
        ({"name": "aidokit-x"}, "naming", "fail"),
        ({"skills": [PROMPT_FIELDS], "commands": [PROMPT_FIELDS]}, "naming", "fail"),
        ({"version": "1.0"}, "versioning", "fail"),
        ({"version": "1.0.0-rc.1+build5"}, "versioning", "pass"),
        ({"description": "Short"}, "description", "warn"),
        ({"description": "TODO: say what it does"}, "description", "warn"),
        ({"license": None}, "license", "warn"),
        ({"license": "Mine"}, "license", "warn"),
        ({"license": "MIT OR Apache-2.0"}, "license", "pass"),
        ({"targets": ["nobody"]}, "target-hygiene", "fail"),
        ({"targets": ["pi", "pi"]}, "target-hygiene", "warn"),
        ({"targets": []}, "target-hygiene", "warn"),
        (build_hook_fields(command="/usr/bin/env"), "handler-safety", "fail"),
        (build_hook_fields(command="sh ${PLUGIN_ROOT}/../x"), "handler-safety", "fail"),
        (build_hook_fields(command="./gone.sh"), "handler-safety", "fail"),
        (build_hook_fields(command="./x.txt"), "handler-safety", "fail"),
        (build_hook_fields(command="cat ${PLUGIN_ROOT}/x.txt"), "handler-safety", "pass"),
        (build_hook_fields(command="cat | wc"), "handler-safety", "warn"),
        (build_hook_fields(command="python3 h.py"), "handler-safety", "warn"),
        (build_hook_fields(python="h.py:go"), "handler-safety", "pass"),
        (build_hook_fields(python="h.py:gone"), "handler-safety", "fail"),
        (build_hook_fields(python="/h.py:go"), "handler-safety", "fail"),
        (build_hook_fields(python="bad.py:go"), "handler-safety", "fail"),
        (build_hook_fields(python="e.py:go"), "handler-safety", "warn"),
        (build_hook_fields(http="http://example.invalid/"), "handler-safety", "warn"),
        ({"keywords": [FAKE_GITHUB_TOKEN]}, "secrets", "fail"),
        (build_hook_fields(http="https://me:hunter22@example.invalid"), "secrets", "fail"),
        (build_hook_fields(command="true", env={"API_KEY": "plain-words"}), "secrets", "fail"),
        (build_hook_fields(command="true", env={"API_KEY": "${API_KEY}"}), "secrets", "pass"),
        (build_hook_fields("setup", command="true"), "hook-coverage", "warn"),
        (build_hook_fields("preToolUse", command="true"), "hook-coverage", "warn"),
        (
            build_hook_fields("preToolUse", command="true", answers=["block"]),
            "hook-coverage",
            "pass",
        ),
        ({"agents": [PROMPT_FIELDS]}, "feature-coverage", "warn"),
        ({"commands": [{**PROMPT_FIELDS, "prompt": "See !`ls`"}]}, "prompt-text", "warn"),
    ],
)
def test_lint_rule_reports_expected_status(create_plugin, fields, rule, expected_status):
    plugin = create_plugin(PLUGIN_FILES, **fields)
    result = plugin.run_aidokit("plugin", "lint", "--json").check_exit_code(
        int(expected_status == "fail")
    )
    assert result.json["rules"][rule]["status"] == expected_status


def test_lint_error_aborts_build_and_secret_is_not_echoed(create_plugin):
    plugin = create_plugin(
        {"src/h.py": f"key = '{FAKE_GITHUB_TOKEN}'\ngo = print"},
        **build_hook_fields(python="src/h.py:go"),
    )
    result = plugin.run_aidokit("plugin", "build").check_exit_code(1)
    assert "src/h.py contains a key" in result.stdout and FAKE_GITHUB_TOKEN not in result.output
    assert not plugin.has_path("dist")


def test_lint_reports_each_hook_omitted_from_build(tmp_path):
    plugin = Repo(plugins.create_full_plugin(tmp_path))
    declared_hooks = json.loads(plugin.read_file("aidokit-plugin.json"))["hooks"]
    report = plugin.run_aidokit("plugin", "build", "--json").check_exit_code().json
    assert len(declared_hooks) == 19
    for target in report["targets"]:
        emitted_events = json.loads(plugin.read_file(f"dist/{target}/runtime/plugin.json"))[
            "events"
        ]
        findings = report["rules"]["hook-coverage"]["findings"]
        messages = [
            finding["message"]
            for finding in findings
            if finding["target"] == target and "left" in finding["message"]
        ]
        assert [text.split()[0] for text in messages] == [
            f"hooks.{event}" for event in declared_hooks if event not in emitted_events
        ]


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"version": 1}, "in quotes"),
        ({"hook": {}}, "`hook`: there is no such field"),
        (build_hook_fields("PreToolUse", command="true"), "Use preToolUse"),
        (build_hook_fields(), "exactly one of"),
        (build_hook_fields(command="echo 'open"), "closing quotation"),
        (build_hook_fields(command=["a\0b"]), "NUL"),
        (build_hook_fields(http="file:///etc/hosts"), "hooks.sessionEnd[1].http"),
        (build_hook_fields(http="http://[x"), "hooks.sessionEnd[1].http"),
        (build_hook_fields(command="true", matcher="x"), "no tool"),
        (build_hook_fields("preToolUse", command="true", matcher="("), "regular expression"),
        (build_hook_fields(command="true", answers=["block"]), "does not accept"),
        (build_hook_fields("stop", command="true", onError="block"), "cannot block"),
        ({"emitLanguage": "go"}, "'typescript' or 'javascript'"),
        ({"skills": [{"name": "a"}]}, "set a `path`"),
        ({"skills": [{"path": "gone"}]}, "no such file"),
        ({"skills": [{"path": "x.txt"}]}, "lacks a description"),
        ({"include": [".."]}, "outside the plugin"),
        ({"include": ["."]}, "its own output"),
        ({"description": "\ud800"}, "cannot read"),
    ],
)
def test_invalid_manifest_is_reported(create_plugin, fields, expected_message):
    result = create_plugin(PLUGIN_FILES, **fields).run_aidokit("plugin", "lint").check_exit_code(2)
    assert expected_message in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("file_name", "text", "expected_message"),
    [
        ("aidokit-plugin.toml", 'name = "a"\nversion = \n', "line 2"),
        ("aidokit-plugin.json", '{"hooks": {"stop": [], "stop": []}}', "`stop` is a duplicate key"),
        ("plugin.toml", "", "there is no aidokit-plugin.toml"),
    ],
)
def test_missing_or_unparsable_manifest_is_reported(tmp_path, file_name, text, expected_message):
    plugin = Repo(plugins.write_files(tmp_path, {file_name: text}))
    assert expected_message in plugin.run_aidokit("plugin", "lint").check_exit_code(2).stderr


@pytest.mark.parametrize(
    "server",
    [{"command": "x", "args": ["--api-key", "abcdef123456"]}, {"url": "https://a.test/?key=abc"}],
)
def test_secret_in_server_command_or_url_aborts_build(create_plugin, server):
    result = (
        create_plugin(mcpServers={"a": server}).run_aidokit("plugin", "build").check_exit_code(1)
    )
    assert "[secrets]" in result.stdout


@pytest.mark.parametrize("line", ["since: 2026-13-45", "a: &a [*a]", "a: !!bool perhaps"])
def test_invalid_frontmatter_error_names_file(create_plugin, line):
    plugin = create_plugin(
        {"s.md": f"---\ndescription: d\n{line}\n---\nx\n"}, skills=[{"path": "s.md"}]
    )
    assert "s.md" in plugin.run_aidokit("plugin", "lint").check_exit_code(2).stderr


def test_regex_overflow_and_parser_overflow_are_reported_as_errors(create_plugin):
    hooks = {"preToolUse": [{"command": "x", "matcher": "a{99999999999999}"}]}
    result = create_plugin(hooks=hooks).run_aidokit("plugin", "lint").check_exit_code(2)
    assert "matcher" in result.stderr
    plugin = create_plugin(
        {"h.py": f"x = {'-' * 100_000}1"}, hooks={"stop": [{"python": "h.py:x"}]}
    )
    assert "not valid Python" in plugin.run_aidokit("plugin", "lint").check_exit_code(1).stdout
