"""Run `gemini` on a prompt and parse its output stream.

No command reports the sign-in status or the quota.
"""

from pathlib import Path
from typing import Any

from aidokit_adapter_gemini.health import health
from aidokit_core.adapter import home_folder
from aidokit_core.headless import HeadlessCli, Invocation, Job, Report

_POLICY_DIRECTORY = Path(__file__).with_name("policies")


class HeadlessGemini(HeadlessCli):
    """Headless driver for Gemini CLI."""

    def invocation(self, job: Job) -> Invocation:
        argv = ["gemini", "--output-format=stream-json"]
        policy = _POLICY_DIRECTORY / ("reviewer.toml" if job.read_only else "builder.toml")
        argv.append(f"--admin-policy={policy}")  # overrides the user's settings and policies
        if job.read_only:
            # The CLI ignores that flag on a machine with system policies. `--policy` replaces
            # the user's policies, so they are passed explicitly too.
            user_policies = home_folder("GEMINI_CLI_HOME") / ".gemini/policies"
            argv += [f"--policy={policy}", f"--policy={user_policies}"]
            return Invocation([*argv, "--approval-mode=default"])
        tools = ("run_shell_command", *(f"mcp_{server}_*" for server in job.mcp_servers))
        return Invocation(
            [*argv, "--approval-mode=auto_edit", f"--allowed-tools={','.join(tools)}"]
        )

    def read(self, row: dict[str, Any], report: Report) -> None:
        if row["type"] == "tool_use":
            report.record_response()
            report.messages += [""] if report.messages and report.messages[-1] else []
        elif row["type"] == "message" and row["role"] == "assistant":
            partial_text = (
                report.messages.pop() if report.messages else ""
            )  # messages stream in chunks
            report.record_response(partial_text + row["content"])
        elif row["type"] == "result":
            if row["status"] != "success":
                error = row.get("error", {})
                report.fail(f"{error.get('type', '')} {error.get('message', '')}".strip())
            report.count(row["stats"]["input_tokens"], row["stats"]["output_tokens"])


headless = HeadlessGemini(health)
