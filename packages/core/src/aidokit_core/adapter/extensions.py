"""Lazy loading of an adapter's optional extension modules."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from aidokit_core.contract import AdapterManifest, ExtensionName
from aidokit_core.errors import AidokitError

_REQUIRED_MEMBERS: frozendict[ExtensionName, tuple[str, ...]] = frozendict(
    {
        "probe": ("call", "answer"),
        "health": ("__call__",),
        "scripted": ("launch", "read", "calls", "reply"),
        "headless": ("hook_checks", "invocation", "read", "account"),
        "transcripts": ("hook_bytes", "sessions", "messages", "command"),
        "plugin": ("events", "emit", "install", "remove"),
        "legacy": ("engine",),
    }
)


def load_extension(package: str, manifest: AdapterManifest, name: ExtensionName) -> Any:
    """Return the object `name` from the module `package.name`, or None if there is none.

    Raise `AidokitError` if `manifest` lists the extension but it is missing or incomplete.
    """
    module_name = f"{package}.{name}"
    has_module = (
        hasattr(sys.modules.get(package), "__path__") and find_spec(module_name) is not None
    )
    if manifest.extensions is None:
        return getattr(import_module(module_name), name) if has_module else None
    if name not in manifest.extensions:
        return None
    if not has_module:
        raise _build_load_error(manifest, name, f"there is no module {module_name}")
    extension = getattr(import_module(module_name), name, None)
    if extension is None:
        raise _build_load_error(manifest, name, f"{module_name} has no object named `{name}`")
    if missing_members := [
        member for member in _REQUIRED_MEMBERS[name] if not hasattr(extension, member)
    ]:
        raise _build_load_error(
            manifest, name, f"{module_name}.{name} lacks {', '.join(missing_members)}"
        )
    return extension


def _build_load_error(manifest: AdapterManifest, name: str, problem: str) -> AidokitError:
    message = f"the {manifest.name} adapter lists the extension `{name}`, but {problem}"
    hint = f"Correct {name}.py, or remove `{name}` from `extensions` in its adapter.md."
    return AidokitError("ADAPTER_LOAD_FAILED", message, hint)
