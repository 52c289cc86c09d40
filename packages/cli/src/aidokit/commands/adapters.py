"""The `adapters` and `search` commands."""

import click

from aidokit.output import (
    CommandResult,
    GlobalOptions,
    apply_with_confirmation,
    build_group_with_default,
    define_command,
    format_table,
)
lazy from aidokit.search import find_packages
lazy from aidokit.verify import inventory
lazy from aidokit.verify.verification import PackageVerifier
lazy from aidokit_core.registry import Registry


@define_command("adapters", "adapters")
def list_installed_adapters() -> CommandResult:
    """List the installed adapters and stack packs."""
    items = inventory.list_inventory(Registry.discover())
    rows = [
        (i.name, i.kind, i.version or "", i.level or "", i.enforcement_summary, i.trust)
        for i in items
    ]
    lines = format_table(("Name", "Kind", "Version", "Level", "Enforcement", "Trust"), rows)
    lines += [f"Note: {note}" for item in items for note in item.notes]
    lines.append("No signature was checked here; `aidokit verify` does that.")
    data = {
        key: [item.as_json() for item in items if item.kind == kind]
        for key, kind in (("adapters", "adapter"), ("stackPacks", "stack pack"))
    }
    return CommandResult(data, lines)


def _apply_trust_change(
    change: inventory.TrustChange, lines: list[str], options: GlobalOptions
) -> CommandResult:
    """Show `lines`, and apply `change` after the user confirms."""
    data = {
        "distribution": change.distribution,
        "trusted": sorted(change.trusted_distributions),
        "config": str(change.settings.path),
    }
    if not change.is_needed:
        line = f"{change.distribution} is loaded already. Nothing to change."
        return CommandResult({**data, "dryRun": options.dry_run}, [line])

    def save_change() -> CommandResult:
        change.apply()
        return CommandResult({}, ["Done."])

    return apply_with_confirmation(
        [*lines, f"  modify  {change.settings.path}"], data, save_change, options
    )


@define_command("trust", "adapters trust aidokit-adapter-NAME", is_mutating=True)
@click.argument("distribution")
def trust_distribution(distribution: str, options: GlobalOptions) -> CommandResult:
    """Allow aidokit to load an installed package's code. There is no sandbox."""
    change = inventory.plan_trust(distribution)
    provided_components = ", ".join(
        f"the {source.kind} {source.name}" for source in change.provided_sources
    )
    lines = [
        f"Trust {change.distribution}, which provides {provided_components}.",
        "There is no sandbox: its code will run with your privileges whenever aidokit loads",
        "adapters, in any project, and so will that of its later versions.",
    ]
    return _apply_trust_change(change, lines, options)


@define_command("untrust", "adapters untrust aidokit-adapter-NAME", is_mutating=True)
@click.argument("distribution")
def untrust_distribution(distribution: str, options: GlobalOptions) -> CommandResult:
    """Stop loading a package. Files that it generated are kept."""
    change = inventory.plan_untrust(distribution)
    return _apply_trust_change(change, [f"Stop loading {change.distribution}."], options)


@define_command("search", "search WORD")
@click.argument("words", nargs=-1, metavar="[WORD...]")
@click.option("--index-url", metavar="URL", help="A simple API. By default your index, or PyPI.")
@click.option("--offline", is_flag=True, help="Use only the catalog that aidokit ships.")
def search_packages(words: tuple[str, ...], index_url: str | None, offline: bool) -> CommandResult:
    """Find adapters and stack packs to install."""
    verifier = PackageVerifier(index_url=index_url, is_offline=offline)
    results = find_packages(" ".join(words), verifier)
    rows = [(e.name + "*" * e.installed, e.kind, e.distribution, e.badge) for e in results.entries]
    lines = (
        format_table(("Name", "Kind", "Package", "Badge"), rows) if rows else ["Nothing matches."]
    )
    if any(entry.installed for entry in results.entries):
        lines.append("* is installed.")
    if results.offline_reason:
        lines.append(
            f"Offline, so this is only the catalog that aidokit ships: {results.offline_reason}."
        )
    if any(entry.first_party and entry.badge != "verified" for entry in results.entries):
        lines.append("A first-party name is unverified too, until its signature has been checked.")
    data = {
        "results": [entry.as_json() for entry in results.entries],
        "index": verifier.index.url,
        "offline": results.offline_reason is not None,
        "reason": results.offline_reason,
    }
    return CommandResult(data, lines)


_GROUP_HELP = "List the installed adapters and stack packs, or trust one."
adapters_group = build_group_with_default(
    "adapters",
    "adapters",
    list_installed_adapters,
    [trust_distribution, untrust_distribution],
    _GROUP_HELP,
)
