"""Parse a file's tests and their skip markers, using the patterns of its `Language`."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from aidokit_watchdog.rules.weakened_tests.languages import Language

LEVEL_ENABLED, LEVEL_CONDITIONAL, LEVEL_DISABLED = range(3)
MARKER_KINDS = {
    "skip": (LEVEL_DISABLED, "is skipped"),
    "skip-if": (LEVEL_CONDITIONAL, "is skipped under a condition"),
    "fail": (LEVEL_DISABLED, "is marked as expected to fail"),
    "fail-if": (LEVEL_CONDITIONAL, "is marked as expected to fail"),
    "return": (LEVEL_DISABLED, "returns before its assertions"),
    "only": (LEVEL_DISABLED, "is excluded by an `only`"),
    "unused": (LEVEL_DISABLED, "is in a class that is renamed and no longer collected"),
}
_MAX_HEADER_LENGTH = 20_000
_MAX_NESTING_DEPTH = 40
_RETURN_PATTERN = (
    r"(?:if \(true\) )?(?:return|next)"
    r"(?: None| nil| Ok\(\(\)\)| done\(\)| Task\.CompletedTask)? *(?:;|$)"
)
_LITERALS_PATTERN = r"""(?:[\d\s"_+\-*=!<>,;()\[\]}]|true)*"""
_CONSTANT_ASSERTION_PATTERN = re.compile(
    r"(?i)assert(_eq|_ne|\.?(strict|deep|are|is)?(equals?|true|that|ok))?!?[ (]"
    r"(?!0\b(?! ?[=,] ?[=\d]))"  # `assert 0` marks unreachable code
    rf"(t, )?{_LITERALS_PATTERN}(\.isEqualTo{_LITERALS_PATTERN})?"
    rf"|expect\({_LITERALS_PATTERN}\.to[a-z_. ]*{_LITERALS_PATTERN}"
)
_QUOTED_STRING_PATTERN = re.compile(r"""\A(["'`])(.*)\1\Z""")
_FUNCTION_CALL_PATTERN = re.compile(r"\b(\w+)!?\(")
# A loop or a parametrized test, up to its table or to the `name` of the table.
_TABLE_USE_PATTERN = re.compile(
    r"(?:\bfor\b[^\n;]{1,80}? (?:in|of|range) &?|\bparams=|\.(?:each|for)\(|\bStream\.of(?=\()"
    r"|\bparametrize\(\s*(?:\"_*\"|[(\[][\"_,\s]*[)\]]),|@\w+Source\((?:\w+ = )?)"
    r"\s*(?=(?:self\.|this\.|Object\.\w+\(|enumerate\()?(?P<name>\w*))"
)
_ITERATED_NAME_PATTERN = re.compile(r"\b(\w+)\.(?:forEach|each)\b")
_ASSIGNMENT_PATTERN = re.compile(r"\b(?P<name>\w+)(?:: [^=\n]{1,100})? :?= ")
# The start of a list, including the type of a slice or a map in Go.
_LITERAL_PATTERN = re.compile(r"\s*(?:(?:\[\.*\]|map\[\w+\])[\w.*\[\]]+ ?\{|(?:&|vec!)?[(\[{])")


class CodeBlock:
    """A test, helper function or test group in the file `source`.

    Its header spans `start_offset` to `body_offset`, and its body continues to `end_offset`.
    """

    def __init__(
        self,
        source: ParsedTestFile,
        name_span: tuple[int, int],
        definition_offset: int,
        body_offset: int,
        end_offset: int,
    ) -> None:
        self.source, self.definition_offset = source, definition_offset
        self.body_offset, self.end_offset = body_offset, end_offset
        self.start_offset = source.find_header_start(definition_offset)
        self.header = source.masked_text[self.start_offset : body_offset]
        self.header_spans = (self.start_offset, name_span[0]), (name_span[1], body_offset)
        """The parts of the header before and after the name."""
        name, body = (
            " ".join(source.text_without_comments[start:end].split())
            for start, end in (name_span, (body_offset, min(end_offset, body_offset + 1000)))
        )
        self.name = _QUOTED_STRING_PATTERN.sub(r"\2", name) or body[:80]
        self.parent: CodeBlock | None = None
        self.is_group = False
        self.markers: set[str] = set()

    @property
    def enclosing_blocks(self) -> list[CodeBlock]:
        """The ancestors of this block, outermost first, followed by the block itself."""
        return [*self.parent.enclosing_blocks, self] if self.parent else [self]

    @cached_property
    def qualified_name(self) -> str:
        return " > ".join(block.name for block in self.enclosing_blocks if block.name)

    @cached_property
    def masked_body(self) -> str:
        return self.source.masked_text[self.body_offset : self.end_offset]

    @cached_property
    def body_tokens(self) -> tuple[str, ...]:
        """The word tokens of the body, without whitespace, punctuation or comments."""
        return tuple(
            re.findall(
                r"\w+", self.source.text_without_comments[self.body_offset : self.end_offset]
            )
        )

    @cached_property
    def words(self) -> set[str]:
        """The words of the body and of all enclosing headers, which may name a definition."""
        headers = " ".join(block.header for block in self.enclosing_blocks)
        return {*self.body_tokens, *re.findall(r"\w+", headers)} - {self.name}

    @cached_property
    def text(self) -> str:
        """The text of all enclosing headers and of the body, without comments."""
        text, blocks = self.source.text_without_comments, self.enclosing_blocks
        headers = "".join(text[block.start_offset : block.body_offset] for block in blocks)
        return headers + text[self.body_offset : self.end_offset]

    @cached_property
    def called_names(self) -> set[str]:
        return set(_FUNCTION_CALL_PATTERN.findall(self.masked_body))

    @cached_property
    def has_assertions(self) -> bool:
        return self.source.has_assertions(self.body_offset, self.end_offset)

    @property
    def has_assertion_syntax(self) -> bool:
        """Whether the body has an assertion, even one that cannot fail."""
        return bool(
            self.source.get_pattern("assertion").search(
                self.source.masked_text, self.body_offset, self.end_offset
            )
        )

    @property
    def is_shared(self) -> bool:
        """Whether the block is in a group whose tests other files inherit."""
        return any(self.source.matches_pattern("shared", b.header) for b in self.enclosing_blocks)

    @property
    def skip_level(self) -> int:
        """The highest `LEVEL_*` value of the block's markers."""
        return max((MARKER_KINDS[kind][0] for kind in self.markers), default=LEVEL_ENABLED)


class ParsedTestFile:
    """The tests, helpers and focused blocks of one source file.

    `text_without_comments` is `text` with comments replaced by spaces, and `masked_text` also masks
    string literals. All three have the same offsets.
    """

    def __init__(self, path: str, text: str, language: Language, is_collected: bool) -> None:
        self.path, self.text, self.language, self.is_collected = path, text, language, is_collected
        self._mask_comments_and_strings()
        self._match_brackets()
        self._newline_offsets = [match.start() for match in re.finditer("\n", text)]
        self.tests: list[CodeBlock] = []
        self.helpers: list[CodeBlock] = []
        self.focused_blocks: list[CodeBlock] = []
        blocks = self._assign_parents(
            [*self._find_blocks("group"), *self._find_blocks("definition")]
        )
        for block in blocks:
            if not block.is_group:
                is_test = "test" not in language or self.matches_pattern("test", block.header)
                (self.tests if is_test else self.helpers).append(block)
        self._assign_markers(blocks)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def words(self) -> set[str]:
        """The words of the code, outside its comments and strings."""
        return set(re.findall(r"\w+", self.masked_text))

    @cached_property
    def uncalled_helpers(self) -> set[object]:
        """The qualified name and the body tokens of each helper that no enabled test uses."""
        enabled_tests = (test for test in self.tests if test.skip_level < LEVEL_DISABLED)
        used_names = {word for test in enabled_tests for word in test.words}
        helpers = (
            helper
            for helper in self.helpers
            if helper.name not in used_names and not self.matches_pattern("setup", helper.header)
        )
        return {key for helper in helpers for key in (helper.qualified_name, helper.body_tokens)}

    @cached_property
    def table_offsets(self) -> set[int]:
        """The offsets of the brackets that open a table, which is a literal list of test cases."""
        code = self.masked_text
        uses = list(_TABLE_USE_PATTERN.finditer(code))
        names = {use["name"] for use in uses} | set(_ITERATED_NAME_PATTERN.findall(code))
        assignments = (m for m in _ASSIGNMENT_PATTERN.finditer(code) if m["name"] in names)
        offsets = set()
        for match in (*uses, *assignments):
            literal = _LITERAL_PATTERN.match(code, match.end())
            if literal and literal[0].rstrip("{ ").endswith("struct"):  # its fields come first
                literal = _LITERAL_PATTERN.match(code, self._find_closer(literal.end() - 1) + 1)
            if literal:
                offsets.add(literal.end() - 1)
        for match in re.finditer(r"\]\s*\.(forEach|each)\b", code):
            offsets.add(self._opening_offsets.get(match.start(), -1))
        return offsets

    def has_assertions(self, start_offset: int, end_offset: int) -> bool:
        """Return whether the span has an assertion that does more than compare literals."""
        statement_end = 0
        pattern = self.get_pattern("assertion")
        for match in pattern.finditer(self.masked_text, start_offset, end_offset):
            if match.start() >= statement_end:
                statement_end = self.find_outside_brackets(match.start(), r"[;\n](?!\s*\.)")[0]
                span = slice(match.start(), min(statement_end, end_offset))
                if (
                    re.search(r"[$#]\{", self.text_without_comments[span])  # an interpolation
                    or len(self.masked_text[span]) > 200
                    or not _CONSTANT_ASSERTION_PATTERN.fullmatch(self.masked_text[span])
                ):
                    return True
        return False

    def list_spans_between(
        self, group: CodeBlock | None, members: Collection[CodeBlock]
    ) -> list[tuple[int, int]]:
        """Return the spans of `group`, or of the file if None, that are outside its `members`."""
        starts = [group.body_offset if group else 0, *(member.end_offset + 1 for member in members)]
        ends = [member.start_offset for member in members]
        return list(zip(starts, [*ends, group.end_offset if group else len(self.text)]))

    def get_pattern(self, key: str) -> re.Pattern[str]:
        """Return the language's compiled pattern for `key`, or one that never matches."""
        return re.compile(self.language.get(key, "(?!)"), re.M)

    def matches_pattern(self, key: str, text: str) -> bool:
        """Return whether the language has a pattern for `key` that matches in `text`."""
        return key in self.language and bool(self.get_pattern(key).search(text))

    def get_line_number(self, offset: int) -> int:
        """Return the 1-based number of the line that contains `offset`."""
        return bisect_right(self._newline_offsets, offset - 1) + 1

    def find_outside_brackets(self, offset: int, pattern: str) -> tuple[int, str]:
        """Return the offset and text of the next match of `pattern` outside nested brackets.

        The search starts at `offset`. If the enclosing bracket closes first, return its offset and
        "".
        """
        search = re.compile(rf"(?P<target>{pattern})|[(\[{{]|(?P<closer>[)\]}}])").search
        limit = min(offset + _MAX_HEADER_LENGTH, len(self.masked_text))
        while match := search(self.masked_text, offset, limit):
            if match["target"] is not None or match["closer"]:
                return match.start(), match["target"] or ""
            offset = self._closing_offsets.get(match.start(), limit) + 1
        return limit, ""

    def find_header_start(self, definition_offset: int) -> int:
        """Return the offset of the first attribute or decorator above `definition_offset`."""
        code, prefix = self.masked_text, self.language.get("attribute")
        if not prefix:
            return definition_offset
        min_offset = max(definition_offset - _MAX_HEADER_LENGTH, 0)
        start_offset = offset = max(code.rfind("\n", min_offset, definition_offset) + 1, min_offset)
        while offset > min_offset:
            offset -= 1
            if not code[offset].isspace():
                if code[offset] in "{};":
                    break
                offset = code.rfind("\n", 0, self._opening_offsets.get(offset, offset)) + 1
                if not code[offset : offset + 200].lstrip().startswith(prefix):
                    break
                start_offset = offset
        return start_offset

    def _find_closer(self, opening_offset: int) -> int:
        return self._closing_offsets.get(opening_offset, len(self.masked_text))

    def _mask_comments_and_strings(self) -> None:
        """Set `text_without_comments` and `masked_text` from `text`."""
        pattern = f"({self.language['comment']})|({self.language['string']})"
        uncommented_parts, masked_parts, offset = [], [], 0
        for match in re.finditer(pattern, self.text, re.M):
            preceding_code, token = self.text[offset : match.start()], match[0]
            if token.startswith("<<"):  # the first line of a here-document is code
                first_line = token.split("\n")[0]
                preceding_code, token = preceding_code + first_line, token[len(first_line) :]
            blanked_comment = re.sub(".", " ", token) if match[1] else ""
            uncommented_parts += [preceding_code, blanked_comment or token]
            masked_parts += [
                preceding_code,
                blanked_comment or f'"{"_" * (len(token) - 2)}"'[: len(token)],
            ]
            offset = match.end()
        self.text_without_comments = "".join(uncommented_parts) + self.text[offset:]
        self.masked_text = "".join(masked_parts) + self.text[offset:]

    def _match_brackets(self) -> None:
        """Record the offsets of matching brackets in `masked_text`, and set `is_balanced`."""
        self._closing_offsets: dict[int, int] = {}
        self.is_balanced = True
        stack: list[int] = []
        for match in re.finditer(r"[()\[\]{}]", self.masked_text):
            if match[0] in "([{":
                stack.append(match.start())
            elif stack:
                self._closing_offsets[stack.pop()] = match.start()
            else:
                self.is_balanced = False
        # An unterminated string masks the rest of the file.
        self.is_balanced &= not stack and not (
            self.masked_text.endswith('_"') and self.text[-1] == "\n"
        )
        self._opening_offsets = {
            closing_offset: opening_offset
            for opening_offset, closing_offset in self._closing_offsets.items()
        }

    def _find_blocks(self, key: str) -> list[CodeBlock]:
        """Return the blocks that match the pattern for `key`, "group" or "definition"."""
        blocks = []
        for match in self.get_pattern(key).finditer(self.masked_text):
            block = (
                self._parse_call_block(match)
                if self.language["blocks"] == "call"
                else self._parse_definition_block(match)
            )
            if block:
                block.is_group = key == "group"
                blocks.append(block)
        return blocks

    def _parse_call_block(self, match: re.Match[str]) -> CodeBlock | None:
        """Parse a call such as `it("name", ...)` at `match`. Return None if it is not a test."""
        opening_offset = match.end()
        end_offset = self._find_closer(opening_offset)
        # A curried call, such as it.each(rows)("name", ...), has the name in its second call.
        if second_call := re.compile(r"\s*\(").match(self.masked_text, end_offset + 1):
            opening_offset = second_call.end() - 1
            end_offset = self._find_closer(opening_offset)
        comma_offset, separator = self.find_outside_brackets(opening_offset + 1, ",")
        if not separator and not self.masked_text[
            opening_offset + 1 : comma_offset
        ].strip().startswith('"'):
            return None
        offset, body_opener = self.find_outside_brackets(comma_offset, self.language["opens"])
        return CodeBlock(
            self,
            (opening_offset + 1, comma_offset),
            match.start(),
            offset + len(body_opener) if body_opener else comma_offset,
            end_offset,
        )

    def _parse_definition_block(self, match: re.Match[str]) -> CodeBlock:
        """Parse the function or group whose definition starts at `match`."""
        is_indent_based = self.language["blocks"] == "indent"
        opener_pattern = self.language.get("opens", r"\{")
        terminator_pattern = r"(?<![,\\])\n" if is_indent_based else ";"
        name_end_offset = (
            match.end() if "(" not in match[0] else match.start() + match[0].index("(")
        )
        offset, delimiter = self.find_outside_brackets(
            name_end_offset, f"{opener_pattern}|{terminator_pattern}"
        )
        body_offset = end_offset = offset + len(delimiter)
        if delimiter.endswith("{"):
            end_offset = self._find_closer(body_offset - 1)
        elif delimiter.strip("\n;") and is_indent_based:
            indent = len(match[0]) - len(match[0].lstrip())
            dedent_match = re.compile(rf"\n[ \t]{{0,{indent}}}[^\s)\]}}]").search(
                self.masked_text, body_offset
            )
            end_offset = dedent_match.start() if dedent_match else len(self.masked_text)
        elif delimiter.strip("\n;"):
            end_offset = self.find_outside_brackets(body_offset, ";")[0]
        name_span = match.span("name") if match["name"] else (match.end(), match.end())
        return CodeBlock(self, name_span, match.start(), body_offset, end_offset)

    def _assign_parents(self, blocks: list[CodeBlock]) -> list[CodeBlock]:
        """Set the `parent` of each of `blocks`, and return those not local to a function."""
        retained_blocks: list[CodeBlock] = []
        stack: list[CodeBlock] = []
        for block in sorted(blocks, key=lambda block: block.definition_offset):
            while stack and stack[-1].end_offset <= block.definition_offset:
                stack.pop()
            is_local = stack and not stack[-1].is_group and self.language["blocks"] != "call"
            if not is_local and len(stack) < _MAX_NESTING_DEPTH:
                block.parent = stack[-1] if stack else None
                retained_blocks.append(block)
                stack.append(block)
        return retained_blocks

    def _assign_markers(self, blocks: list[CodeBlock]) -> None:
        """Set the `markers` of each of `blocks`, including inherited ones, and `focused_blocks`."""
        file_markers = self._find_markers("text", self.text)
        members_by_parent: dict[CodeBlock | None, list[CodeBlock]] = {None: []}
        for block in blocks:
            members_by_parent.setdefault(block.parent, []).append(block)
            block.markers |= self._find_markers("head", block.header)
            if (
                block.is_group
                and self.matches_pattern("unused", block.header)
                and block.name not in self._base_class_names
            ):
                block.markers.add("unused")
        for group, members in members_by_parent.items():
            if group is None or group.is_group:
                markers = group.markers if group else file_markers
                spans = self.list_spans_between(group, members)
                code = "\n".join(self.masked_text[start:end] for start, end in spans)
                markers |= self._find_markers("around", code)
        for helper in self.helpers:
            if self.matches_pattern("setup", helper.header):
                markers = helper.parent.markers if helper.parent else file_markers
                markers |= self._find_body_markers(helper) - {"return"}
        for block in blocks:
            block.markers |= block.parent.markers if block.parent else file_markers
        self.focused_blocks = [
            block for block in blocks if self.matches_pattern("only", block.header)
        ]
        focused_blocks = set(self.focused_blocks)
        for test in self.tests:
            test.markers |= self._find_body_markers(test)
            if focused_blocks and focused_blocks.isdisjoint(test.enclosing_blocks):
                test.markers.add("only")

    @cached_property
    def _base_class_names(self) -> set[str]:
        """The names that occur as base classes in the file."""
        base_lists = re.findall(r"\bclass \w+\(([^()]*)", self.masked_text)
        return set(re.findall(r"\w+", " ".join(base_lists)))

    def _find_markers(self, location: str, text: str) -> set[str]:
        """Return the marker kinds whose `marks` pattern for `location` matches in `text`."""
        rules = self.language.get("marks", ())
        return {
            kind
            for rule_location, kind, pattern in rules
            if rule_location == location and re.search(pattern, text, re.M)
        }

    def _find_body_markers(self, block: CodeBlock) -> set[str]:
        """Return the kinds of the skip, expected-failure and early-return markers in `block`."""
        # The body's top-level statements are those indented no deeper than its first line.
        lines = [line for line in block.masked_body.split("\n") if line.strip()]
        indent = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
        top_level_lines = [line.strip() for line in lines if not line[: indent + 1].isspace()]
        unconditional_code = "\n".join(
            line for line in top_level_lines if not re.search(r"\b(if|unless)\b", line)
        )
        unconditional_kinds = self._find_markers("body", unconditional_code)
        all_kinds = self._find_markers("body", "\n".join(lines))
        kinds = unconditional_kinds | {
            kind.removesuffix("-if") + "-if" for kind in all_kinds - unconditional_kinds
        }
        if re.search(rf"^{_RETURN_PATTERN}\s*[^\s}}]", "\n".join(top_level_lines), re.M):
            kinds.add("return")
        return kinds
