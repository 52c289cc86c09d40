"""The adapter base class, with a default implementation of each contract method."""

import sys
from collections.abc import Collection, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from aidokit_core import frontmatter, kit
from aidokit_core.adapter import extensions, watchdog_files
from aidokit_core.adapter.hook_settings import HookSettings
from aidokit_core.adapter.layout import Layout, markdown_file, skill_files
from aidokit_core.contract import (
    AdapterManifest,
    ConfigEntry,
    DoctorCheck,
    EmittedFile,
    ExtensionName,
    InstalledMCP,
    MCPDef,
    MCPInstallSpec,
    ProjectContext,
    RoleName,
    RoleTemplate,
    ShellCommand,
    SkillTemplate,
    SyncPlan,
)
from aidokit_core.errors import AidokitError
from aidokit_core.merge.config import read_config
lazy from aidokit_core.adapter.cli_version import check_cli


def read_manifest(beside: str) -> AdapterManifest:
    """Parse the front matter of the `adapter.md` in the same directory as the file `beside`.

    Call it as `read_manifest(__file__)`.
    """
    path = Path(beside).with_name("adapter.md")
    return AdapterManifest.model_validate(frontmatter.split(path.read_text("utf-8"), str(path))[0])


class BaseAdapter:
    """Base class for adapters.

    A subclass defines `manifest`, `layout` and `hooks`, and its package contains `dialect.py`. If a
    CLI's files do not fit a `Layout` or `HookSettings`, override the corresponding `emit_` method.
    """

    manifest: AdapterManifest
    layout: Layout
    hooks: HookSettings
    mcp_table = "mcpServers"
    """The key under which the CLI's MCP file lists servers."""

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return [self.hooks.file()]

    def emit_verbs(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        can_approve = "\nAPPROVE_VERB = " in self.read_dialect_source()
        verbs = (*kit.verbs(ctx), *([kit.approve_verb(ctx)] if can_approve else []))
        return [self.layout.verb_file(verb) for verb in verbs]

    def emit_roles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        path_template = self.layout.roles
        if path_template is None:
            return []
        return [
            markdown_file(
                path_template.format(role.name),
                self.role_header(role, ctx),
                self.role_prompt(role, ctx),
            )
            for role in kit.roles(ctx)
        ]

    def role_header(self, role: RoleTemplate, ctx: ProjectContext) -> dict[str, Any]:
        """Return the YAML front matter fields of the file for `role`."""
        skills = {"skills": list(role.skills)} if self.layout.preloads_skills else {}
        return {"name": role.name, "description": role.description, **skills}

    def role_prompt(self, role: RoleTemplate, ctx: ProjectContext) -> str:
        """Return the prompt for `role`, with its skills inlined unless the CLI preloads them."""
        if self.layout.preloads_skills:
            return role.content
        return kit.with_skills(role, ctx, self.layout.placeholder)

    def emit_skills(
        self, ctx: ProjectContext, skills: Sequence[SkillTemplate]
    ) -> Sequence[EmittedFile]:
        return skill_files(self.layout.skills, skills)

    def emit_agent_rules_file(self, ctx: ProjectContext) -> EmittedFile:
        path = ctx.rules_paths.get(self.manifest.name) or self.manifest.rules_files[0].path
        return EmittedFile(path=path, content=kit.rules_text(ctx), kind="block")

    def read_dialect_source(self) -> str:
        """Return the source code of the adapter's `dialect.py`; see `aidokit_watchdog.api`."""
        return resources.files(self._package).joinpath("dialect.py").read_text("utf-8")

    def emit_watchdog(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        module_path = f"aidokit_dialects/{self.manifest.name.replace('-', '_')}.py"
        return [watchdog_files.build_generated_file(module_path, self.read_dialect_source())]

    def emit_output_styles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return kit.emit_report_formats(ctx)

    def gitignore_entries(self, ctx: ProjectContext) -> Sequence[str]:
        layout = getattr(self, "layout", None)
        return layout.personal_files if isinstance(layout, Layout) else ()

    def build_mcp_server_config(self, spec: MCPInstallSpec) -> dict[str, Any]:
        """Convert `spec` to a server entry of the CLI's MCP configuration file."""
        if spec.url is not None:
            token_env = spec.bearer_token_env
            headers = (
                {"headers": {"Authorization": f"Bearer ${{{token_env}}}"}} if token_env else {}
            )
            return {"type": "http", "url": spec.url, **headers}
        env = {"env": {name: f"${{{name}}}" for name in spec.env}} if spec.env else {}
        return {"command": spec.command, "args": list(spec.args), **env}

    def install_mcp(
        self, mcp: MCPDef, roles: Sequence[RoleName], ctx: ProjectContext
    ) -> Sequence[EmittedFile | ShellCommand]:
        name, files = self.manifest.name, self.manifest.mcp_files
        spec = mcp.get_install_spec(name)
        if spec is None or not files:
            hint = f"Add it to that CLI manually, or run `aidokit mcp remove {mcp.id}`."
            raise AidokitError("MCP_INSTALL_FAILED", f"{name} cannot install {mcp.id}", hint)
        entry = ConfigEntry(keys=(self.mcp_table, mcp.id), value=self.build_mcp_server_config(spec))
        path = ctx.mcp_paths.get(name, files[0].path)
        return [EmittedFile(path=path, kind="entries", entries=(entry,))]

    def remove_mcp(self, mcp_id: str, ctx: ProjectContext) -> Sequence[ShellCommand]:
        return ()

    def list_installed_mcps(self, ctx: ProjectContext) -> Sequence[InstalledMCP]:
        root, scopes = ctx.project_root, {mcp.server.id: mcp.roles for mcp in ctx.mcps}
        return [
            InstalledMCP(id=server_id, scope=scopes.get(server_id), extras={"file": file.path})
            for file in self.manifest.mcp_files
            if not any((root / override_path).exists() for override_path in file.hidden_by)
            for server_id in read_config(root / file.path).get(self.mcp_table) or ()
        ]

    def post_install(self, ctx: ProjectContext) -> Sequence[ShellCommand]:
        return ()

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        return ()

    def get_steps_to_repeat(self, ctx: ProjectContext, changed: Collection[str]) -> Sequence[str]:
        """Return the manual setup steps that must be repeated after the `changed` paths change."""
        return ()

    def pre_sync(self, ctx: ProjectContext) -> SyncPlan:
        return SyncPlan(entries=())

    def doctor(self, ctx: ProjectContext) -> Sequence[DoctorCheck]:
        """Check the CLI's presence and version, then run the checks of the `health` extension."""
        checks = [check_cli(self.manifest)] if self.manifest.binary else []
        if "health" in (self.manifest.extensions or ()):
            checks += self.extension("health")(ctx)
        return checks

    def extension(self, name: ExtensionName) -> Any:
        """Return the object `name` from the module `name` in the adapter's package, or None."""
        return extensions.load_extension(self._package, self.manifest, name)

    @property
    def _package(self) -> str:
        module = type(self).__module__
        return getattr(sys.modules.get(module), "__package__", None) or module
