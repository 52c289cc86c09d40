"""The interface of an adapter's `scripted` extension: its launch, tools and wire format."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from aidokit_core.scripted.scenario import Delegate, Delete, Edit, Scenario, Shell, Tool, Write

Move = Write | Edit | Shell | Tool | Delegate
"""A step that requires a tool call."""


@dataclass(frozen=True)
class Stage:
    """The environment in which a scenario runs. `env` is the CLI's isolated set of variables."""

    scenario: Scenario
    project: Path
    home: Path
    url: str
    env: Mapping[str, str]

    @property
    def cwd(self) -> Path:
        return self.project / self.scenario.start_in


@dataclass(frozen=True)
class Launch:
    """The command line that starts the CLI on a scenario."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables that point the CLI at the scripted model, with a dummy API key."""
    stdin: str = ""


@dataclass(frozen=True)
class Request:
    """An HTTP request from the CLI to the scripted model, with its JSON body parsed."""

    path: str
    headers: Mapping[str, str]
    """The HTTP headers, with lower-case names."""
    body: Any


@dataclass(frozen=True)
class Response:
    """The scripted model's HTTP response."""

    body: str
    content_type: str = "application/json"
    status: int = 200


@dataclass(frozen=True)
class Turn:
    """A model request for an agent's next action, as opposed to an auxiliary request of the CLI."""

    opening: str
    """The text before the model's first message, which includes a subagent's prompt."""
    news: str
    """The text after the model's last message: tool results, and context that hooks added."""

    @classmethod
    def of(cls, messages: Sequence[Any], model_role: str, text: Callable[[Any], str]) -> Turn:
        """Build a turn from `messages`, in which the model's have the `role` `model_role`.

        `text` extracts the text from a list of messages.
        """
        model_indexes = [
            index for index, message in enumerate(messages) if message["role"] == model_role
        ]
        if not model_indexes:
            return cls(text(messages), "")
        return cls(text(messages[: model_indexes[0]]), text(messages[model_indexes[-1] + 1 :]))


@dataclass(frozen=True)
class ToolCall:
    """A call of one of the CLI's tools, with the CLI's native tool name and arguments."""

    name: str
    input: Mapping[str, Any] | str


@dataclass(frozen=True, kw_only=True)
class ToolNames:
    """A CLI's names for its tools and their arguments. The defaults are Claude Code's."""

    shell: str = "Bash"
    write: str = "Write"
    edit: str = "Edit"
    delegate: str = "Agent"
    mcp: str = "mcp__{server}__{tool}"
    path_key: str = "file_path"
    old_key: str = "old_string"
    new_key: str = "new_string"
    role_keys: Sequence[str] = ("subagent_type", "description")
    """The arguments of the `delegate` tool that are set to the role's name."""
    more: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Additional constant arguments, by tool name."""

    def call(self, move: Move, root: Path) -> ToolCall:
        """Convert `move` to the CLI's native tool call, with paths resolved against `root`."""
        if isinstance(move, Tool):
            name = self.mcp.format(server=move.server, tool=move.name) if move.server else move.name
            return ToolCall(name, move.input)
        if isinstance(move, Shell):
            name, arguments = self.shell, {"command": move.command}
        elif isinstance(move, Delegate):
            name, arguments = self.delegate, dict.fromkeys(self.role_keys, move.role)
            arguments["prompt"] = move.prompt
        elif isinstance(move, Edit):
            name, arguments = self.edit, {self.path_key: str(root / move.path)}
            arguments |= {self.old_key: move.old, self.new_key: move.new}
        else:
            name, arguments = self.write, {self.path_key: str(root / move.path)}
            arguments["content"] = move.content
        return ToolCall(name, {**arguments, **self.more.get(name, {})})


class ScriptedCli(Protocol):
    """An adapter's `scripted` extension.

    If only some models are offered a delete tool, the attribute `deleting_model` names one of them.
    If the CLI has a tool that reads a file, `read_tool` is the pair of its name and its path
    argument's name.
    """

    def launch(self, stage: Stage) -> Launch:
        """Configure the temporary home of `stage`, including trust, and return the command line."""

    def read(self, request: Request) -> Turn | None:
        """Parse `request` into a turn, or return None for an auxiliary one, such as for a title.

        An auxiliary request gets a one-word reply.
        """

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterable[ToolCall]:
        """Return the CLI's native tool calls for `move`, in order, one for each request."""

    def reply(self, request: Request, answer: ToolCall | str) -> Response:
        """Encode `answer`, a tool call or text, as the HTTP response to `request`."""


def server_sent_events(events: Iterable[Mapping[str, Any]]) -> Response:
    """Encode `events` as a server-sent event stream, naming each by its `type`, if any."""
    body = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return Response(body, "text/event-stream")


def patch_text(move: Write | Edit, project: Path) -> str:
    """Return `move` in the `*** Begin Patch` format, with its path resolved against `project`."""
    path = project / move.path
    if isinstance(move, Delete):
        header, old, new = f"Delete File: {path}", "", ""
    elif isinstance(move, Edit):
        header, old, new = f"Update File: {path}\n@@", move.old, move.new
    elif path.is_file():
        header, old, new = f"Update File: {path}\n@@", path.read_text("utf-8"), move.content
    else:
        header, old, new = f"Add File: {path}", "", move.content
    lines = [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]
    return "\n".join(["*** Begin Patch", f"*** {header}", *lines, "*** End Patch", ""])
