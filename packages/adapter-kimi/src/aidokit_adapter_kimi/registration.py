"""Edit aidokit's hooks in Kimi Code's config, and its project list in Kimi's home directory."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aidokit_adapter_kimi import hooks
from aidokit_adapter_kimi.user_hook import PROJECT_LIST_FILE_NAME
from aidokit_core.adapter import open_document, read_config, write_config
from aidokit_core.errors import AidokitError
from aidokit_watchdog.user_level import is_listed

CONFIG_FILE_NAME = "config.toml"
FileEdits = dict[Path, str | None]
"""The new text of each file by path, or None to delete the file."""


class HookRegistration:
    """The hook entries and the list of enabled projects in one Kimi Code home directory."""

    def __init__(self, home: Path) -> None:
        self.config_path = home / CONFIG_FILE_NAME
        self.project_list_path = home / PROJECT_LIST_FILE_NAME
        self._project_list_data = read_config(self.project_list_path)
        self.project_paths: list[str] = self._project_list_data.get("projects", [])
        if not isinstance(self.project_paths, list) or not all(
            isinstance(p, str) for p in self.project_paths
        ):
            message, hint = "`projects` must be a list of paths", "Correct it, or delete the file."
            raise AidokitError("CONFIG_INVALID", message, hint, path=str(self.project_list_path))

    def read_hooks(self) -> list[Any]:
        """Return every hook in the config, including those that the user wrote."""
        entries = read_config(self.config_path).get("hooks", [])
        if not isinstance(entries, list):
            message, hint = "`hooks` must be a list", "Write each hook as a [[hooks]] table."
            raise AidokitError("CONFIG_INVALID", message, hint, path=str(self.config_path))
        return entries

    def has_project(self, root: Path) -> bool:
        """Return whether the project list includes `root`."""
        return is_listed(str(root), self.project_paths)

    def plan_enable(self, root: Path) -> FileEdits:
        """Return the edits that add `root` to the project list and register the hooks."""
        project = root.resolve().as_posix()
        return self._plan_edits(list(dict.fromkeys([*self.project_paths, project])))

    def plan_disable(self, root: Path) -> FileEdits:
        """Return the edits that remove `root` from the project list."""
        return self._plan_edits([p for p in self.project_paths if not is_listed(str(root), [p])])

    def plan_disable_all(self) -> FileEdits:
        """Return the edits that remove the project list and the hooks."""
        return self._plan_edits([])

    def _plan_edits(self, projects: Sequence[str]) -> FileEdits:
        """Return the edits that set the project list to `projects`.

        The hooks remain registered while `projects` is not empty.
        """
        original_text = _read_optional_text(self.config_path)
        undo = dict(self._project_list_data.get("undo", {}))
        document = open_document(original_text or "", str(self.config_path), undo)
        current_hooks = [entry for entry in self.read_hooks() if hooks.is_managed_hook(entry)]
        desired_hooks = hooks.build_hook_entries() if projects else []
        if current_hooks != desired_hooks:
            for entry in reversed(current_hooks):
                document.remove(["hooks"], entry, True)
            for entry in desired_hooks:
                document.add(["hooks"], entry, True)
        is_created = self._project_list_data.get("createdConfig", original_text is None)
        record = {"projects": projects, "createdConfig": is_created, "undo": undo}
        edits: FileEdits = {
            self.config_path: document.text
            or (None if is_created or original_text is None else ""),
            self.project_list_path: json.dumps(record, indent=2) + "\n" if projects else None,
        }
        return {path: text for path, text in edits.items() if text != _read_optional_text(path)}


def apply_edits(edits: FileEdits) -> None:
    """Write or delete each file in `edits`."""
    for path, text in edits.items():
        if text is None:
            path.unlink()
        else:
            write_config(path, text)


def _read_optional_text(path: Path) -> str | None:
    return path.read_bytes().decode("utf-8", "surrogateescape") if path.is_file() else None
