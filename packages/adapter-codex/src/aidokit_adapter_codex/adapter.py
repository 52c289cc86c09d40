"""Emit the workflow files that Codex reads."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from aidokit_adapter_codex.dialect import TABLE
from aidokit_core import kit
from aidokit_core.adapter import (
    BaseAdapter,
    HookSettings,
    Layout,
    claude_style_command,
    markdown_file,
    read_manifest,
)
from aidokit_core.contract import (
    ConfigEntry,
    EmittedFile,
    MCPInstallSpec,
    ProjectContext,
    RoleTemplate,
)

SETTINGS_PATH = ".codex/config.toml"
FALLBACK_FILENAMES_KEY = "project_doc_fallback_filenames"
# Codex trusts each entry by its hash, so after any change here no user is guarded until they
# trust it again.
_build_hook_command = partial(claude_style_command, "codex", edit_tools=["apply_patch"])
HOOK_SETTINGS = HookSettings(
    ".codex/hooks.json",
    TABLE,
    _build_hook_command(shell="posix"),
    {"commandWindows": _build_hook_command(shell="powershell"), "timeout": 60},
)
# Verbs are not in the shared skills directory, where other CLIs would let the model invoke them.
_LAYOUT = Layout(verbs=".codex/skills/{}/SKILL.md")
EXPLICIT_INVOCATION_POLICY = "policy:\n  allow_implicit_invocation: false\n"


class CodexAdapter(BaseAdapter):
    """Adapter for Codex CLI."""

    manifest = read_manifest(__file__)
    layout = _LAYOUT
    mcp_table = "mcp_servers"

    def emit_engine_config(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        files = [HOOK_SETTINGS.file()]
        if _has_native_skill_descriptions(ctx):
            feature_entry = ConfigEntry(keys=("features", "omit_skill_descriptions"), value=False)
            files.append(EmittedFile(path=SETTINGS_PATH, kind="entries", entries=(feature_entry,)))
        if ctx.rules_paths.get("codex") == "CLAUDE.md":  # a new AGENTS.md would shadow it elsewhere
            fallback_entry = ConfigEntry(keys=(FALLBACK_FILENAMES_KEY,), value=["CLAUDE.md"])
            files.append(EmittedFile(path=SETTINGS_PATH, kind="entries", entries=(fallback_entry,)))
        return files

    def emit_verbs(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        files = []
        for verb in kit.verbs(ctx):
            path = _LAYOUT.verbs.format(verb.name)
            fields = {"name": verb.name, "description": verb.description}
            # Codex does not substitute arguments: they remain in the user's message.
            text = verb.with_arguments("").strip()
            if verb.name != "orchestrator-next":
                text += _format_skill_list(ctx)
            files.append(markdown_file(path, fields, text))
            policy_path = path.replace("SKILL.md", "agents/openai.yaml")
            files.append(EmittedFile(path=policy_path, content=EXPLICIT_INVOCATION_POLICY))
        return files

    def emit_roles(self, ctx: ProjectContext) -> Sequence[EmittedFile]:
        return [_build_role_file(role, ctx) for role in kit.roles(ctx)]

    def build_mcp_server_config(self, spec: MCPInstallSpec) -> dict[str, Any]:
        config = {
            "command": spec.command,
            "args": list(spec.args),
            "env_vars": list(spec.env),
            "url": spec.url,
            "bearer_token_env_var": spec.bearer_token_env,
        }
        local_keys, remote_keys = ("command", "args", "env_vars"), ("url", "bearer_token_env_var")
        return {
            key: config[key] for key in (remote_keys if spec.url else local_keys) if config[key]
        }

    def manual_steps(self, ctx: ProjectContext) -> Sequence[str]:
        return (
            "Start `codex` here, trust the directory, and trust the hooks when it asks. Until then "
            "Codex is not guarded. Each teammate does this once; `aidokit doctor` checks it.",
        )

    def get_steps_to_repeat(self, ctx: ProjectContext, changed: Collection[str]) -> Sequence[str]:
        step = (
            "The Codex hooks changed, so Codex skips them until you trust them again: start "
            "`codex` here and do so when it asks. Each teammate must too, after pulling this."
        )
        return [step] if HOOK_SETTINGS.path in changed else []


def _has_native_skill_descriptions(ctx: ProjectContext) -> bool:
    """Return whether Codex is configured to list skill descriptions at `ctx.tier`.

    By default Codex lists only skill names. The feature flag also adds the long descriptions of its
    built-in skills to every request, which would exceed the budget of the lighter tiers. In those
    tiers, the verbs and roles list aidokit's skills instead.
    """
    return ctx.tier == "strict"


def _format_skill_list(ctx: ProjectContext, preloaded_ids: Sequence[str] = ()) -> str:
    """Format a Markdown list of the skills not in `preloaded_ids`, unless Codex lists them."""
    lines = [
        f"- `{_LAYOUT.skills}/{skill.id}/SKILL.md`: {' '.join(skill.description.split())}"
        for skill in ctx.skills
        if skill.id not in preloaded_ids and not _has_native_skill_descriptions(ctx)
    ]
    return "\n".join(["\n\n## Skills\n", *lines]) if lines else ""


def _build_role_file(role: RoleTemplate, ctx: ProjectContext) -> EmittedFile:
    text = kit.with_skills(role, ctx).strip() + _format_skill_list(ctx, role.skills)
    fields = {"name": role.name, "description": role.description}
    lines = [f"{key} = {_format_toml_string(value)}" for key, value in fields.items()]
    lines.append("developer_instructions = " + _format_toml_string(f"{text}\n"))
    return EmittedFile(path=f".codex/agents/{role.name}.toml", content="\n".join(lines) + "\n")


def _format_toml_string(text: str) -> str:
    quotes = '"""' if "\n" in text else '"'
    if text.replace("\n", "").isprintable() and "\\" not in text and quotes not in text:
        return quotes + text + quotes
    import tomlkit  # deferred: it is slow, and the built-in texts need no escaping

    return tomlkit.string(text, multiline="\n" in text).as_string()


adapter = CodexAdapter()
