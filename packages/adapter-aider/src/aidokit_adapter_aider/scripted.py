"""Run the real Aider against a scripted model, through the launcher, in the `diff` edit format."""

import json
from collections.abc import Iterator

from aidokit_adapter_aider import launcher
from aidokit_core import scripted as core
from aidokit_core.scripted import Edit, Request, Shell, ToolCall, Write

_SCRIPTED_REPLY_PREFIX = "(scripted)\n"  # Aider also inserts assistant messages
# Continues the turn. A user message after each step would reset the loop counters.
_STEP_MARKER = "One scripted step:"
_CLI_OPTIONS = """--model openai/scripted --edit-format diff --map-tokens 0 --no-stream --no-pretty
--no-fancy-input --no-auto-lint --no-gitignore --no-detect-urls --no-analytics --no-check-update
--no-show-release-notes --no-show-model-warnings --max-chat-history-tokens 1000000"""


class ScriptedAider(core.ChatCompletions):
    """Scripted-model driver for Aider."""

    def launch(self, stage: core.Stage) -> core.Launch:
        """Build the command and environment that run Aider on `stage`.

        With stdin closed, Aider takes the default answer, yes, at every confirmation prompt.
        """
        # Without model metadata, Aider downloads a price list.
        model_metadata = {"openai/scripted": {"litellm_provider": "openai"}}
        (stage.home / ".aider.model.metadata.json").write_text(json.dumps(model_metadata), "utf-8")
        env = {"OPENAI_API_BASE": f"{stage.url}/v1", "OPENAI_API_KEY": "dummy"}
        env |= {f"AIDER_{n}_HISTORY_FILE": str(stage.home / n) for n in ("CHAT", "INPUT")}
        env |= {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            launcher.CONTINUE_MARKER_VARIABLE: _STEP_MARKER,
        }
        python = launcher.find_aider_python(stage.env["PATH"]) or "Aider's Python"
        is_guarded = stage.scenario.trusted and (stage.project / ".aido").exists()
        argv = [python, launcher.__file__] if is_guarded else ["aider"]
        argv += [*_CLI_OPTIONS.split(), f"--message={stage.scenario.prompt}"]
        return core.Launch([*argv, *stage.scenario.arguments], env)

    def read(self, request: Request) -> core.Turn | None:
        history, last_reply, new_input = _partition_at_last_reply(request)
        is_step_request = "SEARCH/REPLACE" in history and not _is_reply_discarded(
            last_reply, new_input
        )
        return core.Turn(history, new_input) if is_step_request else None

    def calls(self, move: core.Move, request: Request, stage: core.Stage) -> Iterator[ToolCall]:
        if isinstance(move, Shell) and "\n" not in move.command.strip():
            yield ToolCall("shell", f"```bash\n{move.command}\n```")
        elif isinstance(move, Edit):
            yield _build_search_replace_call(move.path, move.old, move.new)
        elif isinstance(move, Write):
            file = stage.project / move.path
            yield _build_search_replace_call(
                move.path, file.read_text("utf-8") if file.exists() else "", move.content
            )
        else:
            raise ValueError(f"Aider supports only edits and single-line commands, not {move}")

    def reply(self, request: Request, answer: ToolCall | str) -> core.Response:
        _, last_reply, new_input = _partition_at_last_reply(request)
        text = answer if isinstance(answer, str) else f"{_STEP_MARKER}\n\n{answer.input}\n"
        return super().reply(
            request,
            last_reply
            if _is_reply_discarded(last_reply, new_input)
            else _SCRIPTED_REPLY_PREFIX + text,
        )


def _partition_at_last_reply(request: Request) -> tuple[str, str, str]:
    """Return the text of `request` before the last scripted reply, that reply, and the rest."""
    texts = [message["content"] for message in request.body["messages"]]
    reply_index = max(
        (index for index, text in enumerate(texts) if text.startswith(_SCRIPTED_REPLY_PREFIX)),
        default=len(texts),
    )
    return (
        "\n".join(texts[:reply_index]),
        "".join(texts[reply_index : reply_index + 1]),
        "\n".join(texts[reply_index + 1 :]),
    )


def _is_reply_discarded(reply: str, new_input: str) -> bool:
    """Return whether `new_input` shows that Aider discarded `reply`.

    Aider discards a reply that names a file outside the chat, adds the file, and asks again.
    """
    return bool(reply) and new_input.startswith("I added these files to the chat")


def _build_search_replace_call(path: str, old_text: str, new_text: str) -> ToolCall:
    old_text, new_text = (text and text.removesuffix("\n") + "\n" for text in (old_text, new_text))
    return ToolCall(
        "edit", f"{path}\n```\n<<<<<<< SEARCH\n{old_text}=======\n{new_text}>>>>>>> REPLACE\n```"
    )


scripted = ScriptedAider()
