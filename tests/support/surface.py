"""Describe the public API as lines of text, and check that no released line is removed."""

import inspect
import os
import typing
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

PINNED_DIRECTORY = Path(__file__).parents[1] / "surface" / "pinned"


def assert_pinned(name, entries, is_public=lambda entry: True):
    """Assert that `entries` contains each line pinned under `name`, and each public one is pinned.

    `is_public` selects the public entries. If AIDOKIT_PIN is set, new ones are added to the file.
    No line is ever removed from it.
    """
    file, entries = PINNED_DIRECTORY / f"{name}.txt", set(entries)
    pinned_entries = set(file.read_text("utf-8").splitlines() if file.exists() else ())
    public_entries = set(filter(is_public, entries))
    if os.environ.get("AIDOKIT_PIN"):
        pinned_entries |= public_entries
        file.write_text(
            "".join(f"{entry}\n" for entry in sorted(pinned_entries)), "utf-8", newline="\n"
        )
    removed_entries, unpinned_entries = pinned_entries - entries, public_entries - pinned_entries
    assert not removed_entries, f"Released entries were removed: {sorted(removed_entries)}"
    assert not unpinned_entries, f"Pin these with `nox -s generate`: {sorted(unpinned_entries)}"


def list_json_fields(command, value, path=""):
    """Yield the path of each field in `value`, the JSON output of `command`.

    Keys that are data, such as file paths, are skipped.
    """
    if isinstance(value, list):
        for item in value:
            yield from list_json_fields(command, item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if key.replace("_", "").isalnum():
                yield f"{command}: {path}.{key}"
                yield from list_json_fields(command, item, f"{path}.{key}")


def describe_module(module_name):
    module = import_module(module_name)
    for name in module.__all__:
        yield from _describe_object(f"{module_name}.{name}", getattr(module, name))


def _describe_object(name, api_object):
    yield name
    if typing.get_origin(api_object) is typing.Literal:
        yield from (f"{name} = {value!r}" for value in typing.get_args(api_object))
    elif inspect.isclass(api_object):
        yield from _describe_class(name, api_object)
    elif inspect.isfunction(api_object) or inspect.ismethod(api_object):
        yield from _describe_signature(name, api_object)


def _describe_class(name, cls):
    aidokit_bases = [base for base in cls.__mro__ if base.__module__.startswith("aidokit")]
    members = {
        key for base in aidokit_bases for key in (*vars(base), *inspect.get_annotations(base))
    }
    for member in members - {"model_config", "model_post_init"}:
        if not member.startswith("_"):
            attribute = getattr(cls, member, None)
            yield from _describe_object(
                f"{name}.{member}", attribute if inspect.isroutine(attribute) else None
            )
    if issubclass(cls, BaseModel):
        required = sorted(key for key, field in cls.model_fields.items() if field.is_required())
        yield f"{name}() needs only: {', '.join(required)}".rstrip()
    elif typing.Protocol in cls.__bases__:
        yield f"{name} asks only for: {', '.join(sorted(m for m in members if m[0] != '_'))}"
    elif inspect.isabstract(cls):
        yield f"{name} asks only for: {', '.join(sorted(cls.__abstractmethods__))}"
    elif any("__init__" in vars(base) for base in aidokit_bases):
        yield from _describe_signature(name, cls)


def _describe_signature(name, function):
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = [
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind not in variadic
    ]
    yield f"{name}() needs only: {', '.join(required)}".rstrip()
    yield from (
        f"{name}({parameter.name}=)"
        for parameter in parameters
        if parameter.default is not parameter.empty
    )
