"""Simulate an agent session by sending Claude Code payloads to the registered hook command."""

import contextlib
import io
import itertools
import json
import shutil
import sys
from dataclasses import dataclass
from unittest import mock

SHELL_PATH = shutil.which("sh")
_CALL_COUNTER = itertools.count()
_HOOK_ERROR_FRAGMENTS = ("internal error; writes are blocked", "not being recorded")


@dataclass
class HookResponse:
    """The parsed output of one hook invocation.

    `action` is allow, warn, ask, deny or block. `post_response` is the post-call hook's response.
    """

    action: str
    reason: str = ""
    notice: str = ""
    post_response: HookResponse | None = None
    output: str = ""

    @property
    def is_refused(self):
        return self.action in ("ask", "deny")


class Agent:
    def __init__(self, repo, session="one", role=None, cwd=None, env=None):
        self.repo, self.session, self.role = repo, session, role
        self.cwd = repo.root / (cwd or "")
        self.env = {"CLAUDE_PROJECT_DIR": str(repo.root), **(env or {})}
        hooks = json.loads(repo.read_file(".claude/settings.json"))["hooks"]
        self.hook_command = hooks["PreToolUse"][-1]["hooks"][0]["command"]

    def create_subagent(self, role):
        return type(self)(self.repo, self.session, role, self.cwd, self.env)

    def build_payload(self, event, **fields):
        role_fields = {"agent_type": self.role, "agent_id": "a1"} if self.role else {}
        common_fields = {"hook_event_name": event, "session_id": self.session, "cwd": str(self.cwd)}
        return json.dumps({**common_fields, **role_fields, **fields}, ensure_ascii=False).encode()

    def _run_hook(self, payload):
        argv = [SHELL_PATH, "-c", self.hook_command]
        return self.repo.run_process(argv, self.cwd, payload, self.env).check_exit_code().stdout

    def send_bytes(self, payload):
        stdout = self._run_hook(payload)
        assert stdout.isascii()
        response = json.loads(stdout or "{}")
        hook_output = response.get("hookSpecificOutput", {})
        context = hook_output.get("additionalContext")
        action = (
            hook_output.get("permissionDecision")
            or response.get("decision")
            or (context and "warn")
        )
        reason = hook_output.get("permissionDecisionReason") or response.get("reason") or context
        return HookResponse(action or "allow", reason or "", response.get("systemMessage", ""))

    def send_event(self, event, **fields):
        return self.send_bytes(self.build_payload(event, **fields))

    def begin_call(self, tool, **tool_input):
        """Send `PreToolUse` for `tool`, and return a function that sends its `PostToolUse`."""
        call = {
            "tool_name": tool,
            "tool_input": tool_input,
            "tool_use_id": f"call-{next(_CALL_COUNTER)}",
        }
        assert not self.send_event("PreToolUse", **call).is_refused
        return lambda: self.send_event("PostToolUse", **call, tool_response={})

    def run_script(self, script):
        """Run `script` from a file, so that command analysis cannot determine its effects."""
        self.repo.write_file("build/tool.sh", script)
        return self.run_command("sh build/tool.sh")

    def check_command(self, command, tool="Bash"):
        """Return the pre-call hook's response to `command`, without running the command."""
        return self.send_event("PreToolUse", tool_name=tool, tool_input={"command": command})

    def check_write(self, path, content="x"):
        tool_input = {"file_path": str(self.repo.root / path), "content": content}
        return self.send_event("PreToolUse", tool_name="Write", tool_input=tool_input)

    def _call_tool(self, tool, tool_input, execute_tool, is_approved):
        call = {
            "tool_name": tool,
            "tool_input": tool_input,
            "tool_use_id": f"call-{next(_CALL_COUNTER)}",
        }
        response = self.send_event("PreToolUse", **call)
        if not response.is_refused or (is_approved and response.action == "ask"):
            exit_code, response.output = execute_tool() or (0, "")
            if exit_code:
                error = f"Exit code {exit_code}\n{response.output}"
                response.post_response = self.send_event("PostToolUseFailure", **call, error=error)
            else:
                tool_response = {"stdout": response.output, "stderr": ""}
                response.post_response = self.send_event(
                    "PostToolUse", **call, tool_response=tool_response
                )
        return response

    def write_file(self, path, content="x = 1\n", approve=False):
        """Write `content` to `path` through the hooks. `approve` accepts a permission prompt."""
        tool_input = {"file_path": str(self.repo.root / path), "content": content}
        return self._call_tool(
            "Write", tool_input, lambda: self.repo.write_file(path, content), approve
        )

    def edit_file(self, path, old_text, new_text, approve=False):
        tool_input = {
            "file_path": str(self.repo.root / path),
            "old_string": old_text,
            "new_string": new_text,
        }
        content = self.repo.read_file(path).replace(old_text, new_text, 1)
        return self._call_tool(
            "Edit", tool_input, lambda: self.repo.write_file(path, content), approve
        )

    def run_command(self, command, approve=False):
        """Run `command` in a real shell if the pre-call hook allows it. It must be harmless."""

        def execute_command():
            result = self.repo.run_shell(command, self.cwd)
            return result.exit_code, result.output

        return self._call_tool("Bash", {"command": command}, execute_command, approve)

    def simulate_command(self, command, exit_code, output=""):
        """Send the hook events for `command` with `exit_code` and `output`, without running it."""
        return self._call_tool("Bash", {"command": command}, lambda: (exit_code, output), False)

    def finish_task(self):
        return self.run_command("python3 .aido/watchdog task finish")

    def send_prompt(self, prompt="Go on."):
        return self.send_event("UserPromptSubmit", prompt=prompt)

    def send_verb(self, name, arguments=""):
        self.send_prompt(f"/{name} {arguments}")
        return self.send_event("UserPromptExpansion", command_name=name, command_args=arguments)

    def end_turn(self, is_retry=False, message="Done."):
        event = "SubagentStop" if self.role else "Stop"
        return self.send_event(event, stop_hook_active=is_retry, last_assistant_message=message)


class InProcessAgent(Agent):
    """An `Agent` that calls the hook in this process, for tests that send hundreds of events."""

    expects_hook_errors = False

    def _run_hook(self, payload):
        from aidokit_adapter_claude_code import dialect
        from aidokit_watchdog.hook import entry

        stdout, stdin = io.StringIO(), io.TextIOWrapper(io.BytesIO(payload))
        with mock.patch.object(sys, "stdin", stdin), contextlib.redirect_stdout(stdout):
            entry.run_hook(self.env["CLAUDE_PROJECT_DIR"], "claude-code", dialect, [])
        if not self.expects_hook_errors:
            for fragment in _HOOK_ERROR_FRAGMENTS:
                assert fragment not in stdout.getvalue(), stdout.getvalue()
        return stdout.getvalue()
