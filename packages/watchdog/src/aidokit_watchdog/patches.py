"""Parse the `*** Begin Patch` format, in which one tool call changes multiple files."""

from __future__ import annotations

_FILE_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:")


def split_sections(patch: str) -> list[list[str]]:
    """Split `patch` into one list of lines per file, each beginning with its header."""
    sections: list[list[str]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        # The patch tools accept an indented header, so this parser must too.
        if line.strip().startswith(_FILE_HEADERS):
            sections.append([line.strip()])
        elif sections:
            sections[-1].append(line)
    return sections


def apply_hunks(text: str, body: list[str]) -> str | None:
    """Apply the hunks in `body` to `text`. Return None if a hunk does not match."""
    lines = text.split("\n")
    position = 0
    for anchor, old_lines, new_lines in _parse_hunks(body):
        stripped = [line.strip() for line in lines]
        if anchor in stripped[position:] and anchor:
            position = stripped.index(anchor, position)
        matches = (
            i for i in range(position, len(lines)) if stripped[i : i + len(old_lines)] == old_lines
        )
        start = next(matches, None) if old_lines else len(lines)
        if start is None:
            return None
        lines[start : start + len(old_lines)] = new_lines
        position = start + len(new_lines)
    return "\n".join(lines)


def _parse_hunks(body: list[str]) -> list[tuple[str, list[str], list[str]]]:
    """Return the anchor, the stripped old lines and the new lines of each hunk in `body`."""
    hunks: list[tuple[str, list[str], list[str]]] = [("", [], [])]
    for line in body:
        if line.startswith("***"):
            break
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), [], []))
            continue
        if line[:1] != "+":
            hunks[-1][1].append(line[1:].strip())
        if line[:1] != "-":
            hunks[-1][2].append(line[1:])
    return [hunk for hunk in hunks if hunk[1] or hunk[2]]
