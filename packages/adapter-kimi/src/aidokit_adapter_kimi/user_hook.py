"""Implement the user-level hook, which the CLI runs in every directory.

It imports nothing from a repository.
"""

import os

from aidokit_watchdog.user_level import guard_if_listed

PROJECT_LIST_FILE_NAME = "aidokit.json"


def get_kimi_home() -> str:
    """Return Kimi Code's home directory: `$KIMI_CODE_HOME`, or else `~/.kimi-code`."""
    return os.environ.get("KIMI_CODE_HOME") or os.path.expanduser("~/.kimi-code")


def main() -> None:
    """Run the watchdog if the current project is in the list of enabled projects."""
    guard_if_listed(
        f"{get_kimi_home()}/{PROJECT_LIST_FILE_NAME}", "kimi", "aidokit_adapter_kimi.dialect"
    )
