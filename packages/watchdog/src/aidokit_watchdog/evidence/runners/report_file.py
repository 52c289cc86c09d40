"""Define the input and the output of a report parser."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from aidokit_watchdog.evidence.results import CaseResult

LOAD_ERROR_FILE_NAME = "load-error"
"""The report that holds a build's error as plain text, in any format."""


@dataclass(frozen=True)
class ReportFile:
    """The `text` of the report at `path`, from a run of `runner` in `working_directory`."""

    path: str
    text: str
    runner: dict[str, Any]
    root: str
    working_directory: str
    output_lines: list[str]
    """The output of the whole validation command."""

    def resolve_path(self, path: str) -> str:
        """Return `path`, which is absolute or relative to the run, relative to `root`."""
        if not path:
            return ""
        absolute_path = os.path.normpath(os.path.join(self.working_directory, path))
        for candidate in (absolute_path, os.path.realpath(absolute_path)):
            if os.path.normcase(candidate + os.sep).startswith(
                os.path.normcase(self.root + os.sep)
            ):
                return candidate[len(self.root) + 1 :].replace(os.sep, "/")
        return absolute_path.replace(os.sep, "/")


@dataclass
class ParsedReport:
    """The contents of one report. Paths are relative to the project's root.

    `cases` may repeat a name, for distinct tests. A test that was retried appears once.
    """

    cases: list[CaseResult] = field(default_factory=list)
    load_errors: dict[str, str] = field(default_factory=dict)
    stopped_early: bool = False
