"""Find the sources and trust levels of adapters and stack packs, without importing them."""

import json
import os
import re
import site
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path
from typing import Any, Literal

lazy from packaging.utils import canonicalize_name

from aidokit_core.errors import AidokitError
from aidokit_core.registry.settings import read_json_object
from aidokit_watchdog.service import find_ancestor_with, find_checkout_root

type ComponentKind = Literal["adapter", "stack pack"]
type TrustLevel = Literal["first-party", "trusted", "manifest", "untrusted"]

ADAPTERS_VARIABLE = "AIDOKIT_ADAPTERS"
API_VERSION = 1
_ENTRY_POINT_GROUPS: frozendict[str, ComponentKind] = frozendict(
    {"aidokit.adapters": "adapter", "aidokit.stackpacks": "stack pack"}
)
_FIRST_PARTY_CATALOG = json.loads(
    resources.files(__package__).joinpath("first_party.json").read_bytes()
)
BUILT_IN_DISTRIBUTIONS: dict[ComponentKind, dict[str, str]] = {
    "adapter": _FIRST_PARTY_CATALOG["adapters"],
    "stack pack": _FIRST_PARTY_CATALOG["stackPacks"],
}
"""The distribution that provides each built-in component, keyed by kind and name."""
FIRST_PARTY_DISTRIBUTIONS = frozenset(
    {"aidokit", "aidokit-core", "aidokit-watchdog"}
    | {*kind.values() for kind in BUILT_IN_DISTRIBUTIONS.values()}
)
_COMMAND_NAMES = """
adapters add approve audit check conformance diff doctor exec explain handoff hook init lane log mcp
migrate new pause plugin prove purge redo remove restore run search show status sync task undo
uninstall validate verify
"""
_RESERVED_NAMES = "core none"
_MANIFEST_HINT = f"Correct the manifest, or unset {ADAPTERS_VARIABLE}."


@dataclass(frozen=True)
class ComponentSource:
    """An entry point of an installed distribution, or a module that the manifest lists."""

    kind: ComponentKind
    name: str
    trust_level: TrustLevel
    distribution: str = ""
    version: str = ""
    entry_point: metadata.EntryPoint | None = None
    path: Path | None = None

    @property
    def label(self) -> str:
        return self.distribution or str(self.path)

    @property
    def load_failure_hint(self) -> str:
        if self.trust_level == "first-party":
            return f"Reinstall {self.distribution} together with aidokit, or remove it."
        if self.trust_level == "trusted":
            return f"Upgrade it, or run `aidokit adapters untrust {self.distribution}`."
        return _MANIFEST_HINT if self.path else "Ask its author for a compatible version."


def list_installation_directories() -> list[str]:
    """Return the entries of `sys.path` that a cloned project cannot control.

    An environment inside the project is included only if it is the one that runs aidokit.
    """
    cwd = os.path.realpath(os.getcwd())
    project_root = find_checkout_root(cwd) or find_ancestor_with(cwd, ".aido") or cwd
    site_directories = {
        os.path.realpath(f) for f in (*site.getsitepackages(), site.getusersitepackages())
    }
    site_directories.add(str(Path(__file__).resolve().parents[2]))
    return [
        directory
        for directory, real_path in (
            (directory, os.path.realpath(directory)) for directory in sys.path
        )
        if real_path in site_directories
        or (os.path.isabs(directory) and not Path(real_path).is_relative_to(project_root))
    ]


def find_distribution(name: str) -> metadata.Distribution | None:
    """Return the distribution `name` from the installation directories, or None."""
    return next(iter(metadata.distributions(name=name, path=list_installation_directories())), None)


def read_metadata_field(distribution: metadata.Distribution, field: str) -> str:
    """Return the single-line `field` of `distribution`, or "".

    `distribution.metadata` would import and run the slow `email` parser.
    """
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    match = re.search(rf"^{field}:(.*)", text.partition("\n\n")[0], re.MULTILINE | re.IGNORECASE)
    return match[1].strip() if match else ""


def read_direct_url(distribution: metadata.Distribution) -> dict[str, Any] | None:
    """Return the parsed `direct_url.json` of `distribution`, or None if it came from an index."""
    text = distribution.read_text("direct_url.json")
    return None if text is None else dict(json.loads(text))


def find_installed_sources(trusted_names: Collection[str]) -> list[ComponentSource]:
    """Return a source for every installed aidokit entry point, including untrusted ones."""
    sources, seen_names = list[ComponentSource](), set[str]()
    for distribution in metadata.distributions(path=list_installation_directories()):
        if "[aidokit." not in (distribution.read_text("entry_points.txt") or ""):
            continue
        name = canonicalize_name(read_metadata_field(distribution, "Name"))
        if name in seen_names:  # shadowed by an earlier copy on the search path
            continue
        seen_names.add(name)
        trust_level: TrustLevel = (
            "first-party"
            if name in FIRST_PARTY_DISTRIBUTIONS
            else "trusted"
            if name in trusted_names
            else "untrusted"
        )
        sources += [
            ComponentSource(
                _ENTRY_POINT_GROUPS[entry_point.group],
                entry_point.name,
                trust_level,
                name,
                read_metadata_field(distribution, "Version"),
                entry_point,
            )
            for entry_point in distribution.entry_points
            if entry_point.group in _ENTRY_POINT_GROUPS
        ]
    return sorted(sources, key=lambda source: (source.kind, source.name))


def read_manifest_modules() -> list[Path]:
    """Validate the manifest that `AIDOKIT_ADAPTERS` names, and return its module paths."""
    manifest_path = os.environ.get(ADAPTERS_VARIABLE)
    if not manifest_path:
        return []
    if not os.path.isabs(manifest_path):
        message = f"{ADAPTERS_VARIABLE} must be an absolute path, and {manifest_path!r} is relative"
        raise AidokitError("ADAPTER_LOAD_FAILED", message, "Give an absolute path, or unset it.")

    def build_error(message: str, code: str = "ADAPTER_LOAD_FAILED") -> AidokitError:
        return AidokitError(code, message, _MANIFEST_HINT, path=manifest_path)

    fields = read_json_object(Path(manifest_path), "ADAPTER_LOAD_FAILED", _MANIFEST_HINT)
    version, modules = fields.get("apiVersion"), fields.get("modules")
    if type(version) is not int or version != API_VERSION:
        message = f"`apiVersion` must be {API_VERSION}, and {json.dumps(version)} is unsupported"
        raise build_error(message, "ADAPTER_SPEC_MISMATCH")
    if not isinstance(modules, list) or not all(isinstance(module, str) for module in modules):
        raise build_error("`modules` must be a list of absolute paths")
    paths: list[Path] = []
    for module in modules:
        if not os.path.isabs(module):
            raise build_error(f"{module!r} is a relative path; each module needs an absolute one")
        if not (module.endswith(".py") and os.path.isfile(module)):
            raise build_error(f"{module!r} is not an existing .py file")
        if any(path.samefile(module) for path in paths):
            raise build_error(f"{module!r} is a duplicate: that module is listed twice")
        paths.append(Path(module).resolve())
    return paths


def expand_adapter_name(short_name: str) -> str:
    """Return the built-in adapter name whose first word is `short_name`, else `short_name`."""
    return next(
        (
            name
            for name in BUILT_IN_DISTRIBUTIONS["adapter"]
            if name.partition("-")[0] == short_name
        ),
        short_name,
    )


def find_name_conflict(kind: ComponentKind, name: str) -> str | None:
    """Return the reason that a third-party component of `kind` cannot use `name`, or None."""
    if (expanded_name := expand_adapter_name(name)) in BUILT_IN_DISTRIBUTIONS[kind]:
        return f"it would override the built-in {kind} {expanded_name!r}"
    if name in _COMMAND_NAMES.split():
        return f"{name!r} clashes with the command `aidokit {name}`"
    return f"the name {name!r} is reserved" if name in _RESERVED_NAMES.split() else None


def check_names(sources: Iterable[ComponentSource]) -> None:
    """Raise if `sources` has a reserved or duplicate name, reporting the third-party source."""
    sources_by_name: dict[tuple[ComponentKind, str], ComponentSource] = {}
    for source in sorted(sources, key=lambda source: source.trust_level != "first-party"):
        existing_source = sources_by_name.setdefault((source.kind, source.name), source)
        message = source.trust_level != "first-party" and find_name_conflict(
            source.kind, source.name
        )
        if not message and existing_source is not source:
            message = (
                f"the {source.kind} id {source.name!r} is a duplicate of {existing_source.label}'s"
            )
        if message:
            raise AidokitError(
                "ADAPTER_LOAD_FAILED", f"{source.label}: {message}", source.load_failure_hint
            )


def filter_authorized(sources: Iterable[ComponentSource]) -> Iterator[ComponentSource]:
    """Return an iterator over the `sources` that are not untrusted."""
    return (source for source in sources if source.trust_level != "untrusted")
