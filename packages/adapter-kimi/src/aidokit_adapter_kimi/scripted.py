"""Run the real `kimi` against a scripted model that serves the Chat Completions API."""

import json
from collections.abc import Iterator

from aidokit_adapter_kimi import trust
from aidokit_adapter_kimi.registration import HookRegistration, apply_edits
from aidokit_core.scripted import (
    ChatCompletions,
    Launch,
    Move,
    Request,
    Stage,
    ToolCall,
    ToolNames,
    Turn,
    wait_for_result,
)

TOOL_NAMES = ToolNames(path_key="path")
_SUGGESTION_MARKER = "[SUGGESTION MODE:"


class ScriptedKimi(ChatCompletions):
    """Scripted-model driver for Kimi Code."""

    read_tool = ("Read", "path")

    def launch(self, stage: Stage) -> Launch:
        home = stage.home / ".kimi-code"
        if stage.scenario.trusted:
            apply_edits(HookRegistration(home).plan_enable(stage.project))
            trust_record_path = trust.get_record_path(home, stage.project)
            trust_record_path.parent.mkdir(exist_ok=True)
            trust_record_path.write_text(
                json.dumps({"root": str(stage.project), "trustedAt": 0}), "utf-8"
            )
        env = {
            "KIMI_MODEL_NAME": stage.scenario.model or "scripted",
            "KIMI_MODEL_API_KEY": "dummy",
            "KIMI_MODEL_BASE_URL": f"{stage.url}/v1",
            "KIMI_DISABLE_TELEMETRY": "1",
            "KIMI_CODE_NO_AUTO_UPDATE": "1",
            "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "1",
        }
        argv = ["kimi", "-p", stage.scenario.prompt, "--output-format", "stream-json"]
        return Launch([*argv, *stage.scenario.arguments], env)

    def read(self, request: Request) -> Turn | None:
        """Parse `request` as a turn, ignoring the prompt suggestion request after each turn."""
        turn = super().read(request)
        return None if turn and _SUGGESTION_MARKER in turn.news else turn

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        yield TOOL_NAMES.call(move, stage.project)
        # The CLI does not wait for PostToolUseFailure. A real model's latency lets it finish.
        wait_for_result(stage.project)


scripted = ScriptedKimi()
