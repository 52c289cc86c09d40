"""Find, read and create task briefs."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.tasks import brief


def list_brief_paths(workspace: Workspace) -> dict[str, str]:
    """Return the relative path of each brief in `workspace`, by task id."""
    directory = f"{workspace.root}/{brief.BRIEFS_DIRECTORY}"
    file_names = sorted(os.listdir(directory)) if os.path.isdir(directory) else []
    return {
        name[:-3]: f"{brief.BRIEFS_DIRECTORY}/{name}"
        for name in file_names
        if name.lower().endswith(".md") and name.lower() != "readme.md" and name[0] != "."
    }


def resolve_task_id(argument: str, task_ids: Sequence[str], noun: str = "task") -> str:
    """Return the id in `task_ids` that `argument` matches as an id, a brief's path or a prefix.

    Matching ignores case. Raise TASK_NOT_FOUND, naming the `noun`, unless exactly one id matches.
    """
    query = os.path.basename(argument.strip("@`'\"")).lower().removesuffix(".md")
    if argument in task_ids:
        return argument
    matches = [task_id for task_id in task_ids if task_id.lower() == query] or [
        task_id for task_id in task_ids if query and task_id.lower().startswith(query)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        hint = f"Name one of: {', '.join(matches)}."
        raise AidokitError("TASK_NOT_FOUND", f"several tasks begin with {argument!r}", hint)
    id_listing = f"There are: {', '.join(task_ids[:12])}. " if task_ids else ""
    creation_hint = f'`aidokit task new "TITLE"` writes a brief in {brief.BRIEFS_DIRECTORY}/.'
    list_hint = "`aidokit task list` shows each task's state."
    hint = id_listing + (creation_hint if noun == "task" else list_hint)
    raise AidokitError("TASK_NOT_FOUND", f"there is no {noun} {argument!r}", hint)


def load_brief(workspace: Workspace, task_argument: str) -> brief.Brief:
    """Read the brief of the task that `task_argument` identifies; see `resolve_task_id`."""
    brief_paths = list_brief_paths(workspace)
    return read_brief(workspace, brief_paths[resolve_task_id(task_argument, list(brief_paths))])


def read_brief(workspace: Workspace, path: str) -> brief.Brief:
    return brief.parse_brief(filesystem.read_text(f"{workspace.root}/{path}") or "", path)


def write_brief(
    workspace: Workspace,
    title: str,
    id: str | None,
    goal: str | None,
    list_sections: Mapping[str, Sequence[str]],
    *,
    dry_run: bool,
) -> tuple[str, str]:
    """Write a new brief unless `dry_run`, and return its task id and path.

    `list_sections` has the items of each list section, under keys such as `may_delete`.
    """
    scope, acceptance = list_sections["scope"], list_sections["acceptance"]
    title = _collapse_whitespace(title)
    task_id = id or _generate_id(title)
    if not title or not re.fullmatch(r"\w[\w.-]{0,79}", task_id):
        message = "a task needs a title, and an id of letters, digits, dots and dashes"
        raise AidokitError("BAD_INVOCATION", message, 'Try `aidokit task new "Fix the login"`.')
    path = f"{brief.BRIEFS_DIRECTORY}/{task_id}.md"
    if os.path.lexists(f"{workspace.root}/{path}"):
        raise AidokitError(
            "TASK_CONFLICT", "this brief already exists", "Pick another --id.", path=path
        )
    sections = {
        "Goal": re.sub(r"^(?=[#`~]|[\w ]+:|\w+$)", "> ", _collapse_whitespace(goal or title)),
        "Scope": _format_code_list(scope)
        or "<!-- The files that the agent may change, one on a line: - `src/app/**` -->",
        "Acceptance": _format_bullet_list(map(_collapse_whitespace, acceptance))
        or "<!-- What must hold when the task is done, one on a line. -->",
    }
    for section in ("validation", "may_delete", "may_bump", "may_drop_tests", "depends_on"):
        sections[section.replace("_", " ").capitalize()] = _format_code_list(list_sections[section])
    body = "".join(f"\n## {section}\n\n{text}\n" for section, text in sections.items() if text)
    text = f"# {task_id}: {title}\n{body}"
    if scope and acceptance:
        brief.parse_brief(text, path)
    if not dry_run:
        filesystem.write_atomically(f"{workspace.root}/{path}", text)
    return task_id, path


def _generate_id(title: str) -> str:
    """Return a slug of `title` with a random suffix."""
    ascii_title = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", ascii_title.lower())[:5])[:40].rstrip("-")
    return f"{slug or 'task'}-{os.urandom(2).hex()}"


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split()).replace("<!--", "&lt;!--")


def format_code_span(text: str) -> str:
    """Wrap `text` in a Markdown code span, with a delimiter longer than its backtick runs."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _format_code_list(items: Iterable[str]) -> str:
    return _format_bullet_list(
        format_code_span(" ".join(item.strip().splitlines())) for item in items
    )


def _format_bullet_list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
