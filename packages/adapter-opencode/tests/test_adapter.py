"""Test the OpenCode adapter's MCP configuration, `doctor` checks and transcript reader."""

import json
import sqlite3
from contextlib import closing

import pytest

from aidokit_adapter_opencode.adapter import PLUGIN_PATH, SETTINGS_PATH, adapter
from aidokit_adapter_opencode.health import health
from aidokit_adapter_opencode.transcripts import transcripts
from aidokit_core import frontmatter
from aidokit_core.contract import MCPInstallSpec, ProjectContext
from support.terminal import run_in_terminal


def test_mcp_config_references_secrets_by_variable_name():
    local_config = adapter.build_mcp_server_config(
        MCPInstallSpec(command="serve", args=("a",), env=("KEY",))
    )
    remote_spec = MCPInstallSpec(url="https://example.invalid", bearer_token_env="KEY")
    assert local_config["command"] == ["serve", "a"]
    assert local_config["environment"] == {"KEY": "{env:KEY}"}
    assert adapter.build_mcp_server_config(remote_spec)["headers"] == {
        "Authorization": "Bearer {env:KEY}"
    }


def test_mcp_server_is_merged_into_user_settings_and_denied_to_other_roles(repo):
    repo.write_file(SETTINGS_PATH, '{\r\n  // mine\r\n  "theme": "dark",\r\n}\r\n')
    original_snapshot = repo.take_snapshot()
    repo.run_init("opencode")

    add_arguments = ("mcp", "add", "demo", "--role", "builder", "--", "serve")
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()

    assert all(
        expected_text in repo.read_file(SETTINGS_PATH)
        for expected_text in ("// mine", '"$schema"', '"demo"')
    )
    builder, planner = (
        frontmatter.split(repo.read_file(f".opencode/agents/{role}.md"))[0]
        for role in ("builder", "planner")
    )
    assert (builder.get("permission"), planner["permission"]) == (None, {"demo_*": "deny"})
    repo.run_aidokit("uninstall", "--yes").check_exit_code()
    assert repo.take_snapshot() == original_snapshot


def get_failed_checks(repo):
    return {
        check.id: check
        for check in health(ProjectContext(project_root=repo.root, project_name="sample"))
        if check.severity != "pass"
    }


@pytest.mark.parametrize(
    ("path", "text", "check_id", "expected_text"),
    [
        (PLUGIN_PATH, "export default {};\n", "opencode.plugin", "modified"),
        ("opencode.jsonc", '{"mcp": ', "opencode.settings", "opencode.jsonc"),
        (".opencode/agent/a.md", "---\ntools: Read, Write\n---\n", "opencode.settings", "a.md"),
    ],
)
def test_doctor_reports_file_that_disables_watchdog(repo, path, text, check_id, expected_text):
    repo.write_file(PLUGIN_PATH, adapter.build_plugin_file().content.replace("\n", "\r\n"))
    repo.write_file(".opencode/agents/mine.md", "---\ntools: {write: false}\n---\n")
    assert get_failed_checks(repo) == {}

    repo.write_file(path, text)

    (failed_check,) = get_failed_checks(repo).values()
    assert failed_check.id == check_id
    assert failed_check.severity == "fail"
    assert failed_check.hint
    assert expected_text in failed_check.message


def test_doctor_fails_when_plugins_are_disabled(repo, monkeypatch):
    repo.run_init("opencode")
    repo.run_aidokit("doctor").check_exit_code()
    monkeypatch.setenv("OPENCODE_PURE", "1")

    result = repo.run_aidokit("doctor", "--json")

    assert result.exit_code and "Unset OPENCODE_PURE." in json.dumps(result.json)


@pytest.mark.parametrize("is_absolute", [True, False])
def test_sessions_are_read_from_database_in_environment_variable(home, monkeypatch, is_absolute):
    database_file = home / ("moved.db" if is_absolute else ".local/share/opencode/moved.db")
    database_file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database_file)) as database:
        columns = "'a' id, '/p' directory, 1 time_updated, null parent_id"
        database.execute(f"create table session as select {columns}")
    monkeypatch.setenv("OPENCODE_DB", str(database_file) if is_absolute else database_file.name)
    assert [session.id for session in transcripts.sessions(home)] == ["a"]
