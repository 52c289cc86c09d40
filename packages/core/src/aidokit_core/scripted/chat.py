"""The Chat Completions wire format, for every CLI that uses it."""

import json
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from aidokit_core.scripted.protocol import Request, Response, ToolCall, Turn, server_sent_events


class ChatCompletions:
    """Implements `read` and `reply` of `ScriptedCli`. The base URL is `{stage.url}/v1`."""

    def read(self, request: Request) -> Turn | None:
        """Parse `request` into a turn, or return None if it offers no tools."""
        if not offered_tools(request):
            return None
        return Turn.of(request.body["messages"], "assistant", _join_message_text)

    def reply(self, request: Request, answer: ToolCall | str) -> Response:
        """Encode `answer` as a completion. A call with string input becomes a `custom` call."""
        message: dict[str, Any] = {"role": "assistant", "content": answer}
        if isinstance(answer, ToolCall):
            message |= {"content": None, "tool_calls": [_serialize_tool_call(answer)]}
        choice = {"index": 0, "finish_reason": "stop" if isinstance(answer, str) else "tool_calls"}
        completion = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": 0,
            "model": request.body.get("model"),
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
        if not request.body.get("stream"):
            body = {"object": "chat.completion", "choices": [{**choice, "message": message}]}
            return Response(json.dumps(completion | body))
        chunk = {"object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
        stream = server_sent_events([completion | chunk])
        return Response(stream.body + "data: [DONE]\n\n", stream.content_type)


def offered_tools(request: Request) -> list[str]:
    """Return the names of the tools that the model may call in response to `request`."""
    return [tool[tool.get("type", "function")]["name"] for tool in request.body.get("tools") or ()]


def _serialize_tool_call(call: ToolCall) -> dict[str, Any]:
    common_fields = {"index": 0, "id": f"call_{uuid.uuid4().hex}"}
    if isinstance(call.input, str):
        return {
            **common_fields,
            "type": "custom",
            "custom": {"name": call.name, "input": call.input},
        }
    function = {"name": call.name, "arguments": json.dumps(dict(call.input))}
    return {**common_fields, "type": "function", "function": function}


def _join_message_text(messages: Iterable[Mapping[str, Any]]) -> str:
    texts: list[str] = []
    for message in messages:
        content = message.get("content") or ""
        texts += [content] if isinstance(content, str) else [p.get("text", "") for p in content]
    return "\n".join(filter(None, texts))
