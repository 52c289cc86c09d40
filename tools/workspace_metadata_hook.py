"""Hatch metadata hook: the root project depends on every project under packages/."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class WorkspaceMetadataHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        projects = {
            path.parent: tomllib.loads(path.read_text("utf-8"))["project"]
            for path in sorted(Path(self.root).glob("packages/*/pyproject.toml"))
        }
        metadata["dependencies"] = [
            f"{project['name']} @ {directory.as_uri()}" for directory, project in projects.items()
        ]
        # The application's other extras name adapters, which are all installed here anyway.
        extras = projects[Path(self.root, "packages", "cli")]["optional-dependencies"]
        metadata["optional-dependencies"] = {"verify": extras["verify"]}
