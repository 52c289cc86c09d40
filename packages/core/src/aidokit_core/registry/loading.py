"""Import authorized adapters and stack packs, and validate them against the contract."""

import contextlib
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType
from typing import Any

from aidokit_core.adapter import read_manifest
from aidokit_core.contract import Adapter, AdapterManifest, StackPack, StackPackManifest
from aidokit_core.errors import AidokitError
from aidokit_core.registry import versions
from aidokit_core.registry.sources import ComponentKind, ComponentSource

_EXPORT_NAMES: frozendict[ComponentKind, str] = frozendict(
    {"adapter": "adapter", "stack pack": "pack"}
)
_EXPECTED_TYPES: frozendict[ComponentKind, tuple[type, type]] = frozendict(
    {
        "adapter": (Adapter, AdapterManifest),
        "stack pack": (StackPack, StackPackManifest),
    }
)
_read_manifest = cache(read_manifest)


def load_entry_point(source: ComponentSource) -> Any:
    """Import, validate and return the component at the entry point of `source`."""
    assert source.entry_point is not None
    with _wrap_load_errors(source):
        component = _validate_component(source, source.entry_point.load())
    if component.manifest.name != source.name:
        message = (
            f"its entry point is {source.name!r}, and its manifest {component.manifest.name!r}"
        )
        raise _build_load_error(source, message)
    return component


def read_entry_point_manifest(entry_point: EntryPoint | None) -> AdapterManifest | None:
    """Read `adapter.md` from the package of `entry_point` without importing it, or return None."""
    package_spec = entry_point and importlib.util.find_spec(entry_point.module.partition(".")[0])
    with contextlib.suppress(OSError, ValueError):
        return _read_manifest(package_spec.origin) if package_spec and package_spec.origin else None
    return None


def load_module(path: Path) -> list[tuple[ComponentSource, Any]]:
    """Import the module at `path`, and return its `adapter` and `pack` exports with sources."""
    base_source = ComponentSource("adapter", "", "manifest", path=path)
    with _wrap_load_errors(base_source):
        module = import_file(path)
        components = [
            (
                kind,
                _validate_component(replace(base_source, kind=kind), getattr(module, export_name)),
            )
            for kind, export_name in _EXPORT_NAMES.items()
            if hasattr(module, export_name)
        ]
    if not components:
        raise _build_load_error(base_source, "it exports neither `adapter` nor `pack`")
    return [
        (replace(base_source, kind=kind, name=instance.manifest.name), instance)
        for kind, instance in components
    ]


def _validate_component(source: ComponentSource, component: Any) -> Any:
    protocol, model = _EXPECTED_TYPES[source.kind]
    manifest: Any = getattr(component, "manifest", None)
    if isinstance(component, type) or not isinstance(manifest, model):
        message = f"it must export an instance whose `manifest` is of the type {model.__name__}"
        raise _build_load_error(source, message)
    if incompatibility := versions.find_incompatibility(component.manifest):
        raise _build_load_error(source, incompatibility, "ADAPTER_SPEC_MISMATCH")
    missing_members = [
        name for name in vars(protocol) if name[0] != "_" and not hasattr(component, name)
    ]
    if missing_members:
        message = f"its {source.kind} lacks {', '.join(missing_members)}"
        if source.kind == "adapter":
            message += "; define each, or subclass aidokit_core.adapter.BaseAdapter"
        raise _build_load_error(source, message)
    return component


def _build_load_error(
    source: ComponentSource, message: str, code: str = "ADAPTER_LOAD_FAILED"
) -> AidokitError:
    return AidokitError(code, f"{source.label}: {message}", source.load_failure_hint)


@contextlib.contextmanager
def _wrap_load_errors(source: ComponentSource) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # import-time output would corrupt --json
            yield
    except AidokitError:
        raise
    except (Exception, SystemExit) as error:
        raise _build_load_error(
            source, f"it failed to load: {type(error).__name__}: {error}"
        ) from error


def import_file(path: Path) -> ModuleType:
    """Import `path` without changing `sys.path`, so that sibling files cannot shadow modules."""
    top_package = path
    while (top_package.parent / "__init__.py").is_file() and top_package.parent.name.isidentifier():
        top_package = top_package.parent
    if top_package == path:
        # Load a standalone file as a package, so that BaseAdapter finds a sibling `dialect.py`.
        name = f"aidokit_listed_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
        return sys.modules.get(name) or _execute_module(name, path)
    existing_spec = importlib.util.find_spec(top_package.name)
    if existing_spec is None or existing_spec.origin is None:
        _execute_module(top_package.name, top_package / "__init__.py")
    elif Path(existing_spec.origin).resolve() != top_package / "__init__.py":
        raise ImportError(
            f"another module is already called {top_package.name}, at {existing_spec.origin}"
        )
    parts = path.relative_to(top_package.parent).with_suffix("").parts
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _execute_module(name: str, file: Path) -> ModuleType:
    search_paths = [str(file.parent)]
    spec = importlib.util.spec_from_file_location(
        name, file, submodule_search_locations=search_paths
    )
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
