"""Expand a parsed word into the arguments that a program would receive."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.state import GlobWord, is_resolved
from aidokit_watchdog.shell.syntax.limits import check_size
from aidokit_watchdog.shell.syntax.parser import CommandNode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from aidokit_watchdog.shell.evaluate.invocation import ShellProtocol
    from aidokit_watchdog.shell.syntax.lexer import WordPart

_NUMERIC_VARIABLES = (
    "$",
    "?",
    "!",
    "#",
    "RANDOM",
    "BASHPID",
    "PPID",
    "SECONDS",
    "UID",
    "EPOCHSECONDS",
)
_SECRET_NAME_SUFFIXES = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_GLOB_ESCAPE_TABLE = {ord(char): "\\" + char for char in "*?[](\\"}


def expand_word(shell: ShellProtocol, word: list[WordPart]) -> list[str]:
    """Return the arguments that `word` expands to. Globs are left unexpanded, as `GlobWord`s."""
    words = [word]
    if any(p.kind == "text" and not p.is_quoted and "{" in p.text.replace("{}", "") for p in word):
        from aidokit_watchdog.shell.syntax.braces import expand_braces

        shell.state.consume_steps(sum(part.text.count("{") + part.text.count(",") for part in word))
        words = expand_braces(word)
    fields = [field for parts in words for field in _split_fields(shell, parts)]
    shell.state.consume_steps(len(fields))
    return fields


def expand_to_string(
    shell: ShellProtocol, word: Sequence[WordPart], *, as_glob: bool = False
) -> str:
    """Expand `word` without field splitting or globbing, as in an assignment.

    With `as_glob`, escape the wildcards in quoted parts.
    """
    pieces, length = [], 0
    for index, part in enumerate(word):
        text = " ".join(_expand_part(shell, part, index == 0))
        pieces.append(text.translate(_GLOB_ESCAPE_TABLE) if as_glob and part.is_quoted else text)
        length += len(text)
        check_size(length)
    return "".join(pieces)


def _split_fields(shell: ShellProtocol, word: list[WordPart]) -> list[str]:
    """Expand the parts of `word`, and split unquoted expansions at whitespace."""
    groups: list[list[tuple[str, bool]]] = [[]]
    for index, part in enumerate(word):
        values = _expand_part(shell, part, index == 0)
        if part.kind != "text":
            shell.state.consume_steps(sum(map(len, values)) // 100)
        if part.kind != "text" and not part.is_quoted:
            text = " ".join(values)
            values = [""] * text[:1].isspace() + text.split() + [""] * text[-1:].isspace()
        for value_index, value in enumerate(values):
            if value_index:
                groups.append([])
            if value or part.is_quoted:
                groups[-1].append((value, part.is_quoted))
    return [_build_field(group) for group in groups if group]


def _build_field(pieces: list[tuple[str, bool]]) -> str:
    """Join (text, is_quoted) `pieces`; return a `GlobWord` if they contain an unquoted wildcard."""
    text = "".join(piece for piece, _ in pieces)
    unquoted_text = "".join(piece for piece, is_quoted in pieces if not is_quoted)
    has_wildcard = any(wildcard in unquoted_text for wildcard in ("*", "?", "!(", "@(", "+("))
    if not (has_wildcard or ("[" in unquoted_text and "]" in unquoted_text)) or not is_resolved(
        text
    ):
        return text
    pattern = GlobWord(text)
    pattern.glob = "".join(
        p.translate(_GLOB_ESCAPE_TABLE) if is_quoted else p for p, is_quoted in pieces
    )
    return pattern


def _expand_part(shell: ShellProtocol, part: WordPart, is_first_part: bool) -> list[str]:
    """Return the values of `part`, with a placeholder for an unknown value."""
    if part.kind == "text":
        return [
            _expand_tilde(shell, part.text) if is_first_part and not part.is_quoted else part.text
        ]
    if part.kind == "variable":
        return _expand_variable(shell, part)
    expand_to_string(shell, part.inner_parts)  # evaluate nested command substitutions
    if isinstance(part.body, CommandNode):
        start_index = len(shell.state.analysis.invocations)
        output = shell.evaluate_node(part.body, None)
        shell.state.redirect_output(start_index, "")
        if part.kind == "command":
            text = shell.get_text(output)
            if text is not None:
                return [text.rstrip("\n")]
        shell.state.substitutions[shell.state.create_placeholder(part.text)] = output
    return [shell.state.create_placeholder(part.text, is_slashless=part.kind == "number")]


def _expand_tilde(shell: ShellProtocol, text: str) -> str:
    prefix = "of=" if text.startswith("of=~") else ""  # bash also expands `~` in dd's `of=~`
    if not text.startswith(prefix + "~"):
        return text
    user, slash, relative_path = text[len(prefix) + 1 :].partition("/")
    home = shell.get_variable({"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(user, ""))
    return (
        prefix
        + (home[0] if home else shell.state.create_placeholder("~" + user))
        + slash
        + relative_path
    )


def _expand_variable(shell: ShellProtocol, part: WordPart) -> list[str]:
    if part.name in _NUMERIC_VARIABLES:
        return [shell.state.create_placeholder(part.text, is_slashless=True)]
    values = shell.get_variable(part.name)
    if values is not None and part.name != "@" and part.index != "@":
        element_index = int(part.index) if part.index.isdigit() else 0
        values = [
            " ".join(
                values
                if "*" in (part.name, part.index)
                else values[element_index : element_index + 1]
            )
        ]
    action = part.operator[-1:]
    if action == "-" and values is None and part.name.endswith(_SECRET_NAME_SUFFIXES):
        return [shell.state.create_placeholder(part.text)]  # a sourced `.env` may have set it
    if action in ("-", "=", "+"):
        is_set = values is not None and (any(values) or part.operator[0] != ":")
        if is_set == (action == "+"):
            values = [expand_to_string(shell, part.inner_parts)]
            if action == "=":
                shell.variables[part.name] = values
        elif action == "+":
            values = [""] if values is not None else None
    elif action in ("#", "%", "/") and values is not None:
        from aidokit_watchdog.shell.evaluate.globs import apply_pattern_operator

        argument = expand_to_string(shell, part.inner_parts, as_glob=True)
        results = [apply_pattern_operator(value, part.operator, argument) for value in values]
        values = [
            shell.state.create_placeholder(part.text) if result is None else result
            for result in results
        ]
    return [shell.state.create_placeholder(part.text)] if values is None else values
