"""Render the kit's Markdown templates.

They have `<!-- if FLAG -->` ... `<!-- end -->` conditional blocks and `{{name}}` placeholders.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from aidokit_core.contract import ProjectContext

KIT_DIRECTORY = Path(__file__).parent

_CONDITIONAL_BLOCK_PATTERN = re.compile(r"<!-- if (not )?(\w+) -->\n(.*?)<!-- end -->\n", re.DOTALL)
_PLACEHOLDER_PATTERN = re.compile(r"\{\{(\w+)\}\}")


@cache
def read_kit_file(relative_path: str) -> str:
    """Return the text of the file at `relative_path` in `KIT_DIRECTORY`."""
    return (KIT_DIRECTORY / relative_path).read_text("utf-8")


@cache
def list_kit_files(subdirectory: str) -> Sequence[str]:
    """Return the relative paths of the kit files under `subdirectory`, sorted on all platforms."""
    directory = KIT_DIRECTORY / subdirectory
    return sorted(
        f.relative_to(directory).as_posix() for f in directory.rglob("[!.]*") if f.is_file()
    )


def render_template(text: str, ctx: ProjectContext, substitutions: Mapping[str, str] = {}) -> str:
    """Evaluate the conditional blocks of `text` for `ctx`, then apply `substitutions`.

    Placeholders are replaced last and in one pass, so that user text is never parsed as a template.
    """
    flags = {
        "roles": ctx.tier != "starter",
        "strict": ctx.tier == "strict",
        "beads": ctx.beads_enabled,
        "validation": bool(ctx.validation_commands),
        **dict.fromkeys(ctx.rules_paths, True),  # the project's adapters
    }
    text = _CONDITIONAL_BLOCK_PATTERN.sub(
        lambda match: match[3] if flags.get(match[2], False) != bool(match[1]) else "", text
    )
    text = re.sub(r"\n\n\n+", "\n\n", text).strip() + "\n"
    return _PLACEHOLDER_PATTERN.sub(lambda match: substitutions.get(match[1], match[0]), text)


def format_code(text: str) -> str:
    """Format `text` as a Markdown code span, or as a fenced block if it has several lines."""
    max_backtick_count = max(map(len, re.findall("`+", text)), default=0)
    if len(text.splitlines()) > 1:
        fence = "`" * max(3, max_backtick_count + 1)
        return "\n".join([f"{fence}sh", *text.splitlines(), fence])
    delimiter = "`" * (max_backtick_count + 1)
    padding = " " if text.startswith("`") or text.endswith("`") else ""
    return f"{delimiter}{padding}{text}{padding}{delimiter}"
