"""Create a sample repository, install aidokit in it, and run the registered hook on two writes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from aidokit_core.registry import Registry
from aidokit_core.scripted import Write
from aidokit_core.scripted.probe import Moment, run_hook

ADAPTER_NAME = "claude-code"
SAMPLE_FILES = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0.0"\n\n[tool.pytest.ini_options]\n',
    "src/app/login.py": "ATTEMPTS = None\n",
    "src/billing/pay.py": "TAX = 0.2\n",
    "CLAUDE.md": "# Shop\n\nPrices are in cents.\n",
}

with tempfile.TemporaryDirectory() as directory:
    home, root = Path(directory).resolve(), Path(directory, "shop").resolve()
    env = {**os.environ, "HOME": str(home), "USERPROFILE": str(home)}
    env["XDG_STATE_HOME"] = str(home / "state")
    for name, text in SAMPLE_FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=root, env=env, check=True)

    for command_line in (
        f"init --adapter {ADAPTER_NAME} --yes",
        "task new Rate-limit-login --id T-001 --scope src/app --acceptance Refused",
        "task start T-001",
    ):
        print(f"\n$ aidokit {command_line}", flush=True)
        subprocess.run(
            [sys.executable, "-m", "aidokit", *command_line.split()], cwd=root, env=env, check=True
        )

    probe = Registry.discover().get_adapter(ADAPTER_NAME).extension("probe")
    actions = []
    for path in ("src/app/login.py", "src/billing/pay.py"):
        response = run_hook(probe, Moment("before", root, home, Write(path)), env)
        print(f"\nThe agent writes {path}: {response.action}\n{response.reason}".rstrip())
        actions.append(response.action)
    sys.exit(actions != ["allow", "block"])
