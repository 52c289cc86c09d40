"""The handler for `find`: convert its tests to a `FileSelection` and apply its actions."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.file_selection import FileSelection, get_relative_path
from aidokit_watchdog.shell.evaluate.globs import matches_glob
from aidokit_watchdog.shell.syntax.limits import check_nesting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.shell.evaluate.invocation import Invocation

    # Evaluates an entry, adding each action that it triggers to `entry.triggered_actions`.
    FindExpression = Callable[["_FindEntry"], bool]

_EXEC_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_PRINT_ACTIONS = ("-print", "-print0")
_GLOBAL_OPTIONS = (
    "-depth",
    "-d",
    "-xdev",
    "-mount",
    "-follow",
    "-noleaf",
    "-daystart",
    "-true",
    "-quit",
)
_TESTS_WITHOUT_VALUES = (
    "-empty",
    "-readable",
    "-writable",
    "-executable",
    "-false",
    "-nouser",
    "-nogroup",
)
_PRUNE_ACTION_INDEX = -1


class _FindEntry:
    """A file or directory that an expression is evaluated against."""

    def __init__(self, path: str, display_path: str, is_directory: bool) -> None:
        self.path = path
        self.display_path = display_path
        self.is_directory = is_directory
        self.triggered_actions: set[int] = set()


class _FindQuery:
    """The parsed expression and actions of one `find` command."""

    def __init__(self, words: list[str]) -> None:
        self.remaining_tokens = words[::-1]
        self.actions: list[list[str]] = []
        self.depth_limits = {"-mindepth": 0, "-maxdepth": 1 << 30}
        self.has_prune = "-prune" in words
        self.expression = self._parse_disjunction(0)
        if not self.actions:
            condition, print_action = self.expression, self._add_action(["-print"])
            self.expression = lambda entry: condition(entry) and print_action(entry)

    def _pop_token(self) -> str:
        return self.remaining_tokens.pop() if self.remaining_tokens else ""

    def _parse_disjunction(self, depth: int) -> FindExpression:
        check_nesting(depth)
        alternatives: list[list[FindExpression]] = [[]]
        while self.remaining_tokens and (word := self.remaining_tokens.pop()) != ")":
            if word in ("-o", "-or", ","):
                alternatives.append([])
            elif word not in ("-a", "-and"):
                alternatives[-1].append(self._parse_term(word, depth))
        return lambda entry: any(all(term(entry) for term in terms) for terms in alternatives)

    def _parse_term(self, word: str, depth: int) -> FindExpression:
        check_nesting(depth)
        if word in ("!", "-not"):
            operand = self._parse_term(self._pop_token(), depth + 1)
            return lambda entry: not operand(entry)
        if word == "(":
            return self._parse_disjunction(depth + 1)
        if word in _EXEC_ACTIONS:
            argv = [word]
            while (
                self.remaining_tokens
                and (token := self.remaining_tokens.pop()) != ";"
                and (token, argv[-1]) != ("+", "{}")
            ):
                argv.append(token)
            return self._add_action(argv)
        if word in (*_PRINT_ACTIONS, "-delete", "-ls", "-prune"):
            return self._add_action([word])
        if word in ("-printf", "-fprint", "-fprint0", "-fls", "-fprintf"):
            return self._add_action([word, self._pop_token()])
        if word in _GLOBAL_OPTIONS:
            return lambda _: True
        value = "" if word in _TESTS_WITHOUT_VALUES else self._pop_token()
        if word in self.depth_limits and value.isdecimal():
            self.depth_limits[word] = int(value[:9])
        if word in (*self.depth_limits, "-regextype"):
            return lambda _: True
        return lambda entry: _evaluate_test(word, value, entry)

    def _add_action(self, words: list[str]) -> FindExpression:
        """Register the action `words`, and return an expression that marks it as triggered."""
        action_index = _PRUNE_ACTION_INDEX if words == ["-prune"] else len(self.actions)
        if action_index != _PRUNE_ACTION_INDEX:
            self.actions.append(words)

        def trigger_action(entry: _FindEntry) -> bool:
            entry.triggered_actions.add(action_index)
            # File contents are not read, so no file is known to pass `-exec grep`.
            return words[1:2] not in (["grep"], ["rg"])

        return trigger_action

    def build_selection(self, directory: str, prefix: str, action_index: int) -> FileSelection:
        """Return the files under `directory` that trigger the action at `action_index`."""

        def get_triggered_actions(path: str, is_directory: bool) -> set[int]:
            entry = _FindEntry(path, selection.format_path(path), is_directory)
            self.expression(entry)
            return entry.triggered_actions

        def is_selected(path: str, is_directory: bool) -> bool:
            depth = 0 if path == directory else get_relative_path(path, directory).count("/") + 1
            if not self.depth_limits["-mindepth"] <= depth <= self.depth_limits["-maxdepth"]:
                return False
            parent = path
            for _ in range(depth - self.depth_limits["-mindepth"] if self.has_prune else 0):
                parent = os.path.dirname(parent)
                if _PRUNE_ACTION_INDEX in get_triggered_actions(parent, True):
                    return False
            return action_index in get_triggered_actions(path, is_directory)

        selection = FileSelection(directory, prefix, is_selected)
        return selection


def _evaluate_test(test: str, value: str, entry: _FindEntry) -> bool:
    """Return whether `entry` passes `test` with `value`.

    An unsupported test, such as `-user`, matches nothing.
    """
    display_path = entry.display_path
    if test in ("-iname", "-ipath", "-iwholename", "-iregex"):
        test, value, display_path = "-" + test[2:], value.lower(), display_path.lower()
    if test == "-name":
        return matches_glob(value, display_path.rstrip("/").rpartition("/")[2])
    if test in ("-path", "-wholename"):
        return matches_glob(value, display_path)
    if test == "-regex":
        from aidokit_watchdog.shell.programs.posix_regex import compile_posix_regex

        patterns = (
            compile_posix_regex(value, is_extended=is_extended) for is_extended in (False, True)
        )
        return any(pattern and pattern.fullmatch(display_path) for pattern in patterns)
    if test == "-type":
        return ("d" if entry.is_directory else "l" if os.path.islink(entry.path) else "f") in value
    try:
        return _evaluate_stat_test(test, value, entry)
    except (OSError, ValueError):
        return False


def _evaluate_stat_test(test: str, value: str, entry: _FindEntry) -> bool:
    """Evaluate a `test` that needs the file metadata of `entry`, such as `-size`."""
    import time

    file_stat = os.lstat(entry.path)
    if test == "-empty":
        return not entry.is_directory and not file_stat.st_size
    if test == "-size":
        unit = {"c": 1, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}.get(value[-1:], 512)
        actual = -(-file_stat.st_size // unit)
    elif test[2:] in ("time", "min"):
        actual = int((time.time() - file_stat.st_mtime) // (60 if test[2:] == "min" else 86400))
    else:
        return test in ("-readable", "-writable")
    threshold = int(value.strip("+-ckMGb"))
    return {"+": actual > threshold, "-": actual < threshold}.get(value[0], actual == threshold)


def handle_find(call: Invocation) -> bool:
    """Record the effects of each action of `find`, and set `call.output`."""
    words = call.args
    while words[:1] in ([f"-{letter}"] for letter in "HLPEXdfsx"):
        words = words[1:]
    path_count = next(
        (i for i, w in enumerate(words) if w[:1] == "-" or w in ("(", "!")), len(words)
    )
    query = _FindQuery(words[path_count:])
    output_words: list[str] | None = []
    for action_index, (action, *arguments) in enumerate(query.actions):
        selection_words = []
        for start_path in words[:path_count] or ["."]:
            directory = call.resolve_path(start_path)
            selection = (
                query.build_selection(directory, start_path, action_index) if directory else None
            )
            selection_words.append(
                call.state.register_selection(selection)
                if selection
                else call.state.create_placeholder("{}")
            )
        if action in _PRINT_ACTIONS and output_words is not None:
            output_words += selection_words
        elif action != "-delete":
            output_words = None
        _apply_action(call, action, arguments, selection_words)
    call.output = None if output_words is None else "".join(word + "\n" for word in output_words)
    return True


def _apply_action(
    call: Invocation, action: str, arguments: list[str], selection_words: list[str]
) -> None:
    """Record the effects of `action` with `arguments` on each of `selection_words`."""
    if action.startswith("-f") and arguments:
        call.record_write(arguments[0])
    cwd = call.cwd
    for word in selection_words:
        if action == "-delete":
            call.record_change("delete", word)
        elif action in _EXEC_ACTIONS:
            call.state.consume_steps(len(arguments))
            call.cwd = None if action.endswith("dir") else cwd
            call.run_program(
                [argument.replace("{}", word) for argument in arguments], is_wrapper=False
            )
            call.cwd = cwd
