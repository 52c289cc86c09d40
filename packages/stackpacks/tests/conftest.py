import json
from importlib.metadata import entry_points

import pytest

from aidokit_core.contract import DetectContext
from aidokit_core.stacks import detect_stacks, merge_contributions


@pytest.fixture(scope="session")
def packs():
    pack_entry_points = entry_points(group="aidokit.stackpacks")
    return {
        entry_point.name: entry_point.load()
        for entry_point in pack_entry_points
        if entry_point.value.startswith("aidokit_stackpacks.")
    }


@pytest.fixture
def create_context(tmp_path_factory):
    """Return a function that writes `files` (str, bytes or JSON dict) and returns their context."""

    def write_project(files):
        root = tmp_path_factory.mktemp("project")
        for name, content in files.items():
            text = json.dumps(content) if isinstance(content, dict) else content
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return DetectContext(root)

    return write_project


@pytest.fixture
def get_contributions(packs, create_context):
    """Return a function that merges the packs that `init --yes` would select for `files`."""

    def merge_detected_packs(files):
        ctx = create_context(files)
        detections = detect_stacks(packs.values(), ctx)
        return merge_contributions(
            [pack for pack, result in detections if result.confidence != "low"], ctx
        )

    return merge_detected_packs


@pytest.fixture
def get_commands(get_contributions):
    return lambda files: [check.command for check in get_contributions(files).validation_commands]
