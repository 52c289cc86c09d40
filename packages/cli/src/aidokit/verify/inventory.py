"""List the installed adapters and stack packs, and change the user's trusted distributions."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

lazy from packaging.utils import canonicalize_name

from aidokit_core.contract import AdapterManifest, Enforcement, Frozen, Stop
from aidokit_core.errors import AidokitError
from aidokit_core.registry import Registry, loading, sources, versions
from aidokit_core.registry.settings import UserSettings
from aidokit_core.registry.sources import ComponentKind, ComponentSource, TrustLevel


class InventoryItem(Frozen):
    """An installed adapter or stack pack. The manifest fields are set only if it is loaded."""

    name: str
    kind: ComponentKind
    trust: TrustLevel
    loaded: bool = False
    distribution: str | None = None
    version: str | None = None
    module: Path | None = None
    level: str | None = None
    spec_version: str | None = None
    contract_version: str | None = None
    sdk_version: str | None = None
    cli_target: str | None = None
    enforcement: dict[Stop, Enforcement] | None = None
    notes: tuple[str, ...] = ()

    @property
    def enforcement_summary(self) -> str:
        """The rule count for each strength, using the weaker of the edit and shell strengths."""
        strength_order = ["prompt", "post-hoc-only", "process-layer", "native"]
        counts = Counter(
            min(
                filter(None, (enforcement.edit_tools, enforcement.shell)),
                key=strength_order.index,
                default="prompt",
            )
            for enforcement in (self.enforcement or {}).values()
        )
        return ", ".join(
            f"{counts[strength]} {strength}"
            for strength in reversed(strength_order)
            if counts[strength]
        )


def list_inventory(registry: Registry) -> list[InventoryItem]:
    """Return an item for each component in `registry`."""
    return [_build_inventory_item(registry, source) for source in registry.sources]


def _build_inventory_item(registry: Registry, source: ComponentSource) -> InventoryItem:
    """Describe `source`, loading its manifest only if it is trusted."""
    item = InventoryItem(
        name=source.name,
        kind=source.kind,
        trust=source.trust_level,
        distribution=source.distribution or None,
        version=source.version or None,
        module=source.path,
    )
    if source.trust_level == "untrusted":
        note = f"{source.name} is not loaded until `aidokit adapters trust {source.distribution}`."
        return item.model_copy(update={"notes": (note,)})
    load_component = registry.get_adapter if source.kind == "adapter" else registry.get_stack_pack
    try:
        manifest = load_component(source.name).manifest
    except AidokitError as error:  # first-party only: third-party errors are raised earlier
        return item.model_copy(update={"notes": (f"{error}. {error.hint}",)})
    field_names = ["spec_version", "sdk_version"]
    if isinstance(manifest, AdapterManifest):
        field_names += ["contract_version", "cli_target", "enforcement"]
    fields = {name: getattr(manifest, name) for name in field_names}
    notes = tuple(versions.list_deprecations(manifest))
    return item.model_copy(
        update={**fields, "loaded": True, "level": manifest.conformance, "notes": notes}
    )


@dataclass(frozen=True)
class TrustChange:
    """The addition or removal of one trusted distribution."""

    settings: UserSettings
    distribution: str
    trusted_distributions: frozenset[str]
    provided_sources: tuple[ComponentSource, ...] = ()

    @property
    def is_needed(self) -> bool:
        return self.trusted_distributions != self.settings.trusted_distributions

    def apply(self) -> None:
        """Load the provided components, and then save the trusted distributions.

        Loading comes first because an incompatible trusted package would make every command fail.
        """
        for source in self.provided_sources:
            loading.load_entry_point(source)
        self.settings.save_trusted(self.trusted_distributions)


def plan_trust(name: str) -> TrustChange:
    """Plan adding the installed distribution `name` to the trusted distributions."""
    settings, distribution = UserSettings.load(), canonicalize_name(name)
    installed_sources = sources.find_installed_sources(settings.trusted_distributions)
    provided_sources = tuple(
        source for source in installed_sources if source.distribution == distribution
    )
    if not provided_sources:
        suggestions = [
            source.distribution for source in installed_sources if source.name == distribution
        ]
        hint = (
            f"Did you mean {suggestions[0]}?" if suggestions else "Install it beside aidokit first."
        )
        message = f"no installed distribution {name!r} has an adapter or a stack pack"
        raise AidokitError("ADAPTER_NOT_FOUND", message, hint)
    if provided_sources[0].trust_level != "untrusted":
        return TrustChange(settings, distribution, settings.trusted_distributions)
    sources.check_names([*sources.filter_authorized(installed_sources), *provided_sources])
    return TrustChange(
        settings, distribution, settings.trusted_distributions | {distribution}, provided_sources
    )


def plan_untrust(name: str) -> TrustChange:
    """Plan removing `name` from the trusted distributions.

    Nothing is loaded, so this works when the package is broken or uninstalled.
    """
    settings, distribution = UserSettings.load(), canonicalize_name(name)
    if distribution not in settings.trusted_distributions:
        hint = f"You trust: {', '.join(sorted(settings.trusted_distributions)) or 'none'}."
        raise AidokitError("ADAPTER_NOT_FOUND", f"{name!r} is not a package that you trust", hint)
    return TrustChange(settings, distribution, settings.trusted_distributions - {distribution})
