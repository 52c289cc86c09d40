"""Plan the setup commands, which differ only in the config that they request."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from aidokit_core.adapter import BaseAdapter
from aidokit_core.adapter.watchdog_files import (
    LAUNCHER_PATH,
    RELEASE_MISMATCH_MESSAGE,
    SOURCE_BUNDLE_PATH,
)
from aidokit_core.contract import ShellCommand
from aidokit_core.errors import AidokitError
from aidokit_core.install import apply, audit, linters, local_mode, lock
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.lock import InstallLock
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import REPLACED_DIRECTORY, InstallPlan, plan_files
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.merge import eslint
from aidokit_core.registry import Registry
from aidokit_watchdog.service import event_log
lazy from aidokit_watchdog import service
lazy from aidokit_watchdog.service import Workspace

_MAX_LISTED_PATHS = 3
_RETAINED_DIRECTORIES = (".aido", "agent-artifacts")
_LEDGERS_DIRECTORY = ".aido/run/tasks/"
_USER_BACKUP_DIRECTORIES = (
    f"{REPLACED_DIRECTORY}/",
    _LEDGERS_DIRECTORY,
    ".aido/run/undone/",
    ".aido/run/backup/",
    ".aido/run/worktrees/",
)


def open_tree(root: Path, *, dry_run: bool) -> OverlayTree:
    """Return an overlay tree for `root`, after recovering from any interrupted run.

    With `dry_run`, an interrupted run raises an error instead.
    """
    if not dry_run:
        apply.recover_interrupted_run(root)
    elif apply.is_interrupted(root):
        hint = "Run that command again, or `aidokit sync --apply`; either cleans up first."
        raise AidokitError("CORRUPT_STATE", "an earlier run was interrupted", hint)
    return OverlayTree(root)


def plan_config_change(
    tree: OverlayTree,
    registry: Registry,
    config: ProjectConfig,
    action: str,
    *,
    restore: bool = False,
    audit_entries: Sequence[dict[str, Any]] = (),
) -> InstallPlan:
    """Plan the changes that apply `config` to `tree`, and log `action` and `audit_entries`."""
    previous_config = ProjectConfig.find(tree)
    desired_state = DesiredState.build(tree, config, registry)
    unsupported_adapters = _find_unsupported_local_adapters(desired_state) if config.local else {}
    if unsupported_adapters:
        adapters = tuple(name for name in config.adapters if name not in unsupported_adapters)
        if not adapters:
            hint = "Run `aidokit init` without --local, or name another agent CLI with --adapter."
            raise AidokitError("CONFIG_INVALID", "; ".join(unsupported_adapters.values()), hint)
        config = config.copy_with(adapters=adapters)
        desired_state = DesiredState.build(tree, config, registry)
    plan = plan_files(
        tree, desired_state.emit_files(), restore=restore, is_private=bool(config.local)
    )
    plan.notes += [
        *desired_state.pack_contributions.skill_conflicts,
        *(f"{reason}. It is skipped." for reason in unsupported_adapters.values()),
    ]
    if previous_config and previous_config.local and not config.local:
        plan.notes.append("git will now see your private setup. Add --local to keep it private.")
    _add_missing_feature_notes(plan, desired_state)
    plan.commands += _collect_commands(desired_state, previous_config)
    for adapter in desired_state.adapters:
        if previous_config is None or adapter.manifest.name not in previous_config.adapters:
            plan.next_steps += adapter.manual_steps(desired_state.ctx)
        elif isinstance(adapter, BaseAdapter):
            plan.next_steps += adapter.get_steps_to_repeat(
                desired_state.ctx, {c.path for c in plan.changes}
            )
    plan.next_steps += _list_eslint_steps(plan)
    shared_changes = [change for change in plan.changes if change.path not in plan.local_paths]
    if shared_changes or audit_entries:
        audit_entry = {"action": action, "adapters": config.adapters, "files": len(shared_changes)}
        audit.append_entries(tree, [audit_entry, *audit_entries])
    return plan


def _find_unsupported_local_adapters(desired_state: DesiredState) -> dict[str, str]:
    """Map each adapter whose hooks cannot be installed in local mode to the reason."""
    reasons = {}
    for adapter in desired_state.adapters:
        name = adapter.manifest.name
        files = {f.path: f for f in desired_state.list_hook_files(adapter)}
        personal_paths = [path for path in files if files[path].personal]
        if files and local_mode.find_git_visible_paths(
            desired_state.tree, files, personal_paths
        ) == set(files):
            reason = f"its hooks go in {' or '.join(files)}, where git would show them"
            reasons[name] = f"{name} cannot be guarded privately: {reason}"
    return reasons


def _add_missing_feature_notes(plan: InstallPlan, desired_state: DesiredState) -> None:
    ctx = desired_state.ctx
    for adapter in desired_state.adapters:
        name, hook_files = adapter.manifest.name, desired_state.list_hook_files(adapter)
        hook_paths = {path for file in hook_files if (path := plan.tree.find_real_path(file.path))}
        if hook_files and hook_paths <= plan.local_paths:
            plan.local_only_adapters.append(name)
        if hook_files and not hook_paths:
            plan.notes.append(f"{name} is not guarded, since its hook file could not be written.")
        if ctx.local and ctx.skills and name not in ctx.rules_paths:
            plan.notes.append(
                f"{name} gets no workflow rules: git would show a change in its rules file."
            )
        if ctx.mcps and adapter.manifest.mcp_files and name not in ctx.mcp_paths:
            plan.notes.append(
                f"{name} gets no MCP servers: git would show a change in its list of them."
            )


def _list_eslint_steps(plan: InstallPlan) -> list[str]:
    """Return a manual step for the user if the ESLint config cannot be edited automatically."""
    new_scripts = linters.filter_script_paths(
        [change.path for change in plan.changes if change.before is None]
    )
    eslint_config = "".join(plan.tree.read_text(path) or "" for path in eslint.CONFIG_FILES)
    literals = [f'"{path}"' for path in new_scripts if path not in eslint_config]
    if not literals or not eslint_config:
        return []
    return [
        f"Add `{{ ignores: [{', '.join(literals)}] }}` to your ESLint config. Linting with type "
        "information fails on a file that no tsconfig includes."
    ]


def _collect_commands(
    desired_state: DesiredState, previous_config: ProjectConfig | None
) -> list[ShellCommand]:
    """Return the shell commands for new adapters and changed servers; a rerun returns none."""
    ctx, commands = desired_state.ctx, list[ShellCommand]()
    for adapter in desired_state.adapters:
        is_new = previous_config is None or adapter.manifest.name not in previous_config.adapters
        previous_mcps = () if is_new or previous_config is None else previous_config.state.mcps
        for mcp in previous_mcps:
            if mcp not in ctx.mcps:
                commands += adapter.remove_mcp(mcp.server.id, ctx)
        for mcp in ctx.mcps:
            if mcp not in previous_mcps:
                steps = adapter.install_mcp(mcp.server, mcp.roles, ctx)
                commands += [step for step in steps if isinstance(step, ShellCommand)]
        if is_new:
            commands += adapter.post_install(ctx)
    return commands


def plan_sync(tree: OverlayTree, registry: Registry, *, restore: bool = False) -> InstallPlan:
    """Plan a sync of `tree` with its config. `restore` recreates deleted managed files."""
    plan = plan_config_change(tree, registry, ProjectConfig.load(tree), "sync", restore=restore)
    for change in plan.changes:
        if change.path in (LAUNCHER_PATH, SOURCE_BUNDLE_PATH) and change.action == "modify":
            plan.notes.append(f"{change.path}: {RELEASE_MISMATCH_MESSAGE}, so sync replaces it.")
    return plan


def plan_add_adapter(tree: OverlayTree, registry: Registry, name: str) -> InstallPlan:
    """Plan the addition of the adapter `name` to the project."""
    config = ProjectConfig.load(tree)
    adapters = tuple(sorted({*config.adapters, name}))
    return plan_config_change(tree, registry, config.copy_with(adapters=adapters), "add-adapter")


def plan_remove_adapter(tree: OverlayTree, registry: Registry, name: str) -> InstallPlan:
    """Plan the removal of the adapter `name`, which must not be the project's last one."""
    config = ProjectConfig.load(tree)
    config.require_adapters([name])
    adapters = tuple(adapter_name for adapter_name in config.adapters if adapter_name != name)
    if not adapters:
        hint = "Add another first, or run `aidokit uninstall`."
        raise AidokitError("BAD_INVOCATION", f"{name} is the project's last adapter", hint)
    return plan_config_change(tree, registry, config.copy_with(adapters=adapters), "remove-adapter")


def remove_task_exclusions(root: Path) -> None:
    """Remove the task patterns from `.git/info/exclude`, which would remain after `uninstall`."""
    service.clear_git_excludes(Workspace(str(root)))


def plan_uninstall(tree: OverlayTree, *, dry_run: bool) -> InstallPlan:
    """Plan the removal of all managed content, using only the lock so that no adapter is needed."""
    is_private = bool(ProjectConfig.load(tree).local)
    if tree.read_text(lock.LOCK_PATH) is None:
        message = "it is missing, so aidokit's files cannot be distinguished from yours"
        raise AidokitError("CORRUPT_STATE", message, "Restore it from git.", path=lock.LOCK_PATH)
    journal_path = service.prepare_uninstall(Workspace(str(tree.root)), dry_run=dry_run)
    plan = plan_files(tree, (), is_private=is_private)
    if journal_path:
        plan.notes.append(f"The journal of what agents changed is kept in {journal_path}.")
    tree.write_file(audit.AUDIT_LOG_PATH, None)
    retained_paths = []
    for file in sorted(
        [*(tree.root / directory).rglob("*") for directory in _RETAINED_DIRECTORIES]
    ):
        path = file.relative_to(tree.root).as_posix()
        is_runtime_state = path.startswith(
            (".aido/run/", f"{event_log.EVENT_LOG_DIRECTORY}/events.")
        )
        if tree.find_real_path(path) != path or "__pycache__" in file.parts:
            continue
        if file.is_dir():
            plan.removable_directories |= {path} if path.startswith(".aido/") else set()
        elif is_runtime_state and not path.startswith(_USER_BACKUP_DIRECTORIES):
            tree.write_file(path, None)
        elif is_runtime_state or (tree.read_bytes(path) is not None and path not in plan.owners):
            retained_paths.append(path)
    if any(path.startswith(_USER_BACKUP_DIRECTORIES) for path in retained_paths):
        # The backups may contain secrets, and the .gitignore block that ignored them is removed.
        tree.write_file(".aido/run/.gitignore", "*\n")
    for directory, group in groupby(retained_paths, lambda path: "/".join(path.split("/")[:2])):
        paths = list(group)
        if len(paths) > _MAX_LISTED_PATHS:
            plan.notes.append(f"{directory}/: {len(paths)} files of yours are kept.")
        else:
            plan.notes += [f"{path}: it is yours, and is kept." for path in paths]
    if is_private:
        edited_paths = (e.path for e in plan.entries if tree.read_bytes(e.path) is not None)
        user_paths = {*edited_paths, *retained_paths} - set(
            InstallLock.load(OverlayTree(tree.root), lock.LOCAL_LOCK_PATH).files
        )
        plan.exclude_patterns = set(map(local_mode.build_exclude_pattern, user_paths))
        if user_paths:
            plan.notes.append("The remaining files stay ignored through .git/info/exclude.")
    return plan
