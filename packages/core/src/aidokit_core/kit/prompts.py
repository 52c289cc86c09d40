"""Render the rules block, the verbs and the seven roles."""

import textwrap
from typing import Literal, get_args

from aidokit_core import frontmatter
from aidokit_core.contract import (
    ProjectContext,
    RoleName,
    RoleTemplate,
    ValidationCommand,
    VerbName,
    VerbTemplate,
)
from aidokit_core.kit.template import format_code, read_kit_file, render_template

_MAX_LISTED_COMMANDS = 10  # the block is in every request, and a large workspace has hundreds


def rules_text(ctx: ProjectContext) -> str:
    """Render the managed block of the rules file for `ctx`, followed by the project's rules."""
    commands = "\n".join(map(_format_list_item, ctx.validation_commands[:_MAX_LISTED_COMMANDS]))
    if ctx.validation_commands[_MAX_LISTED_COMMANDS:]:
        commands += "\n- and more in `.aido/policy.json`"
    text = render_template(read_kit_file("rules.md"), ctx, {"validation": commands})
    project_rules = (
        ctx.project_rules.removeprefix("\ufeff").replace("\r\n", "\n").strip("\n").rstrip()
    )
    return f"{text}\n{project_rules}\n" if project_rules else text


def _format_list_item(validation: ValidationCommand) -> str:
    item = format_code(validation.command.strip())
    if validation.paths:
        item += "\n" if "\n" in item else " "
        item += f"(for {', '.join(map(format_code, validation.paths))})"
    return "- " + textwrap.indent(item, "  ").lstrip()


def verbs(ctx: ProjectContext) -> tuple[VerbTemplate, ...]:
    """Return the workflow verbs, rendered for the tier of `ctx`."""
    return tuple(_load_verb(name, ctx) for name in get_args(VerbName))


def approve_verb(ctx: ProjectContext) -> VerbTemplate:
    """Return the `approve` verb, for a CLI whose dialect has `APPROVE_VERB`.

    The adapter must hide this verb from the model.
    """
    return _load_verb("approve", ctx)


def _load_verb(name: VerbName | Literal["approve"], ctx: ProjectContext) -> VerbTemplate:
    header, body = frontmatter.split(read_kit_file(f"verbs/{name}.md"))
    return VerbTemplate(name=name, content=render_template(body, ctx), **header)


def roles(ctx: ProjectContext) -> tuple[RoleTemplate, ...]:
    """Return the roles rendered for `ctx`.

    The starter tier has none, because its verbs run in a single conversation.
    """
    if ctx.tier == "starter":
        return ()
    return tuple(_load_role(name, ctx) for name in get_args(RoleName))


def with_skills(role: RoleTemplate, ctx: ProjectContext, placeholder: str | None = None) -> str:
    """Return the prompt of `role` followed by its skills, for a CLI that cannot preload skills.

    A skill that contains `placeholder`, which the CLI would substitute, is referenced by name
    instead of inlined.
    """
    skills = (
        f"Before you begin, read the `{skill.id}` skill."
        if placeholder and placeholder in skill.content
        else skill.content
        for skill in ctx.skills
        if skill.id in role.skills
    )
    return "\n\n".join(text.strip() for text in (role.content, *skills)) + "\n"


def _load_role(name: RoleName, ctx: ProjectContext) -> RoleTemplate:
    header, body = frontmatter.split(read_kit_file(f"roles/{name}.md"))
    return RoleTemplate(
        name=name,
        content=render_template(body, ctx),
        skills=tuple(skill.id for skill in ctx.skills if name in skill.preloaded_by),
        mcp_servers=tuple(mcp.server.id for mcp in ctx.mcps if name in mcp.roles),
        **header,
    )
