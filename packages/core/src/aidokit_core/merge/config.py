"""Read and edit the JSON and TOML settings files of agent CLIs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from aidokit_core.merge import eslint, pre_commit
from aidokit_core.merge.text import decode_text
from aidokit_watchdog.service import ABSENT, JsonDocument, filesystem
lazy from aidokit_core.merge.toml import TomlDocument


class ConfigDocument(Protocol):
    """A configuration file's text, with edit operations that preserve its formatting."""

    text: str

    def get(self, keys: Sequence[str]) -> Any: ...
    def add(self, keys: Sequence[str], value: Any, append: bool) -> None: ...
    def replace(self, keys: Sequence[str], old: Any, new: Any, append: bool) -> None: ...
    def remove(self, keys: Sequence[str], value: Any, append: bool) -> None: ...


def open_document(text: str, path: str, undo: dict[str, Any]) -> ConfigDocument:
    """Return a format-preserving editor for the JSON or TOML `text`, selected by `path`.

    Edits record in `undo` the data that a later `remove` needs to restore the text exactly.
    """
    if path.endswith(".toml"):
        return TomlDocument(text, path, undo)
    if path == pre_commit.CONFIG_FILE:
        return pre_commit.PreCommitDocument(text)
    return (
        eslint.EslintDocument(text)
        if path in eslint.CONFIG_FILES
        else JsonDocument(text, path, undo)
    )


def read_config(path: Path) -> dict[str, Any]:
    """Parse the config file `path`, allowing comments; return an empty dict if it is missing.

    Raise `AidokitError` if the file is malformed.
    """
    return parse_config(decode_text(path.read_bytes()), str(path)) if path.is_file() else {}


def parse_config(text: str, path: str) -> dict[str, Any]:
    """Parse the JSON or TOML `text`; the suffix of `path` selects the format."""
    data = open_document(text, path, {}).get(())
    return {} if data is ABSENT else dict(data)


def iter_strings(value: Any) -> Iterator[str]:
    """Yield every string in `value` recursively, excluding dictionary keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(item)


def write_config(path: Path, text: str) -> None:
    """Write `text` atomically to `path`, a config file in the user's home directory.

    A new file is created with owner-only permissions, since it may contain API keys. A symlink,
    such as one into a dotfiles repository, is followed.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    filesystem.write_atomically(str(path.resolve()), text)
