"""Describe the file layout that contract 1.0 emitted for Claude Code."""

from aidokit_core.migrations import LegacyLayout

# 1.0 had 19 scripts. These are the ones that its documentation names.
_SCRIPT_NAMES = """
health-check inject-active-task track-command-failures track-file-edits track-test-failures
validate-bash validate-docs-only validate-scope validate-version
"""

legacy = LegacyLayout(
    engine=".claude",
    verb_file=".claude/commands/{}.md",
    role_file=".claude/agents/{}.md",
    verb_folders=("commands",),
    role_folders=("agents",),
    scripts=tuple(f"scripts/{name}.mjs" for name in _SCRIPT_NAMES.split()),
    hook_files=("settings.json", "settings.local.json"),
)
