"""Parse and serialize JSON with the C accelerator.

Importing `json` would double a hook's cost.

The accelerator is private, and a project's copy of the watchdog may run on newer Pythons than it
was tested on. On any accelerator failure, the functions fall back to the `json` module.
"""

from __future__ import annotations

__all__ = ["dumps", "loads"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _ScannerOptions:
    strict = True
    parse_float = float
    parse_int = int
    parse_constant = float

    def __getattr__(self, name: str) -> None:
        """Return None for every decoder hook, including those that a later Python adds."""


def loads(text: str) -> Any:
    """Parse `text` like `json.loads`. Raise ValueError for any text that cannot be parsed."""
    text = text.strip()
    try:
        value, end = __import__("_json").make_scanner(_ScannerOptions())(text, 0)
        if end == len(text):
            return value
    except Exception:
        pass
    import json

    try:
        return json.loads(text)
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error


def dumps(value: object) -> str:
    """Serialize `value` as one line of ASCII JSON."""
    try:
        accelerator = __import__("_json")
        encode_string = accelerator.encode_basestring_ascii
        encode = accelerator.make_encoder(
            None, repr, encode_string, None, ":", ",", False, False, True
        )
        return "".join(encode(value, 0))
    except Exception:
        import json

        return json.dumps(value, separators=(",", ":"), default=repr)
