"""Find the files from which a read or search tool would print lines.

Searching a directory that contains a secrets file is allowed, unless the tool reads that file and
the pattern matches in it.
"""

from __future__ import annotations

import os

from aidokit_watchdog.api import Search
from aidokit_watchdog.system import filesystem, globs, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from aidokit_watchdog.api import Event
    from aidokit_watchdog.shell.evaluate.invocation import Invocation
    from aidokit_watchdog.system.git import Git

_SKIPPED_DIRECTORIES = ("node_modules", "site-packages", "__pycache__")
_MAX_DIRECTORY_ENTRIES = 50_000


def find_displayed_files(event: Event, git: Git, is_candidate: Callable[[str], bool]) -> list[str]:
    """Return the absolute paths of the files whose content the tool in `event` would display.

    For a search, only the files that pass the fast predicate `is_candidate` are opened.
    """
    read_paths, search = (
        [paths.normalize_path(path, event.cwd) for path in event.reads],
        event.search,
    )
    if search is None:
        return read_paths
    return [
        file
        for path in read_paths
        for file in (
            _find_searched_files(path, search, git, is_candidate) if os.path.isdir(path) else [path]
        )
        if is_candidate(file) and _has_match(file, search)
    ]


def find_grepped_files(
    invocation: Invocation, git: Git, is_candidate: Callable[[str], bool]
) -> list[str]:
    """Return the files that pass `is_candidate` and in which `invocation` has a match.

    `invocation` is `grep -r`, or `rg` with an option that includes ignored files.
    """
    from aidokit_watchdog.shell.evaluate.invocation import GREP_VALUE_OPTIONS

    options = invocation.parse_options(GREP_VALUE_OPTIONS)
    search_paths = options.split_patterns_and_files()[1] or ["."]
    excluded_globs = options.get_values("--exclude") + [
        f"{d}/**" for d in options.get_values("--exclude-dir")
    ]
    search = Search("", ignored="all")
    search.globs = options.get_values("--include -g --glob") + [
        f"!**/{glob}" for glob in excluded_globs
    ]
    includes_hidden = (
        invocation.name != "rg" or options.has_option("--hidden -.") or options.get_values("-u")[1:]
    )
    files = [
        file
        for directory in filter(None, map(invocation.resolve_path, search_paths))
        for file in _find_searched_files(directory, search, git, is_candidate)
        if (includes_hidden or "/." not in file[len(directory) :])
        and not options.has_option("-t --type")
    ]
    if not files:
        return []
    from aidokit_watchdog.shell.programs.posix_regex import build_line_matcher

    matches_line = build_line_matcher(invocation.name, options)
    if not matches_line or options.has_option("-v"):
        return files
    return [
        file
        for file in files
        if (text := filesystem.read_small_text(file)) is None or matches_line(text)
    ]


def _find_searched_files(
    directory: str, search: Search, git: Git, is_candidate: Callable[[str], bool]
) -> Iterator[str]:
    """Yield the files in `directory` that pass `is_candidate` and that `search` would read."""
    directory = paths.resolve_path(directory).rstrip("/")
    for relative_path in walk_directory(directory, _SKIPPED_DIRECTORIES.__contains__):
        if (
            is_candidate(f"{directory}/{relative_path}")
            and _is_selected_by_globs(relative_path, search)
            and not _is_skipped(directory, relative_path, search, git)
        ):
            yield f"{directory}/{relative_path}"


def walk_directory(directory: str, should_skip: Callable[[str], bool]) -> Iterator[str]:
    """Yield the relative path of each file and each `.git` under `directory`.

    Subdirectories whose name satisfies `should_skip` are not entered. The walk is breadth-first, so
    `_MAX_DIRECTORY_ENTRIES` omits only the deepest entries.
    """
    queue, entry_count = [""], 0
    for prefix in queue:
        try:
            entries = list(os.scandir(f"{directory}/{prefix}"))
        except OSError:
            continue
        for entry in entries:
            if entry.is_file(follow_symlinks=False) or entry.name == ".git":
                yield prefix + entry.name
            elif entry.is_dir(follow_symlinks=False) and not should_skip(entry.name):
                queue.append(f"{prefix}{entry.name}/")
        entry_count += len(entries)
        if entry_count > _MAX_DIRECTORY_ENTRIES:
            return


def _is_selected_by_globs(relative_path: str, search: Search) -> bool:
    """Return whether the globs of `search` select `relative_path`.

    The last matching glob takes precedence. If none matches, the file is selected only if all globs
    are exclusions.
    """
    for glob in reversed(search.globs):
        if _matches_glob(glob.removeprefix("!"), relative_path):
            return not glob.startswith("!")
    return all(glob.startswith("!") for glob in search.globs)


def _matches_glob(glob: str, relative_path: str) -> bool:
    return globs.CASE_SENSITIVE.matches_pattern(
        glob if "/" in glob else f"**/{glob}", relative_path
    )


def _is_skipped(directory: str, relative_path: str, search: Search, git: Git) -> bool:
    """Return whether git ignores `relative_path` or an ancestor, and no glob re-includes it."""
    search_root = paths.get_relative_path(directory, git.root)
    if search.ignored == "all" or search_root is None or git.checkout_root is None:
        return False
    parts = relative_path.split("/")
    ancestors = {
        f"{search_root}/{ancestor}".lstrip("/"): ancestor
        for ancestor in ("/".join(parts[: n + 1]) for n in range(len(parts)))
    }
    ignored_paths = git.find_ignored_paths(
        [search_root, *ancestors] if search_root else list(ancestors)
    )
    if search_root in ignored_paths:  # tools search an ignored directory if it is named explicitly
        return False
    include_globs = search.globs if search.ignored == "matching" else ()
    return any(
        not any(_matches_glob(glob, ancestors[path]) for glob in include_globs)
        for path in ignored_paths
    )


def _has_match(file: str, search: Search) -> bool:
    """Return whether `search` matches in `file`, or True if that cannot be determined."""
    import re

    pattern = re.escape(search.pattern) if search.literal else search.pattern
    text = filesystem.read_small_text(file)
    if text is None or "[:" in pattern:  # `re` does not support POSIX character classes
        return os.path.isfile(file)
    flags = re.MULTILINE | (re.IGNORECASE if search.ignore_case else 0)
    try:
        return re.search(pattern, text, flags) is not None
    except re.error:
        return True
