"""Test what the model of each real CLI receives after a handoff."""

import json

import pytest

from aidokit_core.registry import Registry
from aidokit_core.scripted import Delegate, Say, Scenario, Shell, play
from support.live import find_adapters_with
from support.transcripts import Transcript

pytestmark = pytest.mark.live


@pytest.fixture
def turn_runner(repo, home, live_path):
    """A function that runs one turn in `home` and returns the main agent's last request as JSON."""

    def run_turn(adapter, prompt, steps, handoff=None):
        # The arguments that resume the session interactively also work in headless mode.
        resume_arguments = [
            argument
            for argument in (handoff or {}).get("command", ())[1:]
            if "handoff" not in argument
        ]
        cli = Registry.discover().get_adapter(adapter).extension("scripted")
        run = play(
            cli, Scenario(steps, prompt, arguments=resume_arguments), repo.root, home, live_path
        )
        assert run.exit_status == 0, run.stdout + run.stderr
        return json.dumps(run.requests[-1])

    return run_turn


def run_handoff(repo, adapter, *extra_arguments):
    return (
        repo.run_aidokit("handoff", adapter, "--yes", "--json", *extra_arguments)
        .check_exit_code()
        .json
    )


def test_each_message_is_delivered_once_across_two_cycles_of_three_clis(repo, turn_runner):
    repo.run_init("claude-code,codex,copilot")
    adapter_order, markers, handoff = ["claude-code", "codex", "copilot"] * 2, [], None
    for index, adapter in enumerate(adapter_order):
        if index:
            handoff = run_handoff(repo, adapter, *(["--via", "prompt"] if index in (2, 4) else []))
            assert bool(handoff["session"]) == (index >= 3)
            assert not handoff["undelivered"]
        user_marker, agent_marker = f"told-{index}-plum", f"answered-{index}-pear"
        is_by_prompt = handoff and handoff["via"] == "prompt"
        prompt = f"{handoff['text']}\n{user_marker}" if is_by_prompt else user_marker
        request = turn_runner(adapter, prompt, [Say(agent_marker)], handoff)
        markers.append(user_marker)
        assert {marker: request.count(marker) for marker in markers} == dict.fromkeys(markers, 1), (
            adapter
        )
        markers.append(agent_marker)


@pytest.mark.parametrize("adapter", find_adapters_with("transcripts"))
def test_maximum_size_handoff_is_delivered_intact_once_and_not_forwarded(
    repo, turn_runner, adapter
):
    repo.run_init(adapter)
    repo.start_task("T-1", [f"src/folder-with-a-long-name-{n}/**" for n in range(30)])
    source_adapter = "codex" if adapter == "claude-code" else "claude-code"
    source_transcript = Transcript(source_adapter, repo.root)
    source_transcript.add_user_messages(*(f"old-{n}-fig {n**9:x}" for n in range(2000)))
    first_handoff = run_handoff(repo, adapter)
    assert first_handoff["budget"] - len(first_handoff["text"].encode()) < 200

    steps = [Shell("echo tool-$((6*7))"), Delegate("researcher", [Say("aside")]), Say("my-answer")]
    delivery_method = "prompt" if adapter == "grok" else "hook"

    def build_prompt(handoff, user_text):
        return f"{handoff['text']}\n{user_text}" if delivery_method == "prompt" else user_text

    assert json.dumps(first_handoff["text"])[1:-1] in turn_runner(
        adapter, build_prompt(first_handoff, "my-question"), steps
    )

    source_transcript.add_user_messages("late-quince")
    second_handoff = run_handoff(repo, adapter)
    assert (second_handoff["via"], second_handoff["undelivered"]) == (delivery_method, [])
    request = turn_runner(
        adapter, build_prompt(second_handoff, "my-second"), [Say("my-last")], second_handoff
    )
    markers = ("old-1999-fig", "late-quince", "my-answer")
    assert {marker: request.count(marker) for marker in markers} == dict.fromkeys(markers, 1)

    returned_conversation = run_handoff(repo, source_adapter)["text"].partition(
        "## Conversation\n"
    )[2]
    messages = [line[2:] for line in returned_conversation.splitlines() if line.startswith("| ")]
    assert messages == ["my-question", "my-answer", "my-second", "my-last"]
