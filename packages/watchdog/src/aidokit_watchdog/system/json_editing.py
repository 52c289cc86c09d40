"""Add entries to a JSON file by inserting text, and remove them to restore the original bytes.

It is in the watchdog, not the installer, because `task start` registers the hook in a fresh clone.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.system import jsonc
from aidokit_watchdog.system.jsonc import JsonNode

ABSENT: Any = object()
_REST_OF_LINE_PATTERN = re.compile(
    r"(?:[ \t]*/\*[^\r\n]*?\*/)*(?:[ \t]*//[^\r\n]*|[ \t]*(?=[\r\n]))?"
)


class JsonDocument:
    """An editable JSON text.

    `undo_metadata` holds the container state that `remove` restores.

    It maps the key path of each object or list to None if `add` created the container, or else to
    the whitespace that the container held while it was empty.
    """

    def __init__(self, text: str, path: str, undo_metadata: dict[str, Any]) -> None:
        self.path = path
        self.undo_metadata = undo_metadata
        self.text = text
        self._parse_cache: tuple[str, JsonNode] | None = None
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent_match = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._indent_unit = indent_match[1] if indent_match else "  "

    def get(self, keys: Sequence[str]) -> Any:
        """Return the value at `keys`, or `ABSENT`."""
        nodes = self._find_node_path(keys)
        return nodes[-1].value if len(nodes) > len(keys) else ABSENT

    def add(self, keys: Sequence[str], value: Any, append: bool) -> None:
        """Set the absent key at `keys` to `value`, or `append` it to the list at `keys`."""
        if not self._find_node_path(()):
            self.undo_metadata[_format_key_path(())] = None
            self.undo_metadata["blank"] = len(self.text)
            separator = self._newline if self.text.strip("\ufeff") and self.text[-1] != "\n" else ""
            self.text += separator + "{}" + self._newline
        nodes = self._find_node_path(keys)
        depth, parent = len(nodes) - 1, nodes[-1]
        expected_type = list if depth == len(keys) else dict
        if not isinstance(parent.value, expected_type):
            type_name = "a list" if expected_type is list else "an object"
            raise AidokitError(
                "CONFIG_INVALID",
                f"`{'.'.join(keys[:depth])}` must be {type_name}",
                "Correct or remove that entry, and try again.",
                path=self.path,
                line=jsonc.get_line_number(self.text, parent),
            )
        if depth == len(keys):
            self._insert_member(parent, keys, None, value)
            return
        value = [value] if append else value
        for key in reversed(keys[depth + 1 :]):
            value = {key: value}
        self._insert_member(parent, keys[:depth], keys[depth], value)
        for key_count in range(depth + 1, len(keys) + append):
            self.undo_metadata[_format_key_path(keys[:key_count])] = None

    def replace(self, keys: Sequence[str], old_value: Any, new_value: Any, append: bool) -> None:
        """Replace `old_value` at `keys` with `new_value` in place.

        The position is preserved, because a CLI may trust a hook by its index.
        """
        node = self._find_entry(keys, old_value, append)[1]
        text, indent = self.text, self._get_indent(node.member_start)
        # A comment that the user wrote inside the old value moves above the entry.
        comments = "".join(
            comment + self._newline + indent
            for comment in _extract_comments(text[node.start : node.end])
        )
        key_text, value_text = (
            text[node.member_start : node.start],
            self._render_value(new_value, indent),
        )
        self.text = text[: node.member_start] + comments + key_text + value_text + text[node.end :]

    def remove(self, keys: Sequence[str], value: Any, append: bool) -> None:
        """Remove the existing entry `value` at `keys`, and each container from `add` left empty."""
        self._delete_member(*self._find_entry(keys, value, append))
        keys = keys if append else keys[:-1]
        while True:
            nodes = self._find_node_path(keys)
            node = nodes[-1]
            inner_text = self.text[node.start + 1 : node.end - 1]
            if node.members or inner_text.strip():
                return
            original_whitespace = self.undo_metadata.pop(_format_key_path(keys), ABSENT)
            if original_whitespace is not None:
                if original_whitespace not in (ABSENT, inner_text.replace("\r\n", "\n")):
                    inner_text = original_whitespace.replace("\n", self._newline)
                    self.text = self.text[: node.start + 1] + inner_text + self.text[node.end - 1 :]
                return
            if not keys:
                before, after = self.text[: node.start], self.text[node.end :]
                original_length = self.undo_metadata.pop("blank", 0)
                before = before if before[original_length:].strip() else before[:original_length]
                self.text = before + (after if after.strip() else "")
                return
            self._delete_member(nodes[-2], node)
            keys = keys[:-1]

    def _find_node_path(self, keys: Sequence[str]) -> list[JsonNode]:
        """Return the nodes from the root along `keys`, up to the first missing key."""
        if jsonc.skip_trivia(self.text, 0) == len(self.text):
            return []
        if self._parse_cache is None or self._parse_cache[0] != self.text:
            self._parse_cache = self.text, jsonc.parse_object(self.text, self.path)
        nodes = [self._parse_cache[1]]
        for key in keys:
            member = nodes[-1].get_member(key)
            if member is None:
                break
            nodes.append(member)
        return nodes

    def _find_entry(
        self, keys: Sequence[str], value: Any, append: bool
    ) -> tuple[JsonNode, JsonNode]:
        """Return the container and the node of the entry `value` at `keys`."""
        nodes = self._find_node_path(keys)
        if not append:
            return nodes[-2], nodes[-1]
        return nodes[-1], [node for node in nodes[-1].members if node.value == value][-1]

    def _get_indent(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _render_value(self, value: Any, indent: str) -> str:
        text = _serialize_value(value, self._indent_unit)
        return text.replace("\n", self._newline + indent)

    def _insert_member(
        self, parent: JsonNode, keys: Sequence[str], key: str | None, value: Any
    ) -> None:
        """Insert `value` as the last member of `parent`, under `key` unless that is None."""
        text, key_text = self.text, "" if key is None else f"{_serialize_value(key)}: "
        if not parent.members:
            outer_indent = self._get_indent(parent.member_start)
            inner_text = text[parent.start + 1 : parent.end - 1]
            self.undo_metadata.setdefault(
                _format_key_path(keys),
                inner_text.replace("\r\n", "\n") if inner_text.isspace() else "",
            )
            position = self._find_line_end(parent.start + 1)
            indent = outer_indent + self._indent_unit
            closing_indent = "" if "\n" in inner_text else self._newline + outer_indent
            member = (
                self._newline
                + indent
                + key_text
                + self._render_value(value, indent)
                + closing_indent
            )
            if closing_indent and inner_text.strip():  # a one-line container with only a comment
                member = " " + key_text + _serialize_value(value)
            self.text = text[:position] + member + text[position:]
            return
        last_member = parent.members[-1]
        if "\n" in text[parent.start : last_member.member_start]:
            indent = self._get_indent(last_member.member_start)
            member = self._newline + indent + key_text + self._render_value(value, indent)
        else:
            member = " " + key_text + _serialize_value(value)
        member_end = (
            last_member.end if last_member.comma_offset is None else last_member.comma_offset + 1
        )
        position = self._find_line_end(member_end) if member[0] != " " else member_end
        if last_member.comma_offset is None:
            self.text = (
                text[:member_end] + "," + text[member_end:position] + member + text[position:]
            )
        else:
            self.text = text[:position] + member + "," + text[position:]

    def _find_line_end(self, position: int) -> int:
        """Return the position after any trailing comment on the line at `position`."""
        match = _REST_OF_LINE_PATTERN.match(self.text, position)
        return match.end() if match else position

    def _delete_member(self, parent: JsonNode, node: JsonNode) -> None:
        """Delete `node` and its comma from `parent`, preserving comments."""
        text = self.text
        head = text[: node.member_start]
        if node.comma_offset is None:
            tail = text[node.end :]
        else:
            tail = text[node.end : node.comma_offset] + text[node.comma_offset + 1 :]
        previous_line = head.rstrip().rpartition("\n")[2]
        is_below_comment = any(comment[1] == "/" for comment in _extract_comments(previous_line))
        if not head.rstrip(" \t").endswith("\n"):
            head = head.removesuffix(" ")
        elif tail.lstrip(" \t")[:1] in ("\r", "\n") or not is_below_comment:
            # Otherwise what follows would end up inside the comment on the line above.
            head = head.rstrip(" \t")[:-1].removesuffix("\r")
        # Preserve comments that the user wrote inside the deleted entry.
        indent = self._newline + self._get_indent(node.member_start)
        comments = "".join(
            indent + comment for comment in _extract_comments(text[node.member_start : node.end])
        )
        if comments and not tail.startswith(("\r", "\n")):
            comments += indent
        comma_offset = (
            parent.members[-2].comma_offset
            if node.comma_offset is None and parent.members[1:]
            else None
        )
        if comma_offset is not None:
            head = head[:comma_offset] + head[comma_offset + 1 :]
        self.text = head + comments + tail


def _format_key_path(keys: Sequence[str]) -> str:
    return "".join(f"/{key}" for key in keys) or "/"


def _extract_comments(text: str) -> list[str]:
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/', text, re.DOTALL)
    return [token for token in tokens if token[0] == "/"]


def _serialize_value(value: Any, indent: str | None = None) -> str:
    """Serialize `value` as JSON. Non-ASCII characters are kept, but lone surrogates are escaped."""
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    return text.encode("utf-8", "backslashreplace").decode()
