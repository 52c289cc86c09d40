"""Read, write and export the append-only audit log of installs, syncs and consents."""

import codecs
import io
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
lazy import csv

from aidokit_core import __version__
from aidokit_core.errors import AidokitError
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.merge.text import detect_newline
from aidokit_watchdog.service import format_timestamp

AUDIT_LOG_PATH = ".aido/audit.jsonl"
MALFORMED_LINE_MESSAGE = "is malformed, and is skipped"
_LEADING_COLUMNS = ("at", "action", "aidokitVersion")
_FORMULA_PATTERN = re.compile(r"[\t\r\n]|\s*[-=+@\uff0b\uff0d\uff1d\uff20]")


def append_entries(tree: OverlayTree, entries: list[dict[str, Any]]) -> None:
    """Append `entries` to the audit log in `tree`, adding the timestamp and aidokit version."""
    text = tree.read_text(AUDIT_LOG_PATH) or ""
    is_unterminated = text and not text.endswith("\n")
    records = (
        {"at": format_timestamp(), "aidokitVersion": __version__, **entry} for entry in entries
    )
    new_text = ("\n" if is_unterminated else "") + "".join(
        json.dumps(entry) + "\n" for entry in records
    )
    tree.write_file(AUDIT_LOG_PATH, text + new_text.replace("\n", detect_newline(text)))


class AuditLogIssue(NamedTuple):
    """A malformed or duplicate line in the audit log."""

    line_number: int
    message: str

    def __str__(self) -> str:
        return f"line {self.line_number} {self.message}"


class AuditLog(NamedTuple):
    """The parsed audit log."""

    entries: list[dict[str, Any]]
    """The entries in file order. Duplicates are retained, since an event can occur twice."""
    issues: list[AuditLogIssue]


def read_log(tree: OverlayTree) -> AuditLog:
    """Parse the audit log in `tree`, reporting malformed and duplicate lines as issues."""
    log, first_lines = AuditLog([], []), dict[str, int]()
    data = (tree.read_bytes(AUDIT_LOG_PATH) or b"").removeprefix(codecs.BOM_UTF8)
    for line_number, line in enumerate(data.splitlines(), 1):
        try:
            entry = json.loads(line.decode())
        except ValueError, RecursionError:
            entry = None
        if isinstance(entry, dict):
            log.entries.append(entry)
            first_line_number = first_lines.setdefault(
                json.dumps(entry, sort_keys=True), line_number
            )
            if first_line_number != line_number:
                log.issues.append(AuditLogIssue(line_number, f"repeats line {first_line_number}"))
        elif line.strip():
            log.issues.append(AuditLogIssue(line_number, MALFORMED_LINE_MESSAGE))
    return log


def format_jsonl(entries: list[dict[str, Any]]) -> str:
    """Serialize `entries` as JSON Lines."""
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def format_csv(entries: list[dict[str, Any]]) -> str:
    """Serialize `entries` as CSV, with a column for each key that occurs in any entry."""
    columns = list(dict.fromkeys([*_LEADING_COLUMNS, *(*entry for entry in entries)]))
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_format_cell, columns))
    writer.writerows([_format_cell(entry.get(key, "")) for key in columns] for entry in entries)
    return buffer.getvalue()


def _format_cell(value: Any) -> str:
    """Convert `value` to cell text, escaping anything that a spreadsheet parses as a formula."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = text.encode("utf-8", "backslashreplace").decode()
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def write_export(file: Path, text: str, *, is_csv: bool) -> None:
    """Write `text` to `file` as UTF-8, with a byte order mark if `is_csv`.

    Without the mark, spreadsheets decode a CSV file with the local code page.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode("utf-8-sig" if is_csv else "utf-8"))


def check_destination(tree: OverlayTree, file: Path) -> None:
    """Raise if the export path `file` exists or is under `.aido/`.

    An agent may run the export, and must not be able to overwrite a file with it.
    """
    if os.path.lexists(file):
        hint = "Name a new file, or delete that one first."
        raise AidokitError("BAD_INVOCATION", "this file exists", hint, path=str(file))
    if file.resolve().is_relative_to((tree.root / ".aido").resolve()):
        hint = "Name a file outside it."
        raise AidokitError("BAD_INVOCATION", ".aido/ holds only aidokit's own files", hint)
