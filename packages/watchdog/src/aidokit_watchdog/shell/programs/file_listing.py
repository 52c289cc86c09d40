"""Emulate programs that print file names for use by `xargs`, a loop or `$(...)`."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.file_selection import UncommittedSelection, select_by_predicate
from aidokit_watchdog.shell.evaluate.globs import to_glob_word
from aidokit_watchdog.shell.evaluate.invocation import (
    GREP_VALUE_OPTIONS,
    Invocation,
    ParsedArguments,
)
from aidokit_watchdog.shell.evaluate.state import is_resolved
from aidokit_watchdog.shell.evaluate.streams import read_stream_lines
from aidokit_watchdog.shell.programs.git import resolve_pathspec
from aidokit_watchdog.shell.programs.posix_regex import build_line_matcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.state import SelectionProtocol

_LIST_FILES_OPTIONS = "-l --files-with-matches --name-only -L --files-without-match --files"
_IGNORED_GIT_ARGUMENTS = ("-z", "--", ".", "HEAD", "--exclude-standard")
_UNCOMMITTED_LISTING_OPTIONS = {
    "diff": {"--name-only"},
    "ls-files": {"-m", "--modified", "-o", "--others", "-mo", "-om"},
}
_SHORT_STATUS_COMMANDS = ("git status -s", "git status --short", "git status --porcelain")


def get_listed_paths(call: Invocation) -> list[str] | None:
    """Return the paths or selection placeholders that `call` prints, or None if unknown."""
    if call.name == "ls":
        return _emulate_ls(call)
    if call.name == "git":
        return _emulate_git_listing(call)
    if call.name in ("sort", "uniq", "head", "tail", "tr"):
        return _emulate_passthrough_filter(call)
    if call.name in ("cut", "awk"):
        return _extract_status_paths(call)
    options = call.parse_options(GREP_VALUE_OPTIONS)
    if options.has_option(_LIST_FILES_OPTIONS):
        return _emulate_grep_listing(call, call.name, call.args)
    return _emulate_grep_filter(call, options)


def _emulate_passthrough_filter(call: Invocation) -> list[str] | None:
    """Return the input paths of a filter such as `sort` or `head`: a superset of its output."""
    options = call.parse_options("-n -k -t")
    if call.name == "tr":
        return (
            read_stream_lines(call.stdin)
            if options.operands in (["\\n", "\\0"], ["\\n", " "])
            else None
        )
    lines = None if options.operands or options.has_option("-c") else read_stream_lines(call.stdin)
    if call.name in ("sort", "uniq") or lines is None:
        return lines
    if any(isinstance(call.state.selections.get(line), UncommittedSelection) for line in lines):
        return None  # a subset must not be reported as all uncommitted files
    has_only_files = all(line in call.state.selections or call.path_exists(line) for line in lines)
    return lines if has_only_files else None


def _extract_status_paths(call: Invocation) -> list[str] | None:
    """Return a selection for the path column that `call` extracts from `git status --short`."""
    source = call.stdin
    if isinstance(source, Invocation) and source.name == "grep" and "??" in source.argv[-1]:
        source = None if "-v" in source.argv else source.stdin  # selects untracked files
    if not isinstance(source, Invocation) or source.cwd != call.state.checkout_root:
        return None
    is_status = " ".join([source.name, *source.words]) in _SHORT_STATUS_COMMANDS
    is_path_column = "".join(call.words).replace(" ", "") in ("-c4-", "{print$2}", "{print$NF}")
    return (
        [call.state.register_selection(UncommittedSelection(call.state.checkout_root))]
        if is_status and is_path_column
        else None
    )


def _emulate_ls(call: Invocation) -> list[str] | None:
    options = call.parse_options()
    if options.has_option("-l -R -s -i -g -o -I --ignore"):
        return None
    names = options.operands or ["."]
    if options.has_option("-d") or not any(map(call.is_directory, names)):
        return [name for name in names if call.path_exists(name) or not is_resolved(name)]
    if len(names) > 1:
        return None
    prefix = "" if names[0] == "." else names[0].rstrip("/") + "/"
    matches = call.shell.expand_globs([to_glob_word(prefix + "*")], call.cwd)
    if prefix and not all(map(is_resolved, matches)):
        return None
    return [name[len(prefix) :] for name in matches if not name.endswith("*")]


def _emulate_git_listing(call: Invocation) -> list[str] | None:
    command, *words = call.args or [""]
    if call.cwd != call.shell.cwd:  # the output is relative to a different directory
        return None
    if command == "grep" and ParsedArguments(words, GREP_VALUE_OPTIONS).has_option(
        _LIST_FILES_OPTIONS
    ):
        return _emulate_grep_listing(call, "git", words)
    significant_words = set(words).difference(_IGNORED_GIT_ARGUMENTS)
    if (
        significant_words
        and significant_words <= _UNCOMMITTED_LISTING_OPTIONS.get(command, set())
        and call.cwd == call.state.checkout_root
    ):
        return [call.state.register_selection(UncommittedSelection(call.state.checkout_root))]
    options = ParsedArguments(words)
    option_names = {name for name, _ in options.parsed_options} - {"-z"}
    if (
        command == "ls-tree"
        and option_names == {"-r", "--name-only"}
        and "HEAD" in options.operands
    ):
        options.operands.remove("HEAD")
    elif command != "ls-files" or not option_names <= {"-c", "--cached"}:
        return None
    if any(word.startswith(":") for word in options.operands):
        return None
    pathspecs = [resolve_pathspec(call, word) for word in options.operands] or [""]
    return [
        select_by_predicate(
            call.state, pathspec, call.cwd, lambda _, is_directory: not is_directory
        )
        for pathspec in pathspecs
    ]


def _emulate_grep_listing(call: Invocation, program: str, words: list[str]) -> list[str] | None:
    """Return the output of `grep -l` as an unknown subset of each search path.

    File contents are not read.
    """
    _, search_paths = ParsedArguments(words, GREP_VALUE_OPTIONS).split_patterns_and_files()
    if program == "git":
        search_paths = [resolve_pathspec(call, word) for word in search_paths]
    return [
        select_by_predicate(call.state, path, call.cwd, lambda *_: False, depends_on_content=True)
        for path in search_paths or [""]
    ]


def _emulate_grep_filter(call: Invocation, options: ParsedArguments) -> list[str] | None:
    """Return the piped file names that pass `grep pattern`, or None if they are unknown."""
    _, files = options.split_patterns_and_files()
    lines = (
        None
        if files or options.has_option("-o -c -n -q -A -B -C")
        else read_stream_lines(call.stdin)
    )
    matches_pattern = (
        build_line_matcher(call.name, options) if lines is not None and len(lines) < 2000 else None
    )
    if lines is None or matches_pattern is None or any(len(line) > 300 for line in lines):
        return None

    def is_selected(name: str) -> bool:
        return matches_pattern(name) != options.has_option("-v --invert-match")

    def filter_selection(selection: SelectionProtocol) -> str:
        return call.state.register_selection(
            selection.add_filter(lambda path, _: is_selected(selection.format_path(path)))
        )

    selections = call.state.selections
    selected_lines = [line for line in lines if not is_resolved(line) or is_selected(line)]
    return [
        filter_selection(selections[line]) if line in selections else line
        for line in selected_lines
    ]
