"""Brace expansion: `a{b,c}` and `{1..3}`."""

from __future__ import annotations

import re

from aidokit_watchdog.shell.syntax.lexer import WordPart
from aidokit_watchdog.shell.syntax.limits import (
    MAX_BRACE_WORDS,
    check_nesting,
    check_size,
    raise_too_large,
)

MAX_RANGE_LENGTH = 100  # a longer range expands to its first and last items only

_RANGE_PATTERN = re.compile(
    r"(?:(-?\d{1,18})\.\.(-?\d{1,18})|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?(\d{1,9}))?"
)


def expand_braces(word: list[WordPart]) -> list[list[WordPart]]:
    """Return the words that `word` expands to, or `[word]` if a brace is unclosed."""
    atoms: list[WordPart] = []
    for part in word:
        if part.kind == "text" and not part.is_quoted:
            atoms += [
                _create_text_part(piece) for piece in re.split(r"([{},])", part.text) if piece
            ]
        else:
            atoms.append(part)
    # One entry per open brace: its completed alternatives, then the current one.
    stack: list[list[list[list[WordPart]]]] = [[[[]]]]
    for atom in atoms:
        delimiter = atom.text if atom.kind == "text" and not atom.is_quoted else ""
        if delimiter == "{":
            stack.append([[[]]])
            check_nesting(len(stack))
        elif delimiter == "," and len(stack) > 1:
            stack[-1].append([[]])
        else:
            suffixes = (
                _expand_group(stack.pop()) if delimiter == "}" and len(stack) > 1 else [[atom]]
            )
            stack[-1][-1] = _compute_product(stack[-1][-1], suffixes)
    return stack[0][0] if len(stack) == 1 else [word]


def _create_text_part(text: str) -> WordPart:
    return WordPart("text", text, False)


def _compute_product(
    prefixes: list[list[WordPart]], suffixes: list[list[WordPart]]
) -> list[list[WordPart]]:
    """Concatenate each of `prefixes` with each of `suffixes`. May modify `prefixes` in place."""
    word_count = len(prefixes) * len(suffixes)
    if word_count > MAX_BRACE_WORDS:
        raise_too_large(f"its braces expand to more than {MAX_BRACE_WORDS:,} words")
    check_size(word_count * (len(prefixes[0]) + len(suffixes[0])))
    if len(suffixes) == 1:
        for prefix in prefixes:
            prefix += suffixes[0]
        return prefixes
    return [prefix + suffix for prefix in prefixes for suffix in suffixes]


def _expand_group(alternatives: list[list[list[WordPart]]]) -> list[list[WordPart]]:
    """Expand one brace group: a list of `alternatives`, a range, or literal braces."""
    words = [word for alternative in alternatives for word in alternative]
    if len(alternatives) > 1:
        return words
    single_part = words[0][0] if len(words) == len(words[0]) == 1 else None
    match = (
        _RANGE_PATTERN.fullmatch(single_part.text)
        if single_part and not single_part.is_quoted
        else None
    )
    if match:
        return [[_create_text_part(item)] for item in _expand_range(*match.groups(""))]
    return [[_create_text_part("{"), *word, _create_text_part("}")] for word in words]


def _expand_range(
    start_number: str, end_number: str, start_letter: str, end_letter: str, increment: str
) -> list[str]:
    """Return the items of a numeric or alphabetic range. Unused bounds are empty strings."""
    start, end = (
        (int(start_number), int(end_number))
        if start_number
        else (ord(start_letter), ord(end_letter))
    )
    direction = 1 if start <= end else -1
    full_range = range(start, end + direction, direction * (int(increment or 1) or 1))
    numbers = [full_range[0], full_range[-1]] if full_range[MAX_RANGE_LENGTH:] else list(full_range)
    is_padded = any(len(bound) > 1 and bound[0] == "0" for bound in (start_number, end_number))
    width = max(len(start_number), len(end_number)) if is_padded else 0
    return [str(number).zfill(width) if start_number else chr(number) for number in numbers]
