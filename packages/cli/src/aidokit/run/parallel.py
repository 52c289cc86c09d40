"""Run each ready task in its own worktree and branch, for `run --ready`."""

import contextlib
import os
import re
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from aidokit.run.log_masking import mask_logs
from aidokit.run.result import TaskResult
from aidokit.run.scope_overlap import TaskScope
from aidokit.run.task_run import LOGS_DIRECTORY, RunContext, TaskRun
from aidokit.run.verification import build_termination_error
from aidokit_core.contract import ProjectContext
from aidokit_core.errors import AidokitError
from aidokit_watchdog import service
from aidokit_watchdog.service import (
    INSTALL_CONFIG_PATH,
    REPORTS_DIRECTORY,
    Git,
    Workspace,
    brief_files,
    event_log,
    filesystem,
    format_truncated_list,
    globs,
    is_project_file,
    paths,
    status,
    task_records,
    validation,
)

WORKTREES_DIRECTORY = ".aido/run/worktrees"
"""The parent of the worktrees. It is inside the project, so each CLI's project trust applies."""
_WORKTREE_LOCK = threading.Lock()  # git does not lock its list of worktrees


class TaskBatch:
    """The ready tasks that can run in parallel. The constructor writes nothing."""

    def __init__(self, root: Path, ctx: ProjectContext, *, dry_run: bool) -> None:
        self._root, self._ctx, self._workspace = root, ctx, Workspace(str(root))
        workspace = self._workspace
        self._head_commit = workspace.git.read_line("rev-parse", "--verify", "-q", "HEAD") or ""
        if workspace.git.read_file_at(self._head_commit, INSTALL_CONFIG_PATH) is None:
            message = "a worktree starts from the last commit, which has no aidokit setup"
            share_hint = "Share your private setup with `aidokit init`, and commit it."
            hint = share_hint if ctx.local else "Commit what `aidokit init` wrote."
            raise AidokitError("GIT_FAILED", message, hint)
        self.selected_runs: dict[str, TaskRun] = {}
        self.skip_reasons: dict[str, str] = {}
        """The reason that each unselected task was skipped, by task id."""
        # `refresh_status` reads the order from Beads, and also syncs the briefs to Beads.
        tasks = (
            status.list_tasks(service.read_snapshot(root))
            if dry_run
            else status.refresh_status(workspace)["tasks"]
        )
        branch_output = workspace.git.read_line(
            "for-each-ref", "--format=%(refname:strip=2)", "refs/heads"
        )
        self._branches = (branch_output or "").splitlines()
        ready_tasks = [task for task in tasks if task["state"] == "ready"]
        reserved_scopes = {
            task["id"]: TaskScope(root, task["scope"])
            for task in tasks
            if task["state"] in ("active", "suspended")
            or (task["state"] == "ready" and format_branch_name(task["id"]) in self._branches)
        }
        self._project_files = workspace.git.list_files([""])
        for task in ready_tasks:
            scope = TaskScope(root, task["scope"])
            if reason := self._try_select_task(task, scope, reserved_scopes):
                self.skip_reasons[task["id"]] = reason
            else:
                reserved_scopes[task["id"]] = scope
        self.skip_reasons |= {
            task["id"]: task["problem"] for task in tasks if task["state"] == "invalid"
        }
        watchdog_paths = [".aido/policy.json", ".aido/watchdog"]
        scopes = [
            watchdog_paths,
            *(task["scope"] for task in ready_tasks if task["id"] in self.selected_runs),
        ]
        dirty_paths = workspace.git.get_status()
        dirty_paths = {
            path: dirty_paths[path]
            for path in dirty_paths
            if not path.startswith(f"{REPORTS_DIRECTORY}/")
        }
        self.uncommitted_paths = [
            path
            for path in dirty_paths
            if any(workspace.git.matcher.matches_patterns(s, path) for s in scopes)
        ]
        """The uncommitted paths that affect the selected tasks, which no worktree will contain."""

    def _try_select_task(
        self, task: dict[str, Any], scope: TaskScope, reserved_scopes: dict[str, TaskScope]
    ) -> str | None:
        """Add `task` to `selected_runs`, or return the reason that it cannot run now."""
        if task["id"] in reserved_scopes:
            return f"its branch {format_branch_name(task['id'])} is not merged or deleted"
        for other_id, other_scope in reserved_scopes.items():
            if scope.overlaps(other_scope):
                return f"its scope overlaps that of {other_id}"
        for dependency in task["dependsOn"]:
            task_ids = task_records.list_task_ids(str(self._root))
            dependency_id = brief_files.resolve_task_id(dependency, task_ids)
            path = f"{task_records.RECORDS_DIRECTORY}/{dependency_id}.json"
            text = self._workspace.git.read_file_at(self._head_commit, path)
            if (
                not text
                or task_records.parse_record(filesystem.decode_utf8(text), path).status != "done"
            ):
                return f"it depends on {dependency}, which is done but not committed"
        try:
            self.selected_runs[task["id"]] = TaskRun(
                self._root,
                self._ctx,
                brief_files.read_brief(self._workspace, task["brief"]),
                self._project_files,
            )
        except AidokitError as error:
            return f"{error}. {error.hint}"
        return None

    def run(
        self, run_context: RunContext, job_count: int, report_progress: Callable[[str], None]
    ) -> list[TaskResult]:
        """Run the selected tasks, at most `job_count` at a time, and return their results."""

        def run_one_task(task_id: str) -> TaskResult:
            try:
                return self._run_task(
                    task_id, run_context, lambda line: report_progress(f"[{task_id}] {line}")
                )
            except AidokitError as error:
                failure = error
            except OSError as error:
                failure = AidokitError("FS_WRITE_FAILED", str(error), "Check that file.")
            result = TaskResult(task_id, failure=failure)
            if self._get_worktree_path(task_id).exists():
                result.branch, result.worktree = (
                    format_branch_name(task_id),
                    f"{WORKTREES_DIRECTORY}/{task_id}",
                )
            return result

        with ThreadPoolExecutor(job_count) as pool:
            return list(pool.map(run_one_task, self.selected_runs))

    def _get_worktree_path(self, task_id: str) -> Path:
        return self._root / WORKTREES_DIRECTORY / task_id

    def _run_task(
        self, task_id: str, run_context: RunContext, report_progress: Callable[[str], None]
    ) -> TaskResult:
        """Run `task_id` in a new worktree.

        On success, commit its changes and remove the worktree.
        """
        if run_context.supervisor.interrupt_event.is_set():
            raise AidokitError("INTERRUPTED", "the task had not started", "Run the command again.")
        worktree, branch = self._get_worktree_path(task_id), format_branch_name(task_id)
        with _WORKTREE_LOCK:
            self._workspace.git.run_checked(
                "worktree", "add", "-q", "-b", branch, str(worktree), self._head_commit
            )
        root = worktree / self._root.relative_to(self._workspace.git.checkout_root or self._root)
        brief = self.selected_runs[task_id].brief
        filesystem.write_atomically(
            str(root / brief.path), self.selected_runs[task_id].prompts.brief_text
        )
        try:
            self._run_setup_command(root, task_id, run_context, report_progress)
            task_run = TaskRun(root, self._ctx, brief, self._project_files)
        except AidokitError:
            with _WORKTREE_LOCK:  # no agent has worked here, and the branch would block a retry
                self._workspace.git.run_checked("worktree", "remove", "--force", str(worktree))
                self._workspace.git.run_checked("branch", "-D", branch)
            raise
        result = task_run.run(run_context, report_progress)
        result.branch = Git(str(root)).read_line("branch", "--show-current") or None
        result.worktree = f"{WORKTREES_DIRECTORY}/{task_id}"
        result.log_directory = f"{root.relative_to(self._root).as_posix()}/{result.log_directory}"
        if not result.failure and result.branch in (None, *self._branches):
            message = f"the agent left {branch} for {result.branch or 'a detached HEAD'}"
            hint = f"Nothing was committed. The work is in {result.worktree}."
            result.failure = AidokitError("RUN_FAILED", message, hint)
        if result.failure:
            return result
        if secret_paths := service.find_secret_paths(Workspace(str(root)), result.files_changed):
            result.uncertainty.append(
                f"Not committed, as secrets files: {format_truncated_list(secret_paths)}."
            )
        try:
            _commit_changes(
                root, {*result.files_changed} - {*secret_paths}, f"{task_id}: {brief.title}"
            )
        except AidokitError as error:
            result.failure = error
            return result
        result.recommended_next_action = f"Review {result.branch}, and merge it."
        log_directory = self._root / LOGS_DIRECTORY / task_id
        shutil.copytree(self._root / result.log_directory, log_directory, dirs_exist_ok=True)
        result.log_directory = log_directory.relative_to(self._root).as_posix()
        if ignored_paths := _find_ignored_edits(root):
            result.uncertainty.append(
                f"Not committed, as git ignores them: {format_truncated_list(ignored_paths)}."
            )
            return result
        # Git refuses if there are uncommitted changes, in which case the worktree is kept.
        with _WORKTREE_LOCK, contextlib.suppress(AidokitError):
            self._workspace.git.run_checked(
                "-c", "status.showUntrackedFiles=all", "worktree", "remove", str(worktree)
            )
            result.worktree = None
        return result

    def _run_setup_command(
        self,
        root: Path,
        task_id: str,
        run_context: RunContext,
        report_progress: Callable[[str], None],
    ) -> None:
        """Run the policy's `setup` command in `root`, if there is one, and raise if it fails."""
        if not (command := service.read_snapshot(self._root).settings.policy.setup_command):
            return
        report_progress(f"Setting up: {command}")
        argv = (
            validation.build_shell_command(command, validation.find_bash(os.name == "nt"))
            or command
        )
        log_prefix = self._root / LOGS_DIRECTORY / task_id / "setup"
        exit_status = run_context.supervisor.run_process(argv, root, log_prefix)
        mask_logs(log_prefix)
        hint = f"Read {log_prefix.relative_to(self._root)}.err, and correct `setup` in the policy."
        if isinstance(exit_status, str):
            raise build_termination_error(exit_status, "the setup command", hint)
        if exit_status:
            cause = event_log.truncate_and_mask(
                (filesystem.read_text(f"{log_prefix}.err") or "").strip().rpartition("\n")[2]
            )
            raise AidokitError(
                "RUN_FAILED", f"the setup command exited {exit_status}: {cause}", hint
            )


def format_branch_name(task_id: str) -> str:
    """Return the branch name for `task_id`, replacing the characters that git forbids."""
    return "aidokit/" + re.sub(r"[^\w.-]+|\.(?=\.|lock$|$)", "-", task_id)


def _find_ignored_edits(root: Path) -> list[str]:
    """Return the ignored files that the agent edited, which removing the worktree would delete."""
    edited_paths = {*event.get("paths", ()) for event in event_log.read_events(str(root))}
    real_root = paths.resolve_path(str(root))
    relative_paths = (
        paths.get_relative_path(paths.resolve_path(path, real_root), real_root)
        for path in edited_paths
    )
    project_paths = [n for n in relative_paths if n and is_project_file(n) and (root / n).is_file()]
    return sorted(Git(str(root)).find_ignored_paths(project_paths))


def _commit_changes(root: Path, changed_paths: set[str], subject: str) -> None:
    """Commit `changed_paths` and the reports, excluding files created by setup or validation."""
    dirty_paths = Workspace(str(root)).git.get_status()
    artifact_paths = (
        path
        for path in dirty_paths
        if globs.CASE_SENSITIVE.matches_patterns(
            (REPORTS_DIRECTORY, task_records.RECORDS_DIRECTORY), path
        )
    )
    commit_paths = {*artifact_paths, *(path for path in changed_paths if path in dirty_paths)}
    stdin = b"".join(os.fsencode(path) + b"\0" for path in sorted(commit_paths))
    Git(str(root)).run_checked("update-index", "--add", "--remove", "-z", "--stdin", stdin=stdin)
    Git(str(root)).run_checked("commit", "-q", "-m", subject)
