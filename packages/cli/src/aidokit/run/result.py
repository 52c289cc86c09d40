"""The verified result of one task run, and its JSON form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from aidokit.run.agent_report import ExecutedCommand
from aidokit.run.attempt import EngineAttempt, format_action, is_blocked_event
from aidokit_core.errors import AidokitError
from aidokit_watchdog.service import is_test_command, shell


@dataclass
class ValidationResult:
    """The result of a task's validation commands."""

    is_passed: bool = False
    command_results: list[dict[str, Any]] = field(default_factory=list)
    output_lines: list[str] = field(default_factory=list)
    """The last output lines of a failed command, or the reason that no command ran."""
    review_points: list[str] = field(default_factory=list)
    """The changed tests and the other results of the cross-run that the user should review."""

    @property
    def has_failed_command(self) -> bool:
        return not all(command["passed"] for command in self.command_results)


@dataclass
class ReviewResult:
    """The reviewer's verdict and report text."""

    engine: str
    verdict: str | None
    text: str


@dataclass
class TaskResult:
    """The result of one task run."""

    task_id: str
    engine: str | None = None
    """The name of the last engine that worked on the task."""
    agents_used: list[str] = field(default_factory=list)
    skills_used: list[str] = field(default_factory=list)
    files_changed: list[str] = field(default_factory=list)
    commands_run: list[ExecutedCommand] = field(default_factory=list)
    tests_run: list[ExecutedCommand] = field(default_factory=list)
    confidence: float | None = None
    verification: ValidationResult = field(default_factory=ValidationResult)
    uncertainty: list[str] = field(default_factory=list)
    recommended_next_action: str = ""
    contradictions: list[str] = field(default_factory=list)
    blocked_actions: list[str] = field(default_factory=list)
    attempts: list[dict[str, Any]] = field(default_factory=list)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    """The total cost that the CLIs report. Like the token counts, it is None if none reports it."""
    review: ReviewResult | None = None
    log_directory: str | None = None
    branch: str | None = None
    worktree: str | None = None
    failure: AidokitError | None = None

    def record_attempts(
        self, attempts: Sequence[EngineAttempt], validation_commands: Sequence[str]
    ) -> None:
        """Fill in the engine, roles, commands, blocked actions and usage from `attempts`."""
        events = [*attempt.events for attempt in attempts]
        self.engine = attempts[-1].engine.name
        self.attempts = [attempt.as_json() for attempt in attempts]
        self.agents_used = sorted({event["role"] for event in events if "role" in event})
        self.blocked_actions = [
            f"{format_action(event)} ({event.get('rule')})"
            for event in events
            if is_blocked_event(event)
        ]
        self.commands_run = [*list_executed_commands(attempt) for attempt in attempts]
        self.tests_run = [
            executed
            for executed in self.commands_run
            if executed.command in validation_commands
            or any(map(is_test_command, shell.analyze_command(executed.command, "/", {}).commands))
        ]
        for attempt in attempts:
            self.add_usage(attempt)
            self.uncertainty += filter(None, [attempt.engine.cli.builder_warning])

    def add_usage(self, attempt: EngineAttempt) -> None:
        """Add the token counts and cost of `attempt` to the totals."""
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            if (amount := getattr(attempt.report, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + amount)

    def as_json(self) -> dict[str, Any]:
        """Return the content of `result.json`, which `--json` also prints."""
        verification, review = self.verification, self.review
        return {
            "ok": not self.failure,
            "task_id": self.task_id,
            "engine": self.engine,
            "agents_used": self.agents_used,
            "skills_used": self.skills_used,
            "files_changed": self.files_changed,
            "commands_run": _serialize_commands(self.commands_run),
            "tests_run": _serialize_commands(self.tests_run),
            "confidence": self.confidence,
            "verification": {
                "passed": verification.is_passed,
                "details": verification.command_results,
                "output": verification.output_lines,
                "review": verification.review_points,
            },
            "uncertainty": self.uncertainty,
            "recommended_next_action": self.recommended_next_action,
            "contradictions": self.contradictions,
            "refused": self.blocked_actions,
            "attempts": self.attempts,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cost_usd": self.cost_usd,
            "review": review
            and {"engine": review.engine, "verdict": review.verdict, "text": review.text},
            "logs": self.log_directory,
            "branch": self.branch,
            "worktree": self.worktree,
            **({"error": self.failure.as_json()} if self.failure else {}),
        }


def _serialize_commands(runs: Sequence[ExecutedCommand]) -> list[dict[str, Any]]:
    return [{"command": run.command, "exit_code": run.exit_code} for run in runs]


def list_executed_commands(attempt: EngineAttempt) -> list[ExecutedCommand]:
    """Return the commands of `attempt` that the hooks allowed or that `task finish` ran."""
    executed: list[ExecutedCommand] = []
    finish_events = iter(attempt.finish_events)
    for event in (event for event in attempt.events if "command" in event):
        pending = ExecutedCommand(event["command"], None)
        if event["kind"] == "before" and not is_blocked_event(event):
            executed.append(pending)
        elif event["kind"] == "after" and pending in executed:
            executed[len(executed) - 1 - executed[::-1].index(pending)] = ExecutedCommand(
                event["command"], event.get("exitCode")
            )
            if "task finish" in event["command"]:
                executed += _list_validation_commands(next(finish_events, {}))
    return executed + [*_list_validation_commands(event) for event in finish_events]


def _list_validation_commands(finish_event: dict[str, Any]) -> list[ExecutedCommand]:
    return [
        ExecutedCommand(result["command"], result["exitCode"])
        for result in finish_event.get("commands", ())
    ]
