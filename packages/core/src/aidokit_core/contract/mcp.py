"""Models of MCP servers: catalog definitions, project selections and installed servers."""

from typing import Literal, Self

from pydantic import JsonValue, model_validator

from aidokit_core.contract.base import Frozen, RoleName, Slug


class MCPInstallSpec(Frozen):
    """A server's transport: a local `command` or a `url`. Secrets appear only as variable names."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """The names of the environment variables to pass to `command`."""
    url: str | None = None
    bearer_token_env: str | None = None

    @model_validator(mode="after")
    def _validate_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("set exactly one of `command` and `url`")
        return self


class MCPDef(Frozen):
    """The definition of an MCP server: its purpose, and how each CLI starts it."""

    id: Slug
    name: str
    purpose: str
    suggested_for: tuple[RoleName, ...] = ()
    triggers: tuple[str, ...] = ()
    security_sensitive: bool = False
    install: dict[str, MCPInstallSpec] = {}
    """Install specs by adapter name; `*` is the default for adapters without an entry."""
    homepage: str | None = None

    def get_install_spec(self, adapter: str) -> MCPInstallSpec | None:
        """Return the install spec for `adapter`, or else the `*` default, or None."""
        return self.install.get(adapter) or self.install.get("*")


class SelectedMCP(Frozen):
    """A server that the project has selected, and the roles that may call it."""

    server: MCPDef
    roles: tuple[RoleName, ...] = ()
    source: Literal["catalog", "custom"] = "catalog"


class InstalledMCP(Frozen):
    """A server found in a CLI's project settings. `scope` names the roles that may call it."""

    id: str
    scope: tuple[RoleName, ...] | None = None
    extras: dict[str, JsonValue] | None = None
