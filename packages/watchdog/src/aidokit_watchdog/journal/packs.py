"""Copy, repack and delete the objects of a store. A corrupt object does not affect the others."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.git_objects import add_alternate
from aidokit_watchdog.journal.object_store import ObjectStore
from aidokit_watchdog.journal.store_index import build_borrowing_env


def list_objects(store: ObjectStore, directory: str = "") -> set[str]:
    """Return the ids of the objects in the store at `directory`, by default `store`'s own.

    The result includes corrupt objects, and excludes those of alternates.
    """
    objects_directory = f"{directory or store.directory}/objects"
    object_ids = set()
    for parent, _, names in os.walk(objects_directory):
        prefix = os.path.basename(parent)
        for name in names:
            if len(prefix) == 2 and len(name) == 38:
                object_ids.add(prefix + name)
            elif prefix == "pack" and name.endswith(".idx"):
                with open(f"{parent}/{name}", "rb") as file:
                    index = file.read()
                output = store.repository.run_unchecked("show-index", stdin=index, env=store.env)[1]
                object_ids.update(line.split()[1] for line in output.decode().splitlines())
    return object_ids


def get_object_sizes(store: ObjectStore) -> dict[str, int]:
    """Return the size on disk of each readable object in `store`, by id."""
    stdin = "".join(f"{object_id}\n" for object_id in list_objects(store)).encode()
    arguments = ("cat-file", "--batch-check=%(objectname) %(objectsize:disk)")
    output = store.repository.run_unchecked(*arguments, stdin=stdin, env=store.env)[1]
    rows = (line.split() for line in output.decode().splitlines())
    return {object_id: int(size) for object_id, size in rows if size.isdigit()}


def list_head_objects(store: ObjectStore) -> set[str]:
    """Return the ids of the commit and the trees that `store` compares its index with."""
    commit_ids = store.repository.run_unchecked("rev-parse", "HEAD", "HEAD^{tree}", env=store.env)
    trees = store.repository.run_unchecked(
        "ls-tree", "-rd", "--full-tree", "HEAD", env=build_borrowing_env(store)
    )
    tree_ids = (line.split()[2] for line in trees[1].splitlines())
    return {object_id.decode() for object_id in (*commit_ids[1].split(), *tree_ids)}


def copy_objects(store: ObjectStore, source_directory: str, object_ids: set[str]) -> list[str]:
    """Copy `object_ids` from the store at `source_directory`. Return the ids of corrupt ones."""
    available_ids = object_ids & list_objects(store, source_directory)
    writer = _PackWriter(store, add_alternate(store.env, source_directory), "--window=0")
    writer.write_objects([(object_id, "") for object_id in sorted(available_ids)])
    return writer.corrupt_ids


def retain_objects(store: ObjectStore, path_by_id: Mapping[str, str]) -> list[str]:
    """Pack the objects in `path_by_id`, and delete all others. Return the ids of corrupt ones.

    Git uses the paths to select delta bases.
    """
    objects_directory = f"{store.directory}/objects"
    store.recover_packs()
    object_ids = list_objects(store)
    if store.recovered_objects and store.recovered_objects.directory:
        object_ids |= list_objects(store, store.recovered_objects.directory)
    writer = _PackWriter(store, store.env, "--window=10")
    writer.write_objects([(i, path_by_id[i]) for i in sorted(object_ids & {*path_by_id})])
    # Sorting deletes each index before its pack, so git never sees an index without its pack.
    for name in sorted(os.listdir(f"{objects_directory}/pack")):
        if os.path.splitext(name)[0] not in writer.pack_names:
            _remove_read_only_file(f"{objects_directory}/pack/{name}")
    for name in os.listdir(objects_directory):
        if len(name) == 2:
            remove_directory(f"{objects_directory}/{name}")
        elif name.endswith(".tmp"):  # from a killed hook
            _remove_read_only_file(f"{objects_directory}/{name}")
    return writer.corrupt_ids


def remove_directory(directory: str) -> None:
    """Delete `directory` recursively, with git's read-only files."""
    for parent, _, names in os.walk(directory):
        for name in names:
            _remove_read_only_file(f"{parent}/{name}")
    shutil.rmtree(directory)


def _remove_read_only_file(path: str) -> None:
    if os.name == "nt":
        os.chmod(path, 0o600)  # Windows deletes no read-only file
    os.remove(path)


class _PackWriter:
    """A writer of packs into `store`, from the objects that git finds with `env`."""

    def __init__(self, store: ObjectStore, env: Mapping[str, str], window_option: str) -> None:
        self._git, self._env, self._window_option = store.repository, env, window_option
        self._directory = f"{store.directory}/objects/pack"
        self.pack_names: set[str] = set()
        self.corrupt_ids: list[str] = []
        os.makedirs(self._directory, exist_ok=True)

    def write_objects(self, objects: list[tuple[str, str]]) -> None:
        """Pack `objects`, which are pairs of an id and a path. Bisect to isolate corrupt ones."""
        if not objects:
            return
        stdin = "".join(f"{object_id} {path!a}\n" for object_id, path in objects).encode()
        arguments = ("-c", "core.bigFileThreshold=16m", "pack-objects", "-q", self._window_option)
        try:
            output = self._git.run_checked(
                *arguments, f"{self._directory}/pack", stdin=stdin, env=self._env
            )
        except AidokitError:
            if len(objects) > 1:
                self.write_objects(objects[: len(objects) // 2])
                self.write_objects(objects[len(objects) // 2 :])
            elif self._git.run_unchecked("cat-file", "-p", objects[0][0], env=self._env)[0]:
                self.corrupt_ids.append(objects[0][0])
            else:
                raise  # the object is readable, so the failure is in writing, as on a full disk
        else:
            self.pack_names.update(f"pack-{pack_id}" for pack_id in output.decode().split())
