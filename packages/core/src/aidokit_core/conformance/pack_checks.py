"""The conformance checks for stack packs."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, get_args

from aidokit_core import frontmatter, kit
from aidokit_core.conformance.isolation import find_output_differences, run_in_subprocesses
from aidokit_core.contract import (
    Capabilities,
    Confidence,
    DetectContext,
    DetectResult,
    SkillTemplate,
    StackPack,
    StackPaths,
    ValidationCommand,
)
from aidokit_core.static_checks import fixtures
from aidokit_core.static_checks.adapter_under_test import TemporaryWorkspace
from aidokit_core.static_checks.manifest_checks import find_version_errors
from aidokit_core.static_checks.report import CONFORMANCE_LEVELS, CheckRegistry
from aidokit_core.static_checks.source_checks import find_undeclared_capabilities
from aidokit_watchdog.service import find_secrets

_PACK_METHODS = [
    name for name in vars(StackPack) if name.startswith(("detect", "suggest_", "default_"))
]
_HOME_PATH_PATTERN = re.compile(r"(?<![\w.*])(?:/home/|/Users/|/root/|[A-Z]:\\+Users\\)\w+")


class PackUnderTest(TemporaryWorkspace):
    """A stack pack, with the lazily built fixtures that its checks share."""

    def __init__(self, pack: StackPack) -> None:
        super().__init__()
        self.pack, self.manifest = pack, pack.manifest

    @cached_property
    def contexts(self) -> list[DetectContext]:
        """The sample projects. The first two have none of the pack's files."""
        signals = self.manifest.detection_signals
        roots = fixtures.write_pack_projects(self.directory, signals.files + signals.config_files)
        return list(map(DetectContext, roots))

    @cached_property
    def skills(self) -> list[SkillTemplate]:
        """The skills suggested for sample projects.

        An empty project is included, because a user may select a pack before there is any code.
        """
        return [*self.pack.suggest_skills(ctx) for ctx in self.contexts[::3]]

    @cached_property
    def subprocess_results(self) -> list[dict[str, Any]]:
        return run_in_subprocesses(self.pack, "pack", _PACK_METHODS, self.directory, processes=2)


checks = CheckRegistry[PackUnderTest]("stack-pack")


def _join_skill_text(skill: SkillTemplate) -> str:
    return "\n".join([skill.description, skill.content, *skill.resources.values()])


@checks.register(
    "manifest.declared-level", "minimum", f"Claim one of: {', '.join(CONFORMANCE_LEVELS)}."
)
def _check_declared_level(subject: PackUnderTest) -> Iterator[str]:
    if subject.manifest.conformance not in CONFORMANCE_LEVELS:
        yield f"{subject.manifest.conformance!r} is not a conformance level"


@checks.register("manifest.languages-non-empty", "minimum", "Name the stack's languages.")
def _check_languages(subject: PackUnderTest) -> Iterator[str]:
    if not any(language.strip() for language in subject.manifest.languages):
        yield "no language is named"


@checks.register("manifest.spec-version", "minimum", "Declare versions this aidokit supports.")
def _check_versions(subject: PackUnderTest) -> Iterator[str]:
    return find_version_errors(subject.manifest)


@checks.register(
    "manifest.signals-declared", "strict", "List what it detects in `detectionSignals`."
)
def _check_detection_signals(subject: PackUnderTest) -> Iterator[str]:
    if not any(subject.manifest.detection_signals.as_json().values()):
        yield "there are no detection signals"


@checks.register(
    "detect.returns-result", "minimum", "Return a DetectResult, with a reason on a match."
)
def _check_detect_result(subject: PackUnderTest) -> Iterator[str]:
    for result in map(subject.pack.detect, subject.contexts):
        if not isinstance(result, DetectResult):
            yield f"it returned a {type(result).__name__}"
        elif result.matched and not result.reason:
            yield "a match has no reason"


@checks.register(
    "detect.confidence-categorical", "minimum", "Return `none` exactly when nothing matched."
)
def _check_confidence(subject: PackUnderTest) -> Iterator[str]:
    for result in map(subject.pack.detect, subject.contexts):
        is_consistent = result.matched == (result.confidence != "none")
        if result.confidence not in get_args(Confidence) or not is_consistent:
            yield f"matched is {result.matched}, with the confidence {result.confidence!r}"


@checks.register(
    "detect.handles-missing-files",
    "minimum",
    "Read through DetectContext, accept any file content, and match only on evidence.",
)
def _check_missing_files(subject: PackUnderTest) -> Iterator[str]:
    for ctx in subject.contexts:
        for method in _PACK_METHODS:
            try:
                getattr(subject.pack, method)(ctx)
            except Exception as error:
                yield f"{method} raises {type(error).__name__} on a missing or broken file"
    if any(subject.pack.detect(ctx).matched for ctx in subject.contexts[:2]):
        yield "it matches an empty project"


@checks.register("detect.no-shell-calls", "minimum", "A pack only reads, through DetectContext.")
def _check_no_side_effects(subject: PackUnderTest) -> Iterator[str]:
    yield from find_undeclared_capabilities(subject.pack, Capabilities())
    yield from subject.subprocess_results[0]["effects"]


@checks.register(
    "determinism.stable-across-processes",
    "standard",
    "Sort sets, and take nothing from the environment or the project's path.",
)
def _check_determinism(subject: PackUnderTest) -> Iterator[str]:
    return find_output_differences(subject.subprocess_results)


@checks.register(
    "skills.at-least-one-skill", "minimum", "Suggest a skill on the stack's conventions."
)
def _check_has_skill(subject: PackUnderTest) -> Iterator[str]:
    if not subject.skills:
        yield "it suggests no skill"


@checks.register("skills.source-marked", "minimum", "Set source='stack-pack' and `source_pack_id`.")
def _check_skill_source(subject: PackUnderTest) -> Iterator[str]:
    for skill in subject.skills:
        if (skill.source, skill.source_pack_id) != ("stack-pack", subject.manifest.name):
            yield f"{skill.id} is not marked as this pack's"


@checks.register("skills.no-secrets", "minimum", "Name the variable that holds it instead.")
def _check_no_secrets(subject: PackUnderTest) -> Iterator[str]:
    for skill in subject.skills:
        secret_kinds = dict.fromkeys(kind for kind, _ in find_secrets(_join_skill_text(skill)))
        yield from (f"{skill.id} contains a {kind}" for kind in secret_kinds)


@checks.register("skills.loadable", "standard", "Load skills with `kit.load_skill`, under new ids.")
def _check_skills_loadable(subject: PackUnderTest) -> Iterator[str]:
    base_skill_ids = {skill.id for skill in kit.load_base_skills("strict")}
    for skill in subject.skills:
        text = frontmatter.join({"description": skill.description}, skill.content)
        kit.load_skill(text, id=skill.id, source="stack-pack", path=skill.id)
        if skill.id in base_skill_ids:
            yield f"{skill.id} would replace a base skill"


@checks.register(
    "skills.ready-to-use", None, "Tell the agent where in a project to find the answer."
)
def _check_no_review_markers(subject: PackUnderTest) -> Iterator[str]:
    for skill in subject.skills:
        if "<REVIEW REQUIRED>" in skill.content:
            yield f"{skill.id} has a <REVIEW REQUIRED> line, which no step resolves"


@checks.register("skills.have-triggers", "strict", "Give it `autoLoadTriggers` or `preloadedBy`.")
def _check_skill_triggers(subject: PackUnderTest) -> Iterator[str]:
    for skill in subject.skills:
        if not (skill.auto_load_triggers or skill.preloaded_by):
            yield f"nothing loads {skill.id}"


@checks.register("skills.no-hard-coded-paths", None, "Write paths from the project's root.")
def _check_no_home_paths(subject: PackUnderTest) -> Iterator[str]:
    for skill in subject.skills:
        yield from (
            f"{skill.id} contains {path}"
            for path in _HOME_PATH_PATTERN.findall(_join_skill_text(skill))
        )


@checks.register(
    "suggestions.portable",
    "standard",
    "Return ValidationCommand and StackPaths objects, with paths from the project's root.",
)
def _check_portable_suggestions(subject: PackUnderTest) -> Iterator[str]:
    for ctx in subject.contexts:
        paths = StackPaths.model_validate(subject.pack.suggest_paths(ctx))
        commands = [
            ValidationCommand.model_validate(command)
            for command in subject.pack.suggest_validation_commands(ctx)
        ]
        for validation in commands:
            if not validation.command.strip() or str(ctx.project_root) in validation.command:
                yield "a validation command is empty, or contains an absolute project path"
        for glob in (*paths.generated, *(*validation.paths for validation in commands)):
            if glob.startswith(("/", "~")) or ".." in glob.split("/"):
                yield f"{glob} is outside the project"
        if {"**", "**/*", "*"} & set(paths.generated):
            yield "it marks every file as generated, which would disable the scope rule"
