"""Run `opencode run` and parse its output stream.

No command reports the sign-in status or the quota.
"""

from typing import Any

from aidokit_adapter_opencode.health import health
from aidokit_core.headless import HeadlessCli, Invocation, Job, Report


class HeadlessOpenCode(HeadlessCli):
    """Headless driver for OpenCode."""

    def invocation(self, job: Job) -> Invocation:
        """Build the `opencode run` command for `job`.

        It omits `--auto`, so calls that the user's settings mark as "ask" are denied.
        """
        argv = ["opencode", "run", "--format=json", "--title=aidokit run"]
        if job.read_only:  # aidokit's plugin defines this agent and blocks calls that may write
            return Invocation([*argv, "--agent=aidokit-reviewer"], {"AIDOKIT_READ_ONLY": "1"})
        return Invocation(argv)

    def read(self, row: dict[str, Any], report: Report) -> None:
        if row["type"] in ("text", "tool_use"):
            report.record_response(row["part"].get("text", ""))
        elif row["type"] == "step_finish":
            usage = row["part"]["tokens"]
            input_tokens = usage["input"] + usage["cache"]["read"] + usage["cache"]["write"]
            report.count(input_tokens, usage["output"] + usage["reasoning"], row["part"]["cost"])
        elif row["type"] == "error":
            data = row["error"].get("data", {})
            report.fail(data.get("message") or row["error"]["name"], data.get("statusCode"))


headless = HeadlessOpenCode(health)
