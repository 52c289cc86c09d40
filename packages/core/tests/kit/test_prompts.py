"""Tests of the rules, verbs, roles and project files that the kit renders."""

import re

import pytest

from aidokit_core import kit
from aidokit_core.contract import MCPDef, ProjectContext, SelectedMCP, ValidationCommand

TIERS = ["starter", "standard", "strict"]


def create_context(tier="standard", **fields):
    defaults = {
        "project_root": "/a",
        "project_name": "shop",
        "skills": kit.load_base_skills(tier),
        "validation_commands": [
            {"command": command} for command in ("ruff check .", "mypy", "pytest")
        ],
    }
    return ProjectContext(tier=tier, **{**defaults, **fields})


def render_all_texts(ctx):
    templates = (*kit.verbs(ctx), *kit.roles(ctx), *ctx.skills)
    files = (*kit.emit_report_formats(ctx), *kit.emit_project_files(ctx))
    return [kit.rules_text(ctx), *(template.content for template in (*templates, *files))]


@pytest.mark.parametrize(
    ("tier", "role_count", "skill_count", "document_count"),
    [("starter", 0, 4, 2), ("standard", 7, 18, 14), ("strict", 7, 18, 14)],
)
def test_tier_determines_role_skill_and_document_counts(
    tier, role_count, skill_count, document_count
):
    ctx = create_context(tier)
    files = kit.emit_project_files(ctx)
    assert [verb.name for verb in kit.verbs(ctx)] == [
        "intake",
        "implement-task",
        "orchestrator-next",
    ]
    assert (len(kit.roles(ctx)), len(ctx.skills)) == (role_count, skill_count)
    assert len(kit.emit_report_formats(ctx)) == 5
    assert (
        sum(file.kind == "starter" and file.path.startswith("docs/") for file in files)
        == document_count
    )
    assert sum(file.path.startswith(".aido/schemas/") for file in files) == (
        8 if tier == "strict" else 6
    )


def test_brownfield_project_gets_no_documents():
    assert not [
        file
        for file in kit.emit_project_files(create_context(brownfield=True))
        if "docs/" in file.path
    ]


def test_rendered_text_is_independent_of_project_root_and_os():
    assert render_all_texts(create_context()) == render_all_texts(
        create_context(project_root="D:/other", os="win32")
    )


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("is_beads_enabled", [False, True])
def test_rendered_text_has_no_template_markers_or_cli_names(tier, is_beads_enabled):
    rendered_text = "".join(
        render_all_texts(create_context(tier, beads_enabled=is_beads_enabled))
    ).replace("{{arguments}}", "")
    assert not re.findall(r"\{\{|<!-- (?:if|end)|\n\n\n|(?i:claude|codex|copilot)", rendered_text)
    assert ("`bd " in rendered_text) == is_beads_enabled


@pytest.mark.parametrize("tier", TIERS)
def test_verb_has_single_marker_on_last_line(tier):
    for verb in kit.verbs(create_context(tier)):
        assert verb.content.endswith(f"\naidokit-verb: {verb.name} {{{{arguments}}}}\n")
        assert verb.content.count("aidokit-verb") == verb.content.count("{{arguments}}") == 1
        # Some CLIs expand variables, shell commands and file references in a verb.
        assert not re.search(r"\$\w|!`|(?<!\w)@\w", verb.content)


@pytest.mark.parametrize("tier", TIERS)
def test_rendered_text_omits_watchdog_message_prefix(tier):
    rendered_text = "".join(render_all_texts(create_context(tier)))
    assert "aidokit watchdog:" not in " ".join(rendered_text.split())


def test_verbs_reference_every_role_except_at_starter_tier():
    def list_referenced_roles(tier):
        prompts = "".join(verb.content for verb in kit.verbs(create_context(tier)))
        return [role.name for role in kit.roles(create_context()) if f"`{role.name}`" in prompts]

    assert len(list_referenced_roles("standard")) == 7
    assert list_referenced_roles("starter") == []


def test_only_builder_and_maintainer_have_write_profiles():
    write_profiles = {
        role.name: role.profile
        for role in kit.roles(create_context())
        if role.profile != "read-only"
    }
    assert write_profiles == {"builder": "scope-limited-write", "maintainer": "docs-only-write"}


def test_roles_receive_assigned_skills_and_mcp_servers():
    text = "---\ndescription: Use when styling\npreloadedBy: builder\n---\nUse tokens.\n"
    skill = kit.load_skill(text, id="css", source="project")
    server = SelectedMCP(server=MCPDef(id="docs", name="Docs", purpose="x"), roles=("researcher",))
    roles = kit.roles(create_context(skills=(skill,), mcps=(server,)))
    assert {role.name: role.skills for role in roles if role.skills} == {"builder": ("css",)}
    assert {role.name: role.mcp_servers for role in roles if role.mcp_servers} == {
        "researcher": ("docs",)
    }


@pytest.mark.parametrize("tier", TIERS)
def test_every_referenced_file_is_emitted(tier):
    ctx = create_context(tier)
    files = {
        file.path: file.content
        for file in (*kit.emit_report_formats(ctx), *kit.emit_project_files(ctx))
    }
    assert set(re.findall(r"\.aido/formats/[\w-]+\.md", "".join(render_all_texts(ctx)))) <= set(
        files
    )
    for path, content in files.items():
        for link in re.findall(r"\]\(([^)]+)\)", content):
            assert f"{path.rpartition('/')[0]}/{link}" in files


def test_always_loaded_text_stays_within_size_limits():
    ctx = create_context("strict")
    assert len(kit.rules_text(ctx).encode()) <= 1000
    for template in (*kit.verbs(ctx), *kit.roles(ctx), *ctx.skills):
        assert len(template.description.encode()) <= 70
    assert all(
        template.description.startswith("Use ") for template in (*kit.roles(ctx), *ctx.skills)
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest `cat list`", "- `` pytest `cat list` ``\n"),
        ("go list -f '{{validation}}'", "- `go list -f '{{validation}}'`\n"),
        (r"grep '\1' x", "- `grep '\\1' x`\n"),
        ("cd a\n# b\nmake", "- ```sh\n  cd a\n  # b\n  make\n  ```\n"),
    ],
)
def test_validation_command_is_rendered_literally(command, expected):
    assert kit.rules_text(create_context(validation_commands=[{"command": command}])).endswith(
        expected
    )


def test_validation_command_is_rendered_with_path_filters():
    command = ValidationCommand(command="npm test", paths=("web/**",))
    assert "- `npm test` (for `web/**`)" in kit.rules_text(
        create_context(validation_commands=[command])
    )


def test_rules_report_missing_validation_commands():
    assert "No validation commands" in kit.rules_text(create_context(validation_commands=()))


def test_project_rules_are_appended_literally():
    project_rules = "Keep {{validation}}.\n\n\n<!-- if strict -->\nAlways.\n<!-- end -->\n"
    for raw_text in (project_rules, "\ufeff" + project_rules.replace("\n", "\r\n")):
        assert kit.rules_text(create_context(project_rules=raw_text)).endswith(
            f"`pytest`\n\n{project_rules}"
        )


def test_project_name_is_escaped_in_project_brief():
    files = kit.emit_project_files(create_context(project_name="<b>*shop*\n{{project}}"))
    brief = next(file for file in files if file.path == "docs/project-brief.md")
    assert brief.content.startswith("# \\<b\\>\\*shop\\* {{project}}: project brief\n")
