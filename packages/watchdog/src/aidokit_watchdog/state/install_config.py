"""Parse `.aido/watchdog/setup.json`, the configuration that the installer writes."""

from __future__ import annotations

import os

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.system import paths
from aidokit_watchdog.system.file_types import RegenerableDirectories

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INSTALL_CONFIG_PATH = ".aido/watchdog/setup.json"
_parse_cache: dict[str, Any] = {}
"""The fields of the last text. A hook reads the file before it takes the lock, and again after."""


class InstallConfig:
    """The project's tier, dialects and path patterns, from the JSON `fields` of `setup.json`."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.version: str = fields.get("aidokitVersion", "")
        self.is_strict: bool = fields.get("tier") == "strict"
        self.uses_beads: bool = fields.get("beads", False)
        self.dialects: list[str] = fields.get("dialects", [])
        self.binaries: list[str] = fields.get("binaries", [])
        self.protected_patterns = _expand_variables(fields.get("protectedPaths", []))
        self.housekeeping_patterns = _expand_variables(fields.get("housekeepingPaths", []))
        self.lock_files: dict[str, list[str]] = fields.get("lockFiles", {})
        self.regenerable_directories = RegenerableDirectories(
            fields.get("regenerableDirectories", {})
        )
        self.test_languages: list[Any] = fields.get("testLanguages", [])
        self.test_runners: list[Any] = fields.get("testRunners", [])
        self.mcp_roles: dict[str, list[str]] = fields.get("mcpRoles", {})
        self.local_settings_entries: dict[str, list[dict[str, Any]]] = fields.get(
            "personalEntries", {}
        )

    @classmethod
    def parse(cls, text: str) -> InstallConfig:
        """Parse the JSON `text`. Raise CORRUPT_STATE if it is empty or invalid."""
        try:
            if text not in _parse_cache:
                _parse_cache.clear()
                _parse_cache[text] = fastjson.loads(text)
            return cls(_parse_cache[text])
        except (ValueError, AttributeError):
            message, hint = "missing or corrupt", "Run `aidokit sync --apply`."
            raise AidokitError("CORRUPT_STATE", message, hint, path=INSTALL_CONFIG_PATH) from None


def _expand_variables(patterns: list[str]) -> list[str]:
    """Expand a leading `$NAME/` in each of `patterns`, and drop those whose variable is unset.

    Such a variable lets the user relocate a CLI's configuration directory.
    """
    expanded = [pattern for pattern in patterns if not pattern.startswith("$")]
    for variable, _, suffix in (p[1:].partition("/") for p in patterns if p.startswith("$")):
        if os.environ.get(variable):
            path = f"{paths.resolve_path(os.environ[variable])}/{suffix}"
            home_relative_path = paths.get_relative_path(path, paths.get_home_directory())
            expanded.append(path if home_relative_path is None else f"~/{home_relative_path}")
    return expanded
