"""Verify adapters before a project uses them, and track consent at the strict tier."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from aidokit.verify.verification import PackageStatus, PackageVerifier
from aidokit_core.errors import AidokitError
from aidokit_core.install import audit
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig, detect_layout
from aidokit_core.registry import Registry
from aidokit_core.registry.sources import ComponentSource, filter_authorized

VERIFIED_RELEASES_PATH = ".aido/run/verified.txt"
"""The file that lists each distribution and version verified in this checkout, one per line."""
_CONSENT_KIND = "unverified-adapter"


class AdapterTrustResult(NamedTuple):
    """The verification statuses of a plan's adapters, and those that still require consent."""

    statuses: tuple[PackageStatus, ...] = ()
    """The statuses of the adapters that are new to the project or lack strict-tier consent."""
    pending_consent: tuple[PackageStatus, ...] = ()


class VerifyingLoader:
    """Verifies each package before `registry` imports it, unless it passed in this checkout."""

    def __init__(self, root: Path) -> None:
        self._verified_releases = set(
            (OverlayTree(root).read_text(VERIFIED_RELEASES_PATH) or "").splitlines()
        )
        self._statuses: dict[str, PackageStatus] = {}
        self.registry = Registry.discover(before_import=self.get_status)

    def get_status(self, source: ComponentSource) -> PackageStatus:
        """Return the status of `source`, and raise if verification fails.

        A distribution with several stack packs is verified once.
        """
        if source.label not in self._statuses:
            self._statuses[source.label] = self._verify_source(source)
        return self._statuses[source.label].model_copy(update={"name": source.name})

    def _verify_source(self, source: ComponentSource) -> PackageStatus:
        release = f"{source.distribution} {source.version}"
        if release in self._verified_releases:
            return PackageStatus(
                name=source.name,
                distribution=source.distribution,
                version=source.version,
                status="verified",
                reason="it passed earlier in this checkout",
            )
        status = PackageVerifier().verify_source(source)
        if status.status == "failed":
            hint = f"Reinstall {status.distribution}, and run `aidokit verify {status.name}`."
            if status.code == "SIGNATURE_MISSING":
                hint = "Some mirrors drop signatures. Set `indexUrl` to one that keeps them."
            raise AidokitError("ADAPTER_LOAD_FAILED", status.summary_line, hint)
        self._verified_releases |= {release} if status.status == "verified" else set()
        return status

    def save_verified_releases(self, tree: OverlayTree) -> None:
        """Write the verified releases to `VERIFIED_RELEASES_PATH` in `tree`."""
        if self._verified_releases:
            tree.write_file(
                VERIFIED_RELEASES_PATH,
                "".join(f"{release}\n" for release in sorted(self._verified_releases)),
            )


def verify_new_adapters(tree: OverlayTree, loader: VerifyingLoader) -> AdapterTrustResult:
    """Verify the adapters that the unapplied plan in `tree` adds, or that lack required consent."""
    config, disk_tree = ProjectConfig.load(tree), OverlayTree(tree.root)
    previous_config = (
        ProjectConfig.find(disk_tree)
        if detect_layout(disk_tree) == config.contract_version
        else None
    )
    is_strict, consents = config.tier == "strict", _read_consents(tree)
    new_names = {*config.adapters} - {*(previous_config.adapters if previous_config else ())}
    statuses = tuple(
        loader.get_status(source)
        for source in filter_authorized(loader.registry.sources)
        if source.kind == "adapter" and source.name in config.adapters
        if source.name in new_names
        or (is_strict and (source.name, source.distribution) not in consents)
    )
    loader.save_verified_releases(tree)
    return AdapterTrustResult(statuses, filter_missing_consent(tree, statuses) if is_strict else ())


def filter_missing_consent(
    tree: OverlayTree, statuses: Iterable[PackageStatus]
) -> tuple[PackageStatus, ...]:
    """Return the unverified `statuses` that have no consent entry in the audit log of `tree`."""
    consents = _read_consents(tree)
    return tuple(
        status
        for status in statuses
        if status.status != "verified" and (status.name, status.distribution) not in consents
    )


def record_consent(tree: OverlayTree, statuses: Iterable[PackageStatus], method: str) -> None:
    """Append consent entries for `statuses` to the audit log in `tree`, written with the plan."""
    entries = [
        {
            "action": "consent",
            "consent": _CONSENT_KIND,
            "adapter": status.name,
            "distribution": status.distribution,
            "version": status.version,
            "status": status.status,
            "how": method,
        }
        for status in statuses
    ]
    audit.append_entries(tree, entries)


def _read_consents(tree: OverlayTree) -> list[tuple[Any, Any]]:
    """Return the adapter name and distribution of each consent entry in the audit log."""
    entries = [
        entry for entry in audit.read_log(tree).entries if entry.get("consent") == _CONSENT_KIND
    ]
    return [(entry.get("adapter"), entry.get("distribution")) for entry in entries]
