"""Format the task status and the git status for a handoff."""

from aidokit_core.handoff import seconds
from aidokit_watchdog.service import Snapshot, refresh_status

_STATUS_LABELS = frozendict(A="new", M="changed", D="deleted", U="conflicted")
_DEFAULT_COMMIT_COUNT = 3


def format_task_status(snapshot: Snapshot) -> tuple[list[str], str]:
    """Return lines on the active task, its counters and blockers, and the suggested next step."""
    status, task = refresh_status(snapshot.workspace), snapshot.task
    lines = ["No task is active."]
    if task:
        task_data, counters = status["task"], task.counters
        max_repairs = snapshot.settings.policy.max_repair_attempts
        lines = [
            f"{task.id}: {task_data['title']} "
            f"({task.stage} stage, work {task_data['verification']})",
            f"Brief: {task_data['brief']}",
            f"Scope: {', '.join(task_data['scope'])}",
            f"Repair attempts: {task.repair_count} of {max_repairs}",
            *(f"Granted: {grant['kind']} {grant['value']}" for grant in task_data["grants"]),
            *(f"Test failed {c.count}x: {name}" for name, c in counters.test_failures.items()),
            *(
                f"Command failed {c.count}x: {name}"
                for name, c in counters.command_failures.items()
            ),
            *(
                f"Edited {count}x: {name}"
                for name, count in counters.edit_counts.items()
                if count > 1
            ),
            *(
                f"Changed by someone else, do not revert: {name}"
                for name in task_data["authorUnknown"]
            ),
        ]
    lines[1:1] = [
        f"Blocker {blocker['path']}: {blocker['trigger']}" for blocker in status["blockers"]
    ]
    return lines, status["next"]


def find_base_commit(snapshot: Snapshot, started_at: float) -> str:
    """Return the last commit before the task's approval or `started_at`; "" if neither is set."""
    approved_at = seconds(snapshot.task.record.approved_at) if snapshot.task else 0
    started_at = min(filter(None, (started_at, approved_at)), default=0)
    git_arguments = ("rev-list", "-1", f"--before=@{int(started_at) - 1}", "HEAD")
    return (snapshot.workspace.git.read_line(*git_arguments) or "") if started_at else ""


def format_repository_status(snapshot: Snapshot, base_commit: str) -> list[str]:
    """Format the uncommitted changes and the commits after `base_commit`."""
    git = snapshot.workspace.git
    if git.checkout_root is None:
        return ["This is not a git repository."]
    status_by_path = git.get_status()
    diff_stat = git.read_line("diff", "--shortstat", "HEAD", "--", ".")
    lines = [f"On {snapshot.branch}." + (f" Not committed: {diff_stat}." if diff_stat else "")]
    lines += [
        f"{_STATUS_LABELS[status_code]}: {path}"
        for path, status_code in status_by_path.items()
        if not path.startswith((".aido/tasks/", ".aido/run/"))
    ]
    log_arguments = ("log", "--no-show-signature", "--format=commit %h %s")
    commits = (
        git.read_line(*log_arguments, "-200", f"{base_commit}..HEAD", "--") if base_commit else None
    )
    if commits is None:
        commits = git.read_line(*log_arguments, f"-{_DEFAULT_COMMIT_COUNT}")
    elif commits:
        lines += [f"committed: {path}" for path in git.diff_revisions(base_commit, "HEAD")]
    lines[1:1] = (commits or "").splitlines()[:5]
    return lines + (commits or "").splitlines()[5:]
