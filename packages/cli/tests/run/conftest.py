import os

import pytest

from support.stubs import CliStub


@pytest.fixture
def cli_stub(tmp_path, monkeypatch):
    if os.name == "nt":
        pytest.skip("the stub is a script with a shebang line")
    return CliStub(tmp_path / "cli", monkeypatch)
