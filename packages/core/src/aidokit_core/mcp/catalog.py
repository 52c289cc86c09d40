"""Load the MCP server catalog, and list the suggested and installed servers of a project."""

import json
import re
from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import Literal

from aidokit_core.contract import Frozen, MCPDef, RoleName
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.init import detect_stacks
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.registry import Registry
from aidokit_watchdog.service import Git

_GIT_HOSTS = frozendict(github="github.com", gitlab="gitlab.com", bitbucket="bitbucket.org")
type _ServerState = Literal["installed", "yours", "suggested", "available"]


@cache
def load_catalog() -> tuple[MCPDef, ...]:
    """Load the server definitions from the bundled `catalog.json`."""
    text = resources.files(__package__).joinpath("catalog.json").read_bytes()
    return tuple(map(MCPDef.model_validate, json.loads(text)))


def suggest_servers(desired_state: DesiredState, servers: Iterable[MCPDef]) -> dict[str, str]:
    """Map the id of each of `servers` that is suggested for the project to the reason.

    Security-sensitive servers are never suggested.
    """
    active_triggers, reasons_by_id = _evaluate_triggers(desired_state), {}
    for server in servers:
        reasons = [
            active_triggers[trigger] for trigger in server.triggers if trigger in active_triggers
        ]
        reasons += (
            ["a stack pack suggests it"]
            if server.id in desired_state.pack_contributions.mcps
            else []
        )
        if reasons and not server.security_sensitive:
            reasons_by_id[server.id] = reasons[0]
    return reasons_by_id


def _evaluate_triggers(desired_state: DesiredState) -> dict[str, str]:
    """Map each catalog trigger that is true for the project to a human-readable reason."""
    ctx, packs = desired_state.ctx, desired_state.pack_contributions
    active_triggers = {
        "always": "useful in any project",
        f"os.{ctx.os}": f"this is {ctx.os}",
        f"conformance.{ctx.conformance}": f"the tier is {ctx.tier}",
        **{f"stack.has({name})": f"the project uses {name}" for name in ctx.stacks},
        **{f"stack.language({name})": f"the project has {name} code" for name in packs.languages},
        **{f"stack.has{trait.title()}": f"the project has a {trait}" for trait in packs.traits},
    }
    if ctx.beads_enabled:
        active_triggers["beadsEnabled"] = "the project uses Beads"
    if ctx.brownfield:
        active_triggers["brownfield"] = "the project already has code"
    remotes = Git(str(ctx.project_root)).read_line("remote", "--verbose") or ""
    for provider, host in _GIT_HOSTS.items():
        if re.search(rf"(\t|://|@)(\w+\.)?{re.escape(host)}[:/]", remotes, re.IGNORECASE):
            active_triggers[f"detect.{provider}Remote"] = f"a remote is on {host}"
    return active_triggers


class ListedServer(Frozen):
    """An MCP server and its state in the project, as `mcp list` reports it."""

    id: str
    state: _ServerState
    source: Literal["catalog", "custom", "user"]
    purpose: str = ""
    roles: tuple[RoleName, ...] = ()
    security_sensitive: bool = False
    reason: str | None = None
    """The reason that the server is suggested."""
    files: tuple[str, ...] = ()
    """The files that configure a user-defined server."""


def list_server_states(tree: OverlayTree, registry: Registry) -> list[ListedServer]:
    """Return the catalog, user-defined and installed servers, sorted by state.

    Before `init`, suggestions are based on the stacks that it would detect.
    """
    config = ProjectConfig.find(tree) or ProjectConfig(
        project_name=tree.name, adapters=(), stacks=detect_stacks(tree, registry, None, [])
    )
    desired_state = DesiredState.build(tree, config, registry)
    reasons = suggest_servers(desired_state, load_catalog())
    servers_by_id = {
        server.id: ListedServer(
            id=server.id,
            state="suggested" if server.id in reasons else "available",
            source="catalog",
            purpose=server.purpose,
            roles=server.suggested_for,
            security_sensitive=server.security_sensitive,
            reason=reasons.get(server.id),
        )
        for server in load_catalog()
    }
    for server_id, files in find_user_servers(desired_state).items():
        servers_by_id[server_id] = ListedServer(
            id=server_id, state="yours", source="user", files=tuple(files)
        )
    for mcp in desired_state.ctx.mcps:
        servers_by_id[mcp.server.id] = ListedServer(
            id=mcp.server.id,
            state="installed",
            source=mcp.source,
            purpose=mcp.server.purpose,
            roles=mcp.roles,
            security_sensitive=mcp.server.security_sensitive,
        )
    state_order = ("installed", "yours", "suggested", "available")
    return sorted(
        servers_by_id.values(), key=lambda listed_server: state_order.index(listed_server.state)
    )


def find_user_servers(desired_state: DesiredState) -> dict[str, list[str]]:
    """Map the id of each server that aidokit did not install to the files that configure it."""
    managed_ids = {mcp.server.id for mcp in desired_state.ctx.mcps}
    files_by_id: dict[str, set[str]] = {}
    for adapter in desired_state.adapters:
        for server in adapter.list_installed_mcps(desired_state.ctx):
            if server.id not in managed_ids:
                location = (server.extras or {}).get(
                    "file"
                ) or f"{adapter.manifest.name}'s settings"
                files_by_id.setdefault(server.id, set()).add(str(location))
    return {server_id: sorted(files) for server_id, files in files_by_id.items()}
