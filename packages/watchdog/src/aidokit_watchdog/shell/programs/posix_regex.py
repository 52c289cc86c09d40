"""Translate the regular expressions of `grep` and `find` to Python's syntax."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable

from aidokit_watchdog.shell.evaluate.invocation import ParsedArguments
from aidokit_watchdog.shell.evaluate.state import is_resolved

_CHARACTER_CLASSES = {
    "[:space:]": r"\s",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:alpha:]": "a-zA-Z",
    "[:alnum:]": "a-zA-Z0-9",
    "[:upper:]": "A-Z",
    "[:lower:]": "a-z",
}
_TOKEN_PATTERN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^]]){0,200}\]|\\.|.", re.DOTALL)
# Nested quantifiers can cause exponential backtracking.
_NESTED_QUANTIFIER_PATTERN = re.compile(r"[*+}]\)+[*+{]|\|[^()]*\)[*+{]")
_MAX_PATTERN_LENGTH = 500


def compile_posix_regex(
    pattern: str, *, is_extended: bool, flags: int = 0
) -> re.Pattern[str] | None:
    """Compile the POSIX `pattern`. Return None if it is invalid or may backtrack excessively."""
    if len(pattern) > _MAX_PATTERN_LENGTH:
        return None
    pieces = []
    for token in _TOKEN_PATTERN.findall(pattern):
        if token[0] == "[":
            for name, members in _CHARACTER_CLASSES.items():
                token = token.replace(name, members)
        elif token in (r"\<", r"\>"):
            token = r"\b"
        elif not is_extended and token[-1] in "(){}+?|":
            token = token[1] if len(token) == 2 else "\\" + token
        pieces.append(token)
    source = "".join(pieces)
    if _NESTED_QUANTIFIER_PATTERN.search(source) or source.count(".*") + source.count(".+") > 4:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return re.compile(source, flags)
    except (re.error, OverflowError, RecursionError):
        return None


def build_line_matcher(program: str, options: ParsedArguments) -> Callable[[str], bool] | None:
    """Return a predicate for lines that match the grep patterns in `options`.

    Return None if a pattern is unknown or cannot be compiled.
    """
    patterns, _ = options.split_patterns_and_files()
    is_extended = program in ("egrep", "rg", "ag") or options.has_option("-E -P --extended-regexp")
    if program == "fgrep" or options.has_option("-F --fixed-strings"):
        patterns, is_extended = [re.escape(pattern) for pattern in patterns], True
    flags = re.MULTILINE | (re.IGNORECASE if options.has_option("-i --ignore-case") else 0)
    anchors = (
        ("^", "$")
        if options.has_option("-x")
        else (r"\b", r"\b")
        if options.has_option("-w")
        else ("", "")
    )
    regexes = [
        compile_posix_regex(p.join(anchors), is_extended=is_extended, flags=flags) for p in patterns
    ]
    if options.has_option("-f") or not all(regexes) or not all(map(is_resolved, patterns)):
        return None
    return lambda text: any(regex.search(text) for regex in regexes if regex)
