"""Plan the addition and removal of MCP servers as changes to the project config."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, get_args

from aidokit_core.contract import MCPDef, MCPInstallSpec, RoleName, SelectedMCP
from aidokit_core.contract.base import SLUG_HINT, is_slug
from aidokit_core.errors import AidokitError
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.lock import InstallLock
from aidokit_core.install.operations import plan_config_change
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import InstallPlan
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.merge.config import open_document
from aidokit_core.registry import Registry
from aidokit_watchdog.service import ABSENT
lazy from aidokit_core.mcp.catalog import find_user_servers, load_catalog

_ROLE_NAMES: tuple[RoleName, ...] = get_args(RoleName)


class ServerRequest(NamedTuple):
    """A request to add a server. Empty fields default to the project's or the catalog's value."""

    id: str
    roles: Sequence[str] = ()
    spec: MCPInstallSpec | None = None


def needs_consent(mcp: SelectedMCP) -> bool:
    """Return whether installing `mcp` requires the user's confirmation at a terminal."""
    return mcp.source == "custom" or mcp.server.security_sensitive


def lacks_command(config: ProjectConfig, server_id: str) -> bool:
    """Return whether `server_id` is an uninstalled catalog server without a command or URL."""
    is_installed = any(mcp.server.id == server_id for mcp in config.state.mcps)
    return not is_installed and any(s.id == server_id and not s.install for s in load_catalog())


def describe_server(mcp: SelectedMCP) -> str:
    """Describe the command or URL of `mcp`, its environment variables and its allowed callers."""
    clauses = []
    for spec in mcp.server.install.values():
        clauses.append(
            f"connects to {spec.url}" if spec.url else f"runs {shlex.join(_build_argv(spec))}"
        )
        clauses += [f"is given ${name}" for name in _list_env_variables(spec)]
    callers = ", ".join(["the main conversation", *mcp.roles])
    return f"{mcp.server.id} {'; '.join(clauses)}; may be called by {callers}"


def plan_add_servers(
    tree: OverlayTree,
    registry: Registry,
    config: ProjectConfig,
    requests: Sequence[ServerRequest],
    action: str,
    *,
    is_interactive: bool,
) -> tuple[InstallPlan, list[SelectedMCP]]:
    """Plan adding `requests` to `config`; return the plan and the new or changed servers.

    The plan records consent, so apply it only after the user has confirmed each server for which
    `needs_consent` is true. `is_interactive` means that the user confirms the other servers too.
    """
    current_mcps = {mcp.server.id: mcp for mcp in config.state.mcps}
    requested_mcps = {
        request.id: resolve_server_request(request, current_mcps.get(request.id))
        for request in requests
    }
    added_mcps = [mcp for mcp in requested_mcps.values() if mcp not in current_mcps.values()]
    if added_mcps:
        _reject_user_server_conflicts(DesiredState.build(tree, config, registry), added_mcps)
    _drop_deleted_lock_entries(tree, requested_mcps)
    audit_entries = [
        {
            **build_audit_entry("mcp-install", mcp),
            "userConfirmed": is_interactive or needs_consent(mcp),
        }
        for mcp in added_mcps
    ]
    new_config = config.replace_mcps(list((current_mcps | requested_mcps).values()))
    plan = plan_config_change(tree, registry, new_config, action, audit_entries=audit_entries)
    for mcp in added_mcps:
        plan.notes += _list_server_notes(mcp)
    return plan, added_mcps


def plan_remove_server(tree: OverlayTree, registry: Registry, server_id: str) -> InstallPlan:
    """Plan the removal of the server `server_id`, which aidokit must have installed."""
    config = ProjectConfig.load(tree)
    current_mcps = {mcp.server.id: mcp for mcp in config.state.mcps}
    if server_id not in current_mcps:
        files = find_user_servers(DesiredState.build(tree, config, registry)).get(server_id)
        hint = f"It is your own: edit {', '.join(files)}." if files else "See `aidokit mcp list`."
        raise AidokitError("MCP_INSTALL_FAILED", f"aidokit did not install {server_id!r}", hint)
    audit_entry = build_audit_entry("mcp-uninstall", current_mcps.pop(server_id))
    new_config = config.replace_mcps(list(current_mcps.values()))
    return plan_config_change(tree, registry, new_config, "mcp-remove", audit_entries=[audit_entry])


def resolve_server_request(request: ServerRequest, current_mcp: SelectedMCP | None) -> SelectedMCP:
    """Validate `request`, and fill its empty fields from `current_mcp` or the catalog."""
    definition = next((server for server in load_catalog() if server.id == request.id), None)
    for role in request.roles:
        if role not in _ROLE_NAMES:
            hint = f"Use one of: {', '.join(_ROLE_NAMES)}."
            raise AidokitError("BAD_INVOCATION", f"there is no role {role!r}", hint)
    if not is_slug(request.id):
        raise AidokitError("BAD_INVOCATION", "that is not a valid server id", SLUG_HINT)
    default_roles = (
        current_mcp.roles if current_mcp else definition.suggested_for if definition else ()
    )
    roles = tuple(role for role in _ROLE_NAMES if role in request.roles) or default_roles
    if request.spec is not None:
        server = definition or MCPDef(id=request.id, name=request.id, purpose="Custom")
        server = server.model_copy(update={"install": {"*": request.spec}, "homepage": None})
        return SelectedMCP(server=server, roles=roles, source="custom")
    if current_mcp and (current_mcp.source == "custom" or definition is None):
        return current_mcp.model_copy(update={"roles": roles})
    usage = f"`aidokit mcp add {request.id} -- COMMAND ARGS`, or with --custom-url URL"
    if definition is None:
        hint = f"Use one of {', '.join(s.id for s in load_catalog())}; or add your own: {usage}."
        raise AidokitError("MCP_NOT_IN_CATALOG", f"the catalog has no {request.id!r}", hint)
    if not definition.install:
        message = (
            f"the makers of {definition.name} publish no MCP server that aidokit could confirm"
        )
        raise AidokitError("MCP_INSTALL_FAILED", message, f"Name the one that you use: {usage}.")
    return SelectedMCP(server=definition, roles=roles)


def _reject_user_server_conflicts(
    desired_state: DesiredState, added_mcps: Sequence[SelectedMCP]
) -> None:
    user_servers = find_user_servers(desired_state)
    for server_id in (mcp.server.id for mcp in added_mcps if mcp.server.id in user_servers):
        message = (
            f"you have a server {server_id!r} of your own in {', '.join(user_servers[server_id])}"
        )
        hint = "Keep using it, or remove it from that file first."
        raise AidokitError("MCP_INSTALL_FAILED", message, hint)


def _drop_deleted_lock_entries(tree: OverlayTree, server_ids: Collection[str]) -> None:
    """Remove the lock entries of `server_ids` that the user deleted, so they are re-added.

    A deleted entry otherwise stays deleted.
    """
    lock = InstallLock.load(tree)
    files = dict(lock.files)
    for path, record in lock.files.items():
        requested_entries = [
            entry for entry in record.entries or () if entry.keys[-1] in server_ids
        ]
        if requested_entries and tree.find_real_path(path) == path:
            document = open_document(tree.read_text(path) or "", path, {})
            deleted_entries = [
                entry for entry in requested_entries if document.get(entry.keys) is ABSENT
            ]
            retained_entries = tuple(
                entry for entry in record.entries or () if entry not in deleted_entries
            )
            files[path] = record.model_copy(update={"entries": retained_entries})
    if files != lock.files:
        lock.model_copy(update={"files": files}).save(tree)


def build_audit_entry(action: str, mcp: SelectedMCP) -> dict[str, Any]:
    """Return the audit log entry that records `action` for `mcp`."""
    return {
        "action": action,
        "mcp": mcp.server.id,
        "source": mcp.source,
        "roles": mcp.roles,
        "securitySensitive": mcp.server.security_sensitive,
        "install": mcp.server.as_json()["install"],
    }


def _list_server_notes(mcp: SelectedMCP) -> Iterator[str]:
    if any(
        os.path.isabs(argument)
        for spec in mcp.server.install.values()
        for argument in _build_argv(spec)
    ):
        yield f"{mcp.server.id}: a path of this machine gets committed, and teammates may lack it."
    yield from find_unmet_requirements(mcp)


def find_unmet_requirements(mcp: SelectedMCP) -> Iterator[str]:
    """Yield a message for each executable or environment variable of `mcp` that is missing."""
    server_id = mcp.server.id
    for spec in mcp.server.install.values():
        if spec.command and "/" not in spec.command and not shutil.which(spec.command):
            yield f"{server_id}: it needs `{spec.command}`, which is not on the PATH."
        for name in _list_env_variables(spec):
            if name not in os.environ:
                yield f"{server_id}: set {name} in the environment that starts your agent CLI."


def _build_argv(spec: MCPInstallSpec) -> list[str]:
    return [spec.command, *spec.args] if spec.command else []


def _list_env_variables(spec: MCPInstallSpec) -> list[str]:
    return [*spec.env, *filter(None, [spec.bearer_token_env])]
