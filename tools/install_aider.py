"""Install the pinned Aider with the uv at argv[1], and print a directory with only `aider`."""

import os
import subprocess
import sys
from pathlib import Path

from aidokit_adapter_aider.launcher import AIDER_VERSION

INSTALL_DIRECTORY = Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aidokit-dev", "aider"
)
PYTHON_VERSION_RANGE = ">=3.10,<3.13"  # the versions that Aider supports

env = {
    **os.environ,
    "UV_TOOL_DIR": str(INSTALL_DIRECTORY / "tools"),
    "UV_TOOL_BIN_DIR": str(INSTALL_DIRECTORY / "bin"),
}
command = [
    sys.argv[1],
    "tool",
    "install",
    "-q",
    "--python",
    PYTHON_VERSION_RANGE,
    f"aider-chat=={AIDER_VERSION}",
]
subprocess.run(command, env=env, stdout=sys.stderr, check=True)
print(INSTALL_DIRECTORY / "bin")
