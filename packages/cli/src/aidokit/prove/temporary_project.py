"""Copy a project's watchdog setup as it is on disk, excluding any executable user content."""

import json
import time
from pathlib import Path

from aidokit.prove import hook_settings
from aidokit_core.adapter.watchdog_files import WATCHDOG_DIRECTORY as WATCHDOG
from aidokit_core.contract import ConfigEntry
from aidokit_core.install import lock, project_config
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.lock import InstallLock, compute_digest
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.merge.config import parse_config
from aidokit_core.merge.text import encode_text, normalize_text
from aidokit_watchdog import service
from aidokit_watchdog.service import Workspace, globs, jsonc, policy

_GITIGNORE_TEXT = (
    "/.aido/run/\n/agent-artifacts/blockers/\n/agent-artifacts/monitoring/\n__pycache__/\n"
)


class TemporaryProject:
    """The files to copy. Every adapter's hooks are included, because one CLI may read another's."""

    def __init__(self, tree: OverlayTree, desired_state: DesiredState) -> None:
        self._tree = tree
        self.notes: list[str] = []
        self._files = {".gitignore": _GITIGNORE_TEXT, policy.POLICY_PATH: self._build_policy_text()}
        self._paused_until = service.read_snapshot(tree.root).state.paused_until
        if self._paused_until > time.time():
            self.notes.append("The watchdog is paused; `aidokit pause 0` resumes it.")

        ctx, server_ids = desired_state.ctx, {mcp.server.id for mcp in desired_state.ctx.mcps}
        records = {
            **InstallLock.load(tree).files,
            **InstallLock.load(tree, lock.LOCAL_LOCK_PATH).files,
        }
        for path in (
            lock.LOCK_PATH,
            project_config.CONFIG_PATH,
            *(p for p in records if p.startswith(WATCHDOG)),
        ):
            if tree.find_real_path(path) and (text := tree.read_text(path)) is not None:
                self._files[path] = text

        ctx = ctx.model_copy(update={"mcps": ()})
        emitted_files = [
            file
            for adapter in desired_state.adapters
            for file in (*adapter.emit_engine_config(ctx), *adapter.emit_watchdog(ctx))
            if file.path not in self._files and file.kind != "block"  # copied only if protected
        ]
        protected_patterns = [*a.manifest.protected_paths for a in desired_state.adapters]
        for path in sorted(
            {*(file.path for file in emitted_files), *self._find_matching_files(protected_patterns)}
        ):
            record = records.get(tree.find_real_path(path) or path)
            files = [file for file in emitted_files if file.path == path]
            entries = [*((record and record.entries) or ()), *(*f.entries for f in files)]
            entries = [entry for entry in entries if not server_ids & set(entry.keys[1:])]
            texts = [t for t in (record and record.text, *(f.content for f in files)) if t]
            digests = {record.sha256 if record else None, *map(compute_digest, texts)}
            self._add_file(path, entries, texts, digests)

    def _add_file(
        self, path: str, entries: list[ConfigEntry], texts: list[str], digests: set[str | None]
    ) -> None:
        """Add `path` unchanged if its digest is in `digests`, or else only its managed settings."""
        text = self._tree.read_text(path)
        if text is None:
            return
        if compute_digest(text) in digests:
            self._files[path] = text
        elif path.endswith(hook_settings.CONFIG_SUFFIXES):
            managed = (
                parse_config(texts[0], path) if texts else hook_settings.build_document(entries)
            )
            self._files[path] = hook_settings.filter_hook_settings(text, path, managed)
        elif texts:
            self.notes.append(f"{path} was edited and may run your own code, so it was left out.")

    def _find_matching_files(self, patterns: list[str]) -> list[str]:
        """Return the project files that match `patterns`, which can register or disable hooks."""
        root, matches = self._tree.root, []
        for pattern in patterns:
            if not pattern.startswith(("~", "/", "!", ".aido/")):
                prefix_path = root / globs.get_literal_prefix(pattern)
                files = (
                    prefix_path,
                    *(prefix_path.rglob("*") if prefix_path != root else root.iterdir()),
                )
                relative_paths = (
                    file.relative_to(root).as_posix() for file in files if file.is_file()
                )
                matches += [
                    path
                    for path in relative_paths
                    if globs.CASE_SENSITIVE.matches_pattern(pattern, path)
                ]
        return [path for path in matches if "/node_modules/" not in path]

    def _build_policy_text(self) -> str:
        """Return the policy as JSON without its commands.

        They must neither run nor replace the commands of the scenarios.
        """
        text = normalize_text(self._tree.read_text(policy.POLICY_PATH) or "{}")
        if policy.parse_policy(text).is_observe_mode:
            self.notes.append(f'{policy.POLICY_PATH} has "mode": "observe", which refuses nothing.')
        fields = jsonc.parse_object(text, policy.POLICY_PATH).value
        if fields.get("checkpoints") is False:
            self.notes.append(
                f'{policy.POLICY_PATH} has "checkpoints": false, so undo needs a task.'
            )
        retained_keys = ("mode", "thresholds", "paths", "checkpoints")
        return json.dumps({key: fields[key] for key in retained_keys if key in fields})

    def write_files(self, root: Path) -> None:
        """Write the files and the pause deadline under `root`."""
        for path, text in self._files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(encode_text(text))
        service.set_pause_deadline(Workspace(str(root)), self._paused_until)
