"""The sample projects on which adapters and stack packs are tested."""

from pathlib import Path

from aidokit_core.contract import (
    MCPDef,
    MCPInstallSpec,
    OperatingSystem,
    ProjectContext,
    SelectedMCP,
    SkillTemplate,
    ValidationCommand,
)

SECRET_VARIABLE = "AIDOKIT_FIXTURE_TOKEN"
SAMPLE_SKILLS = (
    SkillTemplate(
        id="fixture-required",
        name="Required",
        description="Use in every tier.",
        source="core",
        content="Run the checks before you say done.\n",
        preloaded_by=("builder",),
        required=True,
    ),
    SkillTemplate(
        id="fixture-pack",
        name="From a pack",
        description='Use when: the text has "quotes", a # sign, or na\u00efve letters.',
        source="stack-pack",
        source_pack_id="zig-fixture",
        content="Keep allocators explicit.\n\n---\n\nC:\\new \"\"\" ''' ${HOME}\n",
        auto_load_triggers=("**/*.zig",),
        resources={"notes/more.md": "More about allocators.\n"},
    ),
)
SAMPLE_MCPS = tuple(
    SelectedMCP(
        server=MCPDef(id=name, name=name, purpose="A fixture", install={"*": spec}),
        roles=("researcher",),
        source="custom",
    )
    for name, spec in {
        "fixture-local": MCPInstallSpec(
            command="fixture-server", args=("--root", "a b"), env=(SECRET_VARIABLE,)
        ),
        "fixture-remote": MCPInstallSpec(
            url="https://mcp.example.invalid/", bearer_token_env=SECRET_VARIABLE
        ),
    }.items()
)
MALFORMED_TEXTS = ("", "{[ not = a manifest\n", "[1, 2]\n", "\0\ufffd")


def build_contexts(adapter: str, root: Path, os: OperatingSystem = "linux") -> list[ProjectContext]:
    """Return a context for each tier: minimal, typical, and one with text that needs escaping."""
    minimal = ProjectContext(
        project_root=root,
        project_name="bare",
        os=os,
        adapters=(adapter,),
        tier="starter",
        brownfield=True,
    )
    typical = {
        "project_name": "shop",
        "tier": "standard",
        "stacks": ("zig-fixture",),
        "skills": SAMPLE_SKILLS[:1],
        "validation_commands": (ValidationCommand(command="zig build test"),),
    }
    edge_cases = {
        "project_name": 'Caf\u00e9 "#1": {{x}}',
        "tier": "strict",
        "beads_enabled": True,
        "skills": SAMPLE_SKILLS,
        "mcps": SAMPLE_MCPS,
        "project_rules": "Prices are whole cents.",
        "validation_commands": (
            ValidationCommand(command="make lint"),
            ValidationCommand(command="make check | tee out.log", paths=("web/**",)),
        ),
    }
    return [minimal, minimal.model_copy(update=typical), minimal.model_copy(update=edge_cases)]


def write_pack_projects(directory: Path, signals: tuple[str, ...]) -> list[Path]:
    """Create sample projects in `directory`, and return their roots.

    The first is empty and the second does not exist. In the others, the files in `signals` are
    malformed or have no fields.
    """
    (directory / "empty").mkdir(parents=True)
    roots = [directory / "empty", directory / "missing"]
    for index, text in enumerate((*MALFORMED_TEXTS, "{}\n")):
        roots.append(directory / f"broken-{index}")
        for name in (*signals, *(f"member/{name}" for name in signals), "README.md"):
            file = roots[-1] / name.replace("*", "x")
            if file.resolve().is_relative_to(directory.resolve()):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, "utf-8")
    return roots
