"""Run the real `claude` against a scripted model that serves the Messages API."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

from aidokit_core.scripted import (
    Delegate,
    Edit,
    Launch,
    Move,
    Request,
    Response,
    Stage,
    Tool,
    ToolCall,
    ToolNames,
    Turn,
    Write,
    server_sent_events,
)

TOOL_NAMES = ToolNames(more={"Agent": {"run_in_background": False}})


class ScriptedClaude:
    """Scripted-model driver for Claude Code."""

    read_tool = ("Read", "file_path")

    def launch(self, stage: Stage) -> Launch:
        # Headless runs need no trust. Bypass mode is refused for root, so tools are allowlisted.
        servers = {
            step.server for step in _flatten_steps(stage.scenario.steps) if isinstance(step, Tool)
        }
        tools = ["Bash", "Edit", "Write", "Read", "Agent", "Skill"]
        tools += [f"mcp__{server}" for server in servers if server]
        argv = ["claude", "-p", "--output-format", "json", "--permission-mode", "acceptEdits"]
        env = {
            "ANTHROPIC_BASE_URL": stage.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }
        argv += ["--allowedTools", ",".join(tools), *stage.scenario.arguments]
        return Launch(argv, env, stage.scenario.prompt)

    def read(self, request: Request) -> Turn | None:
        is_turn = request.path.partition("?")[0].endswith("/messages") and request.body.get("tools")
        return Turn.of(request.body["messages"], "assistant", _extract_text) if is_turn else None

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        # The CLI refuses to change a file that the model has not read.
        if isinstance(move, Write | Edit) and (stage.project / move.path).is_file():
            yield ToolCall("Read", {"file_path": str(stage.project / move.path)})
        yield TOOL_NAMES.call(move, stage.project)

    def reply(self, request: Request, answer: ToolCall | str) -> Response:
        if "count_tokens" in request.path:
            return Response('{"input_tokens": 1}')
        unique_id = uuid.uuid4().hex
        block: dict[str, Any]
        if isinstance(answer, str):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}
        else:
            block = {
                "type": "tool_use",
                "id": f"toolu_{unique_id}",
                "name": answer.name,
                "input": {},
            }
            delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.input)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{unique_id}", "type": "message", "role": "assistant", "content": []}
        stop_reason = "end_turn" if isinstance(answer, str) else "tool_use"
        return server_sent_events(
            [
                {
                    "type": "message_start",
                    "message": {**message, "model": request.body.get("model"), "usage": usage},
                },
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
                {"type": "message_stop"},
            ]
        )


def _flatten_steps(steps: Any) -> Iterator[Any]:
    """Yield each of `steps`, followed by the nested steps of a `Delegate`."""
    for step in steps:
        yield step
        yield from _flatten_steps(step.steps if isinstance(step, Delegate) else ())


def _extract_text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_extract_text, content)))
    if isinstance(content, dict):
        return _extract_text(content.get("text") or content.get("content", ""))
    return str(content)


scripted = ScriptedClaude()
