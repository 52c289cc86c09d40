"""Parse Bun's JUnit report, and take what it omits from the command's output."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from aidokit_watchdog.evidence.results import FAILED
from aidokit_watchdog.evidence.runners import formats
from aidokit_watchdog.evidence.runners.report_file import ParsedReport, ReportFile
from aidokit_watchdog.evidence.test_output import failures

_FILE_HEADER_PATTERN = re.compile(r"^(?:::group::)?(\S.*\.[cm]?[jt]sx?):$", re.M)
_LOAD_ERROR_PATTERN = re.compile(
    r"^# Unhandled error between tests$.*?^(\w*[eE]rror: [^\n]*)", re.M | re.S
)


def parse_bun_report(file: ReportFile) -> ParsedReport:
    """Return the results in `file`, with the messages and load errors of `file.output_lines`.

    The report lists each failed attempt of a retried test, and the output only the last.
    """
    cases = formats.parse_junit(file).cases if file.text.strip() else []
    messages = failures.parse_failures(file.output_lines)
    report = ParsedReport()
    for case, next_case in zip(cases, [*cases[1:], None]):
        is_retried = next_case and next_case.id == case.id and case.name not in messages
        if case.status != FAILED:
            report.cases.append(case)
        elif not is_retried:
            report.cases.append(replace(case, message=case.message or messages.get(case.name, "")))
    sections = _FILE_HEADER_PATTERN.split("\n".join(file.output_lines))
    for path, text in zip(sections[1::2], sections[2::2]):
        error = _LOAD_ERROR_PATTERN.search(text)
        if error and os.path.isfile(os.path.join(file.working_directory, path)):
            report.load_errors[file.resolve_path(path)] = error[1]
    return report
