"""Read the project trust records that Gemini CLI stores in the home directory."""

import hashlib
import os
from pathlib import Path

from aidokit_core.adapter import read_config

TRUSTED_DIRECTORIES_PATH = ".gemini/trustedFolders.json"
ACKNOWLEDGED_AGENTS_PATH = ".gemini/acknowledgments/agents.json"


def is_trusted(home: Path, root: Path) -> bool:
    """Return whether the trust rules in `home` trust `root`. The longest matching rule applies."""
    rules = read_config(
        Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home / TRUSTED_DIRECTORIES_PATH)
    )
    for rule in sorted(rules, key=len, reverse=True):
        directory = Path(rule).parent if rules[rule] == "TRUST_PARENT" else Path(rule)
        if root.resolve().is_relative_to(directory.resolve()):
            return rules[rule] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def compute_role_hashes(root: Path) -> dict[str, str]:
    """Return the SHA-256 of each role file under `root`, as an acknowledgment stores it."""
    files = sorted(root.glob(".gemini/agents/*.md"))
    return {file.stem: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
