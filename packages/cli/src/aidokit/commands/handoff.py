"""The `handoff` and `lane` commands."""

import shlex
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from aidokit.output import (
    CommandResult,
    GlobalOptions,
    apply_with_confirmation,
    build_group_with_default,
    can_prompt_user,
    define_command,
    format_table,
    resolve_cli_name,
)
lazy from aidokit.commands.apply_plan import create_project_loader
lazy from aidokit.handoff import lanes
lazy from aidokit.handoff.delta import edit_lanes
lazy from aidokit.handoff.lane_sessions import SessionCandidate
lazy from aidokit.handoff.transfer import HandoffOptions, HandoffPlan
lazy from aidokit_core.errors import AidokitError
lazy from aidokit_watchdog.service import (
    LaneRegistry,
    Snapshot,
    Workspace,
    escape_for_terminal,
    find_workspace,
)


def _find_current_workspace() -> Workspace:

    return find_workspace(str(Path.cwd()))


@define_command("handoff", 'handoff AGENT --next "Make the retry test pass"', is_mutating=True)
@click.argument("agent")
@click.option(
    "--from",
    "sources",
    multiple=True,
    metavar="SESSION",
    help="Include this session: an id prefix, or an agent's name for its newest.",
)
@click.option("--decision", "decisions", multiple=True, help="A decision to record.")
@click.option("--next", default="", help="What the agent should do first.")
@click.option("--new", is_flag=True, help="Open a new session with the full history.")
@click.option("--via", type=click.Choice(["hook", "prompt"]), help="The delivery method.")
@click.option("--budget", type=int, metavar="BYTES", help="The maximum size of the handoff.")
@click.option("--no-start", is_flag=True, help="Only print the command that opens the agent.")
def run_handoff(
    agent: str, no_start: bool, options: GlobalOptions, **handoff_flags: Any
) -> CommandResult:
    """Give another agent what it has not seen, and open it.

    It gets the conversation, the decisions, the work from git, the task and the next step.
    """

    should_launch = can_prompt_user(options) and not no_start
    select_sessions = partial(
        _prompt_for_sessions, can_prompt=can_prompt_user(options) and not options.yes
    )
    handoff_options = HandoffOptions(**handoff_flags, should_launch=should_launch)
    plan = HandoffPlan(
        Snapshot(_find_current_workspace()),
        create_project_loader().registry,
        resolve_cli_name(agent),
        handoff_options,
        select_sessions,
    )

    def save_handoff() -> CommandResult:
        plan.save()
        return CommandResult({}, _format_next_steps(plan, should_launch=should_launch))

    lines = [*([plan.handoff.text, ""] if options.dry_run else []), *_format_summary(plan)]
    result = apply_with_confirmation(
        lines, _build_json_data(plan), save_handoff, options, "Hand over?"
    )
    if options.dry_run or not should_launch:
        return result
    result.print_result(as_json=False)
    if not (plan.accepts_initial_prompt or options.yes):
        click.pause()  # the agent's UI will hide the prompt that the user must enter
    sys.exit(plan.launch_cli())


def _format_next_steps(plan: HandoffPlan, *, should_launch: bool) -> list[str]:
    """Format the steps that the user must take to deliver `plan`."""
    prompt_lines = (
        [] if plan.accepts_initial_prompt else ["Enter this prompt:", f"  {plan.initial_prompt}"]
    )
    cd_prefix = "" if plan.cwd == Path.cwd().resolve() else f"cd {shlex.quote(str(plan.cwd))} && "
    launch_command = cd_prefix + shlex.join(plan.build_command(is_short=True))
    return (
        prompt_lines
        if should_launch
        else ["The handoff is ready. Open the agent CLI:", f"  {launch_command}", *prompt_lines]
    )


def _build_json_data(plan: HandoffPlan) -> dict[str, Any]:
    handoff = plan.handoff
    return {
        "to": plan.target_cli,
        "lane": plan.lanes.active_name,
        "session": plan.session_id,
        "sources": plan.source_names,
        "unreadable": handoff.content.unreadable_sessions,
        "undelivered": plan.undelivered_clis,
        "via": plan.delivery_method,
        "budget": handoff.max_bytes,
        "messages": handoff.message_count,
        "leftOut": handoff.omitted_count,
        "path": handoff.path,
        "text": handoff.text,
        "command": plan.build_command(is_short=False),
        "cwd": str(plan.cwd),
    }


def _format_summary(plan: HandoffPlan) -> list[str]:
    handoff = plan.handoff
    size_text = f"{len(handoff.text.encode()):,} of {handoff.max_bytes:,} bytes"
    session = f":{plan.session_id}" if plan.session_id else ", a new session"
    lines = [
        f"Lane:     {plan.lanes.active_name}",
        *(f"From:     {name}" for name in plan.source_names or ["no other session"]),
        f"To:       {plan.target_cli}{session}",
        f"Messages: {handoff.message_count}, by {plan.delivery_method} ({size_text})",
    ]
    lines += (
        [f"Left out: {handoff.omitted_count}; see {handoff.path}"] if handoff.omitted_count else []
    )
    lines += [f"Note: no transcript for {name}." for name in handoff.content.unreadable_sessions]
    for cli in plan.undelivered_clis:
        suffix = "; this one replaces it." if cli == plan.target_cli else "."
        lines.append(f"Note: the last handoff to {cli} has not arrived{suffix}")
    return lines


def _prompt_for_sessions(
    candidates: Sequence[SessionCandidate], *, can_prompt: bool
) -> list[SessionCandidate]:
    """Prompt the user to select from `candidates`. Raise BAD_INVOCATION unless `can_prompt`."""
    lines = []
    for number, candidate in enumerate(candidates, 1):
        timestamp = time.strftime("%b %d %H:%M", time.localtime(candidate.updated_at))
        lines += [
            f"{number:>3}. {candidate.name}",
            f"     {timestamp}  {candidate.first_message[:60]}",
        ]
    if not can_prompt:
        hint = "\n".join(["Name each with --from SESSION:", *lines])
        raise AidokitError("BAD_INVOCATION", f"{len(candidates)} sessions are candidates", hint)
    click.echo(escape_for_terminal("\n".join(lines)))
    candidates_by_number = {
        str(number): candidate for number, candidate in enumerate(candidates, 1)
    }

    def parse_answer(answer: str) -> list[SessionCandidate]:
        words = answer.lower().replace(",", " ").split()
        words = {"all": list(candidates_by_number), "none": []}.get(" ".join(words), words)
        if not set(words) <= set(candidates_by_number):
            raise click.BadParameter(f"give numbers from 1 to {len(candidates)}, all or none")
        return [candidates_by_number[word] for word in words]

    question = "Which belong to this work (numbers, all or none)?"
    selected_sessions: list[SessionCandidate] = click.prompt(
        question, default="1", value_proc=parse_answer, prompt_suffix=" "
    )
    return selected_sessions


@define_command("list", "lane list")
def list_lanes() -> CommandResult:
    """Show each lane's sessions, and the handoffs that have not arrived."""
    summaries = lanes.summarize_lanes(
        Path(_find_current_workspace().root), create_project_loader().registry
    )
    rows = [
        (
            f"{'*' if summary['active'] else ' '} {summary['name']}",
            "\n".join(summary["sessions"]),
            "\n".join(summary["waiting"]),
        )
        for summary in summaries
    ]
    return CommandResult(
        {"lanes": summaries}, format_table(("  Lane", "Sessions", "Waiting"), rows)
    )


def _apply_lane_change(
    apply_change: Callable[[LaneRegistry], None], warning: str, options: GlobalOptions
) -> CommandResult:
    """Call `apply_change` on the lane registry, and save it.

    Prompt only if there is a `warning`.
    """
    root = Path(_find_current_workspace().root)
    preview = LaneRegistry.load(str(root))
    apply_change(preview)
    status_lines = [f"The active lane is {preview.active_name}."]

    def save_lanes() -> CommandResult:
        with edit_lanes(root) as stored_lanes:
            apply_change(stored_lanes)
        return CommandResult({}, status_lines)

    plan_lines = [*filter(None, [warning]), *(status_lines if options.dry_run else ())]
    data = {"lane": preview.active_name, "lanes": list(preview.lanes)}
    return apply_with_confirmation(
        plan_lines, data, save_lanes, options if warning else options._replace(yes=True)
    )


@define_command("new", "lane new hotfix", is_mutating=True)
@click.argument("name")
@click.option("--from", "seed", metavar="LANE", help="Start with that lane's decisions.")
def create_lane(name: str, seed: str | None, options: GlobalOptions) -> CommandResult:
    """Create a lane, and switch to it."""
    return _apply_lane_change(partial(lanes.create_lane, name=name, seed=seed), "", options)


@define_command("switch", "lane switch main", is_mutating=True)
@click.argument("name")
def switch_lane(name: str, options: GlobalOptions) -> CommandResult:
    """Switch to another lane."""
    return _apply_lane_change(partial(lanes.activate_lane, name=name), "", options)


@define_command("remove", "lane remove hotfix", is_mutating=True)
@click.argument("name")
def remove_lane(name: str, options: GlobalOptions) -> CommandResult:
    """Remove a lane. The agents keep their sessions."""
    warning = f"Remove the lane {name}, its decisions, and its record of delivered handoffs."
    return _apply_lane_change(partial(lanes.delete_lane, name=name), warning, options)


lane_group = build_group_with_default(
    "lane",
    "lane new hotfix",
    list_lanes,
    [list_lanes, create_lane, switch_lane, remove_lane],
    "Keep separate lines of work out of each other's handoffs.",
)
