"""Create projects in the contract 1.0 layout of each of its three adapters."""

import json

from support.repo import SAMPLE_FILES, TASK_SCOPE, Repo

VERBS = ("intake", "implement-task", "orchestrator-next")
ROLES = ("researcher", "architect", "planner", "builder", "tester-reviewer", "maintainer")
LAYOUTS_BY_ADAPTER = {
    "claude-code": (".claude", "commands/{}.md", "agents/{}.md", "CLAUDE.md"),
    "codex": (".codex", "prompts/{}.md", "roles/{}.md", "AGENTS.md"),
    "copilot": (
        ".copilot",
        "prompts/{}.prompt.md",
        "agents/{}.md",
        ".github/copilot-instructions.md",
    ),
}
MANIFEST_TEMPLATE = """---
adapter: {}
conformance: standard
specVersion: '2.0'
projectName: my-app
stackPacks: [python]
beadsEnabled: false
capabilityDeclarations:
  writesPaths: ['.aido/**']
installedOn: 2026-01-05
---

# Selections
"""
LEGACY_STATE = {
    "selectedMcps": [
        {"id": "context7", "roles": ["researcher"]},
        {"id": "wiki", "roles": ["planner"], "source": "custom"},
    ],
    "syncHistory": [{"timestamp": "2026-02-01T09:00:00Z", "filesChanged": 3}],
    "auditLog": [
        {"timestamp": "2026-01-05T10:00:00Z", "action": "mcp-install", "mcpId": "context7"}
        | {"userConfirmed": False, "source": "catalog"},
        {"timestamp": "2026-03-01T10:00:00Z", "action": "mcp-install", "mcpId": "wiki"}
        | {"userConfirmed": True, "source": "custom"},
    ],
    "teamColour": "green",
}
MCP_SERVERS = {"wiki": {"command": "python3", "args": ["wiki.py"], "env": {"WIKI": "${WIKI}"}}}
SKILL_TEXT = """---
id: release-steps
name: Release steps
source: core
autoLoadTriggers: [always]
preloadedBy: [maintainer]
---

# How we release

Tag on Tuesdays.
"""
HOOK_SCRIPTS_BY_EVENT = {
    "PreToolUse": {"Edit|Write": ["validate-scope", "validate-version"], "Bash": ["validate-bash"]},
    "PostToolUse": {"Bash": ["track-test-failures", "track-command-failures", "track-file-edits"]},
    "SessionStart": {"": ["health-check", "inject-active-task"]},
}
HOOK_SCRIPT_TEXT = "#!/usr/bin/env node\nconsole.error('refused by 1.0');\nprocess.exit(2);\n"


def build_hook(command):
    return {"type": "command", "command": command}


def build_legacy_hook(name):
    return build_hook(f'node "$CLAUDE_PROJECT_DIR"/.claude/scripts/{name}.mjs')


def format_json(value):
    return json.dumps(value, indent=2) + "\n"


def build_project_files(adapter):
    cli_directory, verb_template, role_template, instructions_path = LAYOUTS_BY_ADAPTER[adapter]
    files = {
        instructions_path: f"# my-app\n\nSkills are in `{cli_directory}/skills/`.\n",
        ".aido/adapter.md": MANIFEST_TEMPLATE.format(adapter),
        ".aido/state.json": format_json(LEGACY_STATE),
        ".aido/conformance-snapshot.json": format_json({"overall": "pass", "results": []}),
        "agent-artifacts/task-briefs/README.md": "# Briefs\n\nThe Planner owns these.\n",
        "agent-artifacts/blockers/README.md": "# Blockers\n",
        "agent-artifacts/blockers/blocker-7.md": "# Blocker 7\n",
        "docs/architecture.md": "# Architecture\n",
        f"{cli_directory}/mcp.json": format_json({"mcpServers": MCP_SERVERS}),
        f"{cli_directory}/skills/release-steps.md": SKILL_TEXT,
    }
    for path_template, names in ((verb_template, VERBS), (role_template, ROLES)):
        for name in names:
            text = f"---\ndescription: The {name}\n---\n\nBe the {name} of 1.0.\n"
            files[f"{cli_directory}/{path_template.format(name)}"] = text
    if adapter == "codex":
        files[".codex/config.toml"] = 'approval_policy = "on-request"\n'
    if adapter == "claude-code":
        hooks = {
            event: [
                {"matcher": matcher, "hooks": [*map(build_legacy_hook, names)]}
                for matcher, names in groups.items()
            ]
            for event, groups in HOOK_SCRIPTS_BY_EVENT.items()
        }
        names = (
            name
            for groups in HOOK_SCRIPTS_BY_EVENT.values()
            for names in groups.values()
            for name in names
        )
        files |= {f".claude/scripts/{name}.mjs": HOOK_SCRIPT_TEXT for name in names}
        files[".claude/settings.json"] = format_json({"permissions": {"allow": []}, "hooks": hooks})
        files[".claude/output-styles/test-report.md"] = "# Test report\n"
        files[".claude/schemas/task-brief.schema.json"] = "{}\n"
    return files


def create_project(root, adapter):
    """Create and commit a contract 1.0 project for `adapter` at `root`, with the brief T-1."""
    repo = Repo.create(root, SAMPLE_FILES | build_project_files(adapter))
    repo.write_brief("T-1", TASK_SCOPE)
    repo.commit()
    return repo
