"""The HTTP server that responds to each model request with the next step of a scenario."""

import json
import threading
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from aidokit_core.scripted.protocol import Request, Response, ScriptedCli, Stage, ToolCall, Turn
from aidokit_core.scripted.scenario import Delegate, Meanwhile, RateLimit, Say, Step

_RATE_LIMIT_RESPONSE = Response(
    json.dumps(
        {"type": "error", "error": {"type": "rate_limit_error", "message": "Too many requests"}}
    ),
    status=429,
)


class _Conversation:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = iter(steps)
        self.current_step: Step | None = None
        self.pending_calls: Iterator[ToolCall] = iter(())


class ScriptedModelServer(ThreadingHTTPServer):
    """A mock model server for `cli` that responds with `steps`.

    `step_outputs` maps each completed step to the text that the CLI then sent to the model.
    """

    stage: Stage

    def __init__(self, cli: ScriptedCli, steps: Sequence[Step]) -> None:
        super().__init__(("127.0.0.1", 0), _ModelRequestHandler)
        self.step_outputs: dict[Step, str] = {}
        self.requests: list[Any] = []
        self.failure: Exception | None = None
        self._cli = cli
        self._main_conversation = _Conversation(steps)
        self._subagent_conversations: dict[str, _Conversation] = {}
        self._lock = threading.Lock()

    def build_response(self, request: Request) -> Response:
        """Return the response to `request`. On an exception, set `failure` and return HTTP 400."""
        with self._lock:
            try:
                turn = self._cli.read(request)
                if turn is not None:
                    self.requests.append(request.body)
                reply = "ok" if turn is None else self._get_next_reply(turn, request)
                return _RATE_LIMIT_RESPONSE if reply is None else self._cli.reply(request, reply)
            except Exception as error:  # re-raised in the caller's thread
                self.failure = self.failure or error
                return Response("{}", status=400)

    def _get_next_reply(self, turn: Turn, request: Request) -> ToolCall | str | None:
        """Advance the conversation of `turn`, and return its next reply, or None for HTTP 429."""
        # A subagent may inherit its parent's history, so match the most recent prompt first.
        matches = (
            c
            for prompt, c in reversed(self._subagent_conversations.items())
            if prompt in turn.opening
        )
        conversation = next(matches, self._main_conversation)
        if isinstance(conversation.current_step, RateLimit):
            return None
        if conversation.current_step is not None:
            self.step_outputs[conversation.current_step] = "\n".join(
                filter(None, [self.step_outputs.get(conversation.current_step), turn.news])
            )
        while (call := next(conversation.pending_calls, None)) is None:
            step = conversation.current_step = next(conversation.steps, None)
            if step is None or isinstance(step, Say):
                return step.text if step else "Done."
            if isinstance(step, RateLimit):
                return None
            if isinstance(step, Meanwhile):
                step.action()
                continue
            if isinstance(step, Delegate):
                self._subagent_conversations[step.prompt] = _Conversation(step.steps)
            conversation.pending_calls = iter(self._cli.calls(step, request, self.stage))
        return call


class _ModelRequestHandler(BaseHTTPRequestHandler):
    server: ScriptedModelServer

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.build_response(Request(self.path, headers, body))
        data = response.body.encode()
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(data)))
        if response.status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        pass
