"""A scripted model on loopback, which makes a real agent CLI attempt what a scenario says."""

from aidokit_core.scripted.chat import ChatCompletions, offered_tools
from aidokit_core.scripted.pacing import wait_for_result
from aidokit_core.scripted.protocol import (
    Launch,
    Move,
    Request,
    Response,
    ScriptedCli,
    Stage,
    ToolCall,
    Turn,
    patch_text,
    server_sent_events,
)
from aidokit_core.scripted.scenario import (
    Delegate,
    Delete,
    Edit,
    Meanwhile,
    RateLimit,
    Say,
    Scenario,
    Shell,
    Step,
    Tool,
    Write,
)
from aidokit_core.scripted.session import Run, model_for, play

__all__ = [
    "ChatCompletions",
    "Delegate",
    "Delete",
    "Edit",
    "Launch",
    "Meanwhile",
    "Move",
    "RateLimit",
    "Request",
    "Response",
    "Run",
    "Say",
    "Scenario",
    "ScriptedCli",
    "Shell",
    "Stage",
    "Step",
    "Tool",
    "ToolCall",
    "Turn",
    "Write",
    "model_for",
    "offered_tools",
    "patch_text",
    "play",
    "server_sent_events",
    "wait_for_result",
]
