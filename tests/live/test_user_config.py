"""Test that a CLI still loads all user configuration after `init` and `mcp add`."""

import json
import re

import pytest

from aidokit_core.scripted import Shell, Tool
from support.live import run_scenario
from support.terminal import run_in_terminal

pytestmark = pytest.mark.live

SERVER_SOURCE = """
import json, sys

for request in map(json.loads, sys.stdin):
    metadata = {"capabilities": {"tools": {}}, "serverInfo": {"name": "demo", "version": "1"}}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", **metadata},
        "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "pong"}]},
    }.get(request.get("method"))
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def build_logging_hook(name):
    return {"type": "command", "command": f"echo ran >> {name}.log"}


def build_definition_file(name):
    return f"---\nname: {name}\ndescription: Use {name}.\n---\nDo it.\n"


# Each marker that starts with `their-` must reach the model, and each hook must run.
CODEX_USER_FILES = {
    "AGENTS.md": "Follow their-rules.",
    ".codex/hooks.json": json.dumps(
        {"hooks": {"PreToolUse": [{"hooks": [build_logging_hook("one")]}]}}
    ),
    ".codex/config.toml": '[mcp_servers.theirs]\ncommand = "python3"\nargs = ["server.py"]\n'
    '[[hooks.SessionStart]]\nhooks = [{type = "command", command = "echo ran >> two.log"}]\n',
    ".codex/rules/own.rules": 'prefix_rule(pattern=["wc"], decision="forbidden", '
    'justification="their-permission")\n',
    ".codex/agents/scribe.toml": 'name = "their-role"\ndescription = "Writes"\n'
    'developer_instructions = "Write."\n',
    ".codex/skills/ship/SKILL.md": build_definition_file("their-command"),
    ".agents/skills/invoices/SKILL.md": build_definition_file("their-skill"),
}
# Copilot has no project-level permission settings.
COPILOT_USER_FILES = {
    ".github/copilot-instructions.md": "Follow their-rules.",
    "AGENTS.md": "Follow their-agents-file.\n",
    ".github/instructions/all.instructions.md": '---\napplyTo: "**"\n---\nSee their-path-rule.\n',
    ".github/hooks/own.json": json.dumps(
        {"version": 1, "hooks": {"preToolUse": [build_logging_hook("one")]}}
    ),
    ".claude/settings.json": json.dumps(
        {"hooks": {"SessionStart": [{"hooks": [build_logging_hook("two")]}]}}
    ),
    ".github/mcp.json": '{"mcpServers": {"theirs": {"command": "python3", "args": ["server.py"]}}}',
    ".github/agents/scribe.agent.md": build_definition_file("their-role"),
    ".claude/commands/their-command.md": "---\ndescription: Ships\n---\nShip it.\n",
    ".github/skills/invoices/SKILL.md": build_definition_file("their-skill"),
}


@pytest.mark.parametrize(
    ("adapter", "user_files"), [("codex", CODEX_USER_FILES), ("copilot", COPILOT_USER_FILES)]
)
def test_init_only_inserts_text_and_user_config_still_loads(repo, live_path, adapter, user_files):
    for path, text in {**user_files, "server.py": SERVER_SOURCE}.items():
        repo.write_file(path, text)
    markers = set(re.findall(r"their-[a-z-]+", str(user_files)))

    def assert_user_config_loaded(*servers):
        pings = [Tool("ping", server=server) for server in servers]
        run = run_scenario(repo, adapter, live_path, [Shell("wc README.md"), *pings])
        text = json.dumps(run.requests[-1])
        assert [marker for marker in markers if marker not in text] == []
        assert all("pong" in run.told[ping] for ping in pings)
        for log_name in ("one.log", "two.log"):
            (repo.root / log_name).unlink()  # raises if the hook did not run
        return text

    assert_user_config_loaded("theirs")
    repo.run_init("codex,copilot")
    add_arguments = ("mcp", "add", "ours", "--", "python3", "server.py")
    run_in_terminal(repo, *add_arguments, keystrokes="y\n").check_exit_code()

    for path, text in user_files.items():
        characters = iter(repo.read_file(path))
        assert all(character in characters for character in text), path
    assert assert_user_config_loaded("theirs", "ours").count("## aidokit workflow") == 1
