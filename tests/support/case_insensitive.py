"""Simulate a file system that ignores case and Unicode normalization, as on macOS."""

import builtins
import os
import unicodedata


def _normalize_name(name):
    return unicodedata.normalize("NFC", name).lower()


def is_case_insensitive(directory):
    (directory / "probe").touch()
    has_uppercase_match = (directory / "PROBE").exists()
    (directory / "probe").unlink()
    return has_uppercase_match


def simulate_case_insensitivity(monkeypatch, root):
    """Patch this process's file functions to match names under `root` case-insensitively.

    Subprocesses such as git are not affected.
    """
    root, lstat = f"{root}/", os.lstat

    def resolve_stored_path(path):
        path_text = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
        if not (isinstance(path_text, str) and path_text.startswith(root)):
            return path
        resolved_path = root
        for name in path_text[len(root) :].split("/"):
            try:
                lstat(os.path.join(resolved_path, name))
            except OSError:
                entries = listdir(resolved_path) if is_directory(resolved_path) else []
                name = next(
                    (entry for entry in entries if _normalize_name(entry) == _normalize_name(name)),
                    name,
                )
            resolved_path = os.path.join(resolved_path, name)
        return resolved_path

    def is_directory(path, stat=os.stat):
        try:
            return stat(path).st_mode & 0o170000 == 0o040000
        except OSError:
            return False

    def wrap_path_function(function):
        return lambda path, *args, **kwargs: function(resolve_stored_path(path), *args, **kwargs)

    listdir, replace = os.listdir, os.replace
    for name in ("access", "chmod", "lstat", "stat", "listdir", "mkdir", "rmdir", "remove"):
        monkeypatch.setattr(os, name, wrap_path_function(getattr(os, name)))
    monkeypatch.setattr(builtins, "open", wrap_path_function(open))
    monkeypatch.setattr("io.open", builtins.open)
    monkeypatch.setattr(
        os,
        "replace",
        lambda source, destination: replace(
            resolve_stored_path(source), resolve_stored_path(destination)
        ),
    )
