"""The entry point of a build's `runtime` directory."""

from __future__ import annotations

import json
import os
import shutil
import sys

from aidokit.plugins.runtime import handlers, hooks, tools
from aidokit_core.processes import kill_children_on_signal
from aidokit_watchdog.system import filesystem


@kill_children_on_signal()
def main() -> None:
    """Dispatch the action in `sys.argv`: tools, server, function, tool, or a hook event."""
    action, *arguments = sys.argv[1:]
    plugin = handlers.InstalledPlugin(os.path.abspath(sys.argv[0]))
    if action == "tools":
        tools.serve_tools(plugin)
    elif action == "server":
        server = plugin.settings["servers"][arguments[0]]
        argv, env = plugin.expand_argv(server["command"]), plugin.build_environment(server["env"])
        os.chdir(plugin.get_project_directory())
        os.execve(shutil.which(argv[0], path=env.get("PATH")) or argv[0], argv, env)
    elif action == "function":
        handlers.call_function(plugin, arguments[0], json.load(sys.stdin))
    else:
        payload = json.loads(filesystem.decode_utf8(sys.stdin.buffer.read()))
        if action == "tool":
            result = tools.call_tool(plugin, arguments[0], payload["input"], payload["cwd"])
            print(json.dumps(result))
        elif (response := hooks.handle_event(plugin, arguments[0], payload)) is not None:
            print(json.dumps(response))
