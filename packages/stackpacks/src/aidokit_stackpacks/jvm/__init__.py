"""The stack pack for Maven and Gradle builds."""

import os
import re
from collections.abc import Sequence
from posixpath import basename, dirname, join

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.checks import ToolPatterns
from aidokit_stackpacks.ci import select_project_checks
from aidokit_stackpacks.directories import (
    build_validation_commands,
    filter_outermost,
    find_project_directories,
    is_within,
)
from aidokit_stackpacks.pack import (
    Pack,
    Trait,
    compute_confidence,
    detect_traits,
    find_existing_names,
)

_MANIFEST_NAMES_BY_TOOL = frozendict(
    mvn=("pom.xml",),
    gradle=("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
)
_MANIFEST_NAMES = (*_MANIFEST_NAMES_BY_TOOL["mvn"], *_MANIFEST_NAMES_BY_TOOL["gradle"])
_GOAL_PATTERNS: frozendict[str, ToolPatterns] = frozendict(
    mvn={
        "format": "(?:spotless|fmt):check|(?:spring-javaformat|formatter):validate",
        "lint": "(?:checkstyle|pmd|spotbugs):check",
        "test": "test|verify|package|install",
    },
    gradle={
        "format": "spotlessCheck|ktfmtCheck|checkFormat",
        "lint": "ktlintCheck|detekt|checkstyleMain|lint|lintDebug",
        "test": r"test|check|build|allTests|test\w*UnitTest",
    },
)
# Any other goal, profile or property may sign, deploy or skip the tests.
_SAFE_ARGUMENT_PATTERN = (
    "clean|compile|assemble|-[BVUeSi]|-ntp|-fae|--(?:batch-mode|no-transfer-progress|show-version"
    "|errors|fail-at-end|no-daemon|stacktrace|info|continue|build-cache|parallel|console=plain)"
)
_SOURCE_DIRECTORY_PATTERN = re.compile(r"(?:^|/)src/(?:main|\w+Main)/(?:java|kotlin|groovy|scala)$")
_LIBRARIES_BY_TRAIT: frozendict[Trait, str] = frozendict(
    {
        "backend": "spring-boot-starter-web spring-boot-starter-webmvc spring-boot-starter-webflux "
        "quarkus-rest micronaut-http-server-netty ktor-server-core dropwizard-core javalin",
        "database": "spring-boot-starter-data-jpa hibernate-core postgresql mysql-connector-j jooq "
        "flyway-core liquibase-core mybatis",
    }
)


def _select_commands(ctx: DetectContext, directory: str, build_tool: str) -> list[str]:
    goals, wrapper, program = _GOAL_PATTERNS[build_tool], f"{build_tool}w", build_tool
    if find_existing_names(ctx, directory, wrapper):
        # A wrapper that was committed from Windows often lacks the executable bit.
        is_executable = os.access(ctx.project_root / directory / wrapper, os.X_OK)
        program = f"./{wrapper}" if is_executable else f"sh {wrapper}"

    def build_command(launcher: str, command: str) -> str | None:
        # A quiet build hides the test counts. `install` is `verify` and a copy outside the project.
        words = re.sub(r" (?:(?:-f|--file) pom\.xml|-q|--quiet)(?!\S)", "", command).split()[1:]
        if all(
            re.fullmatch("|".join([_SAFE_ARGUMENT_PATTERN, *goals.values()]), word)
            for word in words
        ):
            return " ".join([program, *("verify" if w == "install" else w for w in words)])
        return None

    tool_patterns = {
        kind: rf"\b{build_tool}w?(?: \S+)*? (?:{names})(?!\S)" for kind, names in goals.items()
    }
    checks = select_project_checks(ctx, directory, tool_patterns, build_command)
    # Not `verify`, where many libraries sign their artifacts.
    checks.add_candidate(
        "test", f"{program} -B test" if build_tool == "mvn" else f"{program} check"
    )
    return checks.commands


def _is_android_wrapper(ctx: DetectContext, directory: str) -> bool:
    """Return whether `directory` is the Android build of a cross-platform project.

    React Native, Capacitor and Flutter generate such a build.
    """
    parent_manifests = find_existing_names(ctx, dirname(directory), "package.json pubspec.yaml")
    return basename(directory) == "android" and bool(parent_manifests)


class JvmPack(Pack):
    """Stack pack for Maven and Gradle builds."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        directories = find_project_directories(ctx, *_MANIFEST_NAMES)
        manifests = [join(f, n) for f in directories for n in _MANIFEST_NAMES if n in ctx.tree[f]]
        words = {*re.findall(r"[\w-]+", ctx.read_file(path) or "") for path in manifests}
        traits = detect_traits(words, _LIBRARIES_BY_TRAIT)
        roots = [
            directory
            for directory in filter_outermost(directories)
            if not _is_android_wrapper(ctx, directory)
        ]
        # Packages nest deeper than the scan depth, so match the source directory instead of files.
        for source_directory in filter(_SOURCE_DIRECTORY_PATTERN.search, ctx.tree):
            if any(is_within(source_directory, root) for root in roots):
                reason = f"{manifests[0]}; sources in {source_directory}"
                return DetectResult(
                    matched=True, confidence="high", reason=reason, traits=tuple(traits)
                )
        suffixes = (".java", ".kt", ".groovy", ".scala")
        return compute_confidence(
            ctx, manifests, suffixes, is_distributable=bool(roots), traits=traits
        )

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        maven_roots = filter_outermost(
            find_project_directories(ctx, *_MANIFEST_NAMES_BY_TOOL["mvn"])
        )
        commands = [
            *build_validation_commands(directory, _select_commands(ctx, directory, "mvn"))
            for directory in maven_roots
        ]
        for directory in filter_outermost(
            find_project_directories(ctx, *_MANIFEST_NAMES_BY_TOOL["gradle"])
        ):
            # Both builds run the same tests, so Gradle runs only when its build files change.
            gradle_globs = [
                join(directory, glob) for glob in ("**/*.gradle*", "gradle*", "gradle/**")
            ]
            trigger_globs = gradle_globs if directory in maven_roots else []
            commands += build_validation_commands(
                directory, _select_commands(ctx, directory, "gradle"), trigger_globs=trigger_globs
            )
        return commands

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        manifests = (*_MANIFEST_NAMES_BY_TOOL["gradle"], "libs.versions.toml")
        lock_files = ("gradle.lockfile", "buildscript-gradle.lockfile", "settings-gradle.lockfile")
        return StackPaths(
            lock_files=dict.fromkeys(lock_files, manifests),
            generated=("**/src/generated/**", "**/src/main/generated/**"),
        )


pack = JvmPack()
