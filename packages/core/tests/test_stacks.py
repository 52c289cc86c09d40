"""Tests of stack detection and of merging the contributions of stack packs."""

from types import SimpleNamespace

from aidokit_core.contract import (
    DetectContext,
    DetectResult,
    SkillTemplate,
    StackPaths,
    ValidationCommand,
)
from aidokit_core.stacks import detect_stacks, merge_contributions


def create_pack(name, confidence, skill_content="text", paths=()):
    skill_fields = {
        "id": "style",
        "name": "style",
        "description": "Use when",
        "source": "stack-pack",
    }
    return SimpleNamespace(
        manifest=SimpleNamespace(
            test_languages=(), test_runners=(), name=name, languages=(name, "sql")
        ),
        detect=lambda ctx: DetectResult(
            matched=confidence != "none", confidence=confidence, traits=("backend",)
        ),
        suggest_skills=lambda ctx: [
            SkillTemplate(**skill_fields, source_pack_id=name, content=skill_content)
        ],
        suggest_mcps=lambda ctx: ["context7"],
        suggest_validation_commands=lambda ctx: [ValidationCommand(command="make", paths=paths)],
        suggest_paths=lambda ctx: StackPaths(lock_files={"lock": (name,)}, generated=("gen/**",)),
    )


def test_detect_stacks_sorts_by_confidence_then_name(tmp_path):
    packs = [
        create_pack("a", "low"),
        create_pack("d", "high"),
        create_pack("b", "none"),
        create_pack("c", "high"),
    ]
    matches = detect_stacks(packs, DetectContext(tmp_path))
    assert [pack.manifest.name for pack, _ in matches] == ["c", "d", "a"]


def test_identical_contributions_merge_without_conflict(tmp_path):
    merged = merge_contributions(
        [create_pack("b", "none"), create_pack("a", "high")], DetectContext(tmp_path)
    )
    assert (len(merged.skills), merged.skill_conflicts) == (1, [])
    assert (merged.mcps, merged.traits) == (("context7",), ("backend",))
    assert merged.languages == ("a", "sql", "b")
    assert merged.paths == StackPaths(lock_files={"lock": ("a", "b")}, generated=("gen/**",))


def test_skill_conflict_resolves_to_pack_with_higher_confidence(tmp_path):
    packs = [create_pack("a", "medium", "weak"), create_pack("b", "high", "strong")]
    merged = merge_contributions(packs, DetectContext(tmp_path))
    assert [skill.content for skill in merged.skills] == ["strong"]
    assert merged.skill_conflicts == ["b and a both offer style; b's is used"]


def test_duplicate_command_gets_union_of_path_filters(tmp_path):
    def merge_path_filters(first_paths, second_paths):
        packs = [
            create_pack("a", "high", paths=first_paths),
            create_pack("b", "high", paths=second_paths),
        ]
        (command,) = merge_contributions(packs, DetectContext(tmp_path)).validation_commands
        return command.paths

    assert merge_path_filters(("a/**",), ("b/**",)) == ("a/**", "b/**")
    assert merge_path_filters(("a/**",), ()) == ()
