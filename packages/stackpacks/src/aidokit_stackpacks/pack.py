"""Provide the stack packs' base class and the computation of detection confidence."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from importlib.resources import files
from posixpath import join
from typing import Literal

from aidokit_core import frontmatter
from aidokit_core.contract import (
    Confidence,
    DetectContext,
    DetectResult,
    SkillTemplate,
    StackPackManifest,
)
from aidokit_stackpacks.directories import list_source_files
lazy from aidokit_core.kit import load_skill

type Trait = Literal["frontend", "backend", "database"]
NO_MATCH = DetectResult(matched=False, confidence="none")

_MAJOR_SOURCE_RATIO = 0.15
_MINOR_SOURCE_RATIO = 0.05


class Pack:
    """Base class that loads `stack-pack.md` and `skills/*.md` from the subclass's package."""

    @cached_property
    def manifest(self) -> StackPackManifest:
        text = (files(self.__module__) / "stack-pack.md").read_text("utf-8")
        return StackPackManifest.model_validate(frontmatter.split(text)[0])

    def suggest_skills(self, ctx: DetectContext) -> Sequence[SkillTemplate]:
        return [
            load_skill(
                file.read_text("utf-8"),
                id=file.name.removesuffix(".md"),
                source="stack-pack",
                source_pack_id=self.manifest.name,
            )
            for file in sorted((files(self.__module__) / "skills").iterdir(), key=str)
            if file.name.endswith(".md")
        ]

    def suggest_mcps(self, ctx: DetectContext) -> Sequence[str]:
        return ["context7"]

    def default_architecture_pattern(self, ctx: DetectContext) -> str | None:
        return None


def compute_confidence(
    ctx: DetectContext,
    manifests: Sequence[str],
    suffixes: tuple[str, ...],
    *,
    is_distributable: bool,
    traits: Iterable[Trait] = (),
) -> DetectResult:
    """Compute a stack's confidence from `manifests` and the ratio of files with `suffixes`.

    `is_distributable` means that a manifest describes a product, not only a list of tools.
    """
    if not manifests:
        return NO_MATCH
    sources = list_source_files(ctx)
    match_count = sum(name.endswith(suffixes) for name in sources)
    source_ratio = match_count / len(sources) if sources else 0
    has_root_manifest = any("/" not in manifest for manifest in manifests)
    confidence: Confidence = "low"
    if source_ratio >= _MAJOR_SOURCE_RATIO and (is_distributable or source_ratio >= 0.5):
        confidence = "high"
    elif (
        not sources
        or source_ratio >= _MAJOR_SOURCE_RATIO
        or (is_distributable and (has_root_manifest or source_ratio >= _MINOR_SOURCE_RATIO))
    ):
        confidence = "medium"
    manifest_summary = ", ".join(manifests[:3]) + (
        f" and {len(manifests) - 3} more" if manifests[3:] else ""
    )
    source_summary = (
        f"{match_count} of {len(sources)} source files" if sources else "no source files yet"
    )
    # Otherwise a syntax error would be indistinguishable from a project with no checks.
    unparsed_paths = [
        p for p in manifests if p.endswith((".json", ".toml")) and not ctx.read_manifest(p)
    ]
    warning = f"; {unparsed_paths[0]} is empty or cannot be parsed" if unparsed_paths else ""
    reason = f"{manifest_summary}; {source_summary}{warning}"
    return DetectResult(matched=True, confidence=confidence, reason=reason, traits=tuple(traits))


def detect_traits(
    dependencies: Collection[str], libraries_by_trait: Mapping[Trait, str]
) -> list[Trait]:
    """Return the traits that have a library from `libraries_by_trait` in `dependencies`."""
    return [
        trait
        for trait, names in libraries_by_trait.items()
        if set(names.split()) & set(dependencies)
    ]


def find_existing_names(ctx: DetectContext, directory: str, names: str) -> list[str]:
    """Return those of the space-separated `names` that exist in `directory`."""
    return [name for name in names.split() if ctx.file_exists(join(directory, name))]
