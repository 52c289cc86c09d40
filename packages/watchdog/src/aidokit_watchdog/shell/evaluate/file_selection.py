"""Represent a file search as a directory and a predicate, which avoids directory traversal."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.globs import is_glob, matches_glob, matches_path
from aidokit_watchdog.shell.evaluate.state import GlobWord, is_subpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.api import ChangeKind
    from aidokit_watchdog.shell.evaluate.state import AnalysisState

    PathPredicate = Callable[[str, bool], bool]


class FileSelection:
    """The files under `directory` that satisfy `predicate(path, is_directory)`.

    `prefix` is `directory` as written in the command. `depends_on_content` is true if the selection
    depends on file contents.
    """

    def __init__(
        self,
        directory: str,
        prefix: str,
        predicate: PathPredicate,
        *,
        depends_on_content: bool = False,
    ) -> None:
        self.directory = directory
        self.prefix = prefix
        self.predicate = predicate
        self.depends_on_content = depends_on_content

    def format_path(self, path: str) -> str:
        """Return the absolute `path` as the search would print it."""
        relative_path = get_relative_path(path, self.directory)
        return (
            f"{self.prefix.rstrip('/')}/{relative_path}"
            if self.prefix and relative_path
            else self.prefix or relative_path
        )

    def add_filter(
        self, predicate: PathPredicate, *, depends_on_content: bool = False
    ) -> FileSelection:
        """Return a copy of this selection that also requires `predicate`."""
        return FileSelection(
            self.directory,
            self.prefix,
            lambda path, is_directory: (
                self.predicate(path, is_directory) and predicate(path, is_directory)
            ),
            depends_on_content=depends_on_content or self.depends_on_content,
        )

    def matches_file(self, path: str) -> bool:
        """Return whether the file at `path` is selected."""
        return is_subpath(path, self.directory) and self.predicate(path, False)

    def matches_file_or_parent(self, path: str) -> bool:
        """Return whether the file at `path` or one of its parent directories is selected."""
        if self.matches_file(path):
            return True
        while path != self.directory and is_subpath(path, self.directory):
            path = os.path.dirname(path)
            if self.predicate(path, True):
                return True
        return False

    def record_change(self, state: AnalysisState, kind: ChangeKind, recursive: bool) -> None:
        """Record a change of type `kind` to the selected files in `state`."""
        state.append_change(
            kind,
            self.directory,
            selects=self.matches_file_or_parent if recursive else self.matches_file,
        )
        if self.depends_on_content and kind == "write":
            # The command may rewrite files in this directory, whatever their current contents.
            state.append_change("format", self.directory)


class UncommittedSelection(FileSelection):
    """All files that git lists as having uncommitted changes. Their paths are unknown."""

    def __init__(self, root: str) -> None:
        super().__init__(root, "", lambda *_: False)

    def record_change(self, state: AnalysisState, kind: ChangeKind, recursive: bool) -> None:
        """Record a destructive effect in `state` if `kind` is `delete` or `restore`."""
        state.analysis.is_read_only = False
        if kind in ("delete", "restore"):
            state.record_destructive_effect(f"it {kind}s every file that has uncommitted changes")


def get_relative_path(path: str, directory: str) -> str:
    """Return `path` relative to `directory`, which must be a prefix of it."""
    return path[len(directory) :].lstrip("/")


def select_by_predicate(
    state: AnalysisState,
    word: str,
    cwd: str | None,
    predicate: PathPredicate,
    depends_on_content: bool = False,
) -> str:
    """Return a placeholder for the paths at or under `word` that satisfy `predicate`.

    An empty `word` means `cwd`.
    """
    if word in state.selections:
        base_selection = state.selections[word]
        subtree_selection = FileSelection(
            base_selection.directory,
            base_selection.prefix,
            lambda path, _: base_selection.matches_file_or_parent(path),
        )
        return state.register_selection(
            subtree_selection.add_filter(predicate, depends_on_content=depends_on_content)
        )
    directory = state.resolve_path(word or ".", cwd)
    if directory is None:
        return state.create_placeholder("{}")
    return state.register_selection(
        FileSelection(directory, word, predicate, depends_on_content=depends_on_content)
    )


def select_unknown_subset(state: AnalysisState, word: str, cwd: str | None) -> str:
    """Return a placeholder for an unknown subset of the selection or glob `word`.

    Any other word is returned unchanged.
    """
    if isinstance(word, GlobWord):
        word = select_by_glob(state, word.glob, cwd)
    if word not in state.selections:
        return word
    return state.register_selection(
        state.selections[word].add_filter(lambda *_: False, depends_on_content=True)
    )


def select_by_glob(
    state: AnalysisState, glob: str, cwd: str | None, *, is_pathspec: bool = False
) -> str:
    """Return a placeholder for the files that match `glob`.

    With `is_pathspec`, `*` also matches `/`, as in git.
    """
    segments = glob.split("/")
    literal_count = next(
        (i for i, segment in enumerate(segments) if is_glob(segment)), len(segments)
    )
    literal_prefix = "/".join(segments[:literal_count]) or ("/" if glob.startswith("/") else "")
    directory = state.resolve_path(literal_prefix or ".", cwd) or ""
    glob_segments = [segment for segment in segments[literal_count:] if segment]

    def is_selected(path: str, is_directory: bool) -> bool:
        if path == directory or (glob.endswith("/") and not is_directory):
            return False
        if is_pathspec:
            return matches_glob(
                "/".join(glob_segments).replace("**/", "*"), get_relative_path(path, directory)
            )
        return matches_path(glob_segments, get_relative_path(path, directory).split("/"))

    return select_by_predicate(state, literal_prefix, cwd, is_selected)
