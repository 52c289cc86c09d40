"""Detect the user's edits to a 1.0 file from its git history."""

import difflib
from dataclasses import dataclass
from typing import Any

from aidokit_core import frontmatter
from aidokit_core.errors import AidokitError
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.merge.text import decode_text, normalize_text
from aidokit_watchdog.service import Git


@dataclass(frozen=True)
class UserEdits:
    """The header fields and body text that the user added to a file."""

    header_fields: dict[str, Any]
    """The header fields that were added or changed."""
    added_text: str


def find_user_edits(tree: OverlayTree, path: str) -> UserEdits | None:
    """Return the edits to `path` since its first commit; None if unchanged or never committed."""
    git = Git(str(tree.root))
    config_overrides = ("--root", "--no-follow", "--no-renames", "--no-show-signature")
    log_arguments = (
        "log",
        *config_overrides,
        "--diff-filter=A",
        "--format=%H",
        "--",
        f":(literal){path}",
    )
    commits = (git.read_line(*log_arguments) or "").split() if git.checkout_root else []
    initial_content = git.try_run("show", f"{commits[-1]}:./{path}") if commits else None
    current_text = normalize_text(tree.read_text(path) or "")
    if initial_content is None or normalize_text(decode_text(initial_content)) == current_text:
        return None
    old_header, old_body = split_frontmatter(normalize_text(decode_text(initial_content)))
    header, body = split_frontmatter(current_text)
    old_lines, new_lines = old_body.splitlines(), body.splitlines()
    opcodes = difflib.SequenceMatcher(None, old_lines, new_lines, autojunk=False).get_opcodes()
    hunks = ("\n".join(new_lines[start:end]) for tag, _, _, start, end in opcodes if tag != "equal")
    return UserEdits(
        {key: value for key, value in header.items() if old_header.get(key) != value},
        "\n\n".join(hunk.strip("\n") for hunk in hunks if hunk.strip()),
    )


def split_frontmatter(text: str) -> tuple[dict[str, Any], str]:
    """Split `text` into header and body, treating an invalid YAML header as part of the body."""
    try:
        return frontmatter.split(text)
    except AidokitError:
        return {}, normalize_text(text)
