"""Run `grok` on a prompt and parse its output stream."""

from typing import Any

from aidokit_adapter_grok.health import health
from aidokit_core.headless import HeadlessCli, Invocation, Job, Report

_INPUT_TOKEN_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class HeadlessGrok(HeadlessCli):
    """Headless driver for Grok Build."""

    def invocation(self, job: Job) -> Invocation:
        # The CLI would truncate a long prompt, and attach any file that follows an `@` in it.
        argv = [
            "grok",
            f"--rules={job.get_prompt_argument()}",
            "--single=Do the job that your rules give.",
        ]
        argv += ["--output-format=streaming-messages-json", "--permission-mode=dontAsk"]
        if job.read_only:  # `--deny` overrides allow rules in the user's settings
            argv += ["--tools=read_file,grep,list_dir", "--no-subagents"]
            argv += [f"--deny={rule}" for rule in ("Bash", "Edit", "MCPTool")]
        else:
            server_rules = (f"MCPTool({name}__*)" for name in job.mcp_servers)
            argv += ["--no-plan", *(f"--allow={rule}" for rule in ("Bash", "Edit", *server_rules))]
        return Invocation(argv, prompt_on_stdin=False)

    def read(self, row: dict[str, Any], report: Report) -> None:
        if row["type"] == "result":
            if row["is_error"]:
                report.fail(row.get("result") or " ".join(row.get("errors", ())))
            usage = row["usage"]
            input_tokens = sum(usage.get(key, 0) for key in _INPUT_TOKEN_KEYS)
            report.count(input_tokens, usage["output_tokens"], row.get("total_cost_usd") or None)
        elif row["type"] == "assistant" and not row.get("parent_tool_use_id"):
            report.record_response(
                "".join(block.get("text", "") for block in row["message"]["content"])
            )


headless = HeadlessGrok(health)
