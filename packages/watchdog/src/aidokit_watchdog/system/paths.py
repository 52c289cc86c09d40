"""Normalize paths, and classify those outside the project.

`normalize_path` is purely lexical. `resolve_path` also queries the file system: it follows
symlinks, and converts each existing name to the case, Unicode form and long form on disk.
"""

from __future__ import annotations

import os
import sys
import time

from aidokit_watchdog.system import globs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_DEVICE_PREFIXES = (
    "/dev/null",
    "/dev/std",
    "/dev/tty",
    "/dev/fd/",
    "/dev/zero",
    "/dev/pts/",
    "/dev/tcp/",
)
_WINDOWS_PREFIXES = ("//?/", "//./", "/??/")
_TIMESTAMP_RESOLUTION_NANOSECONDS = 20_000_000
_listing_cache: dict[str, tuple[tuple[int, int], dict[str, list[str]]]] = {}
"""The inode, the mtime and the entries by case-folded name, for each listed directory."""


def normalize_path(path: str, cwd: str, path_module: ModuleType | None = None) -> str:
    """Return `path` resolved lexically against `cwd`, with forward slashes.

    `path_module` is `ntpath` or `posixpath`, and defaults to `os.path`.
    """
    path_module = path_module or os.path
    path = str(path_module.expanduser(path))
    if path_module.sep == "/":
        absolute_path: str = path_module.normpath(path_module.join(cwd, path))
        return absolute_path[1:] if absolute_path.startswith("//") else absolute_path
    if path.startswith(_DEVICE_PREFIXES):
        return path
    absolute_path = path_module.normpath(
        path_module.join(_normalize_drive(cwd), _normalize_drive(path))
    )
    drive, tail = map(str, path_module.splitdrive(absolute_path))
    if len(drive) == 2 and not tail.startswith("\\"):
        tail = (
            f"\\{tail}"  # `D:name` is relative to that drive's working directory, which is unknown.
        )
    # `name:stream` is a stream of the file `name`. Windows strips trailing dots and spaces.
    names = (name.partition(":")[0].rstrip(". ") or name for name in tail.split("\\"))
    return (drive.upper() if len(drive) == 2 else drive).replace("\\", "/") + "/".join(names)


def _normalize_drive(path: str) -> str:
    """Remove the device prefix from `path`, and convert Git Bash's `/c` to `C:/`."""
    if path[:1] == "/" and path[1:2].isalpha() and path[2:3] in ("", "/"):
        path = f"{path[1]}:/{path[3:]}"
    path = path.replace("\\", "/")
    if path.startswith(_WINDOWS_PREFIXES) and path[4:8].upper() == "UNC/":
        return f"//{path[8:]}"
    return path[4:] if path.startswith(_WINDOWS_PREFIXES) and path[5:6] == ":" else path


def is_absolute(path: str) -> bool:
    """Return whether `path` is absolute. A leading slash counts on Windows too."""
    return path[:1] == "/" or os.path.isabs(path)


def resolve_path(path: str, cwd: str = "", *, follow: bool = True) -> str:
    """Return the canonical absolute form of `path`, relative to `cwd`.

    Without `follow`, a final symlink is not resolved, as when it is deleted or moved.
    """
    # The working directory may have been deleted, so it is read only when needed.
    absolute_path = normalize_path(
        path, cwd or ("" if is_absolute(path) or path[:1] == "~" else os.getcwd())
    )
    if is_device(absolute_path):
        return absolute_path
    directory, name = (absolute_path, "") if follow else os.path.split(absolute_path)
    return canonicalize_case(normalize_path(os.path.join(os.path.realpath(directory), name), ""))


def canonicalize_case(path: str) -> str:
    """Return the normalized `path` with each existing name spelled as on disk."""
    drive, rest = os.path.splitdrive(path)
    names = rest.lstrip("/")
    path = drive + rest[: len(rest) - len(names)]
    for name in filter(None, names.split("/")):
        directory = path.rstrip("/") + "/"
        path = directory + _find_canonical_name(directory, name)
    return path


def _find_canonical_name(directory: str, name: str) -> str:
    """Return `name` as `directory` lists it."""
    # On a case-sensitive file system, these checks avoid nearly all directory listings.
    is_ascii = name.isascii()
    variant = name.swapcase() if is_ascii else name
    if (is_ascii and variant == name and "~" not in name) or not os.path.lexists(
        directory + variant
    ):
        return name
    try:
        case_variants = _list_by_folded_name(directory).get(globs.fold_case(name), [])
        if name not in case_variants:
            # A short name such as PROGRA~1 does not resemble the long one.
            entries = case_variants or (os.listdir(directory) if "~" in name else [])
            file_stat = os.lstat(directory + name)
            matches = (
                entry
                for entry in entries
                if os.path.samestat(file_stat, os.lstat(directory + entry))
            )
            name = next(matches, case_variants[0] if case_variants else name)
    except OSError:
        pass
    # Git on macOS reports every name in NFC, regardless of its form on disk.
    return globs.normalize_unicode(name) if sys.platform == "darwin" else name


def _list_by_folded_name(directory: str) -> dict[str, list[str]]:
    """Return the entries of `directory`, grouped by their case-folded name."""
    stat = os.stat(directory)
    signature, cached = (stat.st_ino, stat.st_mtime_ns), _listing_cache.get(directory)
    if cached and cached[0] == signature:
        return cached[1]
    # A directory that has just changed may change again without a new timestamp.
    is_stable = abs(time.time_ns() - stat.st_mtime_ns) > _TIMESTAMP_RESOLUTION_NANOSECONDS
    listing: dict[str, list[str]] = {}
    for entry in os.listdir(directory):
        listing.setdefault(globs.fold_case(entry), []).append(entry)
    if is_stable:
        _listing_cache[directory] = signature, listing
    return listing


def is_case_insensitive(root: str) -> bool:
    """Return whether the file system of the project at `root` is case-insensitive."""
    return any(_find_canonical_name(f"{root}/", name.upper()) == name for name in (".aido", ".git"))


def get_relative_path(path: str, root: str) -> str | None:
    """Return `path` relative to `root`: "" for `root` itself, or None for a path outside it."""
    if not f"{path}/".startswith(root.rstrip("/") + "/"):
        prefix = "/".join(path.split("/")[: root.count("/") + 1])
        if globs.fold_case(prefix) != globs.fold_case(root) or not _is_same_path(prefix, root):
            return None
        root = prefix
    return path[len(root) :].lstrip("/")


def _is_same_path(path: str, other_path: str) -> bool:
    # UNC server and share names are in no directory listing, and are always case-insensitive.
    return path.startswith("//") or canonicalize_case(path) == canonicalize_case(other_path)


def get_home_directory() -> str:
    """Return the resolved path of the user's home directory."""
    return resolve_path("~")


def is_device(path: str) -> bool:
    """Return whether `path` is a device, such as `/dev/null` or `NUL` on Windows."""
    return path.startswith(_DEVICE_PREFIXES) or (
        os.path.sep == "\\" and path.lower().endswith("/nul")
    )


def is_temporary(path: str, project_root: str = "") -> bool:
    """Return whether `path` is in a temporary directory.

    A home directory inside the temporary directory is excluded, but not the reverse. So is the
    top-level subdirectory that contains `project_root`.
    """
    env_directories = [os.environ.get(name) for name in ("TMPDIR", "TEMP", "TMP")]
    home_directory = get_home_directory()
    for directory in (
        resolve_path(d) for d in (*env_directories, "/tmp", "/var/tmp", "/dev/shm") if d
    ):
        relative_path = get_relative_path(path, directory)
        if relative_path is None:
            continue
        is_home = (
            get_relative_path(path, home_directory) is not None
            and get_relative_path(home_directory, directory) is not None
        )
        subdirectory = f"{directory}/{relative_path.partition('/')[0]}/"
        if not (is_home or project_root.startswith(subdirectory)):
            return True
    return False


def find_ancestor_with(start: str, marker: str) -> str | None:
    """Return the nearest directory at or above `start` that contains `marker`, or None."""
    directory = start
    while not os.path.lexists(os.path.join(directory, marker)):
        parent = os.path.dirname(directory)
        if parent == directory:
            return None
        directory = parent
    return directory


def find_checkout_root(start: str) -> str | None:
    """Return the root of the git checkout that contains `start`, or None.

    An empty `.git` directory, which some sandboxes create, is skipped.
    """
    root = find_ancestor_with(start, ".git")
    while root and not (os.path.isfile(f"{root}/.git") or os.path.lexists(f"{root}/.git/HEAD")):
        parent = os.path.dirname(root)
        root = find_ancestor_with(parent, ".git") if parent != root else None
    return root
