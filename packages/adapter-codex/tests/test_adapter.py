"""Test the project files that the Codex adapter generates."""

import json
import tomllib
from pathlib import Path

import pytest

from aidokit_adapter_codex.adapter import adapter
from aidokit_adapter_codex.headless import headless
from aidokit_core.contract import MCPDef, MCPInstallSpec, ProjectContext, SkillTemplate
from aidokit_core.headless import Report

PROJECT_CONTEXT = ProjectContext(project_root=Path("sample"), project_name="sample")


@pytest.mark.parametrize(
    "settings",
    ["[features] # mine\r\nmemories = true\r\n", "features.memories = true\n", "features = {}"],
)
def test_init_preserves_user_hooks_and_settings_and_uninstall_restores_them(repo, settings):
    user_hook = {"hooks": [{"type": "command", "command": "./aidokit-notify"}]}
    repo.write_file(".codex/hooks.json", json.dumps({"hooks": {"Stop": [user_hook]}}))
    repo.write_file(".codex/config.toml", settings)
    original_snapshot = repo.take_snapshot()

    repo.run_init("codex", "--tier", "strict")

    # The user's hook must keep its index, because Codex keys its trust by index.
    stop_hooks = json.loads(repo.read_file(".codex/hooks.json"))["hooks"]["Stop"]
    assert (stop_hooks[0], len(stop_hooks)) == (user_hook, 2)
    features = tomllib.loads(repo.read_file(".codex/config.toml"))["features"]
    assert features == {**tomllib.loads(settings)["features"], "omit_skill_descriptions": False}
    repo.run_aidokit("uninstall", "--yes").check_exit_code()
    assert repo.take_snapshot() == original_snapshot


def test_rules_are_written_to_existing_override_file(repo):
    repo.write_file("AGENTS.override.md", "Mine.\n")

    repo.run_init("codex")

    assert "## aidokit workflow" in repo.read_file("AGENTS.override.md")


def test_init_creates_no_override_file_that_would_shadow_agents_md(repo):
    repo.write_file("CLAUDE.md", "Mine.\n")

    repo.run_init("claude-code,codex,copilot")

    assert not repo.has_path("AGENTS.override.md")
    assert "## aidokit workflow" in repo.read_file("CLAUDE.md")


def test_role_embeds_preloaded_skills_with_special_characters():
    text = 'Quote """ and \'\'\' and C:\\new\\u00e9, \x1b[0m, a tab\t, é and "'
    common_fields = {"description": "Use when\nquoting", "source": "project", "content": text}
    skills = (
        SkillTemplate(id="mine", name="Mine", preloaded_by=("builder",), **common_fields),
        SkillTemplate(id="other", name="Other", **common_fields),
    )

    files = adapter.emit_roles(PROJECT_CONTEXT.model_copy(update={"skills": skills}))

    roles = {role["name"]: role for role in (tomllib.loads(file.content) for file in files)}
    builder_instructions = roles["builder"]["developer_instructions"]
    assert builder_instructions.count(text) == 1
    assert builder_instructions.endswith("\n- `.agents/skills/other/SKILL.md`: Use when quoting\n")
    assert text not in roles["planner"]["developer_instructions"]


@pytest.mark.parametrize(
    ("spec", "expected_table"),
    [
        (
            MCPInstallSpec(command="npx", args=("-y", "demo"), env=("DEMO_KEY",)),
            {"command": "npx", "args": ["-y", "demo"], "env_vars": ["DEMO_KEY"]},
        ),
        (
            MCPInstallSpec(url="https://example.invalid/mcp", bearer_token_env="DEMO_KEY"),
            {"url": "https://example.invalid/mcp", "bearer_token_env_var": "DEMO_KEY"},
        ),
    ],
)
def test_mcp_server_is_added_to_project_config_with_secret_variable_name(spec, expected_table):
    server = MCPDef(id="demo", name="Demo", purpose="Tests", install={"*": spec})

    (file,) = adapter.install_mcp(server, (), PROJECT_CONTEXT)

    assert file.path == ".codex/config.toml"
    assert [(entry.keys, entry.value) for entry in file.entries] == [
        (("mcp_servers", "demo"), expected_table)
    ]


@pytest.mark.parametrize(
    ("message", "is_rate_limited"),
    [
        ("Your workspace is out of credits.", True),
        ("You hit your spend cap.", True),
        ("Bad gateway", False),
    ],
)
def test_exhausted_credit_is_reported_as_rate_limit(message, is_rate_limited):
    report = Report()
    headless.read({"type": "turn.failed", "error": {"message": message}}, report)
    assert report.is_rate_limited == is_rate_limited
