"""The plugin compiler's API, which an adapter's `plugin` extension uses."""

from aidokit_core.plugins.manifest import Agent, Command, EventName, Manifest
from aidokit_core.plugins.target import (
    ListEdit,
    Native,
    PluginTarget,
    Run,
    Step,
    entry_file,
    json_file,
)

__all__ = [
    "Agent",
    "Command",
    "EventName",
    "ListEdit",
    "Manifest",
    "Native",
    "PluginTarget",
    "Run",
    "Step",
    "entry_file",
    "json_file",
]
