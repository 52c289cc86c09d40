"""Add and remove `{ ignores: ['FILE'] },` lines in an ESLint JavaScript config."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

CONFIG_FILES = tuple(
    f"eslint.config.{suffix}" for suffix in ("js", "mjs", "cjs", "ts", "mts", "cts")
)
_IGNORES_LINE_PATTERN = re.compile(
    r"""^[ \t]*\{ ?ignores: \[(['"])([^'"]+)\1\] ?\},\r?\n""", re.MULTILINE
)
_EXPORT_PATTERN = r"^(?:export default|module\.exports =)"
_LIST_START_PATTERN = (
    r" (?:\[|(?:defineConfig|[\w.]*config)\(\s*?\[?)[ \t]*(\r?\n)(?=\s*?([ \t]*)\S)"
)


def find_list_start(text: str) -> re.Match[str] | None:
    """Match the line of `text` that opens the exported config array, if its form is recognized."""
    export_match = re.search(rf"{_EXPORT_PATTERN} (\w+);?\s*$", text, re.MULTILINE)
    start_pattern = rf"^const {export_match[1]}\b[^=\n]*=" if export_match else _EXPORT_PATTERN
    return re.search(start_pattern + _LIST_START_PATTERN, text, re.MULTILINE)


@dataclass
class EslintDocument:
    """A `ConfigDocument` for ESLint whose only key is `ignores`, the list of ignored files."""

    text: str

    def get(self, keys: Sequence[str]) -> Any:
        return [match[2] for match in _IGNORES_LINE_PATTERN.finditer(self.text)]

    def add(self, keys: Sequence[str], value: Any, append: bool) -> None:
        if list_start := find_list_start(self.text):
            quote = max("'\"", key=self.text.count)
            line = f"{list_start[2]}{{ ignores: [{quote}{value}{quote}] }},{list_start[1]}"
            self.text = self.text[: list_start.end()] + line + self.text[list_start.end() :]

    def replace(self, keys: Sequence[str], old: Any, new: Any, append: bool) -> None:
        self.remove(keys, old, append)
        self.add(keys, new, append)

    def remove(self, keys: Sequence[str], value: Any, append: bool) -> None:
        self.text = _IGNORES_LINE_PATTERN.sub(
            lambda match: "" if match[2] == value else match[0], self.text
        )
