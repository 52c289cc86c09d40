"""Simulate the Pi extension's watchdog calls for `doctor` and `conformance`."""

from aidokit_adapter_pi.adapter import adapter
from aidokit_adapter_pi.health import is_extension_excluded
from aidokit_adapter_pi.scripted import build_tool_call
from aidokit_core.scripted.plugin_probe import PluginProbe

probe = PluginProbe("pi", adapter.build_plugin_file(), build_tool_call, is_extension_excluded)
