"""Run the real `opencode` against a scripted model that serves the Chat Completions API."""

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
    Write,
    offered_tools,
    patch_text,
)

_TOOL_NAMES = ToolNames(
    shell="bash",
    write="write",
    edit="edit",
    delegate="task",
    mcp="{server}_{tool}",
    path_key="filePath",
    old_key="oldString",
    new_key="newString",
)


class ScriptedOpenCode(ChatCompletions):
    """Scripted-model driver for OpenCode."""

    read_tool = ("read", "filePath")
    deleting_model = "gpt-5"  # this model is offered `apply_patch` instead of `write` and `edit`

    def launch(self, stage: Stage) -> Launch:
        model = stage.scenario.model or "scripted"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{stage.url}/v1", "apiKey": "dummy"},
            "models": {model: {"limit": {"context": 1_000_000, "output": 10_000}}},
        }
        settings = {"provider": {"scripted": provider}, "enabled_providers": ["scripted"]}
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",  # otherwise startup waits for the plugin's type package
        }
        argv = ["opencode", "run", "--auto", "--title", "scripted", "--model", f"scripted/{model}"]
        prompt = stage.scenario.prompt
        if prompt.startswith("/"):  # `run` would pass it on as plain text
            command, _, prompt = prompt[1:].partition(" ")
            argv += ["--command", command]
        return Launch([*argv, *stage.scenario.arguments], env, prompt)

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        yield build_tool_call(move, stage.project, "apply_patch" in offered_tools(request))


def build_tool_call(move: Move, project: Path, has_patch_tool: bool) -> ToolCall:
    """Build the tool call for `move`, using `apply_patch` for a file change if `has_patch_tool`."""
    if has_patch_tool and isinstance(move, Write | Edit):
        return ToolCall("apply_patch", {"patchText": patch_text(move, project)})
    return _TOOL_NAMES.call(move, project)


scripted = ScriptedOpenCode()
