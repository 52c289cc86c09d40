"""Derive the immutable project context and the desired files from a project's config."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, cast

from aidokit_core import kit, stacks
from aidokit_core.adapter import watchdog_files
from aidokit_core.contract import (
    Adapter,
    DetectContext,
    EmittedFile,
    OperatingSystem,
    ProjectContext,
    SkillTemplate,
    ValidationCommand,
)
from aidokit_core.errors import AidokitError
from aidokit_core.install import core_files, linters, local_mode, lock
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.path_selection import PathSelector
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.install.reconcile import remove_managed_content
from aidokit_core.kit.skill_files import SKILLS_DIRECTORY
from aidokit_core.merge.text import decode_text, encode_text, normalize_text
from aidokit_core.registry import Registry
from aidokit_core.static_checks.adapter_under_test import get_searchable_text
from aidokit_core.static_checks.snapshot import emit_snapshot_file
from aidokit_watchdog.service import policy

CORE_OWNER = "core"
CURRENT_OS = cast(OperatingSystem, sys.platform if sys.platform in ("darwin", "win32") else "linux")


class DesiredState(NamedTuple):
    """The setup that a project should have according to its config."""

    config: ProjectConfig
    ctx: ProjectContext
    adapters: tuple[Adapter, ...]
    pack_contributions: stacks.PackContributions
    tree: OverlayTree

    @classmethod
    def build(cls, tree: OverlayTree, config: ProjectConfig, registry: Registry) -> DesiredState:
        """Load the adapters, stack packs and skills for `config`, and build the project context."""
        adapters = tuple(map(registry.get_adapter, config.adapters))
        selected_packs = [registry.get_stack_pack(name) for name in config.stacks]
        packs = stacks.merge_contributions(selected_packs, DetectContext(tree.root, CURRENT_OS))
        # A project may adopt another stack after `init`, so the unselected packs count here.
        all_packs = (*selected_packs, *registry.load_first_party_stack_packs())
        packs = packs._replace(
            regenerable_directories=stacks.merge_regenerable_directories(all_packs)
        )
        skills = (
            *kit.load_base_skills(config.kit_tier),
            *packs.skills,
            *_load_project_skills(tree),
        )
        select_paths = partial(_select_output_paths, tree, config, adapters, registry)
        mcps = config.state.mcps
        rules_paths, importers = ({}, ()) if config.guard_only else select_paths("rules_files")
        ctx = ProjectContext(
            project_root=tree.root,
            project_name=config.project_name,
            os=CURRENT_OS,
            adapters=config.adapters,
            stacks=config.stacks,
            tier=config.kit_tier,
            brownfield=config.brownfield or bool(config.local),
            local=bool(config.local),
            beads_enabled=config.beads_enabled,
            validation_commands=_load_validation_commands(tree, packs.validation_commands),
            skills=() if config.guard_only else _deduplicate_skills(skills),
            mcps=mcps,
            project_rules=_read_project_rules(tree),
            rules_paths=rules_paths,
            rules_imported_by=importers,
            mcp_paths=select_paths("mcp_files")[0] if mcps else {},
        )
        return cls(config, ctx, adapters, packs, tree)

    def emit_files(self) -> list[tuple[str, EmittedFile]]:
        """Return each desired file, paired with its owner: an adapter name or `core`."""
        ctx, has_kit = self.ctx, not self.config.guard_only
        files_with_owners = [
            (a.manifest.name, f) for a in self.adapters for f in emit_adapter_files(a, ctx, has_kit)
        ]
        shared_files = watchdog_files.bundle_watchdog(
            f for _, f in files_with_owners if watchdog_files.is_dialect(f)
        )
        shared_files += self.config.emit_files()
        if has_kit:
            shared_files += [*kit.emit_project_files(ctx), emit_snapshot_file(self.adapters)]
        files = [file for _, file in files_with_owners] + shared_files
        shared_files += linters.build_linter_exclusions(
            self.tree, files, self.pack_contributions.paths.ignore_files
        )
        shared_files += core_files.emit_core_files(
            ctx, self.config.tier, self.adapters, self.pack_contributions, files
        )
        files_with_owners += [(CORE_OWNER, file) for file in shared_files]
        if linters.uses_markdownlint(self.tree):
            return [
                (owner, linters.disable_markdownlint(file)) for owner, file in files_with_owners
            ]
        return files_with_owners

    def list_hook_files(self, adapter: Adapter) -> list[EmittedFile]:
        """Return the project files that register the watchdog hooks of `adapter`."""
        files = (f for f in adapter.emit_engine_config(self.ctx) if not f.path.endswith("ignore"))
        return [
            file for file in files if watchdog_files.WATCHDOG_DIRECTORY in get_searchable_text(file)
        ]


def emit_adapter_files(
    adapter: Adapter, ctx: ProjectContext, has_kit: bool = True
) -> Iterator[EmittedFile]:
    """Yield the files that `adapter` emits for `ctx`, including the kit if `has_kit`."""
    yield from adapter.emit_engine_config(ctx)
    yield from adapter.emit_watchdog(ctx)
    if has_kit:
        if adapter.manifest.name in ctx.rules_paths or not ctx.local:
            yield adapter.emit_agent_rules_file(ctx)
        yield from adapter.emit_verbs(ctx)
        yield from adapter.emit_roles(ctx)
        yield from adapter.emit_skills(ctx, ctx.skills)
        yield from adapter.emit_output_styles(ctx)
    else:  # denial messages tell the user to type this verb
        yield from (f for f in adapter.emit_verbs(ctx) if re.search(r"/approve[./]", f.path))
    for mcp in ctx.mcps:
        steps = adapter.install_mcp(mcp.server, mcp.roles, ctx)
        yield from (step for step in steps if isinstance(step, EmittedFile))


def _load_project_skills(tree: OverlayTree) -> list[SkillTemplate]:
    """Load the skills in `.aido/skills`, including those that a migration plans in `tree`."""
    planned_skills = [
        kit.load_skill(decode_text(change.after), id=name.removesuffix(".md"), source="project")
        for change in tree.list_changes()
        if change.after
        and (name := change.path.removeprefix(f"{SKILLS_DIRECTORY}/")) != change.path
    ]
    return sorted(
        [*kit.load_project_skills(tree.root), *planned_skills], key=lambda skill: skill.id
    )


def _deduplicate_skills(skills: Sequence[SkillTemplate]) -> tuple[SkillTemplate, ...]:
    """Deduplicate `skills` by id; the last one wins, so project skills override built-in ones."""
    return tuple({skill.id: skill for skill in skills}.values())


def _load_validation_commands(
    tree: OverlayTree, suggested_commands: Sequence[ValidationCommand]
) -> tuple[ValidationCommand, ...]:
    """Return the policy's validation commands, or `suggested_commands` if there is no policy."""
    text = tree.read_text(tree.resolve_project_path(policy.POLICY_PATH))
    if text is None:
        return tuple(suggested_commands)
    return tuple(
        ValidationCommand(
            command=check.command,
            paths=tuple(check.paths),
            known_failures=tuple(check.known_failures),
        )
        for check in policy.parse_policy(normalize_text(text)).validation_commands
    )


def _read_project_rules(tree: OverlayTree) -> str:
    text = normalize_text(tree.read_text(tree.resolve_project_path(core_files.RULES_PATH)) or "")
    if "\0" in text or encode_text(text).decode("utf-8", "replace") != text:
        path = core_files.RULES_PATH
        raise AidokitError("CONFIG_INVALID", "not UTF-8 text", "Save it as UTF-8.", path=path)
    text = text.replace(linters.MARKDOWNLINT_DISABLE_COMMENT, "")  # applies only to this file
    return re.sub(r"\A\s*<!--.*?-->", "", text, flags=re.DOTALL).strip()


def _select_output_paths(
    tree: OverlayTree,
    config: ProjectConfig,
    adapters: Sequence[Adapter],
    registry: Registry,
    manifest_field: str,
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return each adapter's output path for `manifest_field`, and the adapters that import it."""
    records = lock.InstallLock.load(tree).files

    def read_user_text(path: str) -> str | None:
        text = tree.read_text(path)
        return remove_managed_content(path, records[path], text).text if path in records else text

    selected_sources = {
        adapter.manifest.name: getattr(adapter.manifest, manifest_field) for adapter in adapters
    }
    unselected_manifests = (
        m for m in registry.read_first_party_manifests() if m.name not in selected_sources
    )
    unselected_sources = {
        manifest.name: getattr(manifest, manifest_field) for manifest in unselected_manifests
    }
    candidates = {file.path for files in selected_sources.values() for file in files}
    selector = PathSelector(
        tree, read_user_text, records.keys() & set(map(tree.find_real_path, candidates))
    )
    excluded_paths = local_mode.find_git_visible_paths(tree, candidates) if config.local else None
    output_paths = selector.select_paths(selected_sources, unselected_sources, excluded_paths)
    return output_paths, selector.find_importers(selected_sources, output_paths)
