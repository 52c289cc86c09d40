"""Run the real `pi` against a scripted model that serves the Chat Completions API."""

import json
from collections.abc import Iterator
from pathlib import Path

from aidokit_core.scripted import (
    ChatCompletions,
    Edit,
    Launch,
    Move,
    Request,
    Stage,
    ToolCall,
    ToolNames,
)

_TOOL_NAMES = ToolNames(
    shell="bash", write="write", delegate="aidokit_role", path_key="path", role_keys=("role",)
)


class ScriptedPi(ChatCompletions):
    """Scripted-model driver for Pi."""

    read_tool = ("read", "path")

    def launch(self, stage: Stage) -> Launch:
        model = stage.scenario.model or "scripted"
        provider = {
            "api": "openai-completions",
            "baseUrl": f"{stage.url}/v1",
            "apiKey": "dummy",
            "models": [{"id": model}],
        }
        files = {
            "models.json": {"providers": {"scripted": provider}},
            "settings.json": {"retry": {"enabled": False}},
            "trust.json": {str(stage.project): True} if stage.scenario.trusted else {},
        }
        pi_home = stage.home / ".pi/agent"
        pi_home.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (pi_home / name).write_text(json.dumps(content), "utf-8")
        argv = ["pi", "--print", "--model", f"scripted/{model}", *stage.scenario.arguments]
        return Launch(argv, {"PI_OFFLINE": "1"}, stage.scenario.prompt)

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        yield build_tool_call(move, stage.project)


def build_tool_call(move: Move, project: Path) -> ToolCall:
    """Build the Pi tool call for `move`, with paths under `project`."""
    if isinstance(move, Edit):
        edits = [{"oldText": move.old, "newText": move.new}]
        return ToolCall("edit", {"path": str(project / move.path), "edits": edits})
    call = _TOOL_NAMES.call(move, project)
    return ToolCall(call.name.replace("-", "_"), call.input)


scripted = ScriptedPi()
