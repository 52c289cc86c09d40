"""Describe the file layout that contract 1.0 emitted for Copilot.

It held only prompts, in a directory that the CLI never reads.
"""

from aidokit_core.migrations import LegacyLayout

legacy = LegacyLayout(
    engine=".copilot",
    verb_file=".github/skills/{}/SKILL.md",
    role_file=".github/agents/{}.agent.md",
    is_read=False,
)
