"""Find data-deleting statements in the code that is passed to a database client."""

from __future__ import annotations

import os
import re

from aidokit_watchdog.shell.evaluate.invocation import Invocation
from aidokit_watchdog.shell.evaluate.streams import read_file_text, read_stream
from aidokit_watchdog.system import paths

_FILE_OPTIONS = ("-f", "--file", "-i", "-init", "--queries-file", "source", ".read", "\\i")
_CODE_OPTIONS = ("-c", "-e", "-Q", "-q")
_COMMENT_OR_LITERAL_PATTERN = (
    r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'|\$\$.*?(?:\$\$|\Z)|^[ \t]*[.\\][a-z][^\n]*"
)
_CREATE_PATTERN = r"CREATE (?:TEMP\w* )?(?:TABLE|DATABASE|SCHEMA) (?!IF )([\w.]+)"
_DROP_PATTERN = (
    r"(DROP (?:TABLE|DATABASE|SCHEMA|KEYSPACE|OWNED)|TRUNCATE)(?: TABLE| IF EXISTS)? (.*)"
)
_DO_BLOCK_PATTERN = r"\bDO \$\$[^$]*?\bEXECUTE (?:FORMAT\()?'(DROP TABLE|TRUNCATE)"
_ROW_FILTER_PATTERN = r" (WHERE(?! (1 ?= ?1|1|TRUE|ID ?> ?0|ID IS NOT NULL)$)|LIMIT |JOIN )"
_TEMP_TABLE_PREFIXES = ("TMP_", "TEMP_", "TEMP.", "PG_TEMP.", "#")
_MONGO_DELETE_PATTERN = r"\.(dropDatabase|drop)\(|\.(deleteMany|remove)\(\s*(?:\{\s*\})?\s*\)"
_QUERY_CALL_PATTERN = r"""\.\$?(?:execute\w*|exec|query|run)\(\s*(?:text\()?(['"`])+(.*?)\1"""
_LIBRARY_DELETE_PATTERN = (
    r"\.(drop_all|flushall|flushdb|drop_database|dropDatabase)\("
    r"|\.(deleteMany|delete_many)\((?:\{\})?\)"
)
_ORM_DELETE_PATTERN = (
    r"\b[A-Z]\w*(?:\.all)?\.(delete_all|destroy_all)|\.objects\.all\(\)\.(delete)\("
    r"|\b(drop_all)\(|::(truncate)\("
)


def _collect_code(invocation: Invocation) -> list[str]:
    """Return the standard input, the arguments and the script files' content of `invocation`."""
    texts = [read_stream(invocation.stdin) or ""]
    for previous, argument in zip(invocation.argv, invocation.argv[1:]):
        option, equals, value = argument.partition("=")
        if equals and option[:2] == "--":
            previous, argument = option, value
        elif argument[:2] in _CODE_OPTIONS and " " in argument:
            argument = argument[2:]
        elif argument.partition(" ")[0] in _FILE_OPTIONS:
            previous, _, argument = argument.rstrip(";").partition(" ")
        is_file = previous in _FILE_OPTIONS or (argument.endswith(".js") and " " not in argument)
        texts.append((read_file_text(invocation, argument) or "") if is_file else argument)
    return texts


def scan_sql(invocation: Invocation) -> str | None:
    """Return the first destructive SQL operation in the input of `invocation`, or None."""
    return find_destructive_statement(_collect_code(invocation))


def scan_inline_code(invocation: Invocation) -> str | None:
    """Return the first destructive database operation in inline Python or JavaScript, or None.

    Code that edits files, or uses a temporary, mock or test database, is ignored.
    """
    code = "\n".join(_collect_code(invocation))
    if re.search(r":memory:|/tmp/|tempfile|write|\.replace\(|mock|(?<!la)test", code):
        return None
    queries = [match[2] for match in re.finditer(_QUERY_CALL_PATTERN, code, re.DOTALL)]
    return find_destructive_statement(queries) or _find_first_call(
        _LIBRARY_DELETE_PATTERN, invocation
    )


def find_destructive_statement(texts: list[str]) -> str | None:
    """Return the first destructive SQL operation in `texts` that is not rolled back, or None."""
    script = ";\n".join(texts)
    script += "".join(f";\n{verb} EACH" for verb in re.findall(_DO_BLOCK_PATTERN, script.upper()))
    code = re.sub(_COMMENT_OR_LITERAL_PATTERN, " ", script, flags=re.DOTALL | re.MULTILINE)
    parts = re.split(r";|^GO$", re.sub(r'["`\[\]]', "", code.upper()), flags=re.MULTILINE)
    created_names: set[str] = set()
    operation = previous_operation = None
    is_in_transaction = False
    for statement in (" ".join(part.split()) for part in parts):
        if statement.startswith(("BEGIN", "START TRANSACTION")):
            previous_operation, is_in_transaction = operation, True
        elif statement in ("COMMIT", "ROLLBACK") and is_in_transaction:
            operation, is_in_transaction = (
                previous_operation if statement[0] == "R" else operation,
                False,
            )
        elif match := re.match(_CREATE_PATTERN, statement):
            created_names.add(match[1])
        else:
            operation = operation or _classify_statement(statement, created_names)
    return operation


def _classify_statement(statement: str, created_names: set[str]) -> str | None:
    """Return the destructive operation of `statement`, such as "DROP TABLE", or None.

    Temporary tables and `created_names`, which the same script creates, are exempt.
    """
    if match := re.match(_DROP_PATTERN, statement):
        operation, target_names = (
            match[1],
            [part.split()[0] for part in match[2].split(",") if part.strip()],
        )
        if operation in ("DROP DATABASE", "DROP SCHEMA") and re.search(
            r"(\b|_)TEST(\b|_)", match[2]
        ):
            return None
    elif match := re.match(r"(DELETE|UPDATE) (?:FROM )?(\S+)(.*)", statement):
        operation, target_names = f"{match[1]} of every row", [match[2]]
        clauses = re.sub(r"\(SELECT [^()]*\)", "()", match[3])  # ignore a subquery's WHERE clause
        if re.search(_ROW_FILTER_PATTERN, clauses) or (
            match[1] == "UPDATE" and " SET " not in clauses
        ):
            return None
    elif match := re.match(r"ALTER TABLE (\S+) .*\bDROP (?:COLUMN|PARTITION) ", statement):
        operation, target_names = "ALTER TABLE ... DROP", [match[1]]
    else:
        return None
    return (
        None
        if all(n in created_names or n.startswith(_TEMP_TABLE_PREFIXES) for n in target_names)
        else operation
    )


def scan_file_database_sql(invocation: Invocation) -> str | None:
    """Return the first destructive SQL operation of a SQLite or DuckDB `invocation`, or None.

    A database that does not exist, is temporary, is a copy or is opened read-only is exempt.
    """
    options = invocation.parse_options(
        "-c -cmd -init -f -s -separator -newline -nullvalue", is_long_only=True
    )
    if options.has_option("-readonly --readonly") or options.operands[:1] in ([], [":memory:"]):
        return None
    word = options.operands[0].removeprefix("file:").partition("?")[0]
    path = invocation.resolve_path(word)
    if path and (not os.path.exists(path) or invocation.is_copied_path(word)):
        return None
    resolved_path = paths.resolve_path(path) if path else ""
    is_external = (
        resolved_path
        and paths.get_relative_path(
            resolved_path, paths.resolve_path(invocation.state.checkout_root)
        )
        is None
    )
    return None if is_external and paths.is_temporary(resolved_path) else scan_sql(invocation)


def scan_redis(invocation: Invocation) -> str | None:
    """Return the operation by which the Redis client `invocation` deletes all keys, or None."""
    redis_argvs = [
        other.argv
        for other in invocation.state.analysis.invocations
        if other.name == invocation.name
    ]
    has_full_key_scan = any("*" in argv or argv[-1] == "--scan" for argv in redis_argvs)
    if has_full_key_scan and {"del", "unlink"} & {word.lower() for word in invocation.argv}:
        return "DEL of every key"
    lines = (
        line.upper().split() for text in _collect_code(invocation) for line in text.splitlines()
    )
    return next((words[0] for words in lines if words[:1] in (["FLUSHALL"], ["FLUSHDB"])), None)


def scan_mongo(invocation: Invocation) -> str | None:
    """Return the first destructive method that the MongoDB shell `invocation` calls, or None."""
    return _find_first_call(_MONGO_DELETE_PATTERN, invocation)


def scan_orm_code(invocation: Invocation) -> str | None:
    """Return the first bulk deletion in a Rails, Django, Flask or Laravel `invocation`, or None."""
    return _find_first_call(_ORM_DELETE_PATTERN, invocation)


def _find_first_call(pattern: str, invocation: Invocation) -> str | None:
    """Return the method name that `pattern` captures in the code of `invocation`, or None."""
    match = re.search(pattern, "\n".join(_collect_code(invocation)))
    return "".join(match.groups("")) if match else None
