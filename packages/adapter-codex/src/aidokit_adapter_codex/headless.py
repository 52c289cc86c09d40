"""Run `codex exec`, parse its output stream, and query the app server for the account."""

import json
from pathlib import Path
from typing import Any

from aidokit_adapter_codex.health import health
from aidokit_core.headless import Account, HeadlessCli, Invocation, Job, Report, call

_ACCOUNT_REQUESTS = (
    {
        "id": 0,
        "method": "initialize",
        "params": {"clientInfo": {"name": "aidokit", "version": "1"}},
    },
    {"method": "initialized"},
    {"id": 1, "method": "account/read", "params": {}},
    {"id": 2, "method": "account/rateLimits/read"},
)


class HeadlessCodex(HeadlessCli):
    """Headless driver for Codex."""

    def account(self, root: Path) -> Account:
        """Return the sign-in status and remaining quota from `codex app-server`, run in `root`.

        `codex login status` is unsuitable: it fails with a provider that needs no sign-in.
        """
        requests = "".join(json.dumps(request) + "\n" for request in _ACCOUNT_REQUESTS)
        account, limits = call(["codex", "app-server"], root, requests, (1, 2))
        if not account["requiresOpenaiAuth"]:
            return Account(True)
        windows = [limits.get("rateLimits", {}).get(key) for key in ("primary", "secondary")]
        remaining_percent = min((100 - float(w["usedPercent"]) for w in windows if w), default=None)
        return Account(bool(account["account"]), remaining_percent)

    def invocation(self, job: Job) -> Invocation:
        # A command that the user's rules allow runs outside the sandbox, so disable the shell.
        read_only_flags = ["--sandbox", "read-only", "--disable", "shell_tool"]
        sandbox_flags = read_only_flags if job.read_only else ["--sandbox", "workspace-write"]
        return Invocation(["codex", "exec", "--json", *sandbox_flags, "-"])

    def read(self, row: dict[str, Any], report: Report) -> None:
        if row["type"] == "turn.failed":
            report.fail(row["error"]["message"])
        elif row["type"] == "turn.completed":
            report.count(row["usage"]["input_tokens"], row["usage"]["output_tokens"])
        elif row["type"].startswith("item.") and row["item"]["type"] != "error":  # only a warning
            is_answer = row["type"] == "item.completed" and row["item"]["type"] == "agent_message"
            report.record_response(row["item"]["text"] if is_answer else "")


headless = HeadlessCodex(health)
