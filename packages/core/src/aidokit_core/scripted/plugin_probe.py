"""The probe of an adapter whose hook is a `plugin_file`. It needs no JavaScript runtime."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from aidokit_core.adapter import hook_command
from aidokit_core.adapter.typescript_hook import is_plugin_installed
from aidokit_core.contract import EmittedFile
from aidokit_core.processes import Finished
from aidokit_core.scripted.probe import Answer, HookCall, Moment
from aidokit_core.scripted.protocol import ToolCall
from aidokit_core.scripted.scenario import Edit, Shell, Write

__all__ = ["PluginProbe"]


@dataclass(frozen=True)
class PluginProbe:
    """Checks that the plugin is installed, then calls the watchdog as the plugin would."""

    adapter: str
    plugin: EmittedFile
    tool_call: Callable[[Write | Edit | Shell, Path], ToolCall]
    """Converts an action and the project root to the CLI's native tool call."""
    is_disabled: Callable[[Path], bool] = lambda root: False
    """Returns whether the settings of the project at a given root disable the plugin."""

    def call(self, moment: Moment) -> HookCall | None:
        """Return the hook invocation for `moment`, or None if the plugin is missing or disabled."""
        if not is_plugin_installed(moment.root, self.plugin) or self.is_disabled(moment.root):
            return None
        payload: dict[str, object] = {
            "event": moment.kind,
            "cwd": str(moment.root),
            "session": moment.session,
            "role": moment.role,
            "text": moment.text,
        }
        if moment.move is not None:
            call = self.tool_call(moment.move, moment.root)
            payload |= {"tool": call.name, "input": call.input, "call": moment.call_id}
            if moment.kind == "after":
                payload["exit"] = moment.exit_code
        elif moment.kind == "prompt":
            payload["byPerson"] = True
        pass_action = "allow" if moment.kind.endswith("stop") else "warn"
        command = hook_command(
            self.adapter,
            writes=("event before",),
            notice={"action": pass_action, "reason": "$m"},
            refusal={"action": "block" if moment.kind == "before" else pass_action, "reason": "$m"},
        )
        return HookCall(command, payload)

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        """Parse the decision from the output of the `finished` hook process."""
        response = json.loads(finished.stdout) if finished.stdout.startswith("{") else {}
        return Answer(response.get("action", "allow"), response.get("reason", ""))
