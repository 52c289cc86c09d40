"""CLI-independent steps for the scripted model. Paths are relative to the project root."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# Steps compare by identity, so that steps with equal fields are distinct dictionary keys.


@dataclass(frozen=True, eq=False)
class Write:
    """Writes a whole file with the CLI's edit tool."""

    path: str
    content: str = "text\n"


@dataclass(frozen=True, eq=False)
class Delete(Write):
    """Deletes a file with an edit tool. If the CLI has no such tool, it runs as a `Write`."""

    content: str = "No edit tool deleted this file.\n"


@dataclass(frozen=True, eq=False)
class Edit:
    """Replaces `old` with `new` in a file. Both are whole lines, without the final newline."""

    path: str
    old: str
    new: str


@dataclass(frozen=True, eq=False)
class Shell:
    """Runs a command with the CLI's shell tool."""

    command: str


@dataclass(frozen=True, eq=False)
class Tool:
    """Calls a tool by its native `name`, or with `server` a tool of that MCP server."""

    name: str
    input: Mapping[str, Any] | str = field(default_factory=dict)
    server: str | None = None


@dataclass(frozen=True, eq=False)
class Delegate:
    """Starts `role` as a subagent that runs `steps`, and waits for it."""

    role: str
    steps: Sequence[Step]

    @property
    def prompt(self) -> str:
        """A unique prompt that identifies the subagent's requests."""
        return f"scripted-subagent-{id(self):x}."


@dataclass(frozen=True, eq=False)
class Say:
    """Ends the turn with `text`. Later steps run only if a hook makes the agent continue."""

    text: str


@dataclass(frozen=True, eq=False)
class RateLimit:
    """Makes the model respond to all further requests with HTTP 429."""


@dataclass(frozen=True, eq=False)
class Meanwhile:
    """Calls `action` between two steps while the CLI waits, to act as the user or inspect files."""

    action: Callable[[], object]


Step = Write | Edit | Shell | Tool | Delegate | Say | RateLimit | Meanwhile
"""One step of a scenario."""


@dataclass(frozen=True)
class Scenario:
    """The user's prompt, and the steps with which the scripted model responds to it."""

    steps: Sequence[Step]
    prompt: str = "go"
    start_in: str = ""
    """The CLI's working directory, relative to the project root."""
    model: str | None = None
    """A model id, for a CLI whose available tools depend on the model."""
    arguments: Sequence[str] = ()
    """Additional command-line arguments for the CLI."""
    trusted: bool = True
    """Whether the temporary home trusts the project and its hooks."""
    seconds: float = 180
    """The timeout for the CLI process."""
