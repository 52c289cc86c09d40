"""Run the conformance checks on the named adapters and stack packs, or on all installed ones."""

import sys
from concurrent.futures import ThreadPoolExecutor

from aidokit.commands.conformance import format_conformance_summary
from aidokit_core.conformance import run_conformance_by_name
from aidokit_core.registry import Registry

registry = Registry.discover()
names = sys.argv[1:] or [*registry.list_adapter_names(), *registry.list_stack_pack_names()]
with ThreadPoolExecutor(2) as pool:
    reports = list(pool.map(lambda name: run_conformance_by_name(registry, name), names))
print("\n".join(format_conformance_summary(reports)))
sys.exit(not reports or any(report.failures for report in reports))
