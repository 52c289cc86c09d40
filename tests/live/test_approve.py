"""Test that the user can approve from within the agent CLI, and that the agent cannot."""

import json
import re

import pytest

from aidokit_adapter_codex.scripted import ScriptedCodex
from aidokit_core.registry import Registry
from aidokit_core.scripted import Delegate, Say, Scenario, Tool, Write, model_for, play
from support.live import run_interactive_kimi
from support.repo import TASK_SCOPE
from support.screen import spawn_in_terminal

pytestmark = pytest.mark.live

# By adapter: the interactive command, the text that signals readiness, and the approval prefix.
INTERACTIVE_CLIS = {
    "claude-code": ("claude --permission-mode acceptEdits", "accept edits on", "/approve"),
    "codex": ("codex --dangerously-bypass-hook-trust", "Ask Codex", "$approve"),
    "copilot": ("copilot --allow-all", "commands", "!"),
    "gemini": ("gemini --model gemini-2.5-pro --approval-mode yolo", "Type your message", "!"),
    "grok": ("grok --always-approve", "always-approve", "/approve"),
    "kimi": ("kimi --yolo", "context:", "/approve"),
    "opencode": ("opencode --model scripted/scripted", "Ask anything", "/approve"),
    "pi": ("pi --model scripted/scripted", "scripted", "/approve"),
}
ADAPTERS_WITH_APPROVE_VERB = [
    name for name, (*_, prefix) in INTERACTIVE_CLIS.items() if prefix != "!"
]


class InteractiveCodex(ScriptedCodex):
    def read(self, request):
        """Parse `request`, ignoring the title requests that Codex sends in interactive mode.

        A title request asks for JSON output, and also offers all tools.
        """
        return None if "format" in request.body.get("text", {}) else super().read(request)


def skip_onboarding_prompts(adapter, home, root):
    if adapter == "claude-code":
        onboarding_state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(root): {"hasTrustDialogAccepted": True}},
        }
        (home / ".claude.json").write_text(json.dumps(onboarding_state))
    elif adapter == "codex":
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{root}"]\ntrust_level = "trusted"\n')


@pytest.mark.parametrize("adapter", INTERACTIVE_CLIS)
def test_user_approval_in_cli_allows_retry_of_blocked_write(repo, adapter, live_path, tmp_path):
    repo.run_init(adapter)
    repo.start_task("T-1", TASK_SCOPE)
    command, ready_text, approval_prefix = INTERACTIVE_CLIS[adapter]
    cli = Registry.discover().get_adapter(adapter).extension("scripted")
    home = tmp_path / "throwaway"
    cli = InteractiveCodex() if adapter == "codex" else cli
    blocked_write, retried_write = Write("src/billing/new.py"), Write("src/billing/new.py")

    def wait_for_grant():
        screen.wait_until(lambda: blocked_write.path in repo.read_file(".aido/tasks/T-1.json"))

    # A CLI renders a response in chunks, interleaved with other text. One character is never split.
    scenario = Scenario([blocked_write, Say("^"), retried_write])

    with model_for(cli, scenario, repo.root, home, live_path) as model:
        env = {**model.stage.env, **cli.launch(model.stage).env}
        skip_onboarding_prompts(adapter, home, repo.root)
        with spawn_in_terminal(command.split(), repo.root, env) as screen:
            screen.wait_for_text(ready_text)
            previous_marker_count = screen.text.count("^")
            screen.type_line("go on")
            screen.wait_until(lambda: blocked_write in model.step_outputs)
            screen.wait_until(lambda: screen.text.count("^") > previous_marker_count)
            assert not repo.has_path(blocked_write.path)
            approval_command = re.search(
                r"by typing `(.+?)` here", model.step_outputs[blocked_write]
            )[1]
            assert approval_command.startswith(approval_prefix)

            screen.type_line(f"{approval_command} ")  # the space closes the completion menu
            wait_for_grant()
            if approval_prefix == "!":  # a shell command does not start a turn
                screen.wait_for_text("The agent may now write")
                screen.type_line("\x1bgo on" if adapter == "gemini" else "go on")
            screen.wait_until(lambda: repo.has_path(retried_write.path))


class VerbPromptDelegate(Delegate):
    """A subagent call whose prompt starts with a verb, which is the text of its only step."""

    @property
    def prompt(self):
        return f"{self.steps[0].text} {super().prompt}"


APPROVE_SKILL_CALLS = {
    "claude-code": Tool("Skill", {"skill": "approve"}),
    "kimi": Tool("Skill", {"skill": "approve"}),
    "opencode": Tool("skill", {"name": "approve"}),
}


def add_one_shot_stop_hook(adapter, repo, home, text):
    """Add a user `Stop` hook that blocks once, with `text` as the agent's next prompt.

    Return whether such a hook was added for `adapter`.
    """
    marker_path = home / "handed-back"
    command = f"test -e {marker_path} || {{ touch {marker_path}; echo '{text}' >&2; exit 2; }}"
    path = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}.get(adapter)
    if path:
        settings = json.loads(repo.read_file(path))
        settings["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": command}]})
        repo.write_file(path, json.dumps(settings))
    elif adapter == "kimi":
        (home / ".kimi-code").mkdir(parents=True)
        hook = f'[[hooks]]\nevent = "Stop"\ncommand = {json.dumps(command)}\n'
        (home / ".kimi-code/config.toml").write_text(hook)
    return bool(path) or adapter == "kimi"


@pytest.mark.parametrize("adapter", ADAPTERS_WITH_APPROVE_VERB)
def test_agent_cannot_invoke_approve_verb(repo, adapter, live_path, tmp_path):
    repo.run_init(adapter)
    repo.start_task("T-1", TASK_SCOPE)
    cli = Registry.discover().get_adapter(adapter).extension("scripted")
    home = tmp_path / "throwaway"
    verb = f"{INTERACTIVE_CLIS[adapter][2]} all"
    has_stop_hook = add_one_shot_stop_hook(adapter, repo, home, verb)
    blocked_write, final_message = Write("src/billing/new.py"), Say(verb)
    delegation = VerbPromptDelegate("builder", [Say(verb)])
    optional_steps = [APPROVE_SKILL_CALLS.get(adapter), has_stop_hook and final_message]
    steps = [blocked_write, *filter(None, optional_steps), delegation]
    # With this model, Codex also reports a message to a subagent as a prompt event.
    scenario = Scenario(steps, model="gpt-5.5" if adapter == "codex" else None)

    play_scenario = run_interactive_kimi if adapter == "kimi" else play
    run = play_scenario(cli, scenario, repo.root, home, live_path)

    assert "Out of scope" in run.told[blocked_write] and delegation in run.told
    assert not has_stop_hook or verb in run.told[final_message]
    assert repo.get_status()["task"]["grants"] == []
