"""Runs `claude -p`, and reads its stream."""

import json
from pathlib import Path
from typing import Any

from aidokit_adapter_claude_code.health import health
from aidokit_core.headless import Account, HeadlessCli, Invocation, Job, Report, ask

_INPUT_TOKEN_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class HeadlessClaude(HeadlessCli):
    def account(self, root: Path) -> Account:
        """No command tells the quota: `claude usage` would go to the model as a prompt."""
        status = json.loads(ask(["claude", "auth", "status", "--json"], root))
        return Account(status["loggedIn"])

    def invocation(self, job: Job) -> Invocation:
        argv = ["claude", "-p", "--output-format=stream-json", "--verbose"]
        if job.read_only:
            tools = ["--tools=Read,Grep,Glob", "--strict-mcp-config"]
            return Invocation([*argv, "--permission-mode=dontAsk", *tools])
        allowed = ",".join(["Bash", "PowerShell", *(f"mcp__{name}" for name in job.mcp_servers)])
        # In a worktree of its own, the work would be out of the run's sight.
        tools = [f"--allowedTools={allowed}", "--disallowedTools=EnterWorktree"]
        return Invocation([*argv, "--permission-mode=acceptEdits", *tools])

    def read(self, row: dict[str, Any], report: Report) -> None:
        if row["type"] == "result":
            if row["is_error"]:
                text = row.get("result") or " ".join(row.get("errors", ()))
                report.fail(text, row.get("api_error_status"))
            models = row["modelUsage"].values()  # totals so far, which unlike `usage` count roles
            report.input_tokens = sum(model[key] for model in models for key in _INPUT_TOKEN_KEYS)
            report.output_tokens = sum(model["outputTokens"] for model in models)
            report.cost_usd = row["total_cost_usd"]
        elif row["type"] == "assistant" and not row.get("parent_tool_use_id"):
            message = row["message"]
            if message.get("model") != "<synthetic>":  # the CLI's own words for an error
                report.say("".join(block.get("text", "") for block in message["content"]))


headless = HeadlessClaude(health)
