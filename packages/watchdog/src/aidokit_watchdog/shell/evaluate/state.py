"""The state of one analysis: its accumulated result and the placeholders for unknown values.

Words are ordinary strings. An unknown part is represented by one private-use character, a
*placeholder*, which survives slicing, joining and re-parsing and is never mistaken for a path.
"""

from __future__ import annotations

import os

from aidokit_watchdog.api import Change
from aidokit_watchdog.shell.syntax.limits import StepBudget
from aidokit_watchdog.system import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Protocol

    from aidokit_watchdog.api import ChangeKind, Preview
    from aidokit_watchdog.shell.evaluate.invocation import Invocation, OutputTarget, Stream
    from aidokit_watchdog.shell.syntax.parser import CommandNode

    class SelectionProtocol(Protocol):
        """The interface of `file_selection.FileSelection`, whose module depends on this one."""

        directory: str
        prefix: str
        depends_on_content: bool

        def format_path(self, path: str) -> str: ...
        def matches_file(self, path: str) -> bool: ...
        def matches_file_or_parent(self, path: str) -> bool: ...
        def record_change(
            self, state: AnalysisState, kind: ChangeKind, recursive: bool
        ) -> None: ...
        def add_filter(
            self, predicate: Callable[[str, bool], bool], *, depends_on_content: bool = False
        ) -> SelectionProtocol: ...


_MAX_PATH_LENGTH = 4096
_FIRST_PLACEHOLDER_CODE_POINT = 0x100000
_FIRST_PLACEHOLDER = chr(_FIRST_PLACEHOLDER_CODE_POINT)
_DEVICE_PREFIXES = ("/dev/", "/proc/self/fd/")


class CommandAnalysis:
    """The effects that a command line would have.

    changes                     File changes, with absolute paths.
    destructive_effects         A reason for each destructive operation that has no path.
    version_bump_directories    The directory of each command that bumps a version.
    init_directories            The directory of each `aidokit init`, if known.
    commands                    The argv of each program that would run, excluding wrappers.
    copy_commands               The same for the programs inside `aidokit exec`, which `commands`
                                omits.
    invocations                 Every program that would start, including wrappers and programs in
                                containers, on remote hosts or in package scripts.
    is_read_only                Whether every part is known to write nothing.
    """

    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.destructive_effects: list[str] = []
        self.version_bump_directories: list[str] = []
        self.init_directories: list[str] = []
        self.commands: list[list[str]] = []
        self.copy_commands: list[list[str]] = []
        self.invocations: list[Invocation] = []
        self.is_read_only = True


class GlobWord(str):
    """A word with unquoted wildcards. `glob` is the word with its quoted wildcards escaped."""

    glob: str


def is_resolved(word: str) -> bool:
    """Return whether `word` contains no placeholder."""
    return word.isascii() or max(word) < _FIRST_PLACEHOLDER


def is_valid_argument(word: str) -> bool:
    """Return whether `word` has no NUL or surrogate, which JSON allows but arguments do not."""
    has_surrogate = not word.isascii() and any("\ud800" <= char <= "\udfff" for char in word)
    return "\0" not in word and not has_surrogate


def is_subpath(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or is under it."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")


class AnalysisState(StepBudget):
    """The state shared by all shells and programs of one command line."""

    def __init__(self, cwd: str, env: Mapping[str, str]) -> None:
        super().__init__()
        self.analysis = CommandAnalysis()
        self.cwd = paths.normalize_path(cwd, "" if paths.is_absolute(cwd) else os.getcwd())
        self.env = env
        self.depth = 0
        self.stream_depth = self.stream_size = 0  # recursion depth and characters read in `streams`
        self.created_directories: set[str] = set()  # created by the command line
        self.cloned_repositories: set[str] = set()  # cloned by the command line
        self.change_indexes_by_path: dict[str, list[int]] = {}  # indexes into `analysis.changes`
        self.content_cache: dict[int, str | None] = {}  # file text after each change, by index
        self.selections: dict[str, SelectionProtocol] = {}  # by placeholder
        self.is_remote = False  # if true, paths do not refer to local files
        self.is_in_copy = False  # if true, relative paths refer to the copy of `aidokit exec`
        self.current_invocation: Invocation | None = None
        self.node_path: tuple[CommandNode, ...] = ()  # from the root to the node being evaluated
        self.substitutions: dict[str, Stream] = {}  # command output, by placeholder
        self._placeholders: dict[str, str] = {}
        self._source_texts: dict[int, str] = {}
        self._filename_placeholders: dict[int, str] = {}

    @property
    def checkout_root(self) -> str:
        """The root of the git checkout that contains `cwd`, or `cwd` if there is none."""
        return paths.find_checkout_root(self.cwd) or self.cwd

    @property
    def temp_directory(self) -> str:
        """The temporary directory according to `env`."""
        return self.env.get("TMPDIR") or self.env.get("TEMP") or "/tmp"

    def create_detached(self, *, is_remote: bool) -> AnalysisState:
        """Return a state that shares this one's invocations but records changes separately."""
        detached = AnalysisState(self.cwd, {} if is_remote else self.env)
        detached.is_remote = is_remote or self.is_remote
        detached.is_in_copy = self.is_in_copy
        detached.step_count, detached.depth = self.step_count, self.depth
        detached.current_invocation, detached.node_path = self.current_invocation, self.node_path
        detached.analysis.invocations = self.analysis.invocations
        detached.substitutions = self.substitutions
        detached._placeholders, detached._source_texts = self._placeholders, self._source_texts
        return detached

    def redirect_output(self, start_index: int, destination: OutputTarget) -> None:
        """Set `destination` as the output target of the invocations from `start_index` on.

        Invocations that already have an output target are unchanged.
        """
        for call in self.analysis.invocations[start_index:]:
            if call.output_target is None:
                call.output_target = destination

    def create_placeholder(self, source_text: str, *, is_slashless: bool = False) -> str:
        """Return the placeholder for the unknown value of `source_text`.

        `is_slashless` marks a value without `/`, such as a date, which cannot affect the directory
        of a path.
        """
        if source_text not in self._placeholders:
            self._placeholders[source_text] = self._allocate_placeholder(source_text)
        if is_slashless:
            self._filename_placeholders[ord(self._placeholders[source_text])] = "0"
        return self._placeholders[source_text]

    def register_selection(self, selection: SelectionProtocol) -> str:
        """Return a new placeholder that represents each file in `selection`."""
        placeholder = self._allocate_placeholder("{}")
        self.selections[placeholder] = selection
        return placeholder

    def _allocate_placeholder(self, source_text: str) -> str:
        self.consume_steps(1)
        code_point = _FIRST_PLACEHOLDER_CODE_POINT + len(self._source_texts)
        self._source_texts[code_point] = source_text[:200]
        return chr(code_point)

    def restore_source_text(self, word: str) -> str:
        """Return `word` with each placeholder replaced by its source text."""
        return str(word) if word.isascii() else word.translate(self._source_texts)

    def resolve_path(self, word: str, cwd: str | None) -> str | None:
        """Return `word` as an absolute path, resolved against `cwd`, or None if it is unknown."""
        if not is_resolved(word):
            word = word.translate(self._filename_placeholders)
        if not word or not is_resolved(word) or not is_valid_argument(word) or self.is_remote:
            return None
        if cwd is None and not paths.is_absolute(word):
            return None
        # A tilde that the shell did not expand is a literal file name.
        path = paths.normalize_path(f"./{word}" if word[0] == "~" else word, cwd or self.cwd)
        return path if len(path) <= _MAX_PATH_LENGTH else None

    def has_shell_option(self, letter: str, name: str) -> bool:
        """Return whether the command line enabled the shell option `letter` or `name`.

        For example, `set -e` or `set -o errexit`.
        """
        option_calls = (
            call for call in self.analysis.invocations if call.name in ("set", "sh", "bash", "zsh")
        )
        words = (word for call in option_calls for word in call.argv if word[:2] != "--")
        return any(word == name or (word[:1] == "-" and letter in word) for word in words)

    def has_test_for(self, word: str) -> bool:
        """Return whether the command line has tested `word`, as in `[ -d word ]`."""
        test_calls = (call for call in self.analysis.invocations if call.name in ("[", "test"))
        return any(word in call.words for call in test_calls)

    def is_directory(self, path: str) -> bool:
        """Return whether `path` is a directory on disk or one that the command line created."""
        return path in self.created_directories or os.path.isdir(path)

    def path_exists(self, path: str) -> bool:
        """Return whether `path` exists on disk or the command line has changed or created it."""
        return (
            path in self.change_indexes_by_path
            or path in self.created_directories
            or os.path.lexists(path)
        )

    def record_change(
        self,
        kind: ChangeKind,
        word: str,
        cwd: str | None,
        *,
        source: str | None = None,
        preview: Preview | None = None,
        recursive: bool = False,
    ) -> None:
        """Record a change of type `kind` to the path or selection that `word` refers to."""
        if word in self.selections:
            self.selections[word].record_change(self, kind, recursive)
            return
        if word[:1] in self.selections and kind == "write" and ".." not in word:
            # `{}.bak` is a sibling of each selected file, so only the search directory is known.
            self.append_change("format", self.selections[word[0]].directory)
            return
        path = self.resolve_path(word, cwd) or self._resolve_partial_path(word, cwd)
        if word.startswith(_DEVICE_PREFIXES) and not word.startswith("/dev/shm/"):
            if word[5:].startswith(("sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk")):
                self.record_destructive_effect(
                    f"writing to {self.restore_source_text(word)} overwrites a disk"
                )
        elif path is None:
            self.analysis.is_read_only = False
        else:
            self.append_change(kind, path, source=source, preview=preview)

    def _resolve_partial_path(self, word: str, cwd: str | None) -> str | None:
        """Return a representative path for `word` if only its file name is partly unknown.

        `docs/$name.md` is a file in `docs`, whereas `src/$name` may be at any depth and gives None.
        """
        directory, _, name = word.rpartition("/")
        parent = self.resolve_path(
            directory or ("." if name == word and is_resolved(name[:1]) else ""), cwd
        )
        if parent is None or len(name) < 2 or not is_resolved(name[-1]):
            return None
        return self.resolve_path(
            "".join(char if is_resolved(char) else "_" for char in name), parent
        )

    def append_change(
        self,
        kind: ChangeKind,
        path: str,
        *,
        source: str | None = None,
        selects: Callable[[str], bool] | None = None,
        preview: Preview | None = None,
    ) -> None:
        """Append a change to the absolute `path`, and clear `is_read_only`."""
        changes = self.analysis.changes
        if selects is None:
            self.change_indexes_by_path.setdefault(path, []).append(len(changes))
        resolved_preview = None if preview is None else _require_resolved_preview(preview)
        changes.append(Change(kind, path, source=source, selects=selects, preview=resolved_preview))
        self.analysis.is_read_only = False

    def record_destructive_effect(self, reason: str) -> None:
        """Record `reason` as a destructive effect, and clear `is_read_only`."""
        self.analysis.destructive_effects.append(reason)
        self.analysis.is_read_only = False


def _require_resolved_preview(preview: Preview) -> Preview:
    """Wrap `preview` to return None if it raises or its result contains a placeholder."""

    def compute_preview(text: str) -> str | None:
        try:
            new_text = preview(text)
        except Exception:  # tracing the text may exceed the step or recursion limit
            return None
        return new_text if new_text is not None and is_resolved(new_text) else None

    return compute_preview
