"""Reduce a settings file to aidokit's entries and the hook toggles, dropping user commands."""

import json
from collections.abc import Iterable
from typing import Any

lazy import tomlkit

from aidokit_core.contract import ConfigEntry
from aidokit_core.errors import AidokitError
from aidokit_core.merge.config import iter_strings, parse_config
from aidokit_core.merge.text import normalize_text
from aidokit_watchdog.service import ABSENT

CONFIG_SUFFIXES = (".json", ".jsonc", ".toml")


def build_document(entries: Iterable[ConfigEntry]) -> dict[str, Any]:
    """Build the nested configuration document that consists of `entries`."""
    document: dict[str, Any] = {}
    for entry in entries:
        table = document
        for key in entry.keys[:-1]:
            table = table.setdefault(key, {})
        last_key = entry.keys[-1]
        table[last_key] = [*table.get(last_key, ()), entry.value] if entry.append else entry.value
    return document


def filter_hook_settings(text: str, path: str, managed: dict[str, Any]) -> str:
    """Return `text` with only the `managed` entries and the hook toggles.

    If `text` has a syntax error, so does the result.
    """
    try:
        actual = parse_config(text, path)
    except AidokitError, TypeError, ValueError:
        return "{ this file could not be parsed\n"
    filtered = _filter_managed_values(actual, managed, ())
    if path.endswith(".toml"):
        return tomlkit.dumps(filtered)
    try:
        json.loads(normalize_text(text))
    except ValueError:
        return f"// The file is not plain JSON.\n{json.dumps(filtered, indent=2)}\n"
    return ("\ufeff" if text.startswith("\ufeff") else "") + json.dumps(filtered, indent=2) + "\n"


def _filter_managed_values(actual: Any, managed: Any, keys: tuple[str, ...]) -> Any:
    """Return `actual`, the user's version of `managed`, without the user's own strings."""
    if isinstance(actual, dict):
        managed_members = managed if isinstance(managed, dict) else {}
        filtered = {
            k: _filter_managed_values(value, managed_members.get(k, ABSENT), (*keys, k))
            for k, value in actual.items()
        }
        filtered = {key: value for key, value in filtered.items() if value is not ABSENT}
        return filtered if filtered or not keys or managed is not ABSENT else ABSENT
    if isinstance(actual, list) and isinstance(managed, list) and actual != managed:
        pairs = ((item, _find_original_entry(item, managed)) for item in actual)
        return [
            _filter_managed_values(item, original, (*keys, "[]"))
            for item, original in pairs
            if original is not ABSENT
        ]
    is_inert = isinstance(actual, bool | int | float) or keys[-1] == "matcher"
    is_managed = managed is not ABSENT or "[]" in keys
    return (
        actual
        if actual == managed or (is_managed and is_inert) or _is_hook_toggle(keys, actual)
        else ABSENT
    )


def _find_original_entry(item: Any, managed: list[Any]) -> Any:
    """Return the entry of `managed` that corresponds to `item`, or `ABSENT`.

    An entry is identified by its longest string, such as a hook's command.
    """
    texts = set(iter_strings(item))
    matches = (
        o for o in managed if o == item or max(iter_strings(o), key=len, default=None) in texts
    )
    return next(matches, ABSENT)


def _is_hook_toggle(keys: tuple[str, ...], value: Any) -> bool:
    """Return whether `value` at `keys` may disable hooks.

    A nested `true` is excluded unless its key starts with "disable", because it may enable a
    plugin.
    """
    if len(keys) == 1 and isinstance(value, bool | int):
        return True
    if len(keys) > 2 or "hook" not in ".".join(keys).lower():
        return False
    is_true_or_names = value is True or (
        isinstance(value, list) and all(isinstance(v, str) for v in value)
    )
    return value is False or (is_true_or_names and keys[-1].lower().startswith("disable"))
