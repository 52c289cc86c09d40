"""A pytest plugin for tools/check_hatch_projects.py that collects all tests and runs the first."""

import json
from importlib import metadata
from pathlib import Path

import pytest


def pytest_sessionstart(session):
    """Fail unless each aidokit distribution is an editable install of this checkout."""
    checkout_url = Path(__file__).resolve().parents[2].as_uri()
    for distribution in metadata.distributions():
        if distribution.name.startswith("aidokit"):
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            is_editable = origin.get("dir_info", {}).get("editable")
            if not is_editable or not origin["url"].startswith(f"{checkout_url}/"):
                message = f"{distribution.name} is not an editable install from {checkout_url}"
                raise pytest.UsageError(message)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=items[1:])
    del items[1:]
