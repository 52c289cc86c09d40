"""Recover the objects of a pack that git rejects, because it or its index is truncated."""

from __future__ import annotations

import os

from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.system.git import Git

_CHECKSUM_BYTES = 20


class RecoveredObjects:
    """The intact objects of the damaged packs in the store that `env` selects for `git`.

    They are in the temporary `directory`, which is deleted with this object, and is "" if no pack
    is damaged. The store may be read-only, so only the next repacking moves them back into it.
    """

    def __init__(self, git: Git, env: dict[str, str]) -> None:
        self.directory = ""
        if pack_paths := _find_damaged_packs(f"{env['GIT_OBJECT_DIRECTORY']}/pack"):
            import shutil
            import tempfile
            import weakref

            self.directory = tempfile.mkdtemp(prefix="aidokit-objects-")
            weakref.finalize(self, shutil.rmtree, self.directory, ignore_errors=True)
            os.mkdir(f"{self.directory}/objects")
        env = {**env, "GIT_OBJECT_DIRECTORY": f"{self.directory}/objects"}
        for path in pack_paths:
            content = filesystem.read_bytes(path) or b""
            git.run_unchecked("unpack-objects", "-q", "-r", stdin=content, env=env)


def _find_damaged_packs(directory: str) -> list[str]:
    """Return the packs in `directory` that do not end with the checksum in their index."""
    names = os.listdir(directory) if os.path.isdir(directory) else []
    stems = [f"{directory}/{name[:-5]}" for name in names if name.endswith(".pack")]
    return [
        f"{stem}.pack"
        for stem in stems
        if _read_checksum(f"{stem}.pack", 1) != _read_checksum(f"{stem}.idx", 2)
    ]


def _read_checksum(path: str, position_from_end: int) -> bytes:
    """Return the last checksum of the file `path`, or an earlier one. Return b"" on failure."""
    try:
        with open(path, "rb") as file:
            file.seek(-position_from_end * _CHECKSUM_BYTES, os.SEEK_END)
            return file.read(_CHECKSUM_BYTES)
    except OSError:
        return b""
