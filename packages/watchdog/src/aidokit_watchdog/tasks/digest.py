"""Write the digest of a finished task from the journal and the event log, not the agent."""

from __future__ import annotations

from collections import Counter

from aidokit_watchdog.state import event_log
from aidokit_watchdog.state.task import Evidence, Task
from aidokit_watchdog.state.workspace import REPORTS_DIRECTORY, Workspace
from aidokit_watchdog.system import filesystem


def write_digest(
    workspace: Workspace,
    task: Task,
    evidence: Evidence,
    changed_paths: list[str],
    review_points: list[str],
) -> str:
    """Write the Markdown digest of `task` and its `evidence`, and return its relative path."""
    record = task.record
    events = [
        event
        for event in event_log.read_events(workspace.state_root)
        if event.get("task") == task.id
    ]
    calls = [event for event in events if event["kind"] == "before"]
    violation_counts = Counter(
        event["rule"]
        for event in events
        if event.get("decision", "allow") != "allow" and event["kind"] in ("before", "after")
    )
    finish_count = sum(event["kind"] == "task_finish" for event in events)
    sections = {
        "Summary": [
            record.title,
            f"approved {record.approved_at}, finished {evidence.timestamp}",
            f"tool calls: {len(calls)}; runs of task finish: {finish_count}",
            f"CLIs: {', '.join(sorted({event['cli'] for event in calls})) or 'none seen'}",
            f"roles: {', '.join(sorted({event.get('role', 'main agent') for event in calls}))}",
        ],
        "Files changed": changed_paths,
        "Evidence": [f"exit {run.exit_code}: {run.command}" for run in evidence.commands],
        "To review": review_points,
        "Stops": [f"{rule}: {count}" for rule, count in violation_counts.items()],
        "Grants": [f"{grant.kind}: {grant.value}" for grant in record.grants],
    }
    body = "".join(
        f"\n## {heading}\n\n{_format_indented_block(lines)}\n"
        for heading, lines in sections.items()
    )
    path = f"{REPORTS_DIRECTORY}/digests/{task.id}.md"
    filesystem.write_atomically(f"{workspace.root}/{path}", f"# Digest: {task.id}\n{body}")
    return path


def _format_indented_block(lines: list[str]) -> str:
    """Format `lines` as an indented code block, so that none is interpreted as Markdown."""
    return "\n".join("    " + " ".join(line.split()) for line in lines) or "None."
