"""Commands import only the libraries that they use."""

import subprocess
import sys

import pytest

LAZILY_IMPORTED_LIBRARIES = {"packaging", "pydantic", "rich", "sigstore", "tomlkit", "yaml"}


@pytest.mark.parametrize("argument", ["--version", "--help", "status", "log"])
def test_command_imports_no_unused_library(project, argument):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "aidokit", argument],
        cwd=project.root,
        capture_output=True,
        text=True,
        check=True,
    )

    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "click" in imported_modules
    assert imported_modules & LAZILY_IMPORTED_LIBRARIES == set()
