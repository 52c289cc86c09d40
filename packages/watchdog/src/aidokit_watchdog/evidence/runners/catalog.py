"""List the test runners. Each is JSON-compatible data, with the keys of docs/stack-packs.md."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from aidokit_watchdog.evidence.runners import cargo, go, javascript, jvm, python, rspec

Runner = dict[str, Any]

BUILT_IN_RUNNERS: list[Runner] = [
    *python.RUNNERS,
    *javascript.RUNNERS,
    *go.RUNNERS,
    *cargo.RUNNERS,
    *jvm.RUNNERS,
    *rspec.RUNNERS,
]


def list_runners(extra_runners: Iterable[Runner] = ()) -> list[Runner]:
    """Return the built-in runners and `extra_runners`, which replace those of the same name."""
    return list({runner["name"]: runner for runner in (*BUILT_IN_RUNNERS, *extra_runners)}.values())
