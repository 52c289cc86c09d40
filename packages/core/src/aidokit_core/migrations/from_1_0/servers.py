"""Migrate the MCP servers that 1.0 selected in `state.json` and defined in each CLI directory."""

import re
from collections.abc import Sequence
from typing import Any, get_args

from aidokit_core.contract import MCPInstallSpec, RoleName, SelectedMCP
from aidokit_core.errors import AidokitError
from aidokit_core.install import audit
from aidokit_core.install.project_config import STATE_PATH
from aidokit_core.mcp.catalog import load_catalog
from aidokit_core.mcp.changes import (
    ServerRequest,
    build_audit_entry,
    describe_server,
    resolve_server_request,
)
from aidokit_core.mcp.custom import build_custom_spec
from aidokit_core.merge.config import read_config
from aidokit_core.migrations.context import MigrationContext
from aidokit_core.migrations.from_1_0.cli_directory import LegacyCliDirectory
from aidokit_core.migrations.from_1_0.config import (
    LegacyConfig,
    LegacyFields,
    coerce_to_list,
    pop_field,
    read_json,
)

_VARIABLE_REFERENCE_PATTERN = r"\$\{?([A-Za-z_]\w*)\}?"


def migrate_servers(
    context: MigrationContext,
    legacy_config: LegacyConfig,
    adapters: Sequence[str],
    cli_directories: list[LegacyCliDirectory],
    history: list[LegacyFields],
) -> list[SelectedMCP]:
    """Convert the 1.0 MCP servers, log each in the audit log, and return them.

    Fields that cannot be migrated are stored in `legacy_config.state`.
    """
    state_servers = _index_servers_by_id(
        legacy_config.pop_field("mcps selectedMcps installedMcps mcpServers", list, dict, str)
    )
    mcp_paths = [
        e.join_path(e.layout.mcp_file)
        for e in cli_directories
        if e.join_path(e.layout.mcp_file) in e.files
    ]
    documents = {path: read_json(context.tree, path) for path in mcp_paths}
    legacy_servers = {
        path: _index_servers_by_id(pop_field(document, "mcpServers servers", dict, list))
        for path, document in documents.items()
    }
    servers_by_path = legacy_servers | {
        p: s for p, s in _read_active_servers(context, adapters).items() if p not in legacy_servers
    }
    migrated_mcps: list[SelectedMCP] = []
    unmigrated_fields: LegacyFields = {}
    for server_id in dict.fromkeys([*state_servers, *(*d for d in legacy_servers.values())]):
        fields = dict(state_servers.get(server_id, {}))
        origin_path = next(
            (path for path, servers in servers_by_path.items() if server_id in servers), None
        )
        origin_servers = legacy_servers.get(origin_path or "", {})
        config = dict(servers_by_path[origin_path][server_id] if origin_path else {}) or fields
        try:
            _reject_ignored_source(
                context, server_id, config, origin_path if config is not fields else None
            )
            mcp = _build_selected_server(context, server_id, fields, config)
        except AidokitError as error:
            context.notes.append(f"MCP server {server_id} is not set up: {error}. {error.hint}")
            unmigrated_fields |= (
                {server_id: state_servers[server_id]} if server_id in state_servers else {}
            )
            continue
        migrated_mcps.append(mcp)
        context.notes.append(f"MCP server {describe_server(mcp)}.")
        unmigrated_fields |= {server_id: fields} if fields else {}
        if origin_servers and not config:
            del origin_servers[server_id]
    for path in mcp_paths:
        # Retain the entire file if it has any content that was not migrated.
        if not (documents[path] or legacy_servers[path]):
            context.tree.write_file(path, None)
    if unmigrated_fields:
        legacy_config.state["mcps"] = unmigrated_fields
    audit.append_entries(
        context.tree, [_build_migration_audit_entry(mcp, history) for mcp in migrated_mcps]
    )
    return migrated_mcps


def _read_active_servers(
    context: MigrationContext, adapters: Sequence[str]
) -> dict[str, dict[str, LegacyFields]]:
    """Return the servers in the files that the CLIs of `adapters` read, keyed by path.

    These servers stay in those files; the migration only assigns their roles.
    """
    files = (*context.registry.get_adapter(name).manifest.mcp_files for name in adapters)
    return {
        file.path: _index_servers_by_id(
            pop_field(read_config(context.tree.root / file.path), "mcpServers", dict)
        )
        for file in files
    }


def _reject_ignored_source(
    context: MigrationContext, server_id: str, config: LegacyFields, origin_path: str | None
) -> None:
    """Raise if `config` has a URL or command that comes from a git-ignored file.

    Either may contain a token that secret detection misses, so it must not be committed.
    """
    path = origin_path or STATE_PATH
    if pop_field(dict(config), "url customUrl command", str) is not None and context.is_git_ignored(
        path
    ):
        hint = f"To share it with the team, run `aidokit mcp add {server_id}` with its settings."
        message = f"git ignores {path}, which has its settings"
        raise AidokitError("MCP_INSTALL_FAILED", message, hint)


def _index_servers_by_id(servers: Any) -> dict[str, LegacyFields]:
    """Convert `servers`, a list of ids or objects or a mapping by id, to a dict keyed by id."""
    if isinstance(servers, dict):
        return {
            str(key): dict(value) if isinstance(value, dict) else {"roles": value}
            for key, value in servers.items()
        }
    entries = [dict(s) if isinstance(s, dict) else {"id": s} for s in coerce_to_list(servers)]
    return {str(pop_field(entry, "id mcpId name") or ""): entry for entry in entries}


def _build_selected_server(
    context: MigrationContext, server_id: str, fields: LegacyFields, config: LegacyFields
) -> SelectedMCP:
    """Build the `SelectedMCP` for `server_id`, removing used keys from `fields` and `config`."""
    role_keys = "roles scope scopedTo"
    role_names = coerce_to_list(
        pop_field(fields, role_keys, list) or pop_field(config, role_keys, list)
    )
    roles = [role for role in role_names if role in get_args(RoleName)]
    if unknown_roles := [role for role in role_names if role not in roles]:
        fields["roles"] = unknown_roles
    is_custom = pop_field(fields, "source", str) == "custom"
    if config is not fields and pop_field(config, "disabled", bool):
        hint = f"If you want it, run `aidokit mcp add {server_id}` with its command."
        raise AidokitError("MCP_INSTALL_FAILED", "it was disabled", hint)
    mcp = resolve_server_request(
        ServerRequest(server_id, roles, _build_install_spec(context, server_id, config)), None
    )
    is_in_catalog = any(server.id == server_id and server.install for server in load_catalog())
    source = "catalog" if is_in_catalog and not is_custom else "custom"
    # Roles that 2.0 lacks must not fall back to the catalog's default roles.
    final_roles = mcp.roles if roles or not role_names else ()
    return mcp.model_copy(update={"source": source, "roles": final_roles})


def _build_install_spec(
    context: MigrationContext, server_id: str, config: LegacyFields
) -> MCPInstallSpec | None:
    url, command = pop_field(config, "url customUrl", str), pop_field(config, "command", str)
    if url is None and command is None:
        return None
    if config.get("type") in ("stdio", "local", "http"):
        del config["type"]
    arguments = [str(argument) for argument in pop_field(config, "args", list) or ()]
    env, headers = pop_field(config, "env", dict) or {}, pop_field(config, "headers", dict) or {}
    token_match = re.fullmatch(
        f"Bearer {_VARIABLE_REFERENCE_PATTERN}", str(headers.get("Authorization"))
    )
    if set(headers) - {"Authorization" if token_match else ""}:
        hint = (
            f"Add it with `aidokit mcp add {server_id} --custom-url URL --bearer-token-env NAME`."
        )
        raise AidokitError("MCP_INSTALL_FAILED", "aidokit cannot write its headers", hint)
    # If `args` is given separately, `command` is a single argument even if it contains spaces.
    command_line, argv = (None, [command, *arguments]) if command and arguments else (command, [])
    spec = build_custom_spec(
        url, command_line, argv, list(env), token_match[1] if token_match else None
    )
    for name, value in env.items():
        if value not in (f"${name}", f"${{{name}}}"):
            context.notes.append(
                f"MCP server {server_id}: set {name} in your environment from now on."
            )
            config["env"] = env
    return spec


def _build_migration_audit_entry(mcp: SelectedMCP, history: list[LegacyFields]) -> LegacyFields:
    """Return the audit entry for migrating `mcp`, with any confirmation recorded in `history`."""
    server_entries = [entry for entry in history if mcp.server.id in entry.values()]
    is_confirmed = any(entry.get("userConfirmed") is True for entry in server_entries)
    return {**build_audit_entry("mcp-migrate", mcp), "userConfirmed": is_confirmed}
