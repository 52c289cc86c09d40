"""Each stack pack check fails, with the expected message, for a pack with one defect."""

import os

import pytest

from aidokit_core.conformance import assert_conforms, run_pack_conformance
from aidokit_core.conformance.pack_checks import checks
from aidokit_core.contract import (
    DetectionSignals,
    DetectResult,
    Maintainer,
    SkillTemplate,
    StackPackManifest,
    StackPaths,
    ValidationCommand,
)

MANIFEST = StackPackManifest(
    name="zig",
    display_name="Zig",
    languages=("zig",),
    spec_version="2.0",
    sdk_version=">=0.1",
    conformance="strict",
    pack_version="1.0.0",
    maintainer=Maintainer(name="Example"),
    detection_signals=DetectionSignals(files=("build.zig",)),
)
ZIG_SKILL = SkillTemplate(
    id="zig-conventions",
    name="Zig conventions",
    description="Use when you write Zig.",
    source="stack-pack",
    source_pack_id="zig",
    content="Pass allocators in.\n",
    auto_load_triggers=("**/*.zig",),
)


class ZigPack:
    """Conforming stack pack, whose attributes `overrides` can replace."""

    manifest, skills = MANIFEST, (ZIG_SKILL,)
    match_result = DetectResult(matched=True, confidence="high", reason="build.zig")
    no_match_result = DetectResult(matched=False, confidence="none")
    command, paths = ValidationCommand(command="zig build test"), StackPaths()

    def __init__(self, **overrides):
        vars(self).update(overrides)

    def detect(self, ctx):
        return self.match_result if ctx.file_exists("build.zig") else self.no_match_result

    def suggest_skills(self, ctx):
        return self.skills

    def suggest_mcps(self, ctx):
        return ()

    def suggest_validation_commands(self, ctx):
        return [self.command]

    def suggest_paths(self, ctx):
        return self.paths

    def default_architecture_pattern(self, ctx):
        return None


def override_manifest(**fields):
    return ZigPack(manifest=MANIFEST.model_copy(update=fields))


def override_skill(**fields):
    return ZigPack(skills=[ZIG_SKILL.model_copy(update=fields)])


class UncheckedReadPack(ZigPack):
    def suggest_mcps(self, ctx):
        return (ctx.project_root / "build.zig").read_text().split()


class FileWritingPack(ZigPack):
    def suggest_mcps(self, ctx):
        (ctx.project_root / "cache").write_text("")
        return ()


class ShellCallingPack(ZigPack):
    def get_version(self):
        return os.system("zig version")


class AbsolutePathPack(ZigPack):
    def suggest_validation_commands(self, ctx):
        return [ValidationCommand(command=f"zig test {ctx.project_root}")]


# Maps a check id to pairs of a defective pack and a substring of the expected message.
DEFECTIVE_PACKS = {
    "manifest.declared-level": [
        (override_manifest(conformance="gold"), "'gold' is not a conformance level")
    ],
    "manifest.languages-non-empty": [(override_manifest(languages=(" ",)), "no language")],
    "manifest.spec-version": [(override_manifest(spec_version="1.0"), "specVersion is 1.0")],
    "manifest.signals-declared": [
        (override_manifest(detection_signals=DetectionSignals()), "no detection")
    ],
    "detect.returns-result": [
        (ZigPack(match_result=True), "returned a bool"),
        (ZigPack(match_result=DetectResult(matched=True, confidence="low")), "no reason"),
    ],
    "detect.confidence-categorical": [
        (ZigPack(no_match_result=DetectResult(matched=False, confidence="low")), "matched is False")
    ],
    "detect.handles-missing-files": [
        (UncheckedReadPack(), "suggest_mcps raises FileNotFoundError"),
        (ZigPack(no_match_result=ZigPack.match_result), "matches an empty project"),
    ],
    "detect.no-shell-calls": [
        (FileWritingPack(), "suggest_mcps writes"),
        (ShellCallingPack(), "uses os.system"),
    ],
    "determinism.stable-across-processes": [(AbsolutePathPack(), "validation_commands differs")],
    "skills.at-least-one-skill": [(ZigPack(skills=()), "no skill")],
    "skills.source-marked": [(override_skill(source="core"), "not marked")],
    "skills.no-secrets": [
        (override_skill(resources={"a.md": "ghp_" + "a" * 36}), "SECRET_GITHUB_PAT")
    ],
    "skills.loadable": [(override_skill(id="test-first"), "would replace a base skill")],
    "skills.ready-to-use": [
        (override_skill(content="<REVIEW REQUIRED> Be good.\n"), "no step resolves")
    ],
    "skills.have-triggers": [
        (override_skill(auto_load_triggers=()), "nothing loads zig-conventions")
    ],
    "skills.no-hard-coded-paths": [
        (override_skill(content="See /home/me/zig.\n"), "contains /home/me")
    ],
    "suggestions.portable": [
        (AbsolutePathPack(), "an absolute project path"),
        (ZigPack(paths=StackPaths(generated=("../out",))), "outside the project"),
        (ZigPack(paths=StackPaths(generated=("**",))), "would disable the scope rule"),
    ],
}


def test_every_check_has_defective_pack():
    assert {check.id for check in checks} == {
        f"stack-pack.{check_id}" for check_id in DEFECTIVE_PACKS
    }


def test_conforming_pack_passes_every_check():
    report = run_pack_conformance(ZigPack())
    assert (report.format_findings(), report.verified_level) == ([], "strict")


@pytest.mark.parametrize("check_id", DEFECTIVE_PACKS)
def test_defective_pack_fails_check(check_id):
    for pack, expected_message in DEFECTIVE_PACKS[check_id]:
        (result,) = run_pack_conformance(pack, "strict", only=[f"stack-pack.{check_id}"]).results

        assert result.status == ("fail" if result.must_from else "warn"), expected_message
        assert expected_message in result.message
        assert result.hint


def test_levels_are_cumulative_and_verified_level_is_reported():
    minimum_pack = override_manifest(conformance="minimum")
    minimum_pack.skills = override_skill(auto_load_triggers=()).skills

    report = run_pack_conformance(minimum_pack)

    assert (report.overall, report.level, report.verified_level) == ("pass", "minimum", "standard")
    assert report.format_findings()[0].startswith("WARN stack-pack.skills.have-triggers (SHOULD)")
    with pytest.raises(AssertionError, match=r"(?s)strict level\nFAIL .*-triggers.*Fix: Give"):
        assert_conforms(minimum_pack, "strict")
