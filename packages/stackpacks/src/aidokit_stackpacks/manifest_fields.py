"""Read fields from parsed manifests, in which any value may have the wrong type."""

from typing import Any


def get_value(data: object, *keys: str) -> Any:
    """Return the value at the path `keys` in `data`, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def get_table(data: object, *keys: str) -> dict[str, Any]:
    """Return the mapping at `keys` in `data` with string keys, or an empty one."""
    value = get_value(data, *keys)
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def get_list(data: object, *keys: str) -> list[Any]:
    """Return the list at `keys` in `data`, or an empty one."""
    value = get_value(data, *keys)
    return value if isinstance(value, list) else []


def get_strings(data: object, *keys: str) -> list[str]:
    """Return the strings in the list at `keys` in `data`, wrapping a single string in a list."""
    value = get_value(data, *keys)
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) is str]
