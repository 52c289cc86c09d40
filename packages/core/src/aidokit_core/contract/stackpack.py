"""The contract of a stack pack, which reads a project and returns data."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Protocol, Self, runtime_checkable

from pydantic import Field, model_validator

from aidokit_core.contract.base import Frozen, ProjectPath, Slug
from aidokit_core.contract.context import ValidationCommand
from aidokit_core.contract.detect_context import DetectContext
from aidokit_core.contract.templates import SkillTemplate
from aidokit_core.contract.tiers import ConformanceLevel

Confidence = Literal["high", "medium", "low", "none"]
"""A detection's certainty. `init` selects `high`, prompts for `medium`, and skips the others."""
_DirectoryName = Annotated[str, Field(pattern=r"^[^/\\*?]+$")]


class Maintainer(Frozen):
    """The name and contact details of a pack's or an adapter's maintainer."""

    name: str
    url: str | None = None
    email: str | None = None


class DetectionSignals(Frozen):
    """The files and dependencies that `detect` checks. Conformance fixtures are built from them."""

    files: tuple[str, ...] = ()
    manifest_deps: tuple[str, ...] = ()
    config_files: tuple[str, ...] = ()


class _AlsoRun(Frozen):
    files: tuple[str, ...]
    manifest: str
    mentions: tuple[str, ...]


class _RunnerSetting(Frozen):
    files: tuple[str, ...]
    excludes: re.Pattern[str] | None = None
    includes: re.Pattern[str] | None = None
    within: re.Pattern[str] | None = None
    ignore: re.Pattern[str] | None = None

    @model_validator(mode="after")
    def _validate_value_group(self) -> Self:
        patterns = [pattern for pattern in (self.excludes, self.includes) if pattern]
        if len(patterns) != 1 or "value" not in patterns[0].groupindex:
            raise ValueError("set either `excludes` or `includes`, with a group (?P<value>...)")
        return self


_MarkLocation = Literal["head", "body", "around", "text"]
_MarkKind = Literal["skip", "skip-if", "fail", "fail-if"]


class LanguageTests(Frozen):
    """A language's test syntax, with which the watchdog detects tests that no longer run.

    The manual's page on stack packs explains each field.
    """

    suffixes: tuple[str, ...] = Field(min_length=1)
    files: tuple[str, ...] = Field(min_length=1)
    comment: re.Pattern[str]
    string: re.Pattern[str]
    blocks: Literal["braces", "indent", "call"]
    definition: re.Pattern[str]
    assertion: re.Pattern[str]
    test: re.Pattern[str] | None = None
    group: re.Pattern[str] | None = None
    opens: re.Pattern[str] | None = None
    attribute: str | None = None
    setup: re.Pattern[str] | None = None
    shared: re.Pattern[str] | None = None
    unused: re.Pattern[str] | None = None
    only: re.Pattern[str] | None = None
    marks: tuple[tuple[_MarkLocation, _MarkKind, re.Pattern[str]], ...] | None = None
    signs: tuple[str, ...] | None = None
    also_run: _AlsoRun | None = None
    settings: tuple[_RunnerSetting, ...] | None = None

    @model_validator(mode="after")
    def _validate_patterns(self) -> Self:
        for pattern in (self.comment, self.string):
            # The watchdog combines these two into one pattern.
            if pattern.groups or pattern.flags != re.UNICODE:
                raise ValueError("`comment` and `string` take no flags or groups; write (?:...)")
        named_patterns = [pattern for pattern in (self.definition, self.group) if pattern]
        if self.blocks == "call" and not self.opens:
            raise ValueError('blocks of the kind "call" need `opens`')
        if self.blocks != "call" and not all(
            "name" in pattern.groupindex for pattern in named_patterns
        ):
            raise ValueError("`definition` and `group` need a group (?P<name>...)")
        return self


class RegenerableDirectories(Frozen):
    """The names of the dependency, cache and output directories that a stack's tools recreate.

    The journal keeps no copy of an ignored one, and agents may delete it without asking.
    """

    always: tuple[_DirectoryName, ...] = ()
    if_ignored: tuple[_DirectoryName, ...] = ()
    """The names that count only where git ignores the directory, since source may have them."""


_VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_ProgramName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$")]


class RunnerDefinition(Frozen):
    """How the watchdog requests and reads the results per test of a test runner.

    The manual's page on stack packs explains each field.
    """

    name: Slug
    format: Literal["junit", "json-lines", "lines"]
    pattern: re.Pattern[str] | None = None
    files: dict[ProjectPath, str] | None = None
    variables: dict[_VariableName, str] | None = None
    path_variables: dict[_VariableName, str] | None = None
    option_variables: dict[_VariableName, str] | None = None
    keep_going_variables: dict[_VariableName, str] | None = None
    shims: dict[_ProgramName, str] | None = None
    shim_keyword: str | None = None
    build_files: tuple[str, ...] | None = None
    project_reports: tuple[ProjectPath, ...] | None = None
    load_error_pattern: re.Pattern[str] | None = None
    settings: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _validate_related_fields(self) -> Self:
        has_name_group = self.pattern and {"name", "failed"} <= self.pattern.groupindex.keys()
        if self.format == "lines" and not has_name_group:
            raise ValueError('the format "lines" needs a `pattern` with groups `name` and `failed`')
        if self.project_reports is not None and not self.build_files:
            raise ValueError("`projectReports` needs `buildFiles`")
        return self


class StackPackManifest(Frozen):
    """A pack's project-independent metadata."""

    name: Slug
    display_name: str
    languages: tuple[str, ...]
    spec_version: str
    sdk_version: str
    conformance: ConformanceLevel
    pack_version: str
    maintainer: Maintainer
    detection_signals: DetectionSignals
    composes_with: tuple[str, ...] = ()
    regenerable_directories: RegenerableDirectories = RegenerableDirectories()
    test_languages: tuple[LanguageTests, ...] = ()
    """Test syntax for languages that the watchdog has no built-in support for."""
    test_runners: tuple[RunnerDefinition, ...] = ()
    """Test runners that the watchdog has no built-in support for, or that replace its own."""


class DetectResult(Frozen):
    """The result of `detect`. A match requires a `reason`, which `init` displays."""

    matched: bool
    confidence: Confidence
    reason: str | None = None
    traits: tuple[Literal["frontend", "backend", "database"], ...] = ()


class StackPaths(Frozen):
    """The paths of a stack that the watchdog and the installer treat specially."""

    lock_files: dict[str, tuple[str, ...]] = {}
    """The names of the manifests from which each lock file is generated, by lock file name."""
    generated: tuple[str, ...] = ()
    """Globs of tracked files that commands regenerate."""
    ignore_files: tuple[ProjectPath, ...] = ()
    """The formatters' gitignore-style files, to which the emitted paths are added."""


@runtime_checkable
class StackPack(Protocol):
    """The stack pack protocol. Methods read only through `ctx`, and never run, write or raise."""

    @property
    def manifest(self) -> StackPackManifest:
        """The pack's name, versions and other static metadata."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        """Return whether the project in `ctx` uses this stack, and with what confidence."""

    def suggest_skills(self, ctx: DetectContext) -> Sequence[SkillTemplate]:
        """Return the stack's skills, even if the project in `ctx` has no code yet."""

    def suggest_mcps(self, ctx: DetectContext) -> Sequence[str]:
        """Return the ids of the MCP catalog's servers to suggest for the project in `ctx`."""

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        """Return commands that validate the project from its root and change no tracked file."""

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        """Return the stack's lock files, generated files and formatters' ignore files."""

    def default_architecture_pattern(self, ctx: DetectContext) -> str | None:
        """Return one sentence on the stack's conventional project layout, or None."""
