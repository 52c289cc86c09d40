"""The adapter protocol. `aidokit_core.adapter.BaseAdapter` implements most of its methods."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from aidokit_core.contract.base import RoleName
from aidokit_core.contract.context import ProjectContext
from aidokit_core.contract.manifest import AdapterManifest, ExtensionName
from aidokit_core.contract.mcp import InstalledMCP, MCPDef
from aidokit_core.contract.output import DoctorCheck, EmittedFile, ShellCommand, SyncPlan
from aidokit_core.contract.templates import SkillTemplate


@runtime_checkable
class Adapter(Protocol):
    """Translates the workflow for one CLI. Methods are deterministic and write nothing."""

    @property
    def manifest(self) -> AdapterManifest: ...

    def emit_agent_rules_file(self, ctx: ProjectContext) -> EmittedFile:
        """Return the rules file that the CLI loads at the start of a session."""

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        """Return the CLI's settings files, including the hook registrations."""

    def emit_verbs(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        """Return the files that define the workflow's verbs as commands of the CLI."""

    def emit_roles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        """Return the files that define the workflow's roles as subagents of the CLI."""

    def emit_skills(
        self, ctx: ProjectContext, skills: Sequence[SkillTemplate]
    ) -> Sequence[EmittedFile]:
        """Return the files that define `skills` for the CLI."""

    def emit_watchdog(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        """Return the watchdog files for this CLI, including its dialect module."""

    def emit_output_styles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        """Return the files that define the formats of the roles' reports."""

    def gitignore_entries(self, ctx: ProjectContext) -> Sequence[str]:
        """Return `.gitignore` patterns for the CLI's per-user files, anchored to the root."""

    def install_mcp(
        self, mcp: MCPDef, roles: Sequence[RoleName], ctx: ProjectContext
    ) -> Sequence[EmittedFile | ShellCommand]:
        """Return the file edits or commands that add the server `mcp` to the project."""

    def remove_mcp(self, mcp_id: str, ctx: ProjectContext) -> Sequence[ShellCommand]:
        """Return the commands that uninstall `mcp_id`. Core reverts the file edits itself."""

    def list_installed_mcps(self, ctx: ProjectContext) -> Sequence[InstalledMCP]:
        """Return the MCP servers in the CLI's project settings."""

    def post_install(self, ctx: ProjectContext) -> Sequence[ShellCommand]:
        """Return the commands to run after the files are written."""

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        """Return the steps that the user must take before hooks run, such as granting trust."""

    def pre_sync(self, ctx: ProjectContext) -> SyncPlan:
        """Return a sync plan. Unused: the installer plans a sync from the emitted files."""

    def doctor(self, ctx: ProjectContext) -> Sequence[DoctorCheck]:
        """Run the adapter's health checks on the project in `ctx`, and return the results."""

    def extension(self, name: ExtensionName) -> Any:
        """Return the optional extension `name`, such as `scripted` or `probe`, or None."""
