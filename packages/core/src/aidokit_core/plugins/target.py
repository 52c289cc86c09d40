"""The base of an adapter's `plugin` extension: its CLI's features, layout and install steps.

No manifest text is interpolated into a command line or a program. Native files start the runtime
with fixed arguments, and the runtime reads what to run from JSON.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from aidokit_core.adapter import BaseAdapter, markdown_file
from aidokit_core.contract import EmittedFile, MCPInstallSpec
from aidokit_core.plugins.manifest import (
    Agent,
    Author,
    EventName,
    Handler,
    HookResponseField,
    Manifest,
    Server,
    ToolCategory,
)

PluginComponent = Literal["skills", "commands", "agents", "tools", "mcpServers"]
_PYTHON_ARGV = ("python3", "-B", "-X", "utf8")
_PYTHON_MISSING_MESSAGE = "A plugin needs python3, 3.9 or later, and its hooks are off."
_METADATA_FIELDS = {
    "name",
    "version",
    "description",
    "homepage",
    "repository",
    "license",
    "keywords",
}


class Native:
    """The CLI's native names for one plugin event, and the response fields that it ignores."""

    def __init__(
        self, *names: str, ignores: Sequence[HookResponseField] = (), gap: str = ""
    ) -> None:
        self.names, self.ignores = names, ignores
        self.gap = gap
        """A warning for authors about cases in which the CLI does not fire the event."""


@dataclass(frozen=True)
class Run:
    """An install or removal step that runs one of the CLI's commands."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    only_if_listed: bool = False
    """Whether to skip it unless the CLI lists this plugin, since a name could match another."""


@dataclass(frozen=True)
class ListEdit:
    """A step that edits the list at `key` in the JSON `file`, for a CLI without a command."""

    file: Path
    key: str
    drop: Callable[[Any], bool]
    add: Any = None
    new_file: str = "{}\n"


Step = Run | ListEdit
"""One step of installing or removing a plugin."""


class PluginTarget(ABC):
    """Builds plugins for one CLI, and defines the steps that install and remove them."""

    events: Mapping[EventName, Native]
    fields: Mapping[str, str] = {
        "sessionId": "session_id",
        "toolName": "tool_name",
        "toolInput": "tool_input",
        "error": "error",
    }
    """The dotted payload path of each context field that the dialect does not parse."""
    rewrite: Mapping[str, Any] | None = None
    """The response that modifies a tool call, with "$input" as the placeholder for new input."""
    lacks: Mapping[PluginComponent, str] = {}
    """The components that the CLI cannot load from a plugin, each with the reason."""
    prompt_syntax: Mapping[PluginComponent, str] = {}
    """By component, a pattern for prompt syntax that the CLI would execute or expand."""
    agent_tools: Mapping[ToolCategory, Sequence[str]] = {}
    after_install: str = ""
    """The manual step that the user must take after installation."""

    def __init__(self, adapter: BaseAdapter) -> None:
        self.adapter = adapter

    @abstractmethod
    def emit(self, plugin: Manifest) -> Iterable[EmittedFile]:
        """Return the native files of `plugin`. Core adds `skills/`, `runtime/` and `files/`."""

    @abstractmethod
    def install(self, name: str, folder: Path) -> Sequence[Step]:
        """Return the steps that install the plugin `name` at user level. It stays in `folder`."""

    @abstractmethod
    def remove(self, name: str, folder: Path) -> Sequence[Step]:
        """Return the steps that uninstall the plugin `name`, which was built in `folder`."""

    @abstractmethod
    def has(self, name: str, folder: Path, ask: Callable[..., str]) -> bool:
        """Return whether the plugin `name` is installed.

        `ask(*argv)` returns a command's output.
        """

    def get_hook_timeouts(self, plugin: Manifest) -> dict[str, int]:
        """Return the timeout in seconds of each native event, covering all of its handlers."""
        timeouts: dict[str, int] = {}
        for event, hooks in plugin.hooks.items():
            for name in self.events[event].names if event in self.events else ():
                timeouts[name] = timeouts.get(name, 10) + sum(hook.timeout for hook in hooks)
        return timeouts

    def build_hook_command(self, root: str, event: str) -> str:
        """Return the shell command that runs the handlers for `event` of the plugin at `root`.

        It always exits 0, since some CLIs would otherwise deny every call, or loop.
        """
        notice = json.dumps({"systemMessage": _PYTHON_MISSING_MESSAGE})
        return f"""{" ".join(_PYTHON_ARGV)} "{root}/runtime" hook {event} || echo '{notice}'"""

    def build_hook_groups(self, plugin: Manifest, root: str) -> dict[str, list[dict[str, Any]]]:
        """Return the hook registrations of `plugin`, in the format that most CLIs share."""
        groups = {}
        for event, timeout in self.get_hook_timeouts(plugin).items():
            command = self.build_hook_command(root, event)
            handler = {"type": "command", "command": command, "timeout": timeout}
            groups[event] = [{"hooks": [handler]}]
        return groups

    def build_server_configs(
        self, plugin: Manifest, root: str, *, serves_tools: bool = True, **local: Any
    ) -> dict[str, dict[str, Any]]:
        """Return the CLI's configuration for each MCP server of `plugin`, by name.

        The fields in `local` are added to each server that runs as a local process.
        """

        def build_local_config(
            runnables: Iterable[Handler | Server], *arguments: str
        ) -> dict[str, Any]:
            args = (*_PYTHON_ARGV[1:], f"{root}/runtime", *arguments)
            spec = MCPInstallSpec(
                command=_PYTHON_ARGV[0], args=args, env=_find_env_variables(runnables)
            )
            return self.adapter.build_mcp_server_config(spec) | local

        configs = {
            name: build_local_config([server], "server", name)
            if server.command
            else self.adapter.build_mcp_server_config(
                MCPInstallSpec(url=server.url, bearer_token_env=server.bearer_token_env)
            )
            for name, server in plugin.mcp_servers.items()
        }
        if plugin.tools and serves_tools:
            configs[plugin.name] = build_local_config(plugin.tools, "tools")
        return configs

    def metadata(self, plugin: Manifest) -> dict[str, Any]:
        """Return the descriptive fields of `plugin`, such as its name, version and author."""
        fields = plugin.model_dump(mode="json", include=_METADATA_FIELDS, exclude_defaults=True)
        author = Author(name=plugin.author) if isinstance(plugin.author, str) else plugin.author
        return fields | ({"author": author.as_json()} if author else {})

    def get_marketplace_name(self, name: str) -> str:
        """Return the name of the marketplace for the plugin `name`.

        Some CLIs install only from a marketplace, so each build is also a single-plugin
        marketplace.
        """
        return f"aidokit-{name}"

    def get_plugin_id(self, name: str) -> str:
        """Return the id, `NAME@MARKETPLACE`, under which the CLI lists the plugin `name`."""
        return f"{name}@{self.get_marketplace_name(name)}"

    def build_marketplace(self, plugin: Manifest, source: object) -> dict[str, Any]:
        """Return a marketplace manifest that lists only `plugin`, located at `source`."""
        return {
            "name": self.get_marketplace_name(plugin.name),
            "owner": {"name": self.metadata(plugin).get("author", {}).get("name", plugin.name)},
            "metadata": {"description": plugin.description},
            "plugins": [{"name": plugin.name, "source": source}],
        }

    def emit_command_files(
        self, plugin: Manifest, directory: str = "commands"
    ) -> list[EmittedFile]:
        """Return a Markdown file in `directory` for each command of `plugin`."""
        return [
            markdown_file(
                f"{directory}/{command.name}.md",
                {"description": command.description, "argument-hint": command.argument_hint},
                command.with_arguments("$ARGUMENTS"),
            )
            for command in plugin.commands
        ]

    def build_agent_fields(self, agent: Agent) -> dict[str, Any]:
        """Return the front matter fields for `agent`, with the CLI's native tool names."""
        tools = [*self.agent_tools[category] for category in agent.tools or ()]
        return {"name": agent.name, "description": agent.description, "tools": tools}


def json_file(path: str, data: object) -> EmittedFile:
    """Return a plugin file at `path` that contains `data` as indented JSON."""
    return EmittedFile(path=path, content=json.dumps(data, indent=2) + "\n")


def entry_file(plugin: Manifest, stem: str, package: str) -> EmittedFile:
    """Return the entry module `stem`: `bridge.ts`, then the `plugin_entry.ts` of `package`.

    It is for a CLI that loads plugins as code. Both sources are also valid JavaScript. The file
    must be one directory below the plugin's root.
    """
    parts = ((__package__, "bridge.ts"), (package, "plugin_entry.ts"))
    text = "\n".join(resources.files(p).joinpath(name).read_text("utf-8") for p, name in parts)
    suffix = "ts" if plugin.emit_language == "typescript" else "js"
    return EmittedFile(
        path=f"{stem}.{suffix}", content=text.replace("{{failure}}", _PYTHON_MISSING_MESSAGE)
    )


def _find_env_variables(runnables: Iterable[Handler | Server]) -> tuple[str, ...]:
    """Return the names of the environment variables that `runnables` reference.

    Some CLIs pass a server only the variables that its entry lists.
    """
    texts = (t for r in runnables for t in (*r.env.values(), *getattr(r, "headers", {}).values()))
    names = {*re.findall(r"\$\{([A-Za-z_]\w*)\}", text) for text in texts}
    return tuple(sorted(names - {"PLUGIN_ROOT", "PLUGIN_DATA", "HOME"}))
