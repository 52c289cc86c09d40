"""Emit the workflow files that the `aidokit-aider` launcher passes to Aider."""

import shutil
import sysconfig
from collections.abc import Sequence

from aidokit_adapter_aider.launcher import INSTALL_HINT
from aidokit_core.adapter import BaseAdapter, Finding, Layout, read_manifest
from aidokit_core.contract import DoctorCheck, EmittedFile, ProjectContext


class AiderAdapter(BaseAdapter):
    """Adapter for Aider, which has no hooks, skills or MCP support."""

    manifest = read_manifest(__file__)
    layout = Layout(verbs=".aido/aider/verbs/{}.md", personal_files=("/.aider*",))

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        """Emit the index of `ctx.skills`, which the launcher adds to the chat.

        Aider has no hooks to register and does not discover skills.
        """
        index = f"# Skills\n\nAsk for `{self.layout.skills}/NAME/SKILL.md` when one applies.\n\n"
        index += "".join(f"- {skill.id}: {skill.description}\n" for skill in ctx.skills)
        return [EmittedFile(path=".aido/aider/skills.md", content=index)] if ctx.skills else []

    def install_mcp(self, *_: object, **__: object) -> Sequence[EmittedFile]:
        return ()  # Aider has no MCP support; raising would block the install for other CLIs

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        # uv and pipx do not put this directory on the PATH.
        name, scripts_directory = "aidokit-aider", sysconfig.get_path("scripts")
        launcher_path = None if shutil.which(name) else shutil.which(name, path=scripts_directory)
        return (f"Plain `aider` is unguarded. Always start it as `{launcher_path or name}`.",)

    def doctor(self, ctx: ProjectContext) -> Sequence[DoctorCheck]:
        [cli_check] = super().doctor(ctx)
        warning = Finding("warn", "Aider has no built-in hooks", self.manual_steps(ctx)[0])
        cli_check = cli_check.model_copy(
            update={
                "hint": cli_check.hint and f"The launcher supports no other version. {INSTALL_HINT}"
            }
        )
        return [cli_check, warning.as_check("aider.launcher", "only the launcher guards Aider")]


adapter = AiderAdapter()
