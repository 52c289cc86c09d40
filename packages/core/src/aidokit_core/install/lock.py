"""Read and write `.aido/lock.json`, the record of managed files that sync and uninstall use.

A three-way merge needs each file's text as last emitted, which a shallow clone's history lacks.
`bases` therefore stores those texts as a deflated, base64-encoded JSON list, keyed by the skill,
role or verb name: the copies for several CLIs compress well together, and branches that change
different keys merge without conflict.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping
from typing import Any, Literal, Self

from packaging.version import Version
from pydantic import Field

from aidokit_core import __version__
from aidokit_core.contract import ConfigEntry, FileKind, Frozen
from aidokit_core.errors import AidokitError
from aidokit_core.install.config_loader import build_corrupt_file_error, load_json
from aidokit_core.install.overlay_tree import MAX_FILE_BYTES, OverlayTree
from aidokit_core.merge.text import encode_text, normalize_text
from aidokit_watchdog.service import INSTALL_LOCK_PATH, local_settings

LOCK_PATH = INSTALL_LOCK_PATH
LOCAL_LOCK_PATH = local_settings.LOCK_PATH


class LockRecord(Frozen):
    """The record of what aidokit last wrote at one path."""

    kind: FileKind = Field(alias="kind")
    owners: tuple[str, ...] = Field((), alias="owners")
    is_created: bool = Field(False, alias="created")
    """Whether aidokit created the file."""
    text: str | None = Field(None, alias="text")
    """The file or block as last emitted, which is the base of the next merge."""
    base: int | None = Field(None, alias="base")
    """In the stored form, the CRC-32 that identifies `text` or `entries` in `bases`."""
    sha256: str | None = Field(None, alias="sha256")
    """The content hash, stored instead of `text` for a file that is never merged."""
    newlines_before: str | None = Field(None, alias="lead")
    """The newlines that were inserted before a block."""
    entries: tuple[ConfigEntry, ...] | None = Field(None, alias="entries")
    undo: dict[str, Any] | None = Field(None, alias="undo")
    """The data needed to remove `entries` and restore the file's original formatting."""
    is_deleted: Literal[True] | None = Field(None, alias="deleted")
    """True if a sync found the file or block deleted and did not recreate it."""
    conflict_sha256: str | None = Field(None, alias="beside")
    """The hash of the emitted version that a conflict wrote to `FILE.aidokit-new`."""


class InstallLock(Frozen):
    """The contents of a lock file."""

    lock_version: int = Field(2, alias="lockVersion")
    aidokit_version: str = Field(__version__, alias="aidokitVersion")
    directories: tuple[str, ...] = Field((), alias="folders")
    """The directories that aidokit created, and removes once they are empty."""
    files: dict[str, LockRecord] = Field({}, alias="files")
    bases: dict[str, str] = Field({}, alias="bases")

    @classmethod
    def load(cls, tree: OverlayTree, path: str = LOCK_PATH) -> Self:
        """Load the lock at `path` in `tree`, or return an empty lock if the file is missing."""
        text = tree.read_text(tree.resolve_project_path(path))
        if text is None:
            return cls()
        _reject_newer_version(text)
        return cls.parse(text, path)

    @classmethod
    def parse(cls, text: str, path: str = LOCK_PATH) -> Self:
        """Parse the lock `text`, and decompress `bases` into the records.

        A record whose base text was dropped by a git merge is omitted.
        """
        stored_lock = load_json(cls, text, path)
        try:
            texts = {
                _compute_checksum(t): t
                for base in stored_lock.bases.values()
                for t in _decompress_texts(base)
            }
            files = {
                file_path: record
                if record.base is None
                else _attach_base_text(record, texts[record.base])
                for file_path, record in stored_lock.files.items()
                if record.base is None or record.base in texts
            }
        except ValueError, TypeError, AttributeError, zlib.error:
            raise build_corrupt_file_error("`bases` is corrupt", text, path) from None
        return stored_lock.model_copy(update={"files": files, "bases": {}})

    def save(self, tree: OverlayTree, path: str = LOCK_PATH) -> None:
        """Write the lock to `path` in `tree`, unless the stored lock is equivalent."""
        # Compared by content, since two builds of zlib may deflate the same text differently.
        if tree.read_text(path) is not None and self.load(tree, path).as_json() == self.as_json():
            return
        files, texts = {}, dict[str, list[str]]()
        for file_path, record in sorted(self.files.items()):
            fields = files[file_path] = record.as_json()
            # The personal lock stores its texts uncompressed, because the watchdog edits it.
            if path == LOCK_PATH and record.kind in ("file", "entries"):
                entries = json.dumps(fields.pop("entries", []))
                text = fields.pop("text", "") if record.kind == "file" else entries
                fields["base"] = _compute_checksum(text)
                base_key = file_path.removesuffix("/SKILL.md").rpartition("/")[2].partition(".")[0]
                texts.setdefault(base_key, []).append(text)
        bases = {base_key: _compress_texts(texts[base_key]) for base_key in sorted(texts)}
        version_fields = {"lockVersion": self.lock_version, "aidokitVersion": self.aidokit_version}
        header_json = json.dumps(
            {**version_fields, "folders": self.directories}, indent=2
        ).removesuffix("\n}")
        files_json, bases_json = _format_json_table(files), _format_json_table(bases)
        tree.write_file(
            path, f'{header_json},\n  "files": {files_json},\n  "bases": {bases_json}\n}}\n'
        )


def _attach_base_text(record: LockRecord, text: str) -> LockRecord:
    if record.kind == "file":
        return record.model_copy(update={"text": text, "base": None})
    entries = tuple(map(ConfigEntry.model_validate, json.loads(text)))
    return record.model_copy(update={"entries": entries, "base": None})


def _format_json_table(table: Mapping[str, object]) -> str:
    """Serialize `table` with each value on one line, separated from the next by two lines.

    This lets git merge changes to adjacent entries without conflict.
    """
    members = (f"    {json.dumps(key)}:\n      {json.dumps(value)}" for key, value in table.items())
    return "{\n" + ",\n\n".join(members) + "\n  }"


def _compute_checksum(text: str) -> int:
    """Return the CRC-32 of `text` as an integer, since spell checkers flag hexadecimal hashes."""
    return zlib.crc32(encode_text(text))


def _compress_texts(texts: list[str]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(sorted(set(texts))).encode())).decode()


def _decompress_texts(encoded_texts: str) -> list[str]:
    return list(
        json.loads(
            zlib.decompressobj().decompress(base64.b64decode(encoded_texts), 10 * MAX_FILE_BYTES)
        )
    )


def _reject_newer_version(text: str) -> None:
    """Raise if the lock `text` was written by a newer aidokit.

    Call it before validation, since a newer lock may have fields that this version rejects.
    """
    try:
        writer_version = Version(json.loads(normalize_text(text))["aidokitVersion"])
    except ValueError, KeyError, TypeError:
        return
    if writer_version > Version(__version__):
        message = f"this project was set up by aidokit {writer_version}, and this is {__version__}"
        hint = f"Upgrade aidokit: it needs aidokit-core {writer_version} or later."
        raise AidokitError("PREREQ_VERSION_TOO_LOW", message, hint)


def compute_digest(text: str) -> str:
    """Return the hexadecimal SHA-256 of `text`, ignoring a byte order mark and CRLF."""
    return hashlib.sha256(encode_text(normalize_text(text))).hexdigest()
