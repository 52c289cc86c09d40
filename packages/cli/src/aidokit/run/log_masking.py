"""Mask the secrets in the output logs of a child process."""

import json
from itertools import groupby
from pathlib import Path

from aidokit_watchdog.service import MASK_TEXT, filesystem, mask_secrets


def mask_logs(log_prefix: Path) -> None:
    """Mask the `.out` and `.err` files of `log_prefix`. Their JSON lines remain valid JSON."""
    for path in (f"{log_prefix}.out", f"{log_prefix}.err"):
        text = filesystem.read_text(path) or ""
        parts: list[str] = []
        for is_json, group in groupby(text.split("\n"), lambda line: line.startswith("{")):
            lines = list(group)
            # Plain lines are masked together, because a private key spans several.
            parts += map(_mask_json_line, lines) if is_json else [mask_secrets("\n".join(lines))]
        if (masked_text := "\n".join(parts)) != text:
            filesystem.write_atomically(path, masked_text)


def _mask_json_line(line: str) -> str:
    """Return `line` with its strings masked. A line that is not valid JSON is masked as text."""
    try:
        record = json.loads(line)
        masked_record = _mask_json_value(record)
    except ValueError, RecursionError:
        return mask_secrets(line)
    return line if masked_record == record else json.dumps(masked_record)


def _mask_json_value(value: object, key: str = "") -> object:
    """Return `value` with its strings masked. A string whose `key` names a secret is replaced."""
    match value:
        case dict():
            return {name: _mask_json_value(item, name) for name, item in value.items()}
        case list():
            return [_mask_json_value(item, key) for item in value]
        case str():
            label = f"{key}: {value[:200]}"
            is_labeled = mask_secrets(label) != f"{key}: {mask_secrets(value[:200])}"
            return MASK_TEXT if is_labeled else mask_secrets(value)
    return value
