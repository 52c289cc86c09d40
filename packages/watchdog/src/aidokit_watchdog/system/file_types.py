"""Classify files and directories by name: regenerable output, data files and databases.

Stack packs list the directories of their own tools, and the policy's `paths.generated` a project's.
"""

from __future__ import annotations

DATABASE_SUFFIXES = (
    ".db",
    ".db3",
    ".sqlite",
    ".sqlite3",
    ".duckdb",
    ".rdb",
    ".mdb",
    ".ibd",
    "pg_version",
)
SIDECAR_SUFFIXES = ("-wal", "-shm", "-journal", ".wal")
TEMPORARY_SUFFIXES = (".log", ".pid", ".sock", ".tmp", ".pyc", ".ds_store")
_DATA_FILE_SUFFIXES = (*DATABASE_SUFFIXES, ".env", ".tfstate", "master.key")
_GENERATED_SUFFIXES = """.o .obj .a .so .dylib .dll .exe .class .jar .war .pyd .pyo .whl .egg .tgz
    .map .tsbuildinfo .min.js .min.css .d.ts .out .test .prof .lcov .lock -lock.json -lock.yaml .swp
    .orig .rej .bak .cache .coverage coverage.xml junit.xml .eslintcache"""
_REGENERABLE_SUFFIXES = (*TEMPORARY_SUFFIXES, *_GENERATED_SUFFIXES.split())
_OUTPUT_DIRECTORIES = """build .build _build dist target out coverage tmp .tmp temp cache caches
    deps node_modules site-packages __pycache__ .venv venv .terraform deriveddata pods"""
"""Generic names, the dependencies that any project may have, and tools without a stack pack."""
_OUTPUT_DIRECTORIES_IF_IGNORED = (
    "vendor bin site _site log logs gen generated test-results .dart_tool"
)
_OUTPUT_DIRECTORY_SUFFIXES = ("_cache", "-cache", ".cache", ".egg-info")


class RegenerableDirectories:
    """The default names of dependency, cache and output directories, and the `pack_names`.

    `pack_names` has lists of lowercase names under the keys `always` and `ifIgnored`.
    """

    def __init__(self, pack_names: dict[str, list[str]]) -> None:
        self.pack_names = pack_names
        self._names = {*_OUTPUT_DIRECTORIES.split(), *pack_names.get("always", ())}
        self._names_if_ignored = {
            *_OUTPUT_DIRECTORIES_IF_IGNORED.split(),
            *pack_names.get("ifIgnored", ()),
        }

    def matches_name(self, directory_name: str) -> bool:
        """Return whether a tool recreates any directory named `directory_name`."""
        name = directory_name.lower()
        return name in self._names or name.endswith(_OUTPUT_DIRECTORY_SUFFIXES)

    def matches_ignored_name(self, directory_name: str) -> bool:
        """Return whether a tool recreates a git-ignored directory named `directory_name`."""
        return directory_name.lower() in self._names_if_ignored or self.matches_name(directory_name)


def is_regenerable_file(path: str) -> bool:
    """Return whether a tool recreates a git-ignored file named like `path`."""
    return path.lower().endswith(_REGENERABLE_SUFFIXES) and not has_data_file_name(path)


def has_data_file_name(path: str) -> bool:
    """Return whether `path` is named like a database, environment, state or key file."""
    file_name = path.rpartition("/")[2].lower()
    return file_name.startswith((".env", ".dev.vars")) or file_name.endswith(_DATA_FILE_SUFFIXES)


def get_database_path(path: str) -> str | None:
    """Return `path` if it is a database, its database if it is a sidecar, or else None."""
    if not path.lower().endswith(DATABASE_SUFFIXES + SIDECAR_SUFFIXES):
        return None
    for suffix in SIDECAR_SUFFIXES:
        base_path = path.removesuffix(suffix)
        is_distinctive = suffix in ("-wal", "-shm") and base_path != path
        if is_distinctive or base_path.lower().endswith(DATABASE_SUFFIXES):
            return base_path
    return None


def list_database_files(database_path: str) -> list[str]:
    """Return `database_path` and the paths of its possible sidecars."""
    return [database_path + suffix for suffix in ("", *SIDECAR_SUFFIXES)]
