"""Run stack pack detection on a project, and merge the packs' suggestions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aidokit_core.contract import (
    DetectContext,
    DetectResult,
    LanguageTests,
    RegenerableDirectories,
    RunnerDefinition,
    SkillTemplate,
    StackPack,
    StackPaths,
    ValidationCommand,
)

_CONFIDENCE_RANKS = frozendict(high=0, medium=1, low=2, none=3)


class PackContributions(NamedTuple):
    """The merged suggestions of a project's selected stack packs."""

    skills: tuple[SkillTemplate, ...] = ()
    mcps: tuple[str, ...] = ()
    validation_commands: tuple[ValidationCommand, ...] = ()
    paths: StackPaths = StackPaths()
    traits: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    test_languages: tuple[LanguageTests, ...] = ()
    test_runners: tuple[RunnerDefinition, ...] = ()
    regenerable_directories: RegenerableDirectories = RegenerableDirectories()
    skill_conflicts: Sequence[str] = ()
    """One message for each skill that is overridden by another with the same id."""


def detect_stacks(
    packs: Iterable[StackPack], ctx: DetectContext
) -> list[tuple[StackPack, DetectResult]]:
    """Return the `packs` that match `ctx`, sorted by descending confidence, then by name."""
    return [(pack, result) for pack, result in _rank_packs(packs, ctx) if result.matched]


def merge_contributions(packs: Iterable[StackPack], ctx: DetectContext) -> PackContributions:
    """Merge the suggestions of all `packs`, including selected packs that do not match `ctx`."""
    ranked_results = _rank_packs(packs, ctx)
    ranked_packs = [pack for pack, _ in ranked_results]
    skills, conflicts = _merge_skills(ranked_packs, ctx)
    return PackContributions(
        skills=skills,
        mcps=_flatten_unique(pack.suggest_mcps(ctx) for pack in ranked_packs),
        validation_commands=_merge_commands(ranked_packs, ctx),
        paths=_merge_paths([pack.suggest_paths(ctx) for pack in ranked_packs]),
        traits=_flatten_unique(result.traits for _, result in ranked_results),
        languages=_flatten_unique(pack.manifest.languages for pack in ranked_packs),
        test_languages=_flatten_unique(pack.manifest.test_languages for pack in ranked_packs),
        test_runners=_merge_runners(ranked_packs),
        skill_conflicts=conflicts,
    )


def merge_regenerable_directories(packs: Iterable[StackPack]) -> RegenerableDirectories:
    """Return the regenerable directories of all `packs`, in lowercase and sorted."""
    groups = [pack.manifest.regenerable_directories for pack in packs]
    return RegenerableDirectories(
        always=tuple(sorted({name.lower() for group in groups for name in group.always})),
        if_ignored=tuple(sorted({name.lower() for group in groups for name in group.if_ignored})),
    )


def _rank_packs(
    packs: Iterable[StackPack], ctx: DetectContext
) -> list[tuple[StackPack, DetectResult]]:
    results = [(pack, pack.detect(ctx)) for pack in packs]
    return sorted(
        results, key=lambda pair: (_CONFIDENCE_RANKS[pair[1].confidence], pair[0].manifest.name)
    )


def _flatten_unique[T](groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys([*group for group in groups]))


def _merge_skills(
    packs: list[StackPack], ctx: DetectContext
) -> tuple[tuple[SkillTemplate, ...], list[str]]:
    """Return the first skill for each id in `packs`, and a message for each conflict."""
    skills_by_id: dict[str, tuple[str, SkillTemplate]] = {}
    conflicts = []
    for pack in packs:
        pack_name = pack.manifest.name
        for skill in pack.suggest_skills(ctx):
            owner, existing_skill = skills_by_id.setdefault(skill.id, (pack_name, skill))
            if (
                skill.model_copy(update={"source_pack_id": existing_skill.source_pack_id})
                != existing_skill
            ):
                conflicts.append(
                    f"{owner} and {pack_name} both offer {skill.id}; {owner}'s is used"
                )
    return tuple(skill for _, skill in skills_by_id.values()), conflicts


def _merge_commands(packs: list[StackPack], ctx: DetectContext) -> tuple[ValidationCommand, ...]:
    """Deduplicate the validation commands of `packs`, taking the union of their path filters."""
    commands: dict[str, ValidationCommand] = {}
    for pack in packs:
        for suggested in pack.suggest_validation_commands(ctx):
            existing = commands.get(suggested.command, suggested)
            commands[suggested.command] = ValidationCommand(
                command=suggested.command,
                paths=_flatten_unique([existing.paths, suggested.paths])
                if existing.paths and suggested.paths
                else (),
                known_failures=_flatten_unique([existing.known_failures, suggested.known_failures]),
            )
    return tuple(commands.values())


def _merge_runners(packs: list[StackPack]) -> tuple[RunnerDefinition, ...]:
    """Return the first test runner of each name in `packs`."""
    runners: dict[str, RunnerDefinition] = {}
    for pack in packs:
        for runner in pack.manifest.test_runners:
            runners.setdefault(runner.name, runner)
    return tuple(runners.values())


def _merge_paths(suggestions: list[StackPaths]) -> StackPaths:
    return StackPaths(
        lock_files={
            lock_file: _flatten_unique(paths.lock_files.get(lock_file, ()) for paths in suggestions)
            for lock_file in _flatten_unique(paths.lock_files for paths in suggestions)
        },
        generated=_flatten_unique(paths.generated for paths in suggestions),
        ignore_files=_flatten_unique(paths.ignore_files for paths in suggestions),
    )
