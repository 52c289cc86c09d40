"""Run one task in one checkout: approve, build, verify and review it."""

import json
import os
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from aidokit.handoff.delta import Handoff, prepare_handoff
from aidokit.run import verification
from aidokit.run.agent_report import AgentReport, ExecutedCommand
from aidokit.run.attempt import EngineAttempt
from aidokit.run.preflight import Engine, EngineSelection
from aidokit.run.prompts import MAX_DIFF_LENGTH, PromptBuilder
from aidokit.run.result import ReviewResult, TaskResult, list_executed_commands
from aidokit.run.supervisor import Supervisor
from aidokit_core.contract import ProjectContext, RoleName
from aidokit_core.errors import AidokitError
from aidokit_core.registry import Registry
from aidokit_watchdog import service
from aidokit_watchdog.service import (
    Brief,
    Workspace,
    blockers,
    filesystem,
    format_truncated_list,
    parse_verdict,
    secrets,
)

LOGS_DIRECTORY = ".aido/run/logs"
_MAX_HANDOFF_COMMANDS = 30


@dataclass(frozen=True)
class RunContext:
    """The registry, engines and supervisor that all tasks of one command share."""

    registry: Registry
    engine_selection: EngineSelection
    supervisor: Supervisor


class TaskRun:
    """The run of one task. The constructor writes nothing, and raises if the task cannot run."""

    def __init__(
        self, root: Path, ctx: ProjectContext, brief: Brief, project_paths: Iterable[str]
    ) -> None:
        """Plan the run of `brief` in `root`. `project_paths` lists the project's files."""
        self._root, self._ctx, self.brief = root, ctx, brief
        self._workspace = Workspace(str(root))
        self.id, self.prompts = (
            self.brief.id,
            PromptBuilder(service.read_snapshot(root), ctx, brief, project_paths),
        )
        if not self.prompts.validation_commands:
            hint = 'Add `## Validation` to its brief, or "validation" to .aido/policy.json.'
            raise AidokitError("VALIDATION_FAILED", f"nothing could verify task {self.id}", hint)
        self._log_directory = root / LOGS_DIRECTORY / self.id
        self._previous_run_lines = list(self._read_previous_run())

    @property
    def _resume_command(self) -> str:
        """The shell command that resumes this task from the user's working directory."""
        is_outside_root = not Path.cwd().is_relative_to(self._root)
        relative_root = shlex.quote(os.path.relpath(self._root)) if is_outside_root else ""
        return f"{relative_root and f'cd {relative_root} && '}aidokit run {shlex.quote(self.id)}"

    def render_prompt(self) -> str:
        """Render the prompt for the first builder."""
        return self.prompts.render_builder_prompt(self._previous_run_lines)

    def _read_previous_run(self) -> Iterator[str]:
        """Yield the failure details in the previous run's `result.json`, if it failed."""
        try:
            previous_result = json.loads((self._log_directory / "result.json").read_bytes())
            lines = [
                f"The last run failed: {previous_result['error']['message']}",
                *previous_result["contradictions"],
            ]
            lines += [
                *previous_result["verification"]["output"],
                (previous_result["review"] or {}).get("text", ""),
            ]
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            return
        yield from map(str, filter(None, lines))

    def run(self, run_context: RunContext, report_progress: Callable[[str], None]) -> TaskResult:
        """Start, build, verify and review the task, and write `result.json`."""
        self._run_context, self._report_progress = run_context, report_progress
        result = TaskResult(
            self.id, log_directory=self._log_directory.relative_to(self._root).as_posix()
        )
        for line in verification.start_task(self._root, self.id):
            report_progress(line)
        previous_paths = service.find_agent_paths(self._workspace, self.id)
        first_entry = service.take_checkpoint(self._workspace)
        shutil.rmtree(self._log_directory, ignore_errors=True)
        attempts = self._run_builders()
        result.record_attempts(attempts, self.prompts.validation_commands)
        result.skills_used = [skill.id for skill in self.prompts.select_skills("builder")]
        result.files_changed = service.find_changed_paths(self._workspace, first_entry)
        violations = service.find_unobserved_violations(self._workspace, first_entry)
        if all(attempt.events for attempt in attempts if attempt.report.has_responded):
            result.uncertainty += [f"Author unknown. {violation}" for violation in violations]
        else:
            result.verification.output_lines = violations
        result.failure = self._verify_result(result, attempts[-1], previous_paths)
        if run_context.engine_selection.reviewer and not result.failure:
            # Where an earlier run began the task, its part is reviewed too.
            first_entry = (
                service.get_task_start(self._workspace, self.id) if previous_paths else first_entry
            )
            result.failure = self._run_review(
                result, run_context.engine_selection.reviewer, first_entry
            )
        if result.failure:
            service.reopen_finished_task(self._workspace)
            result.recommended_next_action = result.failure.hint
        elif not result.recommended_next_action:
            result.recommended_next_action = "Review the changes, and commit them."
        filesystem.write_atomically(
            str(self._log_directory / "result.json"), json.dumps(result.as_json(), indent=2) + "\n"
        )
        return result

    def _run_attempt(self, engine: Engine, role: RoleName, prompt: str) -> EngineAttempt:
        attempt = EngineAttempt(engine, role, self._root, self._log_directory)
        attempt.run(prompt, self._ctx, self._run_context.supervisor, self._report_progress)
        return attempt

    def _run_builders(self) -> list[EngineAttempt]:
        """Run the builders in order, falling back after a rate limit or a failure to start."""
        attempts: list[EngineAttempt] = []
        selection, history_lines = (
            self._run_context.engine_selection,
            list(self._previous_run_lines),
        )
        for engine in selection.builders:
            session_ids = {a.engine.name: a.session_id for a in attempts if a.report.has_responded}
            handoff = self._prepare_handoff(engine, session_ids) if session_ids else None
            self._report_progress(f"{engine.name} {'takes over' if attempts else 'is working'}.")
            if engine.cli.builder_warning:
                self._report_progress(f"Note: {engine.cli.builder_warning}")
            prompt = self.prompts.render_builder_prompt(
                history_lines, handoff.text if handoff else ""
            )
            attempts.append(attempt := self._run_attempt(engine, "builder", prompt))
            if handoff and attempt.report.has_responded and attempt.session_id:
                handoff.mark_delivered(attempt.session_id)
            # Most CLIs reveal a missing sign-in only by failing.
            is_unused = not (
                attempt.report.has_responded or engine.name in selection.requested_names
            )
            should_fall_back = attempt.status == "limited" or (
                attempt.status == "failed" and is_unused
            )
            if not should_fall_back or self._is_finished():
                break
            self._report_progress(f"{engine.name} stopped: {attempt.error_message}")
            history_lines += [
                f"{engine.name} ran (exit {'unknown' if r.exit_code is None else r.exit_code}): "
                f"{r.command}"
                for r in list_executed_commands(attempt)[-_MAX_HANDOFF_COMMANDS:]
            ]
        return attempts

    def _prepare_handoff(self, engine: Engine, session_ids: dict[str, str | None]) -> Handoff:
        """Build the handoff to `engine` from `session_ids`.

        User messages are omitted, because they are aidokit's own prompts.
        """
        full_handoff = prepare_handoff(
            self._root, self._run_context.registry, engine.name, session_ids
        )
        messages = [s for s in full_handoff.content.messages if s.message.speaker != "person"]
        next_step = f"Finish task {self.id}."
        handoff = replace(
            full_handoff,
            content=replace(full_handoff.content, messages=messages, next_step=next_step),
        )
        if handoff.path in handoff.text:
            handoff.save()
        return handoff

    def _is_finished(self) -> bool:
        task = service.read_snapshot(self._root).task
        return bool(task and task.is_finished)

    def _verify_result(
        self, result: TaskResult, last_attempt: EngineAttempt, previous_paths: list[str]
    ) -> AidokitError | None:
        """Compare the report of `last_attempt` with the evidence, and run the validation commands.

        Return the error, or None if the task is done.
        """
        report, validation = AgentReport(last_attempt.report.messages), result.verification
        result.confidence, result.recommended_next_action = report.confidence, report.next_action
        result.uncertainty += report.uncertainties
        resume_hint = f"The work so far is kept. `{self._resume_command}` resumes from it."
        if last_attempt.status != "completed" and not (
            last_attempt.status == "limited" and self._is_finished()
        ):
            return _build_attempt_error(last_attempt, resume_hint)
        if not report.is_present:
            result.uncertainty.append("The agent gave no report of its own.")
        changed_paths = [
            *previous_paths,
            *result.files_changed,
            *service.find_agent_paths(self._workspace, self.id),
        ]
        result.contradictions += report.find_file_contradictions(str(self._root), changed_paths)
        if last_attempt.events:
            attempted_commands = [
                ExecutedCommand(event["command"], None)
                for event in last_attempt.events
                if "command" in event
            ]
            result.contradictions += report.find_command_contradictions(
                [*attempted_commands, *result.commands_run]
            )
        blocker_path = Path(blockers.get_report_path(self._workspace, self.id))
        has_blocker = (
            blocker_path.is_file() and blocker_path.stat().st_mtime >= last_attempt.started_at
        )
        if report.is_blocked or has_blocker:
            hint = (
                f"Read {blocker_path.relative_to(self._root)}."
                if has_blocker
                else report.next_action
            )
            return AidokitError(
                "RUN_FAILED", "the agent is blocked", f"{hint} {resume_hint}".strip()
            )
        if validation.output_lines:
            message = "the agent changed files that the task does not allow"
            hint = "Revert them, or widen the brief. The next run counts them as your changes."
            return AidokitError("CHECK_FAILED", message, hint)
        self._report_progress("Running the validation commands.")
        failure = verification.run_task_finish(
            self._root, self._log_directory, self._run_context.supervisor, result, resume_hint
        )
        if report.is_verification_passed and validation.has_failed_command:
            result.contradictions.append("It says that validation passed, and it fails.")
        if result.contradictions and not (failure and failure.code == "INTERRUPTED"):
            message = "the evidence contradicts the agent's report"
            return AidokitError("CLAIM_CONTRADICTED", message, f"Read the changes. {resume_hint}")
        if not (failure or changed_paths):
            hint = (
                f"If nothing is left to do, run `aidokit task finish`. See {result.log_directory}."
            )
            return AidokitError("RUN_FAILED", "the agent changed nothing", hint)
        return failure

    def _run_review(
        self, result: TaskResult, engine: Engine, first_entry: int
    ) -> AidokitError | None:
        """Have `engine` review the changes since `first_entry`.

        Return an error unless they pass.
        """
        self._report_progress(f"{engine.name} is reviewing.")
        build_checkpoint = service.take_checkpoint(self._workspace)
        diff, omitted_paths = service.build_review_patch(self._workspace, first_entry)
        if omitted_paths:
            result.uncertainty.append(
                f"The reviewer's diff left out {format_truncated_list(omitted_paths)}."
            )
        if len(diff) > MAX_DIFF_LENGTH:
            result.uncertainty.append(
                f"The reviewer's diff was cut at {MAX_DIFF_LENGTH:,} characters."
            )
        attempt = self._run_attempt(
            engine, "tester-reviewer", self.prompts.render_review_prompt(diff)
        )
        messages = attempt.report.messages
        text = secrets.mask_secrets("".join(([*filter(parse_verdict, messages)] or messages)[-1:]))
        verdict = parse_verdict(text)
        result.review = ReviewResult(engine.name, verdict, text)
        result.add_usage(attempt)
        service.record_review(self._workspace, text)
        manual_review_hint = (
            "Review the changes yourself, and close the task with `aidokit task finish`."
        )
        if changed_paths := service.find_changed_paths(self._workspace, build_checkpoint):
            result.verification.is_passed = False
            message = f"files changed during the review: {', '.join(changed_paths)}"
            return AidokitError("REVIEW_FAILED", message, manual_review_hint)
        if attempt.status != "completed":
            return _build_attempt_error(attempt, manual_review_hint)
        if verdict is None:
            return AidokitError(
                "REVIEW_FAILED", f"{engine.name} gave no verdict", manual_review_hint
            )
        hint = f"Run `{self._resume_command}` again: the agent is given the findings."
        failure = AidokitError("REVIEW_FAILED", f"{engine.name} found blocking issues", hint)
        return failure if verdict == "fail" else None


def _build_attempt_error(attempt: EngineAttempt, hint: str) -> AidokitError:
    name = attempt.engine.name
    if attempt.status == "unguarded":
        hint = "`aidokit doctor` says why. Its changes so far are kept: review them."
        return AidokitError(
            "HOOKS_NOT_FIRING", f"no hook fired in {name}, so it was terminated", hint
        )
    if attempt.status == "interrupted" or attempt.status == "timed-out":
        return verification.build_termination_error(attempt.status, name, hint)
    if attempt.status == "limited":
        message = f"{name} has reached its limit, and no agent CLI is left: {attempt.error_message}"
        return AidokitError("RATE_LIMITED", message, hint)
    return AidokitError("RUN_FAILED", f"{name} failed: {attempt.error_message}", hint)
