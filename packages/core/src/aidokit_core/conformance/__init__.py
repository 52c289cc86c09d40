"""Conformance checks of an adapter or a stack pack against the contract and its manifest."""

from collections.abc import Collection
from typing import Any

from aidokit_core.conformance import pack_checks, runtime_checks
from aidokit_core.conformance.runtime_checks import RuntimeAdapterUnderTest
from aidokit_core.contract import Adapter, ConformanceLevel, StackPack
from aidokit_core.registry import Registry
from aidokit_core.static_checks.report import ConformanceCheck, Report, Result, run_checks
from aidokit_core.static_checks.snapshot import STATIC_CHECKS


def list_adapter_checks(*, quick: bool = False) -> list[ConformanceCheck[Any]]:
    """Return all adapter checks, or only the static checks if `quick` is true."""
    return [*STATIC_CHECKS] if quick else [*STATIC_CHECKS, *runtime_checks.checks]


def run_conformance(
    adapter: Adapter,
    level: ConformanceLevel | None = None,
    *,
    quick: bool = False,
    only: Collection[str] = (),
) -> Report:
    """Run the conformance checks on `adapter`, and return the report.

    `level` defaults to the manifest's level, and `only` selects checks by id. `quick` uses only one
    sample project, and only the checks that start no process.
    """
    with RuntimeAdapterUnderTest(adapter, quick=quick) as subject:
        return run_checks("adapter", subject, list_adapter_checks(quick=quick), level, only, quick)


def run_pack_conformance(
    pack: StackPack, level: ConformanceLevel | None = None, *, only: Collection[str] = ()
) -> Report:
    """Run the conformance checks on `pack`, and return the report.

    `level` defaults to the manifest's level, and `only` selects checks by id.
    """
    with pack_checks.PackUnderTest(pack) as subject:
        return run_checks("stack-pack", subject, pack_checks.checks, level, only, quick=False)


def run_conformance_by_name(
    registry: Registry, name: str, level: ConformanceLevel | None = None
) -> Report:
    """Run the conformance checks on the adapter or stack pack `name` in `registry`."""
    if name in registry.stack_packs and name not in registry.adapters:
        return run_pack_conformance(registry.get_stack_pack(name), level)
    return run_conformance(registry.get_adapter(name), level)


def assert_conforms(subject: Adapter | StackPack, level: ConformanceLevel | None = None) -> None:
    """Raise `AssertionError`, listing each finding and its fix, if `subject` fails at `level`."""
    __tracebackhide__ = True
    if isinstance(subject, StackPack):
        report = run_pack_conformance(subject, level)
    else:
        report = run_conformance(subject, level)
    if report.failures:
        headline = f"{report.name} does not conform at the {report.level} level"
        raise AssertionError("\n".join([headline, *report.format_findings()]))


__all__ = ["Report", "Result", "assert_conforms", "run_conformance", "run_pack_conformance"]
