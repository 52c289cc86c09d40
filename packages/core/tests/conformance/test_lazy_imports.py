"""The static checks of an adapter's source report lazy imports."""

import sys

import pytest

from aidokit_core.contract import Capabilities
from aidokit_core.registry.loading import import_file
from aidokit_core.static_checks.source_checks import find_undeclared_capabilities


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("lazy import subprocess", "uses subprocess, and no command is declared"),
        ("lazy from socket import socket", "uses socket.socket, and no endpoint is declared"),
    ],
)
def test_undeclared_lazy_import_is_reported(tmp_path, statement, expected):
    source_path = tmp_path / "acme.py"
    source_path.write_text(f"{statement}\n\nclass Acme: ...\n")
    module = import_file(source_path)
    try:
        findings = list(find_undeclared_capabilities(module.Acme(), Capabilities()))
    finally:
        del sys.modules[module.__name__]

    assert findings == [f"acme.py {expected}"]
