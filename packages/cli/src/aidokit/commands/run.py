"""The `run` command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from aidokit.output import (
    CommandResult,
    GlobalOptions,
    define_command,
    resolve_cli_name,
    resolve_cli_names,
)
lazy from aidokit.run.request import RunRequest
lazy from aidokit.run.result import TaskResult
lazy from aidokit_core.errors import AidokitError
lazy from aidokit_watchdog.service import escape_for_terminal, format_truncated_list


@define_command("run", "run T-001 --timeout 30", is_mutating=True)
@click.argument("task", required=False)
@click.option("--engine", "engines", multiple=True, metavar="A,B", help="Try these CLIs first.")
@click.option(
    "--no-fallback", is_flag=True, help="Do not fall back to a CLI that you did not name."
)
@click.option("--review-engine", metavar="E", help="Have this CLI review the result, read-only.")
@click.option("--ready", is_flag=True, help="Run the ready tasks, each on a branch of its own.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="With --ready: how many at once (3)."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=60,
    metavar="MINUTES",
    help="The timeout for each CLI, and for validation (60).",
)
def run_tasks(
    task: str | None,
    engines: tuple[str, ...],
    no_fallback: bool,
    review_engine: str | None,
    ready: bool,
    jobs: int | None,
    timeout: float,
    options: GlobalOptions,
) -> CommandResult:
    """Have an agent do a task headless, and check its work.

    This command approves the brief, as `task start` does. --dry-run prints the prompt.
    """

    if bool(task) == ready or (jobs and not ready):
        hint = "Use `aidokit run TASK`, or `aidokit run --ready --jobs N`."
        raise AidokitError("BAD_INVOCATION", "name one task, or give --ready", hint)
    reviewer = review_engine and resolve_cli_name(review_engine)
    request = RunRequest(
        Path.cwd(),
        resolve_cli_names(engines),
        reviewer,
        not no_fallback,
        timeout * 60,
        _report_progress,
    )
    if not task:
        return _run_ready_tasks(request, jobs or 3, options.dry_run)
    if options.dry_run:
        prompt = request.plan_task(task).render_prompt()
        return CommandResult({"prompt": prompt, "dryRun": True}, [prompt.rstrip("\n")])
    result = request.run_task(task)
    data = {**result.as_json(), "preflight": request.preflight_results}
    return CommandResult(data, ["", *_format_summary(result)], result.failure)


def _run_ready_tasks(request: RunRequest, job_count: int, dry_run: bool) -> CommandResult:
    """Run the ready tasks, at most `job_count` at a time, and summarize their results."""
    batch = request.plan_batch(dry_run=dry_run)
    notes = [f"Held back: {task}: {reason}" for task, reason in batch.skip_reasons.items()]
    notes += [f"Not committed, so in no worktree: {name}" for name in batch.uncommitted_paths]
    data: dict[str, Any] = {"held": batch.skip_reasons, "uncommitted": batch.uncommitted_paths}
    if dry_run or not batch.selected_runs:
        prompts = {task: task_run.render_prompt() for task, task_run in batch.selected_runs.items()}
        lines = [f"Would run {task}: {p.brief.title}" for task, p in batch.selected_runs.items()]
        data |= {"results": [], "prompts": prompts, "dryRun": dry_run}
        return CommandResult(data, [*(lines or ["No task can run now."]), *notes])
    results, failure = request.run_batch(batch, job_count)
    lines = []
    for result in results:
        lines += ["", *_format_summary(result)]
        if error := result.failure:
            lines += [
                *_format_field("Error", f"{error} ({error.code})"),
                *_format_field("Fix", error.hint),
            ]
    run_data = {
        "results": [result.as_json() for result in results],
        "preflight": request.preflight_results,
    }
    return CommandResult({**run_data, **data}, [*lines, "", *notes, "Nothing was merged."], failure)


def _format_summary(result: TaskResult) -> Iterator[str]:

    yield f"Task {result.task_id}: {'not done' if result.failure else 'done'}"
    yield from _format_field(
        "Agent CLI", ", ".join(f"{a['engine']} ({a['ending']})" for a in result.attempts)
    )
    yield from _format_field("Changed", format_truncated_list(result.files_changed))
    verification = result.verification
    state = (
        "passed"
        if verification.is_passed
        else "FAILED"
        if verification.command_results
        else "not run"
    )
    yield from _format_field("Validation", state)
    yield from (f"    {line}" for line in verification.output_lines)
    for label, texts in (
        ("To review", verification.review_points if verification.is_passed else ()),
        ("Refused", dict.fromkeys(result.blocked_actions)),
        ("Contradicted", result.contradictions),
        ("Uncertain", result.uncertainty),
    ):
        yield from (*_format_field(label, text) for text in texts)
    if review := result.review:
        yield from _format_field("Review", f"{review.verdict or 'no verdict'}, by {review.engine}")
        yield from (f"    {line}" for line in review.text.splitlines())
    usage = {"tokens in": result.input_tokens, "tokens out": result.output_tokens}
    usage_parts = [f"{count:,} {unit}" for unit, count in usage.items() if count]
    usage_parts += [f"${result.cost_usd:.2f}"] if result.cost_usd else []
    yield from _format_field("Used", ", ".join(usage_parts))
    yield from _format_field("Branch", result.branch)
    yield from _format_field("Worktree", result.worktree)
    yield from _format_field("Logs", result.log_directory)
    yield from _format_field("Next", None if result.failure else result.recommended_next_action)


def _format_field(label: str, text: str | None) -> list[str]:
    """Format `text` as one labeled line. Return no line if `text` is empty."""
    return [f"  {label}: {' '.join(text.split())}"] if text else []


def _report_progress(line: str) -> None:
    sys.stderr.write(escape_for_terminal(line) + "\n")  # one write, because tasks run concurrently
    sys.stderr.flush()
