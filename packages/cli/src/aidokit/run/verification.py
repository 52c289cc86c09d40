"""Run the watchdog's `task start` and `task finish` for `aidokit run`."""

from pathlib import Path

from aidokit.run.log_masking import mask_logs
from aidokit.run.result import TaskResult
from aidokit.run.supervisor import Supervisor, TerminationReason
from aidokit_core.errors import AidokitError
from aidokit_core.headless.embedded_json import extract_json_objects
from aidokit_watchdog import service
from aidokit_watchdog.service import Workspace, filesystem, secrets


def start_task(root: Path, task_id: str) -> list[str]:
    """Start `task_id`, which the user approved by invoking `run`, and return the lines to print."""
    lines = service.start_task(Workspace(str(root)), task_id)
    if service.read_snapshot(root).is_observe_only:
        lines.append("Note: the watchdog is paused or only observing, and refuses nothing.")
    return lines


def run_task_finish(
    root: Path, log_directory: Path, supervisor: Supervisor, result: TaskResult, hint: str
) -> AidokitError | None:
    """Run `task finish`, store its evidence in `result`, and return the error if it fails.

    It runs as a child process, so that a hanging test suite can be terminated.
    """
    argv = service.build_finish_argv(result.task_id)
    exit_status = supervisor.run_process(argv, root, log_directory / "validation")
    output = filesystem.read_text(f"{log_directory}/validation.out") or ""
    mask_logs(log_directory / "validation")
    if isinstance(exit_status, str):
        return build_termination_error(exit_status, "the validation", hint)
    response = next(iter(extract_json_objects(output)), {})
    validation, evidence = result.verification, response.get("evidence", {})
    validation.is_passed = exit_status == 0 and evidence.get("passed") is True
    validation.command_results = [
        {"command": check["command"], "exit_code": check["exitCode"], "passed": check["passed"]}
        for check in evidence.get("commands", ())
    ]
    validation.output_lines = secrets.mask_secrets(
        "\n".join(response.get("output", ()))
    ).splitlines()
    validation.review_points = list(map(secrets.mask_secrets, response.get("review", ())))
    if validation.is_passed:
        return None
    error = response.get("error", {})
    message = (
        error.get("message") or f"`task finish` crashed; see {result.log_directory}/validation.err"
    )
    hint = hint if validation.has_failed_command else error.get("hint", hint)
    return AidokitError("TASK_NOT_FINISHED", message, hint)


def build_termination_error(reason: TerminationReason, subject: str, hint: str) -> AidokitError:
    """Return the TIMED_OUT or INTERRUPTED error for `subject`, according to `reason`."""
    if reason == "timed-out":
        return AidokitError("TIMED_OUT", f"{subject} exceeded --timeout, and was terminated", hint)
    return AidokitError("INTERRUPTED", f"{subject} was interrupted", hint)
