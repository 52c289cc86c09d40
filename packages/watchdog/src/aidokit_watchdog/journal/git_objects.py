"""Hash, read and write git objects, and verify each against its id."""

from __future__ import annotations

import os
import sys
import zlib

from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, BinaryIO

    from aidokit_watchdog.system.git import Git

_CHUNK_BYTES = 1 << 20


def compute_object_id(kind: bytes, content: bytes) -> str:
    """Return the id that git gives an object of type `kind` with `content`."""
    digest = _import_sha1_module(len(content)).sha1(b"%b %d\0" % (kind, len(content)))
    digest.update(content)
    return str(digest.hexdigest())


def get_loose_path(directory: str, object_id: str) -> str:
    """Return the path of the loose object `object_id` in the repository `directory`."""
    return f"{directory}/objects/{object_id[:2]}/{object_id[2:]}"


def add_alternate(env: Mapping[str, str], git_directory: str) -> dict[str, str]:
    """Return a copy of `env` in which git also reads the objects of `git_directory`."""
    variable = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
    escaped_path = f"{git_directory}/objects".replace("\\", "\\\\").replace('"', '\\"')
    alternates = filter(None, (env.get(variable), f'"{escaped_path}"'))
    return {**env, variable: os.pathsep.join(alternates)}


def read_loose_object(directory: str, object_id: str) -> bytes | None:
    """Return the content of the loose object `object_id`, or None if it is missing or damaged."""
    try:
        compressed = filesystem.read_bytes(get_loose_path(directory, object_id)) or b""
        header, _, content = zlib.decompress(compressed).partition(b"\0")
    except (OSError, zlib.error):
        return None
    return content if compute_object_id(header.partition(b" ")[0], content) == object_id else None


def read_loose_size(directory: str, object_id: str) -> int | None:
    """Return the size in the header of the loose object `object_id`, or None if it has none."""
    try:
        with open(get_loose_path(directory, object_id), "rb") as file:
            header = zlib.decompressobj().decompress(file.read(1024), 32)
        return int(header.partition(b"\0")[0].partition(b" ")[2])
    except (OSError, ValueError, zlib.error):
        return None


def remove_damaged_objects(directory: str) -> None:
    """Delete the damaged loose objects of `directory`. Git never overwrites an existing object."""
    for prefix in os.listdir(f"{directory}/objects"):
        for suffix in os.listdir(f"{directory}/objects/{prefix}") if len(prefix) == 2 else ():
            if read_loose_object(directory, prefix + suffix) is None:
                filesystem.remove_file(get_loose_path(directory, prefix + suffix))


def stream_blob(file: BinaryIO, size: int, output: BinaryIO | None = None) -> str | None:
    """Return the blob id of the first `size` bytes of `file`, or None if it has fewer.

    With `output`, also write them to it as a loose object. Memory use is constant.
    """
    chunk, remaining_bytes = b"blob %d\0" % size, size
    digest, compressor = _import_sha1_module(size).sha1(), zlib.compressobj(1)
    while chunk:
        digest.update(chunk)
        if output:
            output.write(compressor.compress(chunk))
        chunk = file.read(min(_CHUNK_BYTES, remaining_bytes))
        remaining_bytes -= len(chunk)
    if output:
        output.write(compressor.flush())
    return None if remaining_bytes else str(digest.hexdigest())


def read_blobs(git: Git, blob_ids: Iterable[str], env: Mapping[str, str]) -> dict[str, bytes]:
    """Return the content of each intact blob of `blob_ids`, in the repository that `env` selects.

    Git exits at a damaged object, so it is restarted with the ids that follow.
    """
    contents, pending_ids = {}, list(blob_ids)
    while pending_ids:
        stdin = "\n".join((*pending_ids, "")).encode()
        output = git.run_unchecked("cat-file", "--batch", stdin=stdin, env=env)[1]
        position, remaining_ids = 0, iter(pending_ids)
        for blob_id in remaining_ids:
            start = output.find(b"\n", position) + 1
            size, position = output[position:start].rpartition(b" ")[2].strip(), start
            if size == b"missing":
                continue
            content = output[start : start + int(size)] if size.isdigit() else None
            if content is None or compute_object_id(b"blob", content) != blob_id:
                break
            contents[blob_id], position = content, start + len(content) + 1
        pending_ids = list(remaining_ids)
    return contents


def read_object_sizes(git: Git, object_ids: list[str], env: Mapping[str, str]) -> list[int]:
    """Return the size of each of `object_ids` in order, or -1 for one that is missing."""
    if not object_ids:
        return []
    stdin = "\n".join((*object_ids, "")).encode()
    arguments = ("cat-file", "--buffer", "--batch-check=%(objectsize)")
    lines = git.run_unchecked(*arguments, stdin=stdin, env=env)[1].splitlines()
    sizes = [int(line) if line.isdigit() else -1 for line in lines]
    return sizes + [-1] * (len(object_ids) - len(sizes))


def _import_sha1_module(size: int) -> Any:
    """Return the fastest SHA-1 module for `size` bytes.

    `hashlib` hashes faster, but importing it takes longer than hashing a small file.
    """
    if size < 500_000 and "hashlib" not in sys.modules:
        try:
            module = __import__("_sha1")
            module.sha1(b"").hexdigest()
            return module
        except Exception:
            pass  # the module is private, so any Python may change it
    return __import__("hashlib")
