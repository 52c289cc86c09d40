"""Identify the recorded edits of secrets files, whose content must not be displayed."""

from __future__ import annotations

from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.object_store import ObjectStore, compute_blob_id
from aidokit_watchdog.rules.secrets import files
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import secret_files
from aidokit_watchdog.system.filesystem import decode_utf8


def drop_secret_edits(
    snapshot: Snapshot, store: ObjectStore, edits: dict[str, FileEdit]
) -> dict[str, FileEdit]:
    """Return `edits` without private files, secrets files, and renames of secrets files.

    A tracked secrets file is dropped too, because its uncommitted content may be a real secret.
    """
    secret_paths = {path for path in edits if _is_secret_edit(snapshot, store, path, edits[path])}
    old_versions = filter(None, (edits[path].before for path in secret_paths))
    secret_blob_ids = {version.blob_id for version in old_versions} - {compute_blob_id(b"")}
    return {
        path: edit
        for path, edit in edits.items()
        if not (edit.is_private or path in secret_paths)
        and not (edit.after and edit.after.blob_id in secret_blob_ids)
    }


def _is_secret_edit(snapshot: Snapshot, store: ObjectStore, path: str, edit: FileEdit) -> bool:
    patterns = snapshot.settings.policy.secret_patterns
    if patterns and snapshot.workspace.git.matcher.matches_patterns(patterns, path):
        return True
    if not files.has_secret_keyword(path):
        return False
    absolute_path = store.get_absolute_path(path)
    if secret_files.may_contain_key(absolute_path):
        contents = (store.read_content(version) or b"" for version in (edit.before, edit.after))
        if any(
            secret_files.is_key_text(absolute_path, decode_utf8(content)) for content in contents
        ):
            return True
    return secret_files.has_secret_name(absolute_path)
