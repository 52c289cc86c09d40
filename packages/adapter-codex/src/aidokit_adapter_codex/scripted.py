"""Run the real `codex exec` against a scripted model that serves the Responses API."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

import tomlkit

from aidokit_core.scripted import (
    Delegate,
    Launch,
    Move,
    Request,
    Response,
    Shell,
    Stage,
    Tool,
    ToolCall,
    Turn,
    patch_text,
    server_sent_events,
)

_API_KEY_VARIABLE = "SCRIPTED_API_KEY"
_COMMAND_TIMEOUT_MS = 30_000  # Codex's maximum wait before it backgrounds a command
_WAIT_TIMEOUT_MS = 120_000
_WAIT_CALL_PLACEHOLDER = ToolCall("wait_agent", {})
_TEXT_KEYS = ("text", "output", "content", "encrypted_content")


class ScriptedCodex:
    """Scripted-model driver for Codex."""

    def launch(self, stage: Stage) -> Launch:
        scenario, home = stage.scenario, stage.home / ".codex"
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(tomlkit.dumps(_build_settings(stage)), "utf-8")
        argv = ["codex", "exec", "--json", "--skip-git-repo-check"]
        if scenario.trusted:
            argv += ["--trust", "--dangerously-bypass-hook-trust"]
        env = {"CODEX_HOME": str(home), _API_KEY_VARIABLE: "dummy"}
        return Launch([*argv, *scenario.arguments, "-"], env, scenario.prompt)

    def read(self, request: Request) -> Turn | None:
        if not request.path.endswith("/responses") or not _get_offered_tools(request):
            return None
        initial_items = takewhile(_is_input_item, request.body["input"])
        return Turn(_extract_text(list(initial_items)), _extract_latest_input(request))

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        offered_tools = _get_offered_tools(request)
        if isinstance(move, Delegate):
            yield from _build_delegation_calls(move, offered_tools)
            return
        if isinstance(move, Shell):
            call = ToolCall(
                "exec_command", {"cmd": move.command, "yield_time_ms": _COMMAND_TIMEOUT_MS}
            )
        elif isinstance(move, Tool):
            namespace = f"mcp__{move.server.replace('-', '_')}." if move.server else ""
            call = ToolCall(namespace + move.name, move.input)
        else:
            call = ToolCall("apply_patch", patch_text(move, stage.project))
        # Most models can call their tools only from JavaScript, through `exec`.
        if call.name not in offered_tools and "exec" in offered_tools:
            function_name = call.name.replace(".", "__").replace("-", "_")
            script = f"text(await tools.{function_name}({json.dumps(call.input)}));"
            call = ToolCall("exec", f'// @exec: {{"yield_time_ms": {_WAIT_TIMEOUT_MS}}}\n{script}')
        yield call

    def reply(self, request: Request, answer: ToolCall | str) -> Response:
        unique_id = uuid.uuid4().hex
        if isinstance(answer, str):
            content = [{"type": "output_text", "text": answer}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            call = _build_wait_call(request) if answer is _WAIT_CALL_PLACEHOLDER else answer
            item = {"call_id": f"call_{unique_id}", **_build_call_item(call, request)}
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        return server_sent_events(
            [
                {"type": "response.created", "response": {"id": unique_id}},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": unique_id, "usage": usage}},
            ]
        )


def _build_settings(stage: Stage) -> dict[str, Any]:
    provider = {
        "name": "scripted",
        "base_url": f"{stage.url}/v1",
        "env_key": _API_KEY_VARIABLE,
        "wire_api": "responses",
        "request_max_retries": 0,
        "stream_max_retries": 0,
    }
    return {
        **({"model": stage.scenario.model} if stage.scenario.model else {}),
        "model_provider": "scripted",
        # Only the hooks may block a call. A scenario's `-s` takes precedence.
        "sandbox_mode": "danger-full-access",
        "approval_policy": "never",
        "features": {"plugins": False, "apps": False, "shell_snapshot": False},
        "analytics": {"enabled": False},
        "model_providers": {"scripted": provider},
    }


def _build_delegation_calls(
    move: Delegate, offered_tools: Mapping[str, object]
) -> Iterator[ToolCall]:
    """Yield the calls that spawn the subagent for `move` and wait for it."""
    task = {"agent_type": move.role, "message": move.prompt}
    if "spawn_agent" in offered_tools:
        task_name = f"task_{uuid.uuid4().hex[:8]}"
        yield ToolCall("spawn_agent", {**task, "task_name": task_name, "fork_turns": "none"})
    else:
        yield ToolCall("multi_agent_v1.spawn_agent", task)
    yield _WAIT_CALL_PLACEHOLDER


def _build_wait_call(request: Request) -> ToolCall:
    """Build the call that waits for the subagent spawned by the last call in `request`."""
    latest_input = _extract_latest_input(request)
    if agent_id_match := re.search(r'"agent_id": ?"([^"]+)"', latest_input):
        arguments = {"targets": [agent_id_match[1]], "timeout_ms": _WAIT_TIMEOUT_MS}
        return ToolCall("multi_agent_v1.wait_agent", arguments)
    if '"task_name"' in latest_input and "FINAL_ANSWER" not in latest_input:
        return ToolCall("wait_agent", {"timeout_ms": _WAIT_TIMEOUT_MS})
    return ToolCall("list_agent_models", {})  # no subagent is running, so make a no-op call


def _build_call_item(call: ToolCall, request: Request) -> dict[str, Any]:
    namespace, _, name = call.name.rpartition(".")
    item = {"name": name, "namespace": namespace or _get_offered_tools(request).get(name)}
    if isinstance(call.input, str):
        return {**item, "type": "custom_tool_call", "input": call.input}
    return {**item, "type": "function_call", "arguments": json.dumps(call.input)}


def _get_offered_tools(request: Request) -> dict[str, str | None]:
    """Return the namespace of each tool that `request` offers, by tool name."""
    groups = [request.body, *request.body.get("input", ())]
    return {
        tool.get("name") or tool["type"]: spec["name"] if "tools" in spec else None
        for group in groups
        for spec in group.get("tools") or ()
        for tool in spec.get("tools", [spec])
    }


def _is_input_item(item: Mapping[str, Any]) -> bool:
    """Return whether `item` is input to the model rather than its output."""
    return item.get("role") != "assistant" and not item.get("type", "").endswith("_call")


def _extract_latest_input(request: Request) -> str:
    """Return the text of the input items after the model's last output in `request`."""
    return _extract_text(list(takewhile(_is_input_item, reversed(request.body["input"])))[::-1])


def _extract_text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_extract_text, content)))
    if isinstance(content, dict):
        return _extract_text([content.get(key) or "" for key in _TEXT_KEYS if key in content])
    return str(content)


scripted = ScriptedCodex()
