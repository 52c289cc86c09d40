"""Test how each dialect parses read, search and MCP calls, and formats the receipt of a turn."""

import json
from importlib import import_module

import pytest

from aidokit_watchdog.api import Decision, Event, Search
from aidokit_watchdog.rules.secrets.search_matches import find_displayed_files
from aidokit_watchdog.system.git import Git
from support.read_tools import READ_CALL_BUILDERS, SEARCH_CALL_BUILDERS


def import_dialect(cli):
    return import_module(f"aidokit_adapter_{cli.replace('-', '_')}.dialect")


def parse_pre_call_event(cli, tool, tool_input):
    if cli == "copilot":
        return import_dialect(cli).read(
            {"toolName": tool, "toolArgs": tool_input}, ["preToolUse"], [cli]
        )
    if cli in ("opencode", "pi"):
        return import_dialect(cli).read(
            {"event": "before", "tool": tool, "input": tool_input}, [], [cli]
        )
    event_name = "BeforeTool" if cli == "gemini" else "PreToolUse"
    payload = {"hook_event_name": event_name, "tool_name": tool, "tool_input": tool_input}
    return import_dialect(cli).read(payload, [], [cli])


@pytest.mark.parametrize("cli", READ_CALL_BUILDERS)
def test_read_and_search_events_include_target_paths(cli):
    step = READ_CALL_BUILDERS[cli](".env")
    read_event = parse_pre_call_event(cli, step.name, step.input)
    assert (read_event.reads, read_event.search, read_event.changes, read_event.mcp_tool) == (
        [".env"],
        None,
        (),
        None,
    )
    step = SEARCH_CALL_BUILDERS[cli]("KEY", "*.py")
    search_event = parse_pre_call_event(cli, step.name, step.input)
    assert (search_event.reads, search_event.search.pattern, search_event.search.globs) == (
        ["."],
        "KEY",
        ["*.py"],
    )


def test_file_name_search_is_not_evaluated():
    assert parse_pre_call_event("claude-code", "Grep", {"pattern": "KEY", "path": ".env"}) is None


@pytest.mark.parametrize(
    ("cli", "tool"),
    [
        *((cli, "mcp__files__write") for cli in ("claude-code", "codex", "kimi", "pi")),
        ("copilot", "files-write"),
        ("gemini", "mcp_files_write"),
        ("opencode", "files_write"),
    ],
)
def test_mcp_event_includes_tool_input(cli, tool):
    event = parse_pre_call_event(cli, tool, {"path": "a.py"})
    assert event.mcp_tool.startswith("files") and event.mcp_input == {"path": "a.py"}


def test_copilot_tool_arguments_accept_json_string():
    assert parse_pre_call_event("copilot", "bash", json.dumps({"command": "ls"})).command == "ls"


def test_copilot_lsp_tool_is_evaluated_only_for_rename():
    assert (
        parse_pre_call_event("copilot", "lsp", {"operation": "rename", "newName": "b"}).mcp_tool
        == "lsp"
    )
    assert parse_pre_call_event("copilot", "lsp", {"operation": "hover"}) is None


@pytest.mark.parametrize(
    ("cli", "expected_response"),
    [
        *((cli, {"systemMessage": "2 files"}) for cli in ("claude-code", "codex", "gemini")),
        *(
            (cli, {"action": "allow", "reason": "", "notice": "2 files"})
            for cli in ("opencode", "pi")
        ),
        ("copilot", {"type": "progress", "message": "2 files"}),
        ("kimi", None),
    ],
)
def test_receipt_is_displayed_only_to_user(cli, expected_response):
    assert (
        import_dialect(cli).answer(Event("stop", cwd="/"), Decision(notice="2 files"))
        == expected_response
    )


@pytest.mark.parametrize(
    ("path", "search", "expected_paths"),
    [
        (".", Search("KEY"), [".env.local"]),
        (".", Search("absent", globs=["*"]), []),
        (".", Search("key", globs=["*.py"], ignore_case=True), []),
        (".", Search("key", globs=[".env*"], ignore_case=True), [".env", ".env.local"]),
        (".", Search("KEY", globs=["*"]), [".env", ".env.local", "vault/.env"]),
        (".", Search("KEY", globs=["!*.local"]), []),
        (".", Search("KEY", globs=["*"], ignored="none"), [".env.local"]),
        (".", Search("KEY", ignored="all"), [".env", ".env.local", "vault/.env"]),
        (".", Search(r"\p{Lu}"), [".env.local"]),
        (".", Search("K.Y", literal=True), []),
        ("vault", Search("KEY"), ["vault/.env"]),
        (".env", Search("KEY"), [".env"]),
        (".env", Search("absent"), []),
        (".env", None, [".env"]),
    ],
)
def test_search_displays_only_files_that_it_reads_and_matches(repo, path, search, expected_paths):
    repo.write_file(".gitignore", "/.env\nvault/\n")
    for relative_path in (".env", ".env.local", "vault/.env", "a.py"):
        repo.write_file(relative_path, "KEY=1\n")
    root = repo.root.as_posix()
    event = Event("before", cwd=root, reads=[path], search=search)
    displayed_paths = find_displayed_files(event, Git(root), lambda file: "/.env" in file)
    assert sorted(displayed_paths) == [
        f"{root}/{relative_path}" for relative_path in expected_paths
    ]
