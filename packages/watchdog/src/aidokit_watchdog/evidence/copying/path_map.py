"""Translate paths in the work tree to the corresponding paths in its copy."""

from __future__ import annotations

import os
import re

from aidokit_watchdog.system import paths


class PathMap:
    """The location of the copy of each copied directory or file, by its resolved source path."""

    def __init__(self, destinations: dict[str, str]) -> None:
        self.destinations = destinations

    def map_path(self, path: str) -> str | None:
        """Return the copy of the absolute `path`, or None if no source contains it."""
        for candidate in (path, os.path.realpath(path)):
            normalized_path = paths.normalize_path(candidate, "")
            for source in self._list_sources():
                relative_path = paths.get_relative_path(normalized_path, source)
                if relative_path is not None:
                    return f"{self.destinations[source]}/{relative_path}".rstrip("/")
        return None

    def map_text(self, text: str) -> str:
        """Return `text` with each source path replaced by the path of its copy."""
        replacements = {
            source.replace("/", separator): self.destinations[source].replace("/", separator)
            for source in self._list_sources()
            for separator in ("/", os.sep)
        }
        alternatives = "|".join(map(re.escape, replacements))
        pattern = rf"(?<![\w.-])(?:{alternatives})(?![/\\]\.\.)(?=$|[/\\\s'\":;,?)])"
        return re.sub(pattern, lambda match: replacements[match[0]], text)

    def map_file(self, path: str) -> None:
        """Apply `map_text` to the content of the file `path`."""
        with open(path, "rb") as file:
            text = file.read().decode("utf-8", "surrogateescape")
        if (mapped_text := self.map_text(text)) != text:
            os.chmod(path, os.stat(path).st_mode | 0o200)
            with open(path, "wb") as file:
                file.write(mapped_text.encode("utf-8", "surrogateescape"))

    def _list_sources(self) -> list[str]:
        return sorted(self.destinations, key=len, reverse=True)
