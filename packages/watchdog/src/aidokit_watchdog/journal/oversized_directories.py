"""Detect deletions in a directory that has too many files to record, by counting its entries."""

from __future__ import annotations

import os

from aidokit_watchdog.system import file_types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    DirectoryCounts = dict[str, list[Any]]
    """By directory, its mtime, its number of entries and the names of its subdirectories."""

_MAX_COUNTED_DIRECTORIES = 1_000


def count_entries(
    root: str, directory: str, old_counts: DirectoryCounts, is_regenerable: Callable[[str], bool]
) -> DirectoryCounts:
    """Count the entries in and below `directory`, which is relative to `root`.

    A directory whose mtime is as in `old_counts` is not listed again.
    """
    counts, paths = {}, [directory]
    for path in paths:
        try:
            mtime, record = os.lstat(f"{root}/{path}").st_mtime_ns, old_counts.get(path)
            if not record or record[0] != mtime:
                record = [mtime, *_list_directory(f"{root}/{path}", is_regenerable)]
        except OSError:
            continue
        counts[path] = record
        paths += [f"{path}/{name}" for name in record[2][: _MAX_COUNTED_DIRECTORIES - len(paths)]]
    return counts


def has_lost_entries(root: str, old_counts: DirectoryCounts, counts: DirectoryCounts) -> bool:
    """Return whether `counts` has fewer entries than `old_counts`. A move within it is no loss."""
    old_total = sum(
        record[1]
        for path, record in old_counts.items()
        if path in counts or not os.path.isdir(f"{root}/{path}")
    )
    return bool(sum(record[1] for record in counts.values()) < old_total)


def _list_directory(directory: str, is_regenerable: Callable[[str], bool]) -> tuple[int, list[str]]:
    """Return the number of entries that are not regenerable, and the first such subdirectories."""
    file_count, subdirectories = 0, []
    with os.scandir(directory) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                file_count += not file_types.is_regenerable_file(entry.name)
            elif entry.name != ".git" and not is_regenerable(entry.name):
                subdirectories.append(entry.name)
    return file_count + len(subdirectories), sorted(subdirectories)[:_MAX_COUNTED_DIRECTORIES]
