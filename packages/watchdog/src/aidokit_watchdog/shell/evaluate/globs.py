"""Match shell globs against names and the file system, and evaluate `${name%pattern}`."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.state import GlobWord, is_resolved
from aidokit_watchdog.shell.syntax.limits import MAX_LOOP_STEPS
from aidokit_watchdog.system.globs import matches_segments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.shell.evaluate.state import AnalysisState

MAX_GLOB_ENTRIES = 2_000  # above this, a glob becomes a `FileSelection` and is not expanded
_MAX_SUBSTITUTION_LENGTH = 300
_CHARACTER_CLASSES = {
    "[:digit:]": "0-9",
    "[:alpha:]": "a-zA-Z",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
}


def is_glob(text: str) -> bool:
    """Return whether `text` contains a wildcard."""
    return any(wildcard in text for wildcard in ("*", "?", "[", "!(", "@(", "+("))


def to_glob_word(text: str) -> str:
    """Convert `text` to a `GlobWord` if it has wildcards, for programs that expand globs."""
    if not is_glob(text) or not is_resolved(text):
        return text
    pattern = GlobWord(text)
    pattern.glob = text
    return pattern


def matches_glob(glob: str, name: str) -> bool:
    """Return whether all of `name` matches `glob`, where `*` also matches `/`.

    Backtracking is limited to the most recent `*`.
    """
    glob_index = name_index = 0
    star_index, resume_index = -1, 0
    while name_index < len(name):
        if glob[glob_index : glob_index + 1] == "*":
            glob_index += 1
            star_index, resume_index = glob_index, name_index
        elif next_index := _match_character(glob, glob_index, name[name_index]):
            glob_index, name_index = next_index, name_index + 1
        elif star_index < 0:
            return False
        else:
            resume_index += 1
            glob_index, name_index = star_index, resume_index
    return not glob[glob_index:].strip("*")


def _match_character(glob: str, index: int, char: str) -> int:
    """Return the index after the element of `glob` at `index` if it matches `char`, else 0."""
    glob_char = glob[index : index + 1]
    if glob_char == "\\":
        return index + 2 if glob[index + 1 : index + 2] == char else 0
    if glob_char == "[":
        is_negated = glob[index + 1 : index + 2] in ("!", "^")
        start = index + 1 + is_negated
        class_members = _CHARACTER_CLASSES.get(glob[start : start + 9])
        end = glob.find("]", start + (9 if class_members else 1), start + 100)
        if end > 0:
            members = class_members or glob[start:end]
            hyphen_indexes = (i for i in range(1, len(members) - 1) if members[i] == "-")
            is_member = any(members[i - 1] <= char <= members[i + 1] for i in hyphen_indexes)
            is_member = is_member or (
                char in members and (char != "-" or "-" in members[0] + members[-1])
            )
            return end + 1 if is_member != is_negated else 0
    return index + 1 if glob_char in ("?", char) else 0


def matches_path(globs: list[str], names: list[str]) -> bool:
    """Return whether the path segments `names` match `globs`; `**` matches any number of them."""
    return matches_segments(globs, names, _matches_segment)


def _matches_segment(glob: str, name: str) -> bool:
    """Return whether the path segment `name` matches `glob`. Dotfiles need a literal dot."""
    if name[:1] == "." and glob[:1] != ".":
        return False
    head, _, remainder = glob.partition("(")
    group, closing_parenthesis, tail = remainder.partition(")")
    if not (closing_parenthesis and head.endswith(("!", "@", "+", "?", "*"))):
        return matches_glob(glob, name)
    # Extended glob: only the first group is evaluated, and repetition is ignored.
    head, kind = head[:-1], head[-1]
    alternatives = group.split("|") + [""] * (kind in "?*")
    is_match = any(matches_glob(head + alternative + tail, name) for alternative in alternatives)
    return not is_match and matches_glob(f"{head}*{tail}", name) if kind == "!" else is_match


def expand_globs(
    state: AnalysisState,
    words: list[str],
    cwd: str | None,
    select_by_glob: Callable[[str, str | None], str],
) -> list[str]:
    """Return `words` with each `GlobWord` replaced by its matches, if it has any.

    `select_by_glob(glob, cwd)` returns a placeholder for a glob that is too costly to expand.
    """
    expanded_words: list[str] = []
    for word in words:
        if not isinstance(word, GlobWord):
            expanded_words.append(word)
            continue
        names = None if "**/" in word.glob else _list_matches(state, word.glob, cwd)
        if names is None:
            names = [select_by_glob(word.glob, cwd)]
        expanded_words += names or [str(word)]
    return expanded_words


def _list_matches(state: AnalysisState, glob: str, cwd: str | None) -> list[str] | None:
    """Return the paths that match `glob`, or None if listing them exceeds a limit."""
    names, entry_count = [""], 0
    for segment in glob.split("/"):
        if not is_glob(segment):
            names = [name + segment.replace("\\", "") + "/" for name in names]
            continue
        matches = []
        for name in names:
            entries = _list_directory(state, state.resolve_path(name or ".", cwd))
            entry_count += len(entries) + 1
            if entry_count > MAX_GLOB_ENTRIES or state.step_count > MAX_LOOP_STEPS:
                return None
            matches += [f"{name}{entry}/" for entry in entries if _matches_segment(segment, entry)]
        names = matches
    state.consume_steps(entry_count)
    path_exists = state.is_directory if glob.endswith("/") else state.path_exists
    return [
        name[:-1] for name in names if (path := state.resolve_path(name, cwd)) and path_exists(path)
    ]


def _list_directory(state: AnalysisState, directory: str | None) -> list[str]:
    """Return the entries of `directory`, including files created by previous commands."""
    if directory is None:
        return []
    names = set()
    try:
        with os.scandir(directory) as entries:
            names = {entry.name for entry, _ in zip(entries, range(MAX_GLOB_ENTRIES + 1))}
    except (OSError, ValueError):
        pass
    for path, change_indexes in state.change_indexes_by_path.items():
        parent, _, name = path.rpartition("/")
        if parent == directory and state.analysis.changes[change_indexes[-1]].kind != "delete":
            names.add(name)
    return sorted(names)


def apply_pattern_operator(value: str, operator: str, argument: str) -> str | None:
    """Evaluate `${value#glob}`, `${value%glob}` or `${value/old/new}`; return None if unknown."""
    if not is_resolved(value + argument) or len(value) + len(argument) > _MAX_SUBSTITUTION_LENGTH:
        return None
    if operator[0] == "/":
        old_text, _, new_text = argument.replace("\\/", "\0").partition("/")
        if is_glob(old_text) or old_text[:1] in ("", "#", "%"):
            return None
        old_text, new_text = (
            text.replace("\0", "/").replace("\\", "") for text in (old_text, new_text)
        )
        return value.replace(old_text, new_text, -1 if operator == "//" else 1)
    split_indexes = range(len(value) + 1)
    for index in split_indexes if operator in ("#", "%%") else reversed(split_indexes):
        removed_text, remainder = value[:index], value[index:]
        if operator[0] == "%":
            removed_text, remainder = remainder, removed_text
        if matches_glob(argument, removed_text):
            return remainder
    return value
