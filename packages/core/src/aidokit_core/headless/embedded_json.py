"""Extraction of JSON objects embedded in the output of a CLI or a model."""

import contextlib
import json
import re
from typing import Any


def extract_json_objects(text: str) -> list[dict[str, Any]]:
    """Return the non-empty top-level JSON objects in `text`, in order, skipping invalid ones."""
    objects, end, decoder = [], 0, json.JSONDecoder()
    for match in re.finditer(r'\{\s*"', text):
        if match.start() >= end:
            with contextlib.suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(text, match.start())
                objects.append(value)
    return objects
