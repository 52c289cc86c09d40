"""Search the built-in catalog and a package index for adapters and stack packs."""

from dataclasses import dataclass
from typing import Literal

from aidokit.verify.verification import PackageVerifier
from aidokit_core.contract import Frozen
from aidokit_core.registry.publisher import VerificationUnavailableError
from aidokit_core.registry.sources import BUILT_IN_DISTRIBUTIONS, ComponentKind, find_distribution

DISTRIBUTION_PREFIXES: dict[ComponentKind, str] = {
    "adapter": "aidokit-adapter-",
    "stack pack": "aidokit-stackpack-",
}


class SearchEntry(Frozen):
    """One adapter or stack pack that matches a search."""

    name: str
    kind: ComponentKind
    distribution: str
    first_party: bool
    installed: bool
    badge: Literal["verified", "community / unverified"]


@dataclass(frozen=True)
class SearchResults:
    """The matching entries of a search."""

    entries: list[SearchEntry]
    offline_reason: str | None
    """The reason that the index was not searched, or None if it was."""


def find_packages(query: str, verifier: PackageVerifier) -> SearchResults:
    """Return the packages that match every term in `query`.

    An entry has the `verified` badge only if `verifier` checked its signature during this call.
    """
    catalog = [
        (kind, *pair)
        for kind, distributions in BUILT_IN_DISTRIBUTIONS.items()
        for pair in distributions.items()
    ]
    first_party_names = {distribution for _, _, distribution in catalog}
    try:
        index_names, offline_reason = (
            verifier.index.list_project_names(tuple(DISTRIBUTION_PREFIXES.values())),
            None,
        )
    except VerificationUnavailableError as error:
        index_names, offline_reason = [], str(error)
    catalog += [
        (kind, distribution.removeprefix(prefix), distribution)
        for kind, prefix in DISTRIBUTION_PREFIXES.items()
        for distribution in index_names
        if distribution.startswith(prefix) and distribution not in first_party_names
    ]
    terms = query.lower().replace("_", "-").split()
    matches = [entry for entry in catalog if all(term in " ".join(entry) for term in terms)]
    names_to_verify = (
        set()
        if offline_reason
        else first_party_names & {distribution for _, _, distribution in matches}
    )
    verified_names = {
        name for name in names_to_verify if verifier.verify_index_release(name).status == "verified"
    }
    entries = [
        SearchEntry(
            name=name,
            kind=kind,
            distribution=distribution,
            first_party=distribution in first_party_names,
            installed=find_distribution(distribution) is not None,
            badge="verified" if distribution in verified_names else "community / unverified",
        )
        for kind, name, distribution in matches
    ]
    return SearchResults(entries, offline_reason)
