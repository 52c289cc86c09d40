"""Check the spec, contract and core versions that an adapter or stack pack declares."""

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from aidokit_core import __version__
from aidokit_core.contract import (
    CONTRACT_VERSION,
    SPEC_VERSION,
    AdapterManifest,
    StackPackManifest,
)

SUPERSEDING_RELEASES = {"specVersion": {}, "contractVersion": {1: "0.1"}}
"""The core release that superseded each major version, keyed by field and major version."""
DEPRECATION_MINOR_RELEASES = 2
"""The number of further minor releases that still load a superseded major version."""


def compute_last_supported_release(superseded_in: str) -> tuple[int, int]:
    """Return the last (major, minor) release that loads a version replaced in `superseded_in`."""
    version = Version(superseded_in)
    return version.major, version.minor + DEPRECATION_MINOR_RELEASES


def find_incompatibility(
    manifest: AdapterManifest | StackPackManifest, core_version: str = __version__
) -> str | None:
    """Return the reason that `core_version` cannot load `manifest`, or None if it can."""
    for field, declared, current in _list_declared_versions(manifest):
        try:
            declared_version, current_version = Version(declared), Version(current)
        except InvalidVersion:
            return f"its {field} {declared!r} is not a version"
        if declared_version.release[:2] > current_version.release[:2]:
            return f"its {field} {declared} is newer than this aidokit's {current}"
        if declared_version.major < current_version.major:
            superseded_in = SUPERSEDING_RELEASES[field].get(declared_version.major)
            if superseded_in is None or Version(core_version).release[
                :2
            ] > compute_last_supported_release(superseded_in):
                return f"its {field} {declared} is not supported; this aidokit has {current}"
    try:
        if SpecifierSet(manifest.sdk_version).contains(core_version, prereleases=True):
            return None
    except InvalidSpecifier:
        return f"its sdkVersion {manifest.sdk_version!r} is not a range such as '>=0.1,<0.2'"
    return (
        f"its sdkVersion asks for aidokit-core {manifest.sdk_version}, and this is {core_version}"
    )


def list_deprecations(manifest: AdapterManifest | StackPackManifest) -> list[str]:
    """Return a warning for each superseded major version that `manifest` declares."""
    return [
        "{} has the deprecated {} {}, which loads until aidokit-core {}.{}.".format(
            manifest.name,
            field,
            declared,
            *compute_last_supported_release(SUPERSEDING_RELEASES[field][Version(declared).major]),
        )
        for field, declared, current in _list_declared_versions(manifest)
        if Version(declared).major < Version(current).major
    ]


def _list_declared_versions(
    manifest: AdapterManifest | StackPackManifest,
) -> list[tuple[str, str, str]]:
    """Return (field, declared version, current version) for each version field of `manifest`."""
    versions: list[tuple[str, str, str]] = [("specVersion", manifest.spec_version, SPEC_VERSION)]
    if isinstance(manifest, AdapterManifest):
        versions.append(("contractVersion", manifest.contract_version, CONTRACT_VERSION))
    return versions
