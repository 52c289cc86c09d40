import pytest

from support import plugins
from support.repo import Repo

DEFAULT_MANIFEST_FIELDS = {
    "name": "demo",
    "version": "1.0.0",
    "description": "Shows what it does.",
    "license": "MIT",
}


@pytest.fixture
def create_plugin(tmp_path):
    """Return a function that writes a plugin directory from `files` and manifest `fields`."""

    def write_plugin(files=None, **fields):
        manifest = {"aidokit-plugin.json": {**DEFAULT_MANIFEST_FIELDS, **fields}}
        return Repo(
            plugins.write_files(tmp_path / "my plugin (new)", {**manifest, **(files or {})})
        )

    return write_plugin
