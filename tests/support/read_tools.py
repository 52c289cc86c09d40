"""Builders for each CLI's native file-read and search tool calls. Codex has only a shell tool."""

from aidokit_core.scripted import Tool

READ_CALL_BUILDERS = {
    "claude-code": lambda path: Tool("Read", {"file_path": path}),
    "copilot": lambda path: Tool("view", {"path": path}),
    "gemini": lambda path: Tool("read_file", {"file_path": path}),
    "grok": lambda path: Tool("read_file", {"target_file": path}),
    "kimi": lambda path: Tool("Read", {"path": path}),
    "opencode": lambda path: Tool("read", {"filePath": path}),
    "pi": lambda path: Tool("read", {"path": path}),
}


def _create_search_builder(tool, glob_key, **extra_input):
    return lambda pattern, glob: Tool(tool, {"pattern": pattern, glob_key: glob, **extra_input})


SEARCH_CALL_BUILDERS = {
    "claude-code": _create_search_builder("Grep", "glob", output_mode="content"),
    "copilot": _create_search_builder("grep", "glob", output_mode="content"),
    "gemini": _create_search_builder("grep_search", "include_pattern"),
    "grok": _create_search_builder("grep", "glob"),
    "kimi": _create_search_builder("Grep", "glob", output_mode="content"),
    "opencode": _create_search_builder("grep", "include"),
    "pi": _create_search_builder("grep", "glob"),
}
