"""Check the location, the permissions and the integrity of the project's journal."""

import os
import shlex
from collections.abc import Iterator

from aidokit.doctor.project_loader import LazyProject
from aidokit_core.adapter import Finding
from aidokit_watchdog.service import (
    IntegrityReport,
    examine_journal,
    find_missing_journal,
    format_truncated_list,
)


def check_journal(project: LazyProject) -> Finding | None:
    """Check that the journal of `project` is private, writable and undamaged, if it exists."""
    report = examine_journal(project.snapshot.workspace)
    if report is None:
        directory = find_missing_journal(project.snapshot.workspace.git)
        hint = "Restore that directory now, or the next hook starts a new journal."
        return Finding("warn", f"{directory} is missing", hint) if directory else None
    summary = f"{report.size_bytes / 1e6:.1f} MB in {report.directory}"
    if report.is_inside_checkout:
        summary += ", without secrets files, because no state directory was usable"
    problems = list(_find_problems(report))
    if not problems:
        return Finding("pass", summary)
    return Finding(
        "warn" if report.is_writable else "fail",
        f"{'; '.join(message for message, _ in problems)} ({summary})",
        " ".join(hint for _, hint in problems),
    )


def _find_problems(report: IntegrityReport) -> Iterator[tuple[str, str]]:
    """Yield the message and the hint of each problem in `report`."""
    if not report.is_writable:
        yield (
            "it is read-only here, so no change is recorded",
            "Allow writes to that directory, also in a sandbox that runs the agent CLI.",
        )
    if os.name != "nt" and report.mode & 0o077:
        yield (
            f"its mode {report.mode:04o} gives other users access",
            f"Run `chmod 700 {shlex.quote(report.directory)}`.",
        )
    if report.hidden_directory:
        yield (
            f"it hides the earlier journal in {report.hidden_directory}",
            "To use that one, move this journal's directory elsewhere.",
        )
    if report.unreadable_line_count:
        yield (
            f"unreadable lines in its log: {report.unreadable_line_count}",
            "Those entries are skipped. Review `aidokit undo --dry-run` before an undo.",
        )
    if report.damaged_paths:
        file_names = format_truncated_list(report.damaged_paths)
        yield (
            f"a stored version is missing or corrupt for {file_names}",
            "`aidokit log PATH` lists a file's versions. `aidokit purge PATH` deletes them all.",
        )
