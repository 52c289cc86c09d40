"""Check that the project's managed files are valid, up to date and shared through git."""

import time

from aidokit.doctor.check_runner import SYNC_HINT
from aidokit.doctor.project_loader import LazyProject
from aidokit_core import __version__
from aidokit_core.adapter import Finding
from aidokit_core.adapter.watchdog_files import (
    LAUNCHER_PATH,
    RELEASE_MISMATCH_MESSAGE,
    SOURCE_BUNDLE_PATH,
)
from aidokit_core.install import apply, audit, lock
from aidokit_core.install.operations import plan_sync
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import CONFLICT_SUFFIX, RESTORE_HINT
from aidokit_watchdog.service import format_truncated_list, policy, task_records


def check_interrupted_run(project: LazyProject) -> Finding | None:
    """Return a failure if a setup command was interrupted in `project`, otherwise None."""
    if not apply.is_interrupted(project.root):
        return None
    message = f"a setup command was interrupted, and left {apply.STAGING_DIRECTORY}/"
    return Finding("fail", message, "Run that command again; it cleans up first.")


def check_project_config(project: LazyProject) -> Finding:
    """Check that the configuration of `project` loads."""
    config = project.config
    return Finding("pass", f"{', '.join(config.adapters)}; {config.tier} tier")


def check_version(project: LazyProject) -> Finding:
    """Check that the lock file exists and records the running aidokit version."""
    if project.tree.read_text(lock.LOCK_PATH) is None:
        message = f"{lock.LOCK_PATH} is missing, so sync cannot identify the managed files"
        return Finding("fail", message, "Restore it from git.")
    locked_version = lock.InstallLock.load(project.tree).aidokit_version
    if locked_version != __version__:
        message = f"the project was set up by aidokit {locked_version}, and this is {__version__}"
        return Finding("warn", message, f"Run `aidokit sync --apply`, or install {locked_version}.")
    return Finding("pass", locked_version)


def check_policy(project: LazyProject) -> Finding:
    """Check that the policy file of `project` exists and parses."""
    if project.tree.read_text(policy.POLICY_PATH) is None:
        message = (
            f"{policy.POLICY_PATH} is missing, so the defaults apply, with no validation command"
        )
        return Finding("warn", message, "Restore it from git.")
    return Finding(
        "pass", f"validation commands: {len(project.snapshot.settings.policy.validation_commands)}"
    )


def check_task_state(project: LazyProject) -> Finding:
    """Check that the task state and every task record of `project` load."""
    task = project.snapshot.task
    for task_id in task_records.list_task_ids(str(project.root)):
        task_records.load_record(str(project.root), task_id)
    return Finding("pass", f"task {task.id} is active" if task else "no task is active")


def check_enforcement_mode(project: LazyProject) -> Finding:
    """Warn if the watchdog is paused or in observe mode."""
    snapshot = project.snapshot
    if snapshot.settings.policy.is_observe_mode:
        hint = f'Set "mode": "enforce" in {policy.POLICY_PATH} when the trial is over.'
        return Finding("warn", "the mode is observe, so nothing is refused", hint)
    if snapshot.is_paused:
        end_time = time.strftime("%H:%M", time.localtime(snapshot.state.paused_until))
        return Finding("warn", f"paused until {end_time}", "Resume it with `aidokit pause 0`.")
    return Finding("pass", "the mode is enforce")


def check_files_up_to_date(project: LazyProject) -> Finding:
    """Check that `sync` would neither change nor conflict with a managed file of `project`."""
    plan = plan_sync(OverlayTree(project.root), project.registry)
    if plan.conflicts:
        hint = f"Run `aidokit sync --apply`, then merge and delete each {CONFLICT_SUFFIX} file."
        return Finding(
            "fail",
            f"your edits conflict with aidokit's: {format_truncated_list(plan.conflicts)}",
            hint,
        )
    stale_paths = [
        c.path for c in plan.changes if c.path not in {*plan.local_paths, audit.AUDIT_LOG_PATH}
    ]
    stale_paths = [path for path in stale_paths if not path.startswith(".aido/run/")]
    if plan.deleted_paths and lock.LOCK_PATH in stale_paths:
        return Finding(
            "warn", f"missing files: {format_truncated_list(plan.deleted_paths)}", RESTORE_HINT
        )
    if watchdog_paths := [
        path for path in stale_paths if path in (LAUNCHER_PATH, SOURCE_BUNDLE_PATH)
    ]:
        return Finding(
            "warn",
            f"{format_truncated_list(watchdog_paths)}: {RELEASE_MISMATCH_MESSAGE}",
            SYNC_HINT,
        )
    if stale_paths:
        listed_paths = [path for path in stale_paths if path != lock.LOCK_PATH] or stale_paths
        return Finding("warn", f"out of date: {format_truncated_list(listed_paths)}", SYNC_HINT)
    return Finding("pass", f"{len(plan.entries)} files")


def check_files_not_ignored(project: LazyProject) -> Finding:
    """Check that git ignores no managed file of a shared setup, and all of a private setup."""
    managed_paths = [
        lock.LOCK_PATH,
        audit.AUDIT_LOG_PATH,
        *lock.InstallLock.load(project.tree).files,
    ]
    ignored_paths = sorted(project.snapshot.workspace.git.find_ignored_paths(managed_paths))
    if project.ctx.local:
        if visible_paths := [
            p for p in managed_paths if p not in ignored_paths and (project.root / p).exists()
        ]:
            return Finding(
                "warn",
                f"the setup is private, but git sees {format_truncated_list(visible_paths)}",
                SYNC_HINT,
            )
        return Finding("pass", "no: the setup is private, until `aidokit init` shares it")
    if ignored_paths:
        hint = (
            f"`git check-ignore -v {ignored_paths[0]}` shows the rule. Narrow it, and commit them."
        )
        return Finding(
            "warn",
            f"teammates lack these, which git ignores: {format_truncated_list(ignored_paths)}",
            hint,
        )
    return Finding("pass", "git ignores none of them")


def check_audit_log(project: LazyProject) -> Finding:
    """Warn if the audit log of `project` has malformed lines."""
    log = audit.read_log(project.tree)
    line_numbers = [
        str(issue.line_number)
        for issue in log.issues
        if issue.message == audit.MALFORMED_LINE_MESSAGE
    ]
    if line_numbers:
        message = (
            f"malformed lines in {audit.AUDIT_LOG_PATH}: {format_truncated_list(line_numbers)}"
        )
        return Finding("warn", message, "Correct or delete those lines.")
    return Finding("pass", f"entries: {len(log.entries)}")
