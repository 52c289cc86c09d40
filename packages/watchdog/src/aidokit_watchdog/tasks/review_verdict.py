"""Parse and record the verdict of a review report."""

from __future__ import annotations

import re

from aidokit_watchdog.state import task_records
from aidokit_watchdog.state.transaction import Transaction

VERDICT_PATTERN = re.compile(
    r"(?i)[\s#*_`-]*verdict[\s*_`]*[:=\u2013\u2014-]\W{0,6}(pass|fail)(?:ed)?\b"
)
_CODE_FENCE_PATTERN = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


def find_verdict_lines(report: str) -> list[tuple[int, str]]:
    """Return the line number and value of each verdict in `report`, outside quotes and code."""
    verdicts, fence = [], ""
    for line_number, line in enumerate(report.splitlines(), 1):
        fence_match = _CODE_FENCE_PATTERN.match(line)
        if fence_match and (not fence or fence_match[1].startswith(fence)):
            fence = "" if fence else fence_match[1]
        elif not fence and (verdict_match := VERDICT_PATTERN.match(line)):
            verdicts.append((line_number, verdict_match[1].lower()))
    return verdicts


def parse_verdict(report: str) -> str | None:
    """Return "fail" if any verdict in `report` fails, "pass" if all pass, or None without one."""
    verdicts = {verdict for _, verdict in find_verdict_lines(report)}
    return "fail" if "fail" in verdicts else "pass" if verdicts else None


def record_verdict(transaction: Transaction, report: str) -> None:
    """Store the verdict of `report` in the active task. After a FAIL, the next edit is a repair."""
    # With no verdict line, a FAIL still counts, unless a path follows it as in a test's output.
    fail_match = re.search(r"\bFAIL\b(?!\s+\S+[./]\w)", report)
    verdict = parse_verdict(report) or ("fail" if fail_match else None)
    if transaction.task and verdict:
        transaction.task.record_verdict(verdict)
        task_records.save_record(transaction, transaction.task.record)
