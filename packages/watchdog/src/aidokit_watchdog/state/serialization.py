"""Serialize plain classes as JSON. Importing `dataclasses` would slow every hook call."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Self = TypeVar("Self", bound="JsonRecord")


class JsonRecord:
    """A JSON-serializable object whose fields and their types are defined by `__init__`.

    `KEYS` maps each field to its JSON key. A key never changes, and a missing one is an error.

    `NESTED_TYPES` maps the fields that hold a record, or a list or dict of records, to its class.

    `OPTIONAL_FIELDS` lists the fields that are omitted while they are empty.
    """

    KEYS: dict[str, str]
    NESTED_TYPES: dict[str, type[JsonRecord]] = {}
    OPTIONAL_FIELDS: tuple[str, ...] = ()

    @classmethod
    def from_json(cls: type[Self], fields: dict[str, Any]) -> Self:
        """Build an instance from `fields`. Raise TypeError or AttributeError on a wrong type."""
        instance = cls()
        for field, default in vars(instance).items():
            value, nested_type = fields.get(cls.KEYS[field]), cls.NESTED_TYPES.get(field)
            if value is None:
                continue
            if nested_type and isinstance(default, dict):
                value = {key: nested_type.from_json(item) for key, item in value.items()}
            elif nested_type and isinstance(value, list):
                value = [nested_type.from_json(item) for item in value]
            elif nested_type:
                value = nested_type.from_json(value)
            elif type(default) is float and type(value) is int:
                value = float(value)
            if default is not None and type(value) is not type(default):
                raise TypeError(field)
            setattr(instance, field, value)
        return instance

    def as_json(self) -> dict[str, Any]:
        fields = {}
        for field, value in vars(self).items():
            if isinstance(value, JsonRecord):
                value = value.as_json()
            elif field in self.NESTED_TYPES and isinstance(value, dict):
                value = {key: item.as_json() for key, item in value.items()}
            elif field in self.NESTED_TYPES and value:
                value = [item.as_json() for item in value]
            if value or field not in self.OPTIONAL_FIELDS:
                fields[self.KEYS[field]] = value
        return fields


def evict_oldest(entries: dict[str, Any], max_size: int) -> None:
    """Delete the oldest keys of `entries` until at most `max_size` remain."""
    for key in list(entries)[:-max_size]:
        del entries[key]
