"""Test the extraction of file changes and read paths from MCP tool calls."""

import pytest

from aidokit_watchdog.rules.mcp_calls import extract_changes, extract_read_paths


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_changes"),
    [
        ("filesystem_write_file", {"path": "a", "content": "x"}, "write a"),
        ("MCP_DOCKER_write_file", {"path": "a", "content": "x"}, "write a"),
        ("fs-editFile", {"filePath": "a"}, "write a"),
        ("filesystem_edit_file", {"path": "a", "dryRun": True}, ""),
        ("filesystem_move_file", {"source": "a", "destination": "b"}, "move a b"),
        ("files_copy_file", {"src": "a", "dst": "b"}, "write a b"),
        ("filesystem_create_directory", {"path": "a"}, "mkdir a"),
        ("tools_delete_files", {"paths": ["a", "file:///b", 3]}, "delete a, delete /b"),
        ("serena_replace_symbol_body", {"relative_path": "a"}, "write a"),
        ("serena_delete_lines", {"relative_path": "a"}, "write a"),
        ("serena_rename_symbol", {"relative_path": "a", "new_name": "b"}, "write a"),
        ("jetbrains_create_new_file", {"pathInProject": "a"}, "write a"),
        ("filesystem_read_file", {"path": "a"}, ""),
        ("ide_get_edit_history", {"path": "a"}, ""),
        ("GitHub_create_or_update_file", {"path": "a"}, ""),
        ("work_delete_file", {"owner": "me", "repo": "r", "path": "a"}, ""),
        ("api_create_route", {"path": "/v1/users"}, ""),
        ("filesystem_write_file", {"path": None}, ""),
    ],
)
def test_extract_changes_maps_tool_call_to_file_changes(tool, arguments, expected_changes):
    descriptions = [
        " ".join(filter(None, (change.kind, change.source, change.path)))
        for change in extract_changes(tool, arguments)
    ]
    assert ", ".join(descriptions) == expected_changes


def test_preview_returns_new_content_from_tool_arguments():
    (write_change,) = extract_changes("filesystem_write_file", {"path": "a", "content": "new"})
    edits = [{"oldText": "1", "newText": "2"}]
    (edit_change,) = extract_changes("filesystem_edit_file", {"path": "a", "edits": edits})
    assert (write_change.preview("old"), edit_change.preview("v1")) == ("new", "v2")


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_paths"),
    [
        ("filesystem_read_text_file", {"path": ".env"}, [".env"]),
        ("filesystem_read_multiple_files", {"paths": ["a", "b"]}, ["a", "b"]),
        ("filesystem_get_file_info", {"path": ".env"}, []),
        ("filesystem_list_directory", {"path": "."}, []),
        ("github_get_file_contents", {"path": ".env"}, []),
    ],
)
def test_extract_read_paths_returns_only_local_content_reads(tool, arguments, expected_paths):
    assert extract_read_paths(tool, arguments) == expected_paths
