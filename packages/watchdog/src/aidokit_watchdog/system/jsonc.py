"""Parse JSON with comments and trailing commas, recording the position of every value."""

from __future__ import annotations

import json
import re
from typing import Any

from aidokit_watchdog.errors import AidokitError

MAX_NESTING_DEPTH = 100
_DECODER = json.JSONDecoder()
_TRIVIA_PATTERN = re.compile(r"(?:[\s\ufeff]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)


class JsonNode:
    """A JSON value at `text[start:end]`. `member_start` is the offset of its key, or `start`."""

    def __init__(self, start: int) -> None:
        self.start = self.end = self.member_start = start
        self.value: Any = None
        self.key: str | None = None
        self.comma_offset: int | None = None
        self.members: list[JsonNode] = []

    def get_member(self, key: str | int) -> JsonNode | None:
        """Return the member with the name or index `key`, or None."""
        if isinstance(key, int):
            return self.members[key] if key < len(self.members) else None
        # The last duplicate key takes precedence, as in the programs that read these files.
        return next((node for node in reversed(self.members) if node.key == key), None)


def parse_object(text: str, path: str = "", code: str = "CONFIG_INVALID") -> JsonNode:
    """Parse `text` as a JSON object.

    Raise `AidokitError` with `code` and `path` if it is invalid.
    """
    try:
        root = _parse_value(text, skip_trivia(text, 0), 0)
        if not isinstance(root.value, dict):
            raise json.JSONDecodeError("Expecting an object, in braces", text, root.start)
        if skip_trivia(text, root.end) < len(text):
            raise json.JSONDecodeError(
                "Extra text after the end", text, skip_trivia(text, root.end)
            )
    except json.JSONDecodeError as error:
        hint = "Save it as UTF-8." if "\0" in text else "Correct the file there, and try again."
        message = f"not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})"
        raise AidokitError(code, message, hint, path=path, line=error.lineno) from None
    return root


def skip_trivia(text: str, position: int) -> int:
    """Return the first offset from `position` on that is not whitespace or a comment."""
    match = _TRIVIA_PATTERN.match(text, position)
    return match.end() if match else position


def get_line_number(text: str, node: JsonNode) -> int:
    """Return the 1-based line of `text` on which `node` starts."""
    return text.count("\n", 0, node.member_start) + 1


def _parse_value(text: str, start: int, depth: int) -> JsonNode:
    node = JsonNode(start)
    closing_bracket = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closing_bracket is None:
        try:
            node.value, node.end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise json.JSONDecodeError("A number that is too long", text, start) from None
        return node
    if depth == MAX_NESTING_DEPTH:
        raise json.JSONDecodeError(f"Nested more than {MAX_NESTING_DEPTH} deep", text, start)
    position = skip_trivia(text, start + 1)
    while not text.startswith(closing_bracket, position):
        if node.members and node.members[-1].comma_offset is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closing_bracket}'", text, position)
        member = (_parse_member if closing_bracket == "}" else _parse_value)(
            text, position, depth + 1
        )
        node.members.append(member)
        position = skip_trivia(text, member.end)
        if text.startswith(",", position):
            member.comma_offset, position = position, skip_trivia(text, position + 1)
    node.end = position + 1
    if closing_bracket == "}":
        node.value = {member.key: member.value for member in node.members}
    else:
        node.value = [member.value for member in node.members]
    return node


def _parse_member(text: str, start: int, depth: int) -> JsonNode:
    if not text.startswith('"', start):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, start)
    key_node = _parse_value(text, start, depth)
    colon_offset = skip_trivia(text, key_node.end)
    if not text.startswith(":", colon_offset):
        raise json.JSONDecodeError("Expecting ':'", text, colon_offset)
    member = _parse_value(text, skip_trivia(text, colon_offset + 1), depth)
    member.key, member.member_start = key_node.value, start
    return member
