import json

import pytest

from aidokit_core.install.desired_state import DesiredState
from support.repo import Repo

USER_HOOK = {"hooks": [{"type": "command", "command": "./tools/aidokit-extra.sh"}]}
USER_SETTINGS = {"permissions": {"allow": ["Bash(make:*)"]}, "hooks": {"PreToolUse": [USER_HOOK]}}
USER_FILES = {
    "CLAUDE.md": "\ufeff# Ours\r\n\r\nUse tabs.",
    "AGENTS.md": b"# Agents\n\nCaf\xe9 rules.\n\n\n",
    ".github/copilot-instructions.md": "Be brief.\n",
    ".mcp.json": '{"mcpServers": {"mine": {"command": "mine"}}}',
    ".claude/settings.json": json.dumps(USER_SETTINGS, indent="\t") + "\n",
    ".claude/settings.local.json": '\ufeff{\r\n    // see https://x.invalid\r\n    "a": 1,\r\n}',
    ".claude/commands/intake.md": "My own intake.\n",
    ".claude/commands/release.md": "Release it.\n",
    ".claude/skills/mine/SKILL.md": "---\ndescription: Mine.\n---\nMine.\n",
    ".codex/config.toml": '# Team\r\nmodel = "m"\n[features]\n  other = true # on\r\n\n[z]\ny = 1',
    ".gitignore": "*.log\r\nbuild/\n",
    "src/.aido/run/notes.txt": "not yours\n",
    "src/main.py": "x = 1\n",
}


@pytest.fixture
def customized_repo(tmp_path):
    """Create a repository with user-defined rules, hooks, permissions, servers and prompts."""
    repo = Repo.create(tmp_path / "My Projects" / "demo (old)", USER_FILES)
    (repo.root / ".claude/settings.json").chmod(0o600)
    return repo


@pytest.fixture
def simulate_upgrade(monkeypatch):
    """Return a function that simulates a newer aidokit by patching the emitted files.

    Its `transform` argument maps an emitted file to a replacement, or to None to omit the file.
    """

    def patch_emit_files(transform):
        original_emit_files = DesiredState.emit_files
        monkeypatch.setattr(
            DesiredState,
            "emit_files",
            lambda self: [
                (owner, new_file)
                for owner, file in original_emit_files(self)
                if (new_file := transform(file))
            ],
        )

    return patch_emit_files
