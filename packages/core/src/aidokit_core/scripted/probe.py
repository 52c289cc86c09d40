"""Simulation of a CLI's hook calls, which runs a project's registered hook without the CLI."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from aidokit_core.adapter import HookSettings, read_config
from aidokit_core.contract import DecisionName
from aidokit_core.processes import Finished, run_group
from aidokit_core.scripted.protocol import ToolCall, ToolNames
from aidokit_core.scripted.scenario import Edit, Shell, Write
from aidokit_core.scripted.shells import POWERSHELLS, build_shell_argv

__all__ = ["POWERSHELLS", "Answer", "ClaudeStyleProbe", "HookCall", "HookProbe", "Moment"]


@dataclass(frozen=True)
class Moment:
    """A CLI-independent hook event. Paths in `move` are relative to `root`."""

    kind: Literal["session_start", "prompt", "before", "after", "role_start", "role_stop", "stop"]
    root: Path
    scratch: Path
    """A directory outside the project, for a transcript that the payload references."""
    move: Write | Edit | Shell | None = None
    session: str = "session-1"
    call_id: str = "call-1"
    role: str | None = None
    exit_code: int = 0
    text: str = ""
    """A command's output, a prompt, or an agent's last message."""


@dataclass(frozen=True)
class HookCall:
    """One hook invocation: its shell command, standard input and added environment variables."""

    command: str
    """The shell command that the CLI would run."""
    payload: Any
    env: Mapping[str, str] = field(default_factory=dict)
    posix_shells: Sequence[str] = ("/bin/sh",)
    """The shells that the CLI tries on Linux and macOS, in order."""
    windows_shells: Sequence[str] = ("git-bash", *POWERSHELLS)
    """The shells that it tries on Windows: `git-bash`, `pwsh`, `powershell` or `cmd`."""
    windows_command: str | None = None
    """The command for Windows, if the CLI has a separate field for it."""


@dataclass(frozen=True)
class Answer:
    """The decision that the CLI derives from the hook's output."""

    action: DecisionName
    reason: str = ""
    """The message that the model would receive."""


class HookProbe(Protocol):
    """An adapter's `probe` extension, which `doctor` and the conformance harness use."""

    def call(self, moment: Moment) -> HookCall | None:
        """Return the hook invocation for `moment`, or None if no hook is registered for it."""

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        """Parse the output of `finished` as the real CLI would. Ignored output means `allow`."""


class ClaudeStyleProbe:
    """A `HookProbe` that simulates Claude Code. Subclass it for a CLI that differs."""

    tools = ToolNames()
    posix_shells = HookCall.posix_shells
    windows_shells = HookCall.windows_shells

    def __init__(self, hooks: HookSettings) -> None:
        self.hooks = hooks

    def call(self, moment: Moment) -> HookCall | None:
        payload = self.payload(moment)
        if not self.is_registered(
            moment.root, payload["hook_event_name"], payload.get("tool_name", "")
        ):
            return None
        env = {"CLAUDE_PROJECT_DIR": str(moment.root)}
        return HookCall(self.hooks.command, payload, env, self.posix_shells, self.windows_shells)

    def is_registered(self, root: Path, event: str, tool: str) -> bool:
        """Return whether the settings in `root` register the hook for `event` and `tool`."""
        return self.hooks.is_registered(read_config(root / self.hooks.path), event, tool)

    def payload(self, moment: Moment) -> dict[str, Any]:
        """Return the JSON payload that the CLI would send to the hook for `moment`."""
        payload = {
            "hook_event_name": self.hooks.table.get_event_name(moment.kind),
            "session_id": moment.session,
            "cwd": str(moment.root),
            **({"agent_type": moment.role, "agent_id": "agent-1"} if moment.role else {}),
        }
        if moment.move is None:
            key = "prompt" if moment.kind == "prompt" else "last_assistant_message"
            return {**payload, key: moment.text}
        call = self.tool_call(moment.move, moment.root)
        tool_fields = {
            "tool_name": call.name,
            "tool_input": call.input,
            "tool_use_id": moment.call_id,
        }
        return {**payload, **tool_fields, **(self.result(moment) if moment.kind == "after" else {})}

    def tool_call(self, move: Write | Edit | Shell, root: Path) -> ToolCall:
        """Convert `move` to the CLI's native tool call, with paths resolved against `root`."""
        return self.tools.call(move, root)

    def result(self, moment: Moment) -> dict[str, Any]:
        """Return the payload fields that report the result of the tool call in `moment`."""
        if moment.exit_code:
            error = f"Exit code {moment.exit_code}\n{moment.text}"
            return {"hook_event_name": "PostToolUseFailure", "error": error}
        return {"tool_response": {"stdout": moment.text, "stderr": "", "interrupted": False}}

    def answer(self, moment: Moment, finished: Finished) -> Answer:
        if finished.exit_status == 2:
            return Answer("block", finished.stderr)
        response = json.loads(finished.stdout) if finished.stdout.startswith("{") else {}
        hook_output = response.get("hookSpecificOutput", {})
        if hook_output.get("hookEventName") != self.payload(moment)["hook_event_name"]:
            hook_output = {}
        if hook_output.get("permissionDecision") == "deny":
            return Answer("block", hook_output["permissionDecisionReason"])
        if hook_output.get("permissionDecision") == "ask":
            return Answer("require_approval", hook_output["permissionDecisionReason"])
        if response.get("decision") == "block":
            return Answer("block", response["reason"])
        context = hook_output.get("additionalContext")
        return Answer("warn", context) if context else Answer("allow")


def run_hook(
    probe: HookProbe, event: Moment, env: Mapping[str, str], platform: str = sys.platform
) -> Answer | None:
    """Run the hook for `event` in the CLI's shell on `platform`, and return its decision.

    Return None if no hook is registered.
    """
    call = probe.call(event)
    if call is None:
        return None
    if platform == "win32":
        shells, command = call.windows_shells, call.windows_command or call.command
    else:
        shells, command = call.posix_shells, call.command
    argv = build_shell_argv(shells, command, env.get("PATH"))
    environment = {**env, "PWD": str(event.root), **call.env}
    payload = json.dumps(call.payload, separators=(",", ":"))
    return probe.answer(event, run_group(argv, event.root, environment, stdin=payload, seconds=60))
