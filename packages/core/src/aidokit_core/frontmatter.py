"""Parse and serialize Markdown with YAML frontmatter."""

import copy
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import yaml
lazy from pydantic import TypeAdapter

from aidokit_core.errors import AidokitError

__all__ = ["join", "split"]

_FRONTMATTER_PATTERN = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n*", re.DOTALL | re.MULTILINE)
# The C loader is ten times as fast, and `init` parses about 40 headers.
_FastLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_FastDumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_header_cache: dict[str, str] = {}  # a skill's header is serialized once per adapter


@lru_cache  # the kit's headers are read once for each adapter and each check
def _parse_header(header: str) -> Any:
    return yaml.load(header, _FastLoader) or {}


def split(text: str, path: str = "") -> tuple[dict[str, Any], str]:
    """Split `text` into its frontmatter fields and its body. `path` names the file in errors."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    match = _FRONTMATTER_PATTERN.match(text)
    if not match:
        return {}, text
    first_line = text.count("\n", 0, match.start(1)) + 1
    try:
        fields = copy.deepcopy(_parse_header(match[1]))
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # e.g. 2026-13-45
        mark = getattr(error, "problem_mark", None)
        raise AidokitError(
            "CONFIG_INVALID",
            f"the header is not valid YAML: {getattr(error, 'problem', error)}",
            "Correct that line. A value that holds a colon needs quotes.",
            path=path,
            line=first_line + (mark.line if mark else 0),
        ) from None
    if not isinstance(fields, dict):
        hint = "Write one `key: value` on each line between the `---` lines."
        raise AidokitError(
            "CONFIG_INVALID", "the header has no fields", hint, path=path, line=first_line
        )
    return fields, text[match.end() :]


def convert_to_json(fields: Mapping[str, Any], path: str) -> dict[str, Any]:
    """Convert the header `fields` to JSON-compatible values; YAML also has dates and sets."""
    try:
        return dict(TypeAdapter[Any](Any).dump_python(fields, mode="json"))
    except (ValueError, TypeError) as error:
        hint = "Write each value out as text, a number, a list or a table."
        raise AidokitError("CONFIG_INVALID", f"in the header: {error}", hint, path=path) from None


def join(fields: Mapping[str, Any], body: str) -> str:
    """Serialize `fields` as YAML frontmatter followed by `body`; the inverse of `split`.

    Fields that are None or empty are omitted.
    """
    non_empty_fields = {
        key: value for key, value in fields.items() if value not in (None, "", [], ())
    }
    cache_key = repr(non_empty_fields)
    if cache_key not in _header_cache:
        # The C dumper is faster, but unlike `SafeDumper` it escapes emoji.
        dumper = _FastDumper if cache_key.isascii() else yaml.SafeDumper
        _header_cache[cache_key] = yaml.dump(
            non_empty_fields, None, dumper, sort_keys=False, allow_unicode=True, width=10_000
        )
    return f"---\n{_header_cache[cache_key]}---\n\n{body.strip()}\n"
