"""Restore the tests that Rust keeps inside source files, for the cross-run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

_TEXT_PATTERN = re.compile(
    rb'//[^\n]*|/\*|\b[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*"'
    rb"|'(?:\\.[^'\n]*|[^\\'][\x80-\xbf]*)'",
    re.S,
)
_TEST_CONDITION = rb"cfg\s*\(\s*(?:all\s*\((?:[^()]*,)?\s*)?(?:doc)?test\s*[,)]"
_TEST_MARKER = rb"(?:\w+::)*(?:\w*test|test_case|quickcheck)\b"
_TEST_FUNCTION_PATTERN = re.compile(rb"#\s*\[\s*" + _TEST_MARKER)
_TEST_ATTRIBUTE_PATTERN = re.compile(rb"#\s*\[\s*(?:%s|%s)" % (_TEST_CONDITION, _TEST_MARKER))
_TEST_MODULE_PATTERN = re.compile(rb"#!\s*\[\s*" + _TEST_CONDITION)
_ATTRIBUTE_START_PATTERN = re.compile(rb"\s*#(?=\s*\[)")
_VISIBILITY_PATTERN = re.compile(rb"\s*(?:pub\b\s*(?:\([^)]*\))?\s*)?")
_DECLARATION_PATTERN = re.compile(
    rb"(?:(?:const|async|unsafe|extern)\s+)*"
    rb"((?:fn|mod|struct|enum|trait|type|const|static(?:\s+mut)?|macro_rules!)\s+(?:r#)?\w+)"
)
_STATEMENT_PATTERN = re.compile(rb"(?:use|static|type)\b|const\s+\w+\s*:")
_CONTAINER_PATTERN = re.compile(rb"(?:unsafe\s+)?(?:mod|impl|trait)\b")
_DELIMITER_PATTERN = re.compile(rb"[][(){};]")
_NON_SPACE_PATTERN = re.compile(rb"\S")
_MODULE_DOC_PATTERN = re.compile(rb"(?:\s*//.*\n)*\s*//!.*\n")
_DOC_EXAMPLE_PATTERN = re.compile(rb"//[/!] *```.*\n(?:.*\n)*?\s*//[/!] *```")


@dataclass(eq=False)
class _Item:
    """A Rust item. `prefix` is the comments and whitespace before `text`.

    `key` identifies the item among its siblings. `body` is the part of `text` between the braces
    of a module, an implementation or a trait. `is_test` means that only tests compile the item.
    """

    prefix: bytes
    text: bytes
    key: bytes
    body: slice | None = None
    is_test: bool = False
    has_test_function: bool = False


def restore_inline_tests(old: bytes, new: bytes) -> bytes:
    """Return the Rust source `new` with the tests of `old` in place of its own.

    Tests are `#[cfg(test)]` items, `#[test]` functions and the examples in doc comments. The result
    equals `new` if both versions have the same tests.
    """
    originals, items = list(_parse_items(old)), list(_parse_items(new))
    if any(_TEST_MODULE_PATTERN.match(original.text) for original in originals):
        return old
    source_keys = {original.key for original in originals if not original.is_test}
    parts = []
    for item in items:
        candidates = [original for original in originals if original.key == item.key]
        if candidates:
            original = min(
                candidates,
                key=lambda other: (other.is_test != item.is_test, other.text != item.text),
            )
            originals.remove(original)
            parts += [_restore_doc_examples(original, item), _restore_text(original, item)]
        elif not item.is_test or item.key in source_keys:
            parts += [item.prefix, _restore_text(None, item)]
    parts += [b"\n" + original.text + b"\n" for original in originals if original.is_test]
    return b"".join(parts)


def _restore_doc_examples(original: _Item, item: _Item) -> bytes:
    """Return the comments before `item`, or those before `original` if its examples changed."""
    examples = _DOC_EXAMPLE_PATTERN.findall(original.prefix)
    has_changed = examples and examples != _DOC_EXAMPLE_PATTERN.findall(item.prefix)
    return original.prefix if has_changed else item.prefix


def _restore_text(original: _Item | None, item: _Item) -> bytes:
    """Return the text of `item` with the tests of its earlier version `original`."""
    # A test helper that became ordinary code keeps its new text, since other code may use it.
    if original and original.is_test and (item.is_test or original.has_test_function):
        return original.text
    if item.body is None or item.is_test:
        return item.text
    old_body = original.text[original.body] if original and original.body else b""
    body = restore_inline_tests(old_body, item.text[item.body])
    return item.text[: item.body.start] + body + item.text[item.body.stop :]


def _parse_items(source: bytes) -> Iterator[_Item]:
    """Yield items whose `prefix` and `text` concatenate to `source`."""
    code = _mask_text(source)
    first_token = _NON_SPACE_PATTERN.search(code)
    module_doc = _MODULE_DOC_PATTERN.match(
        source, 0, first_token.start() if first_token else len(code)
    )
    offset = module_doc.end() if module_doc else 0
    yield _Item(source[:offset], b"", b"//!")
    while token := _NON_SPACE_PATTERN.search(code, offset):
        item = _parse_item(source, code, offset, token.start())
        offset = token.start() + len(item.text)
        yield item
    yield _Item(source[offset:], b"", b"")


def _parse_item(source: bytes, code: bytes, prefix_start: int, start: int) -> _Item:
    """Parse the item at `start` in `source`. `code` is `source` without comments and literals."""
    header_start = start
    while attribute := _ATTRIBUTE_START_PATTERN.match(code, header_start):
        header_start = _find_end(code, attribute.end(), b"]")[1]
    is_test = bool(_TEST_ATTRIBUTE_PATTERN.search(code, start, header_start))
    if visibility := _VISIBILITY_PATTERN.match(code, header_start):
        header_start = visibility.end()
    if code.startswith(b"#!", start):
        terminators = b"]"
    else:
        terminators = b";" if _STATEMENT_PATTERN.match(code, header_start) else b";}"
    body_start, end = _find_end(code, header_start, terminators)
    header = code[header_start : body_start if code[end - 1 : end] == b"}" else end]
    declaration = _DECLARATION_PATTERN.match(header)
    key = b" ".join((declaration[1] if declaration else header).split())
    item = _Item(source[prefix_start:start], source[start:end], key)
    item.has_test_function = bool(_TEST_FUNCTION_PATTERN.search(code, start, end))
    if _CONTAINER_PATTERN.match(header) and header.endswith(b"{"):
        item.body = slice(body_start - start, end - 1 - start)
    # A macro call such as `proptest! { #[test] fn ... }` has no attribute of its own.
    item.is_test = is_test or (item.has_test_function and not declaration and not item.body)
    return item


def _find_end(code: bytes, start: int, terminators: bytes) -> tuple[int, int]:
    """Return the offsets after the last outermost opening bracket and after the terminator.

    The terminator is the first byte of `terminators` from `start` on that no brackets enclose.
    """
    depth, body_start = 0, start
    for delimiter in _DELIMITER_PATTERN.finditer(code, start):
        if delimiter[0] in b"([{":
            body_start = body_start if depth else delimiter.end()
            depth += 1
        elif delimiter[0] != b";":
            depth -= 1
        if depth <= 0 and delimiter[0] in terminators:
            return body_start, delimiter.end()
    return body_start, len(code)


def _mask_text(source: bytes) -> bytes:
    """Return `source` with spaces in place of its comments, strings and character literals."""
    code, offset = bytearray(source), 0
    while match := _TEXT_PATTERN.search(source, offset):
        offset = _find_comment_end(source, match.end()) if match[0] == b"/*" else match.end()
        code[match.start() : offset] = b" " * (offset - match.start())
    return bytes(code)


def _find_comment_end(source: bytes, start: int) -> int:
    """Return the end offset of the block comment that is open at `start`. Comments can nest."""
    depth = 1
    for delimiter in re.compile(rb"/\*|\*/").finditer(source, start):
        depth += 1 if delimiter[0] == b"/*" else -1
        if not depth:
            return delimiter.end()
    return len(source)
