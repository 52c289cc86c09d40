"""docs/conformance.md matches the registered conformance checks."""

import re
from pathlib import Path

from aidokit_core.conformance import list_adapter_checks, pack_checks

DOCUMENTATION_PATH = Path(__file__).parents[4] / "docs/conformance.md"


def test_documentation_lists_every_check_with_its_level():
    sections = DOCUMENTATION_PATH.read_text("utf-8").split("## Stack pack checks")
    for text, checks in zip(sections, (list_adapter_checks(), pack_checks.checks), strict=True):
        rows = re.findall(r"^\| (`.+?`) \| (\w+) \|", text, re.MULTILINE)
        documented_levels = {
            check_id: level
            for check_ids, level in rows
            for check_id in re.findall("`(.+?)`", check_ids)
        }
        assert documented_levels == {
            check.id.partition(".")[2]: check.min_required_level or "never" for check in checks
        }
