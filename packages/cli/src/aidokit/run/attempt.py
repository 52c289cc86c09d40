"""Run one CLI on one job, and monitor its output and the watchdog's event log."""

import contextlib
import json
import re
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from aidokit.run.log_masking import mask_logs
from aidokit.run.preflight import Engine
from aidokit.run.supervisor import LogTail, Supervisor
from aidokit_core.contract import ProjectContext, RoleName
from aidokit_core.headless import Job, Report
from aidokit_watchdog.service import RUN_VARIABLE, event_log, filesystem

type AttemptStatus = Literal[
    "completed", "limited", "failed", "unguarded", "timed-out", "interrupted"
]
_MAX_PROGRESS_LINE_LENGTH = 70


class EngineAttempt:
    """One run of an agent CLI in one role."""

    status: AttemptStatus
    started_at: float
    """The start time according to the file system's clock, for comparison with file mtimes."""

    def __init__(self, engine: Engine, role: RoleName, root: Path, log_directory: Path) -> None:
        self.engine, self.report = engine, Report()
        self.events: list[dict[str, Any]] = []
        """The events that the hooks logged for this attempt, excluding other sessions."""
        self.finish_events: list[dict[str, Any]] = []
        self._role, self._root, self._log_prefix = (
            role,
            root,
            log_directory / f"{engine.name}-{role}",
        )
        self._run_id = f"{role}:{secrets.token_hex(4)}"

    def run(
        self,
        prompt: str,
        ctx: ProjectContext,
        supervisor: Supervisor,
        report_progress: Callable[[str], None],
    ) -> None:
        """Run the CLI with `prompt` under `supervisor`, and set `status`."""
        prompt_file = Path(f"{self._log_prefix}.md")
        filesystem.write_atomically(str(prompt_file), prompt)
        self.started_at = prompt_file.stat().st_mtime
        server_ids = [mcp.server.id for mcp in ctx.mcps if self._role in mcp.roles]
        job = Job(
            prompt,
            prompt_file.relative_to(self._root).as_posix(),
            self._role != "builder",
            server_ids,
        )
        invocation = self.engine.cli.invocation(job)
        event_directory = self._root / event_log.EVENT_LOG_DIRECTORY
        event_tail = LogTail(event_directory / "events.jsonl", event_directory / "events.1.jsonl")
        output_tail = LogTail(Path(f"{self._log_prefix}.out"))
        startup_stack = contextlib.ExitStack()

        def is_guarded() -> bool:
            """Consume new output and events, and return False if required hooks did not fire."""
            # Read the output first, because a hook fires before the model responds.
            for record in _read_json_lines(output_tail):
                with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                    self.engine.cli.read(record, self.report)
            for record in _read_json_lines(event_tail):
                self._record_event(record, report_progress)
            if self.events or self.report.has_responded:
                startup_stack.close()
            return bool(self.events) or not (self.report.has_responded and self.engine.needs_hooks)

        try:
            with startup_stack:
                startup_stack.enter_context(supervisor.acquire_startup_lock())
                status = supervisor.run_process(
                    invocation.argv,
                    self._root,
                    self._log_prefix,
                    env={**invocation.env, RUN_VARIABLE: self._run_id},
                    stdin=prompt_file if invocation.prompt_on_stdin else None,
                    should_continue=is_guarded,
                )
        except OSError as error:
            self.report.error, self.status = f"it did not start: {error}", "failed"
            return
        is_unguarded = not is_guarded() or status == "halted"
        mask_logs(self._log_prefix)
        if is_unguarded:
            self.status = "unguarded"
        elif status in ("timed-out", "interrupted"):
            self.status = status
        else:
            self.status = self._classify_exit(status)

    def _classify_exit(self, exit_status: object) -> AttemptStatus:
        """Return the status for `exit_status`, using stderr if the CLI reported no error."""
        report = self.report
        if not report.error and (exit_status or not report.has_responded):
            stderr = re.sub(
                r"\x1b\[[\d;]*m", "", filesystem.read_text(f"{self._log_prefix}.err") or ""
            )
            lines = [line for line in stderr.splitlines() if line.strip()]
            error_lines = [line for line in lines if line.lower().startswith("error")][
                -1:
            ] or lines[-3:]
            report.fail(
                " ".join(error_lines) or f"it ended with status {exit_status} and no answer"
            )
        return "limited" if report.is_rate_limited else "failed" if report.error else "completed"

    def _record_event(self, event: dict[str, Any], report_progress: Callable[[str], None]) -> None:
        """Store `event` if it belongs to this attempt, and report it as progress."""
        if event.get("kind") == "task_finish":
            self.finish_events.append(event)
        if event.get("run") != self._run_id:
            return
        self.events.append(event)
        if event["kind"] == "before":
            line = f"  {'refused: ' if is_blocked_event(event) else ''}{format_action(event)}"
            report_progress(
                line
                if len(line) <= _MAX_PROGRESS_LINE_LENGTH
                else f"{line[: _MAX_PROGRESS_LINE_LENGTH - 3]}..."
            )
        elif event["kind"] == "after" and event.get("exitCode"):
            report_progress(f"    exit {event['exitCode']}")
        elif event["kind"] == "role_start":
            report_progress(f"  role {event.get('role')}")

    @property
    def session_id(self) -> str | None:
        return next((event["session"] for event in self.events if "session" in event), None)

    @property
    def error_message(self) -> str:
        return event_log.truncate_and_mask(self.report.error)

    def as_json(self) -> dict[str, Any]:
        fields = {"engine": self.engine.name, "ending": self.status, "session": self.session_id}
        return {**fields, "error": self.error_message or None}


def is_blocked_event(event: dict[str, Any]) -> bool:
    """Return whether `event` is a tool call that the hook blocked or held for approval."""
    return event["kind"] == "before" and event.get("decision") in ("block", "require_approval")


def format_action(event: dict[str, Any]) -> str:
    """Format the command, tool call or edit of `event` as one line."""
    if "command" in event:
        return f"$ {event['command']}"
    return (
        f"call {event['tool']}" if "tool" in event else f"edit {' '.join(event.get('paths', ()))}"
    )


def _read_json_lines(tail: LogTail) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects among the new lines of `tail`, skipping invalid lines."""
    for line in tail.read_new_lines():
        try:
            value = json.loads(line.decode("utf-8", "replace"))
        except ValueError, RecursionError:
            continue
        if isinstance(value, dict):
            yield value
