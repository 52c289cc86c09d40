"""Import every module of the named distributions, and run conformance on their entry points.

Runs in a fresh environment. With --quick, conformance runs only the checks that start no process.
"""

import importlib
import sys
from importlib import metadata
from importlib.util import find_spec

# Lazy, because aidokit-watchdog is installed without core.
lazy from aidokit_core.conformance import run_conformance, run_conformance_by_name
lazy from aidokit_core.registry import Registry

is_quick = "--quick" in sys.argv
# This module is importable only when the `verify` extra is installed.
skipped_modules = () if find_spec("sigstore") else ("aidokit.verify.signatures",)
has_failures = False
for distribution in (metadata.distribution(name) for name in sys.argv[1:] if name != "--quick"):
    files = [
        file for file in distribution.files if file.suffix == ".py" and file.stem != "__main__"
    ]
    modules = [".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files]
    for module in modules:
        if module not in skipped_modules:
            importlib.import_module(module)
    results = [f"{len(modules)} modules"]
    for name in (
        entry_point.name
        for entry_point in distribution.entry_points
        if entry_point.group.startswith("aidokit.")
    ):
        registry = Registry.discover()
        if is_quick and name in registry.adapters:
            report = run_conformance(registry.get_adapter(name), quick=True)
            results.append(f"{name} quick checks: {report.overall}")
        else:
            report = run_conformance_by_name(registry, name)
            results.append(f"{name} at {report.level}: {report.overall}")
        if report.failures:
            has_failures = True
            print(*report.format_findings(), sep="\n", file=sys.stderr)
    print(f"{distribution.name} {distribution.version}: {', '.join(results)}")
sys.exit(has_failures)
