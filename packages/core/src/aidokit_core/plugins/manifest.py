"""The schema of `aidokit-plugin.toml`. Named validation rules are in `aidokit.plugins.lint`."""

import re
import shlex
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from aidokit_core.contract.base import Frozen, Slug

EventName = Literal[
    "sessionStart",
    "sessionEnd",
    "setup",
    "userPromptSubmit",
    "userPromptExpansion",
    "preToolUse",
    "postToolUse",
    "postToolUseFailure",
    "permissionRequest",
    "permissionDenied",
    "subagentStart",
    "subagentStop",
    "preCompact",
    "postCompact",
    "stop",
    "stopFailure",
    "notification",
    "fileChanged",
    "cwdChanged",
]
"""The CLI-independent names of the events that a plugin can hook."""
HookResponseField = Literal["block", "additionalContext", "modifiedInput"]
ToolCategory = Literal["read", "edit", "shell"]

RESPONSE_FIELDS_BY_EVENT: dict[EventName, tuple[HookResponseField, ...]] = {
    "sessionStart": ("additionalContext",),
    "userPromptSubmit": ("block", "additionalContext"),
    "preToolUse": ("block", "additionalContext", "modifiedInput"),
    "postToolUse": ("additionalContext",),
    "postToolUseFailure": ("additionalContext",),
    "subagentStart": ("additionalContext",),
    "subagentStop": ("block",),
    "stop": ("block",),
}
"""The response fields that each event accepts. Responses to other events are ignored."""
_TOOL_EVENT_PATTERN = re.compile("ToolUse|permission")


def _parse_command(command: str | tuple[str, ...]) -> tuple[str, ...]:
    argv = tuple(shlex.split(command)) if isinstance(command, str) else command
    if not argv or not argv[0]:
        raise ValueError("the command is empty")
    return argv


def _validate_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _validate_url(url: str) -> str:
    urlsplit(url)  # raises when it is malformed
    return url


CommandArguments = Annotated[str | tuple[str, ...], AfterValidator(_parse_command)]
Url = Annotated[str, Field(pattern=r"^https?://[^\s/]\S*$"), AfterValidator(_validate_url)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
NonBlankString = Annotated[str, Field(pattern=r"\S")]


class Handler(Frozen):
    command: CommandArguments | None = Field(
        None, description="A program and its arguments. No shell runs."
    )
    http: Url | None = Field(None, description="Receives the context in a POST request.")
    python: str | None = Field(None, pattern=r"^.+\.py:\w+$", description="FILE.py:FUNCTION")
    headers: dict[str, str] = {}
    env: dict[VariableName, str] = {}
    timeout: int = Field(30, ge=1, le=300, description="Seconds.")

    @model_validator(mode="after")
    def _validate_handler_kind(self) -> Self:
        if [self.command, self.http, self.python].count(None) != 2:
            raise ValueError("set exactly one of `command`, `http` and `python`")
        if self.env if self.http else self.headers:
            raise ValueError("`headers` go with `http`, and `env` with the others")
        return self


class Hook(Handler):
    matcher: Annotated[str, AfterValidator(_validate_regex)] | None = Field(
        None, description="Must match all of `shell`, `edit`, or the CLI's native tool name."
    )
    answers: tuple[HookResponseField, ...] | None = Field(
        None, description="The handler's response fields. By default, all that the event accepts."
    )
    on_error: Literal["allow", "block"] = "allow"


class Tool(Handler):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=32)
    description: NonBlankString
    parameters: dict[str, JsonValue] = Field({}, description="A JSON schema of an object.")

    @field_validator("parameters")
    @classmethod
    def _validate_object_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        has_valid_types = isinstance(properties, dict) and isinstance(required, list)
        if not has_valid_types or schema.get("type", "object") != "object":
            raise ValueError("it must be the JSON schema of an object")
        if schema and not {"type", "properties"} & set(schema):
            raise ValueError("the parameters belong under `properties`")
        if not all(isinstance(name, str) and name in properties for name in required):
            raise ValueError("`required` may list only names from `properties`")
        return schema

    @property
    def input_schema(self) -> dict[str, JsonValue]:
        return {"type": "object", "properties": {}, **self.parameters}


class Server(Frozen):
    command: CommandArguments | None = None
    args: tuple[str, ...] = ()
    env: dict[VariableName, str] = {}
    url: Url | None = None
    bearer_token_env: VariableName | None = None

    @model_validator(mode="after")
    def _validate_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("set either a `command` or a `url`")
        if (self.args or self.env) if self.url else self.bearer_token_env:
            raise ValueError("`args` and `env` go with `command`, and `bearerTokenEnv` with `url`")
        return self

    @property
    def argv(self) -> tuple[str, ...]:
        return (*(self.command or ()), *self.args)


class Prompt(Frozen):
    """A prompt defined inline, or in the Markdown file `path` with its fields as front matter."""

    name: Slug = ""
    description: NonBlankString = ""
    prompt: NonBlankString = ""
    path: str | None = None

    @model_validator(mode="after")
    def _validate_required_fields(self) -> Self:
        if self.path is None and not (self.name and self.description and self.prompt):
            raise ValueError("set a `path`, or a `name`, a `description` and a `prompt`")
        return self


class Skill(Prompt):
    header: dict[str, JsonValue] = Field({}, description="More fields for SKILL.md.")


class Command(Prompt):
    """A prompt that the user runs by name, as a slash command."""

    argument_hint: str = ""

    def with_arguments(self, placeholder: str) -> str:
        """Return `prompt` with `{{arguments}}` replaced by the CLI's `placeholder`."""
        return self.prompt.replace("{{arguments}}", placeholder)


class Agent(Prompt):
    """A subagent: its prompt, and the kinds of tool that it may use."""

    tools: tuple[ToolCategory, ...] | None = Field(
        None, min_length=1, description="By default, all."
    )


class Author(Frozen):
    name: str
    email: str | None = None
    url: str | None = None


class Manifest(Frozen):
    """The definition of a plugin, from which it is built for every agent CLI."""

    schema_path: str | None = Field(None, alias="$schema")
    name: str
    version: str
    description: str
    author: str | Author | None = None
    homepage: Url | None = None
    repository: str | None = None
    license: str | None = None
    keywords: tuple[str, ...] = ()
    targets: tuple[str, ...] | None = Field(None, description="By default, all that are installed.")
    emit_language: Literal["typescript", "javascript"] = "typescript"
    include: tuple[str, ...] = Field((), description="Extra files and directories for handlers.")
    skills: tuple[Skill, ...] = ()
    commands: tuple[Command, ...] = ()
    agents: tuple[Agent, ...] = ()
    tools: tuple[Tool, ...] = ()
    mcp_servers: dict[Slug, Server] = {}
    hooks: dict[EventName, tuple[Hook, ...]] = {}

    @field_validator("hooks")
    @classmethod
    def _validate_hooks(cls, hooks: dict[EventName, tuple[Hook, ...]]) -> Any:
        for event, hook in ((name, hook) for name, group in hooks.items() for hook in group):
            supported_fields = RESPONSE_FIELDS_BY_EVENT.get(event, ())
            if unsupported := [name for name in hook.answers or () if name not in supported_fields]:
                raise ValueError(f"{event} does not accept `{unsupported[0]}`")
            if hook.on_error == "block" and event not in ("preToolUse", "userPromptSubmit"):
                raise ValueError(f"an error cannot block {event}")
            if hook.matcher is not None and not _TOOL_EVENT_PATTERN.search(event):
                raise ValueError(f"{event} has no tool for a `matcher` to match")
        return {event: group for event, group in hooks.items() if group}

    def iter_runnables(self) -> Iterator[tuple[str, Handler | Server]]:
        """Yield each hook, tool and MCP server, with its key path in the manifest."""
        yield from ((f"hooks.{event}", h) for event, group in self.hooks.items() for h in group)
        yield from ((f"tools.{tool.name}", tool) for tool in self.tools)
        yield from ((f"mcpServers.{name}", server) for name, server in self.mcp_servers.items())


def get_command_arguments(runnable: Handler | Server) -> tuple[str, ...]:
    """Return the argv of `runnable`, or for a Python handler the path of its file."""
    if isinstance(runnable, Server):
        return runnable.argv
    if runnable.python:
        return (f"./{runnable.python.rpartition(':')[0].removeprefix('${PLUGIN_ROOT}/')}",)
    return tuple(runnable.command or ())
