"""Run `copilot` on a prompt, parse its output stream, and query its server for the account."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from aidokit_adapter_copilot.health import health
from aidokit_core.contract import DoctorCheck, ProjectContext
from aidokit_core.headless import Account, HeadlessCli, Invocation, Job, Report, call


class HeadlessCopilot(HeadlessCli):
    """Headless driver for GitHub Copilot CLI."""

    def hook_checks(self, ctx: ProjectContext) -> Iterable[DoctorCheck]:
        # Ignore the `disabledHooks` warning, because that key may list only the user's hooks.
        checks = health(ctx)
        return [c for c in checks if c.severity == "fail" or c.id == "copilot.trust"]

    def account(self, root: Path) -> Account:
        if os.environ.get("COPILOT_PROVIDER_BASE_URL"):
            return Account()  # a custom provider needs no GitHub account
        requests = _format_rpc_request(1, "auth.getStatus") + _format_rpc_request(
            2, "account.getQuota"
        )
        argv = ["copilot", "--headless", "--stdio", "--no-auto-update"]
        status, quota = call(argv, root, requests, (1, 2))
        premium_quota = quota.get("quotaSnapshots", {}).get("premium_interactions")
        is_metered = premium_quota and not premium_quota.get("isUnlimitedEntitlement")
        remaining_percent = float(premium_quota["remainingPercentage"]) if is_metered else None
        return Account(status["isAuthenticated"], remaining_percent)

    def invocation(self, job: Job) -> Invocation:
        argv = ["copilot", "--output-format=json", "--no-ask-user"]
        if job.read_only:
            return Invocation([*argv, "--deny-tool=write", "--deny-tool=shell"])
        tools = ("write", "shell", *job.mcp_servers)
        return Invocation([*argv, *(f"--allow-tool={tool}" for tool in tools)])

    def read(self, row: dict[str, Any], report: Report) -> None:
        data = row["data"]
        if row.get("agentId"):
            return  # a subagent's event
        if row["type"] == "assistant.message":
            report.record_response(data["content"])
        elif row["type"] == "session.error":
            report.fail(f"{data['errorType']}: {data['message']}", data.get("statusCode"))


def _format_rpc_request(request_id: int, method: str) -> str:
    body = json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": {}})
    return f"Content-Length: {len(body)}\r\n\r\n{body}"


headless = HeadlessCopilot()
