"""Fingerprint the code, so that any clone can check whether a task's evidence is still valid.

The journal is unsuitable: it is local to one machine, and its blobs depend on line endings.
"""

from __future__ import annotations

import hashlib
import os

from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import paths


def compute_code_fingerprint(snapshot: Snapshot) -> str:
    """Return a SHA-256 of the code files as git would commit them now, without docs and reports."""
    git, root, blob_ids = snapshot.workspace.git, snapshot.workspace.root, {}
    for record in git.run_null_separated("ls-files", "-z", "--stage"):
        metadata, _, git_path = record.partition("\t")
        blob_ids[git_path] = metadata.split()[1]
    regular_files = []
    for git_path, status in git.get_status().items():
        path = f"{root}/{git_path}"
        if status == "D" and paths.canonicalize_case(path) != path:  # a case-only rename
            blob_ids.pop(git_path, None)
        elif os.path.islink(path):
            target = os.readlink(os.fsencode(path))
            blob_ids[git_path] = (
                git.run_checked("hash-object", "--stdin", stdin=target).decode().strip()
            )
        elif os.path.isfile(path):
            blob_ids[git_path] = "unreadable"
            regular_files += [git_path] if os.access(path, os.R_OK) else []
        elif not os.path.isdir(path):
            blob_ids.pop(git_path, None)
    stdin = b"".join(_quote_path(f"{root}/{git_path}") for git_path in regular_files)
    blob_ids.update(
        zip(
            regular_files,
            git.run_checked("hash-object", "--stdin-paths", stdin=stdin).decode().split(),
        )
    )
    manifest = "".join(
        f"{git_path}\0{blob_ids[git_path]}\0"
        for git_path in sorted(filter(snapshot.settings.is_code, blob_ids))
    )
    return "sha256:" + hashlib.sha256(os.fsencode(manifest)).hexdigest()


def _quote_path(path: str) -> bytes:
    """Return `path` as a quoted line for `git hash-object --stdin-paths`.

    Escaping is needed because a name may contain a line terminator, as `Icon\\r` does.
    """
    return b'"%b"\n' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
