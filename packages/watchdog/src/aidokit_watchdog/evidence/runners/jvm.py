"""Describe Maven and Gradle, which write JUnit XML into the project's build directories."""

from __future__ import annotations

import glob
import re
from typing import Any

from aidokit_watchdog.evidence.results import CaseResult
from aidokit_watchdog.evidence.runners import formats
from aidokit_watchdog.evidence.runners.report_file import ParsedReport, ReportFile

_SOURCE_SUFFIXES = ("java", "kt", "groovy", "scala")
_SIGNATURE_PATTERN = re.compile(r"(?<=\w)[({][\w, \[\]]*[)}](?=\[|$)")
# `-Dtest` overrides Surefire's patterns, so it may name only classes that the default ones match.
_SELECT_CLASSES_SCRIPT = r"""aidokit_classes=
while IFS= read -r aidokit_file; do
  aidokit_class=${aidokit_file##*[/\\]} aidokit_class=${aidokit_class%.java}
  case $aidokit_class in
    *.* | *IT) aidokit_classes= && break ;;
    Test* | *Test | *Tests) aidokit_classes=$aidokit_classes,$aidokit_class,$aidokit_class'$*' ;;
    *) aidokit_classes= && break ;;
  esac
done <"$aidokit_selected_paths"
case " $* $MAVEN_ARGS" in *" -Dtest="* | *" -Dsurefire."*) aidokit_classes= ;; esac
[ -z "$aidokit_classes" ] || set -- "-Dtest=${aidokit_classes#,}" -DfailIfNoTests=false \
  -Dsurefire.failIfNoSpecifiedTests=false "$@"
"""

RUNNERS: list[dict[str, Any]] = [
    {
        "name": "maven",
        "format": "jvm-junit",
        "buildFiles": ["pom.xml"],
        "projectReports": [
            "target/surefire-reports/TEST-*.xml",
            "target/failsafe-reports/TEST-*.xml",
        ],
        "loadErrorPattern": r"^\[ERROR\] Failed to execute goal \S+:(test-?)?[cC]ompile .*\n.*",
        "keepGoingVariables": {"MAVEN_OPTS": "-Dmaven.test.failure.ignore=true"},
        "shims": {"mvn": _SELECT_CLASSES_SCRIPT},
        "settings": ["**/.mvn/maven.config"],
    },
    {
        "name": "gradle",
        "format": "jvm-junit",
        "buildFiles": [
            "build.gradle",
            "build.gradle.kts",
            "settings.gradle",
            "settings.gradle.kts",
        ],
        "projectReports": ["build/test-results/*/TEST-*.xml"],
        "skipsUnchangedTests": True,
        "loadErrorPattern": r"^Execution failed for task '\S*:compile\w+'.*(\n.+)*",
        "keepGoingVariables": {"GRADLE_OPTS": "-Dorg.gradle.continue=true"},
    },
]


def parse_jvm_junit(file: ReportFile) -> ParsedReport:
    """Parse the JUnit XML of a module, and find each test's source file from its class name."""
    report, source_paths = ParsedReport(), dict[str, str]()
    for case in formats.parse_junit(file).cases:
        class_name, _, test_name = case.name.partition(" > ")
        if class_name not in source_paths:
            source_paths[class_name] = _find_source_file(file, class_name)
        path = source_paths[class_name]
        groups = class_name.rpartition(".")[2].split("$") if path else [class_name]
        name = " > ".join((*groups, _SIGNATURE_PATTERN.sub("", test_name)))
        report.cases.append(CaseResult(path, name, case.status, case.message))
    return report


def _find_source_file(file: ReportFile, class_name: str) -> str:
    """Return the project-relative source of `class_name` in the module of `file`, or ""."""
    stem = glob.escape(class_name.partition("$")[0].replace(".", "/"))
    paths = sorted(glob.glob(f"{glob.escape(file.working_directory)}/src/*/*/{stem}.*"))
    return file.resolve_path(next((p for p in paths if p.endswith(_SOURCE_SUFFIXES)), ""))
