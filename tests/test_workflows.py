"""Test the GitHub Actions references in the workflows and the documentation."""

import re
from pathlib import Path

CHECKOUT_ROOT = Path(__file__).parents[1]


def test_each_action_is_pinned_to_one_commit() -> None:
    files = [
        *CHECKOUT_ROOT.glob(".github/workflows/*.yml"),
        *CHECKOUT_ROOT.glob("docs/**/*.md"),
        CHECKOUT_ROOT / "README.md",
        CHECKOUT_ROOT / "action.yml",
    ]
    pins_by_action: dict[str, str] = {}
    for file in files:
        for action, pin in re.findall(
            r"\buses: (?!OWNER/)([\w./-]+)@(.*)", file.read_text("utf-8")
        ):
            assert re.fullmatch(r"[0-9a-f]{40} # v\d+\.\d+\.\d+", pin), f"{file.name}: {action}"
            assert pins_by_action.setdefault(action, pin) == pin, f"{file.name}: {action}"
    assert "actions/checkout" in pins_by_action
