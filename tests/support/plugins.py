"""Create test plugins: the example in the docs, and one that uses every manifest field."""

import json
import re
from pathlib import Path
from typing import get_args

from aidokit_core.plugins import EventName

PLUGIN_DOCS_PATH = Path(__file__).parents[2] / "docs/plugins.md"
SPECIAL_CHARACTER_TEXT = 'it\'s "so"\n$(touch ran-1) `touch ran-2` ${x} \\ é'
"""Text that a shell or a template engine would expand or misparse unless it is escaped."""
INLINE_SHELL_TEXT = " !`touch ran-3` !{touch ran-4} \n```!\ntouch ran-5\n```"
"""Inline shell syntax that some CLIs execute when it occurs in a prompt."""

_HANDLERS_SOURCE = """
import json, os

def log_event(context):
    with open(os.path.join(os.environ["PLUGIN_DATA"], "events.jsonl"), "a") as log:
        log.write(json.dumps(context) + "\\n")
    event, response = context["event"], {}
    if event in ("stop", "subagentStop"):
        return {"block": True, "reason": f"heard-{event}"}
    if "forbidden" in context["prompt"]:
        return {"block": True, "reason": "That prompt is refused."}
    if context["command"] == "echo before":
        response["modifiedInput"] = {"command": "echo rewritten-$((6 * 7))"}
    if supports_context(event):
        response["additionalContext"] = f"heard-{event}."
    return response

def supports_context(event):
    return event.endswith(("Start", "Submit")) or "ToolUse" in event

def echo(context):
    return f"{context['toolInput']['text']} in {context['cwd']} with {os.environ['GIVEN']}"
"""
_BLOCKING_HOOK_SOURCE = """#!/bin/sh
grep -q 'locked.txt' || exit 0
printf 'locked: %s' "$1" >&2
exit 2
"""
_MCP_SERVER_SOURCE = """
import json, os, sys

for line in sys.stdin:
    request = json.loads(line)
    server_info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "own", "version": "1"}}
    tool = {"name": "ping", "description": "Answers.", "inputSchema": {"type": "object"}}
    text = f"pong {sys.argv[1]} {os.environ['GIVEN']}"
    result = {
        "initialize": {"protocolVersion": "2025-06-18", **server_info},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }.get(request.get("method"))
    response = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
"""


def write_files(directory, files):
    for name, content in files.items():
        file = directory / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        file.chmod(0o755 if name.endswith(".sh") else 0o644)
    return directory


def create_example_plugin(directory):
    blocks = re.findall(
        r"^`(\S+)`:\n\n```\w+\n(.*?)^```", PLUGIN_DOCS_PATH.read_text("utf-8"), re.S | re.M
    )
    return write_files(directory, dict(blocks))


def create_full_plugin(directory, url="http://127.0.0.1/"):
    """Create a plugin in `directory` that uses every manifest field.

    Its handlers log each context, and return every response field that the event supports.
    """
    hooks = {event: [{"python": "src/handlers.py:log_event"}] for event in get_args(EventName)}
    hooks["preToolUse"].append(
        {"matcher": "edit", "command": ["./src/refuse.sh", SPECIAL_CHARACTER_TEXT]}
    )
    description_field = {"description": f"Says {SPECIAL_CHARACTER_TEXT}"}
    env = {"GIVEN": "${TEAM_VALUE}"}
    properties = {
        "text": {"type": "string", "description": SPECIAL_CHARACTER_TEXT},
        "more": {"type": "integer"},
    }
    prompt_text = SPECIAL_CHARACTER_TEXT + INLINE_SHELL_TEXT
    manifest = {
        "name": "all-parts",
        "version": "1.0.0",
        **description_field,
        "license": "MIT",
        "author": SPECIAL_CHARACTER_TEXT,
        "keywords": [SPECIAL_CHARACTER_TEXT],
        "emitLanguage": "javascript",
        "hooks": hooks,
        "skills": [
            {
                "name": "odd-skill",
                **description_field,
                "prompt": f"skill-text {prompt_text}",
            }
        ],
        "commands": [
            {
                "name": "odd-command",
                **description_field,
                "argumentHint": SPECIAL_CHARACTER_TEXT,
                "prompt": f"command-text {prompt_text}\nfor {{{{arguments}}}}",
            }
        ],
        "agents": [
            {
                "name": "reader",
                **description_field,
                "tools": ["read"],
                "prompt": f"agent-text {SPECIAL_CHARACTER_TEXT}",
            }
        ],
        "tools": [
            {
                "name": "echo",
                **description_field,
                "python": "src/handlers.py:echo",
                "env": env,
                "parameters": {"properties": properties, "required": ["text"]},
            }
        ],
        "mcpServers": {
            "own": {
                "command": "python3 ./src/server.py",
                "args": [SPECIAL_CHARACTER_TEXT],
                "env": env,
            }
        },
    }
    manifest["mcpServers"]["far"] = {"url": url, "bearerTokenEnv": "TEAM_VALUE"}
    source_files = {
        "src/handlers.py": _HANDLERS_SOURCE,
        "src/refuse.sh": _BLOCKING_HOOK_SOURCE,
        "src/server.py": _MCP_SERVER_SOURCE,
    }
    return write_files(directory, {"aidokit-plugin.json": manifest, **source_files})
