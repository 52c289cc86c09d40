"""Make every Python process import the project from the copy, and detect one that did not."""

from __future__ import annotations

from aidokit_watchdog.system import filesystem

# It runs on the project's interpreter, after `site` has processed the editable installs.
_SITE_CUSTOMIZE = r"""
import atexit
import importlib.machinery
import importlib.util
import os
import sys

SOURCE, DESTINATION = map(os.path.normpath, %a)
DIRECTORY = os.path.dirname(__file__)
PREFIX = os.path.join(os.path.realpath(sys.base_prefix), "")


def map_path(path):
    real_path = os.path.join(os.path.realpath(path), "")
    is_library = real_path.startswith(PREFIX) and not SOURCE.startswith(PREFIX[:-1])
    if is_library or "site-packages" in real_path or not real_path.startswith(SOURCE + os.sep):
        return path
    return DESTINATION + real_path[len(SOURCE) : -1]


def list_site_entries():
    directories = [p for p in sys.path if str(p).endswith("-packages") and os.path.isdir(p)]
    return [(directory, entry) for directory in directories for entry in os.scandir(directory)]


def redirect_finder(finder):
    find_original_spec = finder.find_spec

    def find_spec(name, *arguments, **options):
        spec = find_original_spec(name, *arguments, **options)
        if not (spec and spec.has_location) or map_path(spec.origin) == spec.origin:
            return spec
        path = map_path(spec.origin)
        return importlib.util.spec_from_file_location(name, path) if os.path.exists(path) else None

    finder.find_spec = find_spec


def redirect_imports():
    sys.path[:] = [map_path(path) for path in sys.path if path != DIRECTORY]
    for directory, entry in list_site_entries():
        is_original = not directory.startswith(os.path.dirname(DIRECTORY))
        if is_original and entry.is_symlink() and map_path(entry.path) != entry.path:
            sys.path.insert(sys.path.index(directory), os.path.dirname(map_path(entry.path)))
    for finder in sys.meta_path:
        if "editable" in getattr(finder, "__module__", "").lower():
            redirect_finder(finder)
            namespaces = getattr(sys.modules.get(finder.__module__), "NAMESPACES", {})
            namespaces.update({name: list(map(map_path, namespaces[name])) for name in namespaces})


def read_text(path):
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def list_installed_files():
    # The files that `pip install .` copied from the work tree.
    for directory, entry in list_site_entries():
        origin = entry.name.endswith(".dist-info") and read_text(entry.path + "/direct_url.json")
        if origin and "dir_info" in origin and '"editable":true' not in origin.replace(" ", ""):
            from urllib.parse import unquote

            url = unquote(origin).replace('"', "/")
            if "/" + SOURCE.replace(os.sep, "/").lstrip("/") + "/" in url:
                for line in read_text(entry.path + "/RECORD").splitlines():
                    yield os.path.normpath(os.path.join(directory, line.partition(",")[0]))


def report_original_imports():
    try:
        installed_files = set(list_installed_files())
        for module in list(sys.modules.values()):
            # An attribute access would load a lazy module.
            is_loaded = type(module) is type(sys)
            path = str(vars(module).get("__file__")) if is_loaded else ""
            if path in installed_files or (path.startswith(SOURCE) and map_path(path) != path):
                with open(os.path.join(DIRECTORY, %a), "wb") as file:
                    file.write(os.fsencode(path))
                return
    except Exception:
        pass  # tests may have replaced any of these functions


redirect_imports()
atexit.register(report_original_imports)
shadowed_spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
if shadowed_spec:
    shadowed_spec.loader.exec_module(importlib.util.module_from_spec(shadowed_spec))
"""
_REPORT_NAME = "original-import"


def write_startup_module(directory: str, checkout_root: str, copy_root: str) -> None:
    """Write the module that redirects imports to `copy_root`, if PYTHONPATH has `directory`."""
    source = _SITE_CUSTOMIZE % ((checkout_root, copy_root), _REPORT_NAME)
    filesystem.write_atomically(f"{directory}/sitecustomize.py", source)


def find_original_import(directory: str) -> str | None:
    """Return a file of the work tree's code that the module in `directory` saw imported."""
    return filesystem.read_text(f"{directory}/{_REPORT_NAME}")
