"""Link installed dependencies into the copy, so that the project's own packages resolve to it.

A dependency directory is recreated with one link per package. Caches, workspace links, editable
installs and scripts therefore belong to the copy, and writing them does not change the original.
"""

from __future__ import annotations

import glob
import json
import os
import shutil
import sys
from urllib.parse import unquote, urlsplit

from aidokit_watchdog.evidence.copying.listing import is_cache_directory
from aidokit_watchdog.evidence.copying.path_map import PathMap
from aidokit_watchdog.system import filesystem

_NODE_CONTAINERS = (".bin", ".pnpm", ".bun", ".store", ".deno", ".tmp")
_MAX_COPIED_BYTES = 200_000


class DependencyLinker:
    """Recreates dependency directories at the locations that `path_map` gives."""

    def __init__(self, path_map: PathMap) -> None:
        self._path_map = path_map
        self._python_packages: dict[str, str] = {}
        """The target of each link to a directory in site-packages."""

    def split_package_links(self) -> None:
        """Replace each link to a Python package by a directory with one link per file.

        An installer that removes or upgrades the package then cannot change the original. The
        installers of Node.js replace the link itself.
        """
        while self._python_packages:
            link, target = self._python_packages.popitem()
            if os.path.realpath(link) == os.path.realpath(target):
                os.remove(link)
                shutil.copytree(
                    target, link, copy_function=create_link, ignore_dangling_symlinks=True
                )

    def link_directory(self, source: str, destination: str) -> None:
        """Recreate the dependency directory `source` at `destination`."""
        if source.endswith("/node_modules") or os.path.isfile(f"{source}/pyvenv.cfg"):
            self._link_entries(source, destination)
        else:
            create_link(source, destination)  # a conda environment is not relocatable

    def _link_entries(self, source: str, destination: str) -> None:
        os.makedirs(destination, exist_ok=True)
        with os.scandir(source) as entries:
            for entry in entries:
                path, copy_path = f"{source}/{entry.name}", f"{destination}/{entry.name}"
                if entry.is_symlink() or _is_junction(entry):
                    self._copy_link(path, copy_path)
                elif not entry.is_dir():
                    self._add_file(path, copy_path)
                elif is_cache_directory(path):
                    continue
                elif self._is_container(path):
                    self._link_entries(path, copy_path)
                else:
                    create_link(path, copy_path)
                    if source.endswith("/site-packages"):
                        self._python_packages[copy_path] = path

    def _is_container(self, directory: str) -> bool:
        """Return whether `directory` holds packages, scripts or the project's own metadata."""
        parent, _, name = directory.rpartition("/")
        if parent.endswith("/node_modules"):
            return name.startswith("@") or name in _NODE_CONTAINERS
        if name.endswith(".dist-info"):
            return _is_editable_install(directory, self._path_map)
        return (
            name == "site-packages"
            or os.path.isdir(f"{directory}/site-packages")
            or os.path.isfile(f"{parent}/pyvenv.cfg")
        )

    def _copy_link(self, path: str, copy_path: str) -> None:
        directory = os.path.dirname(path)
        target = os.path.normpath(os.path.join(directory, os.readlink(path)))
        mapped_target = self._path_map.map_path(target)
        if mapped_target:
            create_link(mapped_target, copy_path, is_directory=os.path.isdir(target))
        else:
            create_link(target, copy_path)

    def _add_file(self, path: str, copy_path: str) -> None:
        """Copy a small file with its paths mapped, as for a shebang or a `.pth` file."""
        if os.path.getsize(path) > _MAX_COPIED_BYTES and not path.endswith(".exe"):
            create_link(path, copy_path)
            return
        shutil.copy(path, copy_path)
        if b"\0" not in (filesystem.read_bytes(path) or b""):
            self._path_map.map_file(copy_path)


def create_link(target: str, path: str, *, is_directory: bool = False) -> None:
    """Create the symlink `path`. Where Windows forbids that, create a junction or a copy."""
    is_directory = is_directory or (sys.platform == "win32" and os.path.isdir(target))
    try:
        os.symlink(target, path, is_directory)
    except OSError:
        if sys.platform != "win32":
            raise
        import _winapi

        target = os.path.join(os.path.dirname(path), target)
        if is_directory:
            os.makedirs(target, exist_ok=True)
            _winapi.CreateJunction(os.path.normpath(target), path)
        elif os.path.isfile(target):
            shutil.copy(target, path)


def _is_junction(entry: os.DirEntry[str]) -> bool:
    return sys.platform == "win32" and entry.stat(follow_symlinks=False).st_reparse_tag != 0


def list_active_environments() -> list[str]:
    """Return the resolved paths of the virtual environments that `os.environ` selects."""
    candidates = [os.environ.get(name, "") for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")]
    candidates += map(os.path.dirname, os.environ.get("PATH", "").split(os.pathsep))
    environments = (p for p in candidates if os.path.isabs(p) and os.path.isfile(f"{p}/pyvenv.cfg"))
    return list(dict.fromkeys(os.path.realpath(p).replace(os.sep, "/") for p in environments))


def has_editable_install(environment: str, path_map: PathMap) -> bool:
    """Return whether `environment` has an editable install of a directory in `path_map`."""
    return any(
        _is_editable_install(directory, path_map)
        for pattern in ("lib/*/site-packages", "Lib/site-packages")
        for directory in glob.glob(f"{glob.escape(environment)}/{pattern}/*.dist-info")
    )


def _is_editable_install(metadata_directory: str, path_map: PathMap) -> bool:
    try:
        origin = json.loads(filesystem.read_bytes(f"{metadata_directory}/direct_url.json") or b"")
        path = unquote(urlsplit(origin["url"]).path)
        is_editable = origin["dir_info"]["editable"]
    except (ValueError, LookupError, TypeError):
        return False
    return bool(is_editable and path_map.map_path(path.lstrip("/") if os.name == "nt" else path))
