"""Lazily compute program output, and file contents at a given point in a command line."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.state import is_resolved
from aidokit_watchdog.shell.syntax.limits import MAX_TEXT_LENGTH
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.paths import find_checkout_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.shell.evaluate.invocation import Invocation, Stream
    from aidokit_watchdog.shell.evaluate.state import AnalysisState

MAX_TRACE_DEPTH = 40  # maximum number of pipeline stages, or writes to one file, to trace

_LISTING_PROGRAMS = "ls grep egrep fgrep rg ag git sort uniq head tail tr cut awk"


def read_stream(stream: Stream) -> str | None:
    """Return the text of `stream`, or None if it is unknown or exceeds a limit."""
    if stream is None or isinstance(stream, str):
        return stream
    if isinstance(stream, list):
        return _concatenate_texts([read_stream(item) for item in stream])
    state = stream.state
    if state.stream_depth >= MAX_TRACE_DEPTH or state.stream_size > MAX_TEXT_LENGTH * 10:
        return None
    state.stream_depth += 1
    try:
        text = _compute_output(stream)
    finally:
        state.stream_depth -= 1
    state.stream_size += len(text or "") + 1000
    return text


def read_stream_lines(stream: Stream) -> list[str] | None:
    """Return the text of `stream` split at newlines and NULs, or None if it is unknown."""
    text = read_stream(stream)
    return None if text is None else text.replace("\0", "\n").splitlines()


def _concatenate_texts(texts: list[str | None]) -> str | None:
    """Join `texts`. Return None if one is None or the result exceeds `MAX_TEXT_LENGTH`."""
    resolved_texts = [text for text in texts if text is not None]
    is_complete = (
        len(resolved_texts) == len(texts) and sum(map(len, resolved_texts)) <= MAX_TEXT_LENGTH
    )
    return "".join(resolved_texts) if is_complete else None


def _compute_output(call: Invocation) -> str | None:
    """Return the standard output of `call`, or None if it is unknown."""
    if call.name == "cat":
        return None if call.parse_options().parsed_options else read_input(call, call.args)
    if call.name == "tee":
        return read_stream(call.stdin)
    if call.name in ("echo", "printf"):
        return call.shell.handlers.format_output(call)
    if call.name in _OUTPUT_EMULATORS:
        return _OUTPUT_EMULATORS[call.name](call)
    if call.name == "git" and call.words[:1] == ["rev-parse"]:
        return _emulate_rev_parse(call)
    if call.name in _LISTING_PROGRAMS.split():
        names = call.shell.handlers.list_names(call)
        return None if names is None else "".join(name + "\n" for name in names)
    return None


def _emulate_rev_parse(call: Invocation) -> str | None:
    checkout_root, query = call.cwd and find_checkout_root(call.cwd), " ".join(call.words[1:])
    if checkout_root and query in ("--git-dir", "--absolute-git-dir", "--git-common-dir"):
        git_directory = os.path.join(checkout_root, ".git")
        return git_directory if os.path.isdir(git_directory) else None
    return checkout_root if query == "--show-toplevel" else None


def read_input(call: Invocation, files: list[str]) -> str | None:
    """Return the concatenated text of `files`, or the stdin of `call` if `files` is empty."""
    return _concatenate_texts(
        [
            read_stream(call.stdin) if word == "-" else read_file_text(call, word)
            for word in files or ["-"]
        ]
    )


def read_file_text(call: Invocation, word: str) -> str | None:
    """Return the text of the file `word` at the time `call` runs, or None if it is unknown."""
    path = call.resolve_path(word)
    return (
        ""
        if word == "/dev/null"
        else path and _get_text_at_index(call.state, path, call.previous_change_count)
    )


def _get_text_at_index(state: AnalysisState, path: str, change_index: int) -> str | None:
    """Return the text of `path` before the change at `change_index`, or None if it is unknown."""
    previous_indexes = [
        index for index in state.change_indexes_by_path.get(path, ()) if index < change_index
    ]
    if not previous_indexes:
        return filesystem.read_small_text(path)
    last_index = previous_indexes[-1]
    if len(previous_indexes) > MAX_TRACE_DEPTH:
        return None
    if last_index not in state.content_cache:
        preview = state.analysis.changes[last_index].preview
        old_text = _get_text_at_index(state, path, last_index)
        if old_text is None and len(previous_indexes) == 1 and not os.path.exists(path):
            old_text = ""
        # A placeholder suffices for an overwrite, which does not depend on the old text.
        placeholder = state.create_placeholder("...")
        state.content_cache[last_index] = (
            preview(placeholder if old_text is None else old_text) if preview else None
        )
    return state.content_cache[last_index]


def _emulate_mktemp(call: Invocation) -> str | None:
    options = call.parse_options("-p --suffix")
    template = options.operands[0] if options.operands else "tmp.XXXXXXXXXX"
    directory = options.get_value("-p --tmpdir")
    if not directory and (
        directory is not None or options.has_option("-t") or not options.operands
    ):
        directory = (call.shell.get_variable("TMPDIR") or [call.state.temp_directory])[0]
    name = template.replace("XXX", f"{call.state.step_count:03}", 1) + (
        options.get_value("--suffix") or ""
    )
    name = os.path.join(directory or "", name)
    path = call.resolve_path(name)
    if path and options.has_option("-d --directory"):
        call.state.created_directories.add(path)
    return name


def _emulate_path_utility(call: Invocation) -> str | None:
    """Return the output of `dirname`, `basename` or `realpath`."""
    operands = call.parse_options().operands
    if not operands or any(word[:1] == "-" and word not in ("-f", "--") for word in call.args):
        return None
    if not is_resolved(operands[0]):
        return (
            call.state.create_placeholder("$(basename)", is_slashless=True)
            if call.name == "basename"
            else None
        )
    directory, name = os.path.split(operands[0].rstrip("/") or "/")
    if call.name == "basename":
        return name.removesuffix("".join(operands[1:2]))
    return (directory or ".") if call.name == "dirname" else call.resolve_path(operands[0])


def _emulate_which(call: Invocation) -> str | None:
    """Return the output of `which` or `command -v`, with a placeholder for the directory."""
    options = call.parse_options()
    is_search = call.name == "which" or options.has_option("-v")
    if not is_search or len(options.operands) != 1:
        return None
    return f"{call.state.create_placeholder('$PATH')}/{options.operands[0]}"


def _create_output_placeholder(call: Invocation) -> str:
    source_text = f"$({' '.join([call.name, *call.words])})"
    return call.state.create_placeholder(
        source_text, is_slashless="/" not in source_text and "%D" not in source_text
    )


_OUTPUT_EMULATORS: dict[str, Callable[[Invocation], str | None]] = {
    "pwd": lambda call: call.cwd,
    "mktemp": _emulate_mktemp,
    **dict.fromkeys(("which", "command"), _emulate_which),
    **dict.fromkeys(("dirname", "basename", "realpath"), _emulate_path_utility),
    **dict.fromkeys(
        ("date", "seq", "uuidgen", "whoami", "hostname", "uname", "nproc"),
        _create_output_placeholder,
    ),
    **dict.fromkeys(("cd", "true", ":", "set", "export", "local", "mkdir"), lambda _: ""),
}
