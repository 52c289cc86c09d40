"""Print text to the terminal, and prompt for confirmation."""

from __future__ import annotations

import io
import re
import shutil
import sys
from collections.abc import Iterable
from typing import TextIO

from aidokit_watchdog.errors import AidokitError


def configure_utf8_output() -> None:
    """Set stdout and stderr to UTF-8.

    On Windows, a pipe or file otherwise uses the local code page, which CI cannot decode.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def print_lines(lines: Iterable[str], stream: TextIO | None = None) -> None:
    """Print `lines` to `stream`. On a terminal, word-wrap each item that has no newline."""
    stream = stream or sys.stdout
    if stream.isatty():
        width = shutil.get_terminal_size().columns
        lines = [line if "\n" in line else _wrap_line(line, width) for line in lines]
    print(escape_for_terminal("\n".join(lines)), file=stream, flush=True)


def print_progress(text: str) -> None:
    """Print a chunk of a running command's output to stderr."""
    print(escape_for_terminal(text), end="", file=sys.stderr, flush=True)


def _wrap_line(line: str, width: int) -> str:
    """Word-wrap `line` to `width`, keeping code spans intact so that commands can be copied."""
    indent = " " * (len(line) - len(line.lstrip(" ")) + 3)
    wrapped_lines = [""]
    for word in re.findall(r" *(?:`[^`]*`|[^ ])+", line):
        if wrapped_lines[-1] and len(wrapped_lines[-1]) + len(word) > width:
            wrapped_lines.append(indent + word.lstrip(" "))
        else:
            wrapped_lines[-1] += word
    return "\n".join(wrapped_lines)


def escape_for_terminal(text: str) -> str:
    """Escape the control characters in `text`, and those that stdout cannot encode."""
    encoding = sys.stdout.encoding or "utf-8"
    text = text.replace("\r\n", "\n")
    escaped_text = "".join(c if c >= " " or c in "\n\t" else f"\\x{ord(c):02x}" for c in text)
    return escaped_text.encode(encoding, "backslashreplace").decode(encoding)


def is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def confirm_plan(plan: list[str], question: str, *, yes: bool, as_json: bool) -> list[str]:
    """Print `plan` and ask `question`, unless `yes`. Return the lines not yet printed.

    Raise USER_CANCELLED if the user declines, or cannot be prompted.
    """
    if yes:
        return plan
    if not as_json:
        print_lines(plan)
    if as_json or not is_interactive():
        hint = "Add --yes to proceed, or --dry-run to see the plan."
        raise AidokitError(
            "USER_CANCELLED", "confirmation is required, but there is no terminal", hint
        )
    try:
        answer = input(f"{question} [y/N] ")
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise AidokitError("USER_CANCELLED", "nothing was changed")
    return []
