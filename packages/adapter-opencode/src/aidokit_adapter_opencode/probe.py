"""Simulate the OpenCode plugin's watchdog calls for `doctor` and `conformance`."""

from aidokit_adapter_opencode.adapter import adapter
from aidokit_adapter_opencode.scripted import build_tool_call
from aidokit_core.scripted import Delete
from aidokit_core.scripted.plugin_probe import PluginProbe

probe = PluginProbe(
    "opencode",
    adapter.build_plugin_file(),
    lambda move, root: build_tool_call(move, root, isinstance(move, Delete)),
)
