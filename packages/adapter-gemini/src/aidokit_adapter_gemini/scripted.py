"""Run the real `gemini` against a scripted model that serves the Gemini API."""

import json
from collections.abc import Iterator
from typing import Any

from aidokit_adapter_gemini import trust
from aidokit_adapter_gemini.adapter import SETTINGS_PATH
from aidokit_core.scripted import (
    Launch,
    Move,
    Request,
    Response,
    Stage,
    ToolCall,
    ToolNames,
    Turn,
    server_sent_events,
)

_DEFAULT_MODEL = "gemini-2.5-pro"  # without a model, the CLI first sends a routing request
_USER_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    # The CLI's loop detection would end a scenario before the watchdog's triggers.
    "model": {"disableLoopDetection": True},
}

TOOL_NAMES = ToolNames(
    shell="run_shell_command",
    write="write_file",
    edit="replace",
    delegate="invoke_agent",
    mcp="mcp_{server}_{tool}",
    role_keys=("agent_name",),
    more={"replace": {"instruction": "Edit it."}},
)


class ScriptedGemini:
    """Scripted-model driver for Gemini CLI."""

    read_tool = ("read_file", "file_path")

    def launch(self, stage: Stage) -> Launch:
        scenario, project = stage.scenario, str(stage.project)
        files: dict[str, object] = {SETTINGS_PATH: _USER_SETTINGS}
        if scenario.trusted:
            files[trust.TRUSTED_DIRECTORIES_PATH] = {project: "TRUST_FOLDER"}
            files[trust.ACKNOWLEDGED_AGENTS_PATH] = {
                project: trust.compute_role_hashes(stage.project)
            }
        for path, data in files.items():
            (stage.home / path).parent.mkdir(parents=True, exist_ok=True)
            (stage.home / path).write_text(json.dumps(data), "utf-8")
        argv = ["gemini", "--model", scenario.model or _DEFAULT_MODEL, "--approval-mode", "yolo"]
        argv += [] if scenario.trusted else ["--skip-trust"]
        env = {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": stage.url,
            "GEMINI_CLI_NO_RELAUNCH": "true",  # otherwise it restarts itself with a larger heap
        }
        return Launch([*argv, *scenario.arguments, f"--prompt={scenario.prompt}"], env)

    def read(self, request: Request) -> Turn | None:
        return (
            Turn.of(request.body["contents"], "model", _extract_text)
            if _get_offered_tools(request)
            else None
        )

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        yield TOOL_NAMES.call(move, stage.project)

    def reply(self, request: Request, answer: ToolCall | str) -> Response:
        if ":countTokens" in request.path:
            return Response('{"totalTokens": 1}')
        if isinstance(answer, str) and "complete_task" in _get_offered_tools(request):
            answer = ToolCall("complete_task", {"result": answer})  # required to end a subagent
        part: dict[str, Any]
        if isinstance(answer, str):
            # The CLI's auxiliary requests expect JSON, and are retried otherwise.
            part = {"text": answer if _get_offered_tools(request) else "{}"}
        else:
            part = {"functionCall": {"name": answer.name, "args": answer.input}}
        body = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2},
        }
        is_stream = ":streamGenerateContent" in request.path
        return server_sent_events([body]) if is_stream else Response(json.dumps(body))


def _get_offered_tools(request: Request) -> list[str]:
    groups = request.body.get("tools") or ()
    return [tool["name"] for group in groups for tool in group.get("functionDeclarations", ())]


def _extract_text(turns: list[dict[str, Any]]) -> str:
    texts: list[str] = []
    for part in (part for turn in turns for part in turn["parts"]):
        result = part.get("functionResponse", {}).get("response", {})
        texts += [part.get("text", ""), *map(str, result.values())]
    return "\n".join(filter(None, texts))


scripted = ScriptedGemini()
