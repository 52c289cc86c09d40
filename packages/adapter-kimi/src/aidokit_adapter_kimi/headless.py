"""Run `kimi -p` and parse its output stream. No command reports the sign-in status or the quota."""

from pathlib import Path
from typing import Any

from aidokit_adapter_kimi.health import health
from aidokit_core.headless import HeadlessCli, Invocation, Job, Report


class HeadlessKimi(HeadlessCli):
    """Headless driver for Kimi Code."""

    builder_warning = (
        "Headless Kimi Code auto-approves every tool call. Only the watchdog's rules limit it."
    )

    def invocation(self, job: Job) -> Invocation:
        """Build the `kimi` command for `job`.

        The CLI auto-approves every call of a headless run, so a read-only job gets fewer tools.
        """
        argv = ["kimi", "--output-format=stream-json", f"--prompt={job.get_prompt_argument()}"]
        argv += [f"--agent-file={Path(__file__).with_name('reader.md')}"] if job.read_only else []
        return Invocation(argv, prompt_on_stdin=False)

    def read(self, row: dict[str, Any], report: Report) -> None:
        """Add the assistant text in `row` to `report`. The CLI writes errors only to stderr."""
        text = row.get("content") or ""
        # The CLI reports a prompt hook's output as an assistant message.
        if row["role"] == "assistant" and not text.startswith("UserPromptSubmit hook"):
            report.record_response(text)


headless = HeadlessKimi(health)
