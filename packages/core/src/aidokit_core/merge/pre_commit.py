"""Edit the top-level `exclude` pattern of a pre-commit config as text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from aidokit_core.merge.text import detect_newline

CONFIG_FILE = ".pre-commit-config.yaml"
_LINE_START_PATTERN = r"(?m)(?:^|(?<=\A\ufeff))"
# Matches up to the start of the regular expression, in any quoting style, after its inline flags.
_EXCLUDE_KEY_PATTERN = re.compile(
    _LINE_START_PATTERN
    + r"""exclude:\s+(?:#.*\s+)*(?:&\S+\s+)?(?:[|>].*\s+|["'])?(?:\(\?[a-z]+\))?"""
)
_REPOS_KEY_PATTERN = re.compile(_LINE_START_PATTERN + "(?=repos:)")


def add_exclusion(text: str, pattern: str) -> str | None:
    """Return the config `text` with `pattern` added to its top-level `exclude`.

    Return None if `text` is invalid or the edit would change anything else. `pattern` must not need
    YAML quoting or escaping.
    """
    if match := _EXCLUDE_KEY_PATTERN.search(text):
        insertion = f"{pattern}|"
    elif match := _REPOS_KEY_PATTERN.search(text):
        insertion = f"exclude: {pattern}{detect_newline(text)}"
    else:
        return None
    edited_text = text[: match.end()] + insertion + text[match.end() :]
    try:
        old_config, new_config = yaml.safe_load(text), yaml.safe_load(edited_text)
        old_exclude, new_exclude = old_config.pop("exclude", None), new_config.pop("exclude")
        is_expected = (
            new_exclude == pattern
            if old_exclude is None
            else new_exclude.replace(insertion, "", 1) == old_exclude != new_exclude
        )
    except yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError:
        return None
    return edited_text if is_expected and old_config == new_config else None


@dataclass
class PreCommitDocument:
    """A `ConfigDocument` for pre-commit whose only key is `exclude`, the managed patterns."""

    text: str

    def get(self, keys: Sequence[str]) -> Any:
        return re.findall(r"\^\[\.\]aido/\(\S*?\)", self.text)

    def add(self, keys: Sequence[str], value: Any, append: bool) -> None:
        self.text = add_exclusion(self.text, value) or self.text

    def replace(self, keys: Sequence[str], old: Any, new: Any, append: bool) -> None:
        self.text = self.text.replace(old, new)

    def remove(self, keys: Sequence[str], value: Any, append: bool) -> None:
        escaped = re.escape(value)
        line_pattern = rf"""{_LINE_START_PATTERN}exclude: ["']?{escaped}["']?\r?\n"""
        self.text = re.sub(rf"{line_pattern}|{escaped}\||\|{escaped}", "", self.text, count=1)
