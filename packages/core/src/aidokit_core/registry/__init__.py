"""Discover and load the adapters and stack packs that the `sources` module authorizes."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

from aidokit_core.contract import Adapter, AdapterManifest, StackPack
from aidokit_core.errors import AidokitError
from aidokit_core.registry import loading
from aidokit_core.registry.settings import UserSettings
from aidokit_core.registry.sources import (
    BUILT_IN_DISTRIBUTIONS,
    ComponentKind,
    ComponentSource,
    check_names,
    filter_authorized,
    find_installed_sources,
    read_manifest_modules,
)
lazy from aidokit_core.registry.install_command import format_adapter_hint

type ComponentLoader = Callable[[], Any]


@dataclass(frozen=True)
class Registry:
    """The loaders of the available adapters and stack packs, keyed by name."""

    adapters: Mapping[str, ComponentLoader]
    stack_packs: Mapping[str, ComponentLoader]
    sources: tuple[ComponentSource, ...] = ()
    """The source of each component, including those that are installed but untrusted."""

    @classmethod
    def discover(
        cls, before_import: Callable[[ComponentSource], object] = lambda source: None
    ) -> Self:
        """Build a registry from the installed entry points and the manifest's modules.

        First-party components are loaded lazily. Others are loaded immediately, so that load errors
        are reported early. `before_import` may raise to prevent the import of an installed
        component.
        """

        def load_source(source: ComponentSource) -> Any:
            before_import(source)
            return loading.load_entry_point(source)

        module_paths = read_manifest_modules()
        sources = find_installed_sources(UserSettings.load().trusted_distributions)
        check_names(filter_authorized(sources))
        loaders: dict[ComponentKind, dict[str, ComponentLoader]] = {"adapter": {}, "stack pack": {}}
        for source in filter_authorized(sources):
            loader = loaders[source.kind][source.name] = cache(partial(load_source, source))
            if source.trust_level != "first-party":
                loader()
        for path in module_paths:
            for source, component in loading.load_module(path):
                sources.append(source)
                check_names(filter_authorized(sources))
                loaders[source.kind][source.name] = partial(lambda instance: instance, component)
        adapters, packs = map(frozendict, loaders.values())
        return cls(adapters, packs, tuple(sources))

    def list_adapter_names(self) -> list[str]:
        return sorted(self.adapters)

    def list_stack_pack_names(self) -> list[str]:
        return sorted(self.stack_packs)

    def load_first_party_adapters(self) -> list[Adapter]:
        """Load all installed first-party adapters, and raise if one fails to load."""
        return [
            self.get_adapter(name)
            for name in self.list_adapter_names()
            if name in BUILT_IN_DISTRIBUTIONS["adapter"]
        ]

    def load_first_party_stack_packs(self) -> list[StackPack]:
        """Load all installed first-party stack packs, and raise if one fails to load."""
        return [
            self.get_stack_pack(name)
            for name in self.list_stack_pack_names()
            if name in BUILT_IN_DISTRIBUTIONS["stack pack"]
        ]

    def iter_loadable_first_party(self) -> Iterator[Adapter]:
        """Yield the first-party adapters, skipping any that fail to load.

        A load failure is an error only if that adapter is requested by name.
        """
        for manifest in self.read_first_party_manifests():
            with contextlib.suppress(AidokitError):
                yield self.get_adapter(manifest.name)

    def read_manifests(self) -> dict[str, AdapterManifest]:
        """Return the readable adapter manifests by name, without importing first-party adapters."""
        entry_points = {
            s.name: s.entry_point for s in self.sources if s.trust_level == "first-party"
        }
        manifests = {}
        for name in self.list_adapter_names():
            with contextlib.suppress(AidokitError):
                manifests[name] = (
                    loading.read_entry_point_manifest(entry_points.get(name))
                    or self.get_adapter(name).manifest
                )
        return manifests

    def read_first_party_manifests(self) -> list[AdapterManifest]:
        """Return the manifests of all installed first-party adapters.

        Unselected adapters are included, since a team may use a CLI without selecting it.
        """
        return [
            manifest
            for name, manifest in self.read_manifests().items()
            if name in BUILT_IN_DISTRIBUTIONS["adapter"]
        ]

    def get_adapter(self, name: str) -> Adapter:
        """Load and return the adapter `name`, or raise `ADAPTER_NOT_FOUND`."""
        if name in self.adapters:
            adapter: Adapter = self.adapters[name]()
            return adapter
        if name in BUILT_IN_DISTRIBUTIONS["adapter"]:
            hint = format_adapter_hint(BUILT_IN_DISTRIBUTIONS["adapter"][name])
            raise AidokitError("ADAPTER_NOT_FOUND", f"the {name} adapter is not installed", hint)
        available_names = {*self.adapters, *BUILT_IN_DISTRIBUTIONS["adapter"]}
        raise self._build_not_found_error(
            "ADAPTER_NOT_FOUND", "adapter", name, sorted(available_names)
        )

    def build_no_adapter_error(self) -> AidokitError:
        """Build the error for an environment in which no adapter is installed."""
        names = ", ".join(BUILT_IN_DISTRIBUTIONS["adapter"])
        hint = f"`aidokit init --adapter NAME` says how to install one of: {names}."
        return AidokitError("ADAPTER_NOT_FOUND", "no adapter is installed", hint)

    def get_stack_pack(self, name: str) -> StackPack:
        """Load and return the stack pack `name`, or raise `STACK_PACK_NOT_FOUND`."""
        if name not in self.stack_packs:
            available_names = self.list_stack_pack_names()
            raise self._build_not_found_error(
                "STACK_PACK_NOT_FOUND", "stack pack", name, available_names
            )
        pack: StackPack = self.stack_packs[name]()
        return pack

    def _build_not_found_error(
        self, code: str, kind: ComponentKind, name: str, available_names: list[str]
    ) -> AidokitError:
        for source in self.sources:
            if (source.kind, source.name, source.trust_level) == (kind, name, "untrusted"):
                hint = f"If you trust its code, run `aidokit adapters trust {source.distribution}`."
                return AidokitError(code, f"the {name} {kind} is installed, but not trusted", hint)
        hint = f"Use one of: {', '.join(available_names)}."
        return AidokitError(code, f"there is no {kind} {name!r}", hint)
