"""Run the real `grok` against a scripted model that serves the Chat Completions API."""

import json
from collections.abc import Iterator

from aidokit_core.adapter import in_main_checkout
from aidokit_core.scripted import (
    ChatCompletions,
    Launch,
    Move,
    Request,
    Stage,
    Tool,
    ToolCall,
    ToolNames,
    Turn,
    offered_tools,
)

_CONFIG_TEMPLATE = """\
cli.auto_update = false
features = {{telemetry = false, remote_fetch = false}}
models = {{default = "scripted", max_retries = 1}}
model.scripted = {{model = "scripted", base_url = "{url}/v1", api_key = "dummy"}}
"""

TOOL_NAMES = ToolNames(
    shell="run_terminal_command",
    write="write",
    edit="search_replace",
    delegate="spawn_subagent",
    mcp="{server}__{tool}",
    more={"run_terminal_command": {"description": "Run"}, "spawn_subagent": {"background": False}},
)


class ScriptedGrok(ChatCompletions):
    """Scripted-model driver for Grok Build."""

    read_tool = ("read_file", "target_file")

    def launch(self, stage: Stage) -> Launch:
        home, scenario = stage.home / ".grok", stage.scenario
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(_CONFIG_TEMPLATE.format(url=stage.url), "utf-8")
        if scenario.trusted:
            quoted_path = json.dumps(str(in_main_checkout(stage.project)), ensure_ascii=False)
            trust_record = f"[folders.{quoted_path}]\ntrusted = true\n"
            (home / "trusted_folders.toml").write_text(trust_record, "utf-8")
        argv = ["grok", f"--single={scenario.prompt}", "--output-format=streaming-json"]
        return Launch([*argv, "--always-approve", *scenario.arguments])

    def read(self, request: Request) -> Turn | None:
        # The request for a title offers one tool, and the one for a turn's summary offers all.
        last_message = json.dumps(request.body.get("messages", [])[-1:])
        is_auxiliary = (
            len(offered_tools(request)) < 2 or "ultra-short dashboard line" in last_message
        )
        return None if is_auxiliary else super().read(request)

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        call = TOOL_NAMES.call(move, stage.project)
        if isinstance(move, Tool) and move.server:
            call = ToolCall("use_tool", {"tool_name": call.name, "tool_input": call.input})
        yield call


scripted = ScriptedGrok()
