"""Describe the file layout that contract 1.0 emitted for Codex: prompts, but no hooks."""

import tomlkit

from aidokit_core.migrations import LegacyLayout


class _CodexLegacyLayout(LegacyLayout):
    def amended(self, path: str, text: str, addition: str) -> str:
        """Append `addition` to `text`, or to its `developer_instructions` if `path` is TOML."""
        if not path.endswith(".toml"):
            return text + addition
        role = tomlkit.parse(text)
        prompt = f"{role['developer_instructions']}{addition}"
        role["developer_instructions"] = tomlkit.string(prompt, multiline=True)
        return tomlkit.dumps(role)


legacy = _CodexLegacyLayout(
    engine=".codex",
    verb_file=".codex/skills/{}/SKILL.md",
    role_file=".codex/agents/{}.toml",
    other_files=("config.toml",),
)
