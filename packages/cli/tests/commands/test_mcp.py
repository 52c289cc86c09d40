"""Tests for the `mcp` command, the server catalog and custom server specifications."""

import json
import os

import pytest

from aidokit_core.contract import MCPDef
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.mcp.catalog import load_catalog, suggest_servers
from aidokit_core.mcp.custom import build_custom_spec
from aidokit_core.registry import Registry
from support.agent import Agent
from support.terminal import run_in_terminal

requires_pty = pytest.mark.skipif(os.name == "nt", reason="Windows has no pty")
USER_MCP_CONFIG = '{\r\n\t"mcpServers": {\r\n\t\t"context7": {"command": "mine"}\r\n\t}\r\n}\r\n'


def read_configured_servers(repo):
    return json.loads(repo.read_file(".mcp.json"))["mcpServers"]


def list_servers(repo):
    result = repo.run_aidokit("mcp", "list", "--json").check_exit_code()
    return {row["id"]: row for row in result.json["servers"]}


def read_install_records(repo):
    rows = map(json.loads, repo.read_file(".aido/audit.jsonl").splitlines())
    return [
        (row["mcp"], row["source"], row["userConfirmed"])
        for row in rows
        if row["action"] == "mcp-install"
    ]


def is_call_allowed(repo, role, server):
    tool_call = {"tool_name": f"mcp__{server}__ping", "tool_input": {}}
    return not Agent(repo, role=role).send_event("PreToolUse", **tool_call).is_refused


def test_init_installs_only_requested_servers(project):
    assert not project.has_path(".mcp.json")
    project.run_init("claude-code", "--mcp", "Context7, github")
    assert list(read_configured_servers(project)) == ["context7", "github"]
    assert read_configured_servers(project)["github"]["headers"] == {
        "Authorization": "Bearer ${GITHUB_PERSONAL_ACCESS_TOKEN}"
    }
    assert read_install_records(project) == [
        ("context7", "catalog", False),
        ("github", "catalog", False),
    ]
    assert "Nothing to change" in project.run_init("claude-code", "--mcp", "github").stdout


def test_add_restricts_server_to_roles_and_remove_reverts_it(project, home):
    project.run_aidokit("sync", "--apply").check_exit_code()
    project.commit()
    snapshot = project.take_snapshot()
    project.run_aidokit("mcp", "add", "context7", "--dry-run").check_exit_code()
    assert project.take_snapshot() == snapshot

    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    assert is_call_allowed(project, "researcher", "context7")
    assert not is_call_allowed(project, "builder", "context7")
    project.run_aidokit("mcp", "add", "context7", "--role", "builder", "--yes").check_exit_code()
    assert is_call_allowed(project, "builder", "context7")
    assert not is_call_allowed(project, "researcher", "context7")
    assert list_servers(project)["context7"]["state"] == "installed"

    project.run_aidokit("mcp", "remove", "context7", "--yes").check_exit_code()
    assert project.run_git("status", "--porcelain") == " M .aido/audit.jsonl\n"
    home_files = [path for path in home.rglob("*") if path.is_file()]
    assert [path for path in home_files if "aidokit/journals" not in path.as_posix()] == []


def test_doctor_reports_deleted_entry_and_add_restores_it(project):
    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    project.write_file(".mcp.json", "{}")
    project.run_aidokit("sync", "--apply").check_exit_code()
    report = project.run_aidokit("doctor", "--json").json
    checks = {check["id"]: check for check in report["checks"]}
    assert "aidokit mcp add context7" in checks["mcp"]["hint"]

    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()

    assert "context7" in project.read_file(".mcp.json")
    project.run_aidokit("mcp", "remove", "context7", "--yes").check_exit_code()
    assert not project.has_path(".mcp.json")


def test_list_reports_suggested_servers_with_reasons(repo):
    assert list_servers(repo)["playwright"]["state"] == "available"
    repo.write_file("package.json", '{"dependencies": {"react": "19", "react-dom": "19"}}')
    repo.write_file("package-lock.json", "{}")
    repo.write_file("src/App.jsx", "export default () => null;\n")
    assert list_servers(repo)["playwright"]["state"] == "suggested"
    repo.run_init("claude-code", "--stack", "react")
    repo.run_git("remote", "add", "mirror", "https://notgithub.com/a/github.com/b.git")
    assert list_servers(repo)["github"]["state"] == "available"
    repo.run_git("remote", "add", "origin", "git@github.com:a/b.git")
    assert {key: row["reason"] for key, row in list_servers(repo).items() if "reason" in row} == {
        "context7": "useful in any project",
        "playwright": "the project has a frontend",
        "github": "a remote is on github.com",
        "chrome-devtools": "the project has a frontend",
    }


@pytest.mark.parametrize(
    ("trigger", "is_suggested"),
    [
        ("brownfield", True),
        ("stack.has(python)", True),
        ("stack.language(python)", True),
        ("stack.has(go)", False),
        ("conformance.strict", False),
        ("beadsEnabled", False),
        ("never", False),
        ("phase.ofTheMoon", False),
    ],
)
def test_trigger_determines_server_suggestion(project, trigger, is_suggested):
    tree = OverlayTree(project.root)
    desired_state = DesiredState.build(tree, ProjectConfig.load(tree), Registry.discover())
    server = MCPDef(id="x", name="X", purpose="X", triggers=(trigger,))
    assert bool(suggest_servers(desired_state, [server])) == is_suggested


def test_sensitive_catalog_entries_have_no_trigger_or_role():
    sensitive_servers = [server for server in load_catalog() if server.security_sensitive]
    assert {(server.triggers, server.suggested_for) for server in sensitive_servers} == {
        (("never",), ())
    }


def test_user_defined_server_is_neither_replaced_nor_removed(project):
    project.write_file(".mcp.json", USER_MCP_CONFIG)
    assert list_servers(project)["context7"]["files"] == [".mcp.json"]
    for subcommand in ("add", "remove"):
        result = project.run_aidokit("mcp", subcommand, "context7", "--yes").check_exit_code(21)
        assert ".mcp.json" in result.stderr
    project.run_aidokit("mcp", "add", "github", "--yes").check_exit_code()
    project.run_aidokit("mcp", "remove", "github", "--yes").check_exit_code()
    assert project.read_file(".mcp.json") == USER_MCP_CONFIG


def test_remove_preserves_user_modified_server(project):
    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    project.write_file(".mcp.json", project.read_file(".mcp.json").replace('"npx"', '"bunx"'))
    result = project.run_aidokit("mcp", "remove", "context7", "--yes").check_exit_code()
    assert "is kept" in result.stdout
    assert read_configured_servers(project)["context7"]["command"] == "bunx"


@pytest.mark.parametrize(
    "arguments",
    [
        "mcp add filesystem --yes",
        "mcp add docs --yes --custom-url https://example.invalid/mcp",
        "mcp add context7 --yes -- python3 server.py",
        "init --yes --mcp context7,graphify",
    ],
)
def test_yes_flag_cannot_confirm_sensitive_or_custom_server(project, arguments):
    snapshot = project.take_snapshot()
    result = project.run_aidokit(*arguments.split()).check_exit_code(40)
    assert "--yes cannot confirm" in result.stderr
    assert project.take_snapshot() == snapshot


@requires_pty
def test_custom_server_requires_interactive_confirmation(project):
    arguments = (
        "mcp",
        "add",
        "demo",
        "--yes",
        "--env",
        "TOKEN",
        "--",
        "python3",
        "my server.py",
        "-v",
    )
    declined_result = run_in_terminal(project, *arguments, keystrokes="n\n").check_exit_code(40)
    assert "runs python3 'my server.py' -v; is given $TOKEN" in declined_result.stdout
    assert not project.has_path(".mcp.json")

    run_in_terminal(project, *arguments, keystrokes="y\n").check_exit_code()
    assert read_configured_servers(project)["demo"] == {
        "command": "python3",
        "args": ["my server.py", "-v"],
        "env": {"TOKEN": "${TOKEN}"},
    }
    assert read_install_records(project) == [("demo", "custom", True)]
    project.run_aidokit("mcp", "add", "demo", "--role", "builder", "--yes").check_exit_code(40)


@requires_pty
def test_catalog_entry_without_command_prompts_for_command(project):
    result = project.run_aidokit("mcp", "add", "postgres", "--yes").check_exit_code(21)
    assert "-- COMMAND" in result.stderr
    user_input = "pg-mcp --read-only\ny\n"
    run_in_terminal(project, "mcp", "add", "postgres", keystrokes=user_input).check_exit_code()
    assert read_configured_servers(project)["postgres"] == {
        "command": "pg-mcp",
        "args": ["--read-only"],
    }


@pytest.mark.parametrize(
    "arguments",
    [
        "--command srv --env TOKEN=hunter2",
        "--command srv --env ghp_hunter2" + "a" * 30,
        "--custom-url https://example.invalid --bearer-token-env hunter2.x",
        "--custom-url https://me:hunter2@example.invalid/mcp",
        "--custom-url https://hunter2@example.invalid/mcp",
        "--custom-url https://example.invalid/mcp?key=hunter2",
        "--custom-url https://example.invalid/mcp?a=1&access_token=hunter2",
        "-- srv --api-key hunter2",
        "-- npx mcp-remote https://example.invalid/mcp?key=hunter2",
        "-- srv hunter2\udcff",
        "-- srv --password=hunter2",
        "-- srv postgres://me:hunter2@db/app",
        "-- X=hunter2 srv",
    ],
)
def test_literal_secret_is_rejected_and_not_echoed(project, arguments):
    result = project.run_aidokit("mcp", "add", "demo", *arguments.split()).check_exit_code(2)
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "command_line",
    [
        "srv --api-key ${KEY}",
        "srv --max-tokens=100 --ssh-key ~/.ssh/id",
        "srv postgres://me:${PASSWORD}@db/app",
        "docker run -i -e API_TOKEN image",
    ],
)
def test_secret_reference_is_accepted(command_line):
    assert build_custom_spec(None, command_line).args == tuple(command_line.split()[1:])


@pytest.mark.parametrize(
    ("arguments", "error_code"),
    [
        ("nothing", "MCP_NOT_IN_CATALOG"),
        ("context7 playwright", "BAD_INVOCATION"),
        ("context7,playwright", "BAD_INVOCATION"),
        ("context7 --role boss", "BAD_INVOCATION"),
        ("context7 --env KEY", "BAD_INVOCATION"),
        ("a.b --command srv", "BAD_INVOCATION"),
        ("demo --command 'srv", "BAD_INVOCATION"),
        ("demo --custom-url ftp://example.invalid", "BAD_INVOCATION"),
        ("demo --custom-url https://[", "BAD_INVOCATION"),
        ("demo --custom-url https://example.invalid --command srv", "BAD_INVOCATION"),
    ],
)
def test_invalid_add_request_returns_error_code(project, arguments, error_code):
    result = project.run_aidokit("mcp", "add", "--json", *arguments.split())
    assert result.json["error"]["code"] == error_code
