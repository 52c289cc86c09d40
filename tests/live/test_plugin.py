"""Install two plugins in each real CLI, and test each feature not reported as unsupported."""

import json
import os
import threading
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tomlkit

from aidokit_core.adapter import read_config
from aidokit_core.plugins.manifest import RESPONSE_FIELDS_BY_EVENT
from aidokit_core.registry import Registry
from aidokit_core.scripted import Delegate, Say, Scenario, Shell, Tool, Write, play
from support import plugins
from support.environment import isolate_environment
from support.live import find_adapters_with, run_interactive_kimi
from support.plugins import SPECIAL_CHARACTER_TEXT
from support.repo import Repo

pytestmark = [pytest.mark.live, pytest.mark.parametrize("adapter", find_adapters_with("plugin"))]


@dataclass(frozen=True)
class ComponentNameTemplates:
    """Format strings for the names that a CLI assigns to the components of a plugin."""

    server: str = "{server}"
    agent: str = "{agent}"
    command_prompt: str | None = "/{command}"
    """The prompt that invokes a command. None if headless mode does not expand commands."""
    has_native_tools: bool = False


NAME_TEMPLATES = {
    "claude-code": ComponentNameTemplates(
        "plugin_{plugin}_{server}", "{plugin}:{agent}", "/{plugin}:{command}"
    ),
    "codex": ComponentNameTemplates(command_prompt="${plugin}:{command}"),
    "copilot": ComponentNameTemplates(agent="{plugin}:{agent}", command_prompt=None),
    "gemini": ComponentNameTemplates(),
    "kimi": ComponentNameTemplates("plugin-{plugin}_{server}", command_prompt=None),
    "opencode": ComponentNameTemplates(has_native_tools=True),
    "pi": ComponentNameTemplates(has_native_tools=True),
}


class PluginPreservingCli:
    """A scripted CLI wrapper that restores the plugin settings that `launch` overwrites."""

    def __init__(self, adapter):
        self.cli = Registry.discover().get_adapter(adapter).extension("scripted")

    def __getattr__(self, name):
        return getattr(self.cli, name)

    def launch(self, stage):
        config_paths = [stage.home / ".codex/config.toml", stage.home / ".pi/agent/settings.json"]
        original_configs = {file: read_config(file) for file in config_paths if file.exists()}
        launch = self.cli.launch(stage)
        for file, original_config in original_configs.items():
            merged_config = original_config | read_config(file)
            merged_config.get("features", {}).pop("plugins", None)
            file.write_text((tomlkit if file.suffix == ".toml" else json).dumps(merged_config))
        return replace(launch, env={**launch.env, "TEAM_VALUE": "from-the-shell"})


@pytest.fixture
def home(tmp_path, live_path, monkeypatch):
    directory = tmp_path / "o'home $(old)"
    directory.mkdir()
    isolate_environment(monkeypatch, directory, live_path)
    for name in ("PI_OFFLINE", "COPILOT_OFFLINE", "GEMINI_CLI_NO_RELAUNCH", "npm_config_offline"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    return directory


class RemoteMcpHandler(BaseHTTPRequestHandler):
    """An MCP server whose only tool reports whether the request has the expected bearer token."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        metadata = {"capabilities": {"tools": {}}, "serverInfo": {"name": "far", "version": "1"}}
        tool_definition = {
            "name": "token",
            "description": "Answers.",
            "inputSchema": {"type": "object"},
        }
        result_text = f"token: {self.headers['Authorization'] == 'Bearer from-the-shell'}"
        result = {
            "initialize": {"protocolVersion": "2025-06-18", **metadata},
            "tools/list": {"tools": [tool_definition]},
            "tools/call": {"content": [{"type": "text", "text": result_text}]},
        }.get(request.get("method"))
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if "id" in request:
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode())

    def do_GET(self):
        self.send_error(405)

    def log_message(self, *_):
        pass


@pytest.fixture
def mcp_server_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), RemoteMcpHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp"
        server.shutdown()


def build_tool_call(adapter, plugin, name, tool_input):
    templates = NAME_TEMPLATES[adapter]
    if templates.has_native_tools:
        return Tool(f"{plugin.replace('-', '_')}_{name}", tool_input)
    return Tool(name, tool_input, server=templates.server.format(plugin=plugin, server=plugin))


def join_values(value):
    if isinstance(value, dict | list):
        return "\n".join(map(join_values, value.values() if isinstance(value, dict) else value))
    return str(value)


def test_installed_plugins_support_all_features_that_build_reports(
    repo, adapter, home, tmp_path, mcp_server_url
):
    templates, cli = NAME_TEMPLATES[adapter], PluginPreservingCli(adapter)
    target = Registry.discover().get_adapter(adapter).extension("plugin")
    example_directory = plugins.create_example_plugin(tmp_path / "example")
    assert (
        repo.run_aidokit("plugin", "build", example_directory, "--json").json["summary"]["warnings"]
        == 0
    )
    for directory in (
        example_directory,
        plugins.create_full_plugin(tmp_path / "everything", mcp_server_url),
    ):
        install_arguments = ("plugin", "install", directory, "--target", adapter, "--yes")
        repo.run_aidokit(*install_arguments).check_exit_code()
    [install_directory] = home.glob(f"**/aidokit/plugins/careful-git/{adapter}")
    assert (
        Repo(install_directory).take_snapshot()
        == Repo(example_directory / "dist" / adapter).take_snapshot()
    )

    force_push = Shell("touch pushed; git push --force")
    branch_call = build_tool_call(adapter, "careful-git", "branch_name", {"title": "Fix the login"})
    rewritten_command, failing_command = Shell("echo before"), Shell("echo bad; exit 3")
    blocked_write, allowed_write = Write("locked.txt"), Write("free.txt")
    echo_call = build_tool_call(adapter, "all-parts", "echo", {"text": "said"})
    ping_call = Tool("ping", server=templates.server.format(plugin="all-parts", server="own"))
    token_call = Tool("token", server=templates.server.format(plugin="all-parts", server="far"))
    steps = [
        force_push,
        branch_call,
        rewritten_command,
        failing_command,
        blocked_write,
        allowed_write,
        echo_call,
        ping_call,
        token_call,
    ]
    if has_agents := "agents" not in target.lacks:
        agent = templates.agent.format(plugin="all-parts", agent="reader")
        steps.append(Delegate(agent, [Write("by-reader.txt"), Say("Read.")]))
    elif "subagentStart" in target.events:
        steps.append(Delegate("default", [Say("Read.")]))
    command_prompt = (templates.command_prompt or "go").format(
        plugin="all-parts", command="odd-command"
    )
    scenario = Scenario([*steps, Say("Done.")], prompt=f"{command_prompt} today")
    run = play(cli, scenario, repo.root, home, os.environ["PATH"])
    assert run.requests, run.stdout + run.stderr
    request_text = join_values(run.requests)
    if adapter == "kimi":
        assert "headless" in target.events["stop"].gap and "heard-stop" not in request_text
        stop_scenario = Scenario([Say("Done.")])
        stop_run = run_interactive_kimi(cli, stop_scenario, repo.root, home, os.environ["PATH"])
        request_text += join_values(stop_run.requests)

    # The example plugin's hook blocks the command, and its skill and tool reach the model.
    assert "Forced pushes are for the user" in run.told[force_push]
    assert not repo.has_path("pushed")
    assert "branch-names" in join_values(run.requests[0])
    assert "feature/fix-the-login" in run.told[branch_call]

    # Text with special characters is delivered verbatim, and is never executed.
    text_encodings = (
        SPECIAL_CHARACTER_TEXT,
        json.dumps(SPECIAL_CHARACTER_TEXT, ensure_ascii=False)[1:-1],
    )
    assert any(f"locked: {text}" in run.told[blocked_write] for text in text_encodings)
    assert any(f"pong {text} from-the-shell" in run.told[ping_call] for text in text_encodings)
    assert f"said in {repo.root} with from-the-shell" in run.told[echo_call]
    assert "token: True" in run.told[token_call]
    assert not templates.command_prompt or f"command-text {SPECIAL_CHARACTER_TEXT}" in request_text
    assert (
        not has_agents or f"agent-text {SPECIAL_CHARACTER_TEXT.partition('${')[0]}" in request_text
    )
    assert list(tmp_path.rglob("ran-*")) == []
    assert [repo.has_path(f"{name}.txt") for name in ("locked", "free", "by-reader")] == [0, 1, 0]

    # Each event has the same context fields. Each response reaches the model, unless the target
    # declares that it ignores the response field.
    log_text = (home / ".agents/plugins/all-parts/data/events.jsonl").read_text()
    contexts = [json.loads(line) for line in log_text.splitlines()]
    for event, response_fields in RESPONSE_FIELDS_BY_EVENT.items():
        if event not in target.events:
            continue
        assert any(context["event"] == event and context["sessionId"] for context in contexts), (
            event
        )
        response_field = "additionalContext" if "additionalContext" in response_fields else "block"
        assert (f"heard-{event}" in request_text) == (
            response_field not in target.events[event].ignores
        ), event
    supports_input_rewrite = "modifiedInput" not in target.events["preToolUse"].ignores
    assert ("rewritten-42" in run.told[rewritten_command]) == supports_input_rewrite
    event_summaries = [
        (
            context["event"],
            context["tool"],
            context["command"],
            context["paths"],
            context["exitCode"],
        )
        for context in contexts
    ]
    assert ("preToolUse", "edit", "", [str(repo.root / "free.txt")], None) in event_summaries
    assert ("postToolUseFailure", "shell", failing_command.command, [], 3) in event_summaries
    assert ("postToolUse", "shell", failing_command.command, [], 3) not in event_summaries
    assert {context["cwd"] for context in contexts} == {str(repo.root)}

    blocked_run = play(
        cli, Scenario([allowed_write], prompt="forbidden"), repo.root, home, os.environ["PATH"]
    )
    assert blocked_run.requests == []

    repo.run_aidokit("plugin", "remove", "careful-git", "--yes").check_exit_code()

    def run_cli_command(*argv):
        result = repo.run_process(argv).check_exit_code()
        return result.stdout or result.stderr

    assert not target.has("careful-git", install_directory, run_cli_command)
