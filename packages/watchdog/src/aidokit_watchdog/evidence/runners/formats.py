"""Parse the report formats that are not specific to one runner."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from aidokit_watchdog.evidence.results import FAILED, PASSED, SKIPPED, CaseResult
from aidokit_watchdog.evidence.runners.report_file import ParsedReport, ReportFile

_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def parse_json_lines(file: ReportFile) -> ParsedReport:
    """Parse one JSON object per line: a test, a load error, or the final `{"complete": true}`."""
    report = ParsedReport(stopped_early=True)
    # The text after the last newline is empty, or was truncated when the runner was killed.
    for record in map(json.loads, file.text.split("\n")[:-1]):
        path = file.resolve_path(record.get("path", ""))
        if "complete" in record:
            report.stopped_early = not record["complete"]
        elif "loadError" in record:
            report.load_errors[path] = record["loadError"]
        else:
            message = record.get("message", "")
            report.cases.append(CaseResult(path, record["name"], record["status"], message))
    return report


def parse_junit(file: ReportFile) -> ParsedReport:
    """Parse JUnit XML. A test's name is its class name, or else its suites, and its own name."""
    try:
        document = ElementTree.fromstring(_CONTROL_CHARACTER_PATTERN.sub("", file.text))
    except ElementTree.ParseError as error:
        raise ValueError(f"invalid XML in {file.path}: {error}") from None
    return ParsedReport(list(_iterate_junit_cases(file, document, "", ())))


def _iterate_junit_cases(
    file: ReportFile, element: ElementTree.Element, path: str, suites: tuple[str, ...]
) -> Iterator[CaseResult]:
    path, name = element.get("file", path), element.get("name", "")
    if element.tag != "testcase":
        if element.tag == "testsuite" and name not in ("", path):
            suites = (*suites, name)
        for child in element:
            yield from _iterate_junit_cases(file, child, path, suites)
        return
    class_name = element.get("classname")
    if not path and class_name and os.path.isfile(os.path.join(file.working_directory, class_name)):
        path, class_name, suites = class_name, None, ()
    groups = (class_name,) if class_name and len(suites) < 2 else suites
    failures = [child for child in element if child.tag in ("failure", "error")]
    status = FAILED if failures else PASSED if element.find("skipped") is None else SKIPPED
    message = (failures[0].get("message") or failures[0].text or "") if failures else ""
    yield CaseResult(file.resolve_path(path), " > ".join((*groups, name)), status, message)


def parse_lines(file: ReportFile) -> ParsedReport:
    """Parse each match of the runner's `pattern`. The group that matches names the status."""
    report = ParsedReport()
    for match in re.finditer(file.runner["pattern"], file.text, re.M):
        groups = match.groupdict()
        status = next((name for name in (FAILED, SKIPPED) if groups.get(name)), PASSED)
        path, message = file.resolve_path(groups.get("path") or ""), groups.get("message") or ""
        report.cases.append(CaseResult(path, groups["name"], status, message))
    return report
