"""Add entries to a TOML file, and remove them so that the original bytes are restored."""

import copy
import re
import tomllib
import zlib
from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.items import AoT

from aidokit_core.errors import AidokitError
from aidokit_core.merge.text import (
    detect_newline,
    encode_text,
    normalize_text,
    restore_line_endings,
)
from aidokit_watchdog.service import ABSENT

_UNTERMINATED_LINE_KEY = "/unended"
"""The `undo` key for the checksum of a last line that has no trailing newline."""


class TomlDocument:
    """The TOML counterpart of the watchdog's `JsonDocument`.

    `undo` maps each entry to the inserted and the replaced text. It is committed while the file may
    be git-ignored, so it must contain no user text. Every edit is re-parsed, and rejected if it
    changes anything other than its entry.
    """

    def __init__(self, text: str, path: str, undo: dict[str, Any]) -> None:
        self.text, self.path, self.undo_data = text, path, undo

    def get(self, keys: Sequence[str]) -> Any:
        """Return the value at the key path `keys`, or `ABSENT`."""
        value: Any = self._parse_data()
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                return ABSENT
            value = value[key]
        return value

    def add(self, keys: Sequence[str], value: Any, append: bool) -> None:
        """Set `value` at `keys`, or append it to the list there if `append`."""
        old_text, expected_data = normalize_text(self.text), self._parse_data()
        if not self.undo_data and (unterminated_text := old_text.rpartition("\n")[2]):
            self.undo_data[_UNTERMINATED_LINE_KEY] = zlib.crc32(encode_text(unterminated_text))
        try:
            _insert_value(expected_data, keys, value, append)
        except AttributeError, TypeError:
            raise self._build_edit_error(keys, "add") from None
        fragment: dict[str, Any] = {}
        _insert_value(fragment, keys, value, append)
        separator = "" if not old_text else "\n" if old_text.endswith("\n") else "\n\n"
        if _try_parse_toml(old_text + separator + tomlkit.dumps(fragment)) == expected_data:
            inserted = separator + tomlkit.dumps(fragment)
            self.text += inserted.replace("\n", detect_newline(self.text))
            self.undo_data[_format_undo_key(keys, value, append)] = [inserted, ""]
            return
        # The table already exists, so the entry must be inserted into it.
        document = tomlkit.parse(old_text)
        _insert_value(document, keys, value, append)
        new_text = tomlkit.dumps(document)
        if _try_parse_toml(new_text) != expected_data:
            raise self._build_edit_error(keys, "add")
        self.text = restore_line_endings(self.text, new_text)
        inserted, replaced = _compute_text_difference(old_text, new_text)
        is_safe_to_store = not re.search(r"\w", replaced)
        self.undo_data[_format_undo_key(keys, value, append)] = (
            [inserted, replaced] if is_safe_to_store else ["", ""]
        )

    def replace(self, keys: Sequence[str], old: Any, new: Any, append: bool) -> None:
        """Replace the value `old` at `keys` with `new`."""
        self.remove(keys, old, append)
        self.add(keys, new, append)

    def remove(self, keys: Sequence[str], value: Any, append: bool) -> None:
        """Remove `value` at `keys`, and restore the original formatting from the undo data."""
        self._remove_entry(keys, value, append)
        if list(self.undo_data) == [_UNTERMINATED_LINE_KEY]:
            unterminated_text = self.text.rstrip("\r\n")
            last_line = normalize_text(unterminated_text).rpartition("\n")[2]
            # A lock from aidokit 0.1.0 stores the line instead of its checksum.
            if self.undo_data.pop(_UNTERMINATED_LINE_KEY) in (
                zlib.crc32(encode_text(last_line)),
                last_line,
            ):
                self.text = unterminated_text

    def _remove_entry(self, keys: Sequence[str], value: Any, append: bool) -> None:
        old_text, expected_data = normalize_text(self.text), self._parse_data()
        _delete_value(expected_data, keys, value, append)
        inserted, replaced = self.undo_data.pop(_format_undo_key(keys, value, append), ["", ""])
        starts = [match.start() for match in re.finditer(re.escape(inserted), old_text)]
        for start in reversed(starts if inserted else []):
            new_text = old_text[:start] + replaced + old_text[start + len(inserted) :]
            if _prune_empty_values(_try_parse_toml(new_text)) == _prune_empty_values(expected_data):
                self.text = restore_line_endings(self.text, new_text)
                return
        document = tomlkit.parse(old_text)
        _delete_value(document, keys, value, append)
        new_text = tomlkit.dumps(document)
        if _prune_empty_values(_try_parse_toml(new_text)) != _prune_empty_values(expected_data):
            raise self._build_edit_error(keys, "remove")
        # tomlkit deletes a table's comments together with the table, so append them again.
        comments = re.findall(
            r"""(?m)^(?:[^"'#\n]|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')*(#.*)""", old_text
        )
        dropped_comments = "".join(
            f"{comment}\n" for comment in comments if comment not in new_text
        )
        separator = "\n" if dropped_comments and new_text and not new_text.endswith("\n") else ""
        self.text = restore_line_endings(self.text, new_text + separator + dropped_comments)

    def _parse_data(self) -> dict[str, Any]:
        try:
            return tomllib.loads(normalize_text(self.text))
        except tomllib.TOMLDecodeError as error:
            line_match = re.search(r"line (\d+)", str(error))
            line = int(line_match[1]) if line_match else len(self.text.splitlines())
            hint = "Save it as UTF-8." if "\0" in self.text else "Correct it there, and try again."
            message = f"not valid TOML: {error}"
            raise AidokitError("CONFIG_INVALID", message, hint, path=self.path, line=line) from None

    def _build_edit_error(self, keys: Sequence[str], operation: str) -> AidokitError:
        message = f"cannot {operation} `{'.'.join(keys)}` without changing something else"
        hint = f"Write `{keys[0]}` as an ordinary [{keys[0]}] table, and try again."
        return AidokitError("CONFIG_INVALID", message, hint, path=self.path)


def _try_parse_toml(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _insert_value(table: Any, keys: Sequence[str], value: Any, append: bool) -> None:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    if append:
        table.setdefault(keys[-1], []).append(copy.deepcopy(value))
    else:
        table[keys[-1]] = copy.deepcopy(value)


def _delete_value(table: Any, keys: Sequence[str], value: Any, append: bool) -> None:
    for key in keys[:-1]:
        table = table[key]
    if append:
        table[keys[-1]].remove(value)
    # An emptied [[list]] would be written as `list = []`.
    if not append or (isinstance(table[keys[-1]], AoT) and not table[keys[-1]]):
        del table[keys[-1]]


def _prune_empty_values(value: Any) -> Any:
    """Return `value` without empty tables and lists, which removing a last entry may delete."""
    if not isinstance(value, dict):
        return value
    return {
        key: pruned
        for key, item in value.items()
        if (pruned := _prune_empty_values(item)) not in ({}, [])
    }


def _compute_text_difference(old_text: str, new_text: str) -> list[str]:
    """Return the inserted and the replaced substring that turn `old_text` into `new_text`."""
    prefix_length = _measure_common_prefix(old_text, new_text)
    suffix_length = _measure_common_prefix(
        old_text[prefix_length:][::-1], new_text[prefix_length:][::-1]
    )
    return [
        new_text[prefix_length : len(new_text) - suffix_length],
        old_text[prefix_length : len(old_text) - suffix_length],
    ]


def _measure_common_prefix(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _format_undo_key(keys: Sequence[str], value: Any, append: bool) -> str:
    return "/".join([*keys, repr(value)] if append else keys)
