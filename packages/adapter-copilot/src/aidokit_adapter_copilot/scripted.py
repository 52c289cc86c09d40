"""Run the real `copilot` offline, with a scripted model as its custom provider."""

import atexit
import json
import tempfile
from collections.abc import Iterator
from functools import cache

from aidokit_core.scripted import (
    ChatCompletions,
    Delegate,
    Edit,
    Launch,
    Move,
    Request,
    Shell,
    Stage,
    Tool,
    ToolCall,
    Write,
    offered_tools,
    patch_text,
)

EDIT_MODEL = "claude-sonnet-4.5"
"""A model to which the CLI offers the `create` and `edit` tools."""
PATCH_MODEL = "gpt-5.4"
"""A model to which the CLI offers the `apply_patch` tool."""


class ScriptedCopilot(ChatCompletions):
    """Scripted-model driver for GitHub Copilot CLI."""

    read_tool = ("view", "path")
    deleting_model = PATCH_MODEL

    def launch(self, stage: Stage) -> Launch:
        scenario = stage.scenario
        config_path = stage.home / ".copilot/config.json"
        config_path.parent.mkdir(parents=True, exist_ok=True)
        trusted_directories = [str(stage.project)] if scenario.trusted else []
        config_path.write_text(json.dumps({"trustedFolders": trusted_directories}), "utf-8")
        env = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PKG_CACHE_HOME": _get_package_cache_directory(),
            "COPILOT_PROVIDER_BASE_URL": f"{stage.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": scenario.model or EDIT_MODEL,
        }
        argv = ["copilot", f"--prompt={scenario.prompt}", "--allow-all", *scenario.arguments]
        return Launch(argv, env)

    def calls(self, move: Move, request: Request, stage: Stage) -> Iterator[ToolCall]:
        if isinstance(move, Shell):
            shell = "powershell" if "powershell" in offered_tools(request) else "bash"
            yield ToolCall(shell, {"command": move.command, "description": "Run a command"})
        elif isinstance(move, Tool):
            yield ToolCall(f"{move.server}-{move.name}" if move.server else move.name, move.input)
        elif isinstance(move, Delegate):
            role_fields = dict.fromkeys(("agent_type", "name", "description"), move.role)
            yield ToolCall("task", {**role_fields, "prompt": move.prompt, "mode": "sync"})
        elif "apply_patch" in offered_tools(request):
            yield ToolCall("apply_patch", patch_text(move, stage.project))
        else:
            yield _build_edit_call(move, stage)


@cache
def _get_package_cache_directory() -> str:
    """Return a temporary package cache directory that all runs in this process share.

    Otherwise the CLI unpacks itself into each new home, which takes half the time of a short run.
    """
    directory = tempfile.TemporaryDirectory(prefix="aidokit-copilot-", ignore_cleanup_errors=True)
    atexit.register(directory.cleanup)
    return directory.name


def _build_edit_call(move: Write | Edit, stage: Stage) -> ToolCall:
    path = stage.project / move.path
    if isinstance(move, Edit):
        return ToolCall("edit", {"path": str(path), "old_str": move.old, "new_str": move.new})
    if path.is_file():  # `create` does not overwrite
        old_text = path.read_text("utf-8")
        return ToolCall("edit", {"path": str(path), "old_str": old_text, "new_str": move.content})
    if path.resolve().is_relative_to(stage.project):  # `create` does not create directories
        path.parent.mkdir(parents=True, exist_ok=True)
    return ToolCall("create", {"path": str(path), "file_text": move.content})


scripted = ScriptedCopilot()
