"""Plan and execute one `aidokit run` invocation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aidokit.run.parallel import WORKTREES_DIRECTORY, TaskBatch
from aidokit.run.preflight import EngineSelection
from aidokit.run.result import TaskResult
from aidokit.run.supervisor import Supervisor
from aidokit.run.task_run import RunContext, TaskRun
from aidokit.verify.trust_policy import VerifyingLoader
from aidokit_core.errors import AidokitError
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig, find_root
from aidokit_core.processes import handle_signals
from aidokit_watchdog import service
from aidokit_watchdog.service import Workspace, brief_files, lifecycle


@dataclass
class RunRequest:
    """The options of one `aidokit run` invocation, and the project that it runs in."""

    start_directory: Path
    engines: Sequence[str]
    reviewer: str | None
    allows_fallback: bool
    timeout_seconds: float
    report_progress: Callable[[str], None]
    """The callback that receives each progress line."""

    def __post_init__(self) -> None:
        self._root = find_root(self.start_directory)
        self._registry = VerifyingLoader(self._root).registry
        tree = OverlayTree(self._root)
        self._desired_state = DesiredState.build(tree, ProjectConfig.load(tree), self._registry)
        self._builder_order = EngineSelection.order_builders(
            self._desired_state, self.engines, self.reviewer, self.allows_fallback
        )
        Workspace(str(self._root)).git.get_status()  # raises outside a repository
        self.preflight_results: list[dict[str, Any]] = []

    def plan_task(self, task: str) -> TaskRun:
        """Plan the run of `task` without changing anything. Raise if the task cannot start."""
        workspace = Workspace(str(self._root))
        task_id = lifecycle.TaskApproval(
            service.read_snapshot(self._root), task, "command"
        ).record.id
        if (self._root / WORKTREES_DIRECTORY / task_id).is_dir():
            worktree = f"{WORKTREES_DIRECTORY}/{task_id}"
            message = f"an earlier `run --ready` left the work on {task_id} in {worktree}"
            hint = "Run this there to resume, or `git worktree remove` it to restart."
            raise AidokitError("TASK_CONFLICT", message, hint)
        brief = brief_files.load_brief(workspace, task_id)
        return TaskRun(self._root, self._desired_state.ctx, brief, workspace.git.list_files([""]))

    def plan_batch(self, *, dry_run: bool) -> TaskBatch:
        """Select the ready tasks that can run in parallel."""
        return TaskBatch(self._root, self._desired_state.ctx, dry_run=dry_run)

    def run_task(self, task: str) -> TaskResult:
        """Run `task` in the current checkout, and return its result."""
        task_run, run_context = self.plan_task(task), self._create_run_context()
        with handle_signals(run_context.supervisor.interrupt_event.set):
            return task_run.run(run_context, self.report_progress)

    def run_batch(
        self, batch: TaskBatch, job_count: int
    ) -> tuple[list[TaskResult], AidokitError | None]:
        """Run `batch`, and return its results and an error that names the failed tasks, if any."""
        run_context = self._create_run_context()
        with handle_signals(run_context.supervisor.interrupt_event.set):
            results = batch.run(run_context, job_count, self.report_progress)
        failed_ids = ", ".join(result.task_id for result in results if result.failure)
        code = "INTERRUPTED" if run_context.supervisor.interrupt_event.is_set() else "RUN_FAILED"
        hint = (
            f"The work is kept in {WORKTREES_DIRECTORY}/. Each task's summary says how to resume."
        )
        return results, AidokitError(code, f"not done: {failed_ids}", hint) if failed_ids else None

    def _create_run_context(self) -> RunContext:
        """Run the preflight checks, and return the context that all tasks share."""
        selection = EngineSelection.run_preflight(
            self._desired_state, self._builder_order, self.engines, self.reviewer
        )
        if not (self.allows_fallback or self.engines):
            del selection.builders[1:]
        self.preflight_results = [engine.as_json() for engine in selection.checked_engines]
        for engine in selection.checked_engines:
            if engine.error_message:
                self.report_progress(f"{engine.name}: {engine.error_message}.")
        return RunContext(self._registry, selection, Supervisor(self.timeout_seconds))
