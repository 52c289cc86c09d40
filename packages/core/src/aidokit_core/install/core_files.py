"""Emit the adapter-independent files: the policy, the install config and the ignore rules."""

import json
from collections.abc import Iterable, Sequence

from aidokit_core import __version__
from aidokit_core.contract import Adapter, EmittedFile, ProjectContext, ValidationCommand
from aidokit_core.stacks import PackContributions
from aidokit_watchdog.service import INSTALL_CONFIG_PATH, POLICY_SCHEMA, policy

RULES_PATH = ".aido/project.md"
_RULES_TEMPLATE = """<!--
Your team's own rules for agents go below this comment.
`aidokit sync --apply` carries them to every agent CLI.
-->
"""
_GITIGNORE_PATTERNS = (
    "!/.aido/watchdog/**",  # overrides project rules that would ignore watchdog files
    "/.aido/watchdog/**/__pycache__/",
    "/.aido/run/",
    "/.aido-staging/",
    "/agent-artifacts/blockers/",
    "/agent-artifacts/monitoring/",
)
_GITATTRIBUTES_TEXT = """audit.jsonl merge=union
lock.json linguist-generated
conformance-snapshot.json linguist-generated
schemas/** linguist-generated
watchdog/** linguist-generated
"""


def emit_core_files(
    ctx: ProjectContext,
    tier: str,
    adapters: Sequence[Adapter],
    packs: PackContributions,
    emitted_files: Sequence[EmittedFile],
) -> list[EmittedFile]:
    """Return the adapter-independent files for a project at `tier`."""
    ignore_patterns = [*_GITIGNORE_PATTERNS, *(*a.gitignore_entries(ctx) for a in adapters)]
    install_config = _render_install_config(ctx, tier, adapters, packs, emitted_files)
    kit_files = [
        EmittedFile(path=".aido/.gitattributes", content=_GITATTRIBUTES_TEXT),
        EmittedFile(path=RULES_PATH, content=_RULES_TEMPLATE, kind="starter"),
    ]
    return [
        EmittedFile(path=".gitignore", content=_join_unique_lines(ignore_patterns), kind="block"),
        EmittedFile(
            path=policy.POLICY_PATH, content=_render_policy(ctx, tier, packs), kind="starter"
        ),
        EmittedFile(path=INSTALL_CONFIG_PATH, content=install_config, kind="generated"),
        *([] if tier == "guard" else kit_files),
    ]


def serialize_stack_config(packs: PackContributions) -> dict[str, object]:
    """Return the fields of the install config that come from the stack `packs`."""
    return {
        "lockFiles": packs.paths.lock_files,
        "regenerableDirectories": packs.regenerable_directories.as_json(),
        "testLanguages": [language.as_json() for language in packs.test_languages],
        "testRunners": [runner.as_json() for runner in packs.test_runners],
    }


def serialize_stack_policy(
    commands: Iterable[ValidationCommand], packs: PackContributions
) -> dict[str, object]:
    """Return the policy's fields for the validation `commands` and the stack `packs`."""
    validation = [
        {key: value for key, value in check.as_json().items() if value}
        if check.paths or check.known_failures
        else check.command
        for check in commands
    ]
    return {"validation": validation, "paths": {"generated": packs.paths.generated}}


def _render_policy(ctx: ProjectContext, tier: str, packs: PackContributions) -> str:
    detected_fields = serialize_stack_policy(ctx.validation_commands, packs)
    fields = POLICY_SCHEMA.apply_defaults(detected_fields, is_template=True)
    if tier == "guard":  # this tier installs no schemas
        del fields["$schema"]
    return _format_json(fields)


def _render_install_config(
    ctx: ProjectContext,
    tier: str,
    adapters: Sequence[Adapter],
    packs: PackContributions,
    emitted_files: Sequence[EmittedFile],
) -> str:
    manifests = [adapter.manifest for adapter in adapters]
    return _format_json(
        {
            "aidokitVersion": __version__,
            "tier": tier,
            "local": ctx.local,
            "beads": ctx.beads_enabled,
            "dialects": ctx.adapters,
            "binaries": sorted({m.binary for m in manifests if m.binary}),
            "protectedPaths": sorted({*m.protected_paths for m in manifests}),
            "housekeepingPaths": sorted({*m.housekeeping_paths for m in manifests}),
            **serialize_stack_config(packs),
            "mcpRoles": {mcp.server.id: mcp.roles for mcp in ctx.mcps},
            "personalEntries": {
                file.path: [entry.as_json() for entry in file.entries]
                for file in emitted_files
                if file.personal
            },
        }
    )


def _format_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _join_unique_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in dict.fromkeys(lines))
