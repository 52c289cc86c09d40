"""The Ruby stack pack."""

import re
from collections.abc import Iterator, Sequence
from posixpath import join

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.checks import Task, ToolPatterns, expand_task
from aidokit_stackpacks.ci import select_project_checks
from aidokit_stackpacks.directories import build_validation_commands, find_project_directories
from aidokit_stackpacks.pack import (
    Pack,
    Trait,
    compute_confidence,
    detect_traits,
    find_existing_names,
)
from aidokit_stackpacks.script_analysis import build_tool_pattern
from aidokit_stackpacks.workflows import find_ci_commands

_TOOL_PATTERNS: ToolPatterns = frozendict(
    {
        "lint": build_tool_pattern("rubocop|standardrb|rake (?:rubocop|standard)"),
        "types": build_tool_pattern("srb tc|steep check"),
        "test": build_tool_pattern("rspec|rails test|rake (?:test|spec)"),
    }
)
_LIBRARIES_BY_TRAIT: frozendict[Trait, str] = frozendict(
    {
        "backend": "rails sinatra hanami roda grape",
        "database": "pg mysql2 sqlite3 trilogy sequel mongoid",
    }
)
_GEM_DEPENDENCY_PATTERN = re.compile(
    r"""^[ \t]*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w-]+)""", re.MULTILINE
)
_RAKE_PREREQUISITES_PATTERN = re.compile(
    r"""^[ \t]*task[ (]+[:"']?([\w:]+?)["']?(?:: | *=> *)(?:%[iw])?([\[(][^\])]{0,500}|.*)""",
    re.MULTILINE,
)


def _find_gemspecs(ctx: DetectContext, directory: str) -> list[str]:
    return [name for name in ctx.tree[directory] if name.endswith(".gemspec")]


def _find_manifests(ctx: DetectContext, directory: str) -> list[str]:
    return [
        join(directory, n)
        for n in [*find_existing_names(ctx, directory, "Gemfile"), *_find_gemspecs(ctx, directory)]
    ]


def _read_gem_names(ctx: DetectContext, manifests: list[str]) -> set[str]:
    return {*_GEM_DEPENDENCY_PATTERN.findall(ctx.read_file(path) or "") for path in manifests}


def _parse_rake_tasks(rakefile: str, exec_prefix: str) -> Iterator[Task]:
    """Yield the `default`, `ci` and `test` tasks of `rakefile`, run with `exec_prefix`.

    A Rakefile is a program, so only a task's name and prerequisites can be parsed.
    """
    prerequisites: dict[str, list[str]] = {}
    for name, prerequisite_text in _RAKE_PREREQUISITES_PATTERN.findall(rakefile):
        prerequisites.setdefault(name, []).extend(
            re.findall(r"\w[\w:]*", prerequisite_text.partition("#")[0])
        )

    def expand_steps(name: str) -> tuple[str, ...]:
        return tuple(
            expand_task(name, "rake {}".format, lambda step: prerequisites.get(step[5:], ()))
        )

    if "default" in prerequisites:
        yield Task("check", f"{exec_prefix}rake", expand_steps("default"))
    if "ci" in prerequisites:
        yield Task("ci", f"{exec_prefix}rake ci", expand_steps("ci"))
    if "test" in prerequisites or re.search(r"TestTask|task[ (]+[:\"']test\b", rakefile):
        yield Task("test", f"{exec_prefix}rake test", expand_steps("test"))


def _select_commands(ctx: DetectContext, directory: str) -> list[str]:
    exec_prefix = "bundle exec " if find_existing_names(ctx, directory, "Gemfile") else ""
    gems = _read_gem_names(ctx, _find_manifests(ctx, directory))
    rakefile = ctx.read_file(join(directory, "Rakefile")) or ""

    def build_command(launcher: str, command: str) -> str | None:
        # Extra arguments would name more tasks, whose effects are unknown.
        is_unknown = command.startswith(("rake", "rails")) and len(command.split()) > 2
        return None if is_unknown else (launcher or exec_prefix) + command

    checks = select_project_checks(
        ctx, directory, _TOOL_PATTERNS, build_command, _parse_rake_tasks(rakefile, exec_prefix)
    )
    # A linter that CI does not run is often one that the code no longer passes.
    ci_commands = find_ci_commands(ctx, directory)
    if ci_commands and not re.search("rubocop|standard|lint", " ".join(ci_commands)):
        checks.covered_kinds.add("lint")
    if "standard" in gems:
        checks.add_candidate("lint", f"{exec_prefix}standardrb --no-fix")
    if find_existing_names(ctx, directory, ".rubocop.yml") and any(
        gem.startswith("rubocop") for gem in gems
    ):
        checks.add_candidate("lint", f"{exec_prefix}rubocop")
    if find_existing_names(ctx, directory, "spec") and any(gem.startswith("rspec") for gem in gems):
        checks.add_candidate("test", f"{exec_prefix}rspec")
    if find_existing_names(ctx, directory, "test") and find_existing_names(
        ctx, directory, "config/application.rb"
    ):
        checks.add_candidate("test", f"{exec_prefix}rails test")
    return checks.commands


def _find_projects(ctx: DetectContext) -> list[str]:
    """Return the directories with a Gemfile or, if there are none, those with a gemspec.

    A gem under a Gemfile is checked through that bundle, unless it has a separate Gemfile.
    """
    return find_project_directories(ctx, "Gemfile") or find_project_directories(
        ctx, suffixes=(".gemspec",)
    )


class RubyPack(Pack):
    """Stack pack for Ruby bundles and gems."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        directories = _find_projects(ctx)
        manifests = [*_find_manifests(ctx, directory) for directory in directories]
        # A Gemfile alone may only install Jekyll, fastlane or CocoaPods.
        is_distributable = any(
            _find_gemspecs(ctx, f) or find_existing_names(ctx, f, "config.ru") for f in directories
        )
        traits = detect_traits(_read_gem_names(ctx, manifests), _LIBRARIES_BY_TRAIT)
        return compute_confidence(
            ctx, manifests, (".rb",), is_distributable=is_distributable, traits=traits
        )

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        return [
            *build_validation_commands(directory, _select_commands(ctx, directory))
            for directory in _find_projects(ctx)
        ]

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        gemspecs = sorted({*_find_gemspecs(ctx, directory) for directory in ctx.tree})
        return StackPaths(
            lock_files={"Gemfile.lock": ("Gemfile", *gemspecs)},
            generated=("**/db/schema.rb", "**/db/structure.sql", "**/*_pb.rb"),
        )


pack = RubyPack()
