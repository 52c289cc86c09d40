"""Parse test runners' output. Each parser returns the failure message of each failed test."""

from __future__ import annotations

import re

ANSI_ESCAPE_PATTERN = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B")

_PYTEST_SUMMARY_PATTERN = re.compile(r"(?:FAILED|ERROR|SUBFAIL.*?) (\S+\.py(?:::.+?)?)(?: - (.*))?")
_UNITTEST_HEADER_PATTERN = re.compile(r"(?:FAIL|ERROR): (\w+) \(([\w.]+)\)")


def split_output_lines(output: str) -> list[str]:
    """Split `output` into lines of at most 1,000 characters, without ANSI escapes."""
    return [line[:1000] for line in ANSI_ESCAPE_PATTERN.sub("", output).splitlines()]


def parse_failures(lines: list[str]) -> dict[str, str]:
    """Return the first non-empty result of `FAILURE_PARSERS` for `lines`."""
    return next(filter(None, (parser(lines) for parser in FAILURE_PARSERS)), {})


def count_duplicate_failures(lines: list[str]) -> int:
    """Count the repeated test ids in `lines`. pytest and unittest report one per failed subtest."""
    test_ids = [match[1] for match in map(_PYTEST_SUMMARY_PATTERN.fullmatch, lines) if match]
    test_ids = test_ids or [
        match[0] for match in map(_UNITTEST_HEADER_PATTERN.match, lines) if match
    ]
    return len(test_ids) - len(set(test_ids))


def _find_first_match(lines: list[str], start: int, pattern: str, end_pattern: str) -> str:
    """Return group 1 of the first match of `pattern` after line `start`, up to `end_pattern`."""
    for line in lines[start + 1 : start + 200]:
        if re.match(end_pattern, line):
            break
        match = re.match(pattern, line)
        if match:
            return match[1].strip()
    return ""


def _parse_pytest(lines: list[str]) -> dict[str, str]:
    details, summary_messages = {}, {}
    for index, line in enumerate(lines):
        header = re.fullmatch(r"_{3,} (?:ERROR (?:at \w+ of|collecting) )?(\S.*?) _{3,}", line)
        summary = _PYTEST_SUMMARY_PATTERN.fullmatch(line)
        verbose_match = re.match(r"(\S+\.py::.+?) (?:FAILED|ERROR)\b", line)
        if header:
            details[header[1]] = _find_first_match(lines, index, r"E +(.*)", r"_{3,} |={3,}")
        elif summary:
            summary_messages[summary[1]] = summary[2] or ""
        elif verbose_match:
            summary_messages.setdefault(verbose_match[1], "")
    # The summary truncates messages to the terminal width, so prefer the detail section.
    failures = {
        test: details.get(test.partition("::")[2].replace("::", ".") or test) or message
        for test, message in summary_messages.items()
    }
    return failures or {test: message for test, message in details.items() if message}


def _parse_unittest(lines: list[str]) -> dict[str, str]:
    failures = {}
    for index, line in enumerate(lines):
        header = _UNITTEST_HEADER_PATTERN.match(line)
        if header:
            test = f"{header[2].removesuffix('.' + header[1])}.{header[1]}"
            failures[test] = _find_first_match(
                lines, index, r"([\w.]+(?:Error|Exception)\b.*)", r"={10}"
            )
    return failures


def _parse_jest(lines: list[str]) -> dict[str, str]:
    failures, file = {}, ""
    for index, line in enumerate(lines):
        suite = re.match(r" ?FAIL +(\S+)", line)
        test = re.match(r" +\u25cf (?!Console$)(.+)", line)
        file = suite[1] if suite else file
        if test:
            message = _find_first_match(lines, index, r" +(Received\b.*)", r" +\u25cf ")
            failures[f"{file} {test[1].strip()}"] = message or _find_first_match(
                lines, index, r" +(\S.*)", r"\S"
            )
    return failures


def _parse_vitest(lines: list[str]) -> dict[str, str]:
    failures = {}
    for index, line in enumerate(lines):
        test = re.match(r" FAIL +(\S.* > .+|\S+ \[ .+ \])", line)
        if test:
            failures[test[1].strip()] = _find_first_match(lines, index, r"(\w*Error\b.*)", "\u23af")
    return failures


def _parse_node(lines: list[str]) -> dict[str, str]:
    failures = {}
    for index, line in enumerate(lines[:-1]):
        file = re.fullmatch(r"test at (.+):\d+:\d+", line)
        test = file and re.match(r"\u2716 (.+) \([\d.]+ms\)", lines[index + 1])
        if file and test:
            # An assertion puts what differs in the lines below its heading.
            message_text = " ".join(lines[index + 2 : index + 8])
            failures[f"{file[1]} > {test[1]}"] = re.split(r" {4}at |test at ", message_text)[
                0
            ].strip()
    return failures


def _parse_go(lines: list[str]) -> dict[str, str]:
    failures, last_message = {}, ""
    for index, line in enumerate(lines):
        message_pattern = r" +\S+\.go:\d+: (.*)"
        test, message_match = re.match(r" *--- FAIL: (\S+)", line), re.match(message_pattern, line)
        if test:
            # With -v the message comes before the verdict.
            failures[test[1]] = (
                _find_first_match(lines, index, message_pattern, r"\S| *--- ") or last_message
            )
        last_message = (
            message_match[1].strip()
            if message_match
            else ""
            if line.startswith("=== RUN")
            else last_message
        )
    return failures


def _parse_cargo(lines: list[str]) -> dict[str, str]:
    failures: dict[str, str] = {}
    for index, line in enumerate(lines):
        verdict = re.match(r"test (\S.*?) \.\.\. FAILED", line)
        section = re.match(r"---- (\S.*?) stdout ----", line)
        if verdict:
            failures.setdefault(verdict[1], "")
        elif section:
            message_lines = [
                text for text in lines[index + 1 : index + 7] if not text.startswith("thread ")
            ]
            failures[section[1]] = re.split(r"note:|failures:|---- ", " ".join(message_lines))[
                0
            ].strip()
    return failures


def _parse_tap(lines: list[str]) -> dict[str, str]:
    failures = {}
    for index, line in enumerate(lines):
        test = re.fullmatch(r" *not ok \d+ - ((?:(?! # TODO).)+)", line)
        if test and _find_first_match(lines, index, r" +type: '(\w+)'", r" +\.\.\.") != "suite":
            failures[test[1]] = _find_first_match(lines, index, r" +error: (.*)", r" +\.\.\.")
    return failures


def _parse_bun(lines: list[str]) -> dict[str, str]:
    failures: dict[str, str] = {}
    message = ""
    for line in lines:
        # The message comes before the verdict.
        if re.match(r"(error|\w*Error|Received): ", line):
            message = line
        elif test := re.fullmatch(r"(?:\(fail\)|\u2717) (.+?)(?: \[[\d.]+m?s\])?", line):
            failures.setdefault(test[1], message)
    return failures


def _parse_mocha(lines: list[str]) -> dict[str, str]:
    start = next((i for i, line in enumerate(lines) if re.match(r" +\d+ failing", line)), None)
    report = "" if start is None else "\n".join(lines[start:])
    matches = re.findall(r"^  \d+\) ((?:.+\n){0,20}?.+):\n\s*(.*)", report, re.M)
    return {" ".join(title.split()): message for title, message in matches}


def _parse_rspec(lines: list[str]) -> dict[str, str]:
    failures, details = {}, {}
    for index, line in enumerate(lines):
        if header := re.match(r" +\d+\) (.+)", line):
            message_text = " ".join(lines[index + 2 : index + 8])
            details[header[1]] = re.split(r" # \.?/", message_text)[0].strip()
        elif test := re.match(r"rspec '?(?:\./)?([^\s:\[]+)\S* # (.+)", line):
            failures[f"{test[1]} {test[2]}"] = details.get(test[2], "")
    return failures


def _parse_junit_and_dotnet(lines: list[str]) -> dict[str, str]:
    failures = {}
    for index, line in enumerate(lines):
        maven = re.match(r"(?:\[ERROR\] )?(\S+?)(?:\(([\w.]+)\))? +(?:-- )?Time elapsed.*<<<", line)
        gradle = re.fullmatch(r"([\w.]+) > (.+?)(?:\(\))? FAILED", line)
        dotnet = re.fullmatch(r" +Failed (\S.*) \[[<\d][^\]]*\]", line)
        if maven:
            test = f"{maven[2]}.{maven[1]}" if maven[2] else maven[1]
        elif gradle:
            test = f"{gradle[1]}.{gradle[2]}"
        elif dotnet:
            test = dotnet[1]
        else:
            continue
        failures[test] = _find_first_match(lines, index, r" *(?!Error Message:)(\S.*)", r"\[ERROR")
    return failures


FAILURE_PARSERS = (
    _parse_pytest,
    _parse_unittest,
    _parse_vitest,
    _parse_jest,
    _parse_node,
    _parse_go,
    _parse_cargo,
    _parse_tap,
    _parse_bun,
    _parse_mocha,
    _parse_rspec,
    _parse_junit_and_dotnet,
)
