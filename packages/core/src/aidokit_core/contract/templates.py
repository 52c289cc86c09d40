"""The prompts that adapters render: skills, verbs and roles."""

from typing import Literal

from aidokit_core.contract.base import CapabilityProfile, Frozen, RoleName, Slug, VerbName


class SkillTemplate(Frozen):
    """A skill: instructions that the model loads when its description matches the task."""

    id: Slug
    name: str
    description: str
    """When to use the skill. Models read this in every request."""
    source: Literal["core", "stack-pack", "project"]
    source_pack_id: str | None = None
    content: str
    auto_load_triggers: tuple[str, ...] = ()
    """File globs, role names, or `always`."""
    preloaded_by: tuple[RoleName, ...] = ()
    required: bool = False
    resources: dict[str, str] = {}
    """The skill's additional text files, by path relative to its directory."""


class VerbTemplate(Frozen):
    """The prompt of one of the workflow's commands."""

    name: VerbName | Literal["approve"]
    description: str
    argument_hint: str = ""
    content: str
    """The prompt text, with `{{arguments}}` as the placeholder for the verb's arguments."""

    def with_arguments(self, placeholder: str) -> str:
        """Return `content` with `{{arguments}}` replaced by the CLI's `placeholder`."""
        return self.content.replace("{{arguments}}", placeholder)


class RoleTemplate(Frozen):
    """The prompt and the permissions of one subagent."""

    name: RoleName
    description: str
    profile: CapabilityProfile
    content: str
    skills: tuple[str, ...] = ()
    """Ids of the skills that this role starts with."""
    mcp_servers: tuple[str, ...] = ()
    """Ids of the project's MCP servers that this role may call."""
