"""Mirror the tasks to Beads issues, and read the ready order from Beads. Not used by hooks.

Each issue's metadata stores the last synced values, and only values that changed locally are synced
again. The user's edits in Beads, such as a priority or a dependency, are thus preserved.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from typing import Any

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.event_log import truncate_and_mask
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem

_METADATA_KEY = "aidokit"
_TIMEOUT_SECONDS = 60
_ISSUE_STATUS_BY_TASK_STATE = {
    "ready": "open",
    "waiting": "open",
    "active": "in_progress",
    "suspended": "in_progress",
    "done": "closed",
}
_MAX_TITLE_LENGTH = 120  # the Beads limit is 500 bytes

JsonObject = dict[str, Any]


def find_executable() -> str:
    """Return the path of `bd`. Raise PREREQ_MISSING if it is not on the PATH."""
    executable = shutil.which("bd")
    if executable is None:
        hint = "Install Beads: https://github.com/gastownhall/beads"
        raise AidokitError("PREREQ_MISSING", "`bd` is not on the PATH", hint)
    return executable


def run_bd(root: str, *arguments: str) -> str:
    """Run `bd` with `arguments` in `root`, and return its stdout. Raise AidokitError on failure."""
    # Use files, because bd may start a database server that would keep a pipe open.
    with tempfile.TemporaryFile() as stdout_file, tempfile.TemporaryFile() as stderr_file:
        try:
            exit_code = subprocess.call(
                [find_executable(), *arguments],
                cwd=root,
                env={"BD_DISABLE_METRICS": "1", **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=stdout_file,
                stderr=stderr_file,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise _build_error(arguments[0], f"timed out after {_TIMEOUT_SECONDS}s") from None
        except OSError as error:
            raise _build_error(arguments[0], str(error)) from None
        stdout_file.seek(0)
        stderr_file.seek(0)
        stdout = filesystem.decode_utf8(stdout_file.read())
        stderr = filesystem.decode_utf8(stderr_file.read())
    if exit_code:
        raise _build_error(
            arguments[0], _extract_error_message(stdout, stderr) or f"exit status {exit_code}"
        )
    return stdout


def _extract_error_message(stdout: str, stderr: str) -> str:
    try:
        message = str(json.loads(stdout)["error"])
    except (ValueError, KeyError, TypeError):
        message = stderr[max(stderr.find("Error"), 0) :]
    return message.strip().partition("\n")[0]


def _build_error(subcommand: str, cause: str) -> AidokitError:
    hint = "Check that `bd ready` works here. Before 1.0, bd also needs the `dolt` program."
    return AidokitError(
        "PREREQ_MISSING", f"`bd {subcommand}` failed: {truncate_and_mask(cause)}", hint
    )


def query_issues(root: str, *arguments: str) -> list[JsonObject]:
    """Run `bd` with `arguments` and `--json`, and return the issues in its output.

    The output is one issue or a list of issues, optionally wrapped in an envelope object.
    """
    try:
        response = json.loads(run_bd(root, *arguments, "--json"))
    except ValueError:
        raise _build_error(arguments[0], "its output is not JSON") from None
    if isinstance(response, dict) and "schema_version" in response:
        response = response.get("data", response)
    issues = response if isinstance(response, list) else [] if response is None else [response]
    if not all(isinstance(issue, dict) and isinstance(issue.get("id"), str) for issue in issues):
        raise _build_error(arguments[0], "its output contains no issues")
    return issues


def list_ready_issues(root: str) -> list[JsonObject]:
    return query_issues(root, "ready", "--limit=0")


def sync_tasks(workspace: Workspace, tasks: list[JsonObject]) -> list[str]:
    """Mirror `tasks`, from `status.list_tasks`, to Beads. Return a note if that fails."""
    try:
        _sync_issues(workspace, tasks)
    except AidokitError as error:
        return [f"Note: Beads is not up to date, and `status` will try again: {error}."]
    return []


def apply_ready_order(workspace: Workspace, tasks: list[JsonObject]) -> JsonObject:
    """Sort `tasks` in place by Beads' ready order, and mark those not ready there as waiting.

    Return the `beads` object of `status --json`.
    """
    try:
        issue_by_task = _sync_issues(workspace, tasks)
        ready_issues = list_ready_issues(workspace.root)
    except AidokitError as error:
        return {"note": f"the order is from the briefs, not from Beads: {error}."}
    ranks = {issue["id"]: rank for rank, issue in enumerate(ready_issues)}
    for task in tasks:
        task["beadsId"] = issue_by_task.get(task["id"], {}).get("id")
        if task["state"] == "ready" and task["beadsId"] not in ranks:
            task.update(state="waiting", waitsFor=[])
    tasks.sort(key=lambda task: ranks.get(task["beadsId"], len(ranks)))
    unmirrored_issues = [issue for issue in ready_issues if not _get_synced_metadata(issue)]
    summaries = [{"id": i["id"], "title": i.get("title", "")} for i in unmirrored_issues]
    return {"withoutBrief": summaries}


def _get_synced_metadata(issue: JsonObject) -> JsonObject:
    """Return the values that were last synced to `issue`, or {} if it mirrors no task."""
    metadata = issue.get("metadata")
    synced_metadata = metadata.get(_METADATA_KEY) if isinstance(metadata, dict) else None
    return (
        synced_metadata if isinstance(synced_metadata, dict) and "task" in synced_metadata else {}
    )


def _sync_issues(workspace: Workspace, tasks: list[JsonObject]) -> dict[str, JsonObject]:
    """Create and update the issues for `tasks`, and return the issues by task id."""
    root = workspace.root
    synced_tasks = [task for task in tasks if task["state"] in _ISSUE_STATUS_BY_TASK_STATE]
    with filesystem.FileLock(f"{workspace.run_directory}/beads.lock"):
        issues = query_issues(
            root, "list", "--all", "--flat", "--limit=0", f"--label={_METADATA_KEY}"
        )
        issue_by_task = {
            _get_synced_metadata(issue)["task"]: issue
            for issue in issues
            if _get_synced_metadata(issue)
        }
        for task in synced_tasks:
            if task["id"] not in issue_by_task and task["state"] != "done":
                issue_by_task[task["id"]] = _create_issue(root, task)
        synced_tasks = [task for task in synced_tasks if task["id"] in issue_by_task]
        # Sync dependencies last, so that an error about a cycle cannot leave a finished task open.
        for task in synced_tasks:
            _sync_status(root, task, issue_by_task[task["id"]])
        _sync_dependencies(root, synced_tasks, issue_by_task)
    return issue_by_task


def _format_title(task: JsonObject) -> str:
    return f"{task['id']}: {task['title']}"[:_MAX_TITLE_LENGTH]


def _create_issue(root: str, task: JsonObject) -> JsonObject:
    title = _format_title(task)
    metadata = {_METADATA_KEY: {"task": task["id"], "title": title, "status": "open", "after": []}}
    flags = (
        f"--title={title}",
        f"--description=Brief: {task['brief']}",
        f"--labels={_METADATA_KEY}",
    )
    for issue in query_issues(root, "create", *flags, f"--metadata={json.dumps(metadata)}"):
        return {**issue, "metadata": metadata}
    raise _build_error("create", "its output contains no issue")


def _sync_status(root: str, task: JsonObject, issue: JsonObject) -> None:
    synced_metadata, title = _get_synced_metadata(issue), _format_title(task)
    status = _ISSUE_STATUS_BY_TASK_STATE[task["state"]]
    flags = [f"--title={title}"] if synced_metadata.get("title") != title else []
    if synced_metadata.get("status") != status != issue.get("status"):
        if status == "closed":
            run_bd(root, "close", issue["id"], "--force", "--reason=aidokit task finish passed")
        else:
            flags.append(f"--status={status}")
    _update_metadata(root, issue, {"title": title, "status": status}, flags)


def _sync_dependencies(
    root: str, tasks: list[JsonObject], issue_by_task: dict[str, JsonObject]
) -> None:
    """Sync the dependencies of `tasks`, removals first, so that a reversed edge is not a cycle."""
    issue_ids = {task_id.lower(): issue["id"] for task_id, issue in issue_by_task.items()}
    additions = []
    for task in tasks:
        issue = issue_by_task[task["id"]]
        desired_ids = {
            issue_ids[key] for key in map(str.lower, task.get("dependsOn", ())) if key in issue_ids
        }
        synced_ids = set(_get_synced_metadata(issue).get("after", ()))
        existing_ids = {edge.get("depends_on_id") for edge in issue.get("dependencies") or ()}
        for dependency_id in sorted((synced_ids - desired_ids) & existing_ids):
            run_bd(root, "dep", "remove", issue["id"], dependency_id)
        additions.append((issue, desired_ids, desired_ids - synced_ids - existing_ids))
    for issue, desired_ids, added_ids in additions:
        for dependency_id in sorted(added_ids):
            run_bd(root, "dep", "add", issue["id"], dependency_id)
        _update_metadata(root, issue, {"after": sorted(desired_ids)}, [])


def _update_metadata(root: str, issue: JsonObject, fields: JsonObject, flags: list[str]) -> None:
    """Update `issue` with the metadata `fields` and the `flags`, if any field has changed."""
    synced_metadata = _get_synced_metadata(issue)
    if any(synced_metadata.get(key) != value for key, value in fields.items()):
        synced_metadata.update(fields)
        run_bd(root, "update", issue["id"], *flags, f"--metadata={json.dumps(issue['metadata'])}")
