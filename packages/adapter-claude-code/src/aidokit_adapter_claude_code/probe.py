"""Simulate Claude Code's hook calls for `doctor` and `conformance`."""

from pathlib import Path

from aidokit_adapter_claude_code.adapter import HOOK_SETTINGS, LOCAL_SETTINGS_PATH
from aidokit_core.adapter import read_config
from aidokit_core.scripted.probe import ClaudeStyleProbe


class ClaudeCodeProbe(ClaudeStyleProbe):
    """Probe that finds the hook in either the shared or the local settings file."""

    def is_registered(self, root: Path, event: str, tool: str) -> bool:
        files = HOOK_SETTINGS.path, LOCAL_SETTINGS_PATH
        return any(
            HOOK_SETTINGS.is_registered(read_config(root / file), event, tool) for file in files
        )


probe = ClaudeCodeProbe(HOOK_SETTINGS)
