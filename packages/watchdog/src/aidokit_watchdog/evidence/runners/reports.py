"""Read the reports that a command's test runners wrote, and merge them into one."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from aidokit_watchdog.evidence.results import FAILED, PASSED, SKIPPED, CaseResult, SuiteReport
from aidokit_watchdog.evidence.runners import bun_report, formats, jvm
from aidokit_watchdog.evidence.runners.report_file import (
    LOAD_ERROR_FILE_NAME,
    ParsedReport,
    ReportFile,
)
from aidokit_watchdog.evidence.runners.request import ReportRequest
from aidokit_watchdog.evidence.test_output.failures import ANSI_ESCAPE_PATTERN

MAX_MESSAGE_LENGTH = 500
# A parser raises ValueError for an invalid report.
PARSERS: dict[str, Callable[[ReportFile], ParsedReport]] = {
    "bun": bun_report.parse_bun_report,
    "json-lines": formats.parse_json_lines,
    "junit": formats.parse_junit,
    "jvm-junit": jvm.parse_jvm_junit,
    "lines": formats.parse_lines,
}
_WORKING_DIRECTORY_SUFFIX = ".cwd"
_SEVERITIES = {SKIPPED: 0, PASSED: 1, FAILED: 2}


def collect_reports(
    request: ReportRequest, output_lines: list[str], *, allows_retries: bool
) -> SuiteReport:
    """Merge the reports that were written for `request`.

    A test that is in several reports has its worst result, or its last one if `allows_retries`.
    """
    report = SuiteReport()
    for file in sorted(
        _read_report_files(request, output_lines), key=lambda file: os.stat(file.path).st_mtime_ns
    ):
        try:
            parsed_report = _parse_report(file)
        except (ValueError, KeyError):
            report.stopped_early = True
            continue
        if parsed_report != ParsedReport() and file.runner["name"] not in report.runners:
            report.runners.append(file.runner["name"])
        report.stopped_early |= parsed_report.stopped_early
        for path, message in parsed_report.load_errors.items():
            report.load_errors[path] = _normalize_message(message, file.root)
        for case in _normalize_cases(parsed_report.cases, file.root):
            previous_status = report.cases.get(case.id, case).status
            is_retry = allows_retries and case.status == PASSED
            if is_retry or _SEVERITIES[case.status] >= _SEVERITIES[previous_status]:
                report.cases[case.id] = case
    return report


def _parse_report(file: ReportFile) -> ParsedReport:
    if os.path.basename(file.path) == LOAD_ERROR_FILE_NAME:
        return ParsedReport(load_errors={"": file.text})
    return PARSERS[file.runner["format"]](file)


def _read_report_files(request: ReportRequest, output_lines: list[str]) -> Iterator[ReportFile]:
    """Yield each file in the runners' `reports` directories.

    `ID.cwd` holds the working directory of the reports `ID`, `ID.*` and `ID/**`.
    """
    for runner in request.runners:
        directory = f"{request.get_runner_directory(runner)}/reports/"
        for path in glob.glob(f"{glob.escape(directory)}**", recursive=True):
            if path.endswith(_WORKING_DIRECTORY_SUFFIX) or not (text := _read_text(path)):
                continue
            run_id = path[len(directory) :].replace(os.sep, "/").split("/")[0].split(".")[0]
            working_directory = _read_text(directory + run_id + _WORKING_DIRECTORY_SUFFIX)
            working_directory = working_directory.rstrip("\n") or request.root
            yield ReportFile(path, text, runner, request.root, working_directory, output_lines)


def _read_text(path: str) -> str:
    """Return the text of the file `path`, or "" if it is unreadable or a directory."""
    with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()
    return ""


def _normalize_cases(cases: list[CaseResult], root: str) -> Iterator[CaseResult]:
    """Yield `cases` with names that are unique and do not contain `root`."""
    counts: Counter[tuple[str, str]] = Counter()
    for case in cases:
        name = _remove_root(case.name, root)
        counts[case.path, name] += 1
        if counts[case.path, name] > 1:
            name += f" ({counts[case.path, name]})"
        yield replace(case, name=name, message=_normalize_message(case.message, root))


def _normalize_message(message: str, root: str) -> str:
    return _remove_root(ANSI_ESCAPE_PATTERN.sub("", message), root).strip()[:MAX_MESSAGE_LENGTH]


def _remove_root(text: str, root: str) -> str:
    """Make the paths in `text` relative to `root`, and replace lone surrogates."""
    return text.replace(root + os.sep, "").replace(root, ".").encode("utf-8", "replace").decode()
