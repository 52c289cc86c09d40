"""Read the fenced code examples in docs/."""

import re
import textwrap
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def read_examples(page, language):
    """Return the dedented fenced blocks of `page` whose info string is `language`."""
    text = (DOCS_DIRECTORY / page).read_text("utf-8")
    blocks = re.findall(rf"^( *`{{3,}}){language}\n(.*?)^\1$", text, re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(block) for _, block in blocks]


def read_example(page, language):
    [block] = read_examples(page, language)
    return block
