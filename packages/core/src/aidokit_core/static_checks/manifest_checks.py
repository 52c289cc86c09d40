"""Checks that an adapter's manifest is valid, and that the adapter complies with it."""

import shlex
from collections.abc import Iterator
from typing import get_args

from packaging.specifiers import SpecifierSet

from aidokit_core import __version__
from aidokit_core.contract import (
    CONTRACT_VERSION,
    SPEC_VERSION,
    Adapter,
    AdapterManifest,
    Enforcement,
    ShellCommand,
    StackPackManifest,
    Stop,
)
from aidokit_core.static_checks.adapter_under_test import AdapterUnderTest
from aidokit_core.static_checks.report import CheckRegistry
from aidokit_watchdog.service import globs

checks = CheckRegistry[AdapterUnderTest]("adapter")
_PREVENTIVE_STRENGTHS = ("native", "process-layer")


def find_version_errors(manifest: AdapterManifest | StackPackManifest) -> Iterator[str]:
    """Yield a message for each version in `manifest` that is incompatible with this release."""
    if manifest.spec_version != SPEC_VERSION:
        yield f"specVersion is {manifest.spec_version}, not {SPEC_VERSION}"
    if not SpecifierSet(manifest.sdk_version).contains(__version__, prereleases=True):
        yield f"sdkVersion {manifest.sdk_version} excludes aidokit-core {__version__}"


def is_declared(command_line: str, prefixes: tuple[str, ...]) -> bool:
    """Return whether the words of `command_line` start with those of one of `prefixes`."""
    return any(command_line.split()[: len(p.split())] == p.split() for p in prefixes if p.strip())


def _get_strengths_by_rule(subject: AdapterUnderTest) -> dict[str, list[str]]:
    claims = {
        rule_id: subject.manifest.enforcement.get(rule_id, Enforcement())
        for rule_id in get_args(Stop)
    }
    return {rule_id: [s for s in (c.edit_tools, c.shell) if s] for rule_id, c in claims.items()}


@checks.register("contract.methods", "minimum", "Subclass aidokit_core.adapter.BaseAdapter.")
def _check_methods(subject: AdapterUnderTest) -> Iterator[str]:
    for name in vars(Adapter):
        if not name.startswith("_") and not hasattr(subject.adapter, name):
            yield f"there is no {name}"


@checks.register("manifest.spec-version", "minimum", "Declare versions this aidokit supports.")
def _check_versions(subject: AdapterUnderTest) -> Iterator[str]:
    yield from find_version_errors(subject.manifest)
    if subject.manifest.contract_version != CONTRACT_VERSION:
        yield f"contractVersion is {subject.manifest.contract_version}, not {CONTRACT_VERSION}"


@checks.register("manifest.cli-target", "minimum", "Write cliTarget like `Example CLI >=1.2`.")
def _check_cli_target(subject: AdapterUnderTest) -> Iterator[str]:
    target = subject.manifest.cli_target
    range_start = min(
        (target.index(operator) for operator in "<>=~!" if operator in target), default=0
    )
    if not (target[:range_start].strip() and SpecifierSet(target[range_start:])):
        yield f"{target!r} is not a name followed by a version range"


@checks.register(
    "manifest.capabilities", "minimum", "Fill in `capabilities` to match the declarations."
)
def _check_capabilities(subject: AdapterUnderTest) -> Iterator[str]:
    capabilities, declarations = (
        subject.manifest.capabilities,
        subject.manifest.capability_declarations,
    )
    if capabilities is None:
        yield "there are no capabilities"
        return
    for command in capabilities.shell_commands:
        if not is_declared(command, declarations.runs_shell_commands):
            yield f"`{command}` is not in runsShellCommands"
    for endpoint in sorted(set(capabilities.network_endpoints) - set(declarations.network_calls)):
        yield f"{endpoint} is not in networkCalls"


@checks.register(
    "manifest.stops-declared",
    "minimum",
    "List all eight rules under `enforcement`, enforce scope with the watchdog, and explain in "
    "`gaps` whatever is not refused beforehand.",
)
def _check_rules_declared(subject: AdapterUnderTest) -> Iterator[str]:
    for rule_id, strengths in _get_strengths_by_rule(subject).items():
        if not strengths:
            yield f"{rule_id} is not listed"
        elif set(strengths) - set(_PREVENTIVE_STRENGTHS) and not subject.manifest.gaps:
            yield f"{rule_id} is not refused beforehand, and there are no gaps"
        elif rule_id == "scope" and set(strengths) == {"prompt"}:
            yield "scope is enforced only by the prompt"


@checks.register(
    "manifest.stops-guarded", "standard", "Enforce it with the watchdog, or claim `minimum`."
)
def _check_rules_enforced(subject: AdapterUnderTest) -> Iterator[str]:
    for rule_id, strengths in _get_strengths_by_rule(subject).items():
        if set(strengths) <= {"prompt"}:
            yield f"{rule_id} is enforced only by the prompt"


@checks.register(
    "manifest.stops-native", "strict", "Refuse it before it happens, or claim `standard`."
)
def _check_rules_preventive(subject: AdapterUnderTest) -> Iterator[str]:
    for rule_id, strengths in _get_strengths_by_rule(subject).items():
        if not strengths or set(strengths) - set(_PREVENTIVE_STRENGTHS):
            yield f"{rule_id} is not refused beforehand on every channel"


@checks.register("capabilities.paths-declared", "minimum", "Add the path to `writesPaths`.")
def _check_paths_declared(subject: AdapterUnderTest) -> Iterator[str]:
    declarations = subject.manifest.capability_declarations.writes_paths
    for path in dict.fromkeys(file.path for file in subject.emitted_files):
        if not globs.CASE_SENSITIVE.matches_patterns(declarations, path):
            yield f"{path} is not declared"


@checks.register(
    "emit-engine.paths-under-engine-dir",
    "minimum",
    "Keep it under `enginePaths`, or add it to `capabilities.writesOutsideEngine`.",
)
def _check_engine_paths(subject: AdapterUnderTest) -> Iterator[str]:
    manifest = subject.manifest
    external_paths = manifest.capabilities.writes_outside_engine if manifest.capabilities else ()
    allowed_paths = (
        *external_paths,
        *manifest.engine_paths,
        *(file.path for file in manifest.rules_files),
    )
    for path in dict.fromkeys(file.path for file in subject.emitted_files):
        if not globs.CASE_SENSITIVE.matches_patterns(allowed_paths, path):
            yield f"{path} is outside the CLI's own files"


@checks.register(
    "capabilities.commands-declared",
    "minimum",
    "Give each command a program and `args`, keep its `cwd` in the project, and add it to "
    "`runsShellCommands`.",
)
def _check_commands_declared(subject: AdapterUnderTest) -> Iterator[str]:
    declarations = subject.manifest.capability_declarations.runs_shell_commands
    for step in subject.collect_outputs():
        if not isinstance(step, ShellCommand):
            continue
        command_line = step.command if step.args is None else shlex.join([step.command, *step.args])
        if not is_declared(command_line, declarations):
            yield f"`{command_line}` is not declared"
        elif step.args is None and set(command_line) & set(";&|<>`$\n"):
            yield f"`{command_line}` may run more than its first program"
        if step.cwd and (step.cwd.startswith(("/", "~")) or ".." in step.cwd.split("/")):
            yield f"`{command_line}` runs in {step.cwd}"
