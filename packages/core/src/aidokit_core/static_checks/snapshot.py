"""The install-time snapshot of static check results, against which `doctor` later compares."""

import json
from collections.abc import Iterable

from aidokit_core.contract import Adapter, EmittedFile
from aidokit_core.static_checks import manifest_checks, output_checks, source_checks
from aidokit_core.static_checks.adapter_under_test import AdapterUnderTest
from aidokit_core.static_checks.report import Report, run_checks

SNAPSHOT_PATH = ".aido/conformance-snapshot.json"
STATIC_CHECKS = (*manifest_checks.checks, *output_checks.checks, *source_checks.checks)


def run_static_checks(adapter: Adapter) -> Report:
    """Run the static checks on `adapter` with one sample project, and return the report."""
    with AdapterUnderTest(adapter, quick=True) as subject:
        return run_checks("adapter", subject, STATIC_CHECKS, None, (), quick=True)


def emit_snapshot_file(adapters: Iterable[Adapter]) -> EmittedFile:
    """Return the snapshot file with the static check results of `adapters`.

    It stores only each check's status, since a message may contain a machine-specific path.
    """
    reports = sorted(map(run_static_checks, adapters), key=lambda r: r.name)
    fields = {
        report.name: {
            "level": report.level,
            "overall": report.overall,
            "results": {result.id: result.status for result in report.results},
        }
        for report in reports
    }
    content = json.dumps({"adapters": fields}, indent=2) + "\n"
    return EmittedFile(path=SNAPSHOT_PATH, content=content, kind="generated")
