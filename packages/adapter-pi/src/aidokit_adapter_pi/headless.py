"""Run `pi` on a prompt and parse its output stream. No command reports the quota."""

from pathlib import Path
from typing import Any

from aidokit_adapter_pi.health import health
from aidokit_core.headless import Account, HeadlessCli, Invocation, Job, Report, ask


class HeadlessPi(HeadlessCli):
    """Headless driver for Pi."""

    builder_warning = "Pi runs every tool call without asking. Only the watchdog's rules limit it."

    def account(self, root: Path) -> Account:
        """Infer the sign-in status from `pi --list-models`, which omits models without a key."""
        output = ask(["pi", "--list-models"], root)
        if output.startswith("No models available"):
            return Account(False)
        return Account(output.startswith("provider") or None)

    def invocation(self, job: Job) -> Invocation:
        tool_flags = ["--tools", "read,grep,find,ls", "--no-mcp"] if job.read_only else []
        return Invocation(["pi", "--mode", "json", *tool_flags])

    def read(self, row: dict[str, Any], report: Report) -> None:
        """Add the text or error and the token usage in `row` to `report`.

        The CLI exits 0 even when the model never answered, so errors are read from the stream.
        """
        if row["type"] != "message_end" or row["message"]["role"] != "assistant":
            return
        message = row["message"]
        if message["stopReason"] in ("error", "aborted"):
            report.fail(message.get("errorMessage", ""))
        else:
            report.record_response("".join(block.get("text", "") for block in message["content"]))
        usage = message["usage"]
        input_tokens = usage["input"] + usage["cacheRead"] + usage["cacheWrite"]
        report.count(input_tokens, usage["output"], usage["cost"]["total"])


headless = HeadlessPi(health)
