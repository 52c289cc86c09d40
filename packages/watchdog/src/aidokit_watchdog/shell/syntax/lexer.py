"""Split shell text into words, and words into quoted, literal and expansion parts."""

from __future__ import annotations

from aidokit_watchdog.shell.syntax.limits import check_nesting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from aidokit_watchdog.shell.syntax.limits import StepBudget

    class ParsedCommand(Protocol):
        """A `parser.CommandNode`, which the lexer stores in `WordPart.body` as an opaque value."""

        kind: str


WORD_DELIMITERS = " \t\r\n;&|<>()"
_SPECIAL_CHARACTERS = "\\'\"$`"
_MAX_GLOB_GROUP_LENGTH = 200
_EXTGLOB_PREFIXES = ("?", "*", "+", "@", "!")
_ESCAPE_SEQUENCES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "e": "\x1b", "\\": "\\"}
_EXPANSION_OPERATORS = (":-", ":=", ":?", ":+", "##", "%%", "//", "-", "=", "?", "+", "#", "%", "/")


class ShellSyntaxError(Exception):
    """Raised when the text is not valid shell syntax."""


class WordPart:
    """A part of a word.

    `kind` is `text`, `variable`, `command`, `number` or `opaque` (any other construct). For every
    kind except `text`, the `text` attribute holds the source text.
    """

    name = ""
    index = ""
    operator = ""
    inner_parts: tuple[WordPart, ...] = ()
    body: ParsedCommand | None = None

    def __init__(self, kind: str, text: str, is_quoted: bool) -> None:
        self.kind = kind
        self.text = text
        self.is_quoted = is_quoted


class Lexer:
    """A cursor over shell text. `Parser` implements the parsing of commands nested in words."""

    def __init__(self, budget: StepBudget, text: str, depth: int) -> None:
        check_nesting(depth)
        self.budget = budget
        self.text = text
        self.position = 0
        self.depth = depth

    def parse_subshell(self) -> ParsedCommand:
        """Parse the commands from the current position to the closing parenthesis."""
        raise NotImplementedError

    def parse_script(self) -> ParsedCommand:
        """Parse the entire text."""
        raise NotImplementedError

    def peek(self, length: int = 1) -> str:
        """Return the next `length` characters without advancing."""
        return self.text[self.position : self.position + length]

    def consume_token(self, token: str) -> bool:
        """Advance past `token` if it is at the current position, and return whether it was."""
        is_match = self.text.startswith(token, self.position)
        self.position += len(token) * is_match
        return is_match

    def skip_whitespace(self) -> None:
        """Advance past blanks, comments and line continuations, but not newlines."""
        while True:
            char = self.peek()
            if char and char in " \t\r":
                self.position += 1
            elif char == "#":
                end = self.text.find("\n", self.position)
                self.position = len(self.text) if end < 0 else end
            elif char != "\\" or not self.consume_token("\\\n"):
                return

    def read_word(self) -> list[WordPart]:
        """Read the word at the current position. Return an empty list at an operator."""
        if self.peek(2) in ("<(", ">(", "=("):  # process substitution; `=(` is zsh syntax
            start, self.position = self.position, self.position + 2
            body = self.parse_subshell()
            part = WordPart("opaque", self.text[start : self.position], True)
            part.body = body
            return [part]
        parts = self.read_parts(WORD_DELIMITERS, is_quoted=False)
        while self.peek() == "(" and _accepts_glob_group(parts):
            start = self.position
            self.position = self.find_closing_parenthesis(start + 1) + 1
            parts.append(_parse_glob_group(parts[-1].text, self.text[start : self.position]))
            parts += self.read_parts(WORD_DELIMITERS, is_quoted=False)
        return parts

    def read_parts(self, terminators: str, *, is_quoted: bool) -> list[WordPart]:
        """Read word parts up to one of `terminators` or the end of the text."""
        text, parts, stop_characters = self.text, [], terminators + _SPECIAL_CHARACTERS
        while True:
            self.budget.consume_steps(1)
            start = index = self.position
            while index < len(text) and text[index] not in stop_characters:
                index += 1
            if index > start:
                parts.append(WordPart("text", text[start:index], is_quoted))
            self.position = index
            if index >= len(text) or text[index] in terminators:
                return parts
            self.position += 1
            parts += self._read_special_character(text[index], terminators, is_quoted)

    def _read_special_character(
        self, char: str, terminators: str, is_quoted: bool
    ) -> list[WordPart]:
        """Read the expansion, escape sequence or quoted string that `char` introduces."""
        if char == "$":
            return self._read_expansion(is_quoted)
        if char == "`":
            return [self._read_backticks(is_quoted)]
        if char == "\\":
            escaped = self.peek()
            if not escaped or (is_quoted and escaped not in "$`\\\n" + terminators):
                return [WordPart("text", char, True)]
            self.position += 1
            return [] if escaped == "\n" else [WordPart("text", escaped, True)]
        if is_quoted and (char == "'" or terminators != "}"):
            return [WordPart("text", char, True)]
        if char == "'":
            return [WordPart("text", self._read_until("'", allow_escapes=False), True)]
        inner_parts = self.read_parts('"', is_quoted=True)
        if not self.consume_token('"'):
            raise ShellSyntaxError
        return inner_parts or [WordPart("text", "", True)]

    def _read_until(self, terminator: str, *, allow_escapes: bool) -> str:
        """Return the text before `terminator`, and advance past the terminator."""
        text, start = self.text, self.position
        index = start if allow_escapes else text.find(terminator, start)
        while 0 <= index < len(text) and text[index] != terminator:
            index += 2 if text[index] == "\\" else 1
        if not 0 <= index < len(text):
            raise ShellSyntaxError
        self.position = index + 1
        return text[start:index]

    def _read_backticks(self, is_quoted: bool) -> WordPart:
        text = self._read_until("`", allow_escapes=True)
        part = WordPart("command", f"`{text}`", is_quoted)
        for char in '`$"\\' if is_quoted else "`$\\":
            text = text.replace("\\" + char, char)
        part.body = type(self)(self.budget, text, self.depth + 1).parse_script()
        return part

    def _read_expansion(self, is_quoted: bool) -> list[WordPart]:
        """Read the construct that follows a `$`."""
        start = self.position - 1
        if not is_quoted and self.consume_token("'"):
            escaped_text = self._read_until("'", allow_escapes=True)
            return [WordPart("text", decode_escapes(escaped_text, decode_quotes=True), True)]
        if not is_quoted and self.peek() == '"':
            return []
        part = self.read_arithmetic() or WordPart("variable", "", is_quoted)
        if part.kind == "number":
            pass
        elif self.consume_token("("):
            part.kind, part.body = "command", self.parse_subshell()
        elif self.consume_token("{"):
            self._read_braced_expansion(part)
        else:
            part.name = self._read_variable_name(is_braced=False)
            part.kind = "variable" if part.name else "text"
        part.text = self.text[start : self.position]
        return [part]

    def read_arithmetic(self) -> WordPart | None:
        """Read a `(( ... ))` expression, or return None if none starts at the current position."""
        if self.peek(2) != "((":
            return None
        end = self.find_closing_parenthesis(self.position + 2)
        if self.text[end : end + 2] != "))":
            return None
        part = WordPart("number", "((...))", True)
        inner_lexer = type(self)(self.budget, self.text[self.position + 2 : end], self.depth + 1)
        part.inner_parts = tuple(inner_lexer.read_parts("", is_quoted=True))
        self.position = end + 2
        return part

    def find_closing_parenthesis(self, start: int) -> int:
        """Return the index of the first unmatched `)` at or after `start`."""
        depth = 1
        for index in range(start, len(self.text)):
            char = self.text[index]
            if char == "(":
                depth += 1
                check_nesting(depth)
            elif char == ")":
                depth -= 1
                if not depth:
                    return index
        raise ShellSyntaxError

    def _read_variable_name(self, *, is_braced: bool) -> str:
        start, first_char = self.position, self.peek()
        if first_char and (first_char in "@*#?$!-" or (first_char.isdigit() and not is_braced)):
            self.position += 1
            return first_char
        while (char := self.peek()) == "_" or (char.isalnum() and char.isascii()):
            self.position += 1
        return self.text[start : self.position]

    def _read_braced_expansion(self, part: WordPart) -> None:
        """Read the body of `${...}` into `part`."""
        self.depth += 1
        check_nesting(self.depth)
        part.name = self._read_variable_name(is_braced=True)
        part.index = next(
            (
                subscript[1]
                for subscript in ("[@]", "[*]", "[0]", "[1]", "[2]")
                if self.consume_token(subscript)
            ),
            "",
        )
        part.operator = next(
            (operator for operator in _EXPANSION_OPERATORS if self.consume_token(operator)), ""
        )
        is_pattern = part.operator[:1] in ("#", "%", "/")
        part.inner_parts = tuple(self.read_parts("}", is_quoted=part.is_quoted and not is_pattern))
        if not self.consume_token("}"):
            raise ShellSyntaxError
        if part.inner_parts and not part.operator:
            part.kind = "opaque"
        self.depth -= 1


def decode_escapes(text: str, *, decode_quotes: bool = False) -> str:
    """Decode the backslash escapes in `text`; escaped quotes only if `decode_quotes` is set."""
    escapes = {**_ESCAPE_SEQUENCES, "'": "'", '"': '"'} if decode_quotes else _ESCAPE_SEQUENCES
    pieces, index = [], 0
    while (backslash_index := text.find("\\", index)) >= 0:
        escape = text[backslash_index : backslash_index + 2]
        pieces += [text[index:backslash_index], escapes.get(escape[1:], escape)]
        index = backslash_index + 2
    return "".join(pieces) + text[index:]


def _accepts_glob_group(parts: list[WordPart]) -> bool:
    """Return whether a `(` after `parts` belongs to a glob."""
    unquoted_text = "".join(
        part.text for part in parts if part.kind == "text" and not part.is_quoted
    )
    is_extended = bool(parts) and parts[-1].text.endswith(_EXTGLOB_PREFIXES)
    return is_extended or (
        ("*" in unquoted_text or "/" in unquoted_text) and not unquoted_text.endswith("=")
    )


def _parse_glob_group(prefix: str, group: str) -> WordPart:
    """Parse `group` as bash's `@(a|b)`, zsh's `(a|b)`, or a zsh qualifier such as `(N)`."""
    if not group[1:-1].strip("ND./"):
        return WordPart("text", "/" * ("/" in group), False)
    is_simple = len(group) < _MAX_GLOB_GROUP_LENGTH and not set(group[1:]) & set(
        _SPECIAL_CHARACTERS + "(/"
    )
    if not prefix.endswith(_EXTGLOB_PREFIXES):
        group, is_simple = "@" + group, is_simple and "|" in group
    return WordPart("text" if is_simple else "opaque", group, False)
