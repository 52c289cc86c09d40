"""Simulate the launcher's watchdog calls for `doctor` and `conformance`."""

import shlex
from typing import Any

from aidokit_adapter_aider.launcher import HOOK_ARGV, parse_reply
from aidokit_core.processes import Finished
from aidokit_core.scripted import Edit, Shell
from aidokit_core.scripted.probe import Answer, HookCall, Moment


class AiderProbe:
    """Probe that builds the launcher's payloads and parses the watchdog's replies."""

    def call(self, moment: Moment) -> HookCall | None:
        move, root = moment.move, moment.root
        event: dict[str, Any] = {"kind": moment.kind, "session": moment.session, "cwd": str(root)}
        if isinstance(move, Shell):
            event |= {"command": move.command, "exit_code": moment.exit_code}
        elif move:
            edit = [[move.old, move.new]] if isinstance(move, Edit) else move.content
            event["files"] = {str(root / move.path): edit}
        return HookCall(shlex.join(HOOK_ARGV), {**event, "text": moment.text})

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        reply = parse_reply(finished.stdout)
        return Answer(reply["action"], reply["reason"])


probe = AiderProbe()
