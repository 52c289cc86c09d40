"""Text encoding, line-ending handling, diffs and three-way merging."""

import json
import re
import tempfile
lazy import difflib

from aidokit_watchdog.service import Git

BOM = "\ufeff"


def decode_text(data: bytes) -> str:
    """Decode `data` as UTF-8, so that invalid bytes round-trip through `encode_text`."""
    return data.decode("utf-8", "surrogateescape")


def encode_text(text: str) -> bytes:
    """Encode `text` as UTF-8, restoring the invalid bytes that `decode_text` escaped."""
    return text.encode("utf-8", "surrogateescape")


def is_text(data: object) -> bool:
    """Return whether `data` has no NUL or lone surrogate, which JSON escapes can produce."""
    serialized = json.dumps(data, default=str, ensure_ascii=False).replace("\\\\", "")
    return not re.search(r"\\u0000|[\ud800-\udfff]", serialized)


def normalize_text(text: str) -> str:
    """Strip a byte order mark from `text` and convert CRLF to LF; editors and git add both."""
    return text.removeprefix(BOM).replace("\r\n", "\n")


def detect_newline(text: str) -> str:
    """Return CRLF if `text` contains one, otherwise LF."""
    return "\r\n" if "\r\n" in text else "\n"


def copy_text_style(reference: str, text: str) -> str:
    """Return `text` with the byte order mark and line endings of `reference`."""
    return (BOM if reference.startswith(BOM) else "") + text.replace(
        "\n", detect_newline(reference)
    )


def restore_line_endings(original: str, edited: str) -> str:
    """Apply the line endings of `original` to `edited`, an edit of `normalize_text(original)`.

    Each unchanged line retains its original ending.
    """
    old_lines, new_lines = (
        re.findall(r".*\n|.+", text) for text in (original.removeprefix(BOM), edited)
    )
    matcher = difflib.SequenceMatcher(
        None, [line.replace("\r\n", "\n") for line in old_lines], new_lines
    )
    text = BOM if original.startswith(BOM) else ""
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        old_text = "".join(old_lines[start:end])
        newline = detect_newline(old_text if "\n" in old_text else original)
        text += (
            old_text
            if tag == "equal"
            else "".join(new_lines[new_start:new_end]).replace("\n", newline)
        )
    return text


def merge_three_way(base: str, theirs: str, ours: str) -> str | None:
    """Merge the user's `theirs` and the emitted `ours` against `base`; return None on conflict."""
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    merged = Git(tempfile.gettempdir()).merge_contents(
        encode_text(base), encode_text(theirs), encode_text(ours)
    )
    return None if merged is None else decode_text(merged)


def format_unified_diff(path: str, before: str, after: str) -> str:
    """Return the unified diff of `path` from the text `before` to the text `after`."""
    old_lines, new_lines = (normalize_text(text).splitlines() for text in (before, after))
    return "\n".join(
        difflib.unified_diff(old_lines, new_lines, f"a/{path}", f"b/{path}", lineterm="")
    )
