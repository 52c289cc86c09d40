"""Define the dialect interface:

CLI-neutral events and the watchdog's decisions.

A dialect is one standard-library module with these names:

    API_VERSION                       the version of this module that it was written for
    CAN_ASK                           whether the CLI has an approval prompt that fails safe
    read(payload, arguments, peers)   the `Event`, or None to skip the payload; `peers` names
                                      the dialects installed in the project
    answer(event, decision)           the JSON object to print, or None

Optional names:

    APPROVE_VERB                      such as "/approve", if `Event.approves` shows who typed it
    SHELL_ESCAPE                      such as "!": how the user runs a command inside the CLI
    EMPTY_ANSWER                      the JSON object to print when `answer` returns None

`aidokit_watchdog.claude_style` builds `read` and `answer` from a table of events and tools.
"""

from __future__ import annotations

from aidokit_watchdog import patches

__all__ = [
    "API_VERSION",
    "VERBS",
    "Change",
    "Decision",
    "Event",
    "Search",
    "UnknownPayloadError",
    "patch_changes",
    "replacement",
    "verb_in",
    "whole_file",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, Literal

    Action = Literal["allow", "warn", "require_approval", "block"]
    ChangeKind = Literal["write", "delete", "move", "format", "restore", "mkdir"]
    EventKind = Literal[
        "session_start", "prompt", "before", "after", "role_start", "role_stop", "stop"
    ]
    Preview = Callable[[str], "str | None"]

API_VERSION = 1
"""The version of this interface. The hook rejects a dialect with a different `API_VERSION`."""
VERBS = ("intake", "implement-task", "orchestrator-next", "approve")
"""The names of the workflow's commands inside an agent CLI."""
DRY_RUN_SESSION = "aidokit-rehearsal"
"""The session id whose events are evaluated without saving state. `doctor` uses it."""


class UnknownPayloadError(LookupError):
    """Raised by a dialect's `read` for an unrecognized event or tool.

    The call is allowed, and the user is notified that it was not checked.
    """


class Change:
    """One file system change that a tool call would make.

    kind      write: create or modify; a directory stands for the files in it.
              delete: a file, or a directory and its contents.
              move: `source` becomes `path`.
              format: a tool rewrites whichever files under `path` need it, if any.
              restore: git restores a committed version. mkdir: an empty directory.
    path      Absolute, or relative to the event's `cwd`.
    source    The original path of a moved or copied file.
    selects   A predicate on absolute paths, if only some files under `path` are affected.
    preview   Maps the file's current text to its new text, or to None if that is unknown.
    """

    __slots__ = ("kind", "path", "preview", "selects", "source")

    def __init__(
        self,
        kind: ChangeKind,
        path: str,
        *,
        source: str | None = None,
        selects: Callable[[str], bool] | None = None,
        preview: Preview | None = None,
    ) -> None:
        self.kind = kind
        self.path = path
        self.source = source
        self.selects = selects
        self.preview = preview

    def __repr__(self) -> str:
        return f"Change({self.kind!r}, {self.path!r})"


def whole_file(path: str, content: str) -> Change:
    """Return a `Change` that writes `content` as the entire text of `path`."""
    return Change("write", path, preview=lambda _: content)


def replacement(path: str, *edits: tuple[str, str], everywhere: bool = False) -> Change:
    """Return a `Change` that applies each (old text, new text) pair in `edits` to `path`.

    Only the first occurrence is replaced, unless `everywhere` is set.
    """

    def apply_edits(text: str) -> str:
        for old_text, new_text in edits:
            # Some edit tools tolerate whitespace differences.
            if old_text not in text and old_text.strip():
                import re

                match = re.search(r"\s+".join(map(re.escape, old_text.split())), text)
                old_text, new_text = match[0] if match else old_text, new_text.strip()
            text = text.replace(old_text, new_text, -1 if everywhere else 1)
        return text

    return Change("write", path, preview=apply_edits)


class Search:
    """The filters of a search call, used to check only the files whose lines it would print.

    pattern   A regular expression, or plain text if `literal`.
    globs     File patterns in ripgrep's syntax. With any, only the files that match are searched.
    ignored   Which git-ignored files it reads: `none`, `all`, or those `matching` one of `globs`.
    """

    __slots__ = ("globs", "ignore_case", "ignored", "literal", "pattern")

    def __init__(
        self,
        pattern: str,
        *,
        globs: Sequence[str] = (),
        ignored: Literal["none", "matching", "all"] = "matching",
        literal: bool = False,
        ignore_case: bool = False,
    ) -> None:
        self.pattern = pattern
        self.globs = globs
        self.ignored = ignored
        self.literal = literal
        self.ignore_case = ignore_case


class Event:
    """A CLI-neutral event in an agent session.

    kind        `before` and `after` surround a tool call. `prompt` is a message in the
                conversation. `stop` is the main agent ending its turn.
    session     The conversation; a subagent reports its parent's id.
    role        The subagent's name, if the CLI reports it.
    brackets    Set by a CLI whose events do not name the subagent. On `role_start`, every call
                until `role_stop` counts as this role's. On `stop`, the event may be a subagent's,
                so it ends the turn only when no role is running.
    call_id     Pairs `after` with `before`. If empty, the command and paths are used.
    job         On `after`: the CLI's name for a command that can run in the background. A later
                `after` with the same `job` and no `command` carries its result.
    delivery    A deduplication key, for a CLI that may deliver one event twice.
    changes     The changes that an edit tool makes.
    command     The command of a shell tool, in PowerShell syntax if `powershell` is set.
    mcp_tool    An MCP tool's name prefixed with its server's, joined by `_` or `-`.
    mcp_input   The arguments of that MCP call.
    reads       The files and directories whose content a read or search tool would show.
    search      Set for a search tool: which files and lines of `reads` it would show.
    host        The agent that sent the event, which may have run another CLI's hook. The hook
                sets it unless the dialect does.
    exit_code   The exit code of the finished call; None if the CLI does not report it.
    text        A command's output, a prompt, or an agent's last message.
    verb        The workflow verb that a prompt starts; `text` is then its argument.
    by_person   The prompt came from the user, not from a subagent, a hook or the model.
    approves    The CLI proves that the user typed the verb, so it may start a task.
    again       A `stop` was already blocked in this turn, or subagents are still running.
    muted       The CLI passes no warning to the model on this event, so warnings are queued.
    terse       The CLI truncates a denial, so no queued warning is appended to one.
    native      Dialect-specific data for `answer`.
    """

    def __init__(
        self,
        kind: EventKind,
        *,
        cwd: str,
        session: str = "",
        role: str | None = None,
        brackets: bool = False,
        call_id: str = "",
        job: str = "",
        delivery: str = "",
        changes: Sequence[Change] = (),
        command: str | None = None,
        powershell: bool = False,
        mcp_tool: str | None = None,
        exit_code: int | None = None,
        text: str = "",
        verb: str | None = None,
        by_person: bool = False,
        approves: bool = False,
        again: bool = False,
        muted: bool = False,
        native: Any = None,
        mcp_input: Mapping[str, Any] | None = None,
        reads: Sequence[str] = (),
        host: str = "",
        search: Search | None = None,
        terse: bool = False,
    ) -> None:
        self.kind = kind
        self.cwd = cwd
        self.session = session
        self.role = role
        self.brackets = brackets
        self.call_id = call_id
        self.job = job
        self.delivery = delivery
        self.changes = changes
        self.command = command
        self.powershell = powershell
        self.mcp_tool = mcp_tool
        self.exit_code = exit_code
        self.text = text
        self.verb = verb
        self.by_person = by_person
        self.approves = approves
        self.again = again
        self.muted = muted
        self.native = native
        self.mcp_input = mcp_input or {}
        self.reads = reads
        self.host = host
        self.search = search
        self.terse = terse


class Decision:
    """The watchdog's response to an event.

    action   `warn` allows the event and sends `reason` to the model. `block` denies a call or a
             prompt, or makes the agent continue at a `stop`. `require_approval` is sent
             only to dialects that can ask.
    rule     The id of the rule that produced the decision.
    notice   A line for the user, if the CLI can show one. With `allow` on a `stop` it is the
             turn's receipt, which must neither reach the model nor make it continue.
    """

    __slots__ = ("action", "notice", "reason", "rule")

    def __init__(
        self, action: Action = "allow", rule: str = "", reason: str = "", notice: str = ""
    ) -> None:
        self.action = action
        self.rule = rule
        self.reason = reason
        self.notice = notice

    def __repr__(self) -> str:
        return f"Decision({self.action!r}, {self.rule!r}, {self.reason!r})"


def verb_in(prompt: str, prefix: str = "/") -> tuple[str, str] | None:
    """Return the verb that `prompt` starts and its argument, or None.

    `prompt` is either the raw input, which begins with `prefix`, or the CLI's expansion of the
    verb, which ends in a line `aidokit-verb: NAME ARGUMENTS`.
    """
    _, marker, marker_text = prompt.rpartition("\naidokit-verb: ")
    prompt_text = prompt.lstrip()
    raw_command = prompt_text[len(prefix) :] if prompt_text.startswith(prefix) else ""
    for text in (raw_command, marker_text if marker else ""):
        words = text.partition("\n")[0].split(None, 1)
        verb = words[0].rpartition(":")[2] if words else ""  # strips a plugin's prefix
        if verb in VERBS:
            return verb, "".join(words[1:]).strip()
    return None


def patch_changes(patch: str) -> list[Change]:
    """Return the changes in `patch`, a text in the `*** Begin Patch` format."""
    return [_parse_patch_section(header, body) for header, *body in patches.split_sections(patch)]


def _parse_patch_section(header: str, body: list[str]) -> Change:
    path = header.partition(":")[2].strip()
    if header.startswith("*** Delete"):
        return Change("delete", path)
    if header.startswith("*** Add"):
        return whole_file(path, "".join(f"{line[1:]}\n" for line in body if line[:1] == "+"))
    for line in body:
        if line.strip().startswith("*** Move to:"):
            return Change("move", line.partition(":")[2].strip(), source=path)
    return Change("write", path, preview=lambda text: patches.apply_hunks(text, body))
