"""Read the files in which a project defines the steps behind a validation command."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterator
from contextlib import suppress

_FILE_PATTERNS = """*[Mm]akefile *.mk *[Jj]ustfile Taskfile.y*ml package.json pyproject.toml
    *mise.toml *.sh"""
_SCRIPT_DIRECTORIES = ("script", "scripts")
_SKIPPED_DIRECTORIES = ("node_modules", "vendor", "src", "target", "build", "dist", "venv")
_MAX_DEPTH = 2
_MAX_FILE_SIZE = 200_000


def read_task_files(directory: str, depth: int = 0) -> Iterator[str]:
    """Yield the text of each Makefile, package manifest and shell script near `directory`."""
    entries = []
    with suppress(OSError), os.scandir(directory) as iterator:
        entries = [entry for entry in iterator if not entry.name.startswith(".")]
    has_scripts = os.path.basename(directory) in _SCRIPT_DIRECTORIES
    names = [entry.name for entry in entries]
    matched_names = {name for p in _FILE_PATTERNS.split() for name in fnmatch.filter(names, p)}
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if depth < _MAX_DEPTH and entry.name not in _SKIPPED_DIRECTORIES:
                yield from read_task_files(entry.path, depth + 1)
        elif (has_scripts or entry.name in matched_names) and os.path.isfile(entry.path):
            with suppress(OSError), open(entry.path, encoding="utf-8", errors="replace") as file:
                yield file.read(_MAX_FILE_SIZE)
