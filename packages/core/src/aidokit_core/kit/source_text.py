"""Read user-written files, and locate YAML keys in them for error messages."""

import re
from collections.abc import Iterable
from pathlib import Path

from aidokit_core.errors import AidokitError

MAX_FILE_BYTES = 1_000_000


def read_text(file: Path, path: str, errors: str = "strict") -> str:
    """Read `file` as UTF-8 with normalized line endings. `path` names the file in errors."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            message = f"the file is over {MAX_FILE_BYTES:,} bytes"
            raise AidokitError("INPUT_TOO_LARGE", message, "Shorten or move it.", path=path)
        return file.read_text("utf-8-sig", errors)
    except UnicodeDecodeError:
        hint = "Save it as UTF-8. If it is not text, keep it elsewhere and refer to it."
        raise AidokitError("CONFIG_INVALID", "this is not UTF-8 text", hint, path=path) from None
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        hint = "Check the path and its permissions."
        raise AidokitError("CONFIG_INVALID", message, hint, path=path) from None


def find_key_line(text: str, keys: Iterable[object]) -> int:
    """Return the line number of the key path `keys` in the YAML header of `text`.

    If the key is missing, return the line number of its nearest existing ancestor.
    """
    offset, indent = 0, ""
    for key in keys:
        pattern = re.compile(rf"^{indent}[\"']?{re.escape(str(key))}[\"']?[ \t]*:", re.MULTILINE)
        if not (match := pattern.search(text, offset)):
            break
        offset, indent = match.start(), r"[ \t]+"
    return text.count("\n", 0, offset) + 1
