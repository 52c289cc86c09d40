"""Parse aidokit's configuration and state files into their models."""

import json
from typing import Any

from pydantic import BaseModel, ValidationError

from aidokit_core.errors import AidokitError
from aidokit_core.merge.text import normalize_text

_CORRUPT_FILE_HINT = (
    "Correct it, or restore it from git. After a merge conflict, take either side and sync."
)


def build_corrupt_file_error(message: str, text: str, path: str, line: int = 0) -> AidokitError:
    """Build a `CORRUPT_STATE` error for `path`, with an encoding hint if `text` has a NUL."""
    hint = "Save it as UTF-8." if "\0" in text else _CORRUPT_FILE_HINT
    return AidokitError("CORRUPT_STATE", message, hint, path=path, line=line)


def load_json[Model: BaseModel](model: type[Model], text: str, path: str) -> Model:
    """Parse the JSON `text` into `model`. `path` names the file in errors."""
    try:
        return load_fields(model, json.loads(normalize_text(text)), path)
    except json.JSONDecodeError as error:
        raise build_corrupt_file_error(
            f"not valid JSON: {error.msg}", text, path, error.lineno
        ) from None


def load_fields[Model: BaseModel](model: type[Model], fields: Any, path: str) -> Model:
    """Validate `fields` against `model`. `path` names the file in errors."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"]))
        message = f"`{field}`: {first_error['msg']}" if field else "its structure is invalid"
        raise AidokitError("CORRUPT_STATE", message, _CORRUPT_FILE_HINT, path=path) from None
