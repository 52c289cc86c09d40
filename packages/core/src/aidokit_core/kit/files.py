"""Emit the CLI-independent kit files: report formats, schemas and starter docs."""

import re

from aidokit_core.contract import EmittedFile, ProjectContext
from aidokit_core.kit.template import list_kit_files, read_kit_file, render_template

_STARTER_TIER_DOCS = ("decisions/README.md", "project-brief.md")


def emit_report_formats(ctx: ProjectContext) -> tuple[EmittedFile, ...]:
    """Render the report format files for `ctx`.

    No CLI loads them automatically; each verb or role references the format that it needs.
    """
    return tuple(
        EmittedFile(
            path=f".aido/formats/{name}",
            content=render_template(read_kit_file(f"formats/{name}"), ctx),
        )
        for name in list_kit_files("formats")
    )


def emit_project_files(ctx: ProjectContext) -> tuple[EmittedFile, ...]:
    """Return the schema files and starter docs for `ctx`.

    The manifest schemas are for adapter and pack authors, so only the strict tier includes them.
    """
    schema_names = (
        n for n in list_kit_files("schemas") if ctx.tier == "strict" or "-manifest." not in n
    )
    return (*map(emit_schema_file, schema_names), *_emit_starter_docs(ctx))


def emit_schema_file(name: str) -> EmittedFile:
    """Return the bundled schema `name` as a generated file in `.aido/schemas/`."""
    content = read_kit_file(f"schemas/{name}")
    return EmittedFile(path=f".aido/schemas/{name}", content=content, kind="generated")


def _emit_starter_docs(ctx: ProjectContext) -> list[EmittedFile]:
    if ctx.brownfield:
        return []
    substitutions = {
        "project": re.sub(r"([\\`*_\[\]<>&#~])", r"\\\1", " ".join(ctx.project_name.split()))
    }
    return [
        EmittedFile(
            path=f"docs/{name}",
            content=render_template(read_kit_file(f"docs/{name}"), ctx, substitutions),
            kind="starter",
        )
        for name in (_STARTER_TIER_DOCS if ctx.tier == "starter" else list_kit_files("docs"))
    ]
