"""Find, insert and remove the marker-delimited managed block in a user's text file."""

import re
from typing import NamedTuple

from aidokit_core.errors import AidokitError
from aidokit_core.merge.text import BOM, detect_newline, normalize_text

_MARKER_PATTERN = re.compile(
    r"(?:^|(?<=\A\ufeff))[ \t]*(?:<!--|#) aidokit:(begin|end)(?: -->)?[ \t]*\r?$\n?", re.M
)


class ManagedBlock(NamedTuple):
    """A file split at its block markers into five parts, whose concatenation is the exact text."""

    text_before: str
    begin_marker: str
    body: str
    end_marker: str
    text_after: str

    @property
    def content(self) -> str:
        return normalize_text(self.body)

    def replace_content(self, content: str) -> str:
        """Return the file's text with the block body replaced by `content`."""
        body = content.replace("\n", detect_newline(self.begin_marker))
        return self.text_before + self.begin_marker + body + self.end_marker + self.text_after

    def remove_managed_lines(self, managed_text: str, newlines_before: str) -> str:
        """Return the file's text without the block, retaining lines not in `managed_text`."""
        managed_lines = set(managed_text.split("\n")[:-1])
        lines = re.findall(r".*\n", self.body)
        user_text = "".join(line for line in lines if line.rstrip("\r\n") not in managed_lines)
        prefix, newline = self.text_before, detect_newline(self.begin_marker)
        if normalize_text(prefix).endswith("\n\n") and not user_text:
            separator = newlines_before[:1] if self.text_after else newlines_before
            prefix = prefix.removesuffix(separator.replace("\n", newline))
        return prefix + user_text + self.text_after


def find_block(text: str, path: str) -> ManagedBlock | None:
    """Return the managed block in `text`, or None. Raise if the markers are not one pair."""
    if "\0" in text:
        raise AidokitError("CONFIG_INVALID", "not UTF-8 text", "Save it as UTF-8.", path=path)
    markers = list(_MARKER_PATTERN.finditer(text))
    if not markers:
        return None
    if [marker[1] for marker in markers] != ["begin", "end"]:
        raise AidokitError(
            "CONFIG_INVALID",
            "the aidokit:begin and aidokit:end markers are not one pair",
            "Restore the missing marker, or delete aidokit's text along with its marker.",
            path=path,
            line=text.count("\n", 0, markers[-1].start()) + 1,
        )
    begin, end = markers
    return ManagedBlock(
        text[: begin.start()], begin[0], text[begin.end() : end.start()], end[0], text[end.end() :]
    )


def pad_content(content: str, path: str) -> str:
    """Format `content` as a block body, with surrounding blank lines if `path` is Markdown."""
    # A marker quoted in the project's rules must not terminate the block.
    body = _MARKER_PATTERN.sub(
        lambda marker: marker[0].replace("aidokit:", "aidokit "), content.strip()
    )
    return f"\n{body}\n\n" if _is_markdown(path) else f"{body}\n"


def append_block(text: str, content: str, path: str) -> tuple[str, str]:
    """Append a block with `content` to `text`; return the result and the newlines before it."""
    normalized_text = normalize_text(text)
    newlines_before = (
        ""
        if text in ("", BOM) or normalized_text.endswith("\n\n")
        else "\n"
        if normalized_text[-1] == "\n"
        else "\n\n"
    )
    marker = "<!-- aidokit:{} -->\n" if _is_markdown(path) else "# aidokit:{}\n"
    block = newlines_before + marker.format("begin") + content + marker.format("end")
    return text + block.replace("\n", detect_newline(text)), newlines_before


def _is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown", ".mdc"))
