"""Infer an MCP tool call's file, database and shell effects from its name and arguments."""

from __future__ import annotations

from aidokit_watchdog.api import Change, replacement, whole_file
from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.violation import Violation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Verbs that denote a file operation in any tool name.
_ACTION_BY_FILE_VERB = {
    **dict.fromkeys(("write", "edit", "replace", "insert", "append", "overwrite"), "write"),
    **dict.fromkeys(("read", "cat", "head", "tail", "grep"), "read"),
    **dict.fromkeys(("rm", "unlink"), "delete"),
    "mkdir": "mkdir",
}
# Verbs that denote a file operation only if the tool name also has a file or file-part keyword.
_ACTION_BY_GENERIC_VERB = {
    **dict.fromkeys(("create", "update", "save", "modify", "patch", "apply"), "write"),
    **dict.fromkeys(("get", "view", "show", "search", "open", "upload"), "read"),
    **dict.fromkeys(("delete", "remove", "trash"), "delete"),
    **dict.fromkeys(("move", "rename"), "move"),
    "copy": "copy",
    "list": "",
}
_DIRECTORY_KEYWORDS = {"directory", "directories", "dir", "folder"}
_FILE_KEYWORDS = {"file", "files", "filesystem", "fs", *_DIRECTORY_KEYWORDS}
_FILE_PART_KEYWORDS = {"symbol", "line", "lines", "text", "content", "block", "cell", "notebook"}
_METADATA_KEYWORDS = {"info", "metadata", "stat", "tree", "exists"}
_REMOTE_KEYWORDS = """github gitlab bitbucket gitea s3 gcs drive gdrive onedrive dropbox sharepoint
    notion confluence slack obsidian remote ssh sftp ftp sandbox container vault http"""
_REMOTE_ARGUMENTS = "owner repo repository bucket url host hostname projectid containerid sandboxid"
_PATH_ARGUMENTS = """path paths file files filepath filepaths filename relativepath absolutepath
    targetfile pathinproject notebookpath directory"""
_SOURCE_ARGUMENTS = "source src from sourcepath oldpath"
_DESTINATION_ARGUMENTS = "destination dest dst to target destinationpath targetpath newpath"
_SQL_KEYWORDS = """sql postgres postgresql pg mysql mariadb sqlite mssql supabase neon database db
    d1 duckdb bigquery snowflake clickhouse"""
_SQL_ANALYSIS_KEYWORDS = {
    "search",
    "docs",
    "explain",
    "analyze",
    "validate",
    "lint",
    "format",
    "test",
}
_EXECUTE_VERBS = {"run", "execute", "exec", "start"}
_SHELL_NAMES = {"shell", "bash", "sh", "zsh"}
_SHELL_KEYWORDS = {"command", "cmd", "terminal", "process", *_SHELL_NAMES}
_CONTAINER_KEYWORDS = {"docker", "pod"}


def extract_changes(tool: str, arguments: Mapping[str, object]) -> list[Change]:
    """Return the changes that calling `tool` makes to local files, with paths as in `arguments`."""
    arguments = _normalize_argument_names(arguments)
    action, target_paths = (
        _classify_action(tool, arguments),
        _get_path_arguments(arguments, _PATH_ARGUMENTS),
    )
    if arguments.get("dryrun") is True:
        return []
    if action in ("move", "copy"):
        pairs = zip(
            _get_path_arguments(arguments, _SOURCE_ARGUMENTS) or target_paths,
            _get_path_arguments(arguments, _DESTINATION_ARGUMENTS),
        )
        return [
            Change("move" if action == "move" else "write", target, source=source)
            for source, target in pairs
        ]
    if action == "write":
        return [_build_write_change(tool, path, arguments) for path in target_paths]
    if action in ("delete", "mkdir"):
        return [Change("delete" if action == "delete" else "mkdir", path) for path in target_paths]
    return []


def extract_read_paths(tool: str, arguments: Mapping[str, object]) -> list[str]:
    """Return the local files that calling `tool` with `arguments` would display or send."""
    arguments = _normalize_argument_names(arguments)
    return (
        _get_path_arguments(arguments, _PATH_ARGUMENTS)
        if _classify_action(tool, arguments) == "read"
        else []
    )


def extract_command(tool: str, arguments: Mapping[str, object]) -> tuple[str, str] | None:
    """Return the local shell command that `tool` would run and its working directory, or None.

    The directory is "." if `arguments` has none.
    """
    arguments, name_words = _normalize_argument_names(arguments), set(_split_tool_name(tool))
    if (
        name_words.isdisjoint(_EXECUTE_VERBS)
        or name_words & _CONTAINER_KEYWORDS
        or _is_remote_tool(name_words, arguments)
    ):
        return None
    commands = (
        _get_string_arguments(arguments, "command cmd") if name_words & _SHELL_KEYWORDS else []
    )
    if _SHELL_NAMES.intersection(_get_string_arguments(arguments, "language")):
        commands += _get_string_arguments(arguments, "code")
    directories = _get_path_arguments(arguments, "cwd workdir workingdirectory")
    return (commands[0], directories[0] if directories else ".") if commands else None


def check_sql(tool: str, arguments: Mapping[str, object]) -> list[Violation]:
    """Return an `irreversible` violation if `tool` executes destructive SQL from `arguments`."""
    arguments = _normalize_argument_names(arguments)
    statements = _get_string_arguments(arguments, "sql query statement sqlstatements")
    name_words = set(
        _split_tool_name(
            " ".join([tool, *_get_string_arguments(arguments, "database databasename db")])
        )
    )
    if (
        not statements
        or name_words & _SQL_ANALYSIS_KEYWORDS
        or name_words.isdisjoint(_SQL_KEYWORDS.split())
    ):
        return []
    from aidokit_watchdog.rules.irreversible import database_statements, matcher

    operation = database_statements.find_destructive_statement(statements)
    return (
        [Violation(kinds.IRREVERSIBLE, operation, effect=matcher.DATA_LOSS_EFFECT)]
        if operation
        else []
    )


def _split_tool_name(tool: str) -> list[str]:
    """Split `tool` into lowercase words: `fs-editFile` becomes fs, edit and file."""
    spaced_name = "".join(
        (" " if char.isupper() and previous.islower() else "") + (char if char.isalnum() else " ")
        for previous, char in zip(" " + tool, tool.replace("GitH", "Gith").replace("GitL", "Gitl"))
    )
    return spaced_name.lower().split()


def _is_remote_tool(name_words: set[str], arguments: Mapping[str, object]) -> bool:
    """Return whether the tool's `name_words` or `arguments` indicate a remote target."""
    return bool(
        name_words & set(_REMOTE_KEYWORDS.split())
        or set(arguments) & set(_REMOTE_ARGUMENTS.split())
    )


def _classify_action(tool: str, arguments: Mapping[str, object]) -> str:
    """Return the file operation that `tool` performs, such as "write", or "" if it has none."""
    words = _split_tool_name(tool)
    name_words = set(words)
    if _is_remote_tool(name_words, arguments):
        return ""
    verb = next(
        (word for word in words if word in _ACTION_BY_FILE_VERB or word in _ACTION_BY_GENERIC_VERB),
        "",
    )
    action = (
        _ACTION_BY_FILE_VERB.get(verb)
        or (
            name_words & (_FILE_KEYWORDS | _FILE_PART_KEYWORDS)
            and _ACTION_BY_GENERIC_VERB.get(verb)
        )
        or ""
    )
    if action in ("delete", "move") and name_words & _FILE_PART_KEYWORDS:
        return "write"  # `delete_lines` and `rename_symbol` modify the file in place
    if action == "read" and name_words & _METADATA_KEYWORDS:
        return ""
    return "mkdir" if verb == "create" and name_words & _DIRECTORY_KEYWORDS else action


def _normalize_argument_names(arguments: Mapping[str, object]) -> dict[str, object]:
    """Lowercase the keys of `arguments` and strip punctuation: `file_path` becomes `filepath`."""
    return {"".join(filter(str.isalnum, name)).lower(): value for name, value in arguments.items()}


def _get_string_arguments(arguments: Mapping[str, object], names: str) -> list[str]:
    """Return the string values in `arguments` for the space-separated `names`, flattening lists."""
    values: list[object] = []
    for value in map(arguments.get, names.split()):
        values += value if isinstance(value, list) else [value]
    texts = [item.get("path") if isinstance(item, dict) else item for item in values]
    return [text for text in texts if isinstance(text, str)]


def _get_path_arguments(arguments: Mapping[str, object], names: str) -> list[str]:
    """Return the local paths in `arguments` for the space-separated `names`."""
    paths = [text.removeprefix("file://") for text in _get_string_arguments(arguments, names)]
    return [path for path in paths if path and "://" not in path and "\0" not in path]


def _build_write_change(tool: str, path: str, arguments: Mapping[str, object]) -> Change:
    """Return the change that `tool` makes to `path`, with the new text if `arguments` has it.

    The text lets the watchdog detect a version bump before the call runs.
    """
    content, edits = arguments.get("content"), arguments.get("edits")
    is_overwrite = (
        tool.endswith(("write_file", "create_file")) and arguments.get("mode") != "append"
    )
    if isinstance(content, str) and is_overwrite:
        return whole_file(path, content)
    edit_list = edits if isinstance(edits, list) else []
    pairs = [
        (edit.get("oldText"), edit.get("newText")) for edit in edit_list if isinstance(edit, dict)
    ]
    replacements = [
        (old, new) for old, new in pairs if isinstance(old, str) and isinstance(new, str)
    ]
    return replacement(path, *replacements) if replacements else Change("write", path)
